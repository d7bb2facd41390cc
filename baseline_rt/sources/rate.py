"""Checks of a live source's stated sampling rate, by arrival times and by timestamps."""

import math
from collections import deque
from itertools import pairwise
from statistics import median

import numpy as np

from baseline_rt.arrays import Floats, Ints
from baseline_rt.recordings.timestamps import (
    BLOCK_S,
    RATE_TOLERANCE,
    common_rate,
    contradicting_rate,
    even_period,
)

SPAN_S = 6.0
"""Long enough that half-second bursts stay within the tolerance."""

_PACE_SPAN_S, _WRONG_AFTER_S = 2.0, 9.5
# A quarter to four times the stated rate, with a margin for measuring.
_SLOWEST, _FASTEST = 0.23, 4.3
_UNSTEADY = 0.25
_CLOCKLIKE = 0.04
"""Two spans whose paces agree so closely come from a clock, and not from a congested link."""
_FIRST_CHECK_S, _CHECK_EVERY_S, _CLEARED_AFTER_S = 1.0, 0.5, 2.0
_SUDDEN_CHECKS, _REMEMBERED_CHECKS = 4, 60
_SUDDEN_TOLERANCE, _HALF_RATE_SLOPE = 0.13, 0.9
# A real BlueMuse's uneven stamps ran a second ahead after a backlog.
_EVEN_OVERSHOOT_S, _UNEVEN_OVERSHOOT_S = 0.1, 1.25


class RateMeter:
    """The arrival rate over the last one or two spans of `SPAN_S`."""

    def __init__(self, now: float, n_samples: int) -> None:
        self._earlier = self._later = (now, n_samples)
        self.due_at = now + SPAN_S

    def rate_hz(self, now: float, n_samples: int) -> float | None:
        """The measured rate; None for the first second."""
        began_at, n_before = self._earlier
        return round((n_samples - n_before) / (now - began_at), 1) if now - began_at >= 1 else None

    def end_span(self, now: float, n_samples: int, nominal_hz: float | None) -> str | None:
        """Advice, if the rate has been far from the nominal."""
        measured_hz = self.rate_hz(now, n_samples)
        self._earlier, self._later = self._later, (now, n_samples)
        self.due_at = now + SPAN_S
        if measured_hz and nominal_hz and abs(measured_hz / nominal_hz - 1) > RATE_TOLERANCE:
            return (
                f"{measured_hz:.0f} samples arrive each second, not {nominal_hz:g}. Move the "
                "headset nearer its receiver, and check the rate that the sender is set to."
            )
        return None


class PaceCheck:
    """Notices a sender whose steady pace is not the stated rate.

    A far faster sender, as from a file, and one that sends in bursts have no pace to judge.
    """

    def __init__(self, nominal_hz: float) -> None:
        self.problem: str | None = None
        self.in_doubt = False
        self.due_at, self.due_samples = -math.inf, 0.0
        self._nominal_hz = nominal_hz
        self._span_start: tuple[float, int] | None = None
        self._odd_spans: deque[tuple[float, float]] = deque(maxlen=8)  # seconds and pace
        self._n_good_spans = 0
        self._backlog_s = 0.0

    def end_span(self, now: float, n_samples: int) -> None:
        """Judge the span that ends now. Call it once `due_at` or `due_samples` is reached."""
        start, self._span_start = self._span_start, (now, n_samples)
        self.due_at = now + _PACE_SPAN_S
        self.due_samples = n_samples + 1.5 * _FASTEST * _PACE_SPAN_S * self._nominal_hz
        if start is None:
            return
        seconds = max(now - start[0], 1e-9)
        pace, spans = (n_samples - start[1]) / seconds / self._nominal_hz, self._odd_spans
        is_good = abs(pace - 1) <= RATE_TOLERANCE or pace > _FASTEST
        self._n_good_spans = self._n_good_spans + 1 if is_good else 0
        if spans and (is_good or abs(pace / spans[0][1] - 1) > _UNSTEADY):
            spans.clear()
        if not is_good and pace >= _SLOWEST:
            spans.append((seconds, pace))
        total_s = sum(seconds for seconds, _ in spans)
        is_catching_up = pace > 1 and self._backlog_s > 0
        self._backlog_s = max(self._backlog_s + seconds * (1 - pace), 0.0)
        is_clocklike = len(spans) > 1 and abs(pace / spans[-2][1] - 1) < _CLOCKLIKE
        is_proven = is_clocklike and not is_catching_up
        has_lasted = len(spans) > 1 and total_s >= _WRONG_AFTER_S  # one may be a burst and a pause
        if self._n_good_spans >= 2:
            self.problem = None
        elif (is_proven or has_lasted) and self.problem is None:
            rate_hz = self._nominal_hz * median(pace for _, pace in spans)
            self.problem = (
                f"{rate_hz:.0f} samples arrive each second, not {self._nominal_hz:g}, so frames "
                "are unusable and nothing is learned. Open the stream with the true `rate_hz`, "
                "and send lost samples as NaN. Send a file at over 4 times real time."
            )
        self.in_doubt = bool(spans) and self.problem is None


class TimestampCheck:
    """Notices a source whose timestamps contradict its stated rate. Times are seconds of signal.

    At the start of a connection it is a problem at once, before any frame is usable. Later it is
    one within seconds if the lag moves in a straight line that no backlog explains. Anything
    else must outlast a block of stamps, which a backlog that catches up does not.
    """

    def __init__(self, nominal_hz: float) -> None:
        self.problem: str | None = None
        self.in_doubt = False
        self._nominal_hz = nominal_hz
        self._stamps: list[Floats] = []
        self._numbers: list[Ints] = []
        self._signal_s = self._agreed_at = self._contradicted_at = 0.0
        self._due_at = _FIRST_CHECK_S
        self._floors: deque[tuple[float, float]] = deque(maxlen=_REMEMBERED_CHECKS)
        """For each check, the place and size in seconds of the least lag since the one before."""
        self._n_fresh = 0

    def add(self, stamps: Floats, numbers: Ints) -> bool:
        """Take rows' stamps and their places among all samples. True if there is a new verdict."""
        self._stamps.append(stamps)
        self._numbers.append(numbers)
        self._n_fresh += len(stamps)
        self._signal_s += len(stamps) / self._nominal_hz
        if self._signal_s < self._due_at:
            return False
        self._due_at = self._signal_s + _CHECK_EVERY_S
        block = slice(-round(BLOCK_S * self._nominal_hz), None)
        stamps, numbers = np.concatenate(self._stamps)[block], np.concatenate(self._numbers)[block]
        self._stamps, self._numbers = [stamps], [numbers]
        sudden_hz = self._sudden_rate(stamps, numbers)
        measured_hz = sudden_hz or contradicting_rate(stamps, numbers, self._nominal_hz)
        self._judge(measured_hz, is_proven=sudden_hz is not None)
        return True

    def _sudden_rate(self, stamps: Floats, numbers: Ints) -> float | None:
        """The rate of the last 2 s, if they prove it wrong by themselves."""
        places_s = numbers[-self._n_fresh :] / self._nominal_hz
        lags_s, self._n_fresh = stamps[-self._n_fresh :] - places_s, 0
        self._floors.append((float(places_s[-1]), float(lags_s.min())))
        floors = list(self._floors)
        recent = pairwise(floors[-_SUDDEN_CHECKS:])
        slopes = [(b[1] - a[1]) / (b[0] - a[0]) for a, b in recent if b[0] > a[0]]
        if len(slopes) < _SUDDEN_CHECKS - 1:
            return None
        least, most = sorted((min(slopes), max(slopes)), key=abs)
        if abs(least) < RATE_TOLERANCE / 2 or not 0 < most / least < 2:
            return None
        rows = slice(-round(_SUDDEN_CHECKS * _CHECK_EVERY_S * self._nominal_hz), None)
        is_even = even_period(stamps[rows]) is not None
        if most < 0:
            if _overshoot_s([lag_s for _, lag_s in floors]) < (
                _EVEN_OVERSHOOT_S if is_even else _UNEVEN_OVERSHOOT_S
            ):
                return None
        elif not is_even and least < _HALF_RATE_SLOPE:
            return None  # a crowded radio falls behind like this too
        return contradicting_rate(stamps[rows], numbers[rows], self._nominal_hz, _SUDDEN_TOLERANCE)

    def _judge(self, measured_hz: float | None, is_proven: bool) -> None:
        now = self._signal_s
        if measured_hz is None:
            self._agreed_at = now
            if now - self._contradicted_at >= _CLEARED_AFTER_S:
                self.problem = None
        else:
            self._contradicted_at = now
            if is_proven or now <= BLOCK_S or now - self._agreed_at >= _WRONG_AFTER_S:
                self.problem = self.problem or self._describe(measured_hz)
        self.in_doubt = measured_hz is not None and self.problem is None

    def _describe(self, measured_hz: float) -> str:
        other_cause = (
            "that it sends each sample once"
            if measured_hz > self._nominal_hz
            else "that the radio link is not losing samples all the time"
        )
        return (
            f"The timestamps show about {common_rate(measured_hz) or measured_hz:.0f} samples a "
            f"second, not {self._nominal_hz:g}, so frames are unusable and nothing is learned. "
            f"Check that the source states its true rate, and {other_cause}."
        )


def _overshoot_s(lags_s: list[float]) -> float:
    """How far a falling lag is below any before its fall. A backlog only returns to those."""
    top = len(lags_s) - 1
    while top and lags_s[top - 1] - lags_s[top] > _CHECK_EVERY_S * RATE_TOLERANCE / 2:
        top -= 1
    return min(lags_s[: top + 1]) - lags_s[-1]
