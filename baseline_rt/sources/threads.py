"""Runs blocking drivers on threads, and hands their results to the event loop.

Each job gets a thread of its own: a classroom of headsets would exhaust a shared pool.
"""

import asyncio
import threading
import traceback
from collections.abc import Callable, Generator
from contextlib import closing, suppress
from typing import Generic, TypeVar

T = TypeVar("T")

MAX_WAITING_ITEMS = 64
JOIN_S = 1.5


async def iterate_in_thread(
    items: Generator[T | None, None, None],
    handle: Callable[[T], None],
    interrupt: Callable[[], None] | None = None,
    join_s: float = JOIN_S,
) -> None:
    """Step a blocking generator on a thread, and `handle` its items on the loop until it ends.

    An error on either side is raised here. To be stopped promptly, the generator must yield None
    now and then, or else end when `interrupt` is called.
    """
    worker = _Worker(items, handle, runs_to_its_end=interrupt is not None)
    threading.Thread(target=worker.work, name="source", daemon=True).start()
    try:
        if error := await worker.outcome:
            raise error
    finally:
        if interrupt:
            interrupt()
        with suppress(TimeoutError):
            async with asyncio.timeout(join_s):
                await worker.finished.wait()


async def call(function: Callable[[], T]) -> T:
    """The result of one blocking call."""

    def once() -> Generator[list[T], None, None]:
        yield [function()]

    results: list[T] = []
    await iterate_in_thread(once(), results.extend)
    return results[0]


class _Worker(Generic[T]):
    def __init__(
        self,
        items: Generator[T | None, None, None],
        handle: Callable[[T], None],
        runs_to_its_end: bool,
    ) -> None:
        self._items, self._handle, self._runs_to_its_end = items, handle, runs_to_its_end
        self._loop = asyncio.get_running_loop()
        self._capacity = threading.Semaphore(MAX_WAITING_ITEMS)
        self.outcome: asyncio.Future[Exception | None] = self._loop.create_future()
        self.finished = asyncio.Event()

    def work(self) -> None:
        failure = None
        try:
            with closing(self._items):
                for item in self._items:
                    if self.outcome.done() and not self._runs_to_its_end:
                        break
                    if item is not None:
                        self._capacity.acquire()
                        self._loop.call_soon_threadsafe(self._take, item)
        except Exception as error:
            # The driver's objects must be destroyed here, not on the loop with the traceback.
            traceback.clear_frames(error.__traceback__)
            failure = error
        with suppress(RuntimeError):  # The loop has closed, and nobody is waiting.
            self._loop.call_soon_threadsafe(self._settle, failure)
            self._loop.call_soon_threadsafe(self.finished.set)

    def _take(self, item: T) -> None:
        self._capacity.release()
        if not self.outcome.done():
            try:
                self._handle(item)
            except Exception as error:
                self._settle(error)

    def _settle(self, error: Exception | None) -> None:
        if not self.outcome.done():
            self.outcome.set_result(error)
