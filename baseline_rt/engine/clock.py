"""Relates the signal's own seconds to the Unix time that its source reports."""

from typing import TypeVar

from baseline_rt.engine.checks import as_unix_time
from baseline_rt.messages import Marker, Message

Stamped = TypeVar("Stamped", bound=Message)


class SignalClock:
    """A source's clock drifts against the sample count, so each timestamp moves the origin."""

    def __init__(self, rate_hz: float) -> None:
        self._sample_s = 1 / rate_hz
        self._origin: float | None = None
        self.start_time: float | None = None
        """The origin as it was first known."""

    def synchronise(self, n_samples: int, timestamp: float) -> None:
        """Take the Unix time of the last of all `n_samples` so far."""
        self._origin = as_unix_time(timestamp) - (n_samples - 1) * self._sample_s
        if self.start_time is None:
            self.start_time = self._origin

    def unix_time(self, t: float) -> float | None:
        """That of the last sample before `t`, once the source has given one."""
        return None if self._origin is None else self._origin + t - self._sample_s

    def stamp(self, messages: list[Stamped]) -> list[Stamped]:
        """The same messages, with their timestamps."""
        if self._origin is not None:
            for message in messages:
                message.timestamp = self.unix_time(message.t)
        return messages

    def marker(self, label: str, now_t: float, timestamp: float | None) -> Marker:
        """An event at that Unix time, or else now."""
        if timestamp is None:
            timestamp = None if self._origin is None else self._origin + now_t
            return Marker(t=now_t, timestamp=timestamp, label=label)
        timestamp = as_unix_time(timestamp)
        t = now_t if self._origin is None else timestamp - self._origin
        return Marker(t=t, timestamp=timestamp, label=label)
