"""`baseline-rt evaluate`: the questions behind the product, put to the user's own data."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, TypeAlias

import typer

from baseline_rt.cli import evaluate_monitoring, evaluate_repair
from baseline_rt.cli.compiling import warm_up_aloud
from baseline_rt.cli.reporting import JsonOption, ReportOption, SeedOption, deliver
from baseline_rt.cli.trial_options import TRIAL_START_S, TRIAL_STOP_S, ChannelsOption, names_in

if TYPE_CHECKING:
    from baseline_rt.studies.datasets import Subject
    from baseline_rt.studies.sessions import TrialSelection

app = typer.Typer()
studies = typer.Typer(no_args_is_help=True, help="Measure the product on your own recordings.")
studies.add_typer(evaluate_monitoring.app)
studies.add_typer(evaluate_repair.app)
app.add_typer(studies, name="evaluate")

DatasetArgument: TypeAlias = Annotated[
    str,
    typer.Argument(
        metavar="DIR",
        help="One folder a person, with one .npz or recording a session. Or moabb:NAME.",
    ),
]
StartOption: TypeAlias = Annotated[
    float, typer.Option("--start", help="Seconds from a marker or an epoch's start to the trial's.")
]
StopOption: TypeAlias = Annotated[
    float | None, typer.Option("--stop", help="Seconds from there to the trial's end.")
]
LabelsOption: TypeAlias = Annotated[
    str, typer.Option(metavar="A,B", help="Use only trials with these labels.", show_default="all")
]


@studies.command()
def decoding(
    dataset: DatasetArgument,
    train_sessions: Annotated[
        int | None,
        typer.Option(min=1, help="Train on this many sessions.", show_default="all but the last"),
    ] = None,
    recipe: Annotated[
        Literal["filter-bank", "faded", "bipolar", "plain", "baseline-study"],
        typer.Option(
            help="Log power in seven bands; the same with a trial's start weighed most; in four, "
            "with bipolar pairs; in 3 Hz bands, with Aligner's defaults; or linear power."
        ),
    ] = "filter-bank",
    classifier: Annotated[
        Literal["logistic", "lda"], typer.Option(help="The fixed decoder.")
    ] = "logistic",
    adaptation_s: Annotated[
        float | None, typer.Option(help="Time constant of ema and riemann, in seconds of trials.")
    ] = None,
    shrinkage: Annotated[float | None, typer.Option(help="Of ema; 1 is the diagonal.")] = None,
    shuffle_labels: Annotated[
        bool, typer.Option("--shuffle-labels", help="A control, which must give chance.")
    ] = False,
    live: Annotated[
        bool, typer.Option("--live", help="Also stream the trials with the preset motor_imagery.")
    ] = False,
    start_s: StartOption = TRIAL_START_S,
    stop_s: StopOption = TRIAL_STOP_S,
    channels: ChannelsOption = "",
    labels: LabelsOption = "",
    seed: SeedOption = 0,
    as_json: JsonOption = False,
    page: ReportOption = None,
) -> None:
    """Does aligning sessions make features steadier, and does a fixed decoder gain from it?"""
    from baseline_rt.studies.decoder import RECIPES
    from baseline_rt.studies.decoding import study_decoding
    from baseline_rt.studies.decoding_report import decoding_report

    given = {"adaptation_s": adaptation_s, "shrinkage": shrinkage}
    settings = RECIPES[recipe].settings.changed({k: v for k, v in given.items() if v is not None})
    chosen = replace(RECIPES[recipe], settings=settings, classifier=classifier)
    if settings != RECIPES[recipe].settings:
        chosen = replace(chosen, sets_aligner=True)
    people, selection = _open(dataset, start_s, stop_s, channels, labels)
    shuffle_seed = seed if shuffle_labels else None
    results = study_decoding(people, selection, chosen, train_sessions, shuffle_seed, live)
    deliver(decoding_report(results, chosen, shuffle_labels), as_json, page)


@studies.command()
def spans(
    folder: evaluate_repair.RecordingsArgument,
    peers: Annotated[
        bool, typer.Option("--peers", help="Also run autoreject, which must be installed.")
    ] = False,
    seed: SeedOption = 0,
    as_json: JsonOption = False,
    page: ReportOption = None,
) -> None:
    """How well `assess` finds one second of damage, and which oddball trials it keeps."""
    from baseline_rt.settings import MIN_CALIBRATION_S
    from baseline_rt.studies.monitoring.study import open_study
    from baseline_rt.studies.spans import evaluate_spans

    warm_up_aloud()
    sittings = list(open_study(folder, MIN_CALIBRATION_S).sittings)
    deliver(evaluate_spans(sittings, seed, peers), as_json, page)


@studies.command()
def deviation(
    dataset: DatasetArgument,
    rest: Annotated[str, typer.Option(help="The label of rest; any other is a task.")] = "rest",
    start_s: StartOption = 0.0,
    stop_s: StopOption = None,
    channels: ChannelsOption = "",
    labels: LabelsOption = "",
    seed: SeedOption = 0,
    as_json: JsonOption = False,
    page: ReportOption = None,
) -> None:
    """Does distance from a person's own rest beat a classifier trained on other people?

    Runs at T7/T8 and at all channels, unless --channels is given. A trial runs to the next
    marker, unless --stop is given.
    """
    from baseline_rt.studies.deviation import study_deviation
    from baseline_rt.studies.deviation_report import deviation_report

    people, selection = _open(dataset, start_s, stop_s, channels, labels and f"{rest},{labels}")
    deliver(deviation_report(study_deviation(people, selection, rest, seed)), as_json, page)


@studies.command()
def screening(
    dataset: DatasetArgument,
    splits: Annotated[
        int, typer.Option(min=1, max=1000, help="Random halvings of each last session.")
    ] = 30,
    simulations: Annotated[
        int, typer.Option(min=0, max=100_000, help="Runs of the coverage simulation.")
    ] = 1000,
    start_s: StartOption = TRIAL_START_S,
    stop_s: StopOption = TRIAL_STOP_S,
    channels: ChannelsOption = "",
    labels: LabelsOption = "",
    seed: SeedOption = 0,
    as_json: JsonOption = False,
    page: ReportOption = None,
) -> None:
    """Is a decoder trained on the screened sessions as good as its four rivals?"""
    from baseline_rt.studies.coverage import simulate_coverage
    from baseline_rt.studies.screening_report import rivals_report
    from baseline_rt.studies.screening_study import study_screening

    people, selection = _open(dataset, start_s, stop_s, channels, labels)
    results = study_screening(people, selection, splits, seed)
    coverage = simulate_coverage(simulations, seed) if simulations else {}
    deliver(rivals_report(results, coverage), as_json, page)


@studies.command()
def pooling(
    folder: Annotated[
        Path,
        typer.Argument(
            metavar="DIR", exists=True, file_okay=False, help="Recordings of 101 s or more."
        ),
    ],
    person: Annotated[
        str | None,
        typer.Option(
            metavar="REGEX", help="The part of a path that names its person.", show_default="folder"
        ),
    ] = None,
    sitting: Annotated[
        str | None,
        typer.Option(
            metavar="REGEX",
            help="The part that names its sitting. Only earlier sittings are history.",
            show_default="file",
        ),
    ] = None,
    as_json: JsonOption = False,
    page: ReportOption = None,
) -> None:
    """Is a 20 s calibration plus screened history as good as a fresh minute?"""
    from baseline_rt.studies.pooling_study import pooling_report, study_pooling

    warm_up_aloud()
    deliver(pooling_report(*study_pooling(folder, person, sitting)), as_json, page)


def _open(
    dataset: str, start_s: float, stop_s: float | None, channels: str, labels: str
) -> "tuple[list[Subject], TrialSelection]":
    from baseline_rt.studies.datasets import open_dataset
    from baseline_rt.studies.sessions import TrialSelection

    opened = (
        open_dataset(dataset),
        TrialSelection(start_s, stop_s, names_in(channels), names_in(labels)),
    )
    warm_up_aloud()
    return opened
