"""The report of `evaluate decoding`."""

from dataclasses import asdict
from functools import partial
from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np

from baseline_rt.arrays import Floats
from baseline_rt.settings import ALIGNMENTS, Alignment
from baseline_rt.studies.decoder import Recipe
from baseline_rt.studies.decoding import PICTURED, DecodingResult
from baseline_rt.studies.decoding_uses import COMMON_SHARE, N_MIXED_TRIALS
from baseline_rt.studies.plots import draw_people
from baseline_rt.studies.report import COLOURS, Cell, Note, Part, Plot, Report, Table, count_people
from baseline_rt.studies.sessions import describe_dropped
from baseline_rt.studies.statistics import compare, estimate

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_CLASSIFIERS = {"lda": "shrinkage LDA", "logistic": "logistic regression"}
_MAX_NAMED_POINTS = 20


def decoding_report(people: dict[str, DecodingResult], recipe: Recipe, shuffled: bool) -> Report:
    """Accuracy and shift for each alignment, and the geometry that links them."""
    accuracy = {a: np.array([p.accuracy[a] for p in people.values()]) for a in ALIGNMENTS}
    shift = {a: np.array([p.shift[a] for p in people.values()]) for a in ALIGNMENTS}
    angle = estimate([person.drift["none"].angle_deg for person in people.values()])
    methods, overall = _overall(accuracy, shift)
    uses, other_uses = _other_uses(list(people.values()))
    parts: list[Part] = [
        overall,
        other_uses,
        Plot(
            "Accuracy and shift",
            partial(_draw_overall, accuracy, shift),
            "One line a person; the bar is the mean and its 95% interval.",
        ),
        _by_person(people, "Each person's accuracy", accuracy, ".1%"),
        _by_person(people, "Each person's shift", shift, ".2f"),
        Note(
            f"Steadier need not mean better. The drift lies at {angle.text('.0f')} degrees to the "
            "direction that separates the classes, and a linear decoder sees only the part along "
            "that direction. One fixed map, as in zscore and whiten, removes none of it."
        ),
        _drift_table(people),
        Plot(
            "The classes before and after alignment",
            partial(_draw_classes, people),
            "The people with the least, the median and the most drift along the classes. Rings "
            "hold one standard deviation of each training class; dots are test trials. Units are "
            "standard deviations within a class.",
            height_in=5.4,
        ),
        Plot("What the decoder gains", partial(_draw_gains, people)),
    ]
    n_dropped = sum(person.n_dropped for person in people.values())
    trial_s = min(person.trial_s for person in people.values())
    n_train = sum(len(person.train_labels) for person in people.values())
    n_test = sum(len(person.test_labels) for person in people.values())
    summary = (
        f"{'LABELS SHUFFLED. ' if shuffled else ''}{count_people(len(people))}; {n_train:,} "
        f"training and {n_test:,} test trials of {trial_s:.3g} s; {recipe.description}; "
        f"{_CLASSIFIERS[recipe.classifier]}. Each trial is aligned from earlier trials alone. "
        f"{describe_dropped(n_dropped)}"
    )
    data = {
        "methods": methods,
        "uses": uses,
        "angle_deg": asdict(angle),
        "people": {name: _person_data(person) for name, person in people.items()},
        "recipe": {**asdict(recipe), "settings": recipe.settings.model_dump(mode="json")},
        "trial_s": trial_s,
        "n_dropped": n_dropped,
        "shuffled": shuffled,
    }
    return Report("Does alignment help a decoder?", summary, parts, data)


def _overall(
    accuracy: dict[Alignment, Floats], shift: dict[Alignment, Floats]
) -> tuple[dict[str, object], Table]:
    methods: dict[str, object] = {}
    rows = []
    for alignment in ALIGNMENTS:
        right, moved = estimate(accuracy[alignment]), estimate(shift[alignment])
        gain = compare(accuracy[alignment], accuracy["none"])
        steadying = compare(shift[alignment], shift["none"])
        cut = 1 - moved.value / shift["none"].mean() if shift["none"].any() else 0.0
        methods[alignment] = {
            "accuracy": right.value,
            "accuracy_interval": [right.low, right.high],
            "accuracy_against_none": asdict(gain),
            "shift": moved.value,
            "shift_interval": [moved.low, moved.high],
            "shift_against_none": asdict(steadying),
            "shift_cut": cut,
        }
        against = [""] * 3 if alignment == "none" else gain.cells()
        rows.append([alignment, right.text(), *against, moved.text(".2f"), f"{cut:z.0%}"])
    return methods, Table(
        "Mean over people, with 95% intervals",
        ["Alignment", "Accuracy", "Against none", "Better in", "p", "Shift", "Cut"],
        rows,
        "Accuracy is balanced over the classes. Shift is how far a test session's mean lies from "
        "the training mean, as the RMS over features, in training standard deviations of that "
        "alignment's own output.",
    )


def _other_uses(people: list[DecodingResult]) -> tuple[dict[str, float], Table]:
    uses = {
        "together": ("ema and riemann together", [p.together for p in people]),
        "live": ("Live, with the preset", [p.live for p in people if p.live is not None]),
    }
    for key, name in ("none", "none"), ("ema", "ema"), ("frozen", "ema, frozen"):
        label = f"One class is {COMMON_SHARE:.0%} of the trials: {name}"
        uses[f"one_class_{key}"] = label, [p.one_class[key] for p in people]
    found = {key: (label, estimate(values)) for key, (label, values) in uses.items() if values}
    return {key: its.value for key, (_, its) in found.items()}, Table(
        "Other uses",
        ["Use", "Accuracy"],
        [[label, its.text()] for label, its in found.values()],
        "With one class in the majority, accuracy is not balanced. Frozen stops learning after "
        f"{N_MIXED_TRIALS} mixed trials.",
    )


def _person_data(person: DecodingResult) -> dict[str, object]:
    drift = person.drift["none"]
    return {
        "methods": {
            a: {"accuracy": person.accuracy[a], "shift": person.shift[a]} for a in ALIGNMENTS
        },
        "drift": {"angle_deg": drift.angle_deg, "along": drift.along, "across": drift.across},
        "n_train": len(person.train_labels),
        "n_test": len(person.test_labels),
    }


def _by_person(
    people: dict[str, DecodingResult], title: str, values: dict[Alignment, Floats], spec: str
) -> Table:
    rows = [
        [name, *(format(values[alignment][index], spec) for alignment in ALIGNMENTS)]
        for index, name in enumerate(people)
    ]
    return Table(title, ["Person", *ALIGNMENTS], rows)


def _gain(person: DecodingResult) -> float:
    return person.accuracy["ema"] - person.accuracy["none"]


def _drift_table(people: dict[str, DecodingResult]) -> Table:
    rows: list[list[Cell]] = []
    for name, person in people.items():
        drift = person.drift["none"]
        sizes = [f"{drift.along:.2f}", f"{drift.across:.2f}"]
        rows.append([name, f"{drift.angle_deg:.0f}°", *sizes, f"{_gain(person):+z.1%}"])
    return Table(
        "The drift of the unaligned features",
        ["Person", "Angle", "Along the classes", "Across them", "Gain of ema"],
        rows,
        "Sizes are in standard deviations within a class.",
    )


def _draw_overall(
    accuracy: dict[Alignment, Floats], shift: dict[Alignment, Floats], figure: "Figure"
) -> None:
    left, right = figure.subplots(1, 2)
    draw_people(left, {alignment: 100 * values for alignment, values in accuracy.items()})
    left.set_ylabel("Accuracy (%)")
    draw_people(right, {str(alignment): values for alignment, values in shift.items()})
    right.set(ylabel="Shift (training SD)", ylim=(0, None))


def _draw_classes(people: dict[str, DecodingResult], figure: "Figure") -> None:
    ranked = sorted(people, key=lambda name: people[name].drift["none"].along)
    shown = list(dict.fromkeys([ranked[0], ranked[len(ranked) // 2], ranked[-1]]))
    grid = figure.subplots(2, len(shown), sharex="col", sharey=True, squeeze=False)
    for row, alignment in zip(grid, PICTURED, strict=True):
        for axes, name in zip(row, shown, strict=True):
            _draw_cloud(axes, people[name], alignment)
            axes.set_title(f"{name}, {alignment}: {people[name].accuracy[alignment]:.1%}")
    classes = np.unique(people[shown[0]].train_labels).tolist()
    figure.legend(
        grid[0, 0].collections, classes, loc="outside upper right", ncols=7, markerscale=2
    )
    figure.supxlabel("The direction that separates the classes", fontsize="medium")
    figure.supylabel("The rest of the drift", fontsize="medium")


def _draw_cloud(axes: "Axes", person: DecodingResult, alignment: Alignment) -> None:
    drift, turn = person.drift[alignment], np.linspace(0, 2 * np.pi, 60)
    circle = np.column_stack([np.cos(turn), np.sin(turn)])
    for label, colour in zip(np.unique(person.train_labels), cycle(COLOURS), strict=False):
        trained = drift.train_points[person.train_labels == label]
        axes.plot(*(trained.mean(axis=0) + circle * trained.std(axis=0)).T, color=colour)
        along, across = drift.test_points[person.test_labels == label].T
        axes.scatter(along, across, s=7, color=colour, alpha=0.5, linewidths=0, rasterized=True)


def _draw_gains(people: dict[str, DecodingResult], figure: "Figure") -> None:
    gains = [100 * _gain(person) for person in people.values()]
    sizes = {
        "Drift along the classes": [person.drift["none"].along for person in people.values()],
        "Drift across them": [person.drift["none"].across for person in people.values()],
    }
    panels = figure.subplots(1, 2, sharey=True)
    for axes, (label, drifts) in zip(panels, sizes.items(), strict=True):
        axes.scatter(drifts, gains)
        axes.set_xlabel(f"{label} (SD within a class)")
        axes.margins(0.1)
        if len(people) <= _MAX_NAMED_POINTS:
            for name, drift, gain in zip(people, drifts, gains, strict=True):
                axes.annotate(name, (drift, gain), (4, 3), textcoords="offset points")
    panels[0].set_ylabel("Gain of ema over none (points)")
