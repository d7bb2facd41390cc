"""Lost packets, against the whole recording."""

import numpy as np
from numpy.random import Generator

from baseline_rt.studies.monitoring.study import Figure, Results
from baseline_rt.studies.monitoring.tallies import Tally
from baseline_rt.studies.repair.runs import MODES, Comparison

_PACKET, _LOST_SHARE, _CLOSE_DB = 12, 0.02, 2.0
_KINDS = {"all": "All channels at once", "one": "One channel", "each": "Each channel on its own"}


def add(tally: Tally, whole: Comparison, rng: Generator) -> None:
    """Tally one recording."""
    samples, person = whole.sitting.samples, whole.sitting.person
    n_rows, n_channels = samples.shape
    each = np.repeat(rng.random((n_rows // _PACKET + 1, n_channels)) < _LOST_SHARE, _PACKET, axis=0)
    is_chosen = np.arange(n_channels) == rng.integers(n_channels)
    was_usable = whole.run("on").column("usable") == 1
    blamed = {name for alert in whole.run("on").raised for name in alert.channels}
    for kind, is_lost in {"all": each[:, :1], "one": each & is_chosen, "each": each}.items():
        lossy = whole.with_samples(np.where(is_lost[:n_rows], np.nan, samples))
        for mode in MODES:
            tally.add((kind, mode), person, lossy.run(mode).column("usable")[was_usable])
        is_usable = lossy.run("on").column("usable") == 1
        moved_db = np.abs(lossy.features_db("on") - whole.features_db("on")).max(axis=(1, 2))
        tally.add((kind, "close"), person, moved_db[is_usable] < _CLOSE_DB)
        tally.add(
            (kind, "calm close"), person, moved_db[is_usable & whole.sitting.calm] < _CLOSE_DB
        )
        is_blamed = any(set(alert.channels) - blamed for alert in lossy.run("on").raised)
        tally.add((kind, "blamed"), person, is_blamed)


def report(results: Results, tally: Tally) -> None:
    """Add the table."""
    rows = {
        "off": "Usable frames that stay so, without repair",
        "on": "With repair",
        "close": f"Of those, with every feature within {_CLOSE_DB:g} dB",
        "calm close": "The same, in calm windows",
        "blamed": "Recordings with an alert on one more electrode",
    }
    figures = [
        Figure(key.replace(" ", "_"), label, [tally.mean((kind, key)) for kind in _KINDS])
        for key, label in rows.items()
    ]
    title = f"With {_LOST_SHARE:.0%} of {_PACKET}-sample packets lost"
    results.add("loss", title, figures, list(_KINDS.values()))
