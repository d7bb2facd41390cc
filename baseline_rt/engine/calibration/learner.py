"""Routes windows to the running calibration, or else to the stream's passive baseline."""

from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from baseline_rt.engine.baseline.model import Baseline
from baseline_rt.engine.calibration.protocol import Protocol
from baseline_rt.engine.calibration.run import CalibrationRun, PassiveRun
from baseline_rt.engine.checks import as_condition
from baseline_rt.engine.features.pipeline import FeaturePipeline
from baseline_rt.engine.snapshot import StateDict
from baseline_rt.errors import ConflictError
from baseline_rt.kernels.pipeline import NEW_SEGMENT, USABLE
from baseline_rt.messages import Calibration, CalibrationState, Message
from baseline_rt.settings import DEFAULT_CONDITION


class Learner:
    """Learns in three steps: `advance` collects, `fit` gives baselines, and `finish` reports them.

    Passive learning pauses for a calibration, whose steps may be in another condition.
    """

    def __init__(self, path: FeaturePipeline, condition: str) -> None:
        self._path, self.condition = path, condition
        self._run: CalibrationRun | None = None
        self._passive: PassiveRun | None = PassiveRun(path, condition)
        self._last_report: Calibration | None = None
        self.is_learning = True

    @property
    def last_report(self) -> Calibration | None:
        """A copy of the latest calibration's progress or outcome."""
        return self._last_report and replace(self._last_report)

    @property
    def needs_fit(self) -> bool:
        """Whether enough signal has been collected to try a fit."""
        active = self._run or self._passive
        return active is not None and active.needs_fit

    def start(self, protocol: Protocol, t: float) -> list[Message]:
        """Begin a calibration."""
        if self._run:
            raise ConflictError("A calibration is already running. Wait for it, or cancel it.")
        self._run = CalibrationRun(protocol, self._path, self.condition, t)
        self.is_learning = True
        return self._report(self._run, t)

    def cancel(self, t: float) -> list[Message]:
        """End the calibration as cancelled."""
        if not self._run:
            raise ConflictError("No calibration is running.")
        self._run.abort(CalibrationState.CANCELLED, None)
        return self._report(self._run, t)

    def fail(self, reason: str, t: float) -> list[Message]:
        """End the calibration as failed, if one is running."""
        if not self._run:
            return []
        self._run.abort(CalibrationState.FAILED, reason)
        return self._report(self._run, t)

    def restart(self, condition: str, t: float) -> list[Message]:
        """Drop all that was collected, since the wearer or the condition has changed."""
        self.condition, self._passive = condition, PassiveRun(self._path, condition)
        self.is_learning = True
        return self.cancel(t) if self._run else []

    def restart_passive(self) -> None:
        """Drop the windows that were collected for a passive baseline."""
        self._passive = self._passive and PassiveRun(self._path, self.condition)

    def resume_passive(self) -> None:
        """Learn another passive baseline, unless one is being learned."""
        self._passive = self._passive or PassiveRun(self._path, self.condition)
        self.is_learning = True

    def advance(self, t: float, flags: int) -> list[Message]:
        """Collect one hop. Returns the calibration's progress when that is due."""
        run, has_segment = self._run, flags & NEW_SEGMENT != 0
        if run:
            if run.advance(t, has_segment):
                return self._report(run, t)
        elif not self._passive:
            self.is_learning = False
        elif has_segment and flags & USABLE:
            self._passive.add_window()
        return []

    def fit(
        self, t: float, unix_time: float | None, old: Baseline | None
    ) -> tuple[list[Message], list[Baseline]]:
        """Try a fit if one is needed. Returns either progress or the finished baselines.

        `old` is the wearer's own baseline that is in force, if any.
        """
        if self._run and self._run.needs_fit:
            baselines = self._run.fit(t, unix_time, old)
            return [] if baselines else self._report(self._run, t), baselines
        if self._passive and self.needs_fit and (baseline := self._passive.fit(unix_time, old)):
            self._passive = None
            return [], [baseline]
        return [], []

    def finish(self, baselines: list[Baseline], t: float) -> list[Message]:
        """End the calibration that gave these baselines as done. A passive one ends none."""
        if not self._run or not any(baseline.kind == "explicit" for baseline in baselines):
            return []
        self._run.finish(baselines)
        return self._report(self._run, t)

    def state_dict(self) -> StateDict:
        """Whether the passive baseline has been learned. Collected windows are not kept."""
        return {"has_passive": self._passive is None}

    def collected(self) -> StateDict:
        """What to add to the state so that learning goes on where it was."""
        return {
            "passive": self._passive and self._passive.state_dict(),
            "run": self._run and self._run.state_dict(),
            "report": self._run and msgspec.to_builtins(self._last_report),
        }

    def load_state_dict(self, state: StateDict) -> None:
        if state["has_passive"]:
            self._passive = None
        elif self._passive and state.get("passive"):
            self._passive.load_state_dict(state["passive"])
        if state.get("run"):
            self._run = CalibrationRun.resumed(state["run"], self._path, self.condition)
            self._last_report = msgspec.convert(state["report"], Calibration)

    def _report(self, run: CalibrationRun, t: float) -> list[Message]:
        self._last_report = run.report(t)
        if run.state is not CalibrationState.RUNNING:
            self._run = None
        return [replace(self._last_report)]


def choose_baseline(
    learned: Sequence[Baseline], condition: str, old: Baseline | None
) -> Baseline | None:
    """The one of these that should take the place of the wearer's own baseline, if any."""
    # A passive baseline gives way to one that has the channels which it lacks.
    takes_passive = old is None or (old.kind == "passive" and bool(old.unlearned))
    for baseline in reversed(learned):
        if baseline.condition == condition and (takes_passive or baseline.kind == "explicit"):
            return baseline
    return None


def choose_condition(
    named: str | None, baseline: Baseline | None, otherwise: str = DEFAULT_CONDITION
) -> str:
    """The condition to learn under: the one that is named, or else the baseline's."""
    if named is None:
        return baseline.condition if baseline else otherwise
    return as_condition(named)
