"""A stream's messages, over as many connections as it takes."""

import asyncio
import random
from collections import defaultdict
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import get_args

import msgspec
from websockets.exceptions import ConnectionClosed
from websockets.frames import CloseCode

from baseline_rt.client.transport import Transport, UnreachableError
from baseline_rt.errors import ServiceError
from baseline_rt.messages import Drift, DriftState, Message, SourceState, Status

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


class AlertLedger:
    """Makes one stream's alerts come once as raised and once as cleared, across reconnections.

    A new connection repeats the standing alerts, then sends a status. An alert that it has not
    repeated by then ended in the meantime.
    """

    def __init__(self) -> None:
        self._standing: dict[int, Drift] = {}
        self._in_doubt: dict[int, Drift] = {}

    def lose_connection(self) -> None:
        self._in_doubt |= self._standing
        self._standing = {}

    def reconcile(self, message: Message) -> list[Message]:
        """What to deliver in place of `message`."""
        if not isinstance(message, Status | Drift):
            return [message]
        ended: list[Drift] = []
        match message:
            case Status():
                ended, self._in_doubt = list(self._in_doubt.values()), {}
            case Drift(state=DriftState.CLEARED):
                self._standing.pop(message.id, None)
            case Drift(state=DriftState.RAISED):
                self._standing[message.id] = message
                if known := self._in_doubt.pop(message.id, None):
                    # A restarted stream numbers its alerts anew, so the id alone proves nothing.
                    if _substance(known) == _substance(message):
                        return []
                    ended = [known]
        cleared = {"state": DriftState.CLEARED, "t": message.t, "timestamp": message.timestamp}
        return [*(msgspec.structs.replace(alert, **cleared) for alert in ended), message]


def _substance(alert: Drift) -> object:
    return alert.cause, alert.channels, alert.compensated


async def receive(transport: Transport, path: str) -> AsyncGenerator[Message, None]:
    """One connection's messages. Raises `UnreachableError` unless the service ends it in order."""
    async with await transport.open_socket(path) as socket:
        try:
            while True:
                try:
                    async with asyncio.timeout(SILENCE_S):
                        data = await socket.recv(decode=False)
                except TimeoutError:
                    await asyncio.wait_for(await socket.ping(), SILENCE_S)
                else:
                    if (message := decode(data)) is not None:
                        yield message
        except (ConnectionClosed, TimeoutError):
            if socket.close_code != CloseCode.NORMAL_CLOSURE:
                raise UnreachableError("The connection to the service was lost.") from None


async def follow(
    transport: Transport, path: str, stream: str | None
) -> AsyncGenerator[Message, None]:
    """Like `receive`, but a connection that has once worked is made again for as long as needed."""
    ledgers: dict[str | None, AlertLedger] = defaultdict(AlertLedger)
    latest: Message | None = None
    retry_s = FIRST_RETRY_S
    while True:
        try:
            async with aclosing(receive(transport, path)) as messages:
                async for latest in messages:
                    retry_s = FIRST_RETRY_S
                    for message in ledgers[latest.stream].reconcile(latest):
                        yield message
            return
        except UnreachableError:
            if latest is None:
                raise
        for ledger in ledgers.values():
            ledger.lose_connection()
        advice = "The service cannot be reached. Trying again."
        yield Status(t=latest.t, stream=stream, state=SourceState.RECONNECTING, advice=advice)
        await asyncio.sleep(retry_s * random.uniform(0.5, 1))
        retry_s = min(2 * retry_s, LONGEST_RETRY_S)
