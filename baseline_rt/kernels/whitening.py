"""Whitening by a tracked mean and covariance, and scores against a frozen one."""

import math
from typing import NamedTuple

from baseline_rt.arrays import Floats
from baseline_rt.kernels.jit import kernel, subkernel
from baseline_rt.kernels.welch import decibels

# A lasting change in the mean would pass for variance, and be whitened away, if the covariance
# learned as fast as the mean or took large residuals at face value.
_COVARIANCE_SLOWDOWN = 3.0
_MAX_RESIDUAL_SD = 2.5
_NEPER_PER_DB = math.log(10) / 10


class Schedule(NamedTuple):
    """After a restart each row weighs 1/n for `settling_s`; then the time constant takes over."""

    settling_s: float
    adaptation_s: float


class Whitening(NamedTuple):
    """An exponentially weighted mean and covariance."""

    row: Floats  # (n_features,): the input
    weights: Floats  # (n_features,): how clean each input is, from 0 to 1
    aligned: Floats  # (n_features,): the output
    schedule: Schedule
    learned_s: Floats  # (n_features,): clean signal behind the mean
    mean: Floats
    covariance: Floats
    whitener: Floats
    scratch: Floats  # (2, n_features)


class Scores(NamedTuple):
    """A frozen calibration, and a row's scores against it."""

    row: Floats  # (n_channels, n_bands): the input
    mean: Floats  # (2, n_channels, n_bands): of the features, then of their shares
    spread: Floats  # like `mean`
    decorrelator: Floats  # (n_features, n_features): takes z-scores to independent ones
    scores: Floats  # like `mean`: the z-scores, then the relative scores


@subkernel
def learning_rate(learned_s: float, seconds: float, schedule: Schedule) -> tuple[float, float]:
    """The weight of `seconds` of new signal, and the new `learned_s`."""
    if seconds <= 0:
        return 0.0, learned_s
    total_s = learned_s + seconds
    return (
        seconds / total_s,
        total_s if total_s < schedule.settling_s else schedule.adaptation_s,
    )


@kernel
def whiten_and_learn(state: Whitening, seconds: float) -> float:
    """Align the row by what came before, then learn. Returns the covariance's rate of change."""
    residual, kept, covariance = state.scratch[0], state.scratch[1], state.covariance
    n_features = len(residual)
    for row in range(n_features):
        residual[row] = state.row[row] - state.mean[row]
    for row in range(n_features):
        total = 0.0
        for column in range(n_features):
            total += state.whitener[row, column] * residual[column]
        state.aligned[row] = total

    largest_rate = 0.0
    for row in range(n_features):
        clean_s = seconds * state.weights[row]
        rate, state.learned_s[row] = learning_rate(state.learned_s[row], clean_s, state.schedule)
        state.mean[row] += rate * residual[row]
        rate = clean_s / (clean_s + _COVARIANCE_SLOWDOWN * state.schedule.adaptation_s)
        limit = _MAX_RESIDUAL_SD * math.sqrt(covariance[row, row])
        residual[row] = math.sqrt(rate) * min(max(residual[row], -limit), limit)
        kept[row] = math.sqrt(1 - rate)
        largest_rate = max(largest_rate, rate)
    if largest_rate > 0:
        # D C D + r rᵀ stays positive definite although each feature has its own rate.
        for row in range(n_features):
            row_kept, row_residual = kept[row], residual[row]
            for column in range(n_features):
                covariance[row, column] = (
                    row_kept * kept[column] * covariance[row, column]
                    + row_residual * residual[column]
                )
    return largest_rate


@subkernel
def _total_decibels(bands_db: Floats) -> float:
    total_uv2 = 0.0
    for power_db in bands_db:
        total_uv2 += math.exp(_NEPER_PER_DB * power_db)
    return decibels(total_uv2)


@kernel
def band_shares(features_db: Floats) -> Floats:
    """Each band's share of its channel in dB, for rows `(n, n_bands)`."""
    shares_db = features_db.copy()
    for row in range(len(features_db)):
        total_db = _total_decibels(features_db[row])
        for band in range(features_db.shape[1]):
            shares_db[row, band] -= total_db
    return shares_db


@subkernel
def score_row(state: Scores) -> float:
    """Fill in `scores`, and return the Mahalanobis distance."""
    row, mean, spread, scores = state.row, state.mean, state.spread, state.scores
    for channel in range(row.shape[0]):
        total_db = _total_decibels(row[channel])
        for band in range(row.shape[1]):
            for kind, value_db in enumerate((row[channel, band], row[channel, band] - total_db)):
                departure_db = value_db - mean[kind, channel, band]
                scores[kind, channel, band] = departure_db / spread[kind, channel, band]
    zscores = scores[0].flat
    squared = 0.0
    for feature in range(row.size):
        independent = 0.0
        for other in range(row.size):
            independent += state.decorrelator[feature, other] * zscores[other]
        squared += independent * independent
    return math.sqrt(squared)
