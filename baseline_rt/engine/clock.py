"""The signal's clock: Unix times for sample counts, and gaps for lost samples."""

from typing import TypeVar

import numpy as np

from baseline_rt.arrays import Floats
from baseline_rt.engine.checks import as_unix_time
from baseline_rt.engine.snapshot import StateDict
from baseline_rt.messages import Epoch, Gap, Marker, Message


def gap_message(first_sample: int, n_lost: int, rate_hz: float) -> Gap:
    """The message for one run of lost samples."""
    return Gap(t=first_sample / rate_hz, n_lost=n_lost, seconds=n_lost / rate_hz)


class LossFinder:
    """Finds runs of rows of NaN, and reports each once it has ended."""

    def __init__(self, rate_hz: float) -> None:
        self._rate_hz = rate_hz
        self.run_start: int | None = None

    def scan(self, rows: Floats, first_sample: int) -> list[Gap]:
        """The runs that end within `rows`."""
        lost = np.isnan(rows).all(axis=1)
        edges = np.flatnonzero(np.diff(lost, prepend=self.run_start is not None)) + first_sample
        gaps = []
        for edge in edges.tolist():
            if self.run_start is None:
                self.run_start = edge
            else:
                gaps.append(gap_message(self.run_start, edge - self.run_start, self._rate_hz))
                self.run_start = None
        return gaps


Stamped = TypeVar("Stamped", bound=Message)


class SignalClock:
    """Maps `t` to Unix time. Each timestamp moves the origin, since a source's clock drifts."""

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
        """The Unix time of the last sample before `t`; None until the source has given one."""
        return None if self._origin is None else self._origin + t - self._sample_s

    def stamp(self, messages: list[Stamped]) -> list[Stamped]:
        """Set the messages' timestamps, and return them."""
        if self._origin is not None:
            for message in messages:
                if type(message) is not Epoch:  # it has its marker's
                    message.timestamp = self.unix_time(message.t)
        return messages

    def t_at(self, timestamp: float | None, now_t: float) -> float:
        """The signal's time at a Unix time, or `now_t` if either clock is unknown."""
        return now_t if timestamp is None or self._origin is None else timestamp - self._origin

    def marker(self, label: str, t: float, timestamp: float | None) -> Marker:
        """The message for an event at `t`."""
        if timestamp is None and self._origin is not None:
            timestamp = self._origin + t
        return Marker(t=t, timestamp=timestamp, label=label)

    def state_dict(self) -> StateDict:
        """The origin, as it is now and as it was first known."""
        return {"origin": self._origin, "start_time": self.start_time}

    def load_state_dict(self, state: StateDict) -> None:
        self._origin, self.start_time = state["origin"], state["start_time"]
