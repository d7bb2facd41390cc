"""The service's own file format: the commands that an engine took, in order.

After `MAGIC` come blocks. Each is its length, the CRC-32 of its content, the CRC-32 of those eight
bytes (all little-endian uint32), and a MessagePack list of entries. The first entry is a `Start`.
Nothing is ever rewritten, so a crash can cost only the last block. Format 2 adds commands, and
`Start.auto_learn`, to format 1.
"""

import struct
import zlib
from collections.abc import Iterator, Sequence
from typing import IO, Annotated, Any, TypeAlias

import msgspec
import numpy as np

from baseline_rt.engine.baseline.codec import MAX_STORED_BYTES
from baseline_rt.engine.baseline.model import Baseline
from baseline_rt.engine.commands import BaselineRef, Command
from baseline_rt.errors import RecordingError
from baseline_rt.recordings.limits import MAX_COLUMNS
from baseline_rt.recordings.opening import OWN_SIGNATURE

SUFFIX = ".brt"
FORMAT = 2
MAGIC = OWN_SIGNATURE + FORMAT.to_bytes(2, "little")
MAX_BLOCK_BYTES = 2**30
_SIZE_AND_CRC, _CRC = struct.Struct("<II"), struct.Struct("<I")


class Start(msgspec.Struct, tag="start"):
    """How the engine was made. `version` is that of the program."""

    version: str
    channels: Annotated[list[str], msgspec.Meta(min_length=1, max_length=MAX_COLUMNS)]
    rate_hz: Annotated[float, msgspec.Meta(ge=1)]
    settings: dict[str, Any]
    baseline: BaselineRef | None
    provisional: bool
    condition: str
    rails_uv: tuple[float, float] | None
    auto_learn: bool = True


Entry: TypeAlias = Start | Command


def _encode_other(value: object) -> object:
    """A baseline becomes its file's content. Callers may also pass NumPy's scalars."""
    return value.baseline.to_bytes() if isinstance(value, BaselineRef) else np.asarray(value).item()


def _decode_baseline(_: type, data: object) -> BaselineRef:
    return BaselineRef(Baseline.from_bytes(msgspec.convert(data, bytes), MAX_STORED_BYTES))


_decoder = msgspec.msgpack.Decoder(list[Entry], dec_hook=_decode_baseline)


def encode_block(entries: Sequence[Entry]) -> bytes:
    """Encode entries as one block."""
    content = msgspec.msgpack.encode(entries, enc_hook=_encode_other)
    size_and_crc = _SIZE_AND_CRC.pack(len(content), zlib.crc32(content))
    return size_and_crc + _CRC.pack(zlib.crc32(size_and_crc)) + content


def read_journal(file: IO[bytes]) -> tuple[Start, Iterator[Command]]:
    """Read how the engine was made. Its commands are read as they are asked for."""
    magic = file.read(len(MAGIC))
    if not magic.startswith(OWN_SIGNATURE):
        raise RecordingError(f"Expected a recording made by baseline-rt (a {SUFFIX} file).")
    if (found := int.from_bytes(magic[len(OWN_SIGNATURE) :], "little")) > FORMAT:
        raise RecordingError(
            f"The recording has format {found}, and this version reads up to {FORMAT}. "
            "Upgrade baseline-rt."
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
