"""Holds back the events that must be on disk before anyone is told of them."""

from collections.abc import Awaitable, Callable

from baseline_rt.messages import Config, Marker, Message, is_event
from baseline_rt.service.store_writer import StreamWriter
from baseline_rt.service.streams.announcer import Announcer
from baseline_rt.service.webhook import Webhook
from baseline_rt.store.writes import Write


class Publisher:
    """An alert waits for a persistent stream's checkpoint and for the webhook's outbox.

    If the disk refuses, it is announced all the same.
    """

    def __init__(self, announcer: Announcer, writer: StreamWriter, webhook: Webhook | None) -> None:
        self.announcer = announcer
        self.held: list[Message] = []
        self.is_muted = False
        """Whether the webhook is told nothing, since the wearer has been erased."""
        self._writer, self._webhook = writer, webhook

    def publish(self, messages: list[Message], is_saved: bool) -> None:
        """Announce what samples have caused, and hold its alerts and outcomes if need be."""
        if is_saved or self._webhook:
            self.held += filter(_must_be_saved, messages)
            messages = [each for each in messages if not _must_be_saved(each)]
        self.announcer.announce(messages)

    def publish_now(self, messages: list[Message]) -> None:
        """Announce a change at once, after the events that were held before it."""
        self.announcer.announce(self._queued(messages))

    def publish_new_wearer(self, messages: list[Message], person: str | None) -> None:
        """The same, for a change of wearer."""
        self.announcer.announce_change(self._queued(messages), person)

    async def publish_saved(
        self, messages: list[Message], save: Callable[[list[Write]], Awaitable[object]]
    ) -> None:
        """Pass the outbox's writes for these and the held events to `save`, then announce them."""
        has_held, messages, self.held = bool(self.held), self.held + messages, []
        if (writes := self._outbox_writes(messages)) or has_held:
            # Frames do not wait, and they need their config.
            self.announcer.announce([each for each in messages if isinstance(each, Config)])
            await save(writes)
        self.announcer.announce(messages)

    def _queued(self, messages: list[Message]) -> list[Message]:
        messages, self.held = self.held + messages, []
        self._writer.write_later(*self._outbox_writes(messages))
        return messages

    def _outbox_writes(self, messages: list[Message]) -> list[Write]:
        if self._webhook is None or self.is_muted:
            return []
        return self._webhook.writes(map(self.announcer.labelled, filter(is_event, messages)))


def _must_be_saved(message: Message) -> bool:
    return is_event(message) and not isinstance(message, Marker)
