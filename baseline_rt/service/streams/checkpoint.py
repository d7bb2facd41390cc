"""What is stored of a persistent stream, and how an engine is built from it after a restart."""

import asyncio
import logging
import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import msgspec
from msgspec.structs import replace

from baseline_rt.api import Ack, StreamRequest
from baseline_rt.engine.commands import Resume
from baseline_rt.engine.engine import Engine
from baseline_rt.engine.features.spectra import Framing, plan_framing
from baseline_rt.engine.snapshot import EngineState
from baseline_rt.errors import InvalidInputError, StoreError
from baseline_rt.messages import Calibration, CalibrationState, LoggedEvent
from baseline_rt.recordings.recorder import RecordingEngine
from baseline_rt.service.bus import Topic
from baseline_rt.service.limits import MAX_SAVED_EVENTS
from baseline_rt.service.repository import Repository
from baseline_rt.service.selection import Selection
from baseline_rt.service.store_writer import StreamWriter
from baseline_rt.service.streams.sequence import PushSequence
from baseline_rt.service.streams.summary import SummaryState
from baseline_rt.settings import Settings
from baseline_rt.sources.layout import Layout
from baseline_rt.store.errors import LateSnapshotError
from baseline_rt.store.records import SavedStream
from baseline_rt.store.writes import ForgetStream, SaveStream, Write

logger = logging.getLogger(__name__)


class _Progress(msgspec.Struct):
    """How far a stream had come. Unlike the engine's state, it outlasts a change of baseline."""

    n_samples: int
    saved_at: float
    sequence: PushSequence
    events: list[LoggedEvent]
    calibration: Calibration | None = None
    """One that was running."""
    opened_at: float = 0.0
    unused_recording: str | None = None
    pool_history: bool | None = None
    summary: SummaryState | None = None


class Checkpoint:
    """One stream's row in the store. `saved` is the row that the stream is coming back from."""

    def __init__(
        self, topic: Topic, repository: Repository, writer: StreamWriter, saved: SavedStream | None
    ) -> None:
        self.writer = writer
        self.wearer_erased = saved is not None and saved.wearer_erased
        """From an erase until the next person. They may still wear it, so little is stored."""
        self.baseline_id = saved.baseline_id if saved else None
        """The baseline that was in force before the restart."""
        self._topic, self._repository, self._saved = topic, repository, saved
        self.has_row = saved is not None
        self._progress = _Progress(0, math.inf, PushSequence(), [], None, time.time())
        if saved and saved.progress:
            with suppress(msgspec.DecodeError):
                self._progress = msgspec.msgpack.decode(saved.progress, type=_Progress)
        topic.events.extend(self._progress.events)
        self.opened_at, self.unfinished = self._progress.opened_at, self._progress.calibration
        """The calibration that was running when the stream was saved."""
        self.unused_recording = self._progress.unused_recording
        """The name of a recording that had no samples when the stream left its last replica."""
        self.pool_history = self._progress.pool_history
        """What the latest calibration was asked with."""
        self.summary = self._progress.summary
        """The entry in the history that goes on, while the stream is between two replicas."""
        self.is_leaving = False
        """Whether the stream goes on elsewhere, and so must take what it has collected along."""
        self.sequence = self._progress.sequence
        self._safe = self.sequence.next
        self._saved_t, self._n_writing = 0.0, 0
        self._moved_at = 0.0, time.time()  # the signal's clock, and since when it has stood there

    def new_engine(
        self, request: StreamRequest, layout: Layout, selection: Selection, recording: Path | None
    ) -> Engine:
        """An engine whose caller controls learning, with the saved state as far as that suits."""
        state = self._saved_state(layout, selection)
        make: Callable[..., Engine] = Engine
        if recording:
            make = partial(RecordingEngine, recording, may_write=self.writer.may_record)
        engine = make(
            layout.channels,
            layout.rate_hz,
            baseline=selection.baseline,
            provisional=state.provisional if state else selection.provisional,
            condition=selection.condition,
            rails_uv=layout.rails_uv,
            settings=Settings().changed(state.settings) if state else request.settings,
            auto_learn=False,
        )
        if state or self._progress.n_samples:
            n_samples = self._resumed_sample(plan_framing(layout.rate_hz, request.settings))
            engine.apply(Resume(replace(state or engine.snapshot().state, n_samples=n_samples)))
            # A kill may have come between saving a change and making it.
            engine.reconfigure(**dict(request.settings))
        self._saved, self._moved_at = None, (engine.t, time.time())
        return engine

    def keeps(self, request: StreamRequest) -> bool:
        """Whether a stream with this request has a row."""
        return request.persistent or self.writer.saves_every_stream

    def ack(self) -> Ack:
        """What an indexed sender may forget. Nothing of a stream with no row survives a kill."""
        sequence = self.sequence
        return Ack(sequence.next, self._safe if self.has_row else sequence.next, sequence.session)

    def end_sequence(self) -> None:
        """Begin another session of indexed push, so that senders discard what they hold."""
        self.sequence, self._safe = PushSequence(), 0

    def forget_wearer(self) -> None:
        """Store nothing more that comes from the present wearer, unless they calibrate."""
        self.wearer_erased, self._saved, self.baseline_id, self.unfinished = True, None, None, None

    async def save(
        self,
        request: StreamRequest,
        engine: Engine | None,
        selection: Selection | None = None,
        others: Sequence[Write] = (),
    ) -> None:
        """Write the row as it will be once `request` and `selection` are in force, or delete it.

        `others` go in the same transaction. Raises `StoreError`.
        """
        if not self.keeps(request):
            await self.delete()
            return
        error = await asyncio.shield(self._write(request, engine, selection, others))
        if error and not isinstance(error, LateSnapshotError):
            raise error
        self.has_row = True

    async def delete(self) -> None:
        """Remove the row; raises `StoreError`."""
        await self.writer.write(ForgetStream(self._topic.stream_id))
        self.has_row = False

    def update(
        self, request: StreamRequest, engine: Engine | None, others: Sequence[Write] = ()
    ) -> asyncio.Future[StoreError | None]:
        """Queue `others`, and the row if the stream has one. The outcome need not be awaited."""
        if self.has_row:
            return self._write(request, engine, None, others)
        return self.writer.write_later(*others)

    def age_s(self, engine: Engine) -> float:
        """How much of the latest signal the row lacks; 0 with no row, or while it is written."""
        return engine.t - self._saved_t if self.has_row and not self._n_writing else 0.0

    def _saved_state(self, layout: Layout, selection: Selection) -> EngineState | None:
        if self._saved is None or self._saved.state is None:
            return None
        try:
            state = EngineState.from_bytes(self._saved.state)
        except InvalidInputError as error:
            logger.warning("A persistent stream starts without its tracked state. %s", error)
            return None
        baseline = selection.baseline
        wanted = (
            list(layout.channels),
            layout.rate_hz,
            baseline and baseline.id,
            selection.condition,
        )
        found = state.channels, state.rate_hz, state.baseline_id, state.condition
        return state if found == wanted else None

    def _resumed_sample(self, framing: Framing) -> int:
        """An indexed sender sends the rest again. For any other source, the downtime is a gap."""
        if self.sequence.next_time is not None:
            return self.sequence.sample_of(self.sequence.next)
        if not self._progress.n_samples:
            return 0
        downtime_s = max(time.time() - self._progress.saved_at, 0)
        n_hops = math.ceil(self._progress.n_samples / framing.hop + downtime_s / framing.hop_s)
        return n_hops * framing.hop

    def _write(
        self,
        request: StreamRequest,
        engine: Engine | None,
        selection: Selection | None,
        others: Sequence[Write],
    ) -> asyncio.Future[StoreError | None]:
        is_erased = self.wearer_erased and request.person is None
        fields = request.model_dump(mode="json")
        row = replace(
            self._saved or SavedStream(self._topic.stream_id, {}),
            request=fields,
            wearer_erased=is_erased,
        )
        progress = None
        if engine:
            baseline = (selection or engine).baseline
            keeps_state = selection is None and (baseline or not is_erased)
            progress = self._progress_of(engine, request.person == self._topic.person, is_erased)
            calibration = engine.calibration if keeps_state else None
            if calibration and calibration.state is CalibrationState.RUNNING:
                progress.calibration = calibration
            row = replace(
                row,
                baseline_id=baseline.id if baseline else None,
                state=engine.snapshot(learning=self.is_leaving).state.to_bytes()
                if keeps_state
                else None,
                progress=msgspec.msgpack.encode(progress),
            )
        person = None if is_erased else self._repository.person(request.person)
        outcome = self.writer.write_later(*others, SaveStream(person, row))
        if progress:
            self._n_writing += 1
            outcome.add_done_callback(partial(self._on_written, progress.sequence))
        return outcome

    def _progress_of(self, engine: Engine, is_same_wearer: bool, is_erased: bool) -> _Progress:
        # Samples that the recording would lose in a kill must be sent again too.
        unsaved_s = engine.unsaved_s if isinstance(engine, RecordingEngine) else 0.0
        self._saved_t = engine.t - unsaved_s
        index = max(self.sequence.next - round(unsaved_s * engine.rate_hz), self._safe)
        sequence = self.sequence.rewound(index, engine.rate_hz)
        if engine.t != self._moved_at[0]:
            self._moved_at = engine.t, time.time()
        events = list(self._topic.events)[-MAX_SAVED_EVENTS:]
        return _Progress(
            round(engine.t * engine.rate_hz),
            self._moved_at[1],
            sequence if is_same_wearer else PushSequence(),
            events if is_same_wearer and not is_erased else [],
            opened_at=self.opened_at,
            unused_recording=self.unused_recording,
            pool_history=self.pool_history,
            summary=None if is_erased else self.summary,
        )

    def _on_written(self, saved: PushSequence, outcome: asyncio.Future[StoreError | None]) -> None:
        self._n_writing -= 1
        if outcome.result() is None and saved.session == self.sequence.session:
            self._safe = saved.next
