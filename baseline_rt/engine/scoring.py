"""Compares a stream with its baseline: scores, alignment and drift alerts."""

import itertools
import math

import numpy as np

from baseline_rt.engine.alignment.from_baseline import new_tracker
from baseline_rt.engine.alignment.trackers import Tracker
from baseline_rt.engine.baseline.model import Baseline
from baseline_rt.engine.drift.monitor import DriftMonitor
from baseline_rt.engine.drift.reference import DriftReference
from baseline_rt.engine.features.pipeline import FeaturePipeline
from baseline_rt.engine.model import Model
from baseline_rt.engine.snapshot import StateDict, dump_arrays, load_arrays
from baseline_rt.messages import Drift
from baseline_rt.settings import Settings

_FITTED_FEATURES = 20


class Scorer:
    """Holds the baseline's fixed statistics, the alignment tracker and the drift monitor."""

    def __init__(self, path: FeaturePipeline, settings: Settings, model: Model) -> None:
        self._path, self._settings, self._model = path, settings, model
        self._hop_s = path.framing.hop_s
        self._n_alerts = 0
        self._baseline: Baseline | None = None
        self._tracker: Tracker | None = None
        self._monitor: DriftMonitor | None = None
        self._unanchored = np.zeros(len(path.channels), bool)
        n_features = path.features_db.size
        # With fewer features than the limit was fitted on, chance moves their mean square more.
        margin = (model.excursion_limit - 1) * max(_FITTED_FEATURES / n_features, 1) ** 0.25
        self.excursion_distance = math.sqrt((1 + margin) * n_features)

    def start_from(self, baseline: Baseline | None, is_fresh: bool, t: float) -> list[Drift]:
        """Take a new baseline, which clears the alerts against the old one."""
        path, ended = self._path, self._monitor.alerts if self._monitor else []
        cleared = [alert.message(path.channels, self._adapts, t) for alert in ended]
        path.measure_against(baseline.statistics if baseline else None)
        path.reset_alerts()
        self._unanchored[:] = False
        self._baseline, self._tracker, self._monitor = baseline, None, None
        if baseline:
            anchor = DriftReference(path, baseline.signature, self._model.drift)
            self._monitor = DriftMonitor(path, anchor, itertools.count(self._n_alerts + 1))
            self._tracker = new_tracker(path, baseline, self._settings)
        if not is_fresh:
            self.restart_tracking()
        return cleared

    def restart_tracking(self) -> None:
        """Let the next seconds of clean signal outweigh the tracked state."""
        if self._tracker:
            self._tracker.restart()

    def configure(self, settings: Settings) -> None:
        """Change the alignment, or how it adapts."""
        old, self._settings = self._settings, settings
        if self._baseline and settings.alignment != old.alignment:
            self._tracker = new_tracker(self._path, self._baseline, settings)
        elif self._tracker:
            self._tracker.configure(settings)
        if self._monitor and settings.alignment != old.alignment:
            self._unanchored |= self._monitor.anchor.shift_db.any(axis=1)
        self._reanchor()

    def align(self) -> list[float] | None:
        """The latest window, aligned. Call it once a hop."""
        alignment, tracker = self._settings.alignment, self._tracker
        if tracker is None:
            return self._path.features_db.tolist() if alignment == "none" else None
        if alignment == "riemann":
            self._path.update_covariances()
        tracker.step(self._hop_s)
        aligned: list[float] = tracker.aligned.tolist()
        return aligned

    def watch(self, t: float) -> list[Drift]:
        """Look at new noise floors. Returns the alerts that end and begin."""
        change = self._monitor.look(t, self._settings.drift_sensitivity) if self._monitor else None
        if change is None:
            return []
        self._n_alerts += len(change.raised)
        if change.reanchored:
            self._unanchored[list(change.reanchored)] = True
            self._reanchor()
        names, adapts = self._path.channels, self._adapts
        return [
            *(alert.message(names, adapts, t) for alert in change.cleared),
            *(alert.message(names, adapts) for alert in change.raised),
        ]

    def standing_alerts(self) -> list[Drift]:
        """The standing alerts' messages, with `compensated` as it is now."""
        alerts = self._monitor.alerts if self._monitor else []
        return [alert.message(self._path.channels, self._adapts) for alert in alerts]

    def state_dict(self) -> StateDict:
        """The tracked alignment and the standing alerts."""
        return {
            "n_alerts": self._n_alerts,
            "tracker": self._tracker and self._tracker.state_dict(),
            "monitor": self._monitor and self._monitor.state_dict(),
            **dump_arrays({"unanchored": self._unanchored}),
        }

    def load_state_dict(self, state: StateDict) -> None:
        self._n_alerts = int(state["n_alerts"])
        load_arrays({"unanchored": self._unanchored}, state)
        if self._tracker:
            self._tracker.load_state_dict(state["tracker"])
        if self._monitor:
            self._monitor.load_state_dict(state["monitor"], itertools.count(self._n_alerts + 1))

    @property
    def _adapts(self) -> bool:
        return self._tracker is not None and self._tracker.adapts

    def _reanchor(self) -> None:
        """Move the tracker to what the monitor explains. A frozen one catches up when it thaws."""
        channels, pipeline = self._unanchored, self._path.pipeline
        if not (self._tracker and self._tracker.adapts and self._monitor and channels.any()):
            return
        channels |= pipeline.features.reference[channels].any()
        classic_db, spans = self._monitor.anchor.shift_db, pipeline.quality.band_spans
        shift_db = np.column_stack(
            [classic_db[:, start:stop].mean(axis=1) for start, stop in spans]
        )
        self._tracker.reanchor(shift_db, channels)
        channels[:] = False
