"""Builds the tracker for a stream's baseline and alignment setting."""

import numpy as np

from baseline_rt.arrays import Floats
from baseline_rt.engine.alignment.trackers import RecentringTracker, Tracker, WhiteningTracker
from baseline_rt.engine.baseline.model import Baseline
from baseline_rt.engine.baseline.statistics import Windows
from baseline_rt.engine.features.pipeline import FeaturePipeline
from baseline_rt.kernels.geometry import mean_riemann
from baseline_rt.kernels.recentring import Ridge
from baseline_rt.settings import Settings

# A mean from this much clean signal is as good as a calibration's, and earns the full inertia.
_SETTLING_S = 30.0
# A narrow band has fewer frequencies than a large montage has channels, and re-referencing
# lowers the rank too. A reference channel is silent altogether.
_RIDGE = Ridge(share=0.02, floor=1e-6)
# Bounds the eigendecompositions, and with them the pause, when a large montage is recentred.
_MAX_MEAN_ROWS = 256


def new_tracker(path: FeaturePipeline, baseline: Baseline, settings: Settings) -> Tracker | None:
    """A tracker at the calibration, or None where `aligned` is the features."""
    tracker: Tracker
    if settings.alignment == "none":
        return None
    if settings.alignment == "riemann":
        inputs = path.covariances, path.learning_weights
        tracker = RecentringTracker(
            inputs, _mean_covariances(baseline.windows), _RIDGE, _SETTLING_S
        )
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


def _mean_covariances(windows: Windows) -> Floats:
    """Each band's Riemannian mean over its clean windows."""
    n_windows, n_bands, n_channels, _ = windows.covariances.shape
    weights = windows.weights.reshape(n_windows, n_channels, n_bands).min(axis=1) + 1e-6
    # Windows at even steps of the summed weight stand for all of them.
    n_drawn = max(_MAX_MEAN_ROWS // n_channels, 16)
    steps = (np.arange(n_drawn) + 0.5) / n_drawn
    drawn = [np.searchsorted(total, steps * total[-1]) for total in weights.cumsum(axis=0).T]
    covariances = windows.covariances[np.transpose(drawn), np.arange(n_bands)].astype(np.float64)
    return mean_riemann(_RIDGE.added_to(covariances), tolerance=0.05)
