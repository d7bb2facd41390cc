"""The client for ordinary code: `AsyncClient`, run on a thread of its own."""

import asyncio
import atexit
import concurrent.futures
import threading
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from baseline_rt.client.asynchronous import AsyncClient
from baseline_rt.errors import ServiceError

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
_INTERRUPT_CHECK_S = 0.2  # Windows notices Ctrl-C only between waits


def _waiting(
    method: Callable[Concatenate[AsyncClient, _Arguments], Coroutine[Any, Any, _Result]],
) -> Callable[Concatenate["Client", _Arguments], _Result]:
    @wraps(method)
    def call(self: "Client", /, *args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        return self._run(method(self._client, *args, **kwargs))

    return call


def _iterating(
    method: Callable[Concatenate[AsyncClient, _Arguments], AsyncGenerator[_Result, None]],
) -> Callable[Concatenate["Client", _Arguments], Generator[_Result, None, None]]:
    @wraps(method)
    def iterate(
        self: "Client", /, *args: _Arguments.args, **kwargs: _Arguments.kwargs
    ) -> Generator[_Result, None, None]:
        # If the caller leaves early, the event loop closes `source` when it is collected.
        source = method(self._client, *args, **kwargs)
        while (item := self._run(_next_or_none(source))) is not None:
            yield item

    return iterate


async def _next_or_none(source: AsyncGenerator[_Result, None]) -> _Result | None:
    return await anext(source, None)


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
            self._run(self._client.close())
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

    def _serve(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._closing.wait())

    def _run(self, coroutine: Coroutine[Any, Any, _Result]) -> _Result:
        if self._closing.is_set():
            coroutine.close()
            raise ServiceError("This client has been closed.")
        future = asyncio.run_coroutine_threadsafe(coroutine, self._loop)
        try:
            while not future.done() and self._thread.is_alive():
                concurrent.futures.wait([future], _INTERRUPT_CHECK_S)
        finally:
            future.cancel()  # nothing, unless the wait was interrupted
        if future.cancelled():
            raise ServiceError("This client has been closed.")
        return future.result()
