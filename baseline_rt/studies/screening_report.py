"""The reports of `screen` and `evaluate screening`."""

from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from baseline_rt.arrays import Floats
from baseline_rt.screening.screen import ScreeningResult
from baseline_rt.studies.plots import draw_people
from baseline_rt.studies.report import COLOURS, Cell, Note, Part, Plot, Report, Table, count_people
from baseline_rt.studies.sessions import describe_dropped
from baseline_rt.studies.statistics import PairedTest, compare, estimate

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from baseline_rt.studies.coverage import Coverage
    from baseline_rt.studies.screening_study import SubjectScores

MARGIN = 0.02

_TITLES = {
    "screening": "Screening",
    "all": "Pool all",
    "inverse_distance": "Inverse distance",
    "nearest": "Nearest alone",
    "overlap_gate": "Overlap gate",
}
_LAYOUT_TITLES = {"opposite_sides": "On opposite sides", "same_side": "On the same side"}
_MAX_DRAWN_SOURCES = 60


def bounds_report(result: ScreeningResult, target: str) -> Report:
    """Which sources were kept, and the bounds behind each exclusion."""
    ranked = sorted(result.bounds.items(), key=lambda item: item[1].discrepancy)
    rows: list[list[Cell]] = [
        [name, "kept" if b.kept else "dropped", b.discrepancy, b.lower, b.upper, b.reason]
        for name, b in ranked
    ]
    parts: list[Part] = [
        Table(
            f"Discrepancies, with bounds that hold together at {100 * result.confidence:g}%",
            ["Source", "Verdict", "Discrepancy", "Lower", "Upper", "Why"],
            rows,
            "The discrepancy is the squared affine-invariant distance between mean 8-30 Hz "
            "covariances. The nearest source is always kept, however far it is.",
        ),
        Plot(
            "The nearest sources",
            partial(_draw_bounds, result),
            "Blue is kept. A bar beyond the dotted line is excluded by its own bounds; another "
            "may be excluded by its difference from a rival, which is known more closely.",
            height_in=1 + 0.22 * min(len(rows), _MAX_DRAWN_SOURCES),
        ),
    ]
    summary = f"Kept {len(result.kept)} of {len(rows)} sources for {target}."
    return Report("Source screening", summary, parts, {"target": target, **asdict(result)})


def _draw_bounds(result: ScreeningResult, figure: "Figure") -> None:
    axes = figure.subplots()
    names = sorted(result.bounds, key=lambda name: result.bounds[name].discrepancy)
    names = names[:_MAX_DRAWN_SOURCES]
    for place, name in enumerate(names):
        bounds = result.bounds[name]
        colour = COLOURS[0 if bounds.kept else 1]
        axes.hlines(place, bounds.lower, bounds.upper, color=colour, linewidth=2)
        axes.plot(bounds.discrepancy, place, "o" if bounds.kept else "x", color=colour)
    axes.axvline(result.smallest_upper, color="black", linewidth=0.8, linestyle=":")
    axes.set_yticks(range(len(names)), [name[-50:] for name in names])
    axes.set(xlabel="Discrepancy", xlim=(0, None), ylim=(len(names) - 0.5, -0.5))


def rivals_report(people: "dict[str, SubjectScores]", coverage: "dict[str, Coverage]") -> Report:
    """Screening against its four rivals, and the coverage of its bounds."""
    accuracy = {m: np.array([p.accuracy[m] for p in people.values()]) for m in _TITLES}
    methods, rows = {}, []
    for method, title in _TITLES.items():
        mean, lead = estimate(accuracy[method]), compare(accuracy["screening"], accuracy[method])
        kept = float(np.mean([person.kept_share[method] for person in people.values()]))
        figures: dict[str, object] = {
            "accuracy": mean.value,
            "accuracy_interval": [mean.low, mean.high],
            "kept_share": kept,
        }
        against = [""] * 4
        if method != "screening":
            figures |= {"screening_against_it": asdict(lead), "non_inferior": _is_no_worse(lead)}
            against = [*lead.cells(), "shown" if _is_no_worse(lead) else "not shown"]
        methods[method] = figures
        rows.append([title, mean.text(), f"{kept:.0%}", *against])
    parts: list[Part] = [
        Table(
            "Balanced accuracy, with 95% intervals",
            ["Method", "Accuracy", "Kept", "Screening's lead", "Better in", "p", "No worse"],
            rows,
            f"Screening is shown to be no worse if its lead's interval stays above -{MARGIN:.0%}.",
        ),
        Plot("Each person against pooling all", partial(_draw_gains, accuracy)),
        Table(
            "Each person",
            ["Person", "Sources", "Kept", *_TITLES.values()],
            [
                [name, str(p.n_sources), f"{p.kept_share['screening']:.0%}"]
                + [f"{p.accuracy[method]:.1%}" for method in _TITLES]
                for name, p in people.items()
            ],
        ),
        *(_coverage_parts(coverage) if coverage else []),
    ]
    n_dropped = sum(person.n_dropped for person in people.values())
    summary = (
        f"{count_people(len(people))}. Half of the last session screens the earlier ones; the "
        f"other half tests LDA on 8-30 Hz tangent vectors. {describe_dropped(n_dropped)}"
    )
    data = {"methods": methods, "margin": MARGIN, "coverage": coverage, "people": people}
    return Report("Source screening against its rivals", summary, parts, data)


def _is_no_worse(lead: PairedTest) -> bool:
    return lead.difference.low > -MARGIN


def _coverage_parts(coverage: "dict[str, Coverage]") -> list[Part]:
    return [
        Note(
            "The target's error is common to all sources. Resampling it separately for each "
            "hides that: intervals become too narrow when the sources lie on opposite sides of "
            "the target, and too wide when they lie on the same side."
        ),
        Table(
            "Simulated coverage of a 95% interval for the difference of two discrepancies",
            ["Two tied sources", "Target resampled once", "Target resampled separately"],
            [
                [_LAYOUT_TITLES[layout], held.shared.text(), held.separate.text()]
                for layout, held in coverage.items()
            ],
        ),
    ]


def _draw_gains(accuracy: dict[str, Floats], figure: "Figure") -> None:
    axes = figure.subplots()
    order = ["all", *(method for method in accuracy if method != "all")]
    draw_people(axes, {_TITLES[m]: 100 * (accuracy[m] - accuracy["all"]) for m in order})
    axes.axhline(-100 * MARGIN, color=COLOURS[1], linewidth=0.8, linestyle=":", label="Margin")
    axes.set_ylabel("Points of accuracy")
    axes.legend()
