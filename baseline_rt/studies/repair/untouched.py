"""What repair must leave alone: calm windows, and the slow waves of sleep."""

import numpy as np

from baseline_rt.studies.monitoring.study import Figure, Results
from baseline_rt.studies.monitoring.tallies import Tally
from baseline_rt.studies.repair.runs import BANDS, Comparison

_STAGES = {"state:n2": "N2 sleep", "state:n3": "deep sleep", "state:eyes_closed": "eyes closed"}


def add(tally: Tally, whole: Comparison) -> None:
    """Tally one recording. A marker such as `state:n3` starts a stage."""
    sitting = whole.sitting
    moved_db = whole.features_db("on") - whole.features_db("off")
    tally.add("calm changed", sitting.person, moved_db[sitting.calm].any(axis=(1, 2)))
    for mode in ("off", "on"):
        is_sound = whole.run(mode).column("reliability")[whole.settled] > 0.5
        tally.add((mode, "all sound"), sitting.person, is_sound)
    states = sorted(its for its in sitting.recording.markers if its.label.startswith("state:"))
    latest = np.searchsorted([state.sample for state in states], whole.window_rows[0], "right")
    labels = np.array(["", *(state.label for state in states)])[latest]
    for label in _STAGES.keys() & set(labels):
        band = BANDS.index("alpha" if label.endswith("closed") else "delta")
        tally.add((label, "moved"), sitting.person, moved_db[labels == label, :, band].mean())


def report(results: Results, tally: Tally) -> None:
    """Add the table."""
    figures = [
        Figure("calm_changed", "Calm windows that change at all", [tally.mean("calm changed")]),
        Figure("sound_off", "Frames over 0.5, without repair", [tally.mean(("off", "all sound"))]),
        Figure("sound_on", "With repair", [tally.mean(("on", "all sound"))]),
    ]
    for label, name in _STAGES.items():
        if len(moved_db := tally.pooled((label, "moved"))):
            band, worst_db = (
                "alpha" if label.endswith("closed") else "delta",
                max(moved_db, key=abs),
            )
            text = f"Mean change of {band} in {name}, dB (at worst {worst_db:.2f})"
            key = label.removeprefix("state:")
            figures.append(Figure(key, text, [tally.mean((label, "moved"))], ".2f"))
    results.add("untouched", "The recordings as they are", figures)
