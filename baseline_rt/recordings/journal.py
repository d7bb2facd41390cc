"""The service's own file format: the calls that an engine took, in order.

After `MAGIC` come blocks. Each is its length, the CRC-32 of its content, the CRC-32 of those eight
bytes (all little-endian uint32), and a MessagePack list of entries. The first entry is a `Start`.
Nothing is ever rewritten, so a crash can cost only the last block.
"""

import struct
import zlib
from collections.abc import Iterator, Sequence
from typing import IO, Annotated, Any, Literal, TypeAlias

import msgspec
import numpy as np
from numpy.typing import NDArray

from baseline_rt.errors import RecordingError
from baseline_rt.recordings.limits import MAX_COLUMNS

SUFFIX = ".brt"
FORMAT = 1
SIGNATURE = b"\x89baseline-rt recording\0"
MAGIC = SIGNATURE + FORMAT.to_bytes(2, "little")
MAX_BLOCK_BYTES = 2**29
_SIZE_AND_CRC, _CRC = struct.Struct("<II"), struct.Struct("<I")


class Start(msgspec.Struct, tag="start"):
    """How the engine was made. `version` is that of the program."""

    version: str
    channels: Annotated[list[str], msgspec.Meta(min_length=1, max_length=MAX_COLUMNS)]
    rate_hz: Annotated[float, msgspec.Meta(ge=1)]
    settings: dict[str, Any]
    baseline: bytes | None
    provisional: bool
    condition: str
    rails_uv: tuple[float, float] | None


class Push(msgspec.Struct, tag="push", gc=False):
    """Samples in µV, row by row, in the precision that they came in."""

    data: bytes
    dtype: Literal["<f4", "<f8"]
    timestamp: float | None

    def rows(self, n_channels: int) -> NDArray[Any]:
        """The samples `(n, n_channels)`."""
        if len(self.data) % (n_channels * np.dtype(self.dtype).itemsize):
            raise RecordingError(f"The recording is damaged: a row lacks {n_channels} values.")
        return np.frombuffer(self.data, self.dtype).reshape(-1, n_channels)


class Gap(msgspec.Struct, tag="gap"):
    n_lost: Annotated[int, msgspec.Meta(ge=0, le=10**12)]


class Mark(msgspec.Struct, tag="mark"):
    """`t` is where the engine placed it."""

    label: str
    timestamp: float | None
    t: float


class ReportContact(msgspec.Struct, tag="report_contact"):
    quality: list[float]


class SetRails(msgspec.Struct, tag="set_rails"):
    rails_uv: tuple[float, float] | None


class Calibrate(msgspec.Struct, tag="calibrate"):
    seconds: float | None
    protocol: str | None


class CancelCalibration(msgspec.Struct, tag="cancel_calibration"):
    pass


class UseBaseline(msgspec.Struct, tag="use_baseline"):
    """`baseline` is the content of a baseline's file."""

    baseline: bytes | None
    provisional: bool
    condition: str | None


class ChangeWearer(UseBaseline, tag="change_wearer"):
    pass


class Reconfigure(msgspec.Struct, tag="reconfigure"):
    changes: dict[str, Any]


Call: TypeAlias = (
    Push
    | Gap
    | Mark
    | ReportContact
    | SetRails
    | Calibrate
    | CancelCalibration
    | UseBaseline
    | ChangeWearer
    | Reconfigure
)
Entry: TypeAlias = Start | Call

_decoder = msgspec.msgpack.Decoder(list[Entry])


def encode_block(entries: Sequence[Entry]) -> bytes:
    """The entries as they go on disk."""
    content = msgspec.msgpack.encode(entries)
    size_and_crc = _SIZE_AND_CRC.pack(len(content), zlib.crc32(content))
    return size_and_crc + _CRC.pack(zlib.crc32(size_and_crc)) + content


def read_journal(file: IO[bytes]) -> tuple[Start, Iterator[Call]]:
    """How the engine was made, and its calls, which are read as they are asked for."""
    magic = file.read(len(MAGIC))
    if not magic.startswith(SIGNATURE):
        raise RecordingError(f"Expected a recording made by baseline-rt (a {SUFFIX} file).")
    if len(magic) == len(MAGIC) and magic != MAGIC:
        raise RecordingError(
            f"The recording has format {int.from_bytes(magic[-2:], 'little')}, and this version "
            f"reads format {FORMAT}. Upgrade baseline-rt."
        )
    entries = _entries(file)
    start = next(entries, None)
    if not isinstance(start, Start):
        raise RecordingError("The recording holds no samples: it was cut off as it began.")
    return start, (entry for entry in entries if not isinstance(entry, Start))


def _entries(file: IO[bytes]) -> Iterator[Entry]:
    while (content := _read_block(file)) is not None:
        try:
            entries = _decoder.decode(content)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise RecordingError(f"The recording is damaged: {str(error)[:200]}.") from None
        yield from entries


def _read_block(file: IO[bytes]) -> bytes | None:
    """None at the end, which a crash may have left torn or filled with zeros."""
    position = file.tell()
    size_and_crc, head_crc = file.read(_SIZE_AND_CRC.size), file.read(_CRC.size)
    if head_crc == _CRC.pack(zlib.crc32(size_and_crc)):
        size, crc = _SIZE_AND_CRC.unpack(size_and_crc)
        if size <= MAX_BLOCK_BYTES and zlib.crc32(content := file.read(size)) == crc:
            return content
    while rest := file.read(2**20):
        if rest.strip(b"\0"):
            raise RecordingError(
                f"The recording is damaged at byte {position:,}. To read what precedes the "
                "damage, cut a copy of the file to that length."
            )
    return None
