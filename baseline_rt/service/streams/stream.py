"""One stream: a source's link, an engine, and the clients and outputs of its messages."""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from websockets.frames import CloseCode

from baseline_rt.engine.engine import Engine
from baseline_rt.errors import BaselineError, ConflictError, LimitError
from baseline_rt.messages import CalibrationState, Message, Samples, SourceState, Status
from baseline_rt.service import metrics
from baseline_rt.service.hub import Socket, Subscriber, Topic
from baseline_rt.service.limits import CHANGES_AT_ONCE, CHANGES_PER_S, TokenBucket
from baseline_rt.service.outputs.lsl import LslOutput
from baseline_rt.service.outputs.osc import OscOutput
from baseline_rt.service.outputs.output import Output
from baseline_rt.service.streams.ingest import Ingest
from baseline_rt.service.streams.session import Session
from baseline_rt.service.streams.store_writer import StoreThread
from baseline_rt.service.streams.stream_setup import Setup
from baseline_rt.sources.layout import Layout
from baseline_rt.sources.link import Link
from baseline_rt.sources.source import Chunk

logger = logging.getLogger(__name__)

_OVER = (SourceState.ENDED, SourceState.FAILED, SourceState.STOPPED)


class Stream:
    """The sink of its link. It has no engine until the source has told its channels."""

    def __init__(self, setup: Setup, link: Link, disk: StoreThread) -> None:
        self.setup, self.link = setup, link
        self.opened_with = setup.request
        self.topic = Topic(setup.id)
        self.outputs: list[Output] = []
        self.session: Session | None = None
        self.failure: BaselineError | None = None
        self.lock = asyncio.Lock()
        """Held by a change that waits for the disk, and by `stop`."""
        self._disk = disk
        self._changes = TokenBucket(CHANGES_PER_S, CHANGES_AT_ONCE)
        self._settled = asyncio.Event()
        self._early: list[Callable[[], None]] = []
        self._tasks: set[asyncio.Task[None]] = set()
        self._sender: Socket | None = None
        self._reconnects = 0

    async def open_outputs(self) -> None:
        """Open those that the request asks for. `stop` closes them, even if one has failed."""
        stream_id, wanted = self.setup.id, self.setup.request.outputs
        if wanted.osc:
            self.outputs.append(await asyncio.to_thread(OscOutput, stream_id, wanted.osc))
        if wanted.lsl:
            self.outputs.append(await asyncio.to_thread(LslOutput, stream_id))

    async def prepare(self, layout: Layout) -> None:
        """Find the baseline and build the engine."""
        async with self.lock:
            self.session = await Session.begin(self.setup, layout, self._disk, self.publish)
        self.publish(self.session.engine.config())
        self._settled.set()

    async def settle(self, timeout_s: float) -> None:
        """Wait a while for the engine, or for the news that there will be none."""
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout_s):
                await self._settled.wait()

    async def stop(self) -> None:
        """Release the headset, finish the recording and the summary, and see the clients off."""
        await self.link.stop()
        if self._tasks:
            await asyncio.wait(self._tasks)
        async with self.lock:
            if self.session:
                await self.session.end()
                self.session = None  # frees the engine now, not at some later collection
            while self.outputs:
                await self.outputs.pop().close()
            if self._sender:
                self._sender.close(CloseCode.NORMAL_CLOSURE, "The stream has stopped.")

    @property
    def state(self) -> SourceState:
        """The source's state, unless the stream itself has failed."""
        return SourceState.FAILED if self.failure else self.link.state

    @property
    def is_over(self) -> bool:
        """Whether no sample can come any more."""
        return self.state in _OVER

    def running(self) -> Session:
        """The engine and its wearer; raises `ConflictError` if there is no signal to act on."""
        if self.session is None or self.is_over:
            status = self.status()
            cause = f"is {status.state}" if self.is_over else "has not found its source yet"
            raise ConflictError(f"This stream {cause}. {status.advice or ''}".strip())
        return self.session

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
        if self.failure:
            status.state, status.advice = self.state, str(self.failure)
        return status

    def admit(self, client: Subscriber) -> None:
        """Tell a client how things stand, the status last, and then all that happens."""
        greeting: list[Message] = []
        if self.session:
            engine, calibration = self.session.engine, self.session.relay.calibration
            greeting += [engine.config(), *engine.standing_alerts]
            if calibration and calibration.state is CalibrationState.RUNNING:
                greeting.append(calibration)
        self.topic.add(client, [*greeting, self.status()])

    def publish(self, message: Message) -> None:
        """Send a message to the clients and the outputs."""
        self.topic.publish(message)
        for output in self.outputs:
            output.send(message)

    @contextmanager
    def taking_samples(self, sender: Socket) -> Iterator[Ingest]:
        """The way in for the one sender of a `push` stream."""
        with self.link.sender() as send:
            session = self.running()
            self._sender, ingest = sender, Ingest(send, session.relay)
            try:
                yield ingest
            finally:
                self._sender, ingest.is_closed = None, True

    # What the link delivers

    def on_layout(self, layout: Layout) -> None:
        if self.session is None:
            self._spawn(self._prepare_late(layout))

    def on_samples(self, samples: Chunk, timestamp: float) -> None:
        session = self.session
        if session is None or self.failure:
            self._keep(partial(self.on_samples, samples, timestamp))
            return
        began_at = time.perf_counter()
        try:
            messages = session.engine.push(samples, timestamp)
            if self.topic.wants_samples:
                self.topic.publish(_waveform(session.engine, samples, timestamp))
            if messages:
                session.relay.pass_on(messages)
                metrics.FRAME_LATENCY.observe(time.perf_counter() - began_at)
        except Exception as error:
            self._fail(error)

    def on_gap(self, n_lost: int) -> None:
        metrics.LOST_SAMPLES.inc(n_lost)
        self._drive(lambda engine: engine.gap(n_lost))

    def on_contact(self, quality: list[float]) -> None:
        self._drive(lambda engine: engine.report_contact(quality))

    def on_marker(self, label: str, timestamp: float) -> None:
        self._drive(lambda engine: engine.mark(label, timestamp))

    def on_status(self, status: Status) -> None:
        if status.reconnects > self._reconnects:
            metrics.RECONNECTS.inc(status.reconnects - self._reconnects)
            self._reconnects = status.reconnects
        if self.session is None and self._tasks and not self.failure:
            self._keep(partial(self.on_status, status))  # it belongs behind the first config
            return
        if self.is_over:
            self._settled.set()
            if self.session:
                self.session.abandon_calibration()
        self.publish(self.status())

    def _drive(self, call: Callable[[Engine], list[Message]]) -> None:
        if self.session is None or self.failure:
            self._keep(partial(self._drive, call))
            return
        try:
            self.session.relay.pass_on(call(self.session.engine))
        except Exception as error:
            self._fail(error)

    def _keep(self, delivery: Callable[[], None]) -> None:
        """Hold what comes while the baseline is being looked up."""
        if not self.failure:
            self._early.append(delivery)

    async def _prepare_late(self, layout: Layout) -> None:
        try:
            await self.prepare(layout)
        except Exception as error:
            self._fail(error)
        early, self._early = self._early, []
        for delivery in early if self.session else ():
            delivery()

    def _fail(self, error: Exception) -> None:
        if not isinstance(error, BaselineError):
            logger.error("A stream failed", exc_info=error)
            error = BaselineError("An internal error; the service's log has the details.")
        self.failure = error
        if self._sender:
            self._sender.close(CloseCode.INTERNAL_ERROR, str(error))
        self._settled.set()
        self._spawn(self.link.stop())

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)


def _waveform(engine: Engine, samples: Chunk, timestamp: float) -> Samples:
    values: list[float | None] = list(samples.ravel().tolist())
    return Samples(t=engine.t, timestamp=timestamp, n_channels=samples.shape[1], values=values)
