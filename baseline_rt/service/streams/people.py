"""Keeps the running streams in step with what is read, deleted and erased of their wearers."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from weakref import WeakValueDictionary

from baseline_rt.errors import NotFoundError
from baseline_rt.service.auth.tokens import PersonTokens
from baseline_rt.service.repository import Repository
from baseline_rt.service.streams.requests import owner_of
from baseline_rt.service.streams.session import Session


class People:
    """`sessions` are those of the running streams, and of those that are being opened."""

    def __init__(
        self, repository: Repository, tokens: PersonTokens, sessions: Iterable[Session]
    ) -> None:
        self._repository, self._tokens, self._sessions = repository, tokens, sessions
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def lock(self, name: str) -> asyncio.Lock:
        """Hold it while giving a person a stream or a token, so that no erase comes between."""
        return self._locks.setdefault(name, asyncio.Lock())

    async def flush_history(self, name: str | None) -> None:
        """Queue the summaries of this person's running streams, or for None of everyone's."""
        for session in self._sessions:
            if name in (None, owner_of(session.request)):
                session.save_summary()

    async def erase(self, name: str) -> None:
        """Erase a person from the store. Their streams go on with no person and no baseline."""
        async with self.lock(name):
            was_wearing = await self._forget(name)
            try:
                await self._erase_stored(name, was_wearing)
            finally:
                await self.release_baseline(None)

    async def delete_baseline(self, name: str, baseline_id: str) -> None:
        """Delete a baseline, and move the streams that used it to the next in line."""
        await self._repository.delete_baseline(name, baseline_id)
        await self.release_baseline(baseline_id)

    async def release_baseline(self, baseline_id: str | None) -> None:
        """Part the streams from a deleted baseline, or for None from any named one that is gone."""
        for session in list(self._sessions):
            await session.release_baseline(baseline_id)

    async def _forget(self, name: str) -> bool:
        """End a person's tokens, and part them from their streams. Gives whether they had any."""
        self._tokens.forget(name)
        theirs = [each for each in self._sessions if owner_of(each.request) == name]
        were_wearing = [await session.forget(name) for session in theirs]
        return any(were_wearing)

    async def _erase_stored(self, name: str, was_wearing: bool) -> None:
        # Someone whose first stream has only just begun is not in the store yet.
        with suppress(*[NotFoundError] if was_wearing else []):
            await self._repository.erase(name)
