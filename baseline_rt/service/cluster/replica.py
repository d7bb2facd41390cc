"""The manager of one replica: it runs each stream under a lease, and moves it to its sender."""

import asyncio
from collections.abc import AsyncIterator, Callable, Generator, Sequence
from contextlib import AbstractContextManager, ExitStack, asynccontextmanager, suppress
from functools import partial
from itertools import chain
from operator import itemgetter

import msgspec
from starlette.types import ASGIApp

from baseline_rt.api import StreamInfo, StreamRequest
from baseline_rt.errors import ConflictError, StoreError
from baseline_rt.messages import Epoch, LoggedEvent
from baseline_rt.service.auth.principal import OWNER, Principal
from baseline_rt.service.bus import Subscriber, to_json
from baseline_rt.service.cluster import wire
from baseline_rt.service.cluster.broker import Broker
from baseline_rt.service.cluster.channel import Channel
from baseline_rt.service.cluster.followers import Client, Followers
from baseline_rt.service.cluster.forwarding import Forwarding
from baseline_rt.service.cluster.leased_writer import LeasedWriter
from baseline_rt.service.cluster.leases import HeldElsewhereError
from baseline_rt.service.cluster.people import SharedPeople
from baseline_rt.service.cluster.placement import Placement, absent_headset, outlives_replica
from baseline_rt.service.cluster.presence import Presence
from baseline_rt.service.cluster.upkeep import Upkeep
from baseline_rt.service.options import ServiceOptions
from baseline_rt.service.outputs.output import check_allowed
from baseline_rt.service.repository import Repository
from baseline_rt.service.streams.info import PageOf, describe_all
from baseline_rt.service.streams.manager import StreamManager
from baseline_rt.service.streams.stream import Stream
from baseline_rt.service.waiting import awaited
from baseline_rt.service.webhook import Webhook
from baseline_rt.store.records import SavedStream
from baseline_rt.store.writes import ForgetStream

_CLAIMS_AT_ONCE = 16  # of hundreds that come together, the first need not wait for the last


class Replica(StreamManager):
    """`streams` are those that run here. What concerns them all is put to every replica."""

    def __init__(
        self, repository: Repository, options: ServiceOptions, webhook: Webhook | None, nats: str
    ) -> None:
        super().__init__(repository, options, webhook)
        self._broker = broker = Broker(nats)
        self._presence = presence = Presence(broker)
        self._channel = channel = Channel(broker, presence)
        self._writers: dict[str, LeasedWriter] = {}
        self._parcels: dict[str, wire.Parcel] = {}
        self._placement = Placement(self, broker, presence)
        self._followers = Followers(self.bus, presence, channel)
        self.people = SharedPeople(self, presence, channel, self._writers)
        self._upkeep = Upkeep(self, broker, presence, self._placement, self._writers)
        self._claims = asyncio.Semaphore(_CLAIMS_AT_ONCE)
        channel.handle(wire.Follow, self._attach)
        channel.handle(wire.HandOver, self._hand_over)
        channel.handle(wire.Describe, self._describe_here)
        channel.handle(wire.ListProblems, self._problems_here)

    # Life cycle

    async def start(self) -> None:
        self._channel.spawn(self._channel.run())
        # The stream `default` may still be leased to a predecessor that was killed a moment ago.
        await self._presence.start(is_patient=bool(self.options.device or self.options.replay))
        await self.tokens.load()

    async def restore_all(self) -> None:
        await self._upkeep.sweep()

    async def run(self) -> None:
        await self._upkeep.run()

    async def close(self) -> None:
        """Leave each stream with all its state, for another replica to take at once."""
        self._placement.is_closing = True
        self.repository.writer.hurry()
        for writer in self._writers.values():
            writer.is_stopping = True
        await asyncio.gather(*map(self._let_go, list(self._writers)))
        await self._presence.leave()
        await self._broker.close()
        await super().close()

    def wrap_routes(self, routes: ASGIApp) -> ASGIApp:
        return Forwarding(routes, self._placement, self._channel)

    # Questions for all replicas

    async def describe(self, principal: Principal, page_of: PageOf = list) -> Sequence[StreamInfo]:
        infos, repository = await self._describe_running(principal), self.repository
        with suppress(StoreError):  # `problems` then says why some may be missing
            person = principal.person
            saved = await (repository.streams_of(person) if person else repository.holders())
            if between_replicas := set(saved) - infos.keys() - self.unrestored.keys():
                for stream_id in between_replicas:
                    await self._placement.await_holder(stream_id)
                infos = await self._describe_running(principal)
        return page_of(list(infos.values()))

    async def problems(self) -> list[str]:
        answers = await self._channel.ask_all(wire.ListProblems(), list[str])
        return list(dict.fromkeys(each for answer in answers for each in answer))

    async def _describe_running(self, principal: Principal) -> dict[str, StreamInfo]:
        answers = await self._channel.ask_all(wire.Describe(principal), list[wire.Described])
        return {info.id: info for _, info in sorted(chain(*answers), key=itemgetter(0))}

    async def _describe_here(self, _: str, request: wire.Describe) -> list[wire.Described]:
        streams = self.visible(request.principal)
        opened_at = [stream.session.checkpoint.opened_at for stream in streams]
        return list(zip(opened_at, await describe_all(streams), strict=True))

    async def _problems_here(self, *_: object) -> list[str]:
        return [*self._upkeep.problems(), *await super().problems()]

    # Sockets

    def stream_for_sender(
        self, stream_id: str, principal: Principal
    ) -> Generator[float, None, Stream]:
        bring = partial(self._bring, stream_id, principal)
        stream = yield from awaited(self._placement.at_saved(stream_id, principal, bring))
        stream.session.check_wearer(principal)
        stream.running()  # another sender may have taken it away since
        return stream

    def subscription(
        self,
        subscriber: Subscriber,
        stream_id: str | None,
        after: int | None,
        interrupt: Callable[[], None],
        held: ExitStack,
    ) -> Generator[float, None, AbstractContextManager[None]]:
        client = held.enter_context(self._followers.client(subscriber, stream_id, after, interrupt))
        yield from awaited(self._follow(client))
        return client.started()

    async def _follow(self, client: Client) -> None:
        followers = self._followers
        if (stream_id := client.follow.stream) is not None:
            follow_at = partial(followers.follow_at, client=client)
            await self._placement.at_saved(stream_id, client.principal, follow_at)
        else:
            replicas = [self._presence.id, *self._presence.peers]
            await asyncio.gather(*(followers.follow_or_close(at, client) for at in replicas))

    async def _attach(self, _: str, follow: wire.Follow) -> None:
        if follow.stream is not None:
            await self._placement.locate(follow.stream)  # it may still be arriving
        if not self._followers.is_attached(follow):
            stream = self.stream(follow.stream, follow.principal) if follow.stream else None
            self._followers.attach(follow, stream.topic if stream else None)

    # Moving a stream to its sender

    async def _bring(self, stream_id: str, principal: Principal, holder: str) -> Stream:
        if holder != self._presence.id:
            async with self.stream_lock(stream_id):
                if stream_id not in self.streams:
                    await self._take_over(stream_id, principal, holder)
        stream = self.stream(stream_id, principal)
        await stream.drop_dead_sender()
        return stream

    async def _take_over(self, stream_id: str, principal: Principal, holder: str) -> None:
        if saved := await self.repository.saved_stream(stream_id):
            request = StreamRequest.model_validate(saved.request)
            if principal.may_see(request.person):
                self._check_room(request)  # before the stream leaves a replica that has room
        wanted = wire.HandOver(stream_id, principal)
        self._parcels[stream_id] = await self._channel.ask(holder, wanted, wire.Parcel)
        try:
            async with self._leased(stream_id):
                await self._restore(stream_id)
        finally:
            del self._parcels[stream_id]

    def _check_room(self, request: StreamRequest) -> None:
        if self._placement.is_closing:
            raise StoreError("This replica is stopping. Connect again.")
        check_allowed(request.outputs, self.options)
        self.capacity.reserve(request).close()
        if request.record:
            self.repository.check_recordable()

    async def _hand_over(self, successor: str, request: wire.HandOver) -> wire.Parcel:
        await self._placement.locate(request.stream)
        await self.stream(request.stream, request.principal).drop_dead_sender()
        async with self.stream_lock(request.stream):
            stream = self.stream(request.stream, request.principal)
            stream.running()
            with stream.link.sender():  # which refuses as it would the sender itself
                pass
            follows = await self._leave(stream, successor)
            topic, cursor = stream.topic, self.bus.next_cursor()
            events = to_json([*topic.events_after(0), *topic.epochs])
            return wire.Parcel(topic.person, topic.wearer_session, cursor, events, follows)

    async def _leave(self, stream: Stream, successor: str | None) -> list[wire.Follow]:
        """Stop running a stream that goes on elsewhere, and give the clients that go with it."""
        await stream.leave()
        follows = self._followers.take_along(stream.topic, successor)
        self._discard(stream)
        await self._writers.pop(stream.id).release(successor)
        return follows

    async def _let_go(self, stream_id: str) -> None:
        async with self.stream_lock(stream_id):
            if (stream := self.streams.get(stream_id)) is None:
                return
            if not outlives_replica(stream.session.request):
                with suppress(StoreError):
                    async with self._leased(stream_id):
                        await self._remove(stream, OWNER)
            if stream_id in self.streams:
                await self._leave(stream, None)

    async def _evict(self, writer: LeasedWriter) -> None:
        async with self.stream_lock(writer.stream_id):
            if self._writers.get(writer.stream_id) is writer:
                await self._leave(self.streams[writer.stream_id], None)
        self._upkeep.sweep_soon()

    # What the manager leaves to a replica

    @asynccontextmanager
    async def holding(self, stream_id: str) -> AsyncIterator[None]:
        async with self.stream_lock(stream_id), self._leased(stream_id):
            yield

    async def stop(self, stream_id: str, principal: Principal) -> None:
        if stream_id not in self.unrestored or not principal.is_owner:
            self.stream(stream_id, principal)  # no lease is claimed for what is not there
        await super().stop(stream_id, principal)

    async def restore(self, stream_id: str) -> None:
        try:
            await super().restore(stream_id)
        except HeldElsewhereError:
            self.unrestored.pop(stream_id, None)

    @asynccontextmanager
    async def _leased(self, stream_id: str) -> AsyncIterator[None]:
        """Hold a stream's lease, and keep it afterwards only if the stream runs here."""
        try:
            if stream_id not in self._writers:
                if self._placement.is_closing:
                    raise StoreError("This replica is stopping. Try again.")
                parts = self._broker, self._presence, self.repository, self.options.machine
                self._writers[stream_id] = writer = LeasedWriter(
                    stream_id, *parts, on_lost=lambda lost: self._channel.spawn(self._evict(lost))
                )
                async with self._claims:
                    await writer.claim()
                    yield
            else:
                yield
        finally:
            if stream_id not in self.streams and stream_id in self._writers:
                await self._writers.pop(stream_id).release()

    async def _saved(self, stream_id: str) -> SavedStream | None:
        writer = self._writers[stream_id]
        if (saved := writer.claimed) is None:
            return None
        request = StreamRequest.model_validate(saved.request)
        if not outlives_replica(request):
            await writer.write(ForgetStream(stream_id))
            return None
        if absence := absent_headset(saved, self.options.machine):
            raise ConflictError(absence)
        return saved

    async def _is_current(self, saved: SavedStream) -> bool:
        await self._writers[saved.id].check_holder()  # an erase takes the row from its holder
        return True

    def _writer_of(self, stream_id: str) -> LeasedWriter:
        return self._writers[stream_id]

    def _on_opening(self, stream: Stream) -> None:
        topic, parcel = stream.topic, self._parcels.get(stream.id)
        if parcel and parcel.person == topic.person:  # unless they were erased on the way
            topic.wearer_session = parcel.wearer_session
            self.bus.next_cursor(parcel.cursor)
            topic.events.clear()
            for event in msgspec.json.decode(parcel.events, type=list[LoggedEvent | Epoch]):
                topic.keep(event)
            self._followers.bring_in(topic, parcel.follows)

    async def _count_streams(self, principal: Principal) -> int:
        return len(await self.repository.streams_of(str(principal.person)))
