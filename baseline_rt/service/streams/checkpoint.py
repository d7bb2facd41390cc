"""What is stored of a persistent stream, and how an engine is built from it after a restart."""

import asyncio
import logging
import math
import time
from functools import partial
from pathlib import Path

import msgspec

from baseline_rt.api import StreamRequest
from baseline_rt.engine.commands import Resume
from baseline_rt.engine.engine import Engine
from baseline_rt.engine.features.spectra import plan_framing
from baseline_rt.engine.snapshot import EngineState
from baseline_rt.errors import InvalidInputError, StoreError
from baseline_rt.recordings.recorder import RecordingEngine
from baseline_rt.service.repository import Repository
from baseline_rt.service.selection import Selection
from baseline_rt.settings import Settings
from baseline_rt.sources.layout import Layout
from baseline_rt.store.records import SavedStream
from baseline_rt.store.writes import ForgetStream, SaveStream, Write

logger = logging.getLogger(__name__)


class Checkpoint:
    """One stream's row in the store. `saved` is the row that the stream is coming back from."""

    def __init__(self, stream_id: str, repository: Repository, saved: SavedStream | None) -> None:
        self.wearer_erased = saved is not None and saved.wearer_erased
        """From an erase until the next person. They may still wear it, so little is stored."""
        self._stream_id, self._repository, self._saved = stream_id, repository, saved
        self._has_row = saved is not None
        self._saved_t = 0.0

    def resumable(self) -> tuple[str | None, EngineState | None]:
        """The baseline's id and the state to resume. The time since they were saved is a gap."""
        saved = self._saved
        if saved is None or saved.state is None:
            return saved.baseline_id if saved else None, None
        try:
            state = EngineState.from_bytes(saved.state)
        except InvalidInputError as error:
            logger.warning("A persistent stream starts without its tracked state. %s", error)
            return saved.baseline_id, None
        framing = plan_framing(state.rate_hz, Settings().changed(state.settings))
        n_lost_hops = math.ceil(max(time.time() - saved.saved_at, 0) / framing.hop_s)
        n_samples = (math.ceil(state.n_samples / framing.hop) + n_lost_hops) * framing.hop
        return saved.baseline_id, msgspec.structs.replace(state, n_samples=n_samples)

    def forget_wearer(self) -> None:
        """Store nothing more that comes from the present wearer, unless they calibrate."""
        self.wearer_erased, self._saved = True, None

    async def save(
        self, request: StreamRequest, source: Engine | Selection | None, *others: Write
    ) -> None:
        """Write the row, or delete it, in one transaction with `others`; raises `StoreError`."""
        await self._repository.writer.write(*others, self._write(request, source))
        self._has_row = request.persistent

    def update(
        self, request: StreamRequest, engine: Engine | None
    ) -> asyncio.Future[StoreError | None]:
        """Queue a write of the row, if the stream has one. The outcome need not be awaited."""
        writes = [self._write(request, engine)] if self._has_row else []
        return self._repository.writer.write_later(*writes)

    def age_s(self, engine: Engine) -> float:
        """How much signal has come since the row was written; 0 if there is no row."""
        return engine.t - self._saved_t if self._has_row else 0.0

    def _write(self, request: StreamRequest, source: Engine | Selection | None) -> Write:
        if not request.persistent:
            return ForgetStream(self._stream_id)
        is_erased = self.wearer_erased and request.person is None
        baseline = source.baseline if source else None
        baseline_id, state = baseline.id if baseline else None, None
        if isinstance(source, Engine):
            self._saved_t = source.t
            state = source.snapshot().state.to_bytes() if baseline or not is_erased else None
        elif source is None and self._saved:
            baseline_id, state = self._saved.baseline_id, self._saved.state
        fields = request.model_dump(mode="json")
        return SaveStream(
            None if is_erased else self._repository.person(request.person),
            SavedStream(self._stream_id, fields, is_erased, baseline_id, state, time.time()),
        )


def new_engine(
    request: StreamRequest,
    layout: Layout,
    selection: Selection,
    state: EngineState | None,
    recording: Path | None,
) -> Engine:
    """An engine whose caller controls learning. It resumes `state` if that suits it."""
    baseline = selection.baseline
    wanted = list(layout.channels), layout.rate_hz, baseline and baseline.id, selection.condition
    if state and (state.channels, state.rate_hz, state.baseline_id, state.condition) != wanted:
        state = None
    make = partial(RecordingEngine, recording) if recording else Engine
    engine: Engine = make(
        layout.channels,
        layout.rate_hz,
        baseline=baseline,
        provisional=state.provisional if state else selection.provisional,
        condition=selection.condition,
        rails_uv=layout.rails_uv,
        settings=Settings().changed(state.settings) if state else request.settings,
        auto_learn=False,
    )
    if state:
        engine.apply(Resume(state))
        engine.reconfigure(
            **dict(request.settings)
        )  # a kill may have come in the midst of a change
    return engine
