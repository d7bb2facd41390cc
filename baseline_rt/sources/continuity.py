"""Finds lost samples, from a packet counter if there is one, and from timestamps.

Timestamps bunch, jitter and step back, so losses are found from the *lag*: a row's stamp
minus its number over the rate. A late delivery raises the lag for a moment, and a loss for good.
So after a rise, rows are held until it is clear which it was; other rows pass at once.
"""

import time

import numpy as np

from baseline_rt.arrays import Floats, Ints
from baseline_rt.profiles import Counter
from baseline_rt.recordings.timestamps import MIN_LOSS_S, unix_unit_s
from baseline_rt.sources.rate import TimestampCheck
from baseline_rt.sources.source import Feed

MAX_TOLERANCE_S = 1.0
JITTER_FACTOR, JITTER_MEMORY_S = 6.0, 4.0
STEADY_JITTER_S = 0.002
HOLD_S, CROWDED_HOLD_S, MAX_HELD_S = 0.5, 3.0, 10.0
LOSSY_S = 10.0
"""For this long after a loss, no backlog is waited for."""
SEGMENT_S = 0.25
"""A longer chunk is judged in segments, so that drift within it is not taken for loss."""
SLEW = 0.1
"""How fast the lag may drift, in seconds a second, because the true rate is not the nominal."""
STEP_BACK_S, STEP_FORWARD_S = 2.0, 30.0
"""Stamps that move by more than this against the real time mean that a clock was set."""


class Continuity:
    """Passes one connection's rows on to a feed, with each gap in its place, and checks the rate.

    For the first `settling_s` the stamps are not judged, as the sender is still fitting its clock.
    """

    def __init__(
        self, feed: Feed, rate_hz: float, counter: Counter | None = None, settling_s: float = 0.0
    ) -> None:
        self._rate_check = TimestampCheck(rate_hz)
        self._n_settling = round(settling_s * rate_hz)
        self._feed, self._rate_hz, self._counter = feed, rate_hz, counter
        self._cycle = counter.modulus // counter.step * counter.samples if counter else 1
        self._min_loss_s = max(MIN_LOSS_S, self._cycle / rate_hz / 2)
        self._segment_rows = round(SEGMENT_S * rate_hz)
        self._last_count: int | None = None
        self._last_stamp = 0.0
        self._n_numbered = self._n_passed = self._n_inferred = 0
        self._level = self._last_lag = float("nan")
        self._jitter_s, self._lost_at_row = 0.0, -np.inf
        self._passed_at = time.monotonic()
        self._held: tuple[Floats, Floats, Ints] | None = None

    def add(self, rows: Floats, stamps: Floats, counts: Ints | None = None) -> None:
        """Take rows, their Unix stamps and the counter's value for each."""
        numbers = np.arange(self._n_numbered, self._n_numbered + len(rows))
        if counts is not None and self._counter:
            numbers += np.cumsum(self._count_lost(self._counter, counts, stamps))
            fresh = np.diff(numbers, prepend=self._n_numbered - 1) > 0
            rows, stamps, numbers = rows[fresh], stamps[fresh], numbers[fresh]
        if not len(rows):
            return
        self._n_numbered = int(numbers[-1]) + 1
        if numbers[0] < self._n_settling:
            self._level = self._last_lag = float(stamps[-1] - numbers[-1] / self._rate_hz)
            self._pass_on(rows, numbers)
            return
        # Losses that were inferred from the stamps must not excuse those same stamps.
        if self._rate_check.add(stamps, numbers - self._n_inferred):
            self._feed.report_pace(self._rate_check)
        if self._held:
            rows = np.concatenate([self._held[0], rows])
            stamps = np.concatenate([self._held[1], stamps])
            numbers = np.concatenate([self._held[2], numbers])
        self._held = rows, stamps, numbers
        while self._held and self._release(*self._held):
            pass

    def add_table(self, table: Floats) -> None:
        """The same, from rows that begin with their stamp and their count."""
        # BrainFlow passes on a Crown's own stamps, which are in milliseconds.
        stamps = table[:, 0] * (unix_unit_s(float(table[0, 0])) or 1.0)
        self.add(table[:, 2:].copy(), stamps, table[:, 1].astype(np.int64))

    def _count_lost(self, counter: Counter, counts: Ints, stamps: Floats) -> Ints:
        """Samples missing before each row; -1 for a row that is stale."""
        if self._last_count is None:
            self._last_count, self._last_stamp = int(counts[0]) - counter.step, float(stamps[0])
        packets = np.diff(counts, prepend=self._last_count) % counter.modulus // counter.step
        # A Daisy that loses half of a sample repeats the old half, and the old count with it.
        lost: Ints = np.maximum(packets - 1, -1 if counter.step > 1 else 0) * counter.samples
        # A counter that restarts would claim more than the time allows.
        elapsed_s = float(stamps[-1]) - self._last_stamp
        lost[lost > (abs(elapsed_s) + STEP_BACK_S) * self._rate_hz] = counter.samples
        self._last_count, self._last_stamp = int(counts[-1]), float(stamps[-1])
        return lost

    def _release(self, rows: Floats, stamps: Floats, numbers: Ints) -> bool:
        """Pass on the first held rows, or count a loss before them; False if undecided."""
        seconds = numbers / self._rate_hz
        lag = stamps - seconds
        if not lag[0] > self._level - STEP_BACK_S:
            self._level = self._last_lag = float(lag[0])
        tolerance_s = min(max(self._min_loss_s, JITTER_FACTOR * self._jitter_s), MAX_TOLERANCE_S)
        late = lag > self._level + tolerance_s
        n_rows = min(len(rows), self._segment_rows)
        if late[0]:
            n_judged = self._count_judged(stamps, seconds, lag, tolerance_s)
            if late[:n_judged].all():
                if n_judged is None:
                    return False
                self._held = rows, stamps, numbers + self._lose(float(lag[:n_judged].min()))
                return True
            n_rows = int(late.argmin()) + 1
        elif late[:n_rows].any():
            n_rows = int(late.argmax())
        self._held = (
            (rows[n_rows:], stamps[n_rows:], numbers[n_rows:]) if n_rows < len(rows) else None
        )
        self._follow(lag[:n_rows])
        self._pass_on(rows[:n_rows], numbers[:n_rows])
        return True

    def _count_judged(
        self, stamps: Floats, seconds: Floats, lag: Floats, tolerance_s: float
    ) -> int | None:
        """How many rows must all be late to prove a loss; None if they have not yet come."""

        def within(hold_s: float) -> int | None:
            # A backlog shares one stamp, so all of it is within.
            beyond = (stamps > stamps[0] + hold_s) | (seconds > seconds[0] + MAX_HELD_S)
            return int(beyond.argmax()) or None

        n_rows = within(HOLD_S)
        # On a crowded radio, packets stamped on arrival fall ever further behind, then catch up.
        crowded = self._jitter_s > STEADY_JITTER_S and np.ptp(lag[:n_rows]) > tolerance_s
        lossy = self._n_passed - self._lost_at_row < LOSSY_S * self._rate_hz
        return within(CROWDED_HOLD_S) if crowded and not (lossy or self._counter) else n_rows

    def _lose(self, lag: float) -> int:
        """How many samples were lost, if the lag has risen to this for good."""
        lost_s = lag - self._level
        if lost_s > (waited_s := time.monotonic() - self._passed_at) + STEP_FORWARD_S:
            lost_s = waited_s - HOLD_S
        n_lost = max(1, round(lost_s * self._rate_hz))
        if self._min_loss_s < MAX_TOLERANCE_S:  # The counter misses only whole cycles.
            n_lost = round(n_lost / self._cycle) * self._cycle
        self._n_numbered += n_lost
        self._n_inferred += n_lost
        self._lost_at_row = self._n_passed + n_lost
        self._level = self._last_lag = lag - n_lost / self._rate_hz
        return n_lost

    def _follow(self, lag: Floats) -> None:
        """Track the usual lag, and how much it jumps from one delivery to the next."""
        seconds = len(lag) / self._rate_hz
        least = float(lag.min())
        self._level += min(max(least - self._level, -SLEW * seconds), SLEW * seconds)
        jump_s = abs(float(lag[0]) - self._last_lag)
        self._jitter_s += (jump_s - self._jitter_s) * min(seconds / JITTER_MEMORY_S, 1.0)
        self._last_lag = float(lag[-1])

    def _pass_on(self, rows: Floats, numbers: Ints) -> None:
        stops = [len(rows)]
        if numbers[-1] - numbers[0] >= len(rows):
            stops = [*(np.flatnonzero(np.diff(numbers) > 1) + 1).tolist(), len(rows)]
        start = 0
        for stop in stops:
            if n_lost := int(numbers[start]) - self._n_passed:
                self._feed.gap(n_lost)
            self._n_passed += n_lost + stop - start
            self._feed.samples(rows[start:stop], self._level + (self._n_passed - 1) / self._rate_hz)
            start = stop
        self._passed_at = time.monotonic()
