"""The client for ordinary code: `AsyncClient`, run on a thread of its own."""

import asyncio
import atexit
import threading
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator
from concurrent.futures import Future, wait
from contextlib import aclosing, suppress
from functools import wraps
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Self, TypeVar

from baseline_rt.client.asynchronous import AsyncClient
from baseline_rt.errors import ServiceError

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from baseline_rt.client.indexed_sender import AsyncSender

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
_INTERRUPT_CHECK_S = 0.2  # Windows notices Ctrl-C only between waits
_MAX_READ_AHEAD, _BACKLOG_CHECK_S = 256, 0.02
_CLOSED = "This client has been closed."


def _waiting(
    method: Callable[Concatenate[AsyncClient, _Arguments], Coroutine[Any, Any, _Result]],
) -> Callable[Concatenate["Client", _Arguments], _Result]:
    @wraps(method)
    def call(self: "Client", /, *args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        return self._finish(self._start(method(self._client, *args, **kwargs)))

    return call


def _iterating(
    method: Callable[Concatenate[AsyncClient, _Arguments], AsyncGenerator[_Result, None]],
) -> Callable[Concatenate["Client", _Arguments], Generator[_Result, None, None]]:
    @wraps(method)
    def iterate(
        self: "Client", /, *args: _Arguments.args, **kwargs: _Arguments.kwargs
    ) -> Generator[_Result, None, None]:
        items: SimpleQueue[_Result | None] = SimpleQueue()
        reading = self._start(_read_ahead(method(self._client, *args, **kwargs), items))
        reading.add_done_callback(lambda _: items.put(None))
        try:
            while (item := _take(items)) is not None:
                yield item
            self._finish(reading)
        finally:
            reading.cancel()

    return iterate


def _sending(
    method: Callable[Concatenate[AsyncClient, _Arguments], Coroutine[Any, Any, "AsyncSender"]],
) -> Callable[Concatenate["Client", _Arguments], "Sender"]:
    @wraps(method)
    def call(self: "Client", /, *args: _Arguments.args, **kwargs: _Arguments.kwargs) -> "Sender":
        sender = _waiting(method)(self, *args, **kwargs)
        return Sender(sender, lambda step: self._finish(self._start(step)))

    return call


async def _read_ahead(
    source: AsyncGenerator[_Result, None], items: SimpleQueue[_Result | None]
) -> None:
    """Asking the loop for each message in turn would cost twice as much as decoding it."""
    async with aclosing(source):
        async for item in source:
            items.put(item)
            while items.qsize() >= _MAX_READ_AHEAD:  # noqa: ASYNC110 (the taker is another thread)
                await asyncio.sleep(_BACKLOG_CHECK_S)


def _take(items: SimpleQueue[_Result]) -> _Result:
    while True:
        with suppress(Empty):
            return items.get(timeout=_INTERRUPT_CHECK_S)


class Client:
    """A running service, at `url` or `BASELINE_RT_URL`, with `token` or `BASELINE_RT_TOKEN`.

    It may be shared between threads, and works where a loop already runs, as in a notebook.
    """

    def __init__(self, url: str | None = None, token: str | None = None) -> None:
        self._client = AsyncClient(url, token)
        self._loop = asyncio.new_event_loop()
        self._closing = asyncio.Event()
        self._thread = threading.Thread(target=self._serve, name="baseline-rt client", daemon=True)
        self._thread.start()
        atexit.register(self.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Wait until the pushed samples have been processed, then disconnect. Streams go on."""
        atexit.unregister(self.close)
        if self._closing.is_set():
            return
        try:
            self._finish(self._start(self._client.close()))
        finally:
            self._loop.call_soon_threadsafe(self._closing.set)
            self._thread.join()

    request = _waiting(AsyncClient.request)
    status = _waiting(AsyncClient.status)
    open_stream = _waiting(AsyncClient.open_stream)
    stream_info = _waiting(AsyncClient.stream_info)
    change_stream = _waiting(AsyncClient.change_stream)
    close_stream = _waiting(AsyncClient.close_stream)
    messages = _iterating(AsyncClient.messages)
    frames = _iterating(AsyncClient.frames)
    alerts = _iterating(AsyncClient.alerts)
    calibration_progress = _iterating(AsyncClient.calibration_progress)
    calibrate = _waiting(AsyncClient.calibrate)
    cancel_calibration = _waiting(AsyncClient.cancel_calibration)
    mark = _waiting(AsyncClient.mark)
    set_fault = _waiting(AsyncClient.set_fault)
    push = _waiting(AsyncClient.push)
    events = _waiting(AsyncClient.events)
    export_person = _waiting(AsyncClient.export_person)
    import_person = _waiting(AsyncClient.import_person)
    open_sender = _sending(AsyncClient.open_sender)

    def _serve(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._closing.wait())

    def _start(self, coroutine: Coroutine[Any, Any, _Result]) -> Future[_Result]:
        if self._closing.is_set():
            coroutine.close()
            raise ServiceError(_CLOSED)
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop)

    def _finish(self, future: Future[_Result]) -> _Result:
        try:
            while not future.done() and self._thread.is_alive():
                wait([future], _INTERRUPT_CHECK_S)
        finally:
            future.cancel()  # nothing, unless the wait was interrupted
        if future.cancelled():
            raise ServiceError(_CLOSED)
        return future.result()


class Sender:
    """`AsyncSender`, for ordinary code. Its `on_message` is called on the client's own thread."""

    def __init__(
        self, sender: "AsyncSender", run: Callable[[Coroutine[Any, Any, None]], None]
    ) -> None:
        self._sender, self._run = sender, run

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def index(self) -> int:
        """The next sample's number, which a marker can give as its `sample`."""
        return self._sender.index

    @property
    def n_dropped(self) -> int:
        """Samples that were given up before the service had acknowledged them."""
        return self._sender.n_dropped

    def push(self, samples: "ArrayLike", timestamp: float | None = None) -> None:
        """Send `(n, channels)` µV. `timestamp` is the last one's Unix time; left out, now."""
        # Waiting for the client's thread would cost ten times as much as sending.
        if not self._sender.push_nowait(samples, timestamp):
            self._run(self._sender.push(samples, timestamp))

    def skip(self, n_lost: int) -> None:
        """Count samples that the headset lost. They become an exact gap."""
        self._run(self._sender.skip(n_lost))

    def close(self) -> None:
        """Wait until the service has every sample, then disconnect. The stream goes on."""
        self._run(self._sender.close())
