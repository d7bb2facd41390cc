"""Means and covariances of rows whose entries each have a weight."""

import numpy as np

from baseline_rt.arrays import Floats

_MIN_SHRINKAGE = 0.01


def weighted_moments(rows: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The mean and a positive semi-definite covariance. Both arguments are `(n, n_features)`."""
    shares = weights / weights.sum(axis=0)
    mean = (shares * rows).sum(axis=0)
    residuals = np.sqrt(shares) * (rows - mean)
    return mean, residuals.T @ residuals


def estimate_shrinkage(covariance: Floats, n_independent: float) -> float:
    """The share of the correlations that is sampling noise (Schäfer and Strimmer, 2005)."""
    variances = covariance.diagonal()
    squared = covariance**2 / np.outer(variances, variances)
    noise = ((1 - squared) ** 2).sum() / n_independent
    return float(np.clip(noise / max(squared.sum() - len(squared), 1e-12), _MIN_SHRINKAGE, 1.0))


def shrunk(covariance: Floats, shrinkage: float) -> Floats:
    """The covariance, moved that far towards its diagonal."""
    return (1 - shrinkage) * covariance + shrinkage * np.diag(covariance.diagonal())
