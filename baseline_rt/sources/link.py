"""Connects one source to one stream, and tracks its state, reconnections and measured rate."""

import asyncio
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from baseline_rt.errors import BaselineError, ConflictError, SourceError
from baseline_rt.messages import SourceState, Status
from baseline_rt.sources.layout import Layout
from baseline_rt.sources.push import PushSource
from baseline_rt.sources.rate import RateMeter
from baseline_rt.sources.sender import PushFeed
from baseline_rt.sources.simulator.generator import Simulator
from baseline_rt.sources.simulator.source import SimulatedSource
from baseline_rt.sources.source import Chunk, FatalSourceError, RateVerdict, Source

logger = logging.getLogger(__name__)

STALL_S = 1.25
REPORT_EVERY_S = 1.0
FIRST_BACKOFF_S = 0.125
MAX_MARKER_OFFSET_S = 60.0

_STREAMING = SourceState.STREAMING
_FINAL = (SourceState.ENDED, SourceState.FAILED, SourceState.STOPPED)


class Sink(Protocol):
    """Takes what a link delivers. Called on the event loop, so it must not block."""

    def on_layout(self, layout: Layout) -> None:
        """Once, before any samples."""

    def on_samples(self, samples: Chunk, timestamp: float) -> None:
        """`(n, channels)` in µV, and the Unix time of the last row."""

    def on_gap(self, n_lost: int) -> None:
        """Samples were lost before the next chunk."""

    def on_contact(self, quality: list[float]) -> None:
        """The headset's contact quality for each electrode, from 0 to 1; NaN if unknown."""

    def on_marker(self, label: str, timestamp: float) -> None:
        """An event, and its Unix time."""

    def on_rate_problem(self, problem: str | None) -> None:
        """The stated rate is contradicted, or with None no longer is."""

    def on_rate_doubt(self, in_doubt: bool) -> None:
        """The rate looks wrong, but not yet for long enough to be a problem."""

    def on_status(self, status: Status) -> None:
        """On a change, and every second while samples are awaited."""


class Registry(Protocol):
    """The part of `Supervisor` that a link calls."""

    def claim(self, key: str, link: "Link") -> None: ...

    def watch(self, link: "Link") -> None: ...

    def release(self, link: "Link") -> None: ...


class Link:
    """Runs and reconnects one source, and implements its `Feed`. Made by `Supervisor`."""

    _sink: Sink

    def __init__(self, supervisor: Registry, source: Source, markers: Source | None) -> None:
        self.source = source
        self.layout = source.layout
        self.state = SourceState.CONNECTING
        self.reconnects = 0
        self._supervisor = supervisor
        self._markers = markers
        self._tasks: list[asyncio.Task[None]] = []
        self._started = self._stopping = self._broken = False
        self._advice: str | None = None
        self._remark: str | None = None
        self._timestamp = 0.0
        self._deadline: asyncio.Timeout | None = None
        self._backoff_s = FIRST_BACKOFF_S
        self._n_received = self._n_lost = 0
        self._connected_at: float | None = None
        self._heard_at = self._reported_at = time.monotonic()
        self._meter = RateMeter(self._heard_at, 0)
        self._sender: PushFeed | None = None
        self._rate_problem: str | None = None

    @property
    def key(self) -> str | None:
        """Names the physical unit that was asked for; None if there is none."""
        return self.source.key

    @property
    def simulator(self) -> Simulator:
        """The simulator behind this link, to switch its faults."""
        if not isinstance(self.source, SimulatedSource):
            raise ConflictError("Faults can be switched on only in a simulator's stream.")
        return self.source.simulator

    def start(self, sink: Sink) -> None:
        """Begin to deliver. A layout that is already known reaches the sink at once."""
        self._sink = sink
        if self.layout:
            sink.on_layout(self.layout)
        self._started = True
        self._supervisor.watch(self)
        if isinstance(self.source, PushSource):
            self._advice = self.source.hint
        else:
            self._tasks.append(asyncio.create_task(self._keep_connected()))
        if self._markers:
            self._tasks.append(asyncio.create_task(self._markers.run(self)))

    async def stop(self) -> None:
        """Release the unit. The sink gets a last status, and nothing after it."""
        self._cancel(self._tasks)
        try:
            self._enter(SourceState.STOPPED)
        finally:
            if self._tasks:
                await asyncio.wait(self._tasks)
            self._tasks.clear()
            self._supervisor.release(self)

    def status(self) -> Status:
        """The present state, as a new message."""
        rate_hz = self.layout.rate_hz if self.layout else None
        measured_hz = self._meter.rate_hz(self._heard_at, self._n_received)
        rate_problem = self._rate_problem if self.state is _STREAMING else None
        return Status(
            t=(self._n_received + self._n_lost) / rate_hz if rate_hz else 0.0,
            state=self.state,
            advice=rate_problem or self._advice or self._remark,
            nominal_rate_hz=rate_hz,
            measured_rate_hz=measured_hz if self.state is _STREAMING else None,
            reconnects=self.reconnects,
        )

    @contextmanager
    def sender(self) -> Iterator[PushFeed]:
        """Accept one sender, and yield the feed for its samples."""
        if not isinstance(self.source, PushSource):
            raise ConflictError("Only a stream of the device `push` takes samples.")
        if self._sender:
            raise ConflictError("Another client is already sending samples to this stream.")
        is_back = self.state is SourceState.STALLED
        self.reconnects += is_back
        self._sender = PushFeed(self, self.source, self._heard_at if is_back else None)
        try:
            yield self._sender
        finally:
            sender, self._sender = self._sender, None
            sender.close()

    def check(self, now: float) -> None:
        """Check for silence. The supervisor calls this several times a second."""
        if self._sender and (self.reconnects or self.state is not _STREAMING):
            self._sender.check(now, self._heard_at)
        if self.state is _STREAMING:
            if now - self._heard_at > STALL_S:
                self._enter(SourceState.STALLED, self._silence_advice())
        elif self.state not in _FINAL:
            self._check_silence(now)
            if now - self._reported_at >= REPORT_EVERY_S:
                self._report()

    # The methods of `Feed`

    def claim(self, key: str) -> None:
        self._supervisor.claim(key, self)

    def advise(self, advice: str | None) -> None:
        self._enter(SourceState.RECONNECTING if self._broken else self.state, advice)

    def note(self, remark: str | None) -> None:
        if remark != self._remark and self.state not in _FINAL:
            self._remark = remark
            self._report()

    def connected(self, layout: Layout) -> None:
        if self.layout is None:
            self._sink.on_layout(layout)
            self.layout = layout
        elif layout != self.layout:
            raise SourceError(
                f"The headset came back as {_describe(layout)}, but this stream has "
                f"{_describe(self.layout)}. Restore its settings, or open a new stream."
            )
        self._connected_at = time.monotonic()

    def samples(self, chunk: Chunk, timestamp: float) -> None:
        now = time.monotonic()
        if self.state is not _STREAMING:
            if self.state in _FINAL:
                return
            self._resume(now, len(chunk))
        self._heard_at, self._timestamp = now, timestamp
        self._n_received += len(chunk)
        self._sink.on_samples(chunk, timestamp)
        if now >= self._meter.due_at:
            nominal_hz = self.layout.rate_hz if self.layout and self.source.live else None
            self.advise(self._meter.end_span(now, self._n_received, nominal_hz))

    def gap(self, n_lost: int) -> None:
        if self.state not in _FINAL:
            self._n_lost += n_lost
            self._sink.on_gap(n_lost)

    def contact(self, quality: list[float]) -> None:
        if self.state not in _FINAL:
            self._sink.on_contact(quality)

    def marker(self, label: str, timestamp: float) -> None:
        if not self._n_received or self.state in _FINAL:
            return
        signal_time = self._timestamp + time.monotonic() - self._heard_at
        if abs(timestamp - signal_time) > MAX_MARKER_OFFSET_S:
            self.note(
                "Markers are stamped by another clock than the signal, so they are placed as they "
                "arrive. Set both senders to the same clock."
            )
            timestamp = signal_time
        self._sink.on_marker(label, timestamp)

    def report_pace(self, pace: RateVerdict) -> None:
        if self.state in _FINAL:
            return
        if pace.problem != self._rate_problem:
            self._rate_problem = pace.problem
            self._sink.on_rate_problem(pace.problem)
            self.note(pace.problem)
        self._sink.on_rate_doubt(pace.in_doubt)

    async def _keep_connected(self) -> None:
        try:
            while (trouble := await self._connect_once()) is not None:
                self._broken = self._n_received > 0
                self.advise(trouble)
                await asyncio.sleep(self._backoff_s)
                self._backoff_s = min(2 * self._backoff_s, self.source.max_backoff_s)
            self._enter(SourceState.ENDED)
        except BaselineError as error:
            self._enter(SourceState.FAILED, str(error))
        except Exception:
            logger.exception("A stream failed")
            self._enter(SourceState.FAILED, "An internal error; the service's log has the details.")
        self._cancel(self._tasks[1:])
        self._supervisor.release(self)

    def _cancel(self, tasks: list[asyncio.Task[None]]) -> None:
        # Only once: a second cancellation would cut short the release of the headset.
        if not self._stopping:
            self._stopping = True
            for task in tasks:
                task.cancel()

    async def _connect_once(self) -> str | None:
        """What broke the connection, or None if the signal came to its end."""
        try:
            async with asyncio.timeout(None) as self._deadline:
                await self.source.run(self)
        except FatalSourceError:
            raise
        except SourceError as error:
            return str(error)
        except TimeoutError:
            return self._silence_advice()
        finally:
            self._connected_at = self._deadline = None
        return None

    def _check_silence(self, now: float) -> None:
        if self._connected_at is None or self._deadline is None:
            return
        silent_s = now - max(self._heard_at, self._connected_at)
        if self.source.silence_timeout_s is not None and silent_s > self.source.silence_timeout_s:
            self._connected_at = None
            self._deadline.reschedule(0)
        elif silent_s > STALL_S and self.state is not SourceState.STALLED:
            self.advise(self._silence_advice())

    def _silence_advice(self) -> str:
        return f"No samples are coming. {self.source.hint}"

    def _resume(self, now: float, n_rows: int) -> None:
        if self._broken and self.layout:
            self._broken = False
            self.reconnects += 1
            self.gap(max(1, round((now - self._heard_at) * self.layout.rate_hz) - n_rows))
        self._backoff_s = FIRST_BACKOFF_S
        self._meter = RateMeter(now, self._n_received + n_rows)
        self._enter(_STREAMING)

    def _enter(self, state: SourceState, advice: str | None = None) -> None:
        if self.state not in _FINAL and (state, advice) != (self.state, self._advice):
            if self.source.live and self.state is _STREAMING and state is not _STREAMING:
                self._sink.on_rate_doubt(False)  # no further samples will settle it
            self.state, self._advice = state, advice
            self._report()

    def _report(self) -> None:
        self._reported_at = time.monotonic()
        if self._started:
            self._sink.on_status(self.status())


def _describe(layout: Layout) -> str:
    return f"{', '.join(layout.channels)} at {layout.rate_hz:g} Hz"
