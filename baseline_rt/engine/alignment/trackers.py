"""The trackers that compute `aligned`. Each reads its input from arrays that its owner fills."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from baseline_rt.arrays import Bools, Floats, Ints
from baseline_rt.engine.baseline.statistics import isolate, shrunk
from baseline_rt.engine.snapshot import StateDict, dump_arrays, load_arrays
from baseline_rt.kernels.binding import bind
from baseline_rt.kernels.geometry import matrix_power, move_riemann
from baseline_rt.kernels.recentring import Recentring, Ridge, recentre_and_learn, round_robin
from baseline_rt.kernels.simd import WIDTH, aligned_zeros, padded
from baseline_rt.kernels.whitening import Schedule, Whitening, whiten_and_learn
from baseline_rt.settings import Settings

# An eigendecomposition costs many updates, so a whitener waits for this much change.
_REFRESH_AT = 0.05
# The weight that the old state keeps at a restart.
_RESTART_S = 2.0


class Tracker(ABC):
    """Aligns rows one by one, each by what came before it."""

    _kernel: Callable[[float], float]

    def __init__(self, aligned: Floats, learned_s: Floats, settling_s: float) -> None:
        self.aligned = aligned
        self.adapts = False
        self._learned_s = learned_s
        self._settling_s = settling_s
        self._change = 0.0

    def configure(self, settings: Settings) -> None:
        """Take on new settings, and keep the tracked state."""
        self.adapts = settings.alignment in ("ema", "riemann") and not settings.frozen
        schedule = Schedule(min(self._settling_s, settings.adaptation_s), settings.adaptation_s)
        self._learned_s[self._learned_s >= schedule.settling_s] = schedule.adaptation_s
        self._bind(settings, schedule)

    def restart(self) -> None:
        """Learn quickly at first, as suits a calibration from another day."""
        np.minimum(self._learned_s, _RESTART_S, out=self._learned_s)

    def step(self, seconds: float) -> None:
        """Update `aligned` from the input, then learn from it."""
        self._change += self._kernel(seconds if self.adapts else 0.0)
        if self._change > _REFRESH_AT:
            self._change = 0.0
            self._refresh()

    def state_dict(self) -> StateDict:
        """All that has been tracked."""
        return {"change": self._change, **dump_arrays(self._tracked_arrays())}

    def load_state_dict(self, state: StateDict) -> None:
        load_arrays(self._tracked_arrays(), state)
        self._change = float(state["change"])

    @abstractmethod
    def reanchor(self, shift_db: Floats, channels: Bools) -> None:
        """Restart some channels from the calibration plus `shift_db` `(n_channels, n_bands)`."""

    @abstractmethod
    def unlearn(self, shift_db: Floats, features: Bools) -> None:
        """Put some features' mean back at the calibration's plus `shift_db`, of the same shape."""

    @abstractmethod
    def set_aside(self, channels: Bools) -> None:
        """Align the other channels as if these were not there, and give 0 for these."""

    @abstractmethod
    def _tracked_arrays(self) -> dict[str, Floats]: ...

    @abstractmethod
    def _bind(self, settings: Settings, schedule: Schedule) -> None: ...

    @abstractmethod
    def _refresh(self) -> None: ...


class WhiteningTracker(Tracker):
    """Whitens features, for the alignments `zscore`, `whiten` and `ema`."""

    def __init__(
        self,
        inputs: tuple[Floats, Floats],
        moments: tuple[Floats, Floats],
        estimated_shrinkage: float,
        settling_s: float,
    ) -> None:
        """`inputs` are the row and its weights; `moments` the calibration's mean and covariance."""
        self._home, covariance = moments
        self._estimated_shrinkage = estimated_shrinkage
        self._shrinkage = np.nan
        size = len(covariance)
        self._kept = np.ones(size, bool)
        super().__init__(np.zeros(size), np.full(size, np.inf), settling_s)
        self._state = Whitening(
            *inputs,
            self.aligned,
            Schedule(0.0, 0.0),
            self._learned_s,
            self._home.copy(),
            aligned_zeros(size, size),
            aligned_zeros(size, size),
            aligned_zeros(2, size),
        )
        self._state.covariance[:] = covariance

    def reanchor(self, shift_db: Floats, channels: Bools) -> None:
        features = np.repeat(channels, shift_db.shape[1])
        self._state.mean[features] = (self._home + shift_db.ravel())[features]
        self._learned_s[features] = _RESTART_S * 5

    def unlearn(self, shift_db: Floats, features: Bools) -> None:
        np.copyto(self._state.mean, self._home + shift_db.ravel(), where=features.ravel())

    def set_aside(self, channels: Bools) -> None:
        kept = ~channels.repeat(len(self._kept) // len(channels))
        if (kept != self._kept).any():
            self._kept = kept
            self._refresh()

    def _tracked_arrays(self) -> dict[str, Floats]:
        names = "learned_s", "mean", "covariance", "whitener"
        return {name: getattr(self._state, name) for name in names}

    def _bind(self, settings: Settings, schedule: Schedule) -> None:
        self._kernel = bind(whiten_and_learn, self._state._replace(schedule=schedule))
        shrinkage = settings.shrinkage or self._estimated_shrinkage
        shrinkage = 1.0 if settings.alignment == "zscore" else shrinkage
        if shrinkage != self._shrinkage:
            self._shrinkage = shrinkage
            self._refresh()

    def _refresh(self) -> None:
        covariance, is_kept = self._state.covariance, np.outer(self._kept, self._kept)
        if self._shrinkage == 1:
            whitener = np.diag(covariance.diagonal() ** -0.5)
        else:
            covariance = np.where(is_kept, covariance, np.eye(len(covariance)))
            whitener = matrix_power(shrunk(covariance, self._shrinkage), -0.5)
        self._state.whitener[:] = whitener * is_kept


class RecentringTracker(Tracker):
    """Recentres band covariances, for the alignment `riemann`."""

    def __init__(
        self, inputs: tuple[Floats, Floats], reference: Floats, ridge: Ridge, settling_s: float
    ) -> None:
        """`inputs` are band covariances and their weights; `reference` is their first mean."""
        self._home, self._reference = reference, reference.copy()
        n_bands, n_channels, _ = reference.shape
        self._upper = np.triu_indices(n_channels)
        self._aside: Ints = np.zeros(0, np.int64)
        aligned = np.zeros((n_bands, len(self._upper[0])))
        super().__init__(aligned.reshape(-1), np.full(1, np.inf), settling_s)
        self._state = Recentring(
            *inputs,
            aligned,
            ridge,
            Schedule(0.0, 0.0),
            self._learned_s,
            pending=np.zeros_like(aligned),
            whitener=aligned_zeros(n_channels, n_channels, padded(n_bands)),
            rounds=round_robin(n_channels),
            factor=aligned_zeros(n_channels, n_channels, WIDTH),
            rotations=aligned_zeros(n_channels // 2, 2, WIDTH),
            scratch=aligned_zeros(n_channels + 1, WIDTH),
        )
        self._refresh()

    def reanchor(self, shift_db: Floats, channels: Bools) -> None:
        gains = 10 ** (shift_db.T / 20)
        self._reference = gains[:, :, None] * self._home * gains[:, None, :]
        self._state.pending[:] = 0.0
        self._learned_s[:] = _RESTART_S * 5
        self._refresh()

    def unlearn(self, shift_db: Floats, features: Bools) -> None:
        """One reference serves all channels, so it keeps the little that it has learned."""

    def set_aside(self, channels: Bools) -> None:
        if np.flatnonzero(channels).tolist() != self._aside.tolist():
            self._aside = np.flatnonzero(channels)
            self._refresh()

    def step(self, seconds: float) -> None:
        if self._aside.size:
            # These channels become what the whitener expects of them, whose logarithm is 0.
            state, ridge = self._state, self._state.ridge
            isolate(state.row, self._aside, (1 - ridge.floor) / (1 + ridge.share))
            state.weights.reshape(state.row.shape[1], -1)[self._aside] = 1.0
        super().step(seconds)

    def _tracked_arrays(self) -> dict[str, Floats]:
        names = "learned_s", "pending", "whitener"
        return {"reference": self._reference} | {name: getattr(self._state, name) for name in names}

    def _bind(self, settings: Settings, schedule: Schedule) -> None:
        self._kernel = bind(recentre_and_learn, self._state._replace(schedule=schedule))

    def _refresh(self) -> None:
        (rows, columns), pending = self._upper, self._state.pending
        if pending.any():
            tangent = np.empty(self._reference.shape)
            tangent[:, rows, columns] = tangent[:, columns, rows] = pending
            self._reference = move_riemann(self._reference, tangent)
            pending[:] = 0.0
        state, reference = self._state, self._reference.copy()
        isolate(reference, self._aside, 1.0)
        whitener = matrix_power(reference, -0.5)
        # Spare lanes repeat the last band, and so converge with it.
        bands = np.minimum(np.arange(state.whitener.shape[2]), len(whitener) - 1)
        state.whitener[:] = np.moveaxis(whitener[bands], 0, 2)
