"""Makes what is done to a person's tokens and data hold on every replica."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from baseline_rt.errors import StoreError
from baseline_rt.service.cluster import wire
from baseline_rt.service.cluster.channel import Channel
from baseline_rt.service.cluster.leased_writer import LeasedWriter
from baseline_rt.service.cluster.leases import HeldElsewhereError
from baseline_rt.service.cluster.presence import Presence
from baseline_rt.service.streams.manager import StreamManager
from baseline_rt.service.streams.people import People
from baseline_rt.service.streams.requests import owner_of

_LONGEST_ERASE_S = 15.0


class _Erasure(NamedTuple):
    has_lock: asyncio.Event
    is_over: asyncio.Event


class SharedPeople(People):
    """A replica that does not answer cannot undo an erase, which takes its right to the row."""

    def __init__(
        self,
        manager: StreamManager,
        presence: Presence,
        channel: Channel,
        writers: Mapping[str, LeasedWriter],
    ) -> None:
        super().__init__(manager.repository, manager.tokens, manager.sessions)
        self._manager, self._channel, self._writers = manager, channel, writers
        self._presence = presence
        self._erasures: dict[str, _Erasure] = {}
        manager.tokens.on_change = self._spread_tokens
        channel.handle(wire.LoadTokens, lambda _, request: manager.tokens.load(request.person))
        channel.handle(wire.FlushHistory, self._flush_here)
        channel.handle(wire.Forget, self._forget_here)
        channel.handle(wire.Erased, self._after_erase)
        channel.handle(wire.BaselineDeleted, self._after_deletion)

    async def flush_history(self, name: str | None) -> None:
        await self._channel.ask_all(wire.FlushHistory(name), type(None))

    async def erase(self, name: str) -> None:
        await self._check_servers(name)
        try:
            were_wearing = await self._channel.ask_all(wire.Forget(name), bool)
            stream_ids = await self._repository.streams_of(name, borrowers=True)
            await self._erase_stored(name, any(were_wearing))
        finally:
            await self._channel.ask_all(wire.Erased(name), type(None))
        await self._scrub(stream_ids)

    async def delete_baseline(self, name: str, baseline_id: str) -> None:
        await self._check_servers(name)
        stream_ids = await self._repository.streams_of(name, borrowers=True)
        await self._repository.delete_baseline(name, baseline_id)
        await self._channel.ask_all(wire.BaselineDeleted(baseline_id), type(None))
        await self._scrub(stream_ids)

    async def _check_servers(self, name: str) -> None:
        """Begin nothing that would stop halfway, with the rows gone and the snapshots kept."""
        await self._presence.await_lease()
        await self._repository.streams_of(name)

    async def _scrub(self, stream_ids: list[str]) -> None:
        """Claiming a stream that no replica runs cuts its snapshot down to what its row allows."""
        for stream_id in stream_ids:
            with suppress(HeldElsewhereError):
                async with self._manager.holding(stream_id):
                    pass

    async def _spread_tokens(self, name: str) -> None:
        with suppress(StoreError):  # each replica also looks for changes every second
            await self._channel.ask_all(wire.LoadTokens(name), type(None))

    async def _flush_here(self, _: str, request: wire.FlushHistory) -> None:
        await super().flush_history(request.person)
        await self._settle()

    async def _forget_here(self, _: str, request: wire.Forget) -> bool:
        if (erasure := self._erasures.get(request.person)) is None:
            erasure = self._erasures[request.person] = _Erasure(asyncio.Event(), asyncio.Event())
            self._channel.spawn(self._hold_lock(request.person, erasure))
        await erasure.has_lock.wait()
        was_wearing = await self._forget(request.person)
        for writer in self._writers.values():
            writer.drop_backlog_of(request.person)
        await self._settle()
        return was_wearing

    async def _hold_lock(self, name: str, erasure: _Erasure) -> None:
        async with self.lock(name):
            erasure.has_lock.set()
            with suppress(TimeoutError):  # the replica that began the erase may be killed
                await asyncio.wait_for(erasure.is_over.wait(), _LONGEST_ERASE_S)
            del self._erasures[name]

    async def _after_erase(self, _: str, request: wire.Erased) -> None:
        if erasure := self._erasures.get(request.person):
            erasure.is_over.set()
        for stream in list(self._manager.streams.values()):  # if `Forget` did not come through
            writer = self._writers.get(stream.id)
            if writer and owner_of(stream.session.request) == request.person:
                await writer.verify()
        await self._tokens.load(request.person)
        await self.release_baseline(None)
        await self._repository.finish_erasures()
        await self._settle()

    async def _after_deletion(self, _: str, request: wire.BaselineDeleted) -> None:
        await self.release_baseline(request.id)
        await self._settle()

    async def _settle(self) -> None:
        for writer in list(self._writers.values()):
            await writer.settle()
