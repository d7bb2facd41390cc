"""Adds recordings to an EEG-BIDS data set through MNE-BIDS. No file's name or header is copied."""

import json
import re
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from baseline_rt.engine.recording import Recording
from baseline_rt.errors import InvalidInputError
from baseline_rt.files import write_private
from baseline_rt.recordings.assessment import assess_for_export
from baseline_rt.recordings.export import bdf_chunks
from baseline_rt.recordings.extras import import_extra
from baseline_rt.recordings.verdicts import BAD_CHANNEL

_PURPOSE = "Writing BIDS"
_CHANNEL_COLUMN = {"Description": "The channels that a bad span is about.", "Delimiter": ","}


class BidsWriter:
    """Never replaces a recording: each gets its subject's next run."""

    def __init__(self, root: Path, task: str) -> None:
        self._mne, self._bids = (import_extra(name, _PURPOSE) for name in ("mne", "mne_bids"))
        self._root, self._task = root, checked_label(task, "--task")
        is_new = not root.exists() or (root.is_dir() and not any(root.iterdir()))
        if not (is_new or (root / "dataset_description.json").is_file()):
            raise InvalidInputError(
                f"Expected a new or empty folder, or a BIDS data set, but {root} is none of these."
            )

    def new_subject(self) -> str:
        """The label after the highest number in the data set."""
        return _next_number([path.name for path in self._root.glob("sub-*")], r"^sub-(\d+)$")

    def add(self, recording: Recording, subject: str) -> Path:
        """Write the signal as BDF, with its events and bad channels. Returns the signal's file."""
        assessment = assess_for_export(recording)
        runs = self._root.glob(f"sub-{subject}/eeg/*_task-{self._task}_*")
        run = _next_number([path.name for path in runs], r"_run-(\d+)_")
        path = self._bids.BIDSPath(
            subject=subject, task=self._task, run=run, datatype="eeg", root=self._root
        )
        self._root.mkdir(0o700, parents=True, exist_ok=True)
        # From a file, MNE-BIDS copies the signal without taking it into memory.
        with (
            TemporaryDirectory(prefix=".", dir=self._root) as folder,
            self._mne.use_log_level("error"),
        ):
            write_private(bdf := Path(folder, "signal.bdf"), bdf_chunks(recording, assessment))
            raw = self._mne.io.read_raw_bdf(bdf, stim_channel=None)
            path = self._bids.write_raw_bids(self._annotated(raw), path)
            # BDF shortens long names.
            written = dict(zip(recording.channels, raw.ch_names, strict=True))
            self._mark_bad_channels(path, {written[n]: r for n, r in assessment.reasons.items()})
        self._describe_channel_column(Path(path.fpath))
        return Path(path.fpath)

    def _annotated(self, raw: Any) -> Any:
        """MNE-BIDS drops an annotation's channels, unless they are a column of their own."""
        found = raw.annotations[raw.annotations.description != BAD_CHANNEL]
        found.extras = [{"channel": ",".join(names) or "n/a"} for names in found.ch_names]
        return raw.set_annotations(found)

    def _mark_bad_channels(self, path: Any, reasons: dict[str, str]) -> None:
        if reasons:
            self._bids.mark_channels(
                path, ch_names=list(reasons), status="bad", descriptions=list(reasons.values())
            )

    @staticmethod
    def _describe_channel_column(signal: Path) -> None:
        sidecar = signal.with_name(signal.name.replace("_eeg.bdf", "_events.json"))
        if sidecar.exists():
            columns = json.loads(sidecar.read_text(encoding="utf-8"))
            text = json.dumps({**columns, "channel": _CHANNEL_COLUMN}, indent=4)
            sidecar.write_text(text + "\n", encoding="utf-8")


def checked_label(label: str, option: str) -> str:
    """The label, if BIDS allows it."""
    if not re.fullmatch(r"[A-Za-z0-9]{1,64}", label):
        raise InvalidInputError(f"Expected only letters and digits in {option}, but got {label!r}.")
    return label


def _next_number(names: list[str], pattern: str) -> str:
    numbers = [int(match[1]) for name in names if (match := re.search(pattern, name))]
    return f"{max(numbers, default=0) + 1:02}"
