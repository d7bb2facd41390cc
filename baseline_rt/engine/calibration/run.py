"""Learning a baseline from a protocol that the wearer follows, or from the first usable minute."""

import msgspec

from baseline_rt.engine.baseline.codec import MAX_STORED_BYTES
from baseline_rt.engine.baseline.model import Baseline
from baseline_rt.engine.calibration.collector import MAX_OVERRUN_S, Collector
from baseline_rt.engine.calibration.protocol import Protocol
from baseline_rt.engine.features.pipeline import FeaturePipeline
from baseline_rt.engine.snapshot import StateDict
from baseline_rt.messages import Calibration, CalibrationState

_PASSIVE_S = 60.0
_REPORT_EVERY_S = 1.0
_OUTCOME_PROMPTS = {
    CalibrationState.DONE: "Calibration is done.",
    CalibrationState.FAILED: "Calibration failed. The baseline has not changed.",
    CalibrationState.CANCELLED: "Calibration was cancelled. The baseline has not changed.",
}


class CalibrationRun:
    """One pass through a protocol. It gives baselines only if every step succeeds."""

    def __init__(self, protocol: Protocol, path: FeaturePipeline, condition: str, t: float) -> None:
        self.state = CalibrationState.RUNNING
        self.needs_fit = False
        self._baselines: list[Baseline] = []
        self._protocol, self._path, self._stream_condition = protocol, path, condition
        self._holding_up: list[str] = []
        self._reason: str | None = None
        self._is_fitted = False
        self._missed: dict[str, None] = {}
        self._notes: dict[str, None] = {}
        self._begin_step(0, t)

    def state_dict(self) -> StateDict:
        """All that `resumed` needs. Once the last step is fitted, it is fitted again."""
        n_steps_done = sum(step.learns for step in self._protocol.steps[: self._index])
        return {
            "protocol": msgspec.to_builtins(self._protocol),
            "step": self._index,
            "started_s": self._started_s,
            "baselines": [each.to_bytes() for each in self._baselines[:n_steps_done]],
            "missed": list(self._missed),
            "notes": list(self._notes),
            "collector": self._collector.state_dict(),
        }

    @classmethod
    def resumed(cls, state: StateDict, path: FeaturePipeline, condition: str) -> "CalibrationRun":
        """Go on from another engine's `state_dict`."""
        run = cls(msgspec.convert(state["protocol"], Protocol), path, condition, 0.0)
        run._begin_step(state["step"], state["started_s"])
        run._baselines = [
            Baseline.from_bytes(each, MAX_STORED_BYTES) for each in state["baselines"]
        ]
        run._missed, run._notes = dict.fromkeys(state["missed"]), dict.fromkeys(state["notes"])
        run._collector.load_state_dict(state["collector"])
        return run

    def _begin_step(self, index: int, t: float) -> None:
        self._index, self._step = index, self._protocol.steps[index]
        self._condition = self._step.condition or self._stream_condition
        self._prompt = self._step.prompt
        if self._step.condition is None and self._condition == "eyes_closed":
            self._prompt += " Keep your eyes closed until you hear the signal."
        self._started_s = self._reported_s = t
        self._collector = Collector(self._path, self._step.seconds)

    def advance(self, t: float, has_segment: bool) -> bool:
        """Collect the hop that ends at `t`. Returns whether progress should be reported."""
        framing = self._path.framing
        elapsed_s = t - self._started_s
        overrun_s = elapsed_s - self._step.seconds
        # Only windows that lie wholly within the step count.
        is_within = framing.window_hops * framing.hop_s <= elapsed_s + 1e-9
        if has_segment and is_within:
            self._collector.add()
        is_due = t - self._reported_s >= _REPORT_EVERY_S - framing.hop_s / 2
        is_last_hop = -framing.hop_s + 1e-9 < overrun_s <= 1e-9
        if (is_last_hop or (overrun_s > 0 and is_due)) and not (self.needs_fit or self._is_fitted):
            self.needs_fit = True
            return False
        if is_due:
            self._reported_s = t
        return is_due

    def fit(self, t: float, unix_time: float | None, old: Baseline | None) -> list[Baseline]:
        """End the step if it has enough clean signal. After the last, returns all baselines.

        An electrode that is not learned keeps its values from `old`.
        """
        self.needs_fit, self._reported_s = False, t
        if self._step.learns:
            assessment = self._collector.assess()
            is_late = t - self._started_s - self._step.seconds >= MAX_OVERRUN_S - _REPORT_EVERY_S
            if not (assessment.is_final or (is_late and assessment.is_enough)):
                self._holding_up = assessment.channels
                self._reason = (
                    f"Too little clean signal. {assessment.advice}"
                    if assessment.channels
                    else "The headset is still settling. Keep still a little longer."
                )
                if is_late:
                    self.state = CalibrationState.FAILED
                return []
            self._missed |= dict.fromkeys(assessment.channels)
            if assessment.channels:
                self._notes[f"Not learned: {assessment.advice}"] = None
            self._holding_up, self._reason = [], " ".join(self._notes) or None
            baseline = self._collector.learn(assessment, "explicit", self._condition, unix_time)
            self._baselines.append(_filled_from(old, baseline))
        if self._index + 1 < len(self._protocol.steps):
            self._begin_step(self._index + 1, t)
            return []
        self._is_fitted = True
        return self._baselines

    def finish(self, baselines: list[Baseline]) -> None:
        """End as done, with the baselines that were adopted."""
        self.state, self._baselines = CalibrationState.DONE, baselines

    def abort(self, state: CalibrationState, reason: str | None) -> None:
        """End as cancelled or failed, with nothing learned."""
        self.state, self._reason, self._holding_up = state, reason, []

    def report(self, t: float) -> Calibration:
        """The progress or outcome at `t`."""
        is_done = self.state is CalibrationState.DONE
        passed_s = sum(step.seconds for step in self._protocol.steps[: self._index])
        passed_s += min(t - self._started_s, self._step.seconds)
        return Calibration(
            t=t,
            state=self.state,
            progress=1.0 if is_done else min(passed_s / self._protocol.seconds, 0.99),
            prompt=_OUTCOME_PROMPTS.get(self.state, self._prompt),
            protocol=self._protocol.name,
            step=self._index + 1,
            n_steps=len(self._protocol.steps),
            condition=self._condition,
            reason=self._reason,
            channels=list(self._missed) if is_done else list(self._holding_up),
            baseline_ids=[baseline.id for baseline in self._baselines] if is_done else [],
        )


class PassiveRun:
    """Learns from usable windows until it has a minute that is clean enough."""

    def __init__(self, path: FeaturePipeline, condition: str) -> None:
        self._path, self._condition = path, condition
        self._collector = Collector(path, _PASSIVE_S, trusts_alerts=True)
        self.needs_fit = False

    def state_dict(self) -> StateDict:
        """The windows so far."""
        return self._collector.state_dict()

    def load_state_dict(self, state: StateDict) -> None:
        self._collector.load_state_dict(state)

    def add_window(self) -> None:
        """Collect the latest window."""
        self._collector.add()
        self.needs_fit = self._collector.seconds >= _PASSIVE_S

    def fit(self, unix_time: float | None, old: Baseline | None) -> Baseline | None:
        """The baseline, or None if the windows are not clean enough yet.

        If `old` is a passive baseline that lacks channels, this only adds those.
        """
        collector, self.needs_fit = self._collector, False
        assessment = collector.assess()
        is_late = collector.seconds >= _PASSIVE_S + MAX_OVERRUN_S
        if assessment.is_final or (is_late and assessment.is_enough):
            baseline = collector.learn(assessment, "passive", self._condition, unix_time)
            if not (old and old.kind == "passive" and old.unlearned):
                return _filled_from(old, baseline)
            if (old.is_unlearned & ~baseline.is_unlearned).any():
                return baseline.with_channels_of(old, ~old.is_unlearned)
        elif not is_late:
            return None
        self._collector = Collector(self._path, _PASSIVE_S, trusts_alerts=True)
        return None


def _filled_from(old: Baseline | None, new: Baseline) -> Baseline:
    """The new baseline, with the old one's values for the channels that it has not learned."""
    if old is None or old.condition != new.condition:
        return new
    return new.with_channels_of(old, new.is_unlearned & ~old.is_unlearned)
