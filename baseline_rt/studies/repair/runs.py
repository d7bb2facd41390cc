"""One recording through the engine, with and without repair."""

from functools import cached_property

import numpy as np

from baseline_rt.arrays import Bools, Floats, Ints
from baseline_rt.settings import DEFAULT_BANDS
from baseline_rt.studies.monitoring.runs import Run, run_engine
from baseline_rt.studies.monitoring.sittings import Sitting

BANDS = list(DEFAULT_BANDS)
MODES = {"off": "Without repair", "on": "With repair"}
_SETTLING_S = 5.0


class Comparison:
    """The runs are made when they are first asked for, and use no calibration."""

    def __init__(self, sitting: Sitting) -> None:
        self.sitting = sitting
        self._runs: dict[str, Run] = {}
        self.settled: Bools = sitting.frame_times_s > _SETTLING_S

    def run(self, mode: str) -> Run:
        """The messages with repair `on` or `off`."""
        if mode not in self._runs:
            self._runs[mode] = run_engine(self.sitting, calibrates=False, repair=mode == "on")
        return self._runs[mode]

    def features_db(self, mode: str) -> Floats:
        """`(n_frames, n_channels, n_bands)`."""
        features = self.run(mode).column("features")
        return features.reshape(len(features), -1, len(BANDS))

    @cached_property
    def window_rows(self) -> tuple[Ints, Ints]:
        """Each frame's first row, and the row after its last."""
        framing = self.sitting.framing
        starts = np.arange(len(self.settled)) * framing.hop
        return starts, starts + framing.window_hops * framing.hop

    def with_samples(self, samples: Floats) -> "Comparison":
        """The same for another waveform."""
        return Comparison(self.sitting.with_samples(samples))
