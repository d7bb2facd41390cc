"""The rate at which samples really arrive."""

SPAN_S = 6.0
"""Long enough that half-second bursts stay within the tolerance."""
TOLERANCE = 0.1


class RateMeter:
    """Measures over the last one or two spans, from counts that it is shown once a span."""

    def __init__(self, now: float, n_samples: int) -> None:
        self._earlier = self._later = (now, n_samples)
        self.due_at = now + SPAN_S

    def rate_hz(self, now: float, n_samples: int) -> float | None:
        """None for the first second."""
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
