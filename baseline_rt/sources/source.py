"""What every source offers the supervisor, and what it may tell it."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from baseline_rt.errors import SourceError
from baseline_rt.sources.layout import Layout

Chunk = NDArray[np.float32] | NDArray[np.float64]


class FatalSourceError(SourceError):
    """Trying again cannot help until someone changes something."""


class RateVerdict(Protocol):
    """What a check of the sampling rate has found."""

    problem: str | None
    """Why frames are unusable, while the stated rate is contradicted."""
    in_doubt: bool
    """Whether the rate is off, but not yet for long enough to be a `problem`."""


class Feed(Protocol):
    """Where a connected source puts what it gets. Called on the event loop."""

    def claim(self, key: str) -> None:
        """Reserve the physical unit that was found; raises `ConflictError` if it is in use."""

    def advise(self, advice: str) -> None:
        """Say what the connection is waiting for."""

    def note(self, remark: str | None) -> None:
        """Say what is wrong though samples flow, or with None that it is over."""

    def connected(self, layout: Layout) -> None:
        """The unit is open, and samples are due."""

    def samples(self, chunk: Chunk, timestamp: float) -> None:
        """Rows of µV, and the Unix time of the last."""

    def gap(self, n_lost: int) -> None:
        """Samples were lost before the next chunk."""

    def contact(self, quality: list[float]) -> None:
        """The maker's word on each electrode, from 0 (none) to 1 (good)."""

    def marker(self, label: str, timestamp: float) -> None:
        """An event, and its Unix time."""

    def report_pace(self, pace: RateVerdict) -> None:
        """Say whether the samples come at the stated rate."""


class Source:
    """One way of getting samples. It remembers its unit from one connection to the next."""

    key: str | None = None
    """Names the unit as far as the request does; None if any number may run."""
    layout: Layout | None = None
    """None if only a connection can tell."""
    hint = ""
    """What to check when no signal comes."""
    patience_s: float | None = None
    """Silence after which the connection is made anew; None if that cannot help."""
    max_backoff_s = 0.5
    """The longest wait between tries; short, so that frames resume soon after the signal."""
    live = True
    """Whether its pace is a headset's, so that another rate than the nominal is a fault."""

    async def run(self, feed: Feed) -> None:
        """Connect once and deliver. Return at the signal's end; raise `SourceError` to retry."""
        raise NotImplementedError


def headset_key(address: str) -> str:
    """The key of a headset that has a name or an address of its own."""
    return f"the headset {address.casefold()!r}"
