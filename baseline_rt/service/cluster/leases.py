"""Which replica runs each stream. NATS holds the answer, under the stream's id."""

import secrets
from collections.abc import Awaitable, Callable
from typing import TypeAlias

import msgspec

from baseline_rt.errors import ConflictError
from baseline_rt.service.cluster.broker import Broker, Bucket
from baseline_rt.service.cluster.presence import Presence
from baseline_rt.store.errors import LeaseLostError

HolderCheck: TypeAlias = Callable[[], Awaitable[None]]


class HeldElsewhereError(ConflictError):
    """Another replica has the lease."""

    def __init__(self) -> None:
        super().__init__("Another replica runs a stream with this id. Stop that one first.")


def replica_of(holder: str) -> str:
    """The replica in a lease's name."""
    return holder.partition(".")[0]


class HeldKey:
    """A key that only the holder of one lease can write, until another lease has written it.

    If the key has vanished, `check_holder` raises unless the lease still stands.
    """

    def __init__(
        self, bucket: Bucket, key: str, holder: str, check_holder: HolderCheck | None
    ) -> None:
        self.holder = holder
        self._bucket, self._key, self._check_holder = bucket, key, check_holder
        self._revision = 0

    async def read(self) -> tuple[str | None, bytes]:
        """Who wrote the key, and what. The next write replaces exactly this."""
        holder, data, self._revision = await _read(self._bucket, self._key)
        return holder, data

    async def write(self, data: bytes = b"", successor: str | None = None) -> None:
        """Write the key, or pass it on to a `successor`; raises `LeaseLostError`."""
        value = msgspec.msgpack.encode((successor or self.holder, data))
        while (revision := await self._bucket.swap(self._key, value, self._revision)) is None:
            holder, _, revision = await _read(self._bucket, self._key)
            if holder not in (None, self.holder):  # a write that timed out may have arrived
                raise LeaseLostError
            if holder is None and self._check_holder:
                await self._check_holder()
            self._revision = revision
        self._revision = revision

    async def remove(self) -> None:
        """Remove the key, unless another lease has written it."""
        if self._revision:
            await self._bucket.remove(self._key, self._revision)


class Lease:
    """One replica's right to one key. It lasts for as long as that replica's own lease does."""

    def __init__(
        self,
        broker: Broker,
        presence: Presence,
        key: str,
        check_holder: HolderCheck | None = None,
    ) -> None:
        self.name = f"{presence.id}.{secrets.token_hex(4)}"
        self._key = HeldKey(broker.leases, key, self.name, check_holder)
        self._presence = presence
        self._generation: int | None = None

    @property
    def is_valid(self) -> bool:
        """Whether it stands. After any doubt, it does only once `renew` has succeeded."""
        return self._presence.is_held and self._generation == self._presence.generation

    async def claim(self) -> None:
        """Take the lease, unless a live replica has it; raises `HeldElsewhereError`."""
        holder, _ = await self._key.read()
        if await _other_live_replica(self._presence, holder):
            raise HeldElsewhereError
        try:
            await self.renew()
        except LeaseLostError:
            raise HeldElsewhereError from None

    async def renew(self) -> None:
        """Write the lease anew, which fails a claim that is under way; raises `LeaseLostError`."""
        generation, self._generation = self._presence.generation, None
        await self._key.write()
        self._generation = generation

    async def release(self, successor: str | None = None) -> None:
        """End the lease, or keep it for that replica to claim."""
        self._generation = None
        await (self._key.write(successor=successor) if successor else self._key.remove())


async def other_holder(broker: Broker, presence: Presence, key: str) -> str | None:
    """The live replica that has a lease, unless it is this one."""
    holder, *_ = await _read(broker.leases, key)
    return await _other_live_replica(presence, holder)


async def _other_live_replica(presence: Presence, holder: str | None) -> str | None:
    if holder is None or (replica := replica_of(holder)) == presence.id:
        return None
    return replica if await presence.is_live(replica) else None


async def _read(bucket: Bucket, key: str) -> tuple[str | None, bytes, int]:
    if (entry := await bucket.get(key)) is None:
        return None, b"", 0
    return *msgspec.msgpack.decode(entry.value, type=tuple[str, bytes]), entry.revision
