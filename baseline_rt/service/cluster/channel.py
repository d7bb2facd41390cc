"""Ordered notices and requests of any size between replicas, over one NATS subject each."""

import asyncio
import itertools
import logging
from collections import defaultdict
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar

import msgspec

from baseline_rt.errors import BaselineError, StoreError
from baseline_rt.service.cluster.broker import Broker
from baseline_rt.service.cluster.presence import Presence
from baseline_rt.service.cluster.wire import Answer, Ask, Notice, Request
from baseline_rt.service.errors import error_named, name_of

logger = logging.getLogger(__name__)

Result = TypeVar("Result")

_ANSWER_TIMEOUT_S = 30.0
_MAX_UNSENT = 100_000
_encode = msgspec.msgpack.Encoder().encode
_decode_batch = msgspec.msgpack.Decoder(list[Notice | Ask | Answer]).decode


class PeerLostError(StoreError):
    """A replica stopped answering. It may have done what it was asked."""

    def __init__(self) -> None:
        super().__init__("The replica that runs this stream does not answer. Try again.")


class _Part(msgspec.Struct, array_like=True):
    """One NATS message: a batch, or a piece of one that is too long."""

    sender: str
    generations: tuple[int, int]
    """The sender's, and the receiver's as the sender knows it."""
    number: int
    is_last: bool
    data: bytes


@dataclass
class _Line:
    """All that is under way with one peer. It is dropped when the peer is lost."""

    n_sent: int = 0
    n_received: int = 0
    received: bytearray = field(default_factory=bytearray)
    calls: dict[int, asyncio.Future[Answer | None]] = field(default_factory=dict)


class Channel:
    """NATS may drop a message. Parts are numbered, so a loss begins a new generation."""

    def __init__(self, broker: Broker, presence: Presence) -> None:
        self._broker, self._presence = broker, presence
        self._handlers: dict[type, Callable[[str, Any], Any]] = {}
        self._lines: defaultdict[str, _Line] = defaultdict(_Line)
        self._unsent: dict[str, list[Notice | Ask | Answer]] = {}
        self._has_unsent = asyncio.Event()
        self._calls = itertools.count()
        self._tasks: set[asyncio.Task[None]] = set()
        broker.listen(f"to.{presence.id}", self._receive)
        presence.on_lost.append(self._drop_line)

    def handle(self, kind: type[Result], handler: Callable[[str, Result], object]) -> None:
        """Give a handler each message of a kind, and its sender. A request's is a coroutine."""
        self._handlers[kind] = handler

    def tell(self, replica: str, notice: Notice) -> None:
        """Send a notice, without waiting. One for this replica is handled at once."""
        if replica == self._presence.id:
            self._handlers[type(notice)](replica, notice)
        else:
            self._queue(replica, notice)

    async def ask(self, replica: str, request: Request, kind: type[Result]) -> Result:
        """A replica's answer, which may be this one's. Raises its error, or `PeerLostError`."""
        if replica == self._presence.id:
            result: Result = await self._handlers[type(request)](replica, request)
            return result
        if replica not in self._presence.peers:
            raise PeerLostError
        calls, call = self._lines[replica].calls, next(self._calls)
        calls[call] = asyncio.get_running_loop().create_future()
        self._queue(replica, Ask(call, request))
        try:
            answer = await asyncio.wait_for(calls[call], _ANSWER_TIMEOUT_S)
        except TimeoutError:
            answer = None
        finally:
            del calls[call]
        if answer is None:
            raise PeerLostError
        if answer.error:
            raise error_named(*answer.error)
        return msgspec.msgpack.decode(answer.result, type=kind)

    async def ask_all(self, request: Request, kind: type[Result]) -> list[Result]:
        """The answers of this replica and of every other that is not lost meanwhile."""

        async def ask(replica: str) -> list[Result]:
            with suppress(PeerLostError):
                return [await self.ask(replica, request, kind)]
            return []

        answers = await asyncio.gather(*map(ask, [self._presence.id, *self._presence.peers]))
        return list(itertools.chain(*answers))

    def spawn(self, work: Coroutine[Any, Any, None]) -> None:
        """Run what a message has caused, without waiting for it."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def run(self) -> None:
        """Send until cancelled. All that one turn of the event loop gives a peer is one batch."""
        while True:
            await self._has_unsent.wait()
            self._has_unsent.clear()
            while self._unsent:
                replica = next(iter(self._unsent))
                with suppress(StoreError):  # the next renewal fails too, and drops the lines
                    await self._send(replica, _encode(self._unsent.pop(replica)))

    def _queue(self, replica: str, message: Notice | Ask | Answer) -> None:
        if replica not in self._presence.peers:
            return
        (batch := self._unsent.setdefault(replica, [])).append(message)
        self._has_unsent.set()
        if len(batch) == _MAX_UNSENT:
            asyncio.get_running_loop().call_soon(self._presence.begin_generation)

    async def _send(self, replica: str, data: bytes) -> None:
        presence, line, size = self._presence, self._lines[replica], self._broker.max_bytes
        if (generations := presence.generations_with(replica)) is None:
            return
        for start in range(0, len(data), size):
            is_last = start + size >= len(data)
            part = _Part(presence.id, generations, line.n_sent, is_last, data[start : start + size])
            line.n_sent += 1
            await self._broker.publish(f"to.{replica}", _encode(part))

    def _receive(self, data: bytes) -> None:
        part, presence = msgspec.msgpack.decode(data, type=_Part), self._presence
        presence.hear(part.sender, part.generations[0])
        if part.generations[::-1] != presence.generations_with(part.sender):
            return
        line = self._lines[part.sender]
        if part.number != line.n_received:
            presence.begin_generation()
            return
        line.n_received += 1
        line.received += part.data
        if part.is_last:
            batch, line.received = _decode_batch(line.received), bytearray()
            for message in batch:
                self._dispatch(part.sender, line, message)

    def _dispatch(self, sender: str, line: _Line, message: Notice | Ask | Answer) -> None:
        if isinstance(message, Ask):
            self.spawn(self._answer(sender, message))
        elif not isinstance(message, Answer):
            self._handlers[type(message)](sender, message)
        elif (call := line.calls.get(message.call)) and not call.done():
            call.set_result(message)

    async def _answer(self, sender: str, ask: Ask) -> None:
        try:
            result = await self._handlers[type(ask.request)](sender, ask.request)
            answer = Answer(ask.call, _encode(result))
        except Exception as error:
            if not isinstance(error, BaselineError):
                logger.exception("Another replica's request failed")
                error = BaselineError("An internal error; the service's log has the details.")
            answer = Answer(ask.call, error=(name_of(error), str(error)))
        self._queue(sender, answer)

    def _drop_line(self, replica: str) -> None:
        self._unsent.pop(replica, None)
        for call in self._lines.pop(replica, _Line()).calls.values():
            if not call.done():
                call.set_result(None)
