"""Decodes the chunks of samples of one XDF stream. Damage raises `ValueError` or `LookupError`."""

import math
import struct
from array import array

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from baseline_rt.arrays import Floats
from baseline_rt.recordings.labels import LabelDecoder

_TYPES = {
    **{f"int{bits}": f"<i{bits // 8}" for bits in (8, 16, 32, 64)},
    "float32": "<f4",
    "double64": "<f8",
}
_STAMP = struct.Struct("<d")
_STAMPED_BYTES = 1 + _STAMP.size
_BATCH_BYTES = 2**20


class SampleDecoder:
    """A sample is a flag, a stamp if that is set, and the values.

    Numbers are gathered a batch of chunks at a time, as a chunk may hold a single sample.
    """

    def __init__(self, n_channels: int, channel_format: str, rate_hz: float) -> None:
        self._n_channels, self._period_s = n_channels, 1 / rate_hz if rate_hz > 0 else 0.0
        self._type = None if channel_format == "string" else np.dtype(_TYPES[channel_format])
        self._row_bytes = n_channels * self._type.itemsize if self._type else 0
        self._stamps, self._values = array("d"), bytearray()
        self._texts: list[str] = []
        self._batch, self._starts = bytearray(), array("q")
        self._decode = LabelDecoder("The XDF file's markers")

    def add(self, content: bytes) -> None:
        """Take a chunk, from its count of samples on."""
        count, position = counted(content, 0)
        if self._type is None:
            self._add_texts(content, count, position)
            return
        base, stamped = len(self._batch), _STAMPED_BYTES + self._row_bytes
        if len(content) - position == count * stamped and 0 not in content[position::stamped]:
            self._starts.extend(range(base + position, base + len(content), stamped))
        else:
            for _ in range(count):
                self._starts.append(base + position)
                position += stamped if content[position] else 1 + self._row_bytes
            if position > len(content):
                raise ValueError("a chunk ends within a sample")
        self._batch += content
        if len(self._batch) > _BATCH_BYTES:
            self._gather()

    def finish(self) -> tuple[Floats, np.ndarray]:
        """The stamps on the sender's clock, and the values `(n_samples, n_channels)`."""
        self._gather()
        values = (
            np.frombuffer(self._values, self._type) if self._type else np.array(self._texts, object)
        )
        stamps = np.frombuffer(self._stamps)
        # A sample with no stamp comes one period after the one before it.
        if (is_left_out := np.isnan(stamps)).any():
            rows = np.arange(len(stamps))
            latest = np.maximum.accumulate(np.where(is_left_out, -1, rows))
            stamps = np.where(latest < 0, 0.0, stamps[latest]) + (rows - latest) * self._period_s
        return stamps, values.reshape(len(stamps), self._n_channels)

    def _gather(self) -> None:
        if not self._starts:
            return
        data, starts = np.frombuffer(self._batch + bytes(8), np.uint8), np.array(self._starts)
        is_stamped = data[starts] != 0
        stamps = _taken(data, starts + 1, _STAMP.size).view("<f8")[:, 0]
        self._stamps.frombytes(np.where(is_stamped, stamps, np.nan).tobytes())
        starts += np.where(is_stamped, _STAMPED_BYTES, 1)
        self._values += _taken(data, starts, self._row_bytes).data
        self._batch, self._starts = bytearray(), array("q")

    def _add_texts(self, content: bytes, count: int, position: int) -> None:
        for _ in range(count):
            is_stamped = content[position]
            stamp = content[position + 1 : position + _STAMPED_BYTES].ljust(_STAMP.size)
            self._stamps.append(_STAMP.unpack(stamp)[0] if is_stamped else math.nan)
            position += _STAMPED_BYTES if is_stamped else 1
            for _ in range(self._n_channels):
                length, start = counted(content, position)
                self._texts.append(self._decode(content[start : (position := start + length)]))
        if position > len(content):
            raise ValueError("a chunk ends within a marker")


def counted(content: bytes, position: int) -> tuple[int, int]:
    """A number that begins with its own size, and the position after it."""
    if (size := content[position]) not in (1, 4, 8):
        raise ValueError(f"a number of {size} bytes")
    stop = position + 1 + size
    return int.from_bytes(content[position + 1 : stop], "little"), stop


def _taken(data: NDArray[np.uint8], starts: np.ndarray, n_bytes: int) -> NDArray[np.uint8]:
    rows: NDArray[np.uint8] = sliding_window_view(data, n_bytes)[starts]
    return rows
