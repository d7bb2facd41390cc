"""Opens a file, or the one file inside a zip."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path, PurePosixPath
from typing import IO

from baseline_rt.errors import LimitError, RecordingError
from baseline_rt.recordings.limits import MAX_ZIP_RATIO

OWN_SIGNATURE = b"\x89baseline-rt recording\0"
_ZIP_MAGIC = b"PK\x03\x04"
_SMALL_ZIP_BYTES = 2**24


@contextmanager
def opened(path: str | PathLike[str]) -> Iterator[IO[bytes]]:
    """The recording's bytes. Faults of the disk, a zip or memory become this package's errors."""
    try:
        with Path(path).open("rb") as file:
            if first_bytes(file).startswith(_ZIP_MAGIC):
                with zipfile.ZipFile(file) as archive:
                    yield archive.open(_only_member(archive, file))
            else:
                yield file
    except OSError as error:
        raise RecordingError(f"Cannot read {path}: {error.strerror or error}.") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeError) as error:
        raise RecordingError(f"The zip is damaged: {str(error)[:200]}.") from None
    except MemoryError:
        raise LimitError("The recording does not fit in memory. Split it.") from None


def first_bytes(file: IO[bytes]) -> bytes:
    """The bytes that identify the format. The file is left at its start."""
    start = file.read(256)
    file.seek(0)
    return start


def _only_member(archive: zipfile.ZipFile, file: IO[bytes]) -> zipfile.ZipInfo:
    members = [
        member
        for member in archive.infolist()
        # macOS adds hidden files to every zip.
        if member.file_size and not PurePosixPath(member.filename).name.startswith(".")
    ]
    if len(members) != 1:
        raise RecordingError(
            f"Expected one file in the zip, but it holds {len(members)}. Unpack it or, if it is "
            "a spreadsheet, save it as CSV UTF-8."
        )
    (member,) = members
    # Only these two methods can be unpacked in blocks of bounded size.
    if member.flag_bits & 1 or member.compress_type not in (
        zipfile.ZIP_STORED,
        zipfile.ZIP_DEFLATED,
    ):
        raise RecordingError("The zip is encrypted or packed in an unusual way. Unpack it.")
    if member.file_size > max(_SMALL_ZIP_BYTES, MAX_ZIP_RATIO * file.seek(0, 2)):
        raise LimitError(
            f"The zip would unpack to {member.file_size:,} bytes, over {MAX_ZIP_RATIO} times its "
            "size. If it is a real recording, unpack it."
        )
    return member
