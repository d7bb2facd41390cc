"""Gathers a stream's windows, and learns a baseline from the clean ones."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from baseline_rt.arrays import Floats, Ints
from baseline_rt.engine.baseline.model import Baseline, compatibility_key, content_id
from baseline_rt.engine.baseline.statistics import Kind, Signature, Windows, summarise
from baseline_rt.engine.features.pipeline import FeaturePipeline
from baseline_rt.engine.features.reasons import BITS, explain
from baseline_rt.kernels import faults
from baseline_rt.kernels.noise_floor import noise_floors_by_span
from baseline_rt.kernels.reliability import NOISY_DB, broadband_db, weigh_windows
from baseline_rt.kernels.window_stats import N_LEVELS, N_MEASURES
from baseline_rt.messages import ReasonCode

# A step may run this much longer to find enough clean signal.
MAX_OVERRUN_S = 30.0
# Every feature needs clean windows over this share of the nominal length.
_CLEAN_SHARE = 0.1
# An electrode that floats or rails for most of the time is not to be trusted in between.
_SOUND_SHARE = 0.5


class Assessment(NamedTuple):
    """The collected windows' weights, and whether they suffice for a baseline."""

    weights: Floats  # (n, n_features)
    signature: Signature
    channels: list[str]  # those that have too little clean signal, or else are noisy
    advice: str
    is_enough: bool


class Collector:
    """Collects windows, and weighs them at the end against their own noise floor."""

    def __init__(self, path: FeaturePipeline, seconds: float) -> None:
        self._path, self._nominal_s = path, seconds
        self._capacity = int((seconds + MAX_OVERRUN_S) / path.segment_s) + 2
        n_channels = len(path.channels)
        self._features = np.empty((self._capacity, path.features_db.size), np.float32)
        self._covariances = np.empty((self._capacity, *path.covariances.shape), np.float32)
        self._measures = np.empty((self._capacity, n_channels, N_MEASURES))
        self._faults = np.empty((self._capacity, n_channels), np.int64)
        self._segments = np.empty((n_channels, self._capacity, N_LEVELS))
        self._loudness = np.empty((n_channels, self._capacity))
        self._correlation_sum = np.zeros((n_channels, n_channels))
        self._count = 0

    @property
    def seconds(self) -> float:
        return self._count * self._path.segment_s

    def add(self) -> None:
        """Store the latest window and segment, unless the buffer is full."""
        path, index = self._path, self._count
        if index == self._capacity:
            return
        levels, measures = path.pipeline.levels, path.pipeline.measures
        slot = path.newest_segment
        self._features[index] = path.features_db
        self._covariances[index] = path.update_covariances()
        self._measures[index] = measures.window
        self._faults[index] = measures.window_faults
        self._segments[:, index] = levels.segments[:, slot]
        self._loudness[:, index] = levels.loudness[:, slot]
        self._correlation_sum += levels.correlations
        self._count += 1

    def assess(self) -> Assessment:
        """Weigh every window, and find the channels that fall short."""
        path, count = self._path, self._count
        signature, sound_share = self._signature()
        judge = path.new_quality(signature.quiet_db)
        weights, reasons = weigh_windows(judge, self._measures[:count], self._faults[:count])
        clean_s = weights.sum(axis=0).min(axis=1) * path.segment_s
        unsound = sound_share < _SOUND_SHARE
        short = unsound | (clean_s < _CLEAN_SHARE * self._nominal_s)
        if short.any():
            blamed = self._to_blame(short, reasons)
            codes = [_main_reason(reasons[:, index], unsound[index]) for index in blamed]
        else:
            noisy = [broadband_db(levels_db) > NOISY_DB for levels_db in signature.quiet_db]
            blamed = np.flatnonzero(noisy).tolist()
            codes = [ReasonCode.POOR_CONTACT] * len(blamed)
        names = [path.channels[index] for index in blamed]
        weights = weights.reshape(count, path.features_db.size)
        return Assessment(weights, signature, names, explain(names, codes), not short.any())

    def _to_blame(self, short: Floats, reasons: Ints) -> Sequence[int]:
        """A spoiled reference leaves every channel short, but only those at fault are named."""
        if not self._path.pipeline.features.reference.any():
            return np.flatnonzero(short).tolist()
        spoiled = np.count_nonzero(reasons, axis=0)
        return np.flatnonzero(short & (spoiled >= 0.9 * spoiled.max())).tolist()

    def _signature(self) -> tuple[Signature, Floats]:
        count, span = self._count, self._path.pipeline.levels.loudness.shape[1]
        loudness = self._loudness[:, :count].copy()
        quiet_db, coverage = noise_floors_by_span(self._segments, loudness, span)
        shares = (coverage + 1e-9)[..., None] / (coverage + 1e-9).sum(axis=0)[:, None]
        mean_db = (shares * quiet_db).sum(axis=0)
        wander_db = np.sqrt((shares * (quiet_db - mean_db) ** 2).sum(axis=0))
        correlations = self._correlation_sum / max(count, 1)
        sound_share = np.isfinite(loudness).sum(axis=1) / max(count, 1)
        return Signature(mean_db, wander_db, correlations), sound_share

    def learn(
        self, assessment: Assessment, kind: Kind, condition: str, created_at: float | None
    ) -> Baseline:
        """Fit a baseline, given an assessment that found enough clean signal."""
        path, count = self._path, self._count
        windows = Windows(
            self._features[:count].copy(),
            assessment.weights.astype(np.float32),
            self._covariances[:count].copy(),
            path.segment_s,
        )
        key = compatibility_key(path.channels, path.framing.rate_hz, path.settings)
        return Baseline(
            id=content_id(windows, kind, condition, key, created_at),
            kind=kind,
            condition=condition,
            channels=list(path.channels),
            rate_hz=path.framing.rate_hz,
            settings=path.settings,
            created_at=created_at,
            seconds=max(self.seconds, self._nominal_s),
            windows=windows,
            statistics=summarise(windows, path.settings),
            signature=assessment.signature,
            pooled_from=[],
        )


def _main_reason(bits: Ints, is_unsound: bool) -> ReasonCode:
    """The commonest of one channel's reasons."""
    if not len(bits):
        return ReasonCode.MISSING
    if is_unsound:
        # Too many of its segments were spoiled. If no hard fault explains that, it was floating.
        bits = bits & faults.DEAD
        if np.count_nonzero(bits) < len(bits) / 4:
            return ReasonCode.NO_CONTACT
    return max(BITS, key=lambda code: np.count_nonzero(bits & BITS[code]))
