"""Turns an LSL sender's stamps into Unix time, whichever clock it uses."""

import time

import numpy as np

from baseline_rt.arrays import Floats

_UNIX_S, _UNIX_MS = 1e9, 1e12
_MILLISECOND_SPACING = (500, 2000)
MAX_SKEW_S = 3600.0


class SenderClock:
    """LSL's own clock, Unix time, or either in milliseconds: the first stamps tell which."""

    def __init__(self, stamps: Floats, rate_hz: float, lsl_offset_s: float) -> None:
        spacing = float(np.median(np.diff(stamps))) * rate_hz if len(stamps) > 1 else 1.0
        in_ms = _MILLISECOND_SPACING[0] < spacing < _MILLISECOND_SPACING[1]
        self._scale = 1e-3 if in_ms or stamps[0] > _UNIX_MS else 1.0
        self._is_unix = bool(stamps[0] * self._scale > _UNIX_S)
        self._skew_s = 0.0
        # A clock that is neither, such as a replayed file's, still spaces the rows rightly.
        skew_s = time.time() - float(self.unix(stamps, lsl_offset_s)[-1])
        if abs(skew_s) > MAX_SKEW_S:
            self._skew_s = skew_s

    def unix(self, stamps: Floats, lsl_offset_s: float) -> Floats:
        """`lsl_offset_s` leads from the LSL clock of the sender's host to Unix time."""
        return stamps * self._scale + (self._skew_s + (0.0 if self._is_unix else lsl_offset_s))
