"""The header and the data records of an EDF or BDF file."""

import math
from collections.abc import Sequence
from typing import IO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from baseline_rt.arrays import Floats
from baseline_rt.errors import RecordingError
from baseline_rt.recordings.limits import check_columns, check_values

# Label, transducer, unit, physical and digital range, filters, and samples in a record.
_FIELD_WIDTHS = (16, 80, 8, 8, 8, 8, 8, 80, 8)
_ANNOTATIONS = ("EDF Annotations", "BDF Annotations")
_BLOCK_VALUES = 2**17


class Signal(NamedTuple):
    """One signal's header. Its ranges stay text, since only those of signals in use must parse."""

    label: str
    transducer: str
    unit: str
    ranges: Sequence[str]
    per_record: int
    offset: int
    """Its first value's place in a record."""

    @property
    def physical_range(self) -> tuple[float, float]:
        return float(self.ranges[0]), float(self.ranges[1])

    def calibration(self) -> tuple[float, float]:
        """What to add to a stored value, and then to multiply it by."""
        (low, high), (least, most) = self.physical_range, map(int, self.ranges[2:])
        if least == most or not 0 < abs(high - low) < math.inf:
            raise RecordingError(f"The header gives {self.label!r} an empty range, so no scale.")
        gain = (high - low) / (most - least)
        return high / gain - most, gain


class EdfFile:
    """Its size is trusted over the header's count of records. Damage raises `ValueError`."""

    def __init__(self, file: IO[bytes]) -> None:
        head = _as_text(file.read(256))
        self._width = 3 if head.startswith("\xff") else 2
        self.has_breaks = head[192:].startswith(("EDF+D", "BDF+D"))
        self.record_s = float(head[244:252])
        check_columns(n_signals := int(head[252:256]))
        every = _signals(_as_text(file.read(256 * max(n_signals, 0))), n_signals)
        self.signals = [signal for signal in every if signal.label not in _ANNOTATIONS]
        self.annotations = [signal for signal in every if signal.label in _ANNOTATIONS]
        # One spare byte in front lets each 24-bit value be read as the top of 32 bits.
        self._data = bytearray(1)
        while block := file.read(2**22):
            self._data += block
            check_values(len(self._data) // self._width)
        self._record_values = sum(signal.per_record for signal in every)
        self.n_records = (len(self._data) - 1) // (self._width * self._record_values)

    def rate_hz(self, signal: Signal) -> float:
        """Its samples a second."""
        return signal.per_record / self.record_s

    def physical(self, signals: Sequence[Signal], scales: Sequence[float]) -> Floats:
        """`(n_samples, n_signals)` of one rate, each in its unit times its scale."""
        offsets, gains = np.array([signal.calibration() for signal in signals]).T
        per_record = signals[0].per_record
        check_values(self.n_records * per_record * len(signals))
        samples = np.empty((self.n_records, per_record, len(signals)))
        step = max(_BLOCK_VALUES // max(per_record * len(signals), 1), 1)
        for first in range(0, self.n_records, step):
            block = samples[(records := slice(first, first + step))]
            for column, signal in enumerate(signals):
                block[..., column] = self.digital(signal, records)
            block += offsets
            block *= gains
            block *= scales
        return samples.reshape(-1, len(signals))

    def digital(self, signal: Signal, records: slice = slice(None)) -> NDArray[np.signedinteger]:
        """`(n_records, per_record)`, as stored."""
        if self._width == 2:
            return self._view(signal, signal.per_record, "<i2", 1, 2)[records]
        shifted: NDArray[np.int32] = self._view(signal, signal.per_record, "<i4", 0, 3)[records]
        return shifted >> 8

    def raw(self, signal: Signal) -> NDArray[np.uint8]:
        """`(n_records, n_bytes)`, for annotations."""
        return self._view(signal, signal.per_record * self._width, "u1", 1, 1)

    def _view(self, signal: Signal, n_items: int, dtype: str, shift: int, step: int) -> np.ndarray:
        start, record = shift + signal.offset * self._width, self._record_values * self._width
        return np.ndarray((self.n_records, n_items), dtype, self._data, start, (record, step))


def _as_text(header: bytes) -> str:
    """Emotiv's TestBench pads its fields with NUL instead of spaces."""
    return header.replace(b"\0", b" ").decode("latin-1")


def _signals(text: str, n_signals: int) -> list[Signal]:
    columns, start = [], 0
    for width in _FIELD_WIDTHS:
        columns.append([text[start + i * width :][:width].strip(" ") for i in range(n_signals)])
        start += n_signals * width
    signals, offset = [], 0
    for label, transducer, unit, *ranges, _, count in zip(*columns, strict=True):
        if (per_record := int(count)) < 0:
            raise ValueError(count)
        signals.append(Signal(label.strip(), transducer, unit, ranges, per_record, offset))
        offset += per_record
    return signals
