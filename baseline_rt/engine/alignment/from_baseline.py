"""Builds the tracker for a stream's baseline and alignment setting."""

from baseline_rt.engine.alignment.trackers import RecentringTracker, Tracker, WhiteningTracker
from baseline_rt.engine.baseline.model import Baseline
from baseline_rt.engine.baseline.statistics import RIDGE
from baseline_rt.engine.features.pipeline import FeaturePipeline
from baseline_rt.settings import Settings

# A mean from this much clean signal is as good as a calibration's, and earns the full inertia.
_SETTLING_S = 30.0


def new_tracker(path: FeaturePipeline, baseline: Baseline, settings: Settings) -> Tracker | None:
    """A tracker at the calibration, or None where `aligned` is the features."""
    tracker: Tracker
    if settings.alignment == "none":
        return None
    if settings.alignment == "riemann":
        inputs = path.covariances, path.learning_weights
        tracker = RecentringTracker(inputs, baseline.mean_covariances, RIDGE, _SETTLING_S)
    else:
        statistics = baseline.statistics
        tracker = WhiteningTracker(
            (path.features_db, path.learning_weights),
            (statistics.mean, statistics.covariance),
            statistics.shrinkage,
            _SETTLING_S,
        )
    tracker.configure(settings)
    return tracker
