"""Opens, finds and stops streams, and keeps them in step with erasures and deletions."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import AsyncExitStack, ExitStack, suppress
from functools import partial
from typing import NamedTuple
from weakref import WeakSet, WeakValueDictionary

from baseline_rt.api import StreamChange, StreamRequest
from baseline_rt.engine.recording import Recording
from baseline_rt.errors import ConflictError, LimitError, NotFoundError
from baseline_rt.service.auth import policy
from baseline_rt.service.auth.principal import OWNER, Principal
from baseline_rt.service.auth.tokens import PersonTokens
from baseline_rt.service.bus import EventBus, Topic
from baseline_rt.service.limits import FITS_AT_ONCE, FITS_PER_S, MAX_STREAMS_PER_PERSON, TokenBucket
from baseline_rt.service.options import ServiceOptions
from baseline_rt.service.outputs.output import check_allowed
from baseline_rt.service.repository import Repository
from baseline_rt.service.streams.announcer import Announcer
from baseline_rt.service.streams.capacity import Capacity
from baseline_rt.service.streams.checkpoint import Checkpoint
from baseline_rt.service.streams.cloud import CloudWorker
from baseline_rt.service.streams.publisher import Publisher
from baseline_rt.service.streams.requests import check_repeated, normalised, owner_of
from baseline_rt.service.streams.session import Session
from baseline_rt.service.streams.stream import Stream
from baseline_rt.service.webhook import Webhook
from baseline_rt.sources import threads
from baseline_rt.sources.discovery import Discovery, discover
from baseline_rt.sources.link import Link
from baseline_rt.sources.supervisor import Supervisor
from baseline_rt.store.records import SavedStream
from baseline_rt.store.writes import ForgetStream

logger = logging.getLogger(__name__)


class ReplayRequest(NamedTuple):
    """A recording to play as a stream. Only the operator can ask for one."""

    recording: Recording
    speed: float
    loop: bool


class StreamManager:
    """Streams belong to it, not to a connection. Use it from one event loop.

    Locks are taken in one order: a stream's id, a person, a session. A person's lock is held while
    a stream is given to them and while they are erased, so the two never overlap.
    """

    def __init__(
        self, repository: Repository, options: ServiceOptions, webhook: Webhook | None = None
    ) -> None:
        self.repository, self.options, self.webhook = repository, options, webhook
        self.tokens = PersonTokens(repository)
        self.bus = EventBus()
        self.supervisor = Supervisor(filter(None, [options.address, *options.serial_port]))
        self.capacity = Capacity(options)
        self.clouds = CloudWorker()
        self.streams: dict[str, Stream] = {}
        self.unrestored: dict[str, str] = {}
        """Why each persistent stream that has not come back yet could not be opened."""
        self._sessions: WeakSet[Session] = WeakSet()  # those that are being opened too
        self._locks: WeakValueDictionary[tuple[str, str], asyncio.Lock] = WeakValueDictionary()
        self._fits = TokenBucket(FITS_PER_S, FITS_AT_ONCE)
        self._search: asyncio.Task[Discovery] | None = None
        self._reservations: dict[str, ExitStack] = {}

    def stream(self, stream_id: str, principal: Principal) -> Stream:
        """The stream with this id; raises `NotFoundError`, also for one that is someone else's."""
        stream = self.streams.get(stream_id)
        if stream and principal.may_see(stream.session.request.person):
            return stream
        raise NotFoundError(f"No stream has the id {stream_id!r:.80}. GET /v1/streams lists them.")

    def visible(self, principal: Principal) -> list[Stream]:
        """The streams that a caller may see."""
        streams = self.streams.values()
        return [each for each in streams if principal.may_see(each.session.request.person)]

    async def open(
        self,
        stream_id: str,
        request: StreamRequest,
        principal: Principal = OWNER,
        replay: ReplayRequest | None = None,
    ) -> tuple[Stream, bool]:
        """The stream that this request describes, and whether it is new."""
        request = normalised(await policy.permitted_request(request, principal, self.repository))
        async with self._lock("stream", stream_id):
            stream = self.streams.get(stream_id)
            wearer = stream.session.request.person if stream else None
            if (stream or stream_id in self.unrestored) and not principal.may_see(wearer):
                raise ConflictError("This id is taken. Choose another.")
            if stream and not stream.is_over:
                check_repeated(request, stream.first_request, stream.session.request)
                return stream, False
            if stream:
                await self._remove(stream, principal)
            supervisor = self.supervisor
            open_link = (lambda _: supervisor.replay(*replay)) if replay else supervisor.open
            async with self.person_lock(owner_of(request)):
                if not principal.is_owner:
                    self._check_quota(principal)
                return await self._add(stream_id, request, open_link), True

    async def restore(self, stream_id: str) -> None:
        """Bring back a persistent stream, unless it has been replaced or deleted meanwhile."""
        async with self._lock("stream", stream_id):
            while stream_id in self.unrestored:
                if (saved := await self.repository.saved_stream(stream_id)) is None:
                    del self.unrestored[stream_id]
                    return
                request = normalised(StreamRequest.model_validate(saved.request))
                async with self.person_lock(owner_of(request)):
                    # Its person may have been erased since it was read.
                    if saved == await self.repository.saved_stream(stream_id):
                        await self._add(stream_id, request, self.supervisor.open, saved)

    async def change(
        self, stream: Stream, change: StreamChange, principal: Principal = OWNER
    ) -> None:
        """Apply a `PATCH`."""
        await policy.check_change(change, principal, self.repository)
        async with AsyncExitStack() as locks:
            if "person" in change.model_fields_set:
                name = self.repository.person(change.person).name
                await locks.enter_async_context(self.person_lock(name))
            await stream.session.change(change, principal)

    async def stop(self, stream_id: str, principal: Principal) -> None:
        """Stop a stream for good, even a persistent one that has not come back yet."""
        async with self._lock("stream", stream_id):
            if stream_id in self.unrestored and principal.is_owner:
                await self.repository.writer.write(ForgetStream(stream_id))
                del self.unrestored[stream_id]
            else:
                await self._remove(self.stream(stream_id, principal), principal)

    async def close(self) -> None:
        """Stop every stream, leaving the persistent ones to come back."""
        self.repository.writer.hurry()
        self.clouds.close()
        stops = (stream.stop() for stream in self.streams.values())
        for error in filter(None, await asyncio.gather(*stops, return_exceptions=True)):
            logger.error("A stream did not stop cleanly", exc_info=error)
        await self.supervisor.close()
        await self.repository.writer.close()

    async def discover(self) -> Discovery:
        """What is in reach. Requests that come during a search share its result."""
        if self._search is None or self._search.done():
            self._search = asyncio.create_task(
                threads.call(partial(discover, self.supervisor.serial_ports))
            )
        return await asyncio.shield(self._search)

    def person_lock(self, name: str) -> asyncio.Lock:
        """Hold it while giving a person a stream or a token, so that no erase comes between."""
        return self._lock("person", name)

    def flush_history(self, name: str | None) -> None:
        """Queue the summaries of this person's running streams, or for None of everyone's."""
        for stream in self.streams.values():
            if name in (None, owner_of(stream.session.request)):
                stream.session.save_summary()

    async def erase_person(self, name: str) -> None:
        """Erase a person from the store. Their streams go on with no person and no baseline."""
        async with self.person_lock(name):
            self.tokens.forget(name)
            theirs = [each for each in self._sessions if owner_of(each.request) == name]
            were_wearing = [await session.forget(name) for session in theirs]
            try:
                # Someone whose first stream has only just begun is not in the store yet.
                with suppress(*[NotFoundError] if any(were_wearing) else []):
                    await self.repository.erase(name)
            finally:
                await self._release_baseline(None)

    async def delete_baseline(self, name: str, baseline_id: str) -> None:
        """Delete a baseline, and move the streams that used it to the next in line."""
        await self.repository.delete_baseline(name, baseline_id)
        await self._release_baseline(baseline_id)

    async def _release_baseline(self, baseline_id: str | None) -> None:
        for session in list(self._sessions):
            await session.release_baseline(baseline_id)

    def _check_quota(self, principal: Principal) -> None:
        self.tokens.check(principal)  # the person may have been erased while the request waited
        if len(self.visible(principal)) >= MAX_STREAMS_PER_PERSON:
            raise LimitError(f"A person has at most {MAX_STREAMS_PER_PERSON} streams. Stop one.")

    def _lock(self, kind: str, name: str) -> asyncio.Lock:
        return self._locks.setdefault((kind, name), asyncio.Lock())

    async def _add(
        self,
        stream_id: str,
        request: StreamRequest,
        open_link: Callable[[StreamRequest], Link],
        saved: SavedStream | None = None,
    ) -> Stream:
        check_allowed(request.outputs, self.options)
        repository = self.repository
        if saved and request.baseline and not await repository.has_baseline(request.baseline, None):
            request = request.model_copy(update={"baseline": None})
        async with AsyncExitStack() as on_failure:
            reservation = on_failure.enter_context(self.capacity.reserve(request))
            topic = Topic(stream_id, request.person)
            publisher = Publisher(Announcer(self.bus, topic), repository.writer, self.webhook)
            checkpoint = Checkpoint(topic, repository, saved)
            session = Session(request, checkpoint, repository, publisher, self._fits)
            stream = Stream(open_link(request), session)
            on_failure.push_async_callback(self._stop, stream)
            self._sessions.add(session)
            await stream.open()
            if request.baseline and session.engine is None:
                # An unknown baseline is refused now, a mismatch once the channels are known.
                await repository.named_baseline(request, request.baseline)
            if not saved and (request.persistent or stream_id in self.unrestored):
                await session.save()
            on_failure.pop_all()
        self._reservations[stream_id] = reservation
        self.unrestored.pop(stream_id, None)
        self.streams[stream_id] = stream
        stream.link.start(stream)
        self.bus.open(stream.topic)
        return stream

    async def _remove(self, stream: Stream, principal: Principal) -> None:
        await stream.session.stop_persisting(principal)
        await self._stop(stream)
        del self.streams[stream.id]
        self._reservations.pop(stream.id).close()
        self.bus.close(stream.topic)

    async def _stop(self, stream: Stream) -> None:
        await stream.stop()
        self._sessions.discard(stream.session)
