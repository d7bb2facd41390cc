"""The engine's alignments, for people who bring features of their own."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from baseline_rt.arrays import Floats
from baseline_rt.engine.alignment.trackers import RecentringTracker, Tracker, WhiteningTracker
from baseline_rt.engine.baseline.statistics import estimate_shrinkage, weighted_moments
from baseline_rt.engine.checks import as_numbers
from baseline_rt.errors import InvalidInputError
from baseline_rt.kernels.geometry import mean_riemann
from baseline_rt.kernels.recentring import Ridge
from baseline_rt.settings import Alignment, Settings

# Enough to invert a covariance whose rank was lowered by re-referencing.
_RIDGE_SHARE = 1e-7
_FRAME_S, _TRIAL_S = 0.25, 4.0
# Successive frames share most of their window, and correlate at about 0.9.
_OVERLAP_CORRELATION = 0.7


class Aligner:
    """Aligns rows to a calibration, each by the rows that came before it.

    `calibration_rows` are features `(n, n_features)`. For `riemann` they are covariances
    `(n, c, c)` or `(n, n_bands, c, c)`, and an aligned row is a flat tangent vector.
    With `start_fast` the first rows weigh 1/n, as suits a calibration from another day.
    The other settings that apply are `adaptation_s`, `frozen` and `shrinkage`, which for `ema`
    is 1 unless given.

    Tracking centres on the mix of classes that it sees. If one class can fill most of a stretch,
    set `frozen` after a balanced opening, or use `zscore`.
    """

    def __init__(
        self,
        calibration_rows: ArrayLike,
        alignment: Alignment = "ema",
        *,
        start_fast: bool = True,
        **settings: Any,
    ) -> None:
        # Full whitening lifts the noisiest directions, which costs a decoder on few trials.
        defaults = {"shrinkage": 1.0} if alignment == "ema" else {}
        self.settings = Settings().changed({"alignment": alignment, **defaults, **settings})
        rows = _checked_rows(calibration_rows, alignment)
        self.row_s = _FRAME_S if _overlap(rows) else _TRIAL_S
        """What a row counts for, unless `update` is told."""
        self._row, self._weights = np.zeros(rows.shape[1:]), np.ones(rows[0].size)
        self._tracker = self._fit(rows)
        self._tracker.configure(self.settings)
        if start_fast:
            self._tracker.restart()

    def _fit(self, rows: Floats) -> Tracker:
        if self.settings.alignment == "riemann":
            side = rows.shape[-1]
            covariances = rows.reshape(len(rows), -1, side, side)
            ridge = Ridge(_RIDGE_SHARE, _RIDGE_SHARE**2 * float(np.abs(rows).max()))
            inputs = self._row.reshape(-1, side, side), self._weights
            reference = mean_riemann(ridge.added_to(covariances))
            return RecentringTracker(inputs, reference, ridge, math.inf)
        mean, covariance = weighted_moments(rows, np.ones_like(rows))
        covariance *= len(rows) / (len(rows) - 1)
        # A constant feature has no scale of its own, so it is only centred.
        constant = np.flatnonzero(np.ptp(rows, axis=0) == 0)
        covariance[constant, constant] = 1.0
        shrinkage = estimate_shrinkage(covariance, len(rows))
        return WhiteningTracker((self._row, self._weights), (mean, covariance), shrinkage, math.inf)

    def update(self, row: ArrayLike, seconds: float | None = None) -> Floats:
        """Align one row, then learn from it. `seconds` is the time since the last one.

        That is by default 0.25 s if the calibration's rows overlap as frames do, and else 4 s.
        A row that holds NaN or infinity gives NaN, and teaches nothing.
        """
        values = as_numbers(row, "a row")
        if values.shape != self._row.shape:
            raise InvalidInputError(
                f"Expected a row of shape {self._row.shape}, as in the calibration, "
                f"but got {values.shape}."
            )
        seconds = self.row_s if seconds is None else seconds
        if not 0 <= seconds < math.inf:
            raise InvalidInputError(f"Expected seconds of 0 or more, but got {seconds!r}.")
        if self.settings.alignment == "none":
            return values.astype(np.float64)
        if not np.isfinite(values).all():
            return np.full_like(self._tracker.aligned, np.nan)
        self._row[:] = values
        self._tracker.step(float(seconds))
        return self._tracker.aligned.copy()

    def restart(self) -> None:
        """Give the next rows a weight of 1/n, as suits the start of another day."""
        self._tracker.restart()

    def reconfigure(self, **changes: Any) -> None:
        """Change `frozen`, `adaptation_s` or `shrinkage`, and keep the tracked state."""
        if changes.get("alignment", self.settings.alignment) != self.settings.alignment:
            raise InvalidInputError("An Aligner keeps its alignment. Make another for a new one.")
        self.settings = self.settings.changed(changes)
        self._tracker.configure(self.settings)


def _overlap(rows: Floats) -> bool:
    """Whether most values follow on from the row before."""
    values = rows.reshape(len(rows), -1)
    variances, steps = values.var(axis=0), np.mean(np.diff(values, axis=0) ** 2, axis=0)
    follows = steps < 2 * (1 - _OVERLAP_CORRELATION) * variances
    return bool(2 * follows.sum() > np.count_nonzero(np.ptp(values, axis=0)))


def _checked_rows(calibration_rows: ArrayLike, alignment: Alignment) -> Floats:
    rows = as_numbers(calibration_rows, "calibration rows").astype(np.float64)
    if alignment == "riemann":
        expected = "covariances (n, c, c) or (n, bands, c, c)"
        well_shaped = rows.ndim in (3, 4) and rows.shape[-1] == rows.shape[-2]
    else:
        expected, well_shaped = "rows (n, features)", rows.ndim == 2
    if not well_shaped or len(rows) < 2 or not rows.size:
        raise InvalidInputError(
            f"Alignment {alignment!r} expects at least two {expected}, "
            f"but got the shape {rows.shape}."
        )
    if not (finite := np.isfinite(rows).reshape(len(rows), -1).all(axis=1)).all():
        raise InvalidInputError(
            f"Expected finite calibration rows, but row {finite.argmin()} holds NaN or infinity. "
            "Leave such rows out."
        )
    return rows
