"""Passes one sender's samples to a `push` stream's link, and watches their pace."""

import math
import time

from baseline_rt.sources.push import PushSource
from baseline_rt.sources.rate import PaceCheck
from baseline_rt.sources.source import Chunk, Feed

_HELD_S = 2.0
# A backlog comes in at more than this many times real time.
_BACKLOG_PACE = 2.0
_LEAST_WATCH_S, _JITTER_S = 0.2, 1.0
_DOUBT_ENDS_S = 4.0
"""After this much silence, a sender's rate no longer counts as in doubt."""


class PushFeed:
    """One sender's connection. `silent_since` is when the last one stalled, if it did."""

    def __init__(self, link: Feed, source: PushSource, silent_since: float | None) -> None:
        self.decode, self.gap = source.decode, link.gap
        self._link, rate_hz = link, source.layout.rate_hz
        self._outage = None if silent_since is None else Outage(link, silent_since, rate_hz)
        self._pace = PaceCheck(rate_hz)
        self._n_rows = 0
        link.report_pace(self._pace)

    def send(self, data: bytes) -> None:
        """Take a plain sender's message, which is stamped as it arrives."""
        if data:
            rows, outage = self.decode(data), self._outage
            deliver = outage.take if outage and not outage.is_settled else self._link.samples
            deliver(rows, time.time())
            self._count(len(rows), time.monotonic())

    def send_stamped(self, rows: Chunk, timestamp: float, n_lost: int) -> None:
        """Take an indexed sender's rows and the last one's time. `n_lost` came before them."""
        self._link.samples(rows, timestamp)
        self._count(n_lost + len(rows), timestamp)

    def check(self, now: float, heard_at: float) -> None:
        """Call this several times a second."""
        if self._outage and not self._outage.is_settled:
            self._outage.check(now)
        if self._pace.in_doubt and now - heard_at > _DOUBT_ENDS_S:
            self._end_doubt()

    def flush(self) -> None:
        """Pass on any samples that are being held."""
        if self._outage:
            self._outage.settle()

    def close(self) -> None:
        """The sender has gone."""
        self.flush()
        self._end_doubt()

    def _count(self, n_rows: int, now: float) -> None:
        self._n_rows += n_rows
        if now >= self._pace.due_at or self._n_rows >= self._pace.due_samples:
            self._pace.end_span(now, self._n_rows)
            self._link.report_pace(self._pace)

    def _end_doubt(self) -> None:
        self._pace.in_doubt = False
        self._link.report_pace(self._pace)


class Outage:
    """Finds how much of the time between two senders was lost, and how much comes as a backlog.

    The first samples are held until their pace tells which, so that a gap goes before them. What a
    backlog leaves unexplained becomes a gap after it.
    """

    def __init__(self, link: Feed, began_at: float, rate_hz: float) -> None:
        self.is_settled = False
        self._link, self._began_at, self._rate_hz = link, began_at, rate_hz
        self._held: list[tuple[Chunk, float]] = []
        self._n_rows = 0
        self._latest_at = began_at
        self._watched: tuple[float, int] | None = None

    def take(self, chunk: Chunk, timestamp: float) -> None:
        """Take the new sender's next samples."""
        self._latest_at = time.monotonic()
        self._n_rows += len(chunk)
        self._watched = self._watched or (self._latest_at, self._n_rows)
        self._held.append((chunk, timestamp))
        if self._n_rows > _HELD_S * self._rate_hz:
            self._release()

    def check(self, now: float) -> None:
        """Settle once samples come no faster than a headset's."""
        if self._watched is None or now - self._watched[0] < _LEAST_WATCH_S:
            return
        (since, n_before), self._watched = self._watched, (now, self._n_rows)
        if self._n_rows - n_before < _BACKLOG_PACE * (now - since) * self._rate_hz:
            self.settle()

    def settle(self) -> None:
        """Report the time that no samples account for, and pass on those that were held."""
        if self.is_settled or not self._n_rows:
            return
        self.is_settled = True
        lost_s = self._latest_at - self._began_at - self._n_rows / self._rate_hz
        is_backlog = self._n_rows > _HELD_S * self._rate_hz
        if lost_s > (_JITTER_S if is_backlog else 0.0):
            self._link.gap(math.ceil(lost_s * self._rate_hz))
        self._release()

    def _release(self) -> None:
        held, self._held = self._held, []
        for chunk, timestamp in held:
            self._link.samples(chunk, timestamp)
