"""A stream's engine and the person on it: their baseline, their recording and their history."""

import asyncio
import logging
import secrets
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Self

from baseline_rt.api import CalibrationRequest, RecordingInfo
from baseline_rt.engine.baseline.model import Baseline
from baseline_rt.engine.engine import Engine
from baseline_rt.errors import BaselineError
from baseline_rt.messages import CalibrationState, Message
from baseline_rt.recordings.journal import SUFFIX
from baseline_rt.recordings.recorder import RecordingEngine
from baseline_rt.screening.history import MAX_HISTORY, is_short, screen_history
from baseline_rt.service.streams.relay import Relay
from baseline_rt.service.streams.selection import Selection, choose
from baseline_rt.service.streams.store_writer import StoreThread
from baseline_rt.service.streams.stream_setup import Setup
from baseline_rt.service.streams.summary import SessionSummary
from baseline_rt.sources.layout import Layout
from baseline_rt.store.people import Person
from baseline_rt.store.writes import SaveBaseline, SaveScreening, SaveSummary

logger = logging.getLogger(__name__)


class Session:
    """Lasts from when a stream's channels are known until it stops."""

    def __init__(
        self,
        setup: Setup,
        layout: Layout,
        disk: StoreThread,
        publish: Callable[[Message], None],
        yardstick: Selection,
        recording: Path | None,
    ) -> None:
        self.layout = layout
        self._setup, self._disk = setup, disk
        request = setup.request
        make_engine = partial(RecordingEngine, recording) if recording else Engine
        self.engine: Engine = make_engine(
            layout.channels,
            layout.rate_hz,
            baseline=yardstick.baseline,
            provisional=yardstick.provisional,
            condition=yardstick.condition,
            rails_uv=layout.rails_uv,
            settings=request.settings,
        )
        setup.update(condition=self.engine.condition)
        self.relay = Relay(self.engine, setup, layout.profile, yardstick, disk, publish)
        self.relay.on_calibrated = self._follow_calibration
        self._recorder = self.engine if isinstance(self.engine, RecordingEngine) else None
        self._pool_history: bool | None = None
        self._screening: asyncio.Task[None] | None = None

    @classmethod
    async def begin(
        cls, setup: Setup, layout: Layout, disk: StoreThread, publish: Callable[[Message], None]
    ) -> Self:
        """Look up the baseline and the place for a recording, and build the engine."""
        request, person = setup.request, setup.person
        yardstick = await disk.call(choose, disk.store, person, request, layout)
        recording = None
        if request.record:
            folder = await disk.call(disk.store.recordings_folder, person)
            recording = folder / f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(4)}{SUFFIX}"
        return cls(setup, layout, disk, publish, yardstick, recording)

    async def end(self) -> None:
        """See a calibration onto the disk, and finish the recording and the summary."""
        await self.relay.saved()
        self.relay.on_calibrated = None
        self._stop_screening()
        self.save_summary()
        await self.end_recording()

    async def end_recording(self) -> None:
        """Finish the recording, if there is one. The engine goes on."""
        if self._recorder:
            await asyncio.to_thread(self._recorder.close)
            if self._recorder.failure:
                logger.error("%s", self._recorder.failure)
            self._recorder = None

    def recording_info(self) -> RecordingInfo | None:
        """Where the signal is being recorded."""
        if self._recorder is None:
            return None
        file = self._recorder.path.relative_to(self._disk.store.folder.path).as_posix()
        return RecordingInfo(file, self._recorder.failure)

    async def calibrate(self, request: CalibrationRequest) -> None:
        """Start a calibration."""
        await self.relay.saved()
        self.relay.pass_on(self.engine.calibrate(request.seconds, request.protocol))
        self._pool_history = request.pool_history

    def abandon_calibration(self) -> None:
        """Cancel a calibration that can no longer get its samples."""
        calibration = self.engine.calibration
        if calibration and calibration.state is CalibrationState.RUNNING:
            self.relay.pass_on(self.engine.cancel_calibration())

    def adopt(self, yardstick: Selection, person: Person) -> None:
        """Measure against another baseline, and begin anew if the person or condition changes."""
        if person is not self._setup.person or yardstick.condition != self.engine.condition:
            self.save_summary()
            self._setup.stores_unasked |= person is not self._setup.person
            self._setup.person = person
            self.relay.adopt(yardstick, afresh=True)
            self.relay.tally = SessionSummary(self._setup.id, self.layout.profile, self.engine)
        else:
            self.relay.adopt(yardstick, afresh=yardstick.baseline is None)
        self._setup.update(condition=self.engine.condition)

    def save_summary(self) -> None:
        """Bring the person's history up to date."""
        if self._setup.stores_unasked and (summary := self.relay.tally.news()):
            self._disk.write_later(SaveSummary(self._setup.person, summary))

    def _follow_calibration(self, baseline: Baseline) -> None:
        if self._setup.request.baseline is not None:  # a restart must not go back to the old one
            self._setup.update(baseline=None)
            if self._setup.request.persistent:
                self._disk.write_later(self._setup.as_write())
        self._stop_screening()
        if is_short(baseline) and self._setup.request.person is not None:
            self._screening = asyncio.create_task(self._screen(baseline, self._pool_history))

    async def _screen(self, today: Baseline, pool: bool | None) -> None:
        """Tell which earlier baselines resemble today's, and adopt their pool if that is wanted."""
        disk, person, device = self._disk, self._setup.person, self.layout.profile
        try:
            async with disk.spare_time:
                await disk.settle()
                wanted = person, device, today.key, today.condition, MAX_HISTORY + 1
                earlier = await disk.call(disk.store.recent_baselines, *wanted)
                screen = partial(screen_history, today, earlier, t=self.engine.t, pool=pool)
                outcome = await asyncio.to_thread(screen)
            if outcome is None or self.engine.baseline is not today:
                return
            pooled = [SaveBaseline(person, device, outcome.pooled)] if outcome.pooled else []
            await disk.write(SaveScreening(person, outcome.message), *pooled)
        except BaselineError as error:
            logger.warning("Earlier baselines could not be screened. %s", error)
            return
        if self.engine.baseline is today:
            self.relay.pass_on([outcome.message])
            if outcome.pooled:
                self.relay.adopt(Selection(outcome.pooled, today.condition))

    def _stop_screening(self) -> None:
        if self._screening:
            self._screening.cancel()
            self._screening = None
