"""This replica's own lease in NATS, and which other replicas are renewing theirs."""

import asyncio
import logging
import math
import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import msgspec

from baseline_rt.errors import StoreError
from baseline_rt.service.cluster.broker import LEASE_S, Broker
from baseline_rt.store.errors import UnreachableStoreError

logger = logging.getLogger(__name__)

_RENEW_EVERY_S, _POLL_S = 0.5, 0.02
_MARGIN_S = 0.25  # this replica stops writing that long before another may begin
_GONE = -1


class _Peer(NamedTuple):
    generation: int
    heard_at: float


class Presence:
    """One renewal keeps all of a replica's streams, however many it runs.

    `generation` rises whenever the replica may have missed something: a message, or the loss of a
    stream. Its peers then count it as lost and found again, and so drop what they held for it.
    """

    def __init__(self, broker: Broker) -> None:
        self.id = secrets.token_hex(6)
        self.generation = 0
        self.peers: dict[str, _Peer] = {}
        self.problem: str | None = None
        self.on_found: list[Callable[[str], None]] = []
        self.on_lost: list[Callable[[str], None]] = []
        self._broker = broker
        self._watches: dict[str, asyncio.Task[None]] = {}
        self._silent: dict[str, int] = {}
        self._held_until = self._takes_over_from = -math.inf
        self._revision = 0
        self._renewals: asyncio.Task[None] | None = None
        self._is_due = asyncio.Event()
        broker.listen("present", lambda data: self.hear(*msgspec.msgpack.decode(data)))

    @property
    def is_held(self) -> bool:
        """Whether no other replica can be taking this one's streams."""
        return time.monotonic() < self._held_until and self._broker.is_connected

    async def start(self, is_patient: bool) -> None:
        """Take the lease and keep renewing it, and give the other replicas a moment to answer.

        One that `is_patient` waits until each of them has answered, or has lost its lease.
        """
        await self._broker.connect()
        await self._renew()
        self._renewals = asyncio.create_task(self._keep_renewing())
        others = await self._broker.replicas.keys() - {self.id}
        with suppress(TimeoutError):
            async with asyncio.timeout(2 * LEASE_S if is_patient else _RENEW_EVERY_S):
                await asyncio.gather(*map(self.await_verdict, others))

    async def leave(self) -> None:
        """Give up the lease, so that nobody waits for it to lapse."""
        if self._renewals:
            self._renewals.cancel()
        if not self.is_held:
            return
        self._held_until = -math.inf
        with suppress(StoreError):
            await self._broker.replicas.remove(self.id, self._revision)
            await self._broker.publish("present", msgspec.msgpack.encode((self.id, _GONE)))

    async def await_lease(self, since: float | None = None) -> None:
        """Wait for the renewal that follows a stall; raises `UnreachableStoreError`."""
        deadline = (since or time.monotonic()) + 2 * _RENEW_EVERY_S
        while not self.is_held:
            if self.problem or time.monotonic() > deadline:
                raise UnreachableStoreError("NATS cannot be reached, so this replica has no lease.")
            await asyncio.sleep(_POLL_S)

    async def is_live(self, replica: str) -> bool:
        """Whether a replica holds its lease. After an outage, all have time to renew theirs."""
        if time.monotonic() < self._takes_over_from:
            return True
        return await self._broker.replicas.get(replica) is not None

    async def await_verdict(self, replica: str) -> None:
        """Wait until a lost replica is heard again, or its lease has lapsed."""

        async def watch() -> None:
            try:
                while replica not in self.peers and await self.is_live(replica):  # noqa: ASYNC110
                    await asyncio.sleep(_POLL_S)
            except StoreError:
                pass  # which each caller will now meet for itself
            finally:
                del self._watches[replica]

        if replica not in self._watches:  # one for all of its senders, who ask at once
            self._watches[replica] = asyncio.create_task(watch())
        await asyncio.shield(self._watches[replica])

    def generations_with(self, replica: str) -> tuple[int, int] | None:
        """This replica's generation and a peer's, unless that is lost."""
        peer = self.peers.get(replica)
        return (self.generation, peer.generation) if peer else None

    def hear(self, replica: str, generation: int) -> None:
        """Note a sign of life."""
        known = self.peers.get(replica)
        if replica == self.id or (known and _GONE < generation < known.generation):
            return
        if known and known.generation != generation:
            self._lose(replica)
        if generation == _GONE:
            return
        if self._silent.pop(replica, None) == generation:
            self.begin_generation()  # it does not know that it was given up
        is_new = replica not in self.peers
        self.peers[replica] = _Peer(generation, time.monotonic())
        if is_new:
            self._is_due.set()
            for callback in self.on_found:
                callback(replica)

    def begin_generation(self) -> None:
        """Start afresh with every peer."""
        self.generation += 1
        self._is_due.set()
        for replica, peer in list(self.peers.items()):
            self._lose(replica)
            self.hear(replica, peer.generation)

    async def _keep_renewing(self) -> None:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(_RENEW_EVERY_S):
                    await self._is_due.wait()
            self._is_due.clear()
            try:
                if self.problem or not self._broker.is_connected:
                    await self._reconnect()
                await self._renew()
            except StoreError as error:
                if not self.problem:
                    logger.warning("%s", error)
                self.problem = f"{error} Streams here serve only their local clients meanwhile."
            else:
                self.problem = None
            self._drop_silent_peers()

    async def _reconnect(self) -> None:
        self._held_until = -math.inf
        for replica in list(self.peers):
            self._lose(replica)
        await self._broker.connect()
        self._takes_over_from = time.monotonic() + LEASE_S

    async def _renew(self) -> None:
        asked_at = time.monotonic()
        self._revision = await self._broker.replicas.put(self.id, b"")
        if not self.is_held:
            self.begin_generation()
        self._held_until = asked_at + LEASE_S - _MARGIN_S
        await self._broker.publish("present", msgspec.msgpack.encode((self.id, self.generation)))

    def _drop_silent_peers(self) -> None:
        for replica, peer in list(self.peers.items()):
            if time.monotonic() - peer.heard_at > LEASE_S:
                self._silent[replica] = peer.generation
                self._lose(replica)

    def _lose(self, replica: str) -> None:
        del self.peers[replica]
        for callback in self.on_lost:
            callback(replica)
