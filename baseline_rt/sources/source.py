"""The interface of a source, and of the feed that takes its samples."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from baseline_rt.errors import SourceError
from baseline_rt.sources.layout import Layout

Chunk = NDArray[np.float32] | NDArray[np.float64]


class FatalSourceError(SourceError):
    """A source error that is not retried, because the user must change something."""


class RateVerdict(Protocol):
    """What a check of the sampling rate has found."""

    problem: str | None
    """Why frames are unusable, while the stated rate is contradicted."""
    in_doubt: bool
    """Whether the rate is off, but not yet for long enough to be a `problem`."""


class Feed(Protocol):
    """Receives a connected source's samples and events. Called on the event loop."""

    def claim(self, key: str) -> None:
        """Reserve the physical unit that was found; raises `ConflictError` if it is in use."""

    def advise(self, advice: str) -> None:
        """Say what the connection is waiting for."""

    def note(self, remark: str | None) -> None:
        """Set a warning that applies while samples arrive, or clear it with None."""

    def connected(self, layout: Layout) -> None:
        """Report that the device is open and samples are expected."""

    def samples(self, chunk: Chunk, timestamp: float) -> None:
        """Rows of µV, and the Unix time of the last."""

    def gap(self, n_lost: int) -> None:
        """Samples were lost before the next chunk."""

    def contact(self, quality: list[float]) -> None:
        """The headset's contact quality for each electrode, from 0 (none) to 1 (good)."""

    def marker(self, label: str, timestamp: float) -> None:
        """An event, and its Unix time."""

    def report_pace(self, pace: RateVerdict) -> None:
        """Say whether the samples come at the stated rate."""


class Source:
    """A driver that delivers samples, and reconnects to the same device each time."""

    key: str | None = None
    """Identifies the requested device, so that one stream holds it; None if not exclusive."""
    layout: Layout | None = None
    """None if it is unknown until connected."""
    hint = ""
    """What to check when no signal comes."""
    silence_timeout_s: float | None = None
    """Seconds without samples before reconnecting; None never to reconnect for that."""
    max_backoff_s = 0.5
    """The longest wait between tries; short, so that frames resume soon after the signal."""
    live = True
    """Whether samples come in real time, so that their rate is checked against the nominal."""

    async def run(self, feed: Feed) -> None:
        """Connect once and deliver. Return at the signal's end; raise `SourceError` to retry."""
        raise NotImplementedError


def headset_key(address: str) -> str:
    """The key of a headset that has a name or an address of its own."""
    return f"the headset {address.casefold()!r}"
