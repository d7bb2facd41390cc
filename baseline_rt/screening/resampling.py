"""The bootstrap behind source screening, and the simultaneous bounds that it gives."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from baseline_rt.arrays import Floats
from baseline_rt.kernels.bootstrap import count_draws, squared_distances

SHRINKAGE = 0.1
N_REPLICATES = 499

# Rounding must not pass for evidence when trials do not vary at all.
_LEAST_ERROR = 1e-9


class Margins(NamedTuple):
    """Half-widths of intervals that all hold at once."""

    discrepancies: Floats  # (n_sources,)
    differences: Floats  # (n_sources, n_sources)


def resample_summary(
    trials: Floats, rng: np.random.Generator, n_replicates: int = N_REPLICATES, block: int = 1
) -> Floats:
    """The shrunk mean of `(n_trials, n_bands, c, c)`, as observed and in each replicate.

    Returns lower triangles, `(n_bands, n_entries, 1 + n_replicates)`; the observed one is first.
    Runs of `block` neighbours are drawn together (Politis and Romano's circular bootstrap).
    """
    n_trials, _, n_channels, _ = trials.shape
    rows, columns = np.tril_indices(n_channels)
    entries = (1 - SHRINKAGE) * trials[..., rows, columns]
    entries[..., rows == columns] += (
        SHRINKAGE * np.einsum("nbii->nb", trials)[..., None] / n_channels
    )
    starts = rng.integers(n_trials, size=(n_replicates, -(-n_trials // block)))
    by_band = np.ascontiguousarray(entries.transpose(1, 2, 0)) / n_trials
    summaries: Floats = by_band @ count_draws(starts, block, n_trials).T
    return summaries


def discrepancy(source: Floats, target: Floats) -> Floats:
    """The squared affine-invariant distance between two resampled summaries, summed over bands."""
    total: Floats = np.sum(list(map(squared_distances, source, target)), axis=0)
    return total


def simultaneous_margins(discrepancies: Sequence[Floats], level: float) -> Margins:
    """Margins from the `level` quantile of each replicate's largest standardised departure.

    There is one row for each source, as `discrepancy` gives it. The discrepancies are one
    family, and their pairwise differences another.
    """
    table = np.array(discrepancies)
    departures = table[:, 1:] - table[:, :1]
    covariance = np.atleast_2d(np.cov(departures))
    variances = np.diag(covariance)
    errors = np.sqrt(variances) + _LEAST_ERROR
    pair_variances = np.maximum(variances[:, None] + variances - 2 * covariance, 0)
    pair_errors = np.sqrt(pair_variances) + _LEAST_ERROR

    largest = np.max(np.abs(departures) / errors[:, None], axis=0)
    largest_of_pairs = np.zeros_like(largest)
    for source in range(1, len(table)):
        gaps = np.abs(departures[:source] - departures[source])
        gaps /= pair_errors[source, :source, None]
        np.maximum(largest_of_pairs, gaps.max(axis=0), out=largest_of_pairs)
    critical = np.quantile([largest, largest_of_pairs], level, axis=1)
    return Margins(critical[0] * errors + _LEAST_ERROR, critical[1] * pair_errors + _LEAST_ERROR)
