"""`evaluate repair` and `evaluate feedback`."""

from pathlib import Path
from typing import Annotated, TypeAlias

import typer

from baseline_rt.cli.compiling import warm_up_aloud
from baseline_rt.cli.reporting import JsonOption, ReportOption, SeedOption, deliver

app = typer.Typer()

RecordingsArgument: TypeAlias = Annotated[
    Path,
    typer.Argument(
        exists=True, metavar="DIR", help="Continuous recordings, named by person like p07a.edf."
    ),
]


@app.command()
def feedback(
    folder: RecordingsArgument,
    as_json: JsonOption = False,
    page: ReportOption = None,
    seed: SeedOption = 0,
) -> None:
    """How fast feedback follows alpha, and what it rewards in blinks and artifacts."""
    from baseline_rt.settings import MIN_CALIBRATION_S
    from baseline_rt.studies.feedback import evaluate_feedback
    from baseline_rt.studies.monitoring.study import open_study

    warm_up_aloud()
    deliver(evaluate_feedback(open_study(folder, MIN_CALIBRATION_S, seed=seed)), as_json, page)


@app.command()
def repair(
    folder: RecordingsArgument,
    peers: Annotated[
        bool, typer.Option("--peers", help="Also run ORICA and LMS, which needs MNE-RT.")
    ] = False,
    as_json: JsonOption = False,
    page: ReportOption = None,
    seed: SeedOption = 0,
) -> None:
    """Features in blinks and under packet loss, with and without repair."""
    from baseline_rt.settings import MIN_CALIBRATION_S
    from baseline_rt.studies.monitoring.study import open_study
    from baseline_rt.studies.repair.study import evaluate_repair

    warm_up_aloud()
    deliver(evaluate_repair(open_study(folder, MIN_CALIBRATION_S, seed=seed), peers), as_json, page)
