"""Opens a recording, whose format is known by its content and never by its name."""

import math
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path, PurePosixPath
from typing import IO

import numpy as np

from baseline_rt.engine.recording import Recording
from baseline_rt.errors import LimitError, RecordingError
from baseline_rt.recordings.layout import Hints, listed
from baseline_rt.recordings.limits import MAX_NAME_CHARS, MAX_ZIP_RATIO
from baseline_rt.recordings.names import find

_ZIP_MAGIC = b"PK\x03\x04"
_SMALL_ZIP_BYTES = 2**24


def read_recording(
    path: str | PathLike[str],
    *,
    rate_hz: float | None = None,
    channels: Sequence[str] | None = None,
    rename: Mapping[str, str] | Sequence[str] | None = None,
    board: int | None = None,
    stream: str | int | None = None,
) -> Recording:
    """Read a file's EEG in µV, unfiltered, with its offsets and without filling its gaps.

    Args:
        path: muse-lsl, BlueMuse, Mind Monitor, OpenBCI GUI, BrainFlow or Emotiv text, a plain
            table, EDF, BDF, XDF, a recording of this service, or a zip that holds one of them.
        rate_hz: The sampling rate. A plain table needs it; it overrides what a header says.
        channels: The columns to take, in this order. By default, all that are EEG.
        rename: New names, either by the old ones or one for each channel.
        board: BrainFlow's id for the headset, where the number of columns leaves it open.
        stream: The name or number of an XDF stream, where there is not exactly one of EEG.

    Raises:
        RecordingError: The file is missing, damaged or ambiguous, or holds no waveform.
        LimitError: It is larger than the limits in `baseline_rt.recordings.limits`.
    """
    if rate_hz is not None and not 0 < rate_hz < math.inf:
        raise RecordingError(f"Expected a positive rate_hz, but got {rate_hz!r}.")
    if channels is not None and (isinstance(channels, str) or not len(channels)):
        raise RecordingError(f"Expected a list of channel names, but got {channels!r}.")
    hints = Hints(
        rate_hz and float(rate_hz), channels, board, None if stream is None else str(stream)
    )
    try:
        with Path(path).open("rb") as file, np.errstate(all="ignore"):
            read = _read_zip if _start(file).startswith(_ZIP_MAGIC) else _read
            recording = read(file, hints)
    except OSError as error:
        raise RecordingError(f"Cannot read {path}: {error.strerror or error}.") from None
    except MemoryError:
        raise LimitError("The recording does not fit in memory. Split it.") from None
    return replace(recording, channels=_renamed(recording.channels, rename))


def _start(file: IO[bytes]) -> bytes:
    start = file.read(256)
    file.seek(0)
    return start


def _read(file: IO[bytes], hints: Hints) -> Recording:
    """Each reader is imported when needed, so that an EDF file does not wait for polars."""
    from baseline_rt.recordings.formats import edf

    start = _start(file)
    if start.startswith(b"XDF:"):
        from baseline_rt.recordings.formats.xdf import read_xdf

        return read_xdf(file, hints)
    if edf.is_edf(start):
        return edf.read_edf(file, hints)
    if b"\0" in start:
        raise RecordingError(
            "The file is not EDF, BDF, XDF, a zip or UTF-8 text. Unpack it if it is compressed; "
            "from a spreadsheet, save it as CSV UTF-8."
        )
    from baseline_rt.recordings.formats.text import read_text

    return read_text(file, hints)


def _read_zip(file: IO[bytes], hints: Hints) -> Recording:
    try:
        with zipfile.ZipFile(file) as archive, archive.open(_only_member(archive, file)) as member:
            return _read(member, hints)
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeError) as error:
        raise RecordingError(f"The zip is damaged: {error}.") from None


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
    # Only these two methods can be unpacked a bounded piece at a time.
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


def _renamed(names: list[str], rename: Mapping[str, str] | Sequence[str] | None) -> list[str]:
    renamed = list(names)
    if isinstance(rename, Mapping):
        for old, new in rename.items():
            if (column := find(names, old)) is None:
                raise RecordingError(f"No channel {old!r} to rename among {listed(names)}.")
            renamed[column] = new
    elif rename is not None:
        renamed = list(rename)
        if isinstance(rename, str) or len(renamed) != len(names):
            raise RecordingError(
                f"Expected {len(names)} new names, one for each of {listed(names)}."
            )
    if len({name.casefold() for name in renamed}) < len(renamed) or not all(
        0 < len(name) <= MAX_NAME_CHARS for name in renamed
    ):
        raise RecordingError(
            f"Expected different channel names of 1 to {MAX_NAME_CHARS} characters, but got "
            f"{listed(renamed)}. Pick with `channels`, or give new names with `rename`."
        )
    return renamed
