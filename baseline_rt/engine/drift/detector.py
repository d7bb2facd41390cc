"""Builds the compiled drift detector, and moves the references that it measures change from."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from baseline_rt.arrays import Floats
from baseline_rt.engine.baseline.statistics import Signature
from baseline_rt.engine.features.pipeline import FeaturePipeline
from baseline_rt.engine.model import DetectorModel, Layer
from baseline_rt.kernels import change, drift
from baseline_rt.kernels.binding import bind
from baseline_rt.kernels.change import HOME, N_COLUMNS, RECENT
from baseline_rt.kernels.network import Network
from baseline_rt.kernels.simd import aligned_zeros, padded
from baseline_rt.kernels.window_stats import BETA, LINE_NOISE, N_BANDS, N_LEVELS

# How far each classic band must move to be a shift: this far, and well past its usual wander.
_SHIFT_DB, _SHIFT_WANDERS = (6.0, 4.0, 3.0, 3.5, 4.5), 2.5
# A change that is less than this much, and less than half, recent has crept in.
_CREPT_DB = 3.0
# Line noise tells fits apart, but can swing so far that it counts only up to this.
_LINE_DB = 10.0


class DriftDetector:
    """The compiled detector of one stream. Without a baseline it judges contact alone."""

    def __init__(self, path: FeaturePipeline, model: DetectorModel) -> None:
        self.state = state = _new_state(path, model)
        self.step_s = state.change.step_s
        self.gain_db = state.change.gain_db
        self._calibrated_db = np.zeros((len(path.channels), N_LEVELS))
        self._calibrated_correlations = state.change.home_correlations.copy()
        self.detect = bind(drift.detect, state)

    def start_from(self, signature: Signature) -> None:
        """Measure change from a calibration."""
        self._calibrated_db[:], self.state.change.wander_db[:], correlations = signature
        self._calibrated_correlations[:] = correlations
        wander_db = signature.wander_db[:, :N_BANDS]
        self.state.shifts.limits_db[:] = np.maximum(_SHIFT_DB, _SHIFT_WANDERS * wander_db)
        self.gain_db[:] = 0.0
        self.go_home()

    def go_home(self) -> None:
        """Return every reference to the calibration."""
        self._move_home(slice(None), self._calibrated_db, self._calibrated_correlations)

    def settle_here(self) -> None:
        """Take the watched channels' present noise floors as home, after a refit."""
        state = self.state.change
        self._move_home(self._watched, state.now_db[:, :N_LEVELS], state.levels.correlations)

    def take_home(self) -> None:
        """Measure slow drift from the recent past, which knows how the headset sits today."""
        levels_db = self.state.change.references_db[:, :, :N_LEVELS]
        levels_db[HOME] = levels_db[RECENT]

    def take_origin(self) -> None:
        """Measure shifts from where the wearer is now, in bands that are far from the baseline."""
        shifts = self.state.shifts
        is_far = np.abs(shifts.moved) > 0.5
        shifts.origin_db[is_far] = self.state.change.now_db[:, :N_BANDS][is_far]

    def hold_past(self, channel: int) -> None:
        """Make the recent reference what a channel was before its change, for a while."""
        state = self.state.change
        recent_db, home_db = (self._rms(self.change_db(channel, its)) for its in (RECENT, HOME))
        if recent_db < min(_CREPT_DB, home_db / 2):
            state.references_db[RECENT, channel] = state.references_db[HOME, channel]
        state.delayed_db[:, channel] = state.references_db[RECENT, channel]

    def change_db(self, channel: int, reference: int = RECENT) -> Floats:
        """A channel's change in each level but line noise, less any gain that is under an alert."""
        state = self.state.change
        floor_db = state.levels.floor_db[channel] - self.gain_db[channel]
        return np.asarray(floor_db - state.references_db[reference, channel, :N_LEVELS])[
            :LINE_NOISE
        ]

    def step_db(self, channel: int) -> float:
        """The gain that explains a channel's recent change, whatever one or two bands have done."""
        return sum(sorted(self.change_db(channel).tolist())[1:-1]) / (LINE_NOISE - 2)

    def size_db(self, finding: int, channels: list[int]) -> float:
        """How large a finding is, in the level that shows it best. 0 if there is no baseline."""
        state = self.state
        channels = [its for its in channels if not state.standing[its] & drift.UNLEARNED]
        if not channels:
            return 0.0
        if finding == drift.LEVEL:
            return self.step_db(channels[0])
        if finding == drift.REFIT:
            return self.distances_db()[0]
        if finding & (drift.NOISE | drift.LOOSE):
            return float(np.mean([self.change_db(its)[:N_BANDS] for its in channels]))
        level = LINE_NOISE if finding == drift.MAINS else BETA
        home_db = state.change.references_db[HOME, channels, level]
        return float((state.window[channels, level] - home_db).mean())

    def distances_db(self) -> tuple[float, float]:
        """How far the watched channels are from the calibration, and from home."""
        state = self.state.change
        references_db = np.array([self._calibrated_db, state.references_db[HOME, :, :N_LEVELS]])
        apart_db = (state.now_db[:, :N_LEVELS] - references_db)[:, self._watched]
        apart_db[..., LINE_NOISE] = np.clip(apart_db[..., LINE_NOISE], -_LINE_DB, _LINE_DB)
        return self._rms(apart_db[0]), self._rms(apart_db[1])

    @property
    def explained_db(self) -> Floats:
        """How far each classic band is from the calibration, shifts aside, `(n_channels, 5)`."""
        origin_db = self.state.shifts.origin_db + self.gain_db[:, None]
        return origin_db - self._calibrated_db[:, :N_BANDS]

    def arrays(self) -> dict[str, NDArray[Any]]:
        """The arrays that a snapshot carries."""
        state, shifts = self.state, self.state.shifts
        names = "gain_db", "references_db", "delayed_db", "home_correlations", "totals"
        return {name: getattr(state.change, name) for name in names} | {
            "origin_db": shifts.origin_db,
            "shift_progress": shifts.progress,
            "shifted": shifts.standing,
            "progress": state.progress,
        }

    @property
    def _watched(self) -> NDArray[np.bool_]:
        return np.asarray(self.state.change.roles == change.WATCHED)

    def _move_home(self, channels: Any, levels_db: Floats, correlations: Floats) -> None:
        state = self.state.change
        for references_db in (state.references_db, state.delayed_db):
            references_db[:, channels, :N_LEVELS] = levels_db[channels]
            references_db[..., change.COUPLING] = 0.0
        moved = np.zeros(len(levels_db), bool)
        moved[channels] = True
        np.copyto(state.home_correlations, correlations, where=np.outer(moved, moved))
        self.state.shifts.origin_db[channels] = levels_db[channels, :N_BANDS]

    @staticmethod
    def _rms(values: Floats) -> float:
        return float(np.linalg.norm(values)) / math.sqrt(max(values.size, 1))


def _new_state(path: FeaturePipeline, model: DetectorModel) -> drift.Detector:
    pipeline, n_channels, step_s = path.pipeline, len(path.channels), 2 * path.segment_s
    by_band = (n_channels, N_BANDS)
    return drift.Detector(
        change=change.Change(
            levels=pipeline.levels,
            step_s=step_s,
            roles=np.zeros(n_channels, np.int64),
            gain_db=pipeline.guidance.gain_db,
            references_db=np.zeros((2, n_channels, N_COLUMNS)),
            delayed_db=np.zeros((round(change.DELAY_S / step_s), n_channels, N_COLUMNS)),
            home_correlations=np.eye(n_channels),
            wander_db=np.zeros((n_channels, N_LEVELS)),
            now_db=np.zeros((n_channels, N_COLUMNS)),
            traits=np.zeros((2, n_channels, change.N_TRAITS)),
            pooled=np.zeros((2, 3, change.N_POOLED)),
            totals=np.zeros(3),
        ),
        shifts=drift.Shifts(
            origin_db=np.zeros(by_band),
            limits_db=np.ones(by_band),
            moved=np.zeros(by_band),
            progress=np.zeros(N_BANDS),
            standing=np.zeros(N_BANDS, np.int64),
        ),
        channel_network=new_network(model.channel),
        headset_network=new_network(model.headset),
        window=pipeline.measures.window,
        window_faults=pipeline.measures.window_faults,
        verdicts=pipeline.contact.verdicts,
        last_uv=pipeline.filters.last_uv,
        counts=pipeline.counts,
        guidance=pipeline.guidance,
        standing=np.zeros(n_channels, np.int64),
        refit_odds=np.zeros(2),
        findings=np.zeros(n_channels, np.int64),
        log_odds=np.zeros((n_channels, 2)),
        progress=np.zeros((n_channels, len(drift.TIMED))),
    )


def new_network(layers: tuple[Layer, ...]) -> Network:
    """The layers as the kernel takes them."""
    sizes = np.array([len(layers[0].weights), *(len(layer.biases) for layer in layers)], np.int64)
    return Network(sizes, _packed(layers), aligned_zeros(len(sizes), padded(sizes.max())))


@lru_cache(maxsize=8)
def _packed(layers: Sequence[Layer]) -> Floats:
    """Shared between streams, so that the weights stay in the processor's cache."""
    rows = [row for layer in layers for row in (*layer.weights, layer.biases)]
    weights = aligned_zeros(len(rows), padded(max(map(len, rows))))
    for index, row in enumerate(rows):
        weights[index, : len(row)] = row
    return weights
