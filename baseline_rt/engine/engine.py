"""The engine as a library user calls it: one method for each command."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

from numpy.typing import ArrayLike

from baseline_rt.channels import folded
from baseline_rt.engine import checks, commands
from baseline_rt.engine.baseline.model import Baseline
from baseline_rt.engine.core import EngineCore
from baseline_rt.engine.recording import RecordedContact, RecordedGap, RecordedMarker, Recording
from baseline_rt.engine.snapshot import Snapshot
from baseline_rt.errors import InvalidInputError
from baseline_rt.messages import Message
from baseline_rt.settings import Settings

_RUN_CHUNK_ROWS = 4096


class Engine(EngineCore):
    """Turns one headset's samples into frames, alerts and baselines.

    Methods return the messages that they cause, and change nothing if they raise. The output
    depends on the samples so far and never on how they were chunked. `EngineCore` describes the
    arguments.
    """

    @staticmethod
    def restore(snapshot: Snapshot | bytes) -> "Engine":
        """A new engine that continues from a snapshot, or from its `to_bytes()`.

        A snapshot holds no waveform, so the first seconds of frames are `unsettled`.
        """
        baseline, state = (
            snapshot if isinstance(snapshot, Snapshot) else Snapshot.from_bytes(snapshot)
        )
        engine = Engine(
            state.channels,
            state.rate_hz,
            baseline=baseline,
            provisional=state.provisional,
            condition=state.condition,
            rails_uv=state.rails_uv,
            settings=Settings().changed(state.settings),
        )
        engine.apply(commands.Resume(state))
        return engine

    def gap(self, n_lost: int) -> list[Message]:
        """Count samples that never came. No frame is made up for their time."""
        return self.apply(commands.Skip(checks.as_lost_count(n_lost)))

    def mark(self, label: str, timestamp: float | None = None) -> list[Message]:
        """Place an event on the signal's clock: at that Unix time, or else at the next sample."""
        timestamp = None if timestamp is None else checks.as_unix_time(timestamp)
        text = checks.as_label(label)
        return self.apply(commands.Mark(text, timestamp, self._clock.t_at(timestamp, self.t)))

    def report_contact(self, quality: ArrayLike) -> list[Message]:
        """Give the headset's own contact quality for each electrode: 0 to 1, or NaN if unknown."""
        values = checks.as_contact(quality, len(self.channels))
        return self.apply(commands.ReportContact(values.tolist()))

    def set_rails(self, rails_uv: tuple[float, float] | None) -> list[Message]:
        """State the lowest and highest value that the amplifier can give."""
        return self.apply(commands.SetRails(checks.as_rails(rails_uv)))

    def calibrate(self, seconds: float | None = None, protocol: str | None = None) -> list[Message]:
        """Learn a baseline from the samples that follow; by default with the standard protocol."""
        return self.apply(commands.Calibrate(seconds, protocol))

    def cancel_calibration(self) -> list[Message]:
        """Stop the running calibration, and keep the old baseline."""
        return self.apply(commands.CancelCalibration())

    def use_baseline(
        self, baseline: Baseline | None, provisional: bool = False, condition: str | None = None
    ) -> list[Message]:
        """Change the baseline. The condition becomes the one given, or else the baseline's."""
        reference = commands.BaselineRef.optional(baseline)
        return self.apply(commands.UseBaseline(reference, bool(provisional), condition))

    def change_wearer(
        self, baseline: Baseline | None, provisional: bool = False, condition: str | None = None
    ) -> list[Message]:
        """Change the baseline, and drop all that was being learned about the last wearer."""
        reference = commands.BaselineRef.optional(baseline)
        return self.apply(commands.ChangeWearer(reference, bool(provisional), condition))

    def reconfigure(self, **changes: Any) -> list[Message]:
        """Change any setting that leaves the features' meaning alone."""
        checked = self.settings.changed(changes).model_dump(mode="json", include=set(changes))
        return self.apply(commands.Reconfigure(checked))

    def run(self, recording: Recording) -> Iterator[Message]:
        """Yield every message that a recording gives, honouring its gaps, markers and rails."""
        yield from chain.from_iterable(self.steps(recording))

    def steps(self, recording: Recording) -> Iterator[list[Message]]:
        """The same messages, in one list for each chunk or event of the recording."""
        if (folded(recording.channels), recording.rate_hz) != (folded(self.channels), self.rate_hz):
            raise InvalidInputError(
                f"This engine expects {', '.join(self.channels)} at {self.rate_hz:g} Hz, but the "
                f"recording has {', '.join(recording.channels)} at {recording.rate_hz:g} Hz. "
                "Make the engine from the recording's channels and rate."
            )
        if recording.rails_uv is not None:
            self.set_rails(recording.rails_uv)
        if recording.start_time is not None:
            self.push(recording.samples[:0], recording.start_time - 1 / self.rate_hz)
        yield [self.config()]
        for item in recording.play(_RUN_CHUNK_ROWS):
            match item:
                case RecordedGap():
                    yield self.gap(item.n_lost)
                case RecordedContact():
                    yield self.report_contact(item.quality)
                case RecordedMarker():
                    yield self.mark(item.label)
                case _:
                    yield self.push(item)
        if self._epochs and (n_awaited := self._epochs.awaited_samples()):
            yield self.gap(n_awaited - self._n_samples)  # or the last trials would never come
