"""The service's limits of size, time and rate."""

import asyncio
import time

MAX_HEAD_BYTES = 64 * 1024
HEAD_TIMEOUT_S = 10
SHUTDOWN_GRACE_S = 0.5
MAX_BODY_BYTES = 256 * 1024
MAX_NESTING = 8
BODY_TIMEOUT_S = 30.0
MAX_SAMPLE_MESSAGE_BYTES = 16 * 1024 * 1024
MAX_PUSH_SPEED = 1000.0
"""A sender of samples is slowed to this many times real time."""
MAX_QUEUE_BYTES = 8 * 1024 * 1024
MAX_WAIT_S = 10.0
"""A frame that a client has not taken after this long is dropped."""
MAX_SIMULATORS, SPEED_PER_SIMULATOR = 500, 5
MAX_LSL_OUTPUTS = 16
MAX_STREAMS_PER_PERSON, MAX_SOCKETS_PER_PERSON, MAX_TOKENS_PER_PERSON = 8, 32, 100
MAX_EVENTS, MAX_MARKERS, MAX_SAVED_EVENTS = 1000, 10_000, 100
"""What a stream keeps for clients that missed it, and how much of it outlasts a restart."""
MAX_MARKER_SKEW_S = 3600.0
MAX_EARLY_VALUES, MAX_EARLY_DELIVERIES = 2_000_000, 20_000
"""What a stream holds of its source while its baseline is being looked up."""
CHANGES_PER_S, CHANGES_AT_ONCE = 200, 1000
FITS_PER_S, FITS_AT_ONCE = 250, 25
"""When more calibrations than this end together, the others run on for a moment."""


class TokenBucket:
    """Allows `per_s` events a second, and bursts of `at_once`."""

    def __init__(self, per_s: float, at_once: float) -> None:
        self._per_s, self._at_once = per_s, at_once
        self._left = at_once
        self._counted_at = time.monotonic()

    def spend(self) -> bool:
        """Take one token, if there is one."""
        self._refill()
        if self._left < 1:
            return False
        self._left -= 1
        return True

    async def wait(self) -> None:
        """Take one token, and wait until it is due."""
        self._refill()
        self._left -= 1
        if self._left < 0:
            await asyncio.sleep(-self._left / self._per_s)

    def _refill(self) -> None:
        now = time.monotonic()
        self._left = min(self._left + (now - self._counted_at) * self._per_s, self._at_once)
        self._counted_at = now
