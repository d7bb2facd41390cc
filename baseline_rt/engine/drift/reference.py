"""What counts as no change: the calibration, or the levels since a refit, and any known gains."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from baseline_rt.arrays import Floats
from baseline_rt.engine.baseline.statistics import Signature
from baseline_rt.engine.features.pipeline import FeaturePipeline
from baseline_rt.engine.model import DriftModel
from baseline_rt.kernels import drift
from baseline_rt.kernels.drift import WATCHED, DriftStatistics, Wander
from baseline_rt.kernels.jit import bind
from baseline_rt.kernels.window_stats import BETA, LINE_NOISE, N_BANDS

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


def new_gauge(path: FeaturePipeline, signature: Signature, model: DriftModel) -> DriftStatistics:
    """A gauge that is anchored at the calibration."""
    n_channels, measures = len(path.channels), path.pipeline.measures
    return DriftStatistics(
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


class DriftReference:
    """`gauge` compares the stream with the anchor; a second one keeps the calibration in view."""

    def __init__(self, path: FeaturePipeline, signature: Signature, model: DriftModel) -> None:
        self.gauge = gauge = new_gauge(path, signature, model)
        self.gain_db = np.zeros(len(path.channels))
        self._home = gauge._replace(
            anchor_db=gauge.anchor_db.copy(),
            anchor_correlations=gauge.anchor_correlations.copy(),
            findings=gauge.findings.copy(),
            gain_db=gauge.gain_db.copy(),
        )
        self._diagnose, self._box = bind(drift.diagnose, gauge)
        _, self._home_box = bind(drift.diagnose, self._home)

    @property
    def levels_db(self) -> Floats:
        """The noise floors that are explained, `(n_channels, N_LEVELS)`."""
        return self.gauge.anchor_db + self.gain_db[:, None]

    @property
    def shift_db(self) -> Floats:
        """How far each classic band of them lies from the calibration, `(n_channels, 5)`."""
        return (self.levels_db - self._home.anchor_db)[:, :N_BANDS]

    def arrays(self) -> dict[str, NDArray[Any]]:
        """The arrays that a snapshot carries."""
        names = "anchor_db", "anchor_correlations", "standing", "alert_db"
        return {"gain_db": self.gain_db} | {name: getattr(self.gauge, name) for name in names}

    def diagnose(self, leniency: float) -> int:
        """Update the gauge's findings. Returns all their bits."""
        return self._diagnose(self._box, leniency)

    def is_home(self, leniency: float) -> bool:
        """Whether the calibration and the standing alerts explain the levels."""
        self._diagnose(self._home_box, leniency)
        return not any(
            standing & drift.RESTING or found & ~standing
            for found, standing in zip(
                self._home.findings.tolist(), self.gauge.standing.tolist(), strict=True
            )
        )

    def is_nearer_home(self, channels: list[int]) -> bool:
        """Whether those channels' levels are more like the calibration's than the anchor's."""
        quiet_db = self.gauge.levels.floor_db[channels]
        from_home, from_anchor = (
            np.linalg.norm((quiet_db - gauge.anchor_db[channels])[:, drift.WATCHED])
            for gauge in (self._home, self.gauge)
        )
        return bool(from_home < from_anchor)

    def move(self, channels: list[int], rate: float) -> None:
        """Go that share of the way to the present levels."""
        anchor_db, correlations = self.gauge.anchor_db, self.gauge.anchor_correlations
        anchor_db[channels] += rate * (self.gauge.levels.floor_db - anchor_db)[channels]
        correlations += rate * (self.gauge.levels.correlations - correlations)

    def go_home(self) -> None:
        """Return to the calibration."""
        self.gauge.anchor_db[:] = self._home.anchor_db
        self.gauge.anchor_correlations[:] = self._home.anchor_correlations

    def size_db(self, finding: int, channels: list[int]) -> float:
        """How large a finding is, in the level that shows it best."""
        gauge = self.gauge
        if finding & (drift.LEVEL | drift.NOISE):
            return float(gauge.gain_db[channels].mean())
        if finding == drift.REFIT:
            change_db = (gauge.levels.floor_db - self._home.anchor_db)[channels, :N_BANDS]
            return float(np.sqrt((change_db**2).mean()))
        level = LINE_NOISE if finding == drift.MAINS else BETA
        return float((gauge.window[channels, level] - gauge.anchor_db[channels, level]).mean())
