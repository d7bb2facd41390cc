"""How messages travel from streams to subscribers. Each is encoded once, as JSON."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Protocol, get_args

import msgspec

from baseline_rt.errors import InvalidInputError
from baseline_rt.messages import Message
from baseline_rt.service.principal import Principal

TYPES: frozenset[str] = frozenset(kind.type for kind in get_args(Message))
_ALWAYS = frozenset({"config", "status", "dropped"})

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
        self.greeting: Callable[[], Iterable[Message]] = tuple
        self.subscribers: tuple[Subscriber, ...] = ()
        self.wants_samples = False

    def add(self, subscriber: Subscriber) -> None:
        """Send a subscriber the greeting, and from then on what is published."""
        for message in self.greeting():
            self._send(message, (subscriber,))
        self.subscribers += (subscriber,)
        self.wants_samples |= "samples" in subscriber.types

    def remove(self, subscriber: Subscriber) -> None:
        """Send a subscriber nothing more."""
        self.subscribers = tuple(each for each in self.subscribers if each is not subscriber)
        self.wants_samples = any("samples" in each.types for each in self.subscribers)

    def publish(self, message: Message) -> None:
        """Stamp a message, and offer it to each subscriber that wants its type."""
        self._send(message, self.subscribers)

    def _send(self, message: Message, subscribers: tuple[Subscriber, ...]) -> None:
        message.stream = self.stream_id
        if message.timestamp is None:
            message.timestamp = time.time()
        kind, data = message.type, None
        for subscriber in subscribers:
            if kind in subscriber.types:
                data = data or to_json(message)
                subscriber.offer(message, data)


class EventBus:
    """Connects subscribers to the topics that their principal may see."""

    def __init__(self) -> None:
        self._topics: dict[str, Topic] = {}
        self._of_all: set[Subscriber] = set()

    def open(self, topic: Topic) -> None:
        """Make a topic known, and add the subscribers of all streams to it."""
        self._topics[topic.stream_id] = topic
        self.admit(topic)

    def close(self, topic: Topic) -> None:
        """Forget a topic, and close the subscribers that followed it alone."""
        del self._topics[topic.stream_id]
        self._dismiss(topic, topic.subscribers, "The stream has stopped.")
        topic.greeting = tuple

    def reassign(self, topic: Topic, person: str | None) -> None:
        """Give a topic to another person, and remove the subscribers who may not see them."""
        topic.person = person
        barred = [each for each in topic.subscribers if not each.principal.may_see(person)]
        self._dismiss(topic, barred, "The stream has another wearer.")

    def admit(self, topic: Topic) -> None:
        """Add the subscribers of all streams that may see a topic and are not on it yet."""
        if self._topics.get(topic.stream_id) is not topic:
            return
        for subscriber in self._of_all.difference(topic.subscribers):
            if subscriber.principal.may_see(topic.person):
                topic.add(subscriber)

    @contextmanager
    def subscribed(self, subscriber: Subscriber, topic: Topic | None) -> Iterator[None]:
        """Send a subscriber one topic's messages, or for None those of all, present and future."""
        if topic is None:
            self._of_all.add(subscriber)
        for each in [topic] if topic else self._topics.values():
            if subscriber.principal.may_see(each.person):
                each.add(subscriber)
        try:
            yield
        finally:
            self._of_all.discard(subscriber)
            for each in [topic] if topic else self._topics.values():
                each.remove(subscriber)

    def _dismiss(self, topic: Topic, subscribers: Iterable[Subscriber], reason: str) -> None:
        for subscriber in subscribers:
            topic.remove(subscriber)
            if subscriber not in self._of_all:
                subscriber.close(reason)
