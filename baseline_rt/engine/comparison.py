"""All that compares a stream with its baseline: scores, alignment and drift alerts."""

import math

from baseline_rt.engine.alignment import new_tracker
from baseline_rt.engine.baseline import Baseline
from baseline_rt.engine.model import Model
from baseline_rt.engine.signal_path import SignalPath
from baseline_rt.engine.trackers import Tracker
from baseline_rt.messages import Drift
from baseline_rt.settings import Settings


class Comparison:
    """Keeps the frozen calibration beside the tracked state."""

    def __init__(self, path: SignalPath, settings: Settings, model: Model) -> None:
        self._path, self._settings = path, settings
        self._baseline: Baseline | None = None
        self._tracker: Tracker | None = None
        self._hop_s = path.framing.hop_s
        self.excursion_distance = math.sqrt(model.excursion_limit * path.features_db.size)

    def start_from(self, baseline: Baseline | None, is_fresh: bool, t: float) -> list[Drift]:
        self._baseline = baseline
        self._path.measure_against(baseline.statistics if baseline else None)
        self._tracker = baseline and new_tracker(self._path, baseline, self._settings)
        if self._tracker and not is_fresh:
            self._tracker.restart()
        return []

    def configure(self, settings: Settings) -> None:
        old, self._settings = self._settings, settings
        if settings.alignment != old.alignment:
            self._tracker = self._baseline and new_tracker(self._path, self._baseline, settings)
        elif self._tracker:
            self._tracker.configure(settings)

    def align(self) -> list[float] | None:
        alignment, tracker = self._settings.alignment, self._tracker
        if tracker is None:
            return self._path.features_db.tolist() if alignment == "none" else None
        if alignment == "riemann":
            self._path.update_covariances()
        tracker.step(self._hop_s)
        return tracker.aligned.tolist()

    def watch(self, t: float) -> list[Drift]:
        return []

    def standing_alerts(self) -> list[Drift]:
        return []
