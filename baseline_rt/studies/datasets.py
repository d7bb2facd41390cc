"""People and their sessions, from a folder or from MOABB."""

import re
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from baseline_rt.engine.recording import Recording
from baseline_rt.errors import InvalidInputError, NotFoundError
from baseline_rt.recordings.formats.through_mne import from_raw
from baseline_rt.recordings.layout import Hints
from baseline_rt.studies.sessions import (
    SessionReader,
    TrialSelection,
    TrialSession,
    cut_at_markers,
    join_runs,
    read_alike,
    read_session,
)

MOABB_PREFIX = "moabb:"
RECORDING_SUFFIXES = (
    *(".edf", ".bdf", ".xdf", ".brt", ".csv", ".tsv", ".txt", ".zip"),
    *(".fif", ".set", ".vhdr"),
)
SESSION_SUFFIXES = (".npz", *RECORDING_SUFFIXES)


@dataclass(frozen=True)
class Subject:
    """Sessions are read on demand, so that only one person's signal is in memory."""

    name: str
    readers: Callable[[], Sequence[SessionReader]]

    def sessions(self, selection: TrialSelection) -> list[TrialSession]:
        """All sessions, oldest first, each with the first one's channels in its order."""
        return read_alike(self.readers(), selection)


def open_dataset(source: str | Path) -> list[Subject]:
    """The people of `moabb:NAME`, or of a folder.

    A folder holds one folder a person, and that holds one file a session, or one folder of runs
    a session. A folder of files alone is one person. Names sort as `2` before `10`.
    """
    if str(source).startswith(MOABB_PREFIX):
        return _moabb_people(str(source).removeprefix(MOABB_PREFIX))
    folder = Path(source)
    if not folder.is_dir():
        raise InvalidInputError(f"Expected a folder of people, but {folder} is not a folder.")
    homes = [path for path in _entries(folder) if path.is_dir()] or [folder]
    if not _entries(homes[0]):
        raise InvalidInputError(
            f"{folder} holds no session. Expected FOLDER/person/session files that end in "
            f"{', '.join(SESSION_SUFFIXES)}."
        )
    return [Subject(home.resolve().name, partial(_session_readers, home)) for home in homes]


def session_files(folder: Path) -> list[Path]:
    """The recordings and `.npz` files directly in a folder, in natural order."""
    return [path for path in _entries(folder) if path.is_file()]


def all_session_files(folder: Path) -> list[Path]:
    """Those at any depth, in the natural order of their own names."""
    nested = (all_session_files(path) if path.is_dir() else [path] for path in _entries(folder))
    return sorted(chain.from_iterable(nested), key=lambda path: _natural(path.name))


def recordings_in(folder: Path, outputs: Sequence[Path]) -> list[Path]:
    """The recordings at any depth, but for those at or under the resolved paths `outputs`."""
    files = [
        file
        for file in all_session_files(folder)
        if file.suffix.lower() in RECORDING_SUFFIXES
        and not any(map(file.resolve().is_relative_to, outputs))
    ]
    if not files:
        raise InvalidInputError(
            f"{folder} holds no recording. Expected files that end in "
            f"{', '.join(RECORDING_SUFFIXES)}."
        )
    return sorted(files, key=lambda file: _natural(str(file.parent)))


def _entries(folder: Path) -> list[Path]:
    """The session files in a folder, and the folders that hold some."""

    def holds_signal(path: Path) -> bool:
        if path.name.startswith((".", "__")) or path.stem.lower() in ("readme", "license"):
            return False
        if path.is_dir():
            return any(map(holds_signal, path.iterdir()))
        return path.suffix.lower() in SESSION_SUFFIXES

    return sorted(filter(holds_signal, folder.iterdir()), key=lambda path: _natural(path.name))


def _natural(name: str) -> list[str | int]:
    parts = re.split(r"(\d+)", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def _session_readers(home: Path) -> list[SessionReader]:
    def reader(path: Path) -> SessionReader:
        if path.is_dir():
            return partial(join_runs, str(path), [reader(run) for run in all_session_files(path)])
        return partial(read_session, path)

    return [reader(path) for path in _entries(home)]


def _moabb_people(name: str) -> list[Subject]:
    try:
        from moabb import datasets
    except ImportError:
        raise InvalidInputError("MOABB is not installed. Run: pip install moabb") from None
    kinds = {kind.__name__.casefold(): kind for kind in datasets.utils.dataset_list}
    if name.casefold() not in kinds:
        raise NotFoundError(f"MOABB has no data set {name!r}. Try one such as BNCI2014_004.")
    dataset = kinds[name.casefold()]()
    return [
        Subject(f"s{subject}", partial(_moabb_readers, dataset, subject))
        for subject in dataset.subject_list
    ]


def _moabb_readers(dataset: Any, subject: int) -> list[SessionReader]:
    def read(name: str, runs: Iterable[Any], selection: TrialSelection) -> TrialSession:
        recordings = (_from_mne(run, dataset.event_id) for run in runs)
        readers = (partial(cut_at_markers, name, run) for run in recordings if run.markers)
        return join_runs(name, readers, selection)

    with redirect_stdout(sys.stderr):  # MNE logs to standard output, where the JSON goes.
        sessions = dataset.get_data([subject])[subject]
    return [
        partial(read, f"s{subject}/{name}", sessions[name].values())
        for name in sorted(sessions, key=_natural)
    ]


def _from_mne(raw: Any, events: Iterable[str]) -> Recording:
    """MOABB has moved each annotation to the start of its trial's task."""
    recording = from_raw(raw.copy().pick("eeg"), Hints())
    return replace(recording, markers=[each for each in recording.markers if each.label in events])
