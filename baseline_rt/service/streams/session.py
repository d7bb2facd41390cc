"""The one owner of a stream's person, condition and baseline.

Every change of them takes the session's lock, and has three steps: save it, apply it to the engine,
and announce it. Samples do not take the lock, so frames never wait for the disk.
"""

import asyncio
import logging
from collections.abc import Sequence
from functools import partial
from typing import Protocol, TypeGuard

from msgspec.structs import replace

from baseline_rt.api import CalibrationRequest, StreamChange, StreamRequest
from baseline_rt.engine import commands
from baseline_rt.engine.baseline.model import Baseline
from baseline_rt.engine.engine import Engine
from baseline_rt.errors import BaselineError, ConflictError, NotFoundError
from baseline_rt.messages import Calibration, CalibrationState, Config, Message, is_event
from baseline_rt.recordings.recorder import RecordingEngine
from baseline_rt.screening.history import MAX_HISTORY, is_short, screen_history
from baseline_rt.service.auth.principal import Principal
from baseline_rt.service.limits import TokenBucket
from baseline_rt.service.repository import Repository
from baseline_rt.service.selection import Selection
from baseline_rt.service.streams.checkpoint import Checkpoint
from baseline_rt.service.streams.publisher import Publisher
from baseline_rt.service.streams.requests import owner_of, revised
from baseline_rt.service.streams.summary import SessionSummary
from baseline_rt.settings import Settings
from baseline_rt.sources.layout import Layout
from baseline_rt.store.writes import SaveBaseline, SaveScreening, SaveSummary, Write

logger = logging.getLogger(__name__)


class SessionListener(Protocol):
    """What a session tells its stream."""

    def fail(self, error: Exception) -> None: ...

    def on_new_wearer(self, person: str | None) -> None: ...


class Session:
    """Lasts as long as its stream. Others may read its attributes, but only it writes them."""

    layout: Layout
    _engine: Engine

    def __init__(
        self,
        request: StreamRequest,
        checkpoint: Checkpoint,
        repository: Repository,
        publisher: Publisher,
        fits: TokenBucket,
    ) -> None:
        self.request = request
        self.checkpoint, self.announcer = checkpoint, publisher.announcer
        self.engine: Engine | None = None
        """None until the source has told its channels, and after `close`."""
        self.recorder: RecordingEngine | None = None
        self.resumed_t = 0.0
        """Where the signal's clock stood when the engine was built."""
        self.is_saving = False
        """Whether a baseline or an alert waits for the disk before it is announced."""
        self.stream: SessionListener | None = None
        self._publisher, self._repository, self._fits = publisher, repository, fits
        publisher.is_muted = checkpoint.wearer_erased
        self._writer = checkpoint.writer
        self._lock = asyncio.Lock()
        self._saver: asyncio.Task[None] | None = None
        self._screening: asyncio.Task[None] | None = None
        self._defers_fits = self._signal_has_ended = self._is_deleted = False

    # Life cycle

    async def start(self, layout: Layout) -> None:
        """Look up the baseline, and build the engine; after a restart, with its saved state."""
        async with self._lock:
            request, repository = self.request, self._repository
            previous_id = self.checkpoint.baseline_id
            selection = await self._select(request, layout, previous_id)
            path, unused = None, self.checkpoint.unused_recording
            if request.record:
                path = await repository.new_recording_path(request.person, unused)
            engine = self.checkpoint.new_engine(request, layout, selection, path)
            self.layout, self.engine, self._engine = layout, engine, engine
            self.recorder = engine if isinstance(engine, RecordingEngine) else None
            self.request, self.resumed_t = self._revised(condition=engine.condition), engine.t
            self._begin_summary()
            self.announcer.announce([engine.config()])
            self._restate()
            self.announcer.calibration = self._last_calibration()
            if (unfinished := self.checkpoint.unfinished) and not _is_running(engine.calibration):
                self._publisher.publish_now([_interrupted(unfinished)])
                self.checkpoint.update(self.request, engine)

    async def save(self) -> None:
        """Store a new stream if it is persistent, or else remove one that had its id."""
        async with self._lock:
            await self.checkpoint.save(self.request, self.engine)

    async def close(self) -> None:
        """Finish the saves that are under way, the summary and the recording."""
        if self._saver:
            await asyncio.wait([self._saver])
        async with self._lock:
            self._stop_screening()
            if self.engine:
                self.save_summary()
                await self._end_recording()
                if self.checkpoint.is_leaving and self.announcer.summary:
                    self.checkpoint.summary = self.announcer.summary.state
                self.checkpoint.update(self.request, self.engine)
                del self._engine  # frees it now, not at some later collection
            self.engine = self.announcer.summary = self.stream = None

    # Signal

    def take(self, messages: list[Message]) -> None:
        """Announce what the engine gave for samples or events, and start any save that is due."""
        self._publisher.publish(messages, self.checkpoint.has_row)
        if self._publisher.held or self._engine.needs_fit:
            self._start_saver()

    def defer_fits(self, defers: bool) -> None:
        """Learn nothing for now, as while the samples' rate is in doubt."""
        self._defers_fits = defers
        if self.engine:
            self._start_saver()

    def end_signal(self) -> None:
        """Cancel a calibration that can get no more samples, unless it has enough already."""
        self._signal_has_ended = True
        calibration = self.engine.calibration if self.engine else None
        if _is_running(calibration) and not self.is_saving:
            self._engine.cancel_calibration()
            self._publisher.publish_now([_interrupted(replace(calibration, t=self._engine.t))])

    def save_summary(self) -> None:
        """Bring the person's history up to date."""
        summary = self.announcer.summary
        if summary and not self.checkpoint.wearer_erased and (news := summary.news()):
            self._writer.write_later(
                SaveSummary(self._repository.person(self.request.person), news)
            )

    def save_state(self, min_age_s: float = 0.0) -> bool:
        """Save a persistent stream's state, if more than that much signal is not in it yet."""
        # A change that holds the lock may have saved a newer request, and saves the state itself.
        engine, checkpoint = self.engine, self.checkpoint
        if not engine or self._lock.locked() or checkpoint.age_s(engine) <= min_age_s:
            return False
        checkpoint.update(self.request, engine)
        return True

    # Changes that a client asks for

    def check_wearer(self, principal: Principal) -> None:
        """Raise `NotFoundError` if the wearer has changed while the caller waited."""
        if not principal.may_see(self.request.person):
            raise NotFoundError("This stream has another wearer now.")

    async def calibrate(self, request: CalibrationRequest, principal: Principal) -> None:
        """Start a calibration."""
        async with self._lock:
            self._publisher.publish_now(
                self._engine_for(principal).calibrate(request.seconds, request.protocol)
            )
            self.checkpoint.pool_history = request.pool_history
            await self.checkpoint.update(self.request, self.engine)

    async def cancel_calibration(self, principal: Principal) -> None:
        """Cancel the running calibration."""
        async with self._lock:
            self._publisher.publish_now(self._engine_for(principal).cancel_calibration())
            await self.checkpoint.update(self.request, self.engine)

    async def change(self, change: StreamChange, principal: Principal) -> None:
        """Make the whole change, or raise before any of it."""
        async with self._lock:
            engine, before = self._engine_for(principal), self.request
            after, selection = revised(before, change), None
            is_new_wearer = owner_of(after) != owner_of(before)
            names_baseline = "baseline" in change.model_fields_set
            if is_new_wearer or names_baseline or after.condition != before.condition:
                selection = await self._select(after, self.layout)
                after = after.model_copy(update={"condition": selection.condition})
            if after.settings != before.settings:  # some settings can be checked only by an engine
                Engine(engine.channels, engine.rate_hz, settings=after.settings)
            await _prepare(after.settings, engine.baseline)
            if self.checkpoint.has_row or self.checkpoint.keeps(after):
                await self.checkpoint.save(after, engine, selection)
            if not after.record:
                await self._end_recording()
            self._adopt(after, selection, is_new_wearer)
            await self.checkpoint.update(after, engine)

    async def stop_persisting(self, principal: Principal) -> None:
        """Keep the stream from coming back after a restart, and refuse any later change."""
        async with self._lock:
            self.check_wearer(principal)
            if self.checkpoint.has_row:
                await self.checkpoint.delete()
            self._is_deleted = True

    # Changes that a deletion forces. They cannot be refused, so they do not wait for the disk.

    async def forget(self, name: str) -> bool:
        """If this person wears the stream, go on with no person, baseline or recording."""
        async with self._lock:
            if owner_of(self.request) != name:
                return False
            await self._end_recording()
            after = self._revised(person=None, baseline=None, record=False)
            self.checkpoint.forget_wearer()
            self._publisher.is_muted = True
            nothing = Selection(None, self.engine.condition) if self.engine else None
            self._adopt(after, nothing, is_new_wearer=True)
            self.checkpoint.update(after, self.engine)
            return True

    async def release_baseline(self, deleted_id: str | None) -> None:
        """Take the next baseline in line if this one, or for None the named one, is gone."""
        async with self._lock:
            named = self.request.baseline
            held = self.engine.baseline.id if self.engine and self.engine.baseline else named
            if held is None or held != (deleted_id or named):
                return
            if await self._repository.has_baseline(held, None if named else owner_of(self.request)):
                return
            after, selection = self._revised(baseline=None), None
            if self.engine:
                selection = await self._select(after, self.layout)
            self._adopt(after, selection, is_new_wearer=False)
            self.checkpoint.update(after, self.engine)

    # Learning

    @property
    def _fit_is_due(self) -> bool:
        return self._engine.needs_fit and not self._defers_fits

    def _start_saver(self) -> None:
        if not self.is_saving and (self._publisher.held or self._fit_is_due):
            self.is_saving = True
            self._saver = asyncio.create_task(self._save_what_is_due())

    async def _save_what_is_due(self) -> None:
        try:
            while self._publisher.held or self._fit_is_due:
                if not self._publisher.held:
                    await self._fits.wait()
                async with self._lock:
                    await (self._publish_saved([]) if self._publisher.held else self._learn())
        except Exception as error:
            if self.stream:
                self.stream.fail(error)
        self.is_saving, self._saver = False, None
        if self._signal_has_ended:
            self.end_signal()

    async def _publish_saved(self, messages: list[Message]) -> None:
        save = partial(self.checkpoint.update, self.request, self._engine)
        is_news = self._publisher.held or any(
            is_event(m) or isinstance(m, Config) for m in messages
        )
        await self._publisher.publish_saved(messages, save)
        if is_news:
            save()  # with the new baseline's state, and the events as they were numbered

    async def _learn(self) -> None:
        engine, named, owner = self._engine, self.request.baseline, owner_of(self.request)
        borrowed = named is not None and not await self._repository.has_baseline(named, owner)
        await self._publish_saved(engine.apply(commands.Fit(borrowed)))
        if not (learned := engine.take_learned()):
            return
        is_explicit, adopted = learned[0].kind == "explicit", engine.would_adopt(learned)
        after = self._revised(baseline=None) if adopted else self.request
        await _prepare(after.settings, adopted)
        try:
            if is_explicit or not self.checkpoint.wearer_erased:
                await self._save_baselines(learned, after, adopted)
        except BaselineError as error:
            # A passive baseline is used even so, or the stream would give no scores.
            if is_explicit:
                reason = f"The baseline could not be saved. {error}"
                await self._publish_saved(engine.apply(commands.FailCalibration(reason)))
                return
        self.request = after
        await self._publish_saved(
            engine.apply(commands.AdoptLearned(list(map(commands.BaselineRef, learned))))
        )
        if adopted and is_short(adopted) and after.person is not None:
            self._stop_screening()
            self._screening = asyncio.create_task(self._screen(adopted, after.person))

    async def _save_baselines(
        self,
        baselines: Sequence[Baseline],
        request: StreamRequest,
        adopted: Baseline | None,
        *others: Write,
    ) -> None:
        """Store baselines, and in the same transaction which one a restart should take."""
        person = self._repository.person(request.person)
        writes = [*(SaveBaseline(person, self.layout.profile, each) for each in baselines), *others]
        if adopted and self.checkpoint.has_row:
            selection = Selection(adopted, adopted.condition)
            await self.checkpoint.save(request, self._engine, selection, writes)
        else:
            await self._writer.write(*writes)

    async def _screen(self, today: Baseline, name: str) -> None:
        """Report which earlier baselines resemble today's, and adopt their pool if asked to."""
        engine, repository, pool = self._engine, self._repository, self.checkpoint.pool_history
        try:
            async with repository.writer.spare_time:
                wanted = name, self.layout.profile, today, MAX_HISTORY + 1
                earlier = await repository.recent_baselines(*wanted)
                found = await asyncio.to_thread(
                    screen_history, today, earlier, t=engine.t, pool=pool
                )
            async with self._lock:
                if found is None or engine.baseline is not today:
                    return
                message, pooled = found
                await _prepare(self.request.settings, pooled)
                screening = SaveScreening(repository.person(name), message)
                await self._save_baselines(
                    [pooled] if pooled else [], self.request, pooled, screening
                )
                self._publisher.publish_now(
                    [message, *(engine.use_baseline(pooled) if pooled else [])]
                )
        except BaselineError as error:
            logger.warning("Earlier baselines could not be screened. %s", error)

    # Internals

    async def _select(
        self, request: StreamRequest, layout: Layout, previous_id: str | None = None
    ) -> Selection:
        """The baseline that the stream takes, made ready for its engine."""
        selection = await self._repository.select_baseline(request, layout, previous_id)
        if (baseline := selection.baseline) and baseline.channels != list(layout.channels):
            baseline = await asyncio.to_thread(baseline.for_channels, layout.channels)
        await _prepare(request.settings, baseline)
        return selection._replace(baseline=baseline)

    def _adopt(
        self, after: StreamRequest, selection: Selection | None, is_new_wearer: bool
    ) -> None:
        """Put a request, and a baseline if there is one to take, into force."""
        engine = self.engine
        self._publisher.publish_now([])
        is_new_summary = is_new_wearer or after.condition != self.request.condition
        if is_new_summary:
            self.save_summary()
        self.request = after
        messages = engine.reconfigure(**dict(after.settings)) if engine else []
        if engine and selection:
            self._stop_screening()
            afresh = is_new_wearer or selection.baseline is None
            take = engine.change_wearer if afresh else engine.use_baseline
            messages += take(selection.baseline, selection.provisional, selection.condition)
        if is_new_wearer:
            self.checkpoint.end_sequence()
            self._publisher.publish_new_wearer(messages, after.person)
            if self.stream:
                self.stream.on_new_wearer(after.person)
        else:
            self.announcer.topic.person = after.person
            self._publisher.publish_now(messages)
        if after.person is not None:
            self.checkpoint.wearer_erased = self._publisher.is_muted = False
        if engine and messages:  # whether an alert is compensated depends on the alignment
            self._restate()
        if engine and is_new_summary:
            self._begin_summary()

    def _last_calibration(self) -> Calibration | None:
        """What clients were last told of one, before a restart or a move."""
        if _is_running(running := self._engine.calibration):
            return self.announcer.labelled(running)
        told = reversed(self.announcer.topic.events)
        return next((each for each in told if isinstance(each, Calibration)), None)

    def _begin_summary(self) -> None:
        stream_id, profile = self.announcer.topic.stream_id, self.layout.profile
        carried, self.checkpoint.summary = self.checkpoint.summary, None
        self.announcer.summary = SessionSummary(stream_id, profile, self._engine, carried)

    def _restate(self) -> None:
        self.announcer.restate([*self._engine.standing_alerts, *self._engine.standing_shifts])

    def _engine_for(self, principal: Principal) -> Engine:
        self.check_wearer(principal)
        if self.engine is None or self._is_deleted:
            raise ConflictError("This stream has stopped.")
        return self.engine

    def _revised(self, **fields: object) -> StreamRequest:
        return self.request.model_copy(update=fields)

    async def _end_recording(self) -> None:
        if self.recorder:
            await asyncio.to_thread(self.recorder.close)
            if self.checkpoint.is_leaving and self.recorder.t == self.resumed_t:
                await asyncio.to_thread(self.recorder.path.unlink, missing_ok=True)
                self.checkpoint.unused_recording = self.recorder.path.name
            self.recorder = None

    def _stop_screening(self) -> None:
        if self._screening:
            self._screening.cancel()
            self._screening = None


async def _prepare(settings: Settings, baseline: Baseline | None) -> None:
    """Do the slow part of taking a baseline on a thread, so that no other stream waits for it."""
    if baseline and settings.alignment == "riemann":
        await asyncio.to_thread(lambda: baseline.mean_covariances)


def _is_running(calibration: Calibration | None) -> TypeGuard[Calibration]:
    return calibration is not None and calibration.state is CalibrationState.RUNNING


def _interrupted(running: Calibration) -> Calibration:
    """The outcome of a calibration whose signal ended, or whose service did."""
    return replace(
        running,
        timestamp=None,
        state=CalibrationState.CANCELLED,
        prompt="Calibration was interrupted. The baseline has not changed.",
        reason="It was interrupted, because the stream or the service stopped.",
        channels=[],
    )
