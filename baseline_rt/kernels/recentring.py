"""Band covariances as tangent vectors at a reference that is tracked online.

Zanini et al. (2018), "Transfer learning: a Riemannian geometry framework". With a band in each
lane, one pass of Hestenes' one-sided Jacobi method gives the logarithms of eight matrices: it turns
the columns of a factor G until they are orthogonal, and they are then eigenvectors of G Gᵀ.
"""

import math
from typing import NamedTuple

import numpy as np

from baseline_rt.arrays import Floats, Ints
from baseline_rt.kernels.geometry import EIGENVALUE_FLOOR
from baseline_rt.kernels.jit import kernel, subkernel
from baseline_rt.kernels.simd import WIDTH, Lanes, lane_of, load, splat, store
from baseline_rt.kernels.whitening import Schedule, learning_rate

_TINY = 1e-100
_MAX_SWEEPS = 30
# A sweep that starts with squared cosines this small ends with about their square.
_CONVERGED = 1e-7


class Ridge(NamedTuple):
    """What each variance is raised by, so that a covariance of low rank can be inverted."""

    share: float
    floor: float

    def added_to(self, covariances: Floats) -> Floats:
        identity = np.eye(covariances.shape[-1])
        return covariances * (1 + self.share * identity) + self.floor * identity


class Recentring(NamedTuple):
    """Steps of the reference gather in `pending`, so that its whitener is seldom recomputed."""

    row: Floats  # (n_bands, c, c): the input
    weights: Floats  # how clean the input is; the least of them counts
    aligned: Floats  # (n_bands, n_pairs): upper triangles, off-diagonals times √2
    ridge: Ridge
    schedule: Schedule
    learned_s: Floats  # (1,)
    pending: Floats  # (n_bands, n_pairs): upper triangles of a whitened tangent matrix
    whitener: Floats  # (c, c, n_bands padded to whole lanes)
    rounds: Ints  # (n_rounds, c // 2, 2): every pair of columns once, each column once a round
    factor: Floats  # (c, c, WIDTH): the columns of G
    rotations: Floats  # (c // 2, 2, WIDTH): a cosine and a sine for each pair of a round
    scratch: Floats  # (c + 1, WIDTH)


def round_robin(size: int) -> Ints:
    """The rounds of a tournament between `size` columns."""
    n_rounds = size - 1 + size % 2
    steps, rounds = np.arange(size % 2, (n_rounds + 1) // 2), np.arange(n_rounds)[:, None]
    pairs = np.stack([(rounds + steps) % n_rounds, (rounds - steps) % n_rounds], axis=2)
    # With an even size, the column that would sit a round out meets the last one.
    pairs[:, steps == 0, 1] = n_rounds
    return pairs.astype(np.int64)


@kernel
def recentre_and_learn(state: Recentring, seconds: float) -> float:
    """Align the row by what came before, then learn. Returns the reference's rate of change."""
    least = 1.0
    for weight in state.weights:
        least = min(least, weight)
    rates, learned_s = learning_rate(state.learned_s[0], splat(seconds * least), state.schedule)
    rate, state.learned_s[0] = lane_of(rates, 0), lane_of(learned_s, 0)
    for first_band in range(0, len(state.row), WIDTH):
        _factorise(state, first_band)
        _whiten(state, first_band)
        for _ in range(_MAX_SWEEPS):
            if _sweep(state) < _CONVERGED:
                break
        _write_logarithm(state, first_band, rate)
    return rate


@subkernel
def _factorise(state: Recentring, first_band: int) -> None:
    """The Cholesky factor. A channel that the others explain in full is left a trace of its own."""
    factor, size = state.factor, len(state.factor)
    for column in range(size):
        for row in range(column, size):
            for lane in range(WIDTH):
                band = min(first_band + lane, len(state.row) - 1)
                factor[column, row, lane] = state.row[band, row, column]
    for column in range(size):
        variance = load(factor, (column, column, 0))
        store(factor, (column, column, 0), variance * (1 + state.ridge.share) + state.ridge.floor)
        for row in range(column, size):
            entry = load(factor, (column, row, 0))
            for earlier in range(column):
                entry -= load(factor, (earlier, row, 0)) * load(factor, (earlier, column, 0))
            store(factor, (column, row, 0), entry)
        pivot = max(load(factor, (column, column, 0)), 0.0)
        floored = max(pivot, max(EIGENVALUE_FLOOR * variance, _TINY))
        store(factor, (column, column, 0), math.sqrt(floored))
        scale = pivot / floored / math.sqrt(floored)
        for row in range(column + 1, size):
            store(factor, (column, row, 0), scale * load(factor, (column, row, 0)))


@subkernel
def _whiten(state: Recentring, first_band: int) -> None:
    factor, size = state.factor, len(state.factor)
    for column in range(size):
        for row in range(column, size):
            store(state.scratch, (row, 0), load(factor, (column, row, 0)))
        for row in range(size):
            entry = splat(0.0)
            for inner in range(column, size):
                entry += load(state.whitener, (row, inner, first_band)) * load(
                    state.scratch, (inner, 0)
                )
            store(factor, (column, row, 0), entry)


@subkernel
def _dot(factor: Floats, first: int, second: int) -> Lanes:
    total = splat(0.0)
    for row in range(len(factor)):
        total += load(factor, (first, row, 0)) * load(factor, (second, row, 0))
    return total


@subkernel
def _sweep(state: Recentring) -> float:
    """Make each pair of columns orthogonal in turn. Returns the largest squared cosine met."""
    factor, rotations, norms, size = state.factor, state.rotations, state.scratch, len(state.factor)
    for column in range(size):
        store(norms, (column, 0), _dot(factor, column, column))
    worst = splat(0.0)
    # A round's pairs do not wait on each other, so each stage runs over all of them.
    for pairs in state.rounds:
        for pair in range(len(pairs)):
            store(rotations, (pair, 0, 0), _dot(factor, pairs[pair, 0], pairs[pair, 1]))
        for pair in range(len(pairs)):
            worst = max(worst, _plan_rotation(norms, pairs[pair], rotations[pair]))
        for pair in range(len(pairs)):
            _rotate(factor, pairs[pair], rotations[pair])
    store(norms, (size, 0), worst)
    largest = 0.0
    for lane in range(WIDTH):
        largest = max(largest, norms[size, lane])
    return largest


@subkernel
def _plan_rotation(norms: Floats, pair: Ints, rotation: Floats) -> Lanes:
    """Replace the columns' dot product in `rotation`. Returns their squared cosine."""
    first, second = load(norms, (pair[0], 0)), load(norms, (pair[1], 0))
    overlap, half_gap = load(rotation, (0, 0)), 0.5 * (second - first)
    radius = math.sqrt(half_gap * half_gap + overlap * overlap + _TINY**3)
    tangent = overlap / (half_gap + math.copysign(radius, half_gap))
    cosine = 1.0 / math.sqrt(1.0 + tangent * tangent)
    store(rotation, (0, 0), cosine)
    store(rotation, (1, 0), tangent * cosine)
    store(norms, (pair[0], 0), max(first - tangent * overlap, 0.0))
    store(norms, (pair[1], 0), max(second + tangent * overlap, 0.0))
    return overlap * overlap / (first * second + _TINY**3)


@subkernel
def _rotate(factor: Floats, pair: Ints, rotation: Floats) -> None:
    first, second, cosine, sine = pair[0], pair[1], load(rotation, (0, 0)), load(rotation, (1, 0))
    for row in range(len(factor)):
        left, right = load(factor, (first, row, 0)), load(factor, (second, row, 0))
        store(factor, (first, row, 0), cosine * left - sine * right)
        store(factor, (second, row, 0), sine * left + cosine * right)


@subkernel
def _write_logarithm(state: Recentring, first_band: int, rate: float) -> None:
    """log(G Gᵀ) is the sum over the columns g of g gᵀ log(λ) / λ, where λ = gᵀ g."""
    factor, scales, size = state.factor, state.scratch, len(state.factor)
    n_lanes = min(WIDTH, len(state.row) - first_band)
    for column in range(size):
        store(scales, (column, 0), _dot(factor, column, column))
        for lane in range(n_lanes):
            value = scales[column, lane]
            scales[column, lane] = math.log(max(value, EIGENVALUE_FLOOR)) / (value + _TINY**3)
    pair = 0
    for row in range(size):
        for column in range(row, size):
            entry = splat(0.0)
            for index in range(size):
                product = load(factor, (index, row, 0)) * load(factor, (index, column, 0))
                entry += product * load(scales, (index, 0))
            store(scales, (size, 0), entry)
            for lane in range(n_lanes):
                step = scales[size, lane] - state.pending[first_band + lane, pair]
                state.aligned[first_band + lane, pair] = step * (1.0 if row == column else 2**0.5)
                state.pending[first_band + lane, pair] += rate * step
            pair += 1
