"""Finds the replica that runs a stream, and has one run it if none does.

Nothing chooses a replica: a stream runs where it was opened, where its sender is, or else where it
was first asked for after its replica was lost.
"""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

from baseline_rt.api import STREAM_ID_PATTERN, StreamRequest
from baseline_rt.errors import ConflictError, NotFoundError, StoreError
from baseline_rt.profiles import plain
from baseline_rt.service.auth.principal import Principal
from baseline_rt.service.cluster.broker import LEASE_S, Broker
from baseline_rt.service.cluster.channel import PeerLostError
from baseline_rt.service.cluster.leases import other_holder
from baseline_rt.service.cluster.presence import Presence
from baseline_rt.service.streams.manager import StreamManager
from baseline_rt.store.records import SavedStream

Result = TypeVar("Result")

_PATIENCE_S = 2.5 * LEASE_S
_RETRY_S = 0.05


def outlives_replica(request: StreamRequest) -> bool:
    """Whether a stream goes on once its replica has ended."""
    return request.persistent or plain(request.device) == "push"


def absent_headset(saved: SavedStream, machine: str) -> str | None:
    """Why a stream cannot run on this machine, if it cannot."""
    routes = {plain(saved.request["device"]), saved.request.get("via")}
    if saved.machine == machine or routes & {"push", "simulator"}:
        return None
    return f"Its headset is on the machine {saved.machine}. Start a replica there, or DELETE it."


class Placement:
    """Where each stream is, as seen from this replica."""

    def __init__(self, manager: StreamManager, broker: Broker, presence: Presence) -> None:
        self._manager, self._broker, self._presence = manager, broker, presence
        self.is_closing = False
        """Whether this replica takes no more streams."""

    async def locate(self, stream_id: str) -> str:
        """The replica that runs a stream, or this one if there is no such stream."""
        manager, here = self._manager, self._presence.id
        while re.fullmatch(STREAM_ID_PATTERN, stream_id):
            async with manager.stream_lock(stream_id):  # it may be arriving or leaving
                if stream_id in manager.streams:
                    break
            if holder := await other_holder(self._broker, self._presence, stream_id):
                return holder
            saved = await manager.repository.saved_stream(stream_id)
            if saved is None or self.is_closing:
                manager.unrestored.pop(stream_id, None)
                break
            # Its replica may only be cut off. One that has no holder is claimed once, for an erase.
            absence = absent_headset(saved, manager.options.machine)
            if absence and (saved.holder or stream_id in manager.unrestored):
                manager.unrestored[stream_id] = absence
                break
            await manager.try_restore(stream_id)
            if stream_id in manager.unrestored:
                break
        return here

    async def await_holder(self, stream_id: str) -> None:
        """Wait until a stream that is moving, or whose replica was lost, runs again."""

        async def check(replica: str) -> None:
            if replica != self._presence.id and replica not in self._presence.peers:
                raise PeerLostError

        await self.at_holder(stream_id, check)

    async def at_saved(
        self, stream_id: str, principal: Principal, act: Callable[[str], Awaitable[Result]]
    ) -> Result:
        """`at_holder`, but a stream that is saved is never called gone, since clients then stop."""
        try:
            return await self.at_holder(stream_id, act)
        except NotFoundError:
            saved = await self._manager.repository.saved_stream(stream_id)
            if saved is None or not principal.may_see(saved.request["person"]):
                raise
        cause = self._manager.unrestored.get(stream_id) or "Try again."
        raise StoreError(f"No replica runs this stream at present. {cause}")

    async def at_holder(
        self, stream_id: str, act: Callable[[str], Awaitable[Result]], may_repeat: bool = True
    ) -> Result:
        """Call `act` with the stream's replica, and again if the stream has gone elsewhere.

        If that replica is lost, this waits for its lease to lapse. An act that it may have carried
        out is put to the same replica again only if it `may_repeat`.
        """
        deadline, holder = time.monotonic() + _PATIENCE_S, await self.locate(stream_id)
        while True:
            asked, was_heard = holder, holder in self._presence.peers
            try:
                return await act(asked)
            except (NotFoundError, ConflictError):
                holder = await self.locate(stream_id)
                if holder == asked or time.monotonic() > deadline:
                    raise
            except PeerLostError:
                while time.monotonic() < deadline:
                    await asyncio.sleep(_RETRY_S)
                    with suppress(TimeoutError):
                        async with asyncio.timeout(deadline - time.monotonic()):
                            await self._presence.await_verdict(asked)
                    holder = await self.locate(stream_id)
                    if holder != asked or may_repeat or not was_heard:
                        break
                else:
                    raise
