"""Band covariances as tangent vectors at a reference that is tracked online.

Zanini et al. (2018), "Transfer learning: a Riemannian geometry framework".
"""

import math
from typing import NamedTuple

import numpy as np

from baseline_rt.arrays import Floats
from baseline_rt.kernels.geometry import EIGENVALUE_FLOOR
from baseline_rt.kernels.jit import Box, kernel
from baseline_rt.kernels.whitening import Pace, learning_rate


class Recentring(NamedTuple):
    """Steps of the reference gather in `pending`, so that its whitener is seldom recomputed."""

    row: Floats  # (n_bands, c, c): the input
    weights: Floats  # how clean the input is; the least of them counts
    aligned: Floats  # (n_bands * c * (c + 1) / 2,): upper triangles, off-diagonals times √2
    ridge: float  # share of each variance that is added to it
    pace: Pace
    learned_s: Floats  # (1,)
    whitener: Floats  # (n_bands, c, c)
    pending: Floats  # (n_bands, c, c): a whitened tangent matrix


@kernel
def recentre_and_learn(box: Box[Recentring], seconds: float) -> float:
    """Align the row by what came before, then learn. Returns the reference's rate of change."""
    state = box.state
    rate, state.learned_s[0] = learning_rate(
        state.learned_s[0], seconds * state.weights.min(), state.pace
    )
    n_bands, n_channels, _ = state.row.shape
    position = 0
    for band in range(n_bands):
        covariance, whitener = state.row[band].copy(), state.whitener[band]
        for row in range(n_channels):
            covariance[row, row] *= 1 + state.ridge
        values, vectors = np.linalg.eigh(whitener @ covariance @ whitener)
        floor = EIGENVALUE_FLOOR * max(values[-1], 1.0)
        for row in range(n_channels):
            values[row] = math.log(max(values[row], floor))
        for row in range(n_channels):
            for column in range(row, n_channels):
                entry = -state.pending[band, row, column]
                for index in range(n_channels):
                    entry += vectors[row, index] * values[index] * vectors[column, index]
                state.aligned[position] = entry if row == column else math.sqrt(2) * entry
                position += 1
                state.pending[band, row, column] += rate * entry
                state.pending[band, column, row] = state.pending[band, row, column]
    return rate
