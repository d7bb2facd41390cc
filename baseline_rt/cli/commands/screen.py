"""`baseline-rt screen`: which earlier recordings resemble today's."""

from pathlib import Path
from typing import Annotated

import typer

from baseline_rt.cli.compiling import warm_up_aloud
from baseline_rt.cli.reporting import JsonOption, ReportOption, SeedOption, deliver
from baseline_rt.cli.trial_options import ChannelsOption, names_in

app = typer.Typer()


@app.command()
def screen(
    sources: Annotated[
        list[Path],
        typer.Argument(exists=True, help="Recordings, .npz sessions, or folders of them."),
    ],
    target: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="Today's.", show_default="the last source"),
    ] = None,
    confidence: Annotated[float, typer.Option(help="That the nearest source is kept.")] = 0.95,
    channels: ChannelsOption = "",
    seed: SeedOption = 0,
    as_json: JsonOption = False,
    page: ReportOption = None,
) -> None:
    """Drop the earlier recordings that are provably farther from today's than another is."""
    from baseline_rt.studies.screening_files import screen_files, split_target
    from baseline_rt.studies.screening_report import bounds_report

    earlier, today = split_target(sources, target)
    warm_up_aloud()
    result = screen_files(earlier, today, names_in(channels), confidence, seed)
    deliver(bounds_report(result, str(today)), as_json, page)
