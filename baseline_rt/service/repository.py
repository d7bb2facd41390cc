"""Where the service's data is stored. Routes and streams reach the store only through this."""

import asyncio
import secrets
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from baseline_rt.api import Imported, StreamRequest
from baseline_rt.engine.baseline.model import Baseline
from baseline_rt.recordings.journal import SUFFIX
from baseline_rt.service.selection import Selection, named_baseline, select_baseline
from baseline_rt.service.store_writer import Arguments, Result, StoreWriter
from baseline_rt.sources.layout import Layout
from baseline_rt.store.archive import Archive, export_person
from baseline_rt.store.faults import plain_faults
from baseline_rt.store.history import History, history, list_baselines
from baseline_rt.store.records import BaselineInfo, Delivery, PersonInfo, SavedStream
from baseline_rt.store.store import Store
from baseline_rt.store.tokens import StoredToken
from baseline_rt.store.writes import SaveBaseline


class Repository:
    """The store, for use on the event loop. People are given by name, and None is `anonymous`."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.person, self.check_recordable = store.person, store.check_recordable
        self.writer = StoreWriter(store)

    # For streams. These do not wait behind queued writes, which nothing announced depends on.

    async def select_baseline(
        self, request: StreamRequest, layout: Layout, previous_id: str | None = None
    ) -> Selection:
        """The baseline that a stream takes."""
        return await self.writer.call(select_baseline, self._store, request, layout, previous_id)

    async def named_baseline(self, request: StreamRequest, baseline_id: str) -> Baseline:
        """A baseline by its id, if it agrees with the request."""
        return await self.writer.call(named_baseline, self._store, request, baseline_id)

    async def new_recording_path(self, name: str | None, wanted: str | None = None) -> Path:
        """A path in the person's folder, where export and erase will find the file.

        It has the `wanted` file name, if that is free.
        """
        folder = await self.writer.call(self._store.recordings_folder, self.person(name))
        if wanted and not await asyncio.to_thread((folder / wanted).exists):
            return folder / wanted
        return folder / f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(4)}{SUFFIX}"

    # These see every write that was queued before them.

    async def has_baseline(self, baseline_id: str, owner: str | None) -> bool:
        """Whether a baseline is stored under this name, or for None under any."""
        person = None if owner is None else self.person(owner)
        return await self._after_writes(self._store.has_baseline, baseline_id, person)

    async def recent_baselines(
        self, name: str, device: str, like: Baseline, limit: int
    ) -> list[Baseline]:
        """The person's latest baselines that can be compared with `like`."""
        wanted = self.person(name), device, like.key, like.condition, limit
        return await self._after_writes(self._store.recent_baselines, *wanted)

    async def holders(self) -> dict[str, str | None]:
        """Every saved stream's id, and in a cluster the lease that last held it."""
        return await self._after_writes(self._store.holders)

    async def streams_of(self, name: str, borrowers: bool = False) -> list[str]:
        """The ids of a person's saved streams, and if asked of those that use their baselines."""
        return await self._after_writes(self._store.streams_of, self.person(name), borrowers)

    async def saved_stream(self, stream_id: str) -> SavedStream | None:
        """What brings back one persistent stream."""
        return await self._after_writes(self._store.saved_stream, stream_id)

    async def tokens(self, name: str | None = None) -> list[StoredToken]:
        """A person's tokens, or for None everyone's."""
        return await self._after_writes(self._store.tokens, self.person(name) if name else None)

    async def tally_tokens(self) -> tuple[int, float | None]:
        """How many tokens there are, and when the last was made."""
        return await self._after_writes(self._store.tally_tokens)

    async def oldest_delivery(self) -> Delivery | None:
        """The first in the webhook's outbox."""
        return await self._after_writes(self._store.oldest_delivery)

    async def people(self) -> list[PersonInfo]:
        """Everyone of whom something is stored."""
        return await self._after_writes(self._store.people)

    async def history(self, name: str, since: float) -> History:
        """A person's baselines and streams from a Unix time on."""
        return await self._after_writes(history, self._store, self.person(name), since)

    async def baselines(self, name: str) -> list[BaselineInfo]:
        """A person's baselines, without their windows."""
        return await self._after_writes(list_baselines, self._store, self.person(name))

    async def baseline_file(self, name: str, baseline_id: str) -> bytes:
        """One of a person's baselines, as `Baseline.save` writes it."""
        return await self._after_writes(self._store.baseline_file, baseline_id, self.person(name))

    async def delete_baseline(self, name: str, baseline_id: str) -> None:
        """Delete one of a person's baselines."""
        await self._after_writes(self._store.delete_baseline, self.person(name), baseline_id)

    async def erase(self, name: str) -> None:
        """Remove every byte of a person."""
        await self._after_writes(self._store.erase, self.person(name))

    async def finish_erasures(self) -> None:
        """Delete the recordings of those whom another replica has erased."""
        await self._after_writes(self._store.finish_erasures)

    async def import_baseline(self, name: str, device: str, file: IO[bytes]) -> BaselineInfo:
        """Store a baseline's file as the person's latest."""

        def save() -> BaselineInfo:
            write = SaveBaseline(self.person(name), device, Baseline.from_bytes(file.read()))
            self._store.write([write])
            return write.info()

        return await self._after_writes(save)

    # These have threads of their own, so that copying recordings never holds up a save.

    async def export(self, name: str) -> Iterator[bytes]:
        """A person's export, in chunks."""
        await self.writer.settle()
        return await asyncio.to_thread(export_person, self._store, self.person(name))

    async def import_archive(self, name: str, file: IO[bytes]) -> Imported:
        """Add an export's contents to a person."""
        person = self.person(name)
        return await asyncio.to_thread(lambda: Archive(file).import_into(self._store, person))

    @contextmanager
    def scratch_file(self) -> Iterator[IO[bytes]]:
        """A nameless file in the data folder, which even a kill does not leave behind."""
        with (
            plain_faults(self._store.folder.store_file),
            tempfile.TemporaryFile(dir=self._store.folder.path) as file,
        ):
            yield file

    async def _after_writes(
        self, function: Callable[[*Arguments], Result], *args: *Arguments
    ) -> Result:
        await self.writer.settle()
        return await self.writer.call(function, *args)
