"""Decides what a stream is learning: a running calibration, or else its passive baseline."""

from collections.abc import Callable

from msgspec.structs import replace

from baseline_rt.engine.baseline.model import Baseline
from baseline_rt.engine.calibration.protocol import Protocol
from baseline_rt.engine.calibration.run import CalibrationRun, PassiveRun
from baseline_rt.engine.features.pipeline import FeaturePipeline
from baseline_rt.errors import ConflictError
from baseline_rt.kernels.pipeline import NEW_SEGMENT, USABLE
from baseline_rt.messages import Calibration, CalibrationState, Message


class Learner:
    """Passive learning pauses for a calibration, whose steps may be in another condition."""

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

    def start(self, protocol: Protocol, t: float) -> list[Message]:
        """Begin a calibration."""
        if self._run:
            raise ConflictError("A calibration is already running. Wait for it, or cancel it.")
        self._run = CalibrationRun(protocol, self._path, self.condition, t)
        self.is_learning = True
        return self._report(self._run, t)

    def cancel(self, t: float) -> list[Message]:
        """End the calibration, with nothing learned."""
        if not self._run:
            raise ConflictError("No calibration is running.")
        self._run.cancel()
        return self._report(self._run, t)

    def restart(self, condition: str, t: float) -> list[Message]:
        """Drop all that was gathered, since the wearer or the condition has changed."""
        self.condition, self._passive = condition, PassiveRun(self._path, condition)
        self.is_learning = True
        return self.cancel(t) if self._run else []

    def advance(
        self, t: float, flags: int, unix_time: float | None, may_learn: Callable[[], bool]
    ) -> tuple[list[Message], list[Baseline]]:
        """Take in one hop. Returns the news, and the baselines that it completes."""
        run, has_segment = self._run, flags & NEW_SEGMENT != 0
        if run:
            if run.advance(t, has_segment, unix_time, may_learn):
                is_done = run.state is CalibrationState.DONE
                return self._report(run, t), run.baselines if is_done else []
        elif not self._passive:
            self.is_learning = False
        elif has_segment and flags & USABLE:
            baseline = self._passive.add_window(unix_time, may_learn)
            if baseline:
                self._passive = None
                return [], [baseline]
        return [], []

    def _report(self, run: CalibrationRun, t: float) -> list[Message]:
        self._last_report = run.report(t)
        if run.state is not CalibrationState.RUNNING:
            self._run = None
        return [replace(self._last_report)]
