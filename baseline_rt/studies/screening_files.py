"""Screens recordings and `.npz` sessions by their 8-30 Hz covariances."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from baseline_rt.arrays import Floats
from baseline_rt.engine.engine import Engine
from baseline_rt.engine.features.spectra import epoch_spectra
from baseline_rt.engine.recording import Recording
from baseline_rt.engine.scan import FilteredSignal
from baseline_rt.errors import InvalidInputError, RecordingError
from baseline_rt.messages import Frame
from baseline_rt.screening.screen import ScreeningResult, screen
from baseline_rt.settings import Settings
from baseline_rt.studies.datasets import session_files
from baseline_rt.studies.progress import progress
from baseline_rt.studies.sessions import (
    TrialSelection,
    TrialSession,
    is_epochs_file,
    read_one_of_many,
    read_session,
)

# A recording's windows do not overlap, but neighbours are still alike.
_WINDOWS_PER_BLOCK = 3

_SETTINGS = Settings(bands={"8-30": (8.0, 30.0)})
_MIN_RELIABILITY = 0.5


def split_target(paths: Sequence[Path], target: Path | None) -> tuple[list[Path], Path]:
    """The distinct files in `paths` but for the target, and the target, by default the last."""
    files = [file for path in paths for file in (session_files(path) if path.is_dir() else [path])]
    distinct = {file.resolve(): file for file in files}
    if files:
        target = target or files[-1]
        distinct.pop(target.resolve(), None)
    if not distinct or target is None:
        raise InvalidInputError(
            "Expected a target and at least one other recording or .npz file, but got "
            f"{len(files)} in {', '.join(map(str, paths))}."
        )
    return list(distinct.values()), target


def screen_files(
    sources: Sequence[Path], target: Path, channels: Sequence[str], confidence: float, seed: int
) -> ScreeningResult:
    """Sources are named by their file names, or by their paths if two share a name."""
    target_trials, channels = _read_covariances(target, channels)
    names_differ = len({path.name for path in sources}) == len(sources)
    trials = {
        path.name if names_differ else str(path): _read_covariances(path, channels)[0]
        for path in progress(sources, "Reading")
    }
    block = 1 if all(map(is_epochs_file, [target, *sources])) else _WINDOWS_PER_BLOCK
    return screen(trials, target_trials, confidence, seed, block=block)


def trial_covariances(session: TrialSession) -> Floats:
    """One covariance `(c, c)` for each trial."""
    return _covariances(session.stacked(_SETTINGS.segment_s), session.rate_hz)


def _read_covariances(path: Path, channels: Sequence[str]) -> tuple[Floats, list[str]]:
    """Those of an `.npz` file's trials, or of a recording's clean windows; and their channels."""
    selection = TrialSelection(channels=channels)
    if is_epochs_file(path):
        session = read_session(path, selection)
        return trial_covariances(session), session.channels
    recording = read_one_of_many(path)
    columns = selection.columns(recording.channels, str(path))
    signal = FilteredSignal(recording, columns)
    windows = [signal.cut(rows) for rows in _clean_windows(recording, columns)]
    windows = [window for window in windows if np.isfinite(window).all()]
    if len(windows) < 2 * _WINDOWS_PER_BLOCK:
        raise RecordingError(
            f"Screening needs {2 * _WINDOWS_PER_BLOCK} clean windows of {_SETTINGS.window_s:g} s, "
            f"but {path} has {len(windows)}. Leave it out, or leave a bad electrode out with "
            "--channels."
        )
    names = [recording.channels[column] for column in columns]
    return _covariances(np.stack(windows), recording.rate_hz), names


def _clean_windows(recording: Recording, columns: list[int]) -> list[range]:
    """The rows of windows that do not overlap, and in which the engine trusts the band."""
    engine = Engine(recording.channels, recording.rate_hz, settings=_SETTINGS)
    width = round(_SETTINGS.window_s * recording.rate_hz)
    windows = [range(0)]
    for message in engine.run(recording):
        if isinstance(message, Frame):
            stop = round(message.t * recording.rate_hz)
            reliability = min(message.feature_reliability[column] for column in columns)
            if stop - width >= windows[-1].stop and reliability >= _MIN_RELIABILITY:
                windows.append(range(stop - width, stop))
    return windows[1:]


def _covariances(epochs: Floats, rate_hz: float) -> Floats:
    return epoch_spectra(epochs, rate_hz, _SETTINGS)[1][:, 0]
