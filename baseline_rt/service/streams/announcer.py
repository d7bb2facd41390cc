"""Sends a stream's messages out, and remembers what its clients have been told."""

from collections.abc import Iterable
from typing import TypeVar

from msgspec.structs import replace

from baseline_rt.messages import (
    Calibration,
    CalibrationState,
    Config,
    Drift,
    DriftState,
    Epoch,
    Feedback,
    Frame,
    LoggedEvent,
    Message,
    Shift,
    is_event,
)
from baseline_rt.service import metrics
from baseline_rt.service.bus import EventBus, Topic
from baseline_rt.service.outputs.output import Output
from baseline_rt.service.streams.summary import SessionSummary

Labelled = TypeVar("Labelled", bound=LoggedEvent | Config)


class Announcer:
    """New clients and `GET` read from here, so they never learn of anything before it is saved."""

    def __init__(self, bus: EventBus, topic: Topic) -> None:
        self.bus, self.topic = bus, topic
        self.outputs: list[Output] = []
        self.summary: SessionSummary | None = None
        self.reliability: float | None = None
        self.usable = False
        self.calibration: Calibration | None = None
        self._standing: dict[tuple[str, int], Drift | Shift] = {}

    @property
    def alerts(self) -> list[Drift]:
        """The standing drift alerts."""
        return [each for each in self._standing.values() if isinstance(each, Drift)]

    def announce(self, messages: Iterable[Message]) -> None:
        """Send messages to the subscribers and the outputs, in order."""
        for message in messages:
            if type(message) is Frame:
                self.topic.publish(message)
                self.reliability, self.usable = message.reliability, message.usable
                if self.summary:
                    self.summary.add_frame(message)
            elif type(message) is Feedback:
                self.topic.publish(message)
                if self.summary:
                    self.summary.add_feedback(message)
            else:
                self._announce_other(message)
            for output in self.outputs:
                output.send(message)

    def announce_change(self, messages: list[Message], person: str | None) -> None:
        """Announce a change of wearer. What it ends belongs to the last one, and the config not."""
        self.calibration = self.reliability = None
        self.usable = False
        self.announce(each for each in messages if not isinstance(each, Config))
        self.calibration = self.calibration and replace(self.calibration, person=None)
        self.bus.reassign(self.topic, person)
        self.announce(each for each in messages if isinstance(each, Config))
        self.bus.admit(self.topic)

    def restate(self, standing: Iterable[Drift | Shift]) -> None:
        """Send again what stands, after a restart or a change. These are no new events."""
        self._standing = {(each.type, each.id): self.labelled(each) for each in standing}
        cursors = {
            (each.type, getattr(each, "id", None)): each.cursor for each in self.topic.events
        }
        for key, message in self._standing.items():
            message.cursor = cursors.get(key)
            self.topic.publish(message)

    def greeting(self) -> list[Message]:
        """The standing alerts and shifts, and a running calibration's progress."""
        greeting: list[Message] = list(self._standing.values())
        if self.calibration and self.calibration.state is CalibrationState.RUNNING:
            greeting.append(self.calibration)
        return greeting

    def labelled(self, message: Labelled) -> Labelled:
        """A copy that names its wearer. The original goes to LSL and OSC, which anyone can read."""
        self.topic.stamp(message)
        return replace(message, person=self.topic.person)

    def _announce_other(self, message: Message) -> None:
        if isinstance(message, LoggedEvent | Config):
            message = self.labelled(message)
        if isinstance(message, Epoch) or is_event(message):
            self.bus.log(self.topic, message)
        self.topic.publish(message)
        if isinstance(message, Drift | Shift):
            self._note_standing(message)
        elif isinstance(message, Config) and self.summary:
            self.summary.follow_settings()
        elif isinstance(message, Calibration):
            self.calibration = message
            if message.state is not CalibrationState.RUNNING:
                metrics.CALIBRATIONS.labels(message.state).inc()

    def _note_standing(self, message: Drift | Shift) -> None:
        if message.state is DriftState.CLEARED:
            self._standing.pop((message.type, message.id), None)
            return
        self._standing[message.type, message.id] = message
        if isinstance(message, Drift):
            metrics.ALERTS.labels(message.cause).inc()
            if self.summary:
                self.summary.add_alert(message)
