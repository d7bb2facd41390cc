"""`evaluate alerts`, `drift`, `reliability`, `tracking`, `calibration`, `days` and `simulated`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

import typer

from baseline_rt.cli.compiling import warm_up_aloud
from baseline_rt.cli.reporting import JsonOption, ReportOption, SeedOption, deliver
from baseline_rt.cli.trial_options import TRIAL_START_S, TRIAL_STOP_S

if TYPE_CHECKING:
    from baseline_rt.studies.monitoring.study import Study

app = typer.Typer()

Folder: TypeAlias = Annotated[
    Path,
    typer.Argument(
        exists=True,
        metavar="DIR",
        help="Continuous recordings, named by person like p07a.edf. Those in a folder called "
        "changing are not taken to be steady.",
    ),
]
CrossValidate: TypeAlias = Annotated[
    bool, typer.Option("--cross-validate", help="Refit the constants without each person.")
]
Channels: TypeAlias = Annotated[
    list[str] | None, typer.Option("--channel", help="Use only this channel. Can be repeated.")
]
CalibrationSeconds: TypeAlias = Annotated[
    float,
    typer.Option(min=20, max=600, help="Length of the calibration. Faults begin at 5/3 of it."),
]
Sensitivity: TypeAlias = Annotated[float, typer.Option(help="The setting drift_sensitivity.")]


@app.command()
def alerts(
    folders: Annotated[
        list[Path],
        typer.Argument(
            exists=True,
            metavar="DIR...",
            help="Continuous recordings, named by person like p07a.edf, in a folder for each set.",
        ),
    ],
    cross_validate: CrossValidate = False,
    hold_out_sets: Annotated[
        bool, typer.Option("--hold-out-sets", help="Refit the detector without each set instead.")
    ] = False,
    sensitivity: Sensitivity = 1.0,
    as_json: JsonOption = False,
    page: ReportOption = None,
    seed: SeedOption = 0,
) -> None:
    """False alerts, faults caught and changes of state in each set, beside two peers."""
    from baseline_rt.settings import Settings
    from baseline_rt.studies.monitoring.alerts import evaluate_alerts
    from baseline_rt.studies.monitoring.study import Refit, open_drift_study

    settings = Settings().changed({"drift_sensitivity": sensitivity})
    by_person = Refit.DETECTOR if cross_validate else Refit.NOTHING
    refit = Refit.DETECTOR_BY_SET if hold_out_sets else by_person
    warm_up_aloud()
    study = open_drift_study(folders, refit, seed=seed, settings=settings)
    deliver(evaluate_alerts(study), as_json, page)


@app.command()
def drift(
    folder: Folder,
    cross_validate: CrossValidate = False,
    fit_on: Annotated[
        list[Path] | None,
        typer.Option(exists=True, help="More recordings for --cross-validate to fit on."),
    ] = None,
    channels: Channels = None,
    calibration_s: CalibrationSeconds = 60,
    sensitivity: Sensitivity = 1.0,
    as_json: JsonOption = False,
    page: ReportOption = None,
    seed: SeedOption = 0,
) -> None:
    """False alerts, and injected faults caught, beside two peers."""
    from baseline_rt.settings import Settings
    from baseline_rt.studies.monitoring.drift import evaluate_drift
    from baseline_rt.studies.monitoring.study import Refit, open_drift_study

    settings = Settings().changed({"drift_sensitivity": sensitivity})
    refit = Refit.DETECTOR if cross_validate else Refit.NOTHING
    warm_up_aloud()
    study = open_drift_study([folder], refit, fit_on or [], calibration_s, channels, seed, settings)
    deliver(evaluate_drift(study), as_json, page)


@app.command()
def reliability(
    folder: Folder,
    cross_validate: CrossValidate = False,
    channels: Channels = None,
    calibration_s: CalibrationSeconds = 60,
    as_json: JsonOption = False,
    page: ReportOption = None,
    seed: SeedOption = 0,
) -> None:
    """How well the score finds injected damage, beside two peers."""
    from baseline_rt.studies.monitoring.reliability import evaluate_reliability

    study = _open(folder, calibration_s, channels, cross_validate, seed)
    deliver(evaluate_reliability(study), as_json, page)


@app.command()
def tracking(
    folder: Folder,
    cross_validate: CrossValidate = False,
    channels: Channels = None,
    calibration_s: CalibrationSeconds = 60,
    as_json: JsonOption = False,
    page: ReportOption = None,
    seed: SeedOption = 0,
) -> None:
    """How much of a gain step alignment removes, and of a rise in alpha it keeps."""
    from baseline_rt.studies.monitoring.tracking import evaluate_tracking

    study = _open(folder, calibration_s, channels, cross_validate, seed)
    deliver(evaluate_tracking(study), as_json, page)


@app.command()
def calibration(
    folder: Annotated[
        Path,
        typer.Argument(
            exists=True, metavar="DIR", help="Continuous recordings, or people's .npz sessions."
        ),
    ],
    trials: Annotated[
        Path | None,
        typer.Option(exists=True, help="People's labelled sessions, to measure accuracy too."),
    ] = None,
    cross_validate: CrossValidate = False,
    as_json: JsonOption = False,
    page: ReportOption = None,
    seed: SeedOption = 0,
) -> None:
    """The baseline's error, false alerts and accuracy against a calibration's length."""
    from baseline_rt.studies.datasets import open_dataset
    from baseline_rt.studies.monitoring.lengths import evaluate_lengths
    from baseline_rt.studies.sessions import TrialSelection

    if folder == trials or any(folder.rglob("*.npz")):
        warm_up_aloud()
        study, trials = None, folder
    else:
        study = _open(folder, cross_validate=cross_validate, seed=seed)
    people = open_dataset(trials) if trials else []
    deliver(
        evaluate_lengths(study, people, TrialSelection(TRIAL_START_S, TRIAL_STOP_S)), as_json, page
    )


@app.command()
def days(
    folder: Annotated[
        Path, typer.Argument(exists=True, metavar="DIR", help="Runs named like day2_run1.edf.")
    ],
    as_json: JsonOption = False,
    page: ReportOption = None,
    seed: SeedOption = 0,
) -> None:
    """One person's later days against their first day's baseline."""
    from baseline_rt.studies.monitoring.days import evaluate_days

    deliver(evaluate_days(_open(folder, calibration_s=48, seed=seed)), as_json, page)


@app.command()
def simulated(
    hours: Annotated[float, typer.Option(min=0, max=48, help="Length of the long trial.")] = 8,
    as_json: JsonOption = False,
    page: ReportOption = None,
    seed: SeedOption = 0,
) -> None:
    """A long day, a headset taken off and a lasting rise in alpha, on the simulator."""
    from baseline_rt.studies.monitoring.simulated import evaluate_simulated

    warm_up_aloud()
    deliver(evaluate_simulated(hours, seed), as_json, page)


def _open(folder: Path, *options: Any, **keywords: Any) -> "Study":
    from baseline_rt.studies.monitoring.study import open_study

    warm_up_aloud()
    return open_study(folder, *options, **keywords)
