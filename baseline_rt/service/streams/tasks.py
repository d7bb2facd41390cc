"""What the service does by the clock: history, persistent streams, and watching its own health."""

import asyncio
import logging
import time

from pydantic import ValidationError

from baseline_rt.api import StreamRequest
from baseline_rt.errors import BaselineError
from baseline_rt.service import metrics
from baseline_rt.service.streams.manager import StreamManager

logger = logging.getLogger(__name__)

SUMMARY_EVERY_S = 20.0
RESTORE_EVERY_S = 2.0
_TICK_S = 0.5
_CLOCK_JUMP_S = 2.0
_CLOCK_NOTICE_S = 600.0


class BackgroundTasks:
    """Runs beside a service for as long as it serves."""

    def __init__(self, service: StreamManager) -> None:
        self._service = service
        self._started_at = time.monotonic()
        self._clock_notice = ""
        self._clock_jumped_at = -_CLOCK_NOTICE_S

    @property
    def uptime_s(self) -> float:
        """Since the service began."""
        return time.monotonic() - self._started_at

    def problems(self) -> list[str]:
        """What the operator should know, in plain words."""
        service = self._service
        problems = [
            f"The persistent stream {stream_id} has not come back yet. {cause}"
            for stream_id, cause in service.unrestored.items()
        ]
        for stream_id, stream in service.streams.items():
            recording = stream.session.recording_info() if stream.session else None
            if recording and recording.failure:
                problems.append(f"The stream {stream_id} is not recorded. {recording.failure}")
        if service.disk.problem:
            problems.append(service.disk.problem)
        if self.uptime_s - self._clock_jumped_at < _CLOCK_NOTICE_S:
            problems.append(self._clock_notice)
        return problems

    async def restore(self, first_time: bool = False) -> None:
        """Open the persistent streams that are not running."""
        service = self._service
        requests = await service.in_store(service.store.requests)
        for stream_id in service.unrestored.keys() - requests.keys():
            del service.unrestored[stream_id]
        for stream_id, request in requests.items():
            if first_time and stream_id not in service.streams:
                service.unrestored[stream_id] = ""
            if stream_id in service.unrestored:
                await self._reopen(stream_id, request)

    async def run(self) -> None:
        """Until cancelled."""
        await asyncio.gather(self._watch_clocks(), self._save_summaries(), self._keep_restoring())

    async def _reopen(self, stream_id: str, request: object) -> None:
        unrestored = self._service.unrestored
        try:
            await self._service.restore(stream_id, StreamRequest.model_validate(request))
        except (BaselineError, ValidationError) as error:
            if unrestored.get(stream_id) == "":
                logger.warning("A persistent stream cannot open yet; GET /v1/status says why.")
            if stream_id in unrestored:
                unrestored[stream_id] = str(error)

    async def _keep_restoring(self) -> None:
        while self._service.unrestored:
            await asyncio.sleep(RESTORE_EVERY_S)
            try:
                await self.restore()
            except BaselineError as error:
                logger.error("%s", error)

    async def _save_summaries(self) -> None:
        """Each tick takes its share of the streams, so that the writes never come in a heap."""
        n_ticks = round(SUMMARY_EVERY_S / _TICK_S)
        while True:
            for tick in range(n_ticks):
                await asyncio.sleep(_TICK_S)
                for stream_id, stream in self._service.streams.items():
                    if hash(stream_id) % n_ticks == tick and stream.session:
                        stream.session.save_summary()

    async def _watch_clocks(self) -> None:
        while True:
            steady_s, unix_s = time.monotonic(), time.time()
            await asyncio.sleep(_TICK_S)
            passed_s = time.monotonic() - steady_s
            metrics.LOOP_LAG.observe(max(0.0, passed_s - _TICK_S))
            if abs(jump_s := time.time() - unix_s - passed_s) > _CLOCK_JUMP_S:
                self._clock_jumped_at = self.uptime_s
                self._clock_notice = (
                    f"The system clock jumped by {jump_s:+.0f} s, or the machine slept. "
                    "`timestamp` follows the clock; `t`, baselines and alerts do not."
                )
                logger.warning("%s", self._clock_notice)
