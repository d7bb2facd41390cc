"""The data that a baseline holds, and the statistics that summarise its windows."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from baseline_rt.arrays import Bools, Floats, Ints
from baseline_rt.kernels.geometry import mean_riemann
from baseline_rt.kernels.recentring import Ridge
from baseline_rt.kernels.whitening import band_shares
from baseline_rt.settings import Settings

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


Kind: TypeAlias = Literal["explicit", "passive"]

# No feature of real EEG is this steady. It keeps a constant one, such as a reference, finite.
_MIN_SPREAD_DB = 0.1
# A narrow band has fewer frequencies than a large montage has channels, and re-referencing
# lowers the rank too. A reference channel is silent altogether.
RIDGE = Ridge(share=0.02, floor=1e-6)
# Bounds the eigendecompositions when a large montage is recentred.
_MAX_MEAN_ROWS = 256


class Windows(NamedTuple):
    """The calibration's overlapping windows, in time order."""

    features: NDArray[np.float32]  # (n, n_features) in dB
    weights: NDArray[np.float32]  # (n, n_features): how clean each feature is, from 0 to 1
    covariances: NDArray[np.float32]  # (n, n_bands, n_channels, n_channels)
    stride_s: float


class Statistics(NamedTuple):
    """The clean windows, summarised. A share is a band's part of its channel's power."""

    mean: Floats
    covariance: Floats
    share_mean: Floats
    share_spread: Floats
    shrinkage: float


class Signature(NamedTuple):
    """The calibration's noise floors and correlations, which drift is measured from."""

    quiet_db: Floats  # (n_channels, N_LEVELS)
    wander_db: Floats  # like `quiet_db`: its standard deviation during the calibration
    correlations: Floats  # (n_channels, n_channels)


@dataclass(frozen=True, eq=False, repr=False)
class BaselineData:
    """The stored fields of a `Baseline`."""

    id: str
    kind: Kind
    condition: str
    channels: list[str]
    rate_hz: float
    settings: Settings
    created_at: float | None
    seconds: float
    windows: Windows
    statistics: Statistics
    signature: Signature
    pooled_from: list[str]
    unlearned: list[str]
    """Channels that gave no EEG to learn from. Their values are placeholders."""


def blank(windows: Windows, signature: Signature, channels: Bools) -> None:
    """Make these channels a steady 0 dB, and correlated with no other."""
    columns = channels.repeat(windows.features.shape[1] // len(channels))
    windows.features[:, columns], windows.weights[:, columns] = 0.0, 1.0
    signature.quiet_db[channels] = signature.wander_db[channels] = 0.0
    isolate(windows.covariances, np.flatnonzero(channels), 1.0)
    isolate(signature.correlations, np.flatnonzero(channels), 1.0)


def isolate(covariances: NDArray[Any], channels: Ints, variance: float) -> None:
    """Give these channels one variance, and no covariance with any other."""
    covariances[..., channels, :] = covariances[..., channels] = 0.0
    covariances[..., channels, channels] = variance


def mean_covariances(windows: Windows) -> Floats:
    """Each band's Riemannian mean over its clean windows."""
    n_windows, n_bands, n_channels, _ = windows.covariances.shape
    weights = windows.weights.reshape(n_windows, n_channels, n_bands).min(axis=1) + 1e-6
    # Windows at even steps of the summed weight stand for all of them.
    n_drawn = max(_MAX_MEAN_ROWS // n_channels, 16)
    steps = (np.arange(n_drawn) + 0.5) / n_drawn
    drawn = [np.searchsorted(total, steps * total[-1]) for total in weights.cumsum(axis=0).T]
    covariances = windows.covariances[np.transpose(drawn), np.arange(n_bands)].astype(np.float64)
    return mean_riemann(RIDGE.added_to(covariances), tolerance=0.05)


def summarise(windows: Windows, settings: Settings) -> Statistics:
    """Weighted moments, widened to predict new windows from so few independent ones."""
    features = windows.features.astype(np.float64)
    weights = windows.weights.astype(np.float64)
    n_bands = len(settings.bands)
    by_channel = (len(features), -1, n_bands)
    n_independent = np.maximum(weights.sum(axis=0) * windows.stride_s / settings.window_s * 1.3, 4)
    widening = np.sqrt((n_independent + 1) / (n_independent - 1))

    mean, covariance = weighted_moments(features, weights)
    covariance *= np.outer(widening, widening)
    np.fill_diagonal(covariance, np.maximum(covariance.diagonal(), _MIN_SPREAD_DB**2))

    shares = band_shares(features.reshape(-1, n_bands)).reshape(features.shape)
    # Damage to any band changes the share of all.
    share_weights = weights.reshape(by_channel).min(axis=2).repeat(n_bands, axis=1) + 1e-6
    share_mean, share_covariance = weighted_moments(shares, share_weights)
    share_spread = np.maximum(np.sqrt(share_covariance.diagonal()) * widening, _MIN_SPREAD_DB)
    shrinkage = estimate_shrinkage(covariance, float(n_independent.mean()))
    return Statistics(mean, covariance, share_mean, share_spread, shrinkage)
