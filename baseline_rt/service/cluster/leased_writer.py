"""Stores one stream's writes under its lease: rows in PostgreSQL, and snapshots in NATS.

A replica can be paused between checking its lease and writing. So each transaction also checks the
row's `holder`, and each snapshot replaces only the one before it. A successor changes both first.
"""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from baseline_rt.errors import StoreError
from baseline_rt.service.cluster.broker import Broker
from baseline_rt.service.cluster.leases import HeldKey, Lease
from baseline_rt.service.cluster.presence import Presence
from baseline_rt.service.repository import Repository
from baseline_rt.store.errors import LateSnapshotError, LeaseLostError
from baseline_rt.store.records import SavedStream
from baseline_rt.store.writes import (
    CheckHolder,
    ForgetStream,
    HoldStream,
    QueueDelivery,
    SaveBaseline,
    SaveStream,
    Write,
)

_MAX_BACKLOG = 1000


class LeasedWriter:
    """A `StreamWriter` that saves every stream, since any replica may have to go on with it."""

    saves_every_stream = True

    def __init__(
        self,
        stream_id: str,
        broker: Broker,
        presence: Presence,
        repository: Repository,
        machine: str,
        on_lost: Callable[["LeasedWriter"], None],
    ) -> None:
        self.stream_id = stream_id
        self.lease = Lease(broker, presence, stream_id, self.check_holder)
        self.is_behind = False
        """Whether the last write failed."""
        self.is_lost = self.is_stopping = False
        self.claimed: SavedStream | None = None
        """The row and the snapshot, as `claim` found them."""
        self._broker, self._presence, self._repository = broker, presence, repository
        self._machine, self._on_lost = machine, on_lost
        self._snapshot = HeldKey(broker.snapshots, stream_id, self.lease.name, self.check_holder)
        self._is_claimed = False
        self._row: SavedStream | None = None
        self._backlog: deque[Write] = deque(maxlen=_MAX_BACKLOG)
        self._last: asyncio.Task[StoreError | None] | None = None

    async def claim(self) -> None:
        """Take the stream from a replica that has lost it, or from none."""
        await self._presence.await_lease()
        await self.lease.claim()
        self._is_claimed = True
        await self._repository.writer.write(HoldStream(self.stream_id, self.lease.name))
        self._row = await self._repository.saved_stream(self.stream_id)
        for is_last_try in False, True:  # the last holder may be writing once more
            _, data = await self._snapshot.read()
            self.claimed = _fitted(data, self._row)
            with suppress(*[] if is_last_try else [LeaseLostError]):
                await self._snapshot.write(_encoded(self.claimed) if data else b"")
                break
        await self.lease.renew()  # this replica may itself have been paused meanwhile

    async def release(self, successor: str | None = None) -> None:
        """Finish the writes, and end the lease. If that fails, it is claimed here when needed."""
        await self.settle()
        if not self._is_claimed:
            return
        with suppress(StoreError):
            if self._row is None:
                await self._snapshot.remove()
            elif successor is None:
                await self._commit([HoldStream(self.stream_id, None)])
        with suppress(StoreError):
            await self.lease.release(successor)

    def may_record(self) -> bool:
        """Whether the stream's recording may be written to. Any thread may ask."""
        return not self.is_lost and (self.lease.is_valid or self.is_stopping)

    def write_later(self, *writes: Write) -> asyncio.Future[StoreError | None]:
        """Queue writes that succeed or fail together. The outcome need not be awaited."""
        if not writes:
            return self._repository.writer.write_later()
        self._last = asyncio.create_task(self._attempt(self._last, writes, time.monotonic()))
        return asyncio.shield(self._last)

    async def write(self, *writes: Write) -> None:
        """Return once these and all earlier writes are stored; raises `StoreError`."""
        if error := await self.write_later(*writes):
            raise error

    async def settle(self) -> None:
        """Wait until every write queued so far has succeeded or failed."""
        if self._last:
            await asyncio.wait([self._last])

    async def verify(self) -> None:
        """Find out now whether the stream has been taken, or its wearer erased."""
        await self.write_later(CheckHolder(self.stream_id, self.lease.name, has_row=False))

    async def check_holder(self) -> None:
        """Raise `LeaseLostError` if the row has another holder."""
        await self._commit([])

    def drop_backlog_of(self, name: str) -> None:
        """Never store what is held of a person who is being erased."""
        kept = [each for each in self._backlog if not each.person or each.person.name != name]
        self._backlog = deque(kept, _MAX_BACKLOG)

    async def _attempt(
        self,
        previous: asyncio.Task[StoreError | None] | None,
        writes: Sequence[Write],
        queued_at: float,
    ) -> StoreError | None:
        if previous and not previous.done():
            await asyncio.wait([previous])
        self._backlog += filter(_is_owed, writes)
        try:
            await self._await_lease(queued_at)
            await self._store([each for each in writes if not _is_owed(each)])
        except StoreError as error:
            self.is_behind = True
            if not self.is_lost and LeaseLostError in (type(error), type(error.__cause__)):
                self.is_lost = True
                self._on_lost(self)
            return error
        self.is_behind = False
        return None

    async def _await_lease(self, since: float) -> None:
        if self.is_lost:
            raise LeaseLostError
        await self._presence.await_lease(since)
        if not self.lease.is_valid:
            await self.lease.renew()

    async def _store(self, writes: list[Write]) -> None:
        row, snapshot, rest = self._row, None, list(self._backlog)
        for write in writes:
            if isinstance(write, SaveStream):
                row, snapshot = self._split(write.stream)
                rest += [SaveStream(write.person, row)] if row != self._row else []
                continue
            if isinstance(write, ForgetStream):
                row = None
                await self._snapshot.write()  # emptied first, since an erase finds it by its row
            rest.append(write)
        if rest:
            await self._commit(rest)
            self._row = row
            self._backlog.clear()
        if snapshot is not None:
            try:
                await self._snapshot.write(snapshot)
            except StoreError as error:
                raise LateSnapshotError(str(error)) from error

    def _split(self, stream: SavedStream) -> tuple[SavedStream, bytes]:
        """The row and the snapshot. One that is too long for NATS stays in the row."""
        row = replace(stream, holder=self.lease.name, machine=self._machine)
        if len(snapshot := _encoded(stream)) > self._broker.max_bytes:
            return row, b""
        return replace(row, state=None, progress=None), snapshot

    async def _commit(self, writes: list[Write]) -> None:
        check = CheckHolder(self.stream_id, self.lease.name, has_row=self._row is not None)
        await self._repository.writer.write(check, *writes)


def _is_owed(write: Write) -> bool:
    """What is announced even if it cannot be stored, and so must be stored later."""
    is_passive = isinstance(write, SaveBaseline) and write.baseline.kind == "passive"
    return is_passive or isinstance(write, QueueDelivery)


def _encoded(stream: SavedStream | None) -> bytes:
    return msgspec.msgpack.encode(stream) if stream else b""


def _fitted(data: bytes, row: SavedStream | None) -> SavedStream | None:
    """The row with as much of a snapshot as belongs to its wearer and its baseline."""
    if row is None or not data:
        return row
    snapshot = msgspec.msgpack.decode(data, type=SavedStream)
    if len({(each.request["person"], each.wearer_erased) for each in (snapshot, row)}) > 1:
        return row
    state = snapshot.state if snapshot.baseline_id == row.baseline_id else None
    return replace(row, state=state, progress=snapshot.progress)
