"""Every stream, and what they share: the store, the sources' supervisor and the limits."""

import asyncio
import logging
from collections.abc import Callable, Iterator
from contextlib import AsyncExitStack, ExitStack, contextmanager
from functools import partial
from typing import NamedTuple
from weakref import WeakValueDictionary

from baseline_rt.api import StreamRequest
from baseline_rt.engine.recording import Recording
from baseline_rt.errors import ConflictError, NotFoundError
from baseline_rt.service.hub import Subscriber
from baseline_rt.service.options import ServiceOptions
from baseline_rt.service.outputs.output import check_allowed
from baseline_rt.service.streams import changes, selection
from baseline_rt.service.streams.capacity import Capacity
from baseline_rt.service.streams.store_writer import Arguments, Result, StoreThread
from baseline_rt.service.streams.stream import Stream
from baseline_rt.service.streams.stream_setup import Setup
from baseline_rt.sources import threads
from baseline_rt.sources.discovery import Discovery, discover
from baseline_rt.sources.link import Link
from baseline_rt.sources.supervisor import Supervisor
from baseline_rt.store.store import Store
from baseline_rt.store.writes import ForgetRequest

logger = logging.getLogger(__name__)


class ReplayRequest(NamedTuple):
    """A recording to play as a stream. Only the operator can ask for one."""

    recording: Recording
    speed: float
    loop: bool


class StreamManager:
    """Streams belong to it, not to a connection. Use it from one event loop."""

    def __init__(self, store: Store, options: ServiceOptions) -> None:
        self.store, self.options = store, options
        self.disk = StoreThread(store)
        self.supervisor = Supervisor(filter(None, [options.address, *options.serial_port]))
        self.capacity = Capacity(options)
        self.streams: dict[str, Stream] = {}
        self.unrestored: dict[str, str] = {}
        """Why each persistent stream that has not come back yet could not be opened."""
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._clients_of_all: set[Subscriber] = set()
        self._search: asyncio.Task[Discovery] | None = None
        self._places: dict[str, ExitStack] = {}

    def stream(self, stream_id: str) -> Stream:
        """The stream with this id; raises `NotFoundError`."""
        if stream := self.streams.get(stream_id):
            return stream
        raise NotFoundError(f"No stream has the id {stream_id!r:.80}. GET /v1/streams lists them.")

    async def open(
        self, stream_id: str, request: StreamRequest, replay: ReplayRequest | None = None
    ) -> tuple[Stream, bool]:
        """The stream that this request describes, and whether it is new."""
        async with self._turn(stream_id):
            if stream := self.streams.get(stream_id):
                if not stream.is_over:
                    _check_repeated(stream, request)
                    return stream, False
                await self._remove(stream)
            if replay is None:
                return await self._add(stream_id, request, self.supervisor.open), True
            play = self.supervisor.replay
            return await self._add(stream_id, request, lambda _: play(*replay)), True

    async def restore(self, stream_id: str, request: StreamRequest) -> None:
        """Bring back a persistent stream, unless it has been replaced or deleted meanwhile."""
        async with self._turn(stream_id):
            if stream_id in self.unrestored:
                await self._add(stream_id, request, self.supervisor.open)

    async def stop(self, stream_id: str) -> None:
        """Stop a stream for good, even a persistent one that has not come back yet."""
        async with self._turn(stream_id):
            if stream_id in self.unrestored:
                await self.disk.write(ForgetRequest(stream_id))
                self.unrestored.pop(stream_id, None)
                return
            await self._remove(self.stream(stream_id))

    async def close(self) -> None:
        """Stop every stream, leaving the persistent ones to come back."""
        self.disk.hurry()
        stops = (stream.stop() for stream in self.streams.values())
        for error in filter(None, await asyncio.gather(*stops, return_exceptions=True)):
            logger.error("A stream did not stop cleanly", exc_info=error)
        await self.supervisor.close()
        await self.disk.close()

    async def discover(self) -> Discovery:
        """What is in reach. Requests that come during a search share its result."""
        if self._search is None or self._search.done():
            self._search = asyncio.create_task(
                threads.call(partial(discover, self.supervisor.serial_ports))
            )
        return await asyncio.shield(self._search)

    @contextmanager
    def listening(self, client: Subscriber, stream_id: str | None) -> Iterator[None]:
        """Send a client one stream's messages, or with no id those of all that are and will be."""
        one = [] if stream_id is None else [self.stream(stream_id)]
        if not one:
            self._clients_of_all.add(client)
        for stream in one or self.streams.values():
            stream.admit(client)
        try:
            yield
        finally:
            self._clients_of_all.discard(client)
            for stream in one or self.streams.values():
                stream.topic.remove(client)

    async def in_store(self, function: Callable[[*Arguments], Result], *args: *Arguments) -> Result:
        """Run a blocking function on the store's thread, after every write queued before it."""
        await self.disk.settle()
        return await self.disk.call(function, *args)

    async def flush_history(self, name: str | None = None) -> None:
        """Write the summaries of this person's running streams, or of everyone's."""
        person = None if name is None else self.store.person(name)
        for stream in self.streams.values():
            if stream.session and person in (None, stream.setup.person):
                stream.session.save_summary()
        await self.disk.settle()

    async def erase_person(self, name: str) -> None:
        """Erase a person from the store. Their streams go on with no person and no baseline."""
        person = self.store.person(name)
        for stream in [each for each in self.streams.values() if each.setup.person is person]:
            await changes.forget_person(stream, self.disk)  # its recording must be closed first
        try:
            await self.in_store(self.store.erase, person)
        finally:
            for lock in [*self._turns.values(), *(each.lock for each in self.streams.values())]:
                async with lock:  # a stream that is being opened or changed may get their baseline
                    pass
            for stream in list(self.streams.values()):
                if stream.setup.person.erased:
                    await changes.forget_person(stream, self.disk)
                elif stream.setup.request.baseline:
                    await changes.replace_if_deleted(stream, self.disk)

    async def release_baseline(self, baseline_id: str) -> None:
        """Move the streams that used a deleted baseline to the next in line."""
        for stream in list(self.streams.values()):
            in_force = stream.session.engine.baseline if stream.session else None
            if baseline_id in (stream.setup.request.baseline, in_force and in_force.id):
                await changes.replace_if_deleted(stream, self.disk)

    def _turn(self, stream_id: str) -> asyncio.Lock:
        """Held while the stream with this id is being opened or stopped."""
        return self._turns.setdefault(stream_id, asyncio.Lock())

    async def _add(
        self, stream_id: str, request: StreamRequest, open_link: Callable[[StreamRequest], Link]
    ) -> Stream:
        check_allowed(request.outputs, self.options)
        setup = Setup(stream_id, request, self.store.person(request.person))
        async with AsyncExitStack() as on_failure:
            places = on_failure.enter_context(self.capacity.take_for(request))
            link = open_link(request)
            stream = Stream(setup, link, self.disk)
            on_failure.push_async_callback(stream.stop)
            await stream.open_outputs()
            if link.layout:
                await stream.prepare(link.layout)
            elif request.baseline:  # an unknown one is refused now, a mismatch when it shows
                await self.disk.call(
                    selection.named, self.store, setup.person, request, request.baseline
                )
            if request.persistent or stream_id in self.unrestored:
                await self.disk.write(setup.as_write())
            on_failure.pop_all()
        self._places[stream_id] = places
        self.unrestored.pop(stream_id, None)
        self.streams[stream_id] = stream
        link.start(stream)
        for client in self._clients_of_all:
            stream.admit(client)
        return stream

    async def _remove(self, stream: Stream) -> None:
        if stream.setup.request.persistent:
            await self.disk.write(ForgetRequest(stream.setup.id))
            stream.setup.update(persistent=False)
        await stream.stop()
        del self.streams[stream.setup.id]
        self._places.pop(stream.setup.id).close()
        for client in stream.topic.clients:
            if client not in self._clients_of_all:
                client.close("The stream has stopped.")


def _check_repeated(stream: Stream, request: StreamRequest) -> None:
    present = dict(stream.setup.request)
    differing = [
        name
        for name, value in request
        if value != present[name] and not (name == "condition" and value is None)
    ]
    if differing and dict(request) != dict(stream.opened_with):
        raise ConflictError(
            f"A stream with this id is running with another {', '.join(differing)}. "
            "Change it with PATCH, or DELETE it first."
        )
