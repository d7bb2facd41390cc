"""What the engine says about one sitting, as arrays."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from baseline_rt.arrays import Floats
from baseline_rt.engine.baseline.model import Baseline
from baseline_rt.engine.engine import Engine
from baseline_rt.engine.features.pipeline import FeaturePipeline
from baseline_rt.engine.model import Model
from baseline_rt.messages import Calibration, CalibrationState, Drift, DriftState, Frame, Shift
from baseline_rt.settings import Settings
from baseline_rt.studies.monitoring.sittings import CATCH_WITHIN_S, Sitting


@dataclass(frozen=True)
class Run:
    """The messages, sorted by kind, and the baseline that was in force at the end."""

    frames: list[Frame]
    alerts: list[Drift]
    calibration: Calibration | None
    baseline: Baseline | None
    shifts: list[Shift] = field(default_factory=list)

    @property
    def raised(self) -> list[Drift]:
        return [alert for alert in self.alerts if alert.state is DriftState.RAISED]

    @property
    def spells(self) -> list[tuple[Drift, float]]:
        """Each raised alert, and when it was cleared; infinity if it was not."""
        ends_s = {alert.id: alert.t for alert in self.alerts if alert.state is DriftState.CLEARED}
        return [(alert, ends_s.get(alert.id, np.inf)) for alert in self.raised]

    def done_by(self, t: float) -> bool:
        """Whether the calibration had succeeded by then."""
        outcome = self.calibration
        return outcome is not None and outcome.state is CalibrationState.DONE and outcome.t <= t

    @property
    def raised_since_calibration(self) -> list[Drift]:
        """Without the alerts about electrodes that were bad before there was a baseline."""
        return [
            alert for alert in self.raised if not self.calibration or alert.t > self.calibration.t
        ]

    def catches(self, onset_s: float, within_s: float = CATCH_WITHIN_S) -> bool:
        """Whether the first alert since the calibration comes in time for a fault, not before."""
        raised = self.raised_since_calibration
        return bool(raised) and 0 < raised[0].t - onset_s <= within_s

    def column(self, field: str) -> NDArray[np.float64]:
        """One field of every frame, with NaN where it is null."""
        values = [getattr(frame, field) for frame in self.frames]
        blank = np.full(np.shape(values[-1]), np.nan)
        return np.array([blank if value is None else value for value in values], np.float64)

    def mean_between(self, field: str, start_s: float, stop_s: float) -> NDArray[np.float64]:
        """The mean of a field over the frames that end in that span."""
        t = self.column("t")
        return np.asarray(self.column(field)[(t >= start_s) & (t <= stop_s)].mean(axis=0))


def run_engine(
    sitting: Sitting, model: Model | None = None, calibrates: bool = True, **keywords: Any
) -> Run:
    """Play a sitting through an engine, which calibrates on its start unless told otherwise."""
    recording = sitting.recording
    engine = Engine(recording.channels, recording.rate_hz, model=model, **keywords)
    if calibrates:
        engine.calibrate(sitting.calibration_s)
    messages = list(engine.run(recording))
    return Run(
        [message for message in messages if isinstance(message, Frame)],
        [message for message in messages if isinstance(message, Drift)],
        engine.calibration,
        engine.baseline,
        [message for message in messages if isinstance(message, Shift)],
    )


def step_through(
    samples: Floats, rate_hz: float, model: Model
) -> tuple[FeaturePipeline, Iterator[int]]:
    """A bare signal path, and steps that each feed it one hop and give that hop's flags."""
    channels = [str(index) for index in range(samples.shape[1])]
    path = FeaturePipeline(channels, rate_hz, Settings(), model)
    hop = path.framing.hop

    def steps() -> Iterator[int]:
        for start in range(0, len(samples) - hop + 1, hop):
            path.pipeline.raw_uv[:] = samples[start : start + hop]
            yield path.process()[0]

    return path, steps()
