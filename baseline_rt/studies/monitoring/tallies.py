"""Figures that are pooled over recordings, with intervals that resample whole people."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from baseline_rt.arrays import Floats
from baseline_rt.studies.statistics import Estimate

UNKNOWN = Estimate(math.nan, math.nan, math.nan)

_N_RESAMPLES = 2000
_N_SCORE_BINS = 2000


class Tally:
    """Observations under named keys, kept apart by person."""

    def __init__(self) -> None:
        self._values: defaultdict[Hashable, defaultdict[str, list[Floats]]] = defaultdict(
            lambda: defaultdict(list)
        )

    def add(self, key: Hashable, person: str, values: ArrayLike) -> None:
        """Add one or many. NaN is left out."""
        numbers = np.ravel(np.asarray(values, np.float64))
        self._values[key][person].append(numbers[~np.isnan(numbers)])

    def pooled(self, key: Hashable) -> Floats:
        """Everyone's observations together."""
        return np.concatenate([[], *self._by_person(key).values()])

    def mean(self, key: Hashable) -> Estimate:
        """The mean of all observations; of true and false ones, a share."""
        totals = [[its.sum(), len(its)] for its in self._by_person(key).values()]
        return _resampled(np.reshape(totals, (-1, 2)), lambda sums: sums[..., 0] / sums[..., 1])

    def share(self, key: Hashable) -> Estimate:
        """The share of separate trials that are true. Its interval is never less than binomial."""
        trials, resampled = self.pooled(key), self.mean(key)
        if not len(trials):
            return UNKNOWN
        exact = stats.binomtest(int(trials.sum()), len(trials)).proportion_ci(method="wilson")
        low, high = np.fmin(resampled.low, exact.low), np.fmax(resampled.high, exact.high)
        return Estimate(resampled.value, float(low), float(high))

    def part(self, key: Hashable, other: Hashable) -> Estimate:
        """Of the observations under two keys, the share that is under the first."""
        sides = self._by_person(key), self._by_person(other)
        people = sorted(sides[0].keys() | sides[1].keys())
        counts = [[len(side.get(person, [])) for side in sides] for person in people]
        return _resampled(
            np.array(counts, np.float64), lambda sums: sums[..., 0] / sums.sum(axis=-1)
        )

    def median(self, key: Hashable) -> Estimate:
        """The median of all observations."""
        groups = list(self._by_person(key).values())
        if not groups:
            return UNKNOWN
        draws = np.random.default_rng(0).integers(len(groups), size=(_N_RESAMPLES, len(groups)))
        medians = [np.median(np.concatenate([groups[index] for index in draw])) for draw in draws]
        return _with_interval(float(np.median(self.pooled(key))), np.array(medians), len(groups))

    def auc(self, higher: Hashable, lower: Hashable) -> Estimate:
        """The chance that an observation under one key exceeds one under the other."""
        sides = self._by_person(higher), self._by_person(lower)
        if not all(sides):
            return UNKNOWN
        scores = np.concatenate([self.pooled(higher), self.pooled(lower)])
        edges = np.unique(np.quantile(scores, np.linspace(0, 1, _N_SCORE_BINS)))
        counts = [
            [
                np.bincount(np.searchsorted(edges, side.get(person, [])), minlength=len(edges) + 1)
                for side in sides
            ]
            for person in sorted(sides[0].keys() | sides[1].keys())
        ]
        return _resampled(np.array(counts, np.float64), _auc_of_counts)

    def _by_person(self, key: Hashable) -> dict[str, Floats]:
        joined = {person: np.concatenate(parts) for person, parts in self._values[key].items()}
        return {person: values for person, values in joined.items() if len(values)}


def complement(share: Estimate) -> Estimate:
    """One less the share."""
    return Estimate(1 - share.value, 1 - share.high, 1 - share.low)


def hourly_rate(count: int, seconds: float) -> Estimate:
    """Events an hour, with the exact Poisson interval."""
    if seconds <= 0:
        return UNKNOWN
    low = stats.chi2.ppf(0.025, 2 * count) / 2 if count else 0.0
    high = stats.chi2.ppf(0.975, 2 * count + 2) / 2
    return Estimate(*(float(events * 3600 / seconds) for events in (count, low, high)))


def _auc_of_counts(counts: Floats) -> Floats:
    higher, lower = counts[..., 0, :], counts[..., 1, :]
    beaten = lower.cumsum(axis=-1) - lower / 2
    return np.asarray((higher * beaten).sum(axis=-1) / (higher.sum(axis=-1) * lower.sum(axis=-1)))


def _resampled(totals: Floats, statistic: Callable[[Floats], Floats]) -> Estimate:
    """`totals` has a row for each person; the statistic takes their sum."""
    n_people = len(totals)
    if not n_people:
        return UNKNOWN
    times_drawn = np.random.default_rng(0).multinomial(
        n_people, np.full(n_people, 1 / n_people), _N_RESAMPLES
    )
    with np.errstate(invalid="ignore"):
        resampled = statistic(np.tensordot(times_drawn, totals, 1))
    return _with_interval(float(statistic(totals.sum(axis=0))), resampled, n_people)


def _with_interval(value: float, resampled: Floats, n_people: int) -> Estimate:
    if n_people < 2:
        return Estimate(value, math.nan, math.nan)
    low, high = np.nanquantile(resampled, [0.025, 0.975])
    return Estimate(value, float(low), float(high))
