"""One stream: it feeds what a source's link delivers to a session."""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, Protocol

from baseline_rt.engine.commands import ReportRate
from baseline_rt.engine.engine import Engine
from baseline_rt.errors import BaselineError, ConflictError, LimitError
from baseline_rt.messages import Message, Samples, SourceState, Status
from baseline_rt.service import metrics
from baseline_rt.service.limits import (
    CHANGES_AT_ONCE,
    CHANGES_PER_S,
    MAX_EARLY_DELIVERIES,
    MAX_EARLY_VALUES,
    TokenBucket,
)
from baseline_rt.service.outputs.lsl import LslOutput
from baseline_rt.service.outputs.osc import OscOutput
from baseline_rt.service.streams.session import Session
from baseline_rt.sources.layout import Layout
from baseline_rt.sources.link import Link
from baseline_rt.sources.source import Chunk

logger = logging.getLogger(__name__)

FIND_SOURCE_S = 2.0
"""How long a request waits for a source that must be found before its channels are known."""
_OVER = (SourceState.ENDED, SourceState.FAILED, SourceState.STOPPED)


class StreamSender(Protocol):
    """The client that is sending a `push` stream's samples."""

    is_indexed: bool

    @property
    def abort_if_dead(self) -> Callable[[], Iterator[float]]: ...

    def on_stream_end(self, failure: BaselineError | None) -> None: ...

    def on_stream_move(self) -> None: ...

    def on_new_wearer(self, person: str | None) -> None: ...


class Stream:
    """The sink of its link. Its session has no engine until the source has told its channels."""

    def __init__(self, link: Link, session: Session) -> None:
        self.link, self.session = link, session
        self.announcer, self.topic = session.announcer, session.announcer.topic
        self.id = self.topic.stream_id
        self.first_request = session.request
        self.failure: BaselineError | None = None
        self.sender: StreamSender | None = None
        self._changes = TokenBucket(CHANGES_PER_S, CHANGES_AT_ONCE)
        self._settled = asyncio.Event()
        self._early: list[Callable[[], None]] = []
        self._n_early_values = self._n_early_lost = self._reconnects = 0
        self._tasks: set[asyncio.Task[None]] = set()
        self.topic.greeting, session.stream = self._greeting, self

    async def open(self) -> None:
        """Open the outputs, and start the session if the channels are known. `stop` undoes it."""
        wanted, outputs = self.session.request.outputs, self.announcer.outputs
        if wanted.osc:
            outputs.append(await asyncio.to_thread(OscOutput, self.id, wanted.osc))
        if wanted.lsl:
            outputs.append(await asyncio.to_thread(LslOutput, self.id))
        if self.link.layout:
            await self.session.start(self.link.layout)
            self._settled.set()

    async def settle(self) -> None:
        """Wait a while for the engine, or for the news that there will be none."""
        with suppress(TimeoutError):
            async with asyncio.timeout(FIND_SOURCE_S):
                await self._settled.wait()

    async def stop(self) -> None:
        """Release the headset, and close the session, the outputs and the sender."""
        await self.link.stop()
        if self._tasks:
            await asyncio.wait(self._tasks)
        await self.session.close()
        while self.announcer.outputs:
            await self.announcer.outputs.pop().close()
        if self.sender:
            self.sender.on_stream_end(None)

    async def leave(self) -> None:
        """Stop without a word to the clients, since the stream goes on at another replica."""
        self.session.checkpoint.is_leaving = True
        if self.sender:
            self.sender.on_stream_move()
        await self.stop()

    async def drop_dead_sender(self) -> None:
        """Disconnect the sender if it does not answer."""
        for wait_s in self.sender.abort_if_dead() if self.sender else ():
            await asyncio.sleep(wait_s)

    @property
    def state(self) -> SourceState:
        """The source's state, unless the stream itself has failed."""
        return SourceState.FAILED if self.failure else self.link.state

    @property
    def is_over(self) -> bool:
        """Whether no sample can come any more."""
        return self.state in _OVER

    def running(self) -> Engine:
        """The engine; raises `ConflictError` if there is no signal to act on."""
        if self.session.engine is None or self.is_over:
            status = self.status()
            cause = f"is {status.state}" if self.is_over else "has not found its source yet"
            raise ConflictError(f"This stream {cause}. {status.advice or ''}".strip())
        return self.session.engine

    def count_change(self) -> None:
        """Raise `LimitError` if markers and changes, which are never dropped, come too fast."""
        if not self._changes.spend():
            raise LimitError(
                f"A stream takes {CHANGES_PER_S} markers and changes a second, or "
                f"{CHANGES_AT_ONCE} in a burst. Send them more slowly."
            )

    def status(self) -> Status:
        """The source's state, as a new message."""
        status = self.link.status()
        status.t += self.session.resumed_t
        status.cursor = self.announcer.bus.next_cursor()
        if self.failure:
            status.state, status.advice = self.state, str(self.failure)
        return status

    def fail(self, error: Exception) -> None:
        """End the stream as failed."""
        if not isinstance(error, BaselineError):
            logger.error("A stream failed", exc_info=error)
            error = BaselineError("An internal error; the service's log has the details.")
        self.failure = error
        if self.sender:
            self.sender.on_stream_end(error)
        self._settled.set()
        self._spawn(self.link.stop())

    def on_new_wearer(self, person: str | None) -> None:
        if self.sender:
            self.sender.on_new_wearer(person)

    # What the link delivers

    def on_layout(self, layout: Layout) -> None:
        if self.session.engine is None:
            self._spawn(self._start_late(layout))

    def on_samples(self, samples: Chunk, timestamp: float) -> None:
        engine = self.session.engine
        if engine is None or self.failure:
            self._keep_samples(samples, timestamp)
            return
        began_at = time.perf_counter()
        try:
            messages = engine.push(samples, timestamp)
            if self.topic.wants_samples:
                self.topic.publish(_waveform(engine, samples, timestamp))
            if messages:
                self.session.take(messages)
                metrics.FRAME_LATENCY.observe(time.perf_counter() - began_at)
        except Exception as error:
            self.fail(error)

    def on_gap(self, n_lost: int) -> None:
        metrics.LOST_SAMPLES.inc(n_lost)
        self._drive(lambda engine: engine.gap(n_lost))

    def on_contact(self, quality: list[float]) -> None:
        self._drive(lambda engine: engine.report_contact(quality))

    def on_marker(self, label: str, timestamp: float) -> None:
        self._drive(lambda engine: engine.mark(label, timestamp))

    def on_rate_problem(self, problem: str | None) -> None:
        self._drive(lambda engine: engine.apply(ReportRate(problem)))

    def on_rate_doubt(self, in_doubt: bool) -> None:
        self.session.defer_fits(in_doubt)

    def on_status(self, status: Status) -> None:
        if self.session.checkpoint.is_leaving:
            return
        if status.reconnects > self._reconnects:
            metrics.RECONNECTS.inc(status.reconnects - self._reconnects)
            self._reconnects = status.reconnects
        if self.session.engine is None and self._tasks and not self.failure:
            self._keep(partial(self.on_status, status))  # it belongs behind the first config
            return
        if self.is_over:
            self._settled.set()
            self.session.end_signal()
        elif status.state is not SourceState.STREAMING:
            self.session.save_state()
        self.announcer.announce([self.status()])

    def _greeting(self) -> list[Message]:
        engine = self.session.engine
        config = [self.announcer.labelled(engine.config())] if engine else []
        return [*config, *self.announcer.greeting(), self.status()]

    def _drive(self, call: Callable[[Engine], list[Message]]) -> None:
        if self.session.engine is None or self.failure:
            self._keep(partial(self._drive, call))
            return
        try:
            self.session.take(call(self.session.engine))
        except Exception as error:
            self.fail(error)

    def _keep_samples(self, samples: Chunk, timestamp: float) -> None:
        """Hold samples while the baseline is being looked up. Past a limit they are lost."""
        self._n_early_values += samples.size
        if self._n_early_values > MAX_EARLY_VALUES or len(self._early) > MAX_EARLY_DELIVERIES / 2:
            self._n_early_lost += len(samples)
        else:
            self._keep(partial(self.on_samples, samples, timestamp))

    def _keep(self, delivery: Callable[[], None]) -> None:
        if self.failure:
            return
        if len(self._early) < MAX_EARLY_DELIVERIES:
            self._early.append(delivery)
        else:
            self.fail(LimitError("The store took too long to find the baseline. Open it again."))

    async def _start_late(self, layout: Layout) -> None:
        try:
            await self.session.start(layout)
        except Exception as error:
            self.fail(error)
        self._settled.set()
        early, self._early = self._early, []
        for delivery in early if self.session.engine else ():
            delivery()
        self.on_gap(self._n_early_lost)

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)


def _waveform(engine: Engine, samples: Chunk, timestamp: float) -> Samples:
    values: list[float | None] = list(samples.ravel().tolist())
    return Samples(t=engine.t, timestamp=timestamp, n_channels=samples.shape[1], values=values)
