"""What counts as no change: the calibration, or the levels since a refit, and any known gains."""

import numpy as np

from baseline_rt.arrays import Floats
from baseline_rt.engine.baseline_parts import Signature
from baseline_rt.engine.gauge import new_gauge
from baseline_rt.engine.model import DriftModel
from baseline_rt.engine.signal_path import SignalPath
from baseline_rt.kernels import drift
from baseline_rt.kernels.jit import bind
from baseline_rt.kernels.measures import BETA, HUM, N_BANDS


class Anchor:
    """`gauge` compares the stream with the anchor; a second one keeps the calibration in view."""

    def __init__(self, path: SignalPath, signature: Signature, model: DriftModel) -> None:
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
        """The quiet levels that are explained, `(n_channels, N_LEVELS)`."""
        return self.gauge.anchor_db + self.gain_db[:, None]

    @property
    def shift_db(self) -> Floats:
        """How far each classic band of them lies from the calibration, `(n_channels, 5)`."""
        return (self.levels_db - self._home.anchor_db)[:, :N_BANDS]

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
        quiet_db = self.gauge.levels.quiet[channels]
        from_home, from_anchor = (
            np.linalg.norm((quiet_db - gauge.anchor_db[channels])[:, drift.WATCHED])
            for gauge in (self._home, self.gauge)
        )
        return bool(from_home < from_anchor)

    def move(self, channels: list[int], rate: float) -> None:
        """Go that share of the way to the present levels."""
        anchor_db, correlations = self.gauge.anchor_db, self.gauge.anchor_correlations
        anchor_db[channels] += rate * (self.gauge.levels.quiet - anchor_db)[channels]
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
            change_db = (gauge.levels.quiet - self._home.anchor_db)[channels, :N_BANDS]
            return float(np.sqrt((change_db**2).mean()))
        level = HUM if finding == drift.MAINS else BETA
        return float((gauge.window[channels, level] - gauge.anchor_db[channels, level]).mean())
