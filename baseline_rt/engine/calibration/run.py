"""The two ways to a baseline: a protocol that the wearer follows, and the first usable minute."""

from collections.abc import Callable

from baseline_rt.engine.baseline.model import Baseline
from baseline_rt.engine.calibration.collector import MAX_OVERRUN_S, Assessment, Collector
from baseline_rt.engine.calibration.protocol import Protocol
from baseline_rt.engine.features.pipeline import FeaturePipeline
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
        self.baselines: list[Baseline] = []
        self._protocol, self._path, self._stream_condition = protocol, path, condition
        self._assessment: Assessment | None = None
        self._reason: str | None = None
        self._is_ripe = False
        self._begin_step(0, t)

    def _begin_step(self, index: int, t: float) -> None:
        self._index, self._step = index, self._protocol.steps[index]
        self._condition = self._step.condition or self._stream_condition
        self._started_s = self._reported_s = t
        self._collector = Collector(self._path, self._step.seconds)

    def advance(
        self, t: float, has_segment: bool, unix_time: float | None, may_learn: Callable[[], bool]
    ) -> bool:
        """Take in the hop that ends at `t`. Returns whether there is news to report."""
        framing = self._path.framing
        elapsed_s = t - self._started_s
        overrun_s = elapsed_s - self._step.seconds
        # Only windows that lie wholly within the step count.
        is_within = framing.window_hops * framing.hop_s <= elapsed_s + 1e-9
        if has_segment and is_within:
            self._collector.add()
        is_due = t - self._reported_s >= _REPORT_EVERY_S - framing.hop_s / 2
        is_last_hop = -framing.hop_s + 1e-9 < overrun_s <= 1e-9
        self._is_ripe |= is_last_hop or (overrun_s > 0 and is_due)
        if self._is_ripe and may_learn():
            self._is_ripe = False
            self._conclude_step(t, overrun_s, unix_time)
        elif not is_due:
            return False
        self._reported_s = t
        return True

    def _conclude_step(self, t: float, overrun_s: float, unix_time: float | None) -> None:
        if self._step.learns:
            self._assessment = assessment = self._collector.assess()
            if not assessment.is_enough:
                self._reason = f"Too little clean signal. {assessment.advice}"
                if overrun_s >= MAX_OVERRUN_S - _REPORT_EVERY_S:
                    self.state = CalibrationState.FAILED
                return
            self._reason = assessment.advice or None
            self.baselines.append(
                self._collector.learn(assessment, "explicit", self._condition, unix_time)
            )
        if self._index + 1 < len(self._protocol.steps):
            self._begin_step(self._index + 1, t)
        else:
            self.state = CalibrationState.DONE

    def cancel(self) -> None:
        """Stop, with nothing learned."""
        self.state, self._reason, self._assessment = CalibrationState.CANCELLED, None, None

    def report(self, t: float) -> Calibration:
        """Where it stands at `t`."""
        is_done = self.state is CalibrationState.DONE
        passed_s = sum(step.seconds for step in self._protocol.steps[: self._index])
        passed_s += min(t - self._started_s, self._step.seconds)
        return Calibration(
            t=t,
            state=self.state,
            progress=1.0 if is_done else min(passed_s / self._protocol.seconds, 0.99),
            prompt=_OUTCOME_PROMPTS.get(self.state, self._step.prompt),
            protocol=self._protocol.name,
            step=self._index + 1,
            n_steps=len(self._protocol.steps),
            condition=self._condition,
            reason=self._reason,
            channels=list(self._assessment.channels) if self._assessment else [],
            baseline_ids=[baseline.id for baseline in self.baselines] if is_done else [],
        )


class PassiveRun:
    """Learns from usable windows until it has a minute that is clean enough."""

    def __init__(self, path: FeaturePipeline, condition: str) -> None:
        self._path, self._condition = path, condition
        self._collector = Collector(path, _PASSIVE_S)

    def add_window(self, unix_time: float | None, may_learn: Callable[[], bool]) -> Baseline | None:
        """Take the path's latest window; the baseline, once there is one."""
        collector = self._collector
        collector.add()
        if collector.seconds < _PASSIVE_S or not may_learn():
            return None
        assessment = collector.assess()
        if assessment.is_enough:
            return collector.learn(assessment, "passive", self._condition, unix_time)
        if collector.seconds >= _PASSIVE_S + MAX_OVERRUN_S:
            self._collector = Collector(self._path, _PASSIVE_S)
        return None
