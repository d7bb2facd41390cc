"""Opens a recording, whose format is known by its content and never by its name."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from typing import IO

import numpy as np

from baseline_rt.channels import find_channel, folded
from baseline_rt.engine.recording import Recording
from baseline_rt.errors import RecordingError
from baseline_rt.recordings.formats.foreign import refuse_foreign
from baseline_rt.recordings.layout import Hints
from baseline_rt.recordings.limits import MAX_NAME_CHARS
from baseline_rt.recordings.names import listed
from baseline_rt.recordings.opening import OWN_SIGNATURE, first_bytes, opened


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
        path: muse-lsl, BlueMuse, Mind Monitor, OpenBCI GUI, BrainFlow, Emotiv, Neurosity,
            OpenViBE or Unicorn text, a plain table, EDF, BDF, XDF, a recording of this service,
            or a zip that holds one of them. With the `mne` extra, FIF, EEGLAB or BrainVision.
        rate_hz: The sampling rate. It overrides the header and the timestamps.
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
    with opened(path) as file, np.errstate(all="ignore"):
        recording = _read(file, hints)
    return replace(recording, channels=_renamed(recording.channels, rename))


def _read(file: IO[bytes], hints: Hints) -> Recording:
    """A reader is imported when needed, so that an EDF file does not wait for polars or numba."""
    from baseline_rt.recordings.formats import edf, through_mne

    start = first_bytes(file)
    if start.startswith(OWN_SIGNATURE):
        from baseline_rt.recordings.formats.own import read_own

        return read_own(file, hints)
    if start.startswith(b"XDF:"):
        from baseline_rt.recordings.formats.xdf import read_xdf

        return read_xdf(file, hints)
    if edf.is_edf(start):
        return edf.read_edf(file, hints)
    if found := through_mne.mne_format(start):
        return through_mne.read_through_mne(file, hints, *found)
    refuse_foreign(start)
    from baseline_rt.recordings.formats.text import read_text

    return read_text(file, hints)


def _renamed(names: list[str], rename: Mapping[str, str] | Sequence[str] | None) -> list[str]:
    renamed = list(names)
    if isinstance(rename, Mapping):
        for old, new in rename.items():
            if (column := find_channel(names, old)) is None:
                raise RecordingError(f"No channel {old!r} to rename among {listed(names)}.")
            renamed[column] = new
    elif rename is not None:
        renamed = list(rename)
        if isinstance(rename, str) or len(renamed) != len(names):
            raise RecordingError(
                f"Expected {len(names)} new names, one for each of {listed(names)}."
            )
    if len(set(folded(renamed))) < len(renamed) or not all(
        0 < len(name) <= MAX_NAME_CHARS for name in renamed
    ):
        raise RecordingError(
            f"Expected different channel names of 1 to {MAX_NAME_CHARS} characters, but got "
            f"{listed(renamed)}. Pick with `channels`, or give new names with `rename`."
        )
    return renamed
