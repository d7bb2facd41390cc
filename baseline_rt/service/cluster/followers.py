"""Brings a stream's messages to its clients, whichever replica they are connected to."""

import secrets
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial

import msgspec
from msgspec.structs import replace

from baseline_rt.errors import BaselineError
from baseline_rt.messages import Message
from baseline_rt.service.bus import EventBus, Subscriber, Topic
from baseline_rt.service.cluster.channel import Channel, PeerLostError
from baseline_rt.service.cluster.presence import Presence
from baseline_rt.service.cluster.wire import Deliver, End, Follow, Moved, Unfollow

_decode = msgspec.json.Decoder(Message).decode


class Client:
    """A socket of this replica. Until its handshake is done, what comes for it is held."""

    def __init__(self, follow: Follow, subscriber: Subscriber, interrupt: Callable[[], None]):
        self.follow, self.principal, self.types = follow, follow.principal, follow.types
        self.holders: set[str] = set()
        """The replicas that send it messages."""
        self._subscriber, self._interrupt = subscriber, interrupt
        self._held: list[Callable[[], None]] | None = []

    def offer(self, message: Message, data: bytes) -> None:
        if self._held is None:
            self._subscriber.offer(message, data)
        else:
            self._held.append(partial(self._subscriber.offer, message, data))

    def close(self, reason: str | None) -> None:
        """With no reason, messages may have been missed, and it is told to connect again."""
        close = partial(self._subscriber.close, reason) if reason else self._interrupt
        if self._held is None:
            close()
        else:
            self._held.append(close)

    @contextmanager
    def started(self) -> Iterator[None]:
        """Let messages through."""
        held, self._held = self._held or [], None
        for delivery in held:
            delivery()
        yield


class _Relay:
    """Stands for another replica's client on this one's bus."""

    def __init__(self, follow: Follow, channel: Channel) -> None:
        self.follow, self.principal, self.types = follow, follow.principal, follow.types
        self._tell = partial(channel.tell, follow.replica)

    def offer(self, message: Message, data: bytes) -> None:
        self._tell(Deliver(self.follow.id, data))

    def close(self, reason: str | None) -> None:
        self._tell(End(self.follow.id, reason))


class Followers:
    """This replica's clients, and those of any replica that follow its streams.

    A client follows its stream from replica to replica with no break. When a replica is lost, its
    followers are closed as at a restart, and get what they missed by connecting again.
    """

    def __init__(self, bus: EventBus, presence: Presence, channel: Channel) -> None:
        self._bus, self._presence, self._channel = bus, presence, channel
        self._clients: dict[str, Client] = {}
        self._members: dict[str, tuple[Client | _Relay, ExitStack]] = {}
        channel.handle(Deliver, self._on_deliver)
        channel.handle(End, self._on_end)
        channel.handle(Moved, self._on_moved)
        channel.handle(Unfollow, lambda _, notice: self._detach(notice.follow))
        presence.on_found.append(self._on_found)
        presence.on_lost.append(self._on_lost)

    # Where the client is

    @contextmanager
    def client(
        self,
        subscriber: Subscriber,
        stream_id: str | None,
        after: int | None,
        interrupt: Callable[[], None],
    ) -> Iterator[Client]:
        """Register a socket, which `follow_at` then connects to the replicas that it needs."""
        wanted = stream_id, subscriber.principal, subscriber.types, after
        follow = Follow(secrets.token_hex(8), self._presence.id, *wanted)
        client = self._clients[follow.id] = Client(follow, subscriber, interrupt)
        try:
            yield client
        finally:
            del self._clients[follow.id]
            for holder in client.holders:
                self._channel.tell(holder, Unfollow(follow.id))

    async def follow_at(self, replica: str, client: Client) -> None:
        """Ask a replica for a client's messages."""
        generations = self._presence.generations_with(replica)
        await self._channel.ask(replica, client.follow, type(None))
        if generations != self._presence.generations_with(replica):
            raise PeerLostError  # just after it answered
        if client.follow.id not in self._clients:
            self._channel.tell(replica, Unfollow(client.follow.id))
        elif client.follow.stream is None or not client.holders:  # or it has moved on already
            client.holders.add(replica)

    async def follow_or_close(self, replica: str, client: Client) -> None:
        """The same, for a client that cannot be refused any more."""
        try:
            await self.follow_at(replica, client)
        except BaselineError:
            if replica in client.holders:
                client.close(None)

    def _on_deliver(self, holder: str, notice: Deliver) -> None:
        if client := self._clients.get(notice.follow):
            client.offer(_decode(notice.data), notice.data)
        else:  # it left while its stream was moving
            self._channel.tell(holder, Unfollow(notice.follow))

    def _on_end(self, _: str, notice: End) -> None:
        if client := self._clients.get(notice.follow):
            client.close(notice.reason)

    def _on_moved(self, _: str, notice: Moved) -> None:
        if client := self._clients.get(notice.follow):
            client.holders, client.follow = {notice.replica}, replace(client.follow, after=None)
            self._channel.spawn(self.follow_or_close(notice.replica, client))

    def _on_found(self, replica: str) -> None:
        for client in self._clients.values():
            if client.follow.stream is None:
                self._channel.spawn(self.follow_or_close(replica, client))

    def _on_lost(self, replica: str) -> None:
        for client in list(self._clients.values()):
            if replica in client.holders:
                client.close(None)
        for member, _ in list(self._members.values()):
            if member.follow.replica == replica:
                self._detach(member.follow.id)

    # Where the stream is

    def is_attached(self, follow: Follow) -> bool:
        """Whether the client has come with its stream, or has asked before."""
        return follow.id in self._members

    def attach(self, follow: Follow, topic: Topic | None) -> None:
        """Greet a client, and send it one topic's messages, or for None those of all."""
        if member := self._new_member(follow):
            self._hold(member, self._bus.subscribed(member, topic, follow.after))

    def take_along(self, topic: Topic, successor: str | None) -> list[Follow]:
        """Empty a topic whose stream is leaving. With no successor, its clients must reconnect."""
        members = [each for each in topic.subscribers if isinstance(each, Client | _Relay)]
        follows = [member.follow for member in members]
        for member, follow in zip(members, follows, strict=True):
            topic.remove(member)
            if follow.stream is not None:
                self._detach(follow.id)
                notice = Moved(follow.id, successor) if successor else End(follow.id, None)
                self._channel.tell(follow.replica, notice)
        return follows

    def bring_in(self, topic: Topic, follows: list[Follow]) -> None:
        """Add the clients that a stream has brought along. They need no greeting."""
        for follow in follows:
            if not follow.principal.may_see(topic.person):
                continue
            if follow.id in self._members:
                topic.add(self._members[follow.id][0])
            elif follow.stream is not None and (member := self._new_member(follow)):
                self._hold(member, _added(member, topic))

    def _new_member(self, follow: Follow) -> Client | _Relay | None:
        if follow.replica == self._presence.id:
            return self._clients.get(follow.id)
        return _Relay(follow, self._channel) if follow.replica in self._presence.peers else None

    def _hold(self, member: Client | _Relay, subscription: AbstractContextManager[None]) -> None:
        self._members[member.follow.id] = member, (held := ExitStack())
        held.enter_context(subscription)

    def _detach(self, follow_id: str) -> None:
        if found := self._members.pop(follow_id, None):
            found[1].close()


@contextmanager
def _added(subscriber: Subscriber, topic: Topic) -> Iterator[None]:
    topic.add(subscriber)
    try:
        yield
    finally:
        topic.remove(subscriber)
