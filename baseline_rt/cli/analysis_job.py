"""What `analyze` does with one recording, and with a folder of them."""

from collections import Counter, deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import typer

from baseline_rt.cli.compiling import warm_up_aloud
from baseline_rt.cli.outputs import check_extension, check_outputs, write_output
from baseline_rt.engine.baseline.model import Baseline
from baseline_rt.engine.recording import Recording
from baseline_rt.errors import BaselineError, InvalidInputError
from baseline_rt.recordings.analysis import Analysis
from baseline_rt.recordings.annotations import annotations_of, csv_lines, txt_lines
from baseline_rt.recordings.assessment import assess
from baseline_rt.recordings.replay import is_replayable
from baseline_rt.recordings.to_mne import to_annotations
from baseline_rt.studies.datasets import recordings_in
from baseline_rt.studies.folder_summary import FileSummary, summarise_file
from baseline_rt.studies.progress import progress
from baseline_rt.studies.recording_summary import Summariser, Summary

TABLE_FORMATS = {
    ".csv": "csv",
    ".parquet": "parquet",
    ".jsonl": "jsonl",
    ".json": "jsonl",
    ".ndjson": "jsonl",
}
ANNOTATION_SUFFIXES = (".txt", ".csv", ".fif")


@dataclass(frozen=True)
class AnalysisJob:
    """The options that hold for every file. `read` takes a path with the reading options."""

    read: Callable[[Path], Recording]
    baseline: Baseline | None
    calibration_s: float | None
    changes: Mapping[str, Any]
    replays: bool
    """Whether no option asks for something else than a recorded stream gave."""

    def reading_once(self) -> Self:
        """The same job, which holds on to what it reads for as long as it is kept."""
        return replace(self, read=cache(self.read))

    def start(self, file: Path) -> Analysis:
        """The analysis of a file, whose messages are yet to be taken."""
        recording = None if self.replays and is_replayable(file) else self.read(file)
        warm_up_aloud()
        if recording is None:
            return Analysis.of_replay(file)
        return Analysis.of_recording(recording, self.baseline, self.calibration_s, self.changes)

    def write_annotations(self, file: Path, path: Path) -> None:
        """Write a file's markers, gaps, bad spans and bad channels for `mne.read_annotations`."""
        recording = self.read(file)
        annotations = annotations_of(recording, assess(recording))
        if path.suffix.lower() == ".fif":
            with TemporaryDirectory() as folder:
                to_annotations(annotations).save(saved := Path(folder, "the-annot.fif"))
                write_output(path, [saved.read_bytes()])
        elif path.suffix.lower() == ".csv":
            write_output(path, csv_lines(annotations, recording))
        else:
            write_output(path, txt_lines(annotations))

    def run_folder(
        self,
        folder: Path,
        tables: Path | None,
        kind: str,
        annotations: Path | None,
        own: Path | None,
    ) -> list[FileSummary]:
        """Analyse each recording at any depth, whatever goes wrong with the others.

        The folders `tables` and `annotations` get a file for each. `own` is the summary's path.
        """
        written = [path.resolve() for path in (tables, annotations, own) if path]
        if any(folder.resolve().is_relative_to(path) for path in written):
            raise InvalidInputError(f"Write to another folder than {folder} or one that holds it.")
        if own and own.is_file() and own.resolve().is_relative_to(folder.resolve()):
            _check_is_summary(own)
        files = recordings_in(folder, written)
        stems = Counter(file.with_suffix("") for file in files)
        rows = []
        for file in progress(files, "Analysing"):
            name = file.relative_to(folder)
            stem = name.with_suffix("") if stems[file.with_suffix("")] == 1 else name
            try:
                table = tables and _prepared(tables / f"{stem}.frames.{kind}", file)
                job = self.reading_once() if annotations else self
                summary = write_table(job.start(file), table, kind)
                if annotations:
                    job.write_annotations(file, _prepared(annotations / f"{stem}-annot.txt", file))
                rows.append(summarise_file(name.as_posix(), summary))
            except (BaselineError, OSError) as error:
                typer.echo(f"error: {name}: {error}", err=True)
                rows.append(FileSummary(name.as_posix(), error=str(error)))
        return rows


def table_format(output: Path, as_json: bool) -> str:
    """The format that a name asks for. A pipe or a device needs no extension."""
    check_extension(output, TABLE_FORMATS)
    return TABLE_FORMATS.get(output.suffix.lower(), "jsonl" if as_json else "csv")


def write_table(analysis: Analysis, path: Path | None, kind: str) -> Summary:
    """Take all the messages, into a file if there is one, and sum them up."""
    summariser = Summariser(analysis.engine, analysis.duration_s)
    messages = summariser.watch(analysis.messages)
    if path is None:
        deque(messages, maxlen=0)
    elif kind == "parquet":
        write_output(path, analysis.parquet(messages, path.parent))
    else:
        write_output(path, analysis.lines(messages, kind == "jsonl"))
    return summariser.summary()


def _check_is_summary(path: Path) -> None:
    """Among the recordings, only an earlier summary may be replaced."""
    with path.open("rb") as file:
        if not file.read(16).startswith((b"file,duration_s", b'{"file":', b"PAR1")):
            raise InvalidInputError(f"{path} would be overwritten. Choose another name.")


def _prepared(path: Path, source: Path) -> Path:
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    check_outputs([source], [path])
    return path
