"""Intervals and paired tests. The unit is the person, since one person's trials are alike."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from baseline_rt.arrays import Floats

_N_RESAMPLES = 9_999


@dataclass(frozen=True)
class Estimate:
    """A value and its 95% interval. What cannot be known from the data is NaN."""

    value: float
    low: float
    high: float

    def text(self, spec: str = ".1%") -> str:
        """Such as `76.7% (68.1% to 85.0%)`, with each number in the format `spec`."""
        if math.isnan(self.value):
            return "–"
        if math.isnan(self.low):
            return format(self.value, spec)
        return f"{self.value:{spec}} ({self.low:{spec}} to {self.high:{spec}})"


@dataclass(frozen=True)
class PairedTest:
    """The mean of paired differences, its two-sided p-value, and how the pairs fell."""

    difference: Estimate
    p_value: float
    n_higher: int
    n_lower: int

    def p_text(self) -> str:
        """The p-value as a table shows it."""
        if math.isnan(self.p_value):
            return "–"
        return "<0.001" if self.p_value < 0.001 else f"{self.p_value:.3f}"

    def cells(self, spec: str = "+.1%") -> list[str]:
        """For a table: the difference, how many of the unequal pairs were higher, and p."""
        n_unequal = self.n_higher + self.n_lower
        return [self.difference.text(spec), f"{self.n_higher} of {n_unequal}", self.p_text()]


def estimate(
    values: ArrayLike, statistic: Callable[..., Floats] = np.mean, seed: int = 0
) -> Estimate:
    """The percentile bootstrap of `statistic`, which takes `axis`. NaN values are left out."""
    known = _known(values)
    if len(known) == 0:
        return Estimate(math.nan, math.nan, math.nan)
    value = float(statistic(known, axis=0))
    if len(known) == 1:
        return Estimate(value, math.nan, math.nan)
    resamples = np.random.default_rng(seed).choice(known, (_N_RESAMPLES, len(known)))
    low, high = np.quantile(statistic(resamples, axis=1), [0.025, 0.975])
    return Estimate(value, float(low), float(high))


def compare(values: ArrayLike, reference: ArrayLike, seed: int = 0) -> PairedTest:
    """`values - reference`, pair by pair, with a sign-flip test that is exact up to 13 pairs."""
    differences = _known(np.subtract(values, reference, dtype=float))
    differences[np.isclose(differences, 0, atol=1e-12)] = 0  # Rounding must not break a tie.
    return PairedTest(
        difference=estimate(differences, seed=seed),
        p_value=_sign_flip_p(differences, seed),
        n_higher=int(np.sum(differences > 0)),
        n_lower=int(np.sum(differences < 0)),
    )


def _sign_flip_p(differences: Floats, seed: int) -> float:
    from scipy.stats import permutation_test

    if len(differences) < 2:
        return math.nan
    test = permutation_test(
        (differences,),
        np.mean,
        permutation_type="samples",
        n_resamples=_N_RESAMPLES,
        random_state=seed,
    )
    return float(test.pvalue)


def _known(values: ArrayLike) -> Floats:
    numbers = np.asarray(values, dtype=np.float64).ravel()
    return numbers[~np.isnan(numbers)]
