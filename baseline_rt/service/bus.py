"""How messages travel from streams to subscribers. Each is encoded once, as JSON."""

import secrets
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Protocol, get_args

import msgspec

from baseline_rt.errors import InvalidInputError
from baseline_rt.messages import Config, Epoch, LoggedEvent, Marker, Message
from baseline_rt.service.auth.principal import Principal
from baseline_rt.service.limits import MAX_EVENTS, MAX_MARKERS

TYPES: frozenset[str] = frozenset(kind.type for kind in get_args(Message))
_ALWAYS = frozenset({"config", "status", "dropped"})
MAX_EPOCH_VALUES = 250_000
"""Of the epochs kept for clients that miss them. As JSON, that fits in a client's queue."""

to_json = msgspec.json.Encoder().encode


def wanted_types(names: Iterable[str]) -> frozenset[str]:
    """The types that a client gets for those that it names; for none, all but the waveform."""
    named = frozenset(names)
    if unknown := named - TYPES:
        raise InvalidInputError(
            f"Unknown message type {min(unknown)!r:.60}. The types are {', '.join(sorted(TYPES))}."
        )
    return named | _ALWAYS if named else TYPES - {"samples"}


class Subscriber(Protocol):
    """A receiver of messages, on any transport."""

    principal: Principal
    types: frozenset[str]

    def offer(self, message: Message, data: bytes) -> None:
        """Take a message, of which `data` is the JSON. It must not block."""

    def close(self, reason: str) -> None:
        """No more messages will come."""


class Topic:
    """One stream's subscribers. `greeting` gives the messages that a new one gets first."""

    def __init__(self, stream_id: str, person: str | None) -> None:
        self.stream_id, self.person = stream_id, person
        self.wearer_session = secrets.token_hex(8)
        self.greeting: Callable[[], Iterable[Message]] = tuple
        self.subscribers: tuple[Subscriber, ...] = ()
        self.wants_samples = False
        self.events: deque[LoggedEvent] = deque(maxlen=MAX_EVENTS)
        self.markers: deque[LoggedEvent] = deque(maxlen=MAX_MARKERS)  # apart, to evict no alert
        self.epochs: deque[Epoch] = deque(maxlen=MAX_EVENTS)

    def keep(self, event: LoggedEvent | Epoch) -> None:
        """Hold a numbered event or epoch for the clients that miss it."""
        if not isinstance(event, Epoch):
            (self.markers if isinstance(event, Marker) else self.events).append(event)
            return
        self.epochs.append(event)
        n_values = sum(len(each.values) for each in self.epochs)
        while n_values > MAX_EPOCH_VALUES:
            n_values -= len(self.epochs.popleft().values)

    def events_after(self, cursor: int) -> list[LoggedEvent]:
        """This wearer's events and markers after a cursor, in order."""
        later = (each for each in (*self.events, *self.markers) if _cursor_of(each) > cursor)
        return sorted(later, key=_cursor_of)

    def add(self, subscriber: Subscriber) -> None:
        """Send a subscriber what is published from now on."""
        self.subscribers += (subscriber,)
        self.wants_samples |= "samples" in subscriber.types

    def remove(self, subscriber: Subscriber) -> None:
        """Send a subscriber nothing more."""
        self.subscribers = tuple(each for each in self.subscribers if each is not subscriber)
        self.wants_samples = any("samples" in each.types for each in self.subscribers)

    def stamp(self, message: Message) -> Message:
        """Fill in a message's stream, and its time if it has none."""
        message.stream = self.stream_id
        if message.timestamp is None:
            message.timestamp = time.time()
        return message

    def publish(self, message: Message) -> None:
        """Stamp a message, and offer it to each subscriber that wants its type."""
        _send(self.stamp(message), self.subscribers)


def _send(message: Message, subscribers: Iterable[Subscriber]) -> None:
    kind, data = message.type, None
    for subscriber in subscribers:
        if kind in subscriber.types:
            data = data or to_json(message)
            subscriber.offer(message, data)


def _cursor_of(event: LoggedEvent | Epoch) -> int:
    return event.cursor or 0


def _join(subscriber: Subscriber, topics: list[Topic], after: int | None) -> None:
    """Greet a subscriber, and add it. Missed events go between the configs and the rest."""
    greeting: Iterable[Message] = (
        topic.stamp(message) for topic in topics for message in topic.greeting()
    )
    if after is not None:
        greeting = _with_missed(greeting, topics, after)
    for message in greeting:
        _send(message, [subscriber])
    for topic in topics:
        topic.add(subscriber)


def _with_missed(greeting: Iterable[Message], topics: list[Topic], after: int) -> Iterator[Message]:
    rest: list[Message] = []
    for message in greeting:
        if isinstance(message, Config):
            yield message
        else:
            rest.append(message)
    missed: list[LoggedEvent | Epoch] = []
    for topic in topics:
        missed += topic.events_after(after)
        missed += (each for each in topic.epochs if _cursor_of(each) > after)
    yield from sorted(missed, key=_cursor_of)
    yield from rest


class EventBus:
    """Connects subscribers to the topics that their principal may see."""

    def __init__(self) -> None:
        self._topics: dict[str, Topic] = {}
        self._of_all: set[Subscriber] = set()
        self._cursor = 0

    def next_cursor(self, above: int = 0) -> int:
        """A number above all before it. As a time in µs, it also rises across restarts."""
        self._cursor = max(self._cursor + 1, above + 1, time.time_ns() // 1000)
        return self._cursor

    def log(self, topic: Topic, event: LoggedEvent | Epoch) -> None:
        """Number an event that is about to be published, and keep it for those who miss it."""
        event.cursor = self.next_cursor()
        topic.keep(event)

    def open(self, topic: Topic) -> None:
        """Make a topic known, and add the subscribers of all streams to it."""
        self._topics[topic.stream_id] = topic
        self._cursor = max([self._cursor, *map(_cursor_of, topic.events)])
        self.admit(topic)

    def close(self, topic: Topic) -> None:
        """Forget a topic, and close the subscribers that followed it alone."""
        del self._topics[topic.stream_id]
        self._dismiss(topic, topic.subscribers, "The stream has stopped.")
        topic.greeting = tuple

    def reassign(self, topic: Topic, person: str | None) -> None:
        """Give a topic to another person, and remove the subscribers who may not see them."""
        topic.person, topic.wearer_session = person, secrets.token_hex(8)
        topic.events.clear()
        topic.markers.clear()
        topic.epochs.clear()
        barred = [each for each in topic.subscribers if not each.principal.may_see(person)]
        self._dismiss(topic, barred, "The stream has another wearer.")

    def admit(self, topic: Topic) -> None:
        """Add the subscribers of all streams that may see a topic and are not on it yet."""
        if self._topics.get(topic.stream_id) is not topic:
            return
        for subscriber in self._of_all.difference(topic.subscribers):
            if subscriber.principal.may_see(topic.person):
                _join(subscriber, [topic], None)

    @contextmanager
    def subscribed(
        self, subscriber: Subscriber, topic: Topic | None, after: int | None = None
    ) -> Iterator[None]:
        """Send a subscriber one topic's messages, or for None those of all, present and future."""
        if topic is None:
            self._of_all.add(subscriber)
        topics = [topic] if topic else self._topics.values()
        _join(
            subscriber,
            [each for each in topics if subscriber.principal.may_see(each.person)],
            after,
        )
        try:
            yield
        finally:
            self._of_all.discard(subscriber)
            for each in topics:
                each.remove(subscriber)

    def _dismiss(self, topic: Topic, subscribers: Iterable[Subscriber], reason: str) -> None:
        for subscriber in subscribers:
            topic.remove(subscriber)
            if subscriber not in self._of_all:
                subscriber.close(reason)
