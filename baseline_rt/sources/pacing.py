"""Real-time pace for signals that are computed or stored."""

import asyncio
import time

CHUNK_S = 0.05
MAX_CHUNK_S = 2.0
MAX_BEHIND_S = 1.0


class Pacer:
    """Releases samples at `speed` times their rate, and stamps them."""

    def __init__(self, rate_hz: float, speed: float) -> None:
        self.chunk_rows = int(rate_hz * min(CHUNK_S * speed, MAX_CHUNK_S))
        self._rows_a_second = rate_hz * speed
        self._due_at = time.monotonic()

    async def wait(self, n_rows: int) -> float:
        """Sleep until that many more samples are due; gives the Unix time of the last."""
        now = time.monotonic()
        # After a suspend or an overload, carry on from here instead of racing to catch up.
        self._due_at = max(self._due_at + n_rows / self._rows_a_second, now - MAX_BEHIND_S)
        await asyncio.sleep(self._due_at - now)
        return time.time() - (time.monotonic() - self._due_at)
