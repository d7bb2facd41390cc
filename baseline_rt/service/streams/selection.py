"""Which baseline a stream takes, and how that baseline's own windows look against it."""

from typing import NamedTuple

import numpy as np

from baseline_rt.api import BaselineCloud, StreamRequest
from baseline_rt.engine.alignment.aligner import Aligner
from baseline_rt.engine.baseline.model import Baseline, compatibility_key
from baseline_rt.engine.checks import as_condition
from baseline_rt.errors import InvalidInputError
from baseline_rt.settings import DEFAULT_CONDITION, Settings
from baseline_rt.sources.layout import Layout
from baseline_rt.store.people import Person
from baseline_rt.store.store import Store

MAX_CLOUD_WINDOWS = 250


class Selection(NamedTuple):
    """What to measure against. A `provisional` baseline gives way to the stream's own."""

    baseline: Baseline | None
    condition: str
    provisional: bool = False


def choose(store: Store, person: Person, request: StreamRequest, layout: Layout) -> Selection:
    """The baseline that the request names, or else the person's latest. It waits for the disk."""
    if request.baseline is not None:
        baseline = named(store, person, request, request.baseline)
        suited = baseline.for_stream(layout.channels, layout.rate_hz, request.settings)
        return Selection(suited, baseline.condition)
    key = compatibility_key(layout.channels, layout.rate_hz, request.settings)
    condition = as_condition(request.condition or DEFAULT_CONDITION)
    latest = store.latest_baseline(person, layout.profile, key, condition)
    return Selection(latest, condition, latest is not None and latest.kind == "passive")


def named(store: Store, person: Person, request: StreamRequest, baseline_id: str) -> Baseline:
    """A baseline by its id, if it agrees with the rest of the request."""
    # A recording holds a copy of its baseline, which erasing someone else could not reach.
    baseline = store.baseline(baseline_id, person if request.record else None)
    if request.condition is not None and as_condition(request.condition) != baseline.condition:
        raise InvalidInputError(
            f"That baseline's condition is {baseline.condition!r}, not {request.condition!r}. "
            "Leave out `condition`, or name another baseline."
        )
    return baseline


def cloud(baseline: Baseline, settings: Settings) -> BaselineCloud:
    """The baseline's cleaner windows, as z-scores and as `settings` would first align them."""
    windows = baseline.windows
    cleanness = windows.weights.mean(axis=1)
    cleaner = np.flatnonzero(cleanness >= min(np.median(cleanness), 0.8))
    shown = cleaner[:: -(-len(cleaner) // MAX_CLOUD_WINDOWS)]
    rows = windows.covariances if settings.alignment == "riemann" else windows.features
    aligner = Aligner(rows[cleaner], settings.alignment, shrinkage=settings.shrinkage, frozen=True)
    return BaselineCloud(
        id=baseline.id,
        kind=baseline.kind,
        condition=baseline.condition,
        created_at=baseline.created_at,
        zscores=((windows.features[shown] - baseline.mean) / baseline.spread).round(3).tolist(),
        aligned=[aligner.update(row).round(3).tolist() for row in rows[shown]],
    )
