"""Periodic work: saving history and state, and watching the clock."""

import asyncio
import itertools
import logging
import time

from baseline_rt.service import metrics
from baseline_rt.service.streams.manager import StreamManager

logger = logging.getLogger(__name__)

SAVE_EVERY_S = 20.0
_TICK_S = 0.5
_STATES_PER_TICK = 100
_CLOCK_JUMP_S = 2.0
_CLOCK_NOTICE_S = 600.0


class PeriodicTasks:
    """Runs for as long as the service does, and lists its problems."""

    def __init__(self, manager: StreamManager) -> None:
        self._manager = manager
        self._started_at = time.monotonic()
        self._clock_notice = ""
        self._clock_jumped_at = -_CLOCK_NOTICE_S

    @property
    def uptime_s(self) -> float:
        """Seconds since the service started."""
        return time.monotonic() - self._started_at

    async def problems(self) -> list[str]:
        """What the operator should know, in plain words."""
        has_jumped = self.uptime_s - self._clock_jumped_at < _CLOCK_NOTICE_S
        return await self._manager.problems() + ([self._clock_notice] if has_jumped else [])

    async def run(self) -> None:
        """Run the tasks until cancelled."""
        await asyncio.gather(self._watch_clocks(), self._save_sessions(), self._manager.run())

    async def _save_sessions(self) -> None:
        """Each tick saves a share of the streams, so that the writes never come all at once."""
        n_ticks = round(SAVE_EVERY_S / _TICK_S)
        for tick in itertools.cycle(range(n_ticks)):
            await asyncio.sleep(_TICK_S)
            n_states = 0
            for stream_id, stream in self._manager.streams.items():
                if hash(stream_id) % n_ticks == tick:
                    stream.session.save_summary()
                if stream.session.checkpoint.has_row and n_states < _STATES_PER_TICK:
                    n_states += stream.session.save_state(SAVE_EVERY_S)

    async def _watch_clocks(self) -> None:
        while True:
            steady_s, unix_s = time.monotonic(), time.time()
            await asyncio.sleep(_TICK_S)
            self._manager.tokens.close_expired()
            passed_s = time.monotonic() - steady_s
            metrics.LOOP_LAG.observe(max(0.0, passed_s - _TICK_S))
            if abs(jump_s := time.time() - unix_s - passed_s) > _CLOCK_JUMP_S:
                self._clock_jumped_at = self.uptime_s
                self._clock_notice = (
                    f"The system clock jumped by {jump_s:+.0f} s, or the machine slept. "
                    "`timestamp` follows the clock; `t`, baselines and alerts do not."
                )
                logger.warning("%s", self._clock_notice)
