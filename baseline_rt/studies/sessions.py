"""One session's labelled trials, from an `.npz` file or from recordings with markers."""

import zipfile
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from baseline_rt.arrays import Bools, Floats
from baseline_rt.channels import find_channel
from baseline_rt.engine.epochs import epoch_rows
from baseline_rt.engine.recording import Recording
from baseline_rt.engine.scan import FilteredSignal, clock_samples
from baseline_rt.errors import BaselineError, InvalidInputError, LimitError, RecordingError
from baseline_rt.recordings.reading import read_recording
from baseline_rt.settings import MAX_RATE_HZ, MIN_RATE_HZ

MAX_NPZ_BYTES = 2 * 1024**3
_NPZ_KEYS = ("epochs", "labels", "channels", "rate_hz")

Labels: TypeAlias = NDArray[np.str_]


@dataclass(frozen=True)
class TrialSelection:
    """Which part of a session to use. Names match in any letter case, and none means all."""

    start_s: float = 0.0
    """From a trial's marker, or from the start of an epoch."""
    stop_s: float | None = None
    """None runs to the next marker. A trial from an `.npz` also ends where its epoch does."""
    channels: Sequence[str] = ()
    labels: Sequence[str] = ()

    def __post_init__(self) -> None:
        stop_s = 86_400.0 if self.stop_s is None else self.stop_s
        if not 0 <= self.start_s < stop_s <= 86_400:
            raise InvalidInputError(
                f"Expected 0 <= start < stop, in seconds, but got {self.start_s} and {stop_s}."
            )

    def wants(self, label: str) -> bool:
        """Whether trials with this label are used."""
        return not self.labels or label.casefold() in map(str.casefold, self.labels)

    def rows(self, rate_hz: float, onset: int, end: int) -> range:
        """The samples of a trial that has its marker at `onset`, and the next one at `end`."""
        stop_s = (end - onset) / rate_hz if self.stop_s is None else self.stop_s
        return epoch_rows(onset, self.start_s, stop_s, rate_hz)

    def columns(self, channels: Sequence[str], source: str) -> list[int]:
        """Where the wanted channels are among those of a file."""
        found = {name: find_channel(channels, name) for name in self.channels}
        if missing := [name for name, column in found.items() if column is None]:
            raise InvalidInputError(
                f"{source} has no channel {', '.join(missing)}; it has {', '.join(channels)}. "
                "Choose channels that all sessions share with --channels."
            )
        columns = dict.fromkeys(column for column in found.values() if column is not None)
        return list(columns or range(len(channels)))


@dataclass(frozen=True, eq=False)
class TrialSession:
    """Trials in the order of recording, each `(n_channels, n_samples)` in µV."""

    name: str
    trials: list[Floats]
    labels: Labels
    channels: list[str]
    rate_hz: float
    n_dropped: int
    """Trials that were left out because samples were lost, or the recording ended."""

    def stacked(self, least_s: float) -> Floats:
        """The trials `(n, n_channels, n_samples)`, cut to the shortest."""
        n_samples = min(trial.shape[1] for trial in self.trials)
        if n_samples < least_s * self.rate_hz:
            raise InvalidInputError(
                f"Expected trials of at least {least_s:g} s, but one of {self.name} has "
                f"{n_samples / self.rate_hz:.2f} s. Check --start and --stop."
            )
        return np.stack([trial[:, :n_samples] for trial in self.trials])


SessionReader: TypeAlias = Callable[[TrialSelection], TrialSession]


def describe_dropped(n_dropped: int) -> str:
    """A sentence for a report, if any trial was left out."""
    return f"Incomplete trials left out: {n_dropped}." if n_dropped else ""


def is_epochs_file(path: Path) -> bool:
    """Whether a file holds trials that are already cut."""
    return path.suffix.lower() == ".npz"


def read_session(path: Path, selection: TrialSelection) -> TrialSession:
    """Read an `.npz` file of epochs, or cut a recording at its markers."""
    if is_epochs_file(path):
        return _read_epochs(path, selection)
    return cut_at_markers(str(path), read_one_of_many(path), selection)


def read_one_of_many(path: Path) -> Recording:
    """`read_recording`, with errors that say which file is meant."""
    try:
        return read_recording(path)
    except BaselineError as error:
        raise RecordingError(f"{path}: {error}") from None


def read_alike(readers: Iterable[SessionReader], selection: TrialSelection) -> list[TrialSession]:
    """Read them all, each with the first one's channels in its order."""
    sessions: list[TrialSession] = []
    for read in readers:
        sessions.append(read(selection))
        selection = replace(selection, channels=sessions[0].channels)
    return sessions


def join_runs(
    name: str, readers: Iterable[SessionReader], selection: TrialSelection
) -> TrialSession:
    """One session from the runs that were recorded in it."""
    runs = read_alike(readers, selection)
    if len(rates_hz := {f"{run.rate_hz:g}" for run in runs}) != 1:
        raise InvalidInputError(
            f"Expected runs of one rate in {name}, but got {' and '.join(rates_hz) or 'none'}."
        )
    first = runs[0]
    return TrialSession(
        name,
        [trial for run in runs for trial in run.trials],
        np.concatenate([run.labels for run in runs]),
        first.channels,
        first.rate_hz,
        sum(run.n_dropped for run in runs),
    )


def cut_at_markers(name: str, recording: Recording, selection: TrialSelection) -> TrialSession:
    """One trial at each wanted marker, as the engine's `epoch` messages have it."""
    columns = selection.columns(recording.channels, name)
    signal, markers = FilteredSignal(recording, columns), sorted(recording.markers)
    rows = np.array([*(marker.sample for marker in markers), len(recording.samples)])
    onsets = clock_samples(recording, rows).tolist()
    trials, labels = [], []
    for onset, (_, label) in zip(onsets, markers, strict=False):
        if selection.wants(label):
            end = onsets[min(bisect_right(onsets, onset), len(markers))]
            trials.append(signal.cut(selection.rows(recording.rate_hz, onset, end)))
            labels.append(label)
    found = (marker.label for marker in markers)
    channels = [recording.channels[column] for column in columns]
    return _whole_trials(name, trials, labels, found, channels, recording.rate_hz)


def rows_at_losses(recording: Recording) -> Bools:
    """The rows that the maker's software invented, and the first row after each gap."""
    lost = np.isin(np.arange(len(recording.samples)), [gap.sample for gap in recording.gaps])
    return lost if recording.interpolated is None else lost | recording.interpolated


def _read_epochs(path: Path, selection: TrialSelection) -> TrialSession:
    epochs, labels, channels, rate_hz = _load_arrays(path)
    if epochs.ndim != 3 or epochs.shape[:2] != (len(labels), len(channels)):
        raise RecordingError(
            f"Expected epochs of shape ({len(labels)} labels, {len(channels)} channels, samples) "
            f"in {path}, but got {epochs.shape}."
        )
    if not MIN_RATE_HZ <= rate_hz <= MAX_RATE_HZ:
        raise RecordingError(
            f"Expected a rate of {MIN_RATE_HZ:g} to {MAX_RATE_HZ:g} Hz in {path}, but got "
            f"{rate_hz:g}. Resample the epochs."
        )
    columns = selection.columns(channels, str(path))
    wanted = [index for index, label in enumerate(labels) if selection.wants(label)]
    rows = selection.rows(rate_hz, 0, epochs.shape[2])
    return _whole_trials(
        str(path),
        [epochs[index, columns, rows.start : rows.stop].astype(np.float64) for index in wanted],
        [labels[index] for index in wanted],
        labels,
        [channels[column] for column in columns],
        rate_hz,
    )


def _load_arrays(path: Path) -> tuple[Floats, list[str], list[str], float]:
    try:
        with zipfile.ZipFile(path) as archive:
            n_bytes = sum(entry.file_size for entry in archive.infolist())
        if n_bytes > MAX_NPZ_BYTES:
            raise LimitError(
                f"A session may hold {MAX_NPZ_BYTES >> 30} GiB, but {path} unpacks to "
                f"{n_bytes / 1024**3:.1f}. Save fewer channels or trials."
            )
        with np.load(path, allow_pickle=False) as arrays:
            epochs, labels, channels, rate_hz = (arrays[key] for key in _NPZ_KEYS)
        if epochs.dtype.kind not in "fiu":
            raise ValueError(f"the epochs are of type {epochs.dtype}")
        labels, channels = (names.astype(str).ravel().tolist() for names in (labels, channels))
        return epochs, labels, channels, float(rate_hz.item())
    except LimitError:
        raise
    except Exception as error:  # Damage surfaces as a dozen kinds, from zipfile, zlib and NumPy.
        raise RecordingError(
            f"Cannot read {path}: {error}. Expected numpy.savez of {', '.join(_NPZ_KEYS)}, as "
            "numbers and plain strings."
        ) from None


def _is_whole(trial: Floats) -> bool:
    """Some programs fill a lost trial with zeros."""
    return bool(np.isfinite(trial).all() and (trial.shape[1] == 0 or np.ptp(trial, axis=1).any()))


def _whole_trials(
    name: str,
    trials: list[Floats],
    labels: list[str],
    found: Iterable[str],
    channels: list[str],
    rate_hz: float,
) -> TrialSession:
    if not trials:
        raise RecordingError(
            f"{name} has no trial to use. Its labels or markers are: "
            f"{', '.join(sorted(set(found))[:20]) or 'none'}."
        )
    whole = [index for index, trial in enumerate(trials) if _is_whole(trial)]
    if not whole:
        raise RecordingError(
            f"Every trial of {name} is flat, has lost samples, or runs past the end."
        )
    return TrialSession(
        name,
        [trials[index] for index in whole],
        np.char.lower(np.array(labels)[whole]),
        channels,
        rate_hz,
        n_dropped=len(trials) - len(whole),
    )
