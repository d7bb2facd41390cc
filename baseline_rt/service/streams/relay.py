"""Passes an engine's messages on, and stores what it learns before announcing it."""

import asyncio
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from baseline_rt.engine.baseline.model import Baseline
from baseline_rt.engine.engine import Engine
from baseline_rt.errors import StoreError
from baseline_rt.messages import (
    Calibration,
    CalibrationState,
    Config,
    Drift,
    DriftState,
    Frame,
    Message,
)
from baseline_rt.service import metrics
from baseline_rt.service.streams.selection import Selection
from baseline_rt.service.streams.store_writer import StoreThread
from baseline_rt.service.streams.stream_setup import Setup
from baseline_rt.service.streams.summary import SessionSummary
from baseline_rt.store.writes import SaveBaseline


class Relay:
    """Keeps the engine's order, except that `done` waits until its baseline is on disk.

    The `config` behind `done` waits with it. Frames never wait: if one comes first, that `config`
    goes ahead of it, and `done` is followed by another.
    """

    def __init__(
        self,
        engine: Engine,
        setup: Setup,
        device: str,
        yardstick: Selection,
        disk: StoreThread,
        publish: Callable[[Message], None],
    ) -> None:
        self.engine = engine
        self.tally = SessionSummary(setup.id, device, engine)
        self.calibration: Calibration | None = None
        """The latest progress or outcome that clients were told."""
        self.saving: asyncio.Task[None] | None = None
        self.reliability: float | None = None
        self.usable = False
        self.on_calibrated: Callable[[Baseline], None] | None = None
        self._disk, self._publish = disk, publish
        self._setup, self._device = setup, device
        self._in_force = yardstick
        self._latest_save = disk.write_later()
        self._held_config: Config | None = None

    def pass_on(self, messages: Iterable[Message]) -> None:
        """Publish what a call to the engine returned."""
        for message in messages:
            if type(message) is Frame:
                if self._held_config:
                    self._publish(self._held_config)
                    self._held_config = None
                self._publish(message)
                self.reliability, self.usable = message.reliability, message.usable
                self.tally.add_frame(message)
            elif isinstance(message, Config):
                self._pass_config(message)
            elif isinstance(message, Calibration):
                self._pass_calibration(message)
            else:
                if isinstance(message, Drift) and message.state is DriftState.RAISED:
                    metrics.ALERTS.labels(message.cause).inc()
                    self.tally.add_alert(message)
                self._publish(message)

    def adopt(self, yardstick: Selection, afresh: bool = False) -> None:
        """Give the engine a baseline. `afresh`, it also drops what it was learning."""
        take = self.engine.change_wearer if afresh else self.engine.use_baseline
        messages = take(yardstick.baseline, yardstick.provisional, yardstick.condition)
        self._in_force = yardstick
        self.pass_on(messages)

    async def saved(self) -> None:
        """Wait until a calibration that has ended has been announced."""
        if self.saving:
            await asyncio.shield(self.saving)

    def _store_learned(self) -> asyncio.Future[StoreError | None]:
        """Queue what the engine has learned; gives the outcome of the latest such write."""
        learned = self.engine.take_learned()
        if not self._setup.stores_unasked:
            learned = [baseline for baseline in learned if baseline.kind == "explicit"]
        if learned:
            writes = (SaveBaseline(self._setup.person, self._device, each) for each in learned)
            self._latest_save = self._disk.write_later(*writes)
        return self._latest_save

    def _pass_config(self, config: Config) -> None:
        self._store_learned()
        if self.saving:
            self._held_config = config
            return
        in_force = self._in_force.baseline
        if config.baseline_id != (in_force.id if in_force else None):
            self._in_force = Selection(self.engine.baseline, self.engine.condition)
        self._publish(config)

    def _pass_calibration(self, calibration: Calibration) -> None:
        if calibration.state is CalibrationState.DONE:
            self.saving = asyncio.create_task(self._conclude(calibration, self._store_learned()))
        else:
            self._announce(calibration)

    async def _conclude(self, done: Calibration, saved: asyncio.Future[StoreError | None]) -> None:
        error = await saved
        self.saving = self._held_config = None
        baseline = self.engine.baseline
        adopted = baseline if baseline and baseline.id in done.baseline_ids else None
        if error:
            reason = f"The baseline could not be saved. {error}"
            failed = CalibrationState.FAILED
            self._announce(
                replace(done, state=failed, prompt=reason, reason=reason, baseline_ids=[])
            )
        else:
            self._announce(done)
        if error and adopted:
            self.adopt(self._in_force)
        else:
            self._pass_config(self.engine.config())
        if adopted and not error and self.on_calibrated:
            self.on_calibrated(adopted)

    def _announce(self, calibration: Calibration) -> None:
        self.calibration = calibration
        if calibration.state is not CalibrationState.RUNNING:
            metrics.CALIBRATIONS.labels(calibration.state).inc()
        self._publish(calibration)
