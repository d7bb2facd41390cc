"""The report of `evaluate deviation`."""

from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from baseline_rt.arrays import Floats
from baseline_rt.studies.deviation import (
    BANDS,
    WINDOW_S,
    DetectionScores,
    DeviationResult,
    MontageResult,
)
from baseline_rt.studies.plots import draw_people, label_people
from baseline_rt.studies.report import COLOURS, Note, Part, Plot, Report, Table
from baseline_rt.studies.sessions import describe_dropped
from baseline_rt.studies.statistics import compare, estimate

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TITLES = {
    "personal": "Personal, as published",
    "personal_held_out": "Personal, rest held out",
    "population": "Population",
    "centred": "Centred population, rest scored",
    "centred_held_out": "Centred population, rest held out",
}
_METRICS = {"balanced_accuracy": "Balanced accuracy", "accuracy": "Accuracy", "auc": "AUC"}
_REFERENCE = "population"
_N_IMPORTANT = 5


def deviation_report(result: DeviationResult) -> Report:
    """Tables and plots for each set of channels."""
    parts: list[Part] = [
        Note(
            "As published, the rest windows that make the baseline are also scored, so nine in ten "
            "of them are right by construction. With rest held out, each rest trial is scored "
            "against the others, as a new recording would be."
        )
    ]
    montages = {}
    for name, montage in result.montages.items():
        where = f"all {len(montage.channels)} channels" if name == "all" else name
        montages[name], montage_parts = _montage(montage, where, result.people)
        parts += montage_parts
    summary = (
        f"{len(result.people)} people; {WINDOW_S:g} s windows of {result.rest!r} against every "
        f"other label. {describe_dropped(result.n_dropped)}"
    )
    data = {"n_people": len(result.people), "n_dropped": result.n_dropped, "montages": montages}
    return Report("Personal deviation against a population classifier", summary, parts, data)


def _montage(
    montage: MontageResult, where: str, people: list[str]
) -> tuple[dict[str, object], list[Part]]:
    by_metric = {
        metric: {method: np.array(scores)[:, column] for method, scores in montage.scores.items()}
        for column, metric in enumerate(DetectionScores._fields)
    }
    methods: dict[str, dict[str, object]] = {method: {} for method in montage.scores}
    parts: list[Part] = []
    for metric, title in _METRICS.items():
        rows = []
        for method, values in by_metric[metric].items():
            mean, gain = estimate(values), compare(values, by_metric[metric][_REFERENCE])
            methods[method] |= {
                metric: mean.value,
                f"{metric}_interval": [mean.low, mean.high],
                f"{metric}_against_population": asdict(gain),
            }
            against = ["", "", ""] if method == _REFERENCE else gain.cells("+.3f")
            rows.append([_TITLES[method], mean.text(".3f"), *against])
        columns = ["Method", "Mean (95% interval)", "Against population", "Better in", "p"]
        parts.append(Table(f"{title} at {where}", columns, rows))

    alpha_db = montage.alpha_change_db
    n_fell, n_rose = int(np.sum(alpha_db < 0)), int(np.sum(alpha_db > 0))
    names = [f"{channel}.{band}" for channel in montage.channels for band in BANDS]
    importance = {
        "personal": montage.personal_importance.mean(axis=0),
        "population": montage.population_importance.mean(axis=0),
    }
    parts += [
        Plot(
            f"Each person at {where}",
            partial(_draw_accuracy, by_metric["balanced_accuracy"]),
            "One line a person; the bar is the mean and its 95% interval.",
        ),
        _importance_table(where, names, importance),
        Plot(
            f"Every feature's importance at {where}",
            partial(_draw_importance, montage.channels, importance),
            height_in=3.8,
        ),
        Note(
            f"At {where}, alpha fell during the tasks in {n_fell} people and rose in {n_rose}, by "
            f"{estimate(alpha_db).text('+.2f')} dB on average. The deviation score has no "
            "direction, so it treats both alike."
        ),
        Plot(f"Alpha at {where}, task minus rest", partial(_draw_alpha, people, alpha_db), "", 2.6),
    ]
    data: dict[str, object] = {
        "channels": montage.channels,
        "methods": methods,
        "importance": {
            method: dict(zip(names, values, strict=True)) for method, values in importance.items()
        },
        "alpha": {"n_fell": n_fell, "n_rose": n_rose},
        "people": {
            person: {"alpha_change_db": alpha_db[index]}
            | {method: scores[index]._asdict() for method, scores in montage.scores.items()}
            for index, person in enumerate(people)
        },
    }
    return data, parts


def _importance_table(where: str, names: list[str], importance: dict[str, Floats]) -> Table:
    shares, losses = importance["personal"], importance["population"]
    ranked = zip(np.argsort(-shares)[:_N_IMPORTANT], np.argsort(-losses), strict=False)
    return Table(
        f"The most important features at {where}",
        ["Personal", "Share of the deviation", "Population", "AUC lost when shuffled"],
        [[names[i], f"{shares[i]:.1%}", names[j], f"{losses[j]:z.3f}"] for i, j in ranked],
    )


def _draw_accuracy(accuracy: dict[str, Floats], figure: "Figure") -> None:
    axes = figure.subplots()
    draw_people(axes, {_TITLES[name].replace(", ", ",\n"): v for name, v in accuracy.items()})
    axes.axhline(0.5, color="black", linewidth=0.8, linestyle=":")
    axes.set_ylabel("Balanced accuracy")


def _draw_importance(channels: list[str], importance: dict[str, Floats], figure: "Figure") -> None:
    titles = ("Personal: share of the squared deviation", "Population: AUC lost when shuffled")
    for axes, title, values in zip(figure.subplots(2), titles, importance.values(), strict=True):
        grid = values.reshape(len(channels), len(BANDS)).T
        mesh = axes.pcolormesh(
            channels, BANDS, grid, cmap="Blues", vmin=0, vmax=max(grid.max(), 1e-3)
        )
        axes.tick_params(axis="x", labelsize=7, labelrotation=90 if len(channels) > 32 else 0)
        axes.set_title(title)
        figure.colorbar(mesh, ax=axes, pad=0.01)


def _draw_alpha(people: list[str], change_db: Floats, figure: "Figure") -> None:
    axes, order = figure.subplots(), np.argsort(change_db)
    colours = [COLOURS[int(change > 0)] for change in change_db[order]]
    axes.bar(range(len(order)), change_db[order], color=colours)
    label_people(axes, [people[index] for index in order])
    axes.set_ylabel("dB")
