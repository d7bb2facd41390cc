"""How much the service takes on. Past a limit it refuses at once, and says which one."""

import time

from baseline_rt.errors import LimitError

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
MAX_LSL_OUTPUTS = 16
MAX_MARKER_SKEW_S = 3600.0
CHANGES_PER_S, CHANGES_AT_ONCE = 200, 1000


class ChangeBudget:
    """A token bucket for one stream's markers and changes, whose messages are never dropped."""

    def __init__(self) -> None:
        self._left = float(CHANGES_AT_ONCE)
        self._counted_at = time.monotonic()

    def spend(self) -> None:
        """Count one change; raises `LimitError` if they come too fast."""
        now = time.monotonic()
        self._left = min(self._left + (now - self._counted_at) * CHANGES_PER_S, CHANGES_AT_ONCE)
        self._counted_at = now
        if self._left < 1:
            raise LimitError(
                f"A stream takes {CHANGES_PER_S} markers and changes a second, or "
                f"{CHANGES_AT_ONCE} in a burst. Send them more slowly."
            )
        self._left -= 1
