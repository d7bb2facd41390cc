"""Sends a stream's messages out, and remembers what its clients have been told."""

from collections.abc import Iterable

from baseline_rt.messages import (
    Calibration,
    CalibrationState,
    Drift,
    DriftState,
    Frame,
    Message,
    Shift,
)
from baseline_rt.service import metrics
from baseline_rt.service.bus import EventBus, Topic
from baseline_rt.service.outputs.output import Output
from baseline_rt.service.streams.summary import SessionSummary


class Announcer:
    """New clients and `GET` read from here, so they never learn of anything before it is saved."""

    def __init__(self, bus: EventBus, topic: Topic) -> None:
        self.bus, self.topic = bus, topic
        self.outputs: list[Output] = []
        self.summary: SessionSummary | None = None
        self.reliability: float | None = None
        self.usable = False
        self.calibration: Calibration | None = None
        self.standing: dict[tuple[str, int], Drift | Shift] = {}

    @property
    def alerts(self) -> list[Drift]:
        """The standing drift alerts."""
        return [each for each in self.standing.values() if isinstance(each, Drift)]

    def announce(self, messages: Iterable[Message]) -> None:
        """Send messages to the subscribers and the outputs, in order."""
        for message in messages:
            self.topic.publish(message)
            for output in self.outputs:
                output.send(message)
            if type(message) is Frame:
                self.reliability, self.usable = message.reliability, message.usable
                if self.summary:
                    self.summary.add_frame(message)
            elif isinstance(message, Drift | Shift):
                self._note_standing(message)
            elif isinstance(message, Calibration):
                self.calibration = message
                if message.state is not CalibrationState.RUNNING:
                    metrics.CALIBRATIONS.labels(message.state).inc()

    def announce_change(self, messages: list[Message], person: str | None, is_new: bool) -> None:
        """Announce a change. Those who may see only the last wearer, or the next, get none."""
        if is_new:
            self.calibration = self.reliability = None
            self.usable = False
        self.bus.reassign(self.topic, person)
        self.announce(messages)
        self.bus.admit(self.topic)

    def restate(self, standing: Iterable[Drift | Shift]) -> None:
        """Send again what stands, after a restart or a change, without counting it as new."""
        messages = list(standing)
        self.standing = {(each.type, each.id): each for each in messages}
        self.announce(messages)

    def greeting(self) -> list[Message]:
        """The standing alerts and shifts, and a running calibration's progress."""
        greeting: list[Message] = list(self.standing.values())
        if self.calibration and self.calibration.state is CalibrationState.RUNNING:
            greeting.append(self.calibration)
        return greeting

    def _note_standing(self, message: Drift | Shift) -> None:
        key = message.type, message.id
        if message.state is DriftState.CLEARED:
            self.standing.pop(key, None)
            return
        if key not in self.standing and isinstance(message, Drift):
            metrics.ALERTS.labels(message.cause).inc()
            if self.summary:
                self.summary.add_alert(message)
        self.standing[key] = message
