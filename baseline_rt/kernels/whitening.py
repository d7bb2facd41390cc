"""Whitening by a tracked mean and covariance, and scores against a frozen one."""

import math
from typing import NamedTuple

from baseline_rt.arrays import Floats, Ints
from baseline_rt.kernels.jit import kernel, subkernel
from baseline_rt.kernels.simd import (
    WIDTH,
    Lanes,
    dot,
    lane_numbers,
    lane_of,
    load_clipped,
    splat,
    store_clipped,
    sum_lanes,
    where,
)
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
    covariance: Floats  # only its lower triangle is kept up
    whitener: Floats
    scratch: Floats  # (2, n_features)


class Scores(NamedTuple):
    """A frozen calibration, and a row's scores against it."""

    is_set: Ints  # (1,): 0 until there is a calibration
    row: Floats  # (n_channels, n_bands): the input
    mean: Floats  # (2, n_channels, n_bands): of the features, then of their shares
    spread: Floats  # like `mean`
    decorrelator: Floats  # (n_features, n_features): lower triangular; decorrelates z-scores
    scores: Floats  # like `mean`: the z-scores, then the relative scores
    zscores: Floats  # (n_features,): a view of the first


@subkernel
def learning_rate(learned_s: Lanes, seconds: Lanes, schedule: Schedule) -> tuple[Lanes, Lanes]:
    """The weight of `seconds` of new signal, and the new `learned_s`."""
    total_s = learned_s + seconds
    settled_s = where(total_s < schedule.settling_s, total_s, schedule.adaptation_s)
    return where(seconds > 0, seconds / total_s, 0.0), where(seconds > 0, settled_s, learned_s)


@kernel
def whiten_and_learn(state: Whitening, seconds: float) -> float:
    """Align the row by what came before, then learn. Returns the covariance's rate of change."""
    residual, n_features, largest_weight = state.scratch[0], len(state.row), 0.0
    for row in range(n_features):
        residual[row] = state.row[row] - state.mean[row]
        largest_weight = max(largest_weight, state.weights[row])
    for row in range(n_features):
        state.aligned[row] = dot(state.whitener[row], residual, 0, n_features)
    if seconds * largest_weight <= 0:
        return 0.0
    _learn(state, seconds)
    return _covariance_rate(seconds * largest_weight, state.schedule)


@subkernel
def _covariance_rate(clean_s: float, schedule: Schedule) -> float:
    return clean_s / (clean_s + _COVARIANCE_SLOWDOWN * schedule.adaptation_s)


@subkernel
def _learn(state: Whitening, seconds: float) -> None:
    residuals, kept, covariance = state.scratch[0], state.scratch[1], state.covariance
    for row in range(len(kept)):
        kept[row] = covariance[row, row]
    for first in range(0, len(kept), WIDTH):
        at = (first,)
        residual, clean_s = load_clipped(residuals, at), seconds * load_clipped(state.weights, at)
        rate, learned_s = learning_rate(load_clipped(state.learned_s, at), clean_s, state.schedule)
        store_clipped(state.learned_s, at, learned_s)
        store_clipped(state.mean, at, load_clipped(state.mean, at) + rate * residual)
        rate = _covariance_rate(clean_s, state.schedule)
        limit = _MAX_RESIDUAL_SD * math.sqrt(load_clipped(kept, at))
        store_clipped(residuals, at, math.sqrt(rate) * min(max(residual, 0.0 - limit), limit))
        store_clipped(kept, at, math.sqrt(1 - rate))
    # D C D + r rᵀ stays positive definite although each feature has its own rate.
    for first in range(0, len(kept), WIDTH):
        its_kept, its_residuals = load_clipped(kept, (first,)), load_clipped(residuals, (first,))
        for row in range(first, len(kept)):
            old = kept[row] * its_kept * load_clipped(covariance, (row, first))
            store_clipped(covariance, (row, first), old + residuals[row] * its_residuals)


@subkernel
def _total_decibels(bands_db: Floats) -> Lanes:
    """The level of all bands together, in each lane."""
    powers_uv2 = splat(0.0)
    for first in range(0, len(bands_db), WIDTH):
        its_uv2 = math.exp(_NEPER_PER_DB * load_clipped(bands_db, (first,)))
        powers_uv2 += where(lane_numbers(first) < len(bands_db), its_uv2, 0.0)
    return decibels(splat(sum_lanes(powers_uv2)))


@kernel
def band_shares(features_db: Floats) -> Floats:
    """Each band's share of its channel in dB, for rows `(n, n_bands)`."""
    shares_db = features_db.copy()
    for row in range(len(features_db)):
        total_db = lane_of(_total_decibels(features_db[row]), 0)
        for band in range(features_db.shape[1]):
            shares_db[row, band] -= total_db
    return shares_db


@subkernel
def score_row(state: Scores) -> float:
    """Fill in `scores`, and return the Mahalanobis distance."""
    row, mean, spread, scores = state.row, state.mean, state.spread, state.scores
    for channel in range(row.shape[0]):
        total_db = _total_decibels(row[channel])
        for band in range(0, row.shape[1], WIDTH):
            for kind in range(2):
                at = (kind, channel, band)
                value_db = load_clipped(row, (channel, band)) - kind * total_db
                departure_db = value_db - load_clipped(mean, at)
                store_clipped(scores, at, departure_db / load_clipped(spread, at))
    squared = 0.0
    for feature in range(row.size):
        squared += dot(state.decorrelator[feature], state.zscores, 0, feature + 1) ** 2
    return math.sqrt(squared)
