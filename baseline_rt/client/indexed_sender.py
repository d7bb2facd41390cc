"""A sender that keeps its samples until they are safe, and resumes by itself after a break."""

import asyncio
import random
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple, Self

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray
from websockets.asyncio.client import ClientConnection
from websockets.exceptions import ConnectionClosed
from websockets.frames import CloseCode

from baseline_rt.api import INDEXED_HEADER, Ack
from baseline_rt.client.ledger import EventLedger
from baseline_rt.client.sender import ROWS_PER_MESSAGE, as_rows
from baseline_rt.client.subscription import SILENCE_S, decode, next_retry_s
from baseline_rt.client.transport import RefusedError, Transport, UnreachableError
from baseline_rt.errors import InvalidInputError, ServiceError
from baseline_rt.messages import Message

CLOSE_TIMEOUT_S = 30.0
_ACK_PREFIX = b'{"type":"ack"'
_PASSING_REFUSALS = ("conflict", "limit", "store")
_FINAL_CLOSES = (
    CloseCode.NORMAL_CLOSURE,
    CloseCode.INVALID_DATA,
    CloseCode.POLICY_VIOLATION,
    CloseCode.INTERNAL_ERROR,
)


class _Chunk(NamedTuple):
    stop: int
    n_rows: int
    message: bytes
    pushed_at: float


class AsyncSender:
    """Made by `AsyncClient.open_sender`. It holds up to `buffer_s` seconds of signal.

    When that is full, `push` waits. Only samples that have waited for `buffer_s` are dropped, and
    they become a gap. If the stream is given to another wearer, all that is held is discarded.
    """

    def __init__(
        self,
        transport: Transport,
        path: str,
        shape: tuple[int, float],
        types: Iterable[str],
        on_message: Callable[[Message], None] | None,
        buffer_s: float,
    ) -> None:
        self.index = 0
        """The next sample's number, which a marker can give as its `sample`."""
        self.n_dropped = 0
        """Samples that were given up before the service had acknowledged them."""
        self._transport, self._path, self._on_message = transport, path, on_message
        self._n_channels, self._rate_hz = shape
        self._query = {"indexed": "true", "types": ",".join(types)}
        self._buffer_s = buffer_s
        self._held: deque[_Chunk] = deque()
        self._unsent: deque[_Chunk] = deque()
        self._n_held = self._first_index = 0
        self._ack = Ack(0, 0, "")
        self._ledger = EventLedger()
        self._has_unsent, self._has_news = asyncio.Event(), asyncio.Event()
        self._failure: BaseException | None = None
        self._socket: ClientConnection | None = None
        # `push_nowait` can come from another thread. This guards the index and what is held.
        self._lock = threading.RLock()

    async def start(self) -> Self:
        """Connect. Only this first attempt raises if the service cannot be reached."""
        self._task = asyncio.create_task(self._run(await self._connect()))
        return self

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def push(self, samples: ArrayLike, timestamp: float | None = None) -> None:
        """Send `(n, channels)` µV. `timestamp` is the last one's Unix time; left out, now."""
        rows, session = as_rows(samples, self._n_channels), self._ack.session
        last_time = time.time() if timestamp is None else timestamp
        self._check()
        for start in range(0, len(rows), ROWS_PER_MESSAGE):
            part = rows[start : start + ROWS_PER_MESSAGE]
            await self._make_room(len(part))
            if self._ack.session != session:
                self.n_dropped += len(rows) - start
                return
            self._hold(part, last_time - (len(rows) - 1 - start) / self._rate_hz)
            self._has_unsent.set()
        await asyncio.sleep(0)  # a loop that does nothing but push must let them be sent

    def push_nowait(self, samples: ArrayLike, timestamp: float | None = None) -> bool:
        """`push` from any thread. False, with nothing taken, where that would wait or raise."""
        rows = as_rows(samples, self._n_channels)
        last_time = time.time() if timestamp is None else timestamp
        with self._lock:
            is_simple = 0 < len(rows) <= ROWS_PER_MESSAGE and self._has_room(len(rows))
            if not is_simple or self._task.done():
                return False
            self._hold(rows, last_time - (len(rows) - 1) / self._rate_hz)
        if not self._has_unsent.is_set():
            self._task.get_loop().call_soon_threadsafe(self._has_unsent.set)
        return True

    async def skip(self, n_lost: int) -> None:
        """Count samples that the headset lost. They become an exact gap."""
        if n_lost < 0:
            raise InvalidInputError(f"Expected 0 or more lost samples, but got {n_lost}.")
        with self._lock:
            self.index += int(n_lost)

    async def close(self) -> None:
        """Wait until the service has every sample, then disconnect. The stream goes on."""
        try:
            while self._held and self._held[-1].stop > (n_before := self._ack.next):
                async with asyncio.timeout(CLOSE_TIMEOUT_S):
                    while self._held and self._ack.next == n_before:
                        await self._prompt_ack()
        except TimeoutError:
            raise UnreachableError(
                f"The service has taken no samples for {CLOSE_TIMEOUT_S:g} s, so the last "
                f"{self.index - self._ack.next} have not arrived."
            ) from None
        finally:
            self._held.clear()
            self._task.cancel()
            await asyncio.wait([self._task])
            self._failure = self._failure or ServiceError("This sender has been closed.")

    def _check(self) -> None:
        if self._failure:
            self._held.clear()  # so that `close` does not raise it again
            raise self._failure

    def _hold(self, rows: NDArray[np.float32], first_time: float) -> None:
        with self._lock:
            message = INDEXED_HEADER.pack(self.index, first_time) + rows.tobytes()
            self.index += len(rows)
            self._n_held += len(rows)
            self._held.append(chunk := _Chunk(self.index, len(rows), message, time.monotonic()))
            self._unsent.append(chunk)

    def _has_room(self, n_rows: int) -> bool:
        return not self._held or self._n_held + n_rows <= self._buffer_s * self._rate_hz

    async def _make_room(self, n_rows: int) -> None:
        while not self._has_room(n_rows):
            if time.monotonic() - self._held[0].pushed_at < self._buffer_s:
                await self._prompt_ack()
            else:
                self._drop_oldest()

    def _drop_oldest(self) -> None:
        with self._lock:
            oldest = self._held.popleft()
            self._n_held -= oldest.n_rows
            self.n_dropped += min(max(oldest.stop - self._ack.next, 0), oldest.n_rows)
            if self._unsent and self._unsent[0] is oldest:
                self._unsent.popleft()

    async def _prompt_ack(self) -> None:
        """Wait briefly for an ack. The service answers a ping with one, once it is up to date."""
        self._check()
        self._has_news.clear()
        with suppress(ConnectionClosed, TimeoutError):
            async with asyncio.timeout(0.25):
                await asyncio.sleep(0.01)
                if self._socket and not self._unsent:
                    await self._socket.ping()
                await self._has_news.wait()

    async def _connect(self) -> ClientConnection:
        # Until some of its samples are safe, this sender's count proves nothing about a gap.
        resume = {"resume": self._ack.session} if self._ack.safe > self._first_index else {}
        query = self._query | resume | self._ledger.query
        socket = await self._transport.open_socket(self._path, query)
        try:
            self._take(await asyncio.wait_for(socket.recv(decode=False), SILENCE_S))
        except (ConnectionClosed, TimeoutError):
            await socket.close()
            raise UnreachableError("The connection to the service was lost.") from None
        with self._lock:
            self._unsent = deque(chunk for chunk in self._held if chunk.stop > self._ack.next)
        return socket

    async def _run(self, socket: ClientConnection) -> None:
        try:
            while True:
                await self._exchange(socket)
                self._ledger.lose_connection()
                socket = await self._reconnect()
        except Exception as error:
            self._failure = error

    async def _reconnect(self) -> ClientConnection:
        retry_s = 0.0
        while True:
            retry_s = next_retry_s(retry_s)
            await asyncio.sleep(retry_s * random.uniform(0.5, 1))
            try:
                with suppress(UnreachableError):
                    return await self._connect()
            except RefusedError as error:
                if error.code not in _PASSING_REFUSALS:
                    raise

    async def _exchange(self, socket: ClientConnection) -> None:
        """Send and receive until the connection breaks; raises if the service ends it for good."""
        self._socket, writer = socket, asyncio.create_task(self._send_all(socket))
        try:
            while True:
                async with asyncio.timeout(SILENCE_S):
                    data = await socket.recv(decode=False)
                self._take(data)
        except (ConnectionClosed, TimeoutError):
            if socket.close_code in _FINAL_CLOSES:
                raise ServiceError(
                    f"The service closed the sender. {socket.close_reason}"
                ) from None
        finally:
            self._socket = None
            writer.cancel()
            await socket.close()

    async def _send_all(self, socket: ClientConnection) -> None:
        with suppress(ConnectionClosed):
            while True:
                self._has_unsent.clear()
                while self._unsent:
                    await socket.send(self._unsent.popleft().message)
                await self._has_unsent.wait()

    def _take(self, data: bytes) -> None:
        if data.startswith(_ACK_PREFIX):
            self._acknowledge(msgspec.json.decode(data, type=Ack))
        elif self._on_message and (message := decode(data)):
            for each in self._ledger.reconcile(message):
                self._on_message(each)

    def _acknowledge(self, ack: Ack) -> None:
        with self._lock:
            # Another wearer, or another sender, has had the stream since.
            if ack.session != self._ack.session or ack.next > self.index:
                while self._held:
                    self._drop_oldest()
                self.index = self._first_index = ack.next
            self._ack = ack
            while self._held and self._held[0].stop <= ack.safe:
                self._drop_oldest()
        self._has_news.set()
