"""`baseline-rt analyze`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from baseline_rt.cli import options
from baseline_rt.cli.outputs import check_outputs, write_output
from baseline_rt.cli.reporting import ReportOption, deliver
from baseline_rt.errors import InvalidInputError

if TYPE_CHECKING:
    from baseline_rt.cli.analysis_job import AnalysisJob

app = typer.Typer()


@app.command()
def analyze(
    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE", help="A recording, whose format is known by its content, or a folder."
        ),
    ],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="Write to this .csv, .jsonl or .parquet file. For a folder that is the summary, "
            "and a name with no extension is a folder for each recording's table too.",
        ),
    ] = None,
    folder_format: Annotated[
        Literal["csv", "jsonl", "parquet"],
        typer.Option("--format", help="The format of the tables in an output folder."),
    ] = "csv",
    annotations: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Write markers, bad spans and bad channels for MNE: .txt, .csv or .fif. For a "
            "folder, name a folder.",
        ),
    ] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print JSON: every message, or else the summary.")
    ] = False,
    page: ReportOption = None,
    baseline: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Measure against this saved baseline.")
    ] = None,
    calibrate: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help="Learn a baseline from the first seconds."),
    ] = None,
    save_baseline: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save the baseline in force at the end.")
    ] = None,
    alignment: options.AlignmentOption = None,
    settings: options.SetOption = None,
    rate_hz: options.RateOption = None,
    channels: options.ChannelsOption = None,
    rename: options.RenameOption = None,
    board: options.BoardOption = None,
    stream: options.XdfStreamOption = None,
) -> None:
    """Run the engine over a recording, or over each one in a folder.

    Prints one CSV row for each frame or, if it writes a file, a summary. With no baseline, the
    first usable minute becomes one. The service's own recordings give the frames that their
    stream gave, unless an option asks for something else.
    """
    from baseline_rt.cli.analysis_job import (
        ANNOTATION_SUFFIXES,
        AnalysisJob,
        table_format,
        write_table,
    )
    from baseline_rt.engine.baseline.model import Baseline
    from baseline_rt.studies.recording_report import recording_report

    changes = options.settings_changes(alignment, settings)
    choices = (baseline, calibrate, changes or None, rate_hz, channels, rename)
    job = AnalysisJob(
        lambda path: options.read_with_options(path, rate_hz, channels, rename, board, stream),
        Baseline.load(baseline) if baseline else None,
        calibrate,
        changes,
        replays=all(choice is None for choice in choices),
    )
    if file.is_dir():
        if save_baseline:
            raise InvalidInputError("--save-baseline takes one recording, but this is a folder.")
        check_outputs([baseline], [output if output and output.suffix else None, page])
        _analyze_folder(job, file, output, folder_format, annotations, as_json, page)
        return

    check_outputs([file, baseline], [output, annotations, page, save_baseline])
    kind = table_format(output, as_json) if output else "csv"
    if annotations and annotations.suffix.lower() not in ANNOTATION_SUFFIXES:
        raise InvalidInputError(
            f"Expected annotations in a .txt, .csv or .fif file, but got {annotations.name!r}."
        )
    job = job.reading_once() if annotations else job
    analysis = job.start(file)
    if output or page or annotations:
        summary = write_table(analysis, output, kind)
        if annotations:
            job.write_annotations(file, annotations)
        deliver(recording_report(file.name, summary), as_json, page)
    else:
        write_output(None, analysis.lines(analysis.messages, as_json))
    if save_baseline:
        analysis.final_baseline().save(save_baseline)
        typer.echo(f"Wrote {save_baseline}", err=True)


def _analyze_folder(
    job: "AnalysisJob",
    folder: Path,
    output: Path | None,
    kind: str,
    annotations: Path | None,
    as_json: bool,
    page: Path | None,
) -> None:
    """Ends with status 1 if any file failed, once all the others are done."""
    from baseline_rt.cli.analysis_job import table_format
    from baseline_rt.recordings.analysis import settings_for
    from baseline_rt.studies.folder_summary import encode_summaries, folder_report

    settings_for(job.baseline, job.changes)  # a wrong setting is no fault of each file
    tables = None
    if output and output.suffix:
        kind = table_format(output, as_json)
    elif output:
        tables, output = output, output / f"summary.{kind}"
    rows = job.run_folder(folder, tables, kind, annotations, output)
    if output:
        output.parent.mkdir(0o700, parents=True, exist_ok=True)
        write_output(output, [encode_summaries(rows, kind)])
    deliver(folder_report(folder.resolve().name, rows), as_json, page)
    if any(row.error for row in rows):
        raise typer.Exit(1)
