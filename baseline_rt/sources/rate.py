"""The rate at which samples really arrive."""

import math
from collections import deque

SPAN_S = 6.0
"""Long enough that half-second bursts stay within the tolerance."""
TOLERANCE = 0.1

_PACE_SPAN_S, _WRONG_AFTER_S = 2.0, 9.5
# A quarter to four times the stated rate, with a margin for measuring.
_SLOWEST, _FASTEST = 0.23, 4.3
_UNSTEADY = 0.25


class RateMeter:
    """Measures over the last one or two spans, from counts that it is shown once a span."""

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
        if measured_hz and nominal_hz and abs(measured_hz / nominal_hz - 1) > TOLERANCE:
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
        """Whether the pace is off, but not yet for long enough to be a `problem`."""
        self.due_at, self.due_samples = -math.inf, 0.0
        self._nominal_hz = nominal_hz
        self._span_start: tuple[float, int] | None = None
        self._odd_spans: deque[tuple[float, float]] = deque(maxlen=8)  # seconds and pace
        self._n_good_spans = 0

    def end_span(self, now: float, n_samples: int) -> None:
        """Judge the span that ends now. Call it once `due_at` or `due_samples` is reached."""
        start, self._span_start = self._span_start, (now, n_samples)
        self.due_at = now + _PACE_SPAN_S
        self.due_samples = n_samples + 1.5 * _FASTEST * _PACE_SPAN_S * self._nominal_hz
        if start is None:
            return
        seconds = max(now - start[0], 1e-9)
        pace, spans = (n_samples - start[1]) / seconds / self._nominal_hz, self._odd_spans
        is_good = abs(pace - 1) <= TOLERANCE or pace > _FASTEST
        self._n_good_spans = self._n_good_spans + 1 if is_good else 0
        if spans and (is_good or abs(pace / spans[0][1] - 1) > _UNSTEADY):
            spans.clear()
        if not is_good and pace >= _SLOWEST:
            spans.append((seconds, pace))
        total_s = sum(seconds for seconds, _ in spans)
        if self._n_good_spans >= 2:
            self.problem = None
        elif total_s >= _WRONG_AFTER_S and self.problem is None:
            rate_hz = self._nominal_hz * sum(seconds * pace for seconds, pace in spans) / total_s
            self.problem = (
                f"{rate_hz:.0f} samples arrive each second, not {self._nominal_hz:g}, so frames "
                "are unusable and nothing is learned. Open the stream with the true `rate_hz`, "
                "and send lost samples as NaN. Send a file at over 4 times real time."
            )
        self.in_doubt = bool(spans) and self.problem is None
