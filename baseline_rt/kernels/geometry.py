"""Affine-invariant geometry of symmetric positive-definite matrices. Leading axes broadcast.

Pennec, Fillard and Ayache (2006), "A Riemannian framework for tensor computing".
"""

from collections.abc import Callable

import numpy as np

from baseline_rt.arrays import Floats

# Eigenvalues are held above this share of the largest, so that a singular matrix stays usable.
EIGENVALUE_FLOOR = 1e-14


def _map_eigenvalues(matrices: Floats, function: Callable[[Floats], Floats]) -> Floats:
    values, vectors = np.linalg.eigh(matrices)
    mapped: Floats = (vectors * function(values)[..., None, :]) @ vectors.mT
    return mapped


def _positive(values: Floats) -> Floats:
    return np.maximum(values, EIGENVALUE_FLOOR * values[..., -1:] + 1e-300)


def matrix_power(matrices: Floats, exponent: float) -> Floats:
    """The symmetric power; an exponent of -0.5 gives the whitener."""
    return _map_eigenvalues(matrices, lambda values: _positive(values) ** exponent)


def matrix_log(matrices: Floats) -> Floats:
    """The symmetric logarithm."""
    return _map_eigenvalues(matrices, lambda values: np.log(_positive(values)))


def move_riemann(reference: Floats, tangent: Floats) -> Floats:
    """R^½ exp(T) R^½: the point that a whitened tangent matrix T leads to from R."""
    root = matrix_power(reference, 0.5)
    return root @ _map_eigenvalues(tangent, np.exp) @ root


def distance_riemann(first: Floats, second: Floats) -> Floats:
    """‖log(B^-½ A B^-½)‖, in the Frobenius norm."""
    whitener = matrix_power(second, -0.5)
    values = _positive(np.linalg.eigvalsh(whitener @ first @ whitener).astype(np.float64))
    distances: Floats = np.linalg.norm(np.log(values), axis=-1)
    return distances


def mean_riemann(
    matrices: Floats, weights: Floats | None = None, tolerance: float = 1e-8
) -> Floats:
    """The Karcher mean over the first axis. `weights` has the shape of the leading axes."""
    weights = np.ones(matrices.shape[:-2]) if weights is None else weights
    shares = (weights / weights.sum(axis=0))[..., None, None]
    mean: Floats = (shares * matrices).sum(axis=0)
    step_size, last_norm = 1.0, np.inf
    for _ in range(50):
        whitener = matrix_power(mean, -0.5)
        tangent = (shares * matrix_log(whitener @ matrices @ whitener)).sum(axis=0)
        norm = float(np.abs(tangent).max())
        # Full steps overshoot when the matrices lie far apart.
        step_size *= 1.0 if norm < last_norm else 0.5
        mean, last_norm = move_riemann(mean, step_size * tangent), norm
        if norm < tolerance:
            break
    return mean
