"""What the field reaches for: two monitors, and a plain exponential mean."""

from collections.abc import Callable

import numpy as np
from msgspec.structs import replace
from pyriemann.artifact_detection import Potato
from scipy.signal import lfilter
from sklearn.covariance import LedoitWolf

from baseline_rt.arrays import Floats
from baseline_rt.studies.monitoring.runs import Run
from baseline_rt.studies.monitoring.sittings import Sitting

PEERS = ("Mahalanobis", "Potato")
TEXTBOOK_EMAS = {"plain EMA, 20 s": 20.0, "plain EMA, 300 s": 300.0}


def fit_peers(sitting: Sitting, features_db: Floats) -> Callable[[Sitting, Floats], Floats]:
    """A scorer of any version of this sitting: `(n_frames, len(PEERS))`, higher being worse."""
    first = sitting.frame_times_s <= sitting.calibration_s
    gaussian = LedoitWolf().fit(features_db[first])
    potato = Potato().fit(_covariances(sitting)[first])

    def score(version: Sitting, its_features_db: Floats) -> Floats:
        distances = np.sqrt(gaussian.mahalanobis(its_features_db))
        return np.column_stack([distances, potato.transform(_covariances(version))])

    return score


def textbook_ema(whitened: Run, time_constant_s: float) -> Run:
    """The run, with an exponential mean that learns from every frame taken off `aligned`."""
    frames = [frame for frame in whitened.frames if frame.aligned is not None]
    rows = np.array([frame.aligned for frame in frames])
    rate = (frames[1].t - frames[0].t) / time_constant_s
    centred = rows - lfilter([0, rate], [1, rate - 1], rows, axis=0)
    frames = [replace(f, aligned=row) for f, row in zip(frames, centred.tolist(), strict=True)]
    return Run(frames, [], whitened.calibration, whitened.baseline)


def _covariances(sitting: Sitting) -> Floats:
    windows = sitting.windows()
    # The ridge lets the Potato score a dead channel, which is singular.
    return np.asarray(windows @ windows.mT / windows.shape[2] + 1e-6 * np.eye(windows.shape[1]))
