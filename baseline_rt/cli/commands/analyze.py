"""`baseline-rt analyze`."""

from collections import deque
from pathlib import Path
from typing import Annotated

import typer

from baseline_rt.cli import options
from baseline_rt.cli.compiling import warm_up_aloud
from baseline_rt.cli.outputs import check_extension, check_outputs, write_output
from baseline_rt.cli.reporting import ReportOption, deliver

app = typer.Typer()

_IS_JSON = {".csv": False, ".json": True, ".jsonl": True, ".ndjson": True}


@app.command()
def analyze(
    file: options.RecordingArgument,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Write to this .csv or .jsonl file."),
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
    """Run the engine over a recording.

    Prints one CSV row for each frame or, with --output or --report, a summary. With no baseline,
    the first usable minute becomes one. The service's own recordings give the frames that their
    stream gave, unless an option asks for something else.
    """
    from baseline_rt.engine.baseline.model import Baseline
    from baseline_rt.recordings.analysis import Analysis
    from baseline_rt.recordings.replay import is_replayable
    from baseline_rt.studies.recording_report import recording_report
    from baseline_rt.studies.recording_summary import Summariser

    check_outputs([file, baseline], [output, page, save_baseline])
    check_extension(output, _IS_JSON)
    changes = options.settings_changes(alignment, settings)
    choices = (baseline, calibrate, changes or None, rate_hz, channels, rename)
    if all(choice is None for choice in choices) and is_replayable(file):
        warm_up_aloud()
        analysis = Analysis.of_replay(file)
    else:
        yardstick = Baseline.load(baseline) if baseline else None
        recording = options.read_with_options(file, rate_hz, channels, rename, board, stream)
        warm_up_aloud()
        analysis = Analysis.of_recording(recording, yardstick, calibrate, changes)

    summariser = Summariser(analysis.engine, analysis.duration_s) if output or page else None
    messages = summariser.watch(analysis.messages) if summariser else analysis.messages
    if page and not output:
        deque(messages, maxlen=0)
    else:
        is_json = _IS_JSON.get(output.suffix.lower(), as_json) if output else as_json
        write_output(output, analysis.lines(messages, is_json))
    if summariser:
        deliver(recording_report(file.name, summariser.summary()), as_json, page)
    if save_baseline:
        analysis.final_baseline().save(save_baseline)
        typer.echo(f"Wrote {save_baseline}", err=True)
