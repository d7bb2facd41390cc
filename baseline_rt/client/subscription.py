"""A stream's messages, over as many connections as it takes."""

import asyncio
import random
from collections import deque
from contextlib import suppress
from typing import Self, get_args

import msgspec
from websockets.asyncio.client import ClientConnection
from websockets.exceptions import ConnectionClosed
from websockets.frames import CloseCode

from baseline_rt.client.ledger import EventLedger
from baseline_rt.client.transport import RefusedError, Transport, UnreachableError
from baseline_rt.errors import ServiceError
from baseline_rt.messages import Message, SourceState, Status

FIRST_RETRY_S, LONGEST_RETRY_S = 0.2, 3.0
SILENCE_S = 5.0
"""After this much silence the service is pinged, and has as long again to answer."""

_DECODER = msgspec.json.Decoder(Message)
_KNOWN_TYPES = {kind.type for kind in get_args(Message)}


def decode(data: bytes) -> Message | None:
    """None for a type of message that a later version has added."""
    try:
        message: Message = _DECODER.decode(data)
    except msgspec.ValidationError as error:
        if msgspec.json.decode(data).get("type") in _KNOWN_TYPES:
            raise ServiceError(f"The service sent a malformed message: {error}.") from None
        return None
    return message


def next_retry_s(last_s: float) -> float:
    """The wait before the next attempt to connect, after one of `last_s`."""
    return min(2 * last_s or FIRST_RETRY_S, LONGEST_RETRY_S)


def is_break(message: Message) -> bool:
    """Whether this is the client's own note of a broken connection, which has no cursor."""
    return isinstance(message, Status) and message.cursor is None


class Subscription:
    """Iterates over a socket's messages until the stream is over, or all streams' for ever.

    It is not a generator because asyncio, as it shuts down, cannot close nested ones in order.
    """

    def __init__(
        self,
        transport: Transport,
        path: str,
        query: dict[str, str],
        stream: str | None,
    ) -> None:
        self._transport, self._path, self._stream = transport, path, stream
        self._query = query
        self._socket: ClientConnection | None = None
        self._ledger = EventLedger()
        self._ready: deque[Message] = deque()
        self._latest: Message | None = None
        self._retry_s = 0.0

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Message:
        while not self._ready:
            if self._has_ended():
                raise StopAsyncIteration
            try:
                message = decode(await self._receive())
            except (UnreachableError, RefusedError) as error:
                is_final = isinstance(error, RefusedError) and error.code != "store"
                # Never having got through is more likely a wrong address than a break.
                if is_final or self._latest is None:
                    raise
                await self.aclose()
                return self._note_break(self._latest.t)
            if message is not None:
                self._latest, self._retry_s = message, 0.0
                self._ready += self._ledger.reconcile(message)
        return self._ready.popleft()

    async def aclose(self) -> None:
        """Close the socket."""
        socket, self._socket = self._socket, None
        if socket is not None:
            await socket.close()

    def _has_ended(self) -> bool:
        """Not at `stopped`, which a restart also sends: there, how the socket closes decides."""
        return (
            self._stream is not None
            and isinstance(self._latest, Status)
            and self._latest.state in (SourceState.ENDED, SourceState.FAILED)
        )

    async def _receive(self) -> bytes:
        if self._socket is None:
            await asyncio.sleep(self._retry_s * random.uniform(0.5, 1))
            self._socket = await self._transport.open_socket(
                self._path, self._query | self._ledger.query
            )
        try:
            while True:
                with suppress(TimeoutError):
                    async with asyncio.timeout(SILENCE_S):
                        return await self._socket.recv(decode=False)
                await asyncio.wait_for(await self._socket.ping(), SILENCE_S)
        except (ConnectionClosed, TimeoutError):
            if self._socket.close_code == CloseCode.NORMAL_CLOSURE:
                raise StopAsyncIteration from None
            raise UnreachableError("The connection to the service was lost.") from None

    def _note_break(self, t: float) -> Status:
        self._ledger.lose_connection()
        self._retry_s = next_retry_s(self._retry_s)
        advice = "The service cannot be reached. Trying again."
        return Status(t=t, stream=self._stream, state=SourceState.RECONNECTING, advice=advice)
