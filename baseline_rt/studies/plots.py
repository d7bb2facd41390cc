"""Pieces that several studies' plots share."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from baseline_rt.arrays import Floats
from baseline_rt.studies.report import COLOURS
from baseline_rt.studies.statistics import estimate

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_LABELS = 60


def draw_people(axes: "Axes", by_method: Mapping[str, Floats]) -> None:
    """One faint line a person across the methods, under each method's mean and interval."""
    places = np.arange(len(by_method))
    axes.plot(places, np.array(list(by_method.values())), ".-", color="#b8c2cc", linewidth=0.6)
    for place, values in zip(places, by_method.values(), strict=True):
        mean = estimate(values)
        axes.vlines(place, mean.low, mean.high, color=COLOURS[0], linewidth=2.5, zorder=3)
        axes.plot(place, mean.value, "o", color=COLOURS[0], markeredgecolor="white", zorder=4)
    axes.set_xticks(places, list(by_method))
    axes.margins(x=0.08)


def label_people(axes: "Axes", names: Sequence[str]) -> None:
    """Name the places 0, 1, ... along the x axis, or as many of them as fit."""
    step = -(-len(names) // _MAX_LABELS)
    rotation = 90 if sum(map(len, names)) > 70 else 0
    axes.set_xticks(range(0, len(names), step), names[::step], rotation=rotation)
    axes.grid(axis="x", visible=False)
