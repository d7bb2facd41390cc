"""Which stored baseline a stream takes."""

from contextlib import suppress
from typing import NamedTuple

from baseline_rt.api import StreamRequest
from baseline_rt.engine.baseline.model import Baseline, compatibility_key
from baseline_rt.engine.checks import as_condition
from baseline_rt.errors import BaselineMismatchError, InvalidInputError, NotFoundError
from baseline_rt.settings import DEFAULT_CONDITION
from baseline_rt.sources.layout import Layout
from baseline_rt.store.store import Store


class Selection(NamedTuple):
    """What to measure against. A `provisional` baseline gives way to the stream's own."""

    baseline: Baseline | None
    condition: str
    provisional: bool = False


def select_baseline(
    store: Store, request: StreamRequest, layout: Layout, previous_id: str | None = None
) -> Selection:
    """The baseline that the request names, or else the person's latest. It waits for the disk.

    After a restart, the one that the stream had comes before the latest, while it is stored.
    """
    person, stream = store.person(request.person), (layout.channels, layout.rate_hz)
    if request.baseline is not None:
        baseline = named_baseline(store, request, request.baseline)
        return Selection(baseline.for_stream(*stream, request.settings), baseline.condition)
    condition = as_condition(request.condition or DEFAULT_CONDITION)
    found = None
    if previous_id is not None:
        with suppress(NotFoundError, BaselineMismatchError):
            found = store.baseline(previous_id, person).for_stream(*stream, request.settings)
    key = compatibility_key(*stream, request.settings)
    found = found or store.latest_baseline(person, layout.profile, key, condition)
    return Selection(found, condition, found is not None and found.kind == "passive")


def named_baseline(store: Store, request: StreamRequest, baseline_id: str) -> Baseline:
    """A baseline by its id, if it agrees with the rest of the request."""
    # A recording holds a copy of its baseline, which erasing someone else could not reach.
    baseline = store.baseline(baseline_id, store.person(request.person) if request.record else None)
    if request.condition is not None and as_condition(request.condition) != baseline.condition:
        raise InvalidInputError(
            f"That baseline's condition is {baseline.condition!r}, not {request.condition!r}. "
            "Leave out `condition`, or name another baseline."
        )
    return baseline
