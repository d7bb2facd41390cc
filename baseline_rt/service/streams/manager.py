"""Opens, finds, restores and stops streams."""

import asyncio
import logging
from collections.abc import Callable, Generator, Sequence
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    AsyncExitStack,
    ExitStack,
)
from functools import partial
from typing import NamedTuple
from weakref import WeakSet, WeakValueDictionary

from pydantic import ValidationError
from starlette.types import ASGIApp

from baseline_rt.api import StreamChange, StreamInfo, StreamRequest
from baseline_rt.engine.recording import Recording
from baseline_rt.errors import BaselineError, ConflictError, LimitError, NotFoundError
from baseline_rt.service.auth import policy
from baseline_rt.service.auth.principal import OWNER, Principal
from baseline_rt.service.auth.tokens import PersonTokens
from baseline_rt.service.bus import EventBus, Subscriber, Topic
from baseline_rt.service.limits import FITS_AT_ONCE, FITS_PER_S, MAX_STREAMS_PER_PERSON, TokenBucket
from baseline_rt.service.options import ServiceOptions
from baseline_rt.service.outputs.output import check_allowed
from baseline_rt.service.repository import Repository
from baseline_rt.service.store_writer import StreamWriter
from baseline_rt.service.streams.announcer import Announcer
from baseline_rt.service.streams.capacity import Capacity
from baseline_rt.service.streams.checkpoint import Checkpoint
from baseline_rt.service.streams.cloud import CloudWorker
from baseline_rt.service.streams.info import PageOf, describe_all
from baseline_rt.service.streams.people import People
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

RESTORE_EVERY_S = 2.0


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
        self.sessions: WeakSet[Session] = WeakSet()  # those that are being opened too
        self.people = People(repository, self.tokens, self.sessions)
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._fits = TokenBucket(FITS_PER_S, FITS_AT_ONCE)
        self._search: asyncio.Task[Discovery] | None = None
        self._reservations: dict[str, ExitStack] = {}

    async def start(self) -> None:
        """Read the tokens, and which streams are to come back."""
        await self.tokens.load()
        self.unrestored = dict.fromkeys(await self.repository.holders(), "")

    async def run(self) -> None:
        """Send webhooks, and retry the streams that have not come back, until cancelled."""
        await asyncio.gather(
            self._keep_restoring(), *([self.webhook.run()] if self.webhook else [])
        )

    def wrap_routes(self, routes: ASGIApp) -> ASGIApp:
        """What answers a request once its caller has been let in."""
        return routes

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

    async def describe(self, principal: Principal, page_of: PageOf = list) -> Sequence[StreamInfo]:
        """The state of the streams that a caller may see, in the order of their opening."""
        return await describe_all(page_of(self.visible(principal)))

    async def problems(self) -> list[str]:
        """What the operator should know, in plain words."""
        problems = [
            f"The persistent stream {stream_id} has not come back yet. {cause}"
            for stream_id, cause in self.unrestored.items()
        ]
        for stream_id, stream in self.streams.items():
            if (recorder := stream.session.recorder) and recorder.failure:
                problems.append(f"The stream {stream_id} is not recorded. {recorder.failure}")
        others = self.repository.writer.problem, self.webhook.problem if self.webhook else None
        return [*problems, *filter(None, others)]

    # For a socket's handshake. These yield the seconds to wait.

    def stream_for_sender(
        self, stream_id: str, principal: Principal
    ) -> Generator[float, None, Stream]:
        """The stream, once any sender that has died without a word is gone."""
        if rival := self.stream(stream_id, principal).sender:
            yield from rival.abort_if_dead()
        return self.stream(stream_id, principal)

    def subscription(
        self,
        subscriber: Subscriber,
        stream_id: str | None,
        after: int | None,
        interrupt: Callable[[], None],
        held: ExitStack,
    ) -> Generator[float, None, AbstractContextManager[None]]:
        """What sends a subscriber one stream's messages, or for None all, while it is entered.

        `interrupt` makes the client connect again, and `held` lasts as long as its socket.
        """
        yield from ()
        topic = self.stream(stream_id, subscriber.principal).topic if stream_id else None
        return self.bus.subscribed(subscriber, topic, after)

    # Opening and stopping

    async def open(
        self,
        stream_id: str,
        request: StreamRequest,
        principal: Principal = OWNER,
        replay: ReplayRequest | None = None,
    ) -> tuple[Stream, bool]:
        """The stream that this request describes, and whether it is new."""
        request = normalised(await policy.permitted_request(request, principal, self.repository))
        async with self.holding(stream_id):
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
            async with self.people.lock(owner_of(request)):
                if not principal.is_owner:
                    await self._check_quota(principal)
                return await self._add(stream_id, request, open_link), True

    async def restore(self, stream_id: str) -> None:
        """Bring back a saved stream, unless it has been replaced or deleted meanwhile."""
        async with self.holding(stream_id):
            await self._restore(stream_id)

    async def try_restore(self, stream_id: str) -> None:
        """The same, but a failure is noted in `unrestored`."""
        try:
            await self.restore(stream_id)
        except (BaselineError, ValidationError) as error:
            if not self.unrestored.get(stream_id):
                logger.warning("A persistent stream cannot open yet; GET /v1/status says why.")
            self.unrestored[stream_id] = str(error)

    async def restore_all(self) -> None:
        """Try each persistent stream that has not come back yet."""
        for stream_id in list(self.unrestored):
            await self.try_restore(stream_id)

    async def change(
        self, stream: Stream, change: StreamChange, principal: Principal = OWNER
    ) -> None:
        """Apply a `PATCH`."""
        await policy.check_change(change, principal, self.repository)
        async with AsyncExitStack() as locks:
            if "person" in change.model_fields_set:
                name = self.repository.person(change.person).name
                await locks.enter_async_context(self.people.lock(name))
            await stream.session.change(change, principal)

    async def stop(self, stream_id: str, principal: Principal) -> None:
        """Stop a stream for good, even a persistent one that has not come back yet."""
        async with self.holding(stream_id):
            if stream_id in self.unrestored and principal.is_owner:
                await self._writer_of(stream_id).write(ForgetStream(stream_id))
                self.unrestored.pop(stream_id, None)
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

    def stream_lock(self, stream_id: str) -> asyncio.Lock:
        """It is held while a stream is opened or stopped."""
        return self._locks.setdefault(stream_id, asyncio.Lock())

    # What a replica does otherwise

    def holding(self, stream_id: str) -> AbstractAsyncContextManager[None]:
        """The sole right to open or stop the stream with this id."""
        return self.stream_lock(stream_id)

    async def _saved(self, stream_id: str) -> SavedStream | None:
        return await self.repository.saved_stream(stream_id)

    async def _is_current(self, saved: SavedStream) -> bool:
        return saved == await self._saved(saved.id)

    def _writer_of(self, stream_id: str) -> StreamWriter:
        return self.repository.writer

    async def _count_streams(self, principal: Principal) -> int:
        return len(self.visible(principal))

    def _on_opening(self, stream: Stream) -> None:
        """The stream is about to take samples and clients."""

    # Internals

    async def _keep_restoring(self) -> None:
        while self.unrestored:
            await asyncio.sleep(RESTORE_EVERY_S)
            await self.restore_all()

    async def _restore(self, stream_id: str) -> None:
        while stream_id not in self.streams and (saved := await self._saved(stream_id)):
            request = normalised(StreamRequest.model_validate(saved.request))
            async with self.people.lock(owner_of(request)):
                if await self._is_current(saved):  # its person may have been erased since
                    await self._add(stream_id, request, self.supervisor.open, saved)
        self.unrestored.pop(stream_id, None)

    async def _check_quota(self, principal: Principal) -> None:
        self.tokens.check(principal)  # the person may have been erased while the request waited
        if await self._count_streams(principal) >= MAX_STREAMS_PER_PERSON:
            raise LimitError(f"A person has at most {MAX_STREAMS_PER_PERSON} streams. Stop one.")

    async def _add(
        self,
        stream_id: str,
        request: StreamRequest,
        open_link: Callable[[StreamRequest], Link],
        saved: SavedStream | None = None,
    ) -> Stream:
        check_allowed(request.outputs, self.options)
        repository = self.repository
        if request.record:
            repository.check_recordable()
        if saved and request.baseline and not await repository.has_baseline(request.baseline, None):
            request = request.model_copy(update={"baseline": None})
        async with AsyncExitStack() as on_failure:
            reservation = on_failure.enter_context(self.capacity.reserve(request))
            topic = Topic(stream_id, request.person)
            writer = self._writer_of(stream_id)
            publisher = Publisher(Announcer(self.bus, topic), writer, self.webhook)
            checkpoint = Checkpoint(topic, repository, writer, saved)
            session = Session(request, checkpoint, repository, publisher, self._fits)
            stream = Stream(open_link(request), session)
            on_failure.push_async_callback(self._stop, stream)
            self.sessions.add(session)
            await stream.open()
            if request.baseline and session.engine is None:
                # An unknown baseline is refused now, a mismatch once the channels are known.
                await repository.named_baseline(request, request.baseline)
            if not saved and (checkpoint.keeps(request) or stream_id in self.unrestored):
                await session.save()
            on_failure.pop_all()
        self._reservations[stream_id] = reservation
        self.unrestored.pop(stream_id, None)
        self.streams[stream_id] = stream
        self._on_opening(stream)
        stream.link.start(stream)
        self.bus.open(stream.topic)
        return stream

    async def _remove(self, stream: Stream, principal: Principal) -> None:
        await stream.session.stop_persisting(principal)
        await stream.stop()
        self._discard(stream)

    def _discard(self, stream: Stream) -> None:
        self.sessions.discard(stream.session)
        del self.streams[stream.id]
        self._reservations.pop(stream.id).close()
        self.bus.close(stream.topic)

    async def _stop(self, stream: Stream) -> None:
        await stream.stop()
        self.sessions.discard(stream.session)
