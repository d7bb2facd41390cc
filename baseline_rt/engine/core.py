"""The engine's state machine: commands in, messages out, with no I/O, clock or thread."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from baseline_rt.channels import feature_names
from baseline_rt.engine import checks, commands
from baseline_rt.engine.baseline.model import Baseline
from baseline_rt.engine.calibration.learner import Learner, choose_baseline, choose_condition
from baseline_rt.engine.calibration.protocol import choose_protocol
from baseline_rt.engine.clock import LossFinder, SignalClock, gap_message
from baseline_rt.engine.epochs import EpochStage
from baseline_rt.engine.features.pipeline import FeaturePipeline
from baseline_rt.engine.feedback import FeedbackStage
from baseline_rt.engine.frames import FrameWriter
from baseline_rt.engine.model import Model, shipped_model
from baseline_rt.engine.scoring import Scorer, excluded_channels
from baseline_rt.engine.snapshot import EngineState, Snapshot
from baseline_rt.errors import InvalidInputError
from baseline_rt.kernels import faults
from baseline_rt.kernels.pipeline import (
    HAS_LOST_SAMPLES,
    NEW_LEVELS,
)
from baseline_rt.messages import Calibration, Config, Drift, Message, Shift
from baseline_rt.settings import Settings

# After this much of a gap every filter and ring is at rest, so the remainder is only counted.
_GAP_RUN_OUT_S = 20.0


class EngineCore:
    """One stream's signal processing. Its state changes only through `apply` and `push`.

    `baseline` is the one to start with; a `provisional` one gives way to the stream's own passive
    baseline. Other keywords are `Settings`, such as `alignment="riemann"`.

    With `auto_learn=False` the caller controls learning, so that it can save a baseline first. When
    `needs_fit`, it applies `Fit`, takes `take_learned()`, and applies `AdoptLearned`.
    """

    def __init__(
        self,
        channels: Sequence[str],
        rate_hz: float,
        *,
        baseline: Baseline | None = None,
        provisional: bool = False,
        condition: str | None = None,
        rails_uv: tuple[float, float] | None = None,
        settings: Settings | None = None,
        auto_learn: bool = True,
        model: Model | None = None,
        **changes: Any,
    ) -> None:
        self.settings = checks.as_settings(settings).changed(changes)
        self.auto_learn, self.provisional = bool(auto_learn), bool(provisional)
        model = model or shipped_model()
        self._path = path = FeaturePipeline(channels, rate_hz, self.settings, model)
        self.channels, self.rate_hz = list(path.channels), path.framing.rate_hz
        self.feature_names = feature_names(self.channels, self.settings.bands)
        self.baseline = self._suited(baseline)
        self._learner = Learner(path, choose_condition(condition, self.baseline))
        self._scorer = Scorer(path, self.settings, model)
        self._scorer.start_from(self.baseline, is_fresh=False, t=0.0)
        self._set_rails(rails_uv)

        self._hop_buffer = path.pipeline.raw_uv
        self._n_buffered = 0
        self._frames = FrameWriter(path, self._scorer)
        self._feedback = self._new_feedback(self.settings, 0)
        self._epochs = self._new_epochs(self.settings, 0)
        self._clock = SignalClock(self.rate_hz)
        self._losses = LossFinder(self.rate_hz)
        self._learned: list[Baseline] = []
        self._rate_problem: str | None = None
        self.needs_fit = False
        """Whether enough signal has been collected for a `Fit`."""

    # Commands

    def push(self, samples: ArrayLike, timestamp: float | None = None) -> list[Message]:
        """Take samples `(n, n_channels)` in µV. `timestamp` is the Unix time of the last one."""
        buffer = self._hop_buffer
        hop, n_channels = buffer.shape
        rows = checks.as_samples(samples, n_channels)
        n_rows, start, filled = len(rows), 0, self._n_buffered
        if timestamp is not None:
            self._clock.synchronise(self._path.n_hops * hop + filled + n_rows, timestamp)
        messages: list[Message] = []
        while start < n_rows:
            stop = start + hop - filled
            # Slicing costs more than the copy, and most chunks need none.
            part = rows[start:stop] if start or stop < n_rows else rows
            end = filled + len(part)
            buffer[... if end - filled == hop else slice(filled, end)] = part
            if self._feedback:
                messages += self._feedback.push(part)
            start, filled = stop, end % hop
            if not filled:
                self._complete_hop(messages, makes_frame=True)
        self._n_buffered = filled
        return self._clock.stamp(messages) if messages else messages

    def apply(self, command: commands.Command) -> list[Message]:
        """Carry out a command, and return the messages that it causes."""
        match command:
            case commands.Push(timestamp=timestamp):
                # Not `self.push`, which a subclass may turn into this very command.
                return EngineCore.push(self, command.rows(len(self.channels)), timestamp)
            case commands.Mark(label, timestamp, t):
                marker = self._clock.marker(label, t, timestamp)
                return [marker, *(self._epochs.mark(marker) if self._epochs else [])]
        messages = self._execute(command)
        self.needs_fit = self._learner.needs_fit
        return self._clock.stamp(messages)

    def take_learned(self) -> list[Baseline]:
        """The baselines learned since the last call."""
        learned, self._learned = self._learned, []
        return learned

    # State

    @property
    def t(self) -> float:
        """Seconds of signal so far, lost samples included."""
        return self._n_samples / self.rate_hz

    @property
    def condition(self) -> str:
        """The condition that baselines are learned under, such as `eyes_open`."""
        return self._learner.condition

    @property
    def standing_alerts(self) -> list[Drift]:
        """The alerts that have been raised and not yet cleared."""
        return self._clock.stamp(self._scorer.standing_alerts())

    @property
    def standing_shifts(self) -> list[Shift]:
        """The shifts that have been raised and not yet cleared."""
        return self._clock.stamp(self._scorer.standing_shifts())

    @property
    def calibration(self) -> Calibration | None:
        """The latest calibration's progress or outcome."""
        report = self._learner.last_report
        return report and self._clock.stamp([report])[0]

    def config(self) -> Config:
        """The message that says how to read the frames that follow."""
        return self._clock.stamp([self._config(self.t)])[0]

    def would_adopt(self, learned: Sequence[Baseline]) -> Baseline | None:
        """The one of these that `AdoptLearned` puts into force, if any."""
        return choose_baseline(learned, self.condition, self._own_baseline)

    def snapshot(self, *, learning: bool = False) -> Snapshot:
        """The baseline, tracked state, standing alerts and clock.

        With `learning`, also a running calibration and the windows for a passive baseline.
        """
        parts = {name: part.state_dict() for name, part in self._parts().items()}
        if learning:
            parts["learner"] |= self._learner.collected()
        state = EngineState(
            channels=list(self.channels),
            rate_hz=self.rate_hz,
            settings=self.settings.model_dump(mode="json"),
            rails_uv=self.rails_uv,
            condition=self.condition,
            baseline_id=self.baseline.id if self.baseline else None,
            provisional=self.provisional,
            n_samples=self._n_samples,
            n_frames=self._frames.n_frames,
            revision=self._frames.revision,
            parts=parts,
        )
        return Snapshot(self.baseline, state)

    # Internals

    def _execute(self, command: commands.Command) -> list[Message]:  # noqa: C901 - one case for each command
        match command:
            case commands.Skip(n_lost):
                return self._skip(checks.as_lost_count(n_lost))
            case commands.ReportContact(quality):
                self._path.set_contact(checks.as_contact(quality, len(self.channels)))
            case commands.ReportRate(problem):
                self._rate_problem = problem
                self._scorer.restart_tracking()  # it learned for as long as the rate went unnoticed
                self._learner.restart_passive()
            case commands.SetRails(rails_uv):
                self._set_rails(rails_uv)
            case commands.Calibrate(seconds, protocol):
                return self._learner.start(choose_protocol(seconds, protocol), self.t)
            case commands.CancelCalibration():
                return self._learner.cancel(self.t)
            case commands.Fit(borrowed):
                return self._fit(borrowed)[0]
            case commands.AdoptLearned(references):
                return self._adopt_learned([each.baseline for each in references])
            case commands.FailCalibration(reason):
                return self._learner.fail(reason, self._hop_t)
            case commands.UseBaseline():
                return self._use_baseline(command)
            case commands.Reconfigure(changes):
                return self._reconfigure(changes)
            case commands.Resume(state):
                self._resume(state)
            case _:
                raise InvalidInputError(f"Expected a command, but got {command!r:.80}.")
        return []

    @property
    def _own_baseline(self) -> Baseline | None:
        return None if self.provisional else self.baseline

    @property
    def _n_samples(self) -> int:
        return self._path.n_hops * self._path.framing.hop + self._n_buffered

    @property
    def _hop_t(self) -> float:
        """The end of the latest whole hop, which does not depend on how samples were chunked."""
        return self._path.n_hops * self._path.framing.hop / self.rate_hz

    def _complete_hop(self, messages: list[Message], makes_frame: bool) -> None:
        path = self._path
        flags, reliability, distance = path.process()
        hop = len(self._hop_buffer)
        t = path.n_hops * hop / self.rate_hz
        if self._rate_problem:
            flags, reliability = path.void_window(flags, faults.WRONG_RATE), 0.0
            messages += self._learner.fail(self._rate_problem, t)
        if flags & HAS_LOST_SAMPLES or self._losses.run_start is not None:
            messages += self._losses.scan(self._hop_buffer, (path.n_hops - 1) * hop)
        if makes_frame and path.n_hops >= path.framing.window_hops:
            messages.append(self._frames.frame(t, flags, reliability, distance))
        if self._epochs:
            messages += self._epochs.add_hop()
        if flags & NEW_LEVELS:
            messages += self._scorer.watch(t)
            if self._scorer.bad_channels and self._scorer.awaits_passive_learning():
                self._learner.resume_passive()
            if self._feedback:
                self._feedback.set_aside(path.set_aside)
        if self._learner.is_learning:
            messages += self._learn(t, flags)

    def _skip(self, n_lost: int) -> list[Message]:
        if not n_lost:
            return []
        messages: list[Message] = [gap_message(self._n_samples, n_lost, self.rate_hz)]
        if self._feedback:
            self._feedback.skip(n_lost)
        n_hops, n_left = divmod(self._n_buffered + n_lost, self._path.framing.hop)
        n_processed = min(n_hops, math.ceil(_GAP_RUN_OUT_S / self._path.framing.hop_s))
        for index in range(n_processed + 1):
            # Infinity is as lost as NaN, but is not reported a second time.
            self._hop_buffer[self._n_buffered :] = np.inf
            if index < n_processed:
                self._n_buffered = 0
                self._complete_hop(messages, makes_frame=False)
        self._path.n_hops += n_hops - n_processed
        self._n_buffered = n_left
        return [*messages, *(self._epochs.take_due() if self._epochs else [])]

    def _learn(self, t: float, flags: int) -> list[Message]:
        messages = self._learner.advance(t, flags)
        if self._learner.needs_fit and self.auto_learn:
            report, learned = self._fit()
            messages += self._adopt_learned(learned) if learned else report
        self.needs_fit = self._learner.needs_fit
        return messages

    def _fit(self, borrowed: bool = False) -> tuple[list[Message], list[Baseline]]:
        t, own = self._hop_t, None if borrowed else self._own_baseline
        report, learned = self._learner.fit(t, self._clock.unix_time(t), own)
        self._learned += learned
        return report, learned

    def _adopt_learned(self, learned: list[Baseline]) -> list[Message]:
        t, adopted = self._hop_t, self._suited(self.would_adopt(learned))
        done = self._learner.finish(learned, t)
        return done + (self._adopt(adopted, t, is_fresh=True) if adopted else [self._config(t)])

    def _use_baseline(self, command: commands.UseBaseline) -> list[Message]:
        suited = self._suited(command.baseline.baseline if command.baseline else None)
        condition = choose_condition(command.condition, suited, self.condition)
        restarts = isinstance(command, commands.ChangeWearer) or condition != self.condition
        cancelled = self._learner.restart(condition, self.t) if restarts else []
        if isinstance(command, commands.ChangeWearer):
            self._feedback = self._new_feedback(self.settings, self._n_samples)
            self._epochs = self._new_epochs(self.settings, self._n_samples)
            cancelled += self._scorer.change_wearer(self.t)
        return cancelled + self._adopt(suited, self.t, provisional=command.provisional)

    def _adopt(
        self, baseline: Baseline | None, t: float, provisional: bool = False, is_fresh: bool = False
    ) -> list[Message]:
        self.baseline, self.provisional = baseline, provisional
        return [*self._scorer.start_from(baseline, is_fresh, t), self._revised_config(t)]

    def _reconfigure(self, changes: dict[str, Any]) -> list[Message]:
        settings = self.settings.changed_live(changes)
        if settings == self.settings:
            return []
        excluded_channels(self._path.channels, settings)  # refuses before anything changes
        epochs = self._new_epochs(settings, self._n_samples)
        if settings.feedback != self.settings.feedback:
            self._feedback = self._new_feedback(settings, self._n_samples)
        if epochs and self._epochs:
            self._epochs.settings = epochs.settings  # the signal and the waiting markers stay
        else:
            self._epochs = epochs
        self.settings = settings
        self._path.set_repair(settings.repair)
        cleared = self._scorer.configure(settings, self.t)
        if self._feedback:
            self._feedback.set_aside(self._path.set_aside)
        return [*cleared, self._revised_config(self.t)]

    def _new_feedback(self, settings: Settings, n_samples: int) -> FeedbackStage | None:
        wanted = settings.feedback
        return FeedbackStage(self._path, wanted, n_samples) if wanted else None

    def _new_epochs(self, settings: Settings, n_samples: int) -> EpochStage | None:
        return EpochStage(self._path, settings.epochs, n_samples) if settings.epochs else None

    def _parts(self) -> dict[str, FeaturePipeline | Scorer | Learner | SignalClock | FeedbackStage]:
        """The parts with state that a snapshot carries."""
        return {
            "features": self._path,
            "scoring": self._scorer,
            "learner": self._learner,
            "clock": self._clock,
            **({"feedback": self._feedback} if self._feedback else {}),
        }

    def _resume(self, state: EngineState) -> None:
        baseline_id = self.baseline.id if self.baseline else None
        own = (self.channels, self.rate_hz, baseline_id, 0)
        if (state.channels, state.rate_hz, state.baseline_id, self._n_samples) != own:
            raise InvalidInputError(
                "Only a new engine with a snapshot's channels, rate and baseline can resume it."
            )
        self._feedback = self._new_feedback(self.settings, state.n_samples)
        try:
            for name, part in self._parts().items():
                part.load_state_dict(state.parts[name])
        except (LookupError, TypeError, ValueError) as error:
            raise InvalidInputError(f"The snapshot is damaged: {error!r:.100}.") from None
        self._path.n_hops, self._n_buffered = divmod(state.n_samples, self._path.framing.hop)
        self._hop_buffer[:] = np.inf  # the samples of the hop that was under way are lost
        self._frames.n_frames, self._frames.revision = state.n_frames, state.revision

    def _suited(self, baseline: Baseline | None) -> Baseline | None:
        if baseline is None:
            return None
        if not isinstance(baseline, Baseline):
            raise InvalidInputError(
                f"Expected a Baseline, but got {baseline!r:.80}. Read a file with Baseline.load."
            )
        return baseline.for_stream(self.channels, self.rate_hz, self.settings)

    def _set_rails(self, rails_uv: tuple[float, float] | None) -> None:
        self.rails_uv = checks.as_rails(rails_uv)
        self._path.set_rails(self.rails_uv)

    def _revised_config(self, t: float) -> Config:
        self._frames.revision += 1
        return self._config(t)

    def _config(self, t: float) -> Config:
        return self._frames.config(t, self.settings, self.condition, self._clock.start_time)
