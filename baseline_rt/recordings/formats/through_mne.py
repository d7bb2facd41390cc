"""FIF, EEGLAB and BrainVision files, which MNE reads if the `mne` extra is installed."""

import io
import logging
from dataclasses import replace
from typing import IO, Any

import numpy as np

from baseline_rt.arrays import Floats
from baseline_rt.engine.recording import RecordedMarker, Recording
from baseline_rt.errors import BaselineError, RecordingError
from baseline_rt.recordings.assembly import assemble, markers_in
from baseline_rt.recordings.extras import import_extra
from baseline_rt.recordings.formats.named import layout_by_names
from baseline_rt.recordings.layout import Columns, Hints
from baseline_rt.recordings.limits import check_columns, check_events, check_values
from baseline_rt.recordings.timestamps import is_unix_time
from baseline_rt.recordings.verdicts import FILLED_IN, is_verdict

# By their first bytes: the name, and MNE's reader.
_FORMATS = {
    (b"\0\0\0\x64\0\0\0\x1f",): ("FIF", "read_raw_fif"),
    (b"MATLAB ",): ("EEGLAB (or other MATLAB)", "read_raw_eeglab"),
    (b"Brain Vision ", b"BrainVision "): ("BrainVision", "read_raw_brainvision"),
}
_BLOCK_VALUES = 2**21
# No amplifier of EEG has such a range, so the file's volts are really µV.
_IMPOSSIBLE_SPREAD_V = 1.0

logger = logging.getLogger(__name__)


def mne_format(start: bytes) -> tuple[str, str] | None:
    """The format's name and its reader, if a file that begins so is one of these."""
    start = start.removeprefix(b"\xef\xbb\xbf")
    return next((found for magic, found in _FORMATS.items() if start.startswith(magic)), None)


def read_through_mne(file: IO[bytes], hints: Hints, name: str, reader: str) -> Recording:
    """MNE opens the file again by its path, to find the files that go with it."""
    mne = import_extra("mne", f"Reading this {name} file through MNE")
    if not isinstance(file, io.BufferedReader):
        raise RecordingError(f"MNE cannot read a {name} file inside a zip. Unpack it.")
    try:
        with mne.use_log_level("error"):
            return from_raw(getattr(mne.io, reader)(file.name), hints)
    except (BaselineError, MemoryError):
        raise
    except Exception as error:  # MNE and SciPy raise a dozen kinds for a damaged file.
        raise RecordingError(
            f"MNE cannot read this {name} file as a continuous recording: {str(error)[:300]} "
            "It needs the usual extension, and any .fdt, .eeg or .vmrk beside it."
        ) from None


def from_raw(raw: Any, hints: Hints) -> Recording:
    """The EEG of an `mne.io.Raw`. Annotations and trigger channels become markers."""
    names, types, rate_hz = raw.ch_names, raw.get_channel_types(), float(raw.info["sfreq"])
    check_columns(len(names))
    # FIF keeps the rate in single precision.
    layout = layout_by_names(names, float(f"{rate_hz:.7g}"), types).picking(hints.channels, names)
    samples = _microvolts(raw, [channel.column for channel in layout.channels])
    triggers = [column for column, kind in enumerate(types) if kind == "stim"]
    markers = [marker for column in triggers for marker in markers_in(raw.get_data([column])[0])]
    check_events(len(markers) + len(raw.annotations), "markers")
    is_filled = np.zeros(len(samples), bool)
    for note in raw.annotations:
        row, text = max(round((note["onset"] - raw.first_time) * rate_hz), 0), note["description"]
        if text == FILLED_IN:
            is_filled[row : row + round(note["duration"] * rate_hz)] = True
        elif not is_verdict(text):
            markers.append(RecordedMarker(min(row, len(samples)), str(text)))
    flags = {column: raw.get_data([column])[0] for column in layout.flags}
    recording = assemble(layout, Columns(samples, flags, markers), hints)
    date = raw.info["meas_date"]
    start_time = date.timestamp() + raw.first_time if date else 0.0
    return replace(
        recording,
        interpolated=is_filled if is_filled.any() else recording.interpolated,
        start_time=start_time if is_unix_time(start_time) else None,
    )


def _microvolts(raw: Any, columns: list[int]) -> Floats:
    n_rows = int(raw.n_times)
    check_values(n_rows * len(columns))
    samples, step = np.empty((n_rows, len(columns))), max(_BLOCK_VALUES // len(raw.ch_names), 1)
    for start in range(0, n_rows, step):
        samples[start : start + step] = raw.get_data(columns, start, start + step).T
    if n_rows and np.median(np.ptp(samples[:step], axis=0)) > _IMPOSSIBLE_SPREAD_V:
        logger.warning("The file's channels swing by volts, so its values are taken to be µV.")
    else:
        samples *= 1e6
    return samples
