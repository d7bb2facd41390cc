"""Thousands of affine-invariant distances at once, for the bootstrap in source screening.

LAPACK spends most of a small eigenproblem on branches and calls. Here the last axis holds one
problem in each *lane*, and all lanes take the same steps, so every inner loop is a vector
operation. Only one triangle of each matrix is read and written.
"""

import math

import numpy as np

from baseline_rt.arrays import Floats, Ints
from baseline_rt.kernels.jit import kernel, subkernel

_LANES = 64
_MAX_SWEEPS = 60
# A squared coupling over the eigenvalue's square. Ignoring it errs by as much in a distance.
_CONVERGED = 1e-13
_TINY = 1e-200  # Keeps a lane that has already converged from dividing zero by zero.


@kernel
def count_draws(starts: Ints, block: int, n_trials: int) -> Floats:
    """How often each trial is drawn, `(1 + n_replicates, n_trials)`; row 0 takes each once.

    `starts` is `(n_replicates, n_blocks)`. Blocks wrap round, and the last is cut to fit.
    """
    counts = np.zeros((1 + len(starts), n_trials))
    counts[0] = 1.0
    for replicate in range(len(starts)):
        n_left = n_trials
        for start in starts[replicate]:
            for trial in range(start, start + min(block, n_left)):
                counts[1 + replicate, trial if trial < n_trials else trial - n_trials] += 1.0
            n_left -= block
    return counts


@kernel
def squared_distances(first: Floats, second: Floats) -> Floats:
    """`sum(log(eig(second⁻¹ first))²)` for each column of two `(n_entries, n_pairs)` arrays.

    A column is a positive definite matrix's lower triangle, in `np.tril_indices` order.
    """
    n_entries, n_pairs = first.shape
    size = int(math.sqrt(2 * n_entries))
    distances = np.zeros(n_pairs)
    matrix = np.empty((size, size, _LANES))
    factor, quotient = np.empty_like(matrix), np.empty_like(matrix)
    values, couplings = np.empty((size, _LANES)), np.empty((size, _LANES))
    scratch = np.empty((2 * size + 5, _LANES))
    for start in range(0, n_pairs, _LANES):
        n_lanes = min(_LANES, n_pairs - start)
        _cholesky(first, start, n_lanes, matrix)
        _cholesky(second, start, n_lanes, factor)
        _divide(matrix, factor, n_lanes, quotient)
        _square(quotient, n_lanes, matrix)
        _tridiagonalise(matrix, n_lanes, values, couplings, scratch)
        _diagonalise(values, couplings, n_lanes, scratch)
        for i in range(size):
            for lane in range(n_lanes):
                distances[start + lane] += math.log(values[i, lane]) ** 2
    return distances


@subkernel
def _add_dot(total: Floats, sign: float, left: Floats, right: Floats, n_lanes: int) -> None:
    """`total += sign * sum(left * right, axis=0)`, by fours, which spares loads and stores."""
    n_in_fours = len(left) - len(left) % 4
    for k in range(0, n_in_fours, 4):
        for lane in range(n_lanes):
            total[lane] += sign * (
                left[k, lane] * right[k, lane]
                + left[k + 1, lane] * right[k + 1, lane]
                + left[k + 2, lane] * right[k + 2, lane]
                + left[k + 3, lane] * right[k + 3, lane]
            )
    for k in range(n_in_fours, len(left)):
        for lane in range(n_lanes):
            total[lane] += sign * left[k, lane] * right[k, lane]


@subkernel
def _cholesky(packed: Floats, start: int, n_lanes: int, factor: Floats) -> None:
    """The diagonal holds its reciprocals, since division is slow."""
    for i in range(len(factor)):
        for j in range(i + 1):
            entries = packed[i * (i + 1) // 2 + j, start:]
            for lane in range(n_lanes):
                factor[i, j, lane] = entries[lane]
            _add_dot(factor[i, j], -1.0, factor[i, :j], factor[j, :j], n_lanes)
            if j < i:
                for lane in range(n_lanes):
                    factor[i, j, lane] *= factor[j, j, lane]
        for lane in range(n_lanes):
            factor[i, i, lane] = 1 / math.sqrt(factor[i, i, lane])


@subkernel
def _divide(first: Floats, second: Floats, n_lanes: int, quotient: Floats) -> None:
    """`quotient = (second⁻¹ first)ᵀ` for two Cholesky factors, by forward substitution."""
    for j in range(len(first)):
        for lane in range(n_lanes):
            quotient[j, j, lane] = second[j, j, lane] / first[j, j, lane]
        for i in range(j + 1, len(first)):
            for lane in range(n_lanes):
                quotient[j, i, lane] = first[i, j, lane]
            _add_dot(quotient[j, i], -1.0, second[i, j:i], quotient[j, j:i], n_lanes)
            for lane in range(n_lanes):
                quotient[j, i, lane] *= second[i, i, lane]


@subkernel
def _square(upper: Floats, n_lanes: int, matrix: Floats) -> None:
    """`matrix = upper upperᵀ`."""
    for i in range(len(upper)):
        for j in range(i + 1):
            for lane in range(n_lanes):
                matrix[i, j, lane] = 0.0
            _add_dot(matrix[i, j], 1.0, upper[i, i:], upper[j, i:], n_lanes)


@subkernel
def _tridiagonalise(
    matrix: Floats, n_lanes: int, values: Floats, couplings: Floats, scratch: Floats
) -> None:
    """Householder's reduction. `couplings[i]` is the square of what joins `i - 1` and `i`."""
    scale, normal = scratch[0], scratch[1:]
    for i in range(len(matrix) - 1, -1, -1):
        for lane in range(n_lanes):
            values[i, lane], couplings[i, lane] = matrix[i, i, lane], 0.0
        for j in range(i):
            for lane in range(n_lanes):
                normal[j, lane] = matrix[i, j, lane]
                couplings[i, lane] += matrix[i, j, lane] ** 2
        if i < 2:
            continue
        for lane in range(n_lanes):
            last = normal[i - 1, lane]
            length = math.copysign(math.sqrt(couplings[i, lane]), last)
            normal[i - 1, lane] = last + length
            scale[lane] = 1.0 / math.sqrt(couplings[i, lane] + last * length + _TINY)
        for j in range(i):
            for lane in range(n_lanes):
                normal[j, lane] *= scale[lane]
        _reflect(matrix, normal[:i], n_lanes, normal[i:])


@subkernel
def _reflect(matrix: Floats, normal: Floats, n_lanes: int, scratch: Floats) -> None:
    """`A = (I - uuᵀ) A (I - uuᵀ)` on the leading block, for `u = normal` of length √2."""
    size = len(normal)
    overlap, image = scratch[0], scratch[1:]
    scratch[: size + 1] = 0.0
    for i in range(size):
        _add_dot(image[i], 1.0, matrix[i, : i + 1], normal, n_lanes)
        for j in range(i + 1, size):
            for lane in range(n_lanes):
                image[i, lane] += matrix[j, i, lane] * normal[j, lane]
        for lane in range(n_lanes):
            overlap[lane] += image[i, lane] * normal[i, lane]
    for i in range(size):
        for lane in range(n_lanes):
            image[i, lane] -= 0.5 * overlap[lane] * normal[i, lane]
        for j in range(i + 1):
            for lane in range(n_lanes):
                matrix[i, j, lane] -= (
                    normal[i, lane] * image[j, lane] + image[i, lane] * normal[j, lane]
                )


@subkernel
def _diagonalise(values: Floats, couplings: Floats, n_lanes: int, scratch: Floats) -> None:
    """Turn a tridiagonal's `values` into its eigenvalues, settling the last one first."""
    for last in range(len(values) - 1, 0, -1):
        for _ in range(_MAX_SWEEPS):
            n_unsettled = 0
            for lane in range(n_lanes):
                n_unsettled += couplings[last, lane] > _CONVERGED * values[last, lane] ** 2
            if n_unsettled == 0:
                break
            _sweep(values, couplings, last, n_lanes, scratch)


@subkernel
def _sweep(values: Floats, couplings: Floats, last: int, n_lanes: int, scratch: Floats) -> None:
    """One QR step with Wilkinson's shift, in Pal, Walker and Kahan's form without roots.

    Parlett, The Symmetric Eigenvalue Problem, section 8.15.
    """
    shift, gamma, pivot, cos2, sin2 = scratch[0], scratch[1], scratch[2], scratch[3], scratch[4]
    for lane in range(n_lanes):
        half_gap = 0.5 * (values[last - 1, lane] - values[last, lane])
        radius = math.copysign(math.sqrt(half_gap**2 + couplings[last, lane] + _TINY), half_gap)
        shift[lane] = values[last, lane] - couplings[last, lane] / (half_gap + radius)
        gamma[lane] = values[0, lane] - shift[lane]
        pivot[lane], cos2[lane], sin2[lane] = gamma[lane] ** 2, 1.0, 0.0
    for i in range(last):
        for lane in range(n_lanes):
            coupling, value = couplings[i + 1, lane], values[i + 1, lane]
            total = pivot[lane] + coupling
            couplings[i, lane] = sin2[lane] * total
            cos_now = pivot[lane] / total if total > 0 else 1.0
            sin_now = coupling / total if total > 0 else 0.0
            gamma_now = cos_now * (value - shift[lane]) - sin_now * gamma[lane]
            values[i, lane] = gamma[lane] + value - gamma_now
            pivot[lane] = gamma_now**2 / cos_now if cos_now > 0 else cos2[lane] * coupling
            cos2[lane], sin2[lane], gamma[lane] = cos_now, sin_now, gamma_now
    for lane in range(n_lanes):
        couplings[last, lane] = sin2[lane] * pivot[lane]
        values[last, lane] = shift[lane] + gamma[lane]


def load_bootstrap_kernels() -> None:
    """Compile or load both kernels now, so that a live screening does not."""
    counts = count_draws(np.zeros((1, 1), np.int64), 1, 1)
    squared_distances(counts[:1], counts[:1])
