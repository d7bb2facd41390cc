"""Builds the compiled comparison of a stream's quiet levels with a baseline's."""

import numpy as np

from baseline_rt.arrays import Floats
from baseline_rt.engine.baseline_parts import Signature
from baseline_rt.engine.model import DriftModel
from baseline_rt.engine.signal_path import SignalPath
from baseline_rt.kernels.drift import WATCHED, Gauge, Wander

# A level's variance is the population's, moved this far towards what the calibration showed.
_PERSONAL_SHARE = 0.3


def level_spreads_db(model: DriftModel, signature: Signature) -> Floats:
    """How far each channel's watched levels are expected to wander, `(n_channels, 5)`."""
    personal = (signature.wander_db[:, WATCHED] / model.calibration_wander_db) ** 2
    return np.asarray(model.level_sd_db * np.sqrt(1 + _PERSONAL_SHARE * (personal - 1)))


def new_wander(model: DriftModel, n_channels: int) -> Wander:
    """The inverse of I ⊗ own + 11ᵀ ⊗ shared is I ⊗ own⁻¹ less 11ᵀ ⊗ a matrix that depends on n."""
    within, shared = np.array(model.within_channel), np.array(model.between_channels)[:-1, :-1]
    own = within[:-1, :-1] - shared
    own_precision = np.zeros(within.shape)
    own_precision[:-1, :-1] = np.linalg.inv(own)
    shared_precision = np.zeros((n_channels + 1, *within.shape))
    counts = np.arange(n_channels + 1)[:, None, None]
    shared_precision[:, :-1, :-1] = np.linalg.solve(
        own + counts * shared, shared @ own_precision[:-1, :-1]
    )
    shape_precision = np.ascontiguousarray(np.linalg.inv(within))
    return Wander(
        own_precision, shared_precision, shape_precision, model.correlation_sd, model.shape_limit
    )


def new_gauge(path: SignalPath, signature: Signature, model: DriftModel) -> Gauge:
    """A gauge that is anchored at the calibration."""
    n_channels, measures = len(path.channels), path.pipeline.measures
    return Gauge(
        wander=new_wander(model, n_channels),
        levels=path.pipeline.levels,
        window=measures.window,
        window_faults=measures.window_faults,
        anchor_db=signature.quiet_db.copy(),
        anchor_correlations=signature.correlations.copy(),
        per_db=np.ascontiguousarray(1 / level_spreads_db(model, signature)),
        limits=np.array([model.channel_limit, model.whole_limit]),
        standing=np.zeros(n_channels, np.int64),
        alert_db=np.zeros(n_channels),
        findings=np.zeros(n_channels, np.int64),
        change=np.zeros((n_channels, len(WATCHED))),
        gain_db=np.zeros(n_channels),
        statistics=np.zeros(2),
        scratch=np.zeros((2, len(WATCHED))),
    )
