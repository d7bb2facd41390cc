"""Do screening's bounds hold as often as they claim? A simulation where the truth is known."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import binomtest

from baseline_rt.arrays import Floats
from baseline_rt.screening.resampling import discrepancy, resample_summary, simultaneous_margins
from baseline_rt.studies.progress import progress
from baseline_rt.studies.statistics import Estimate

LEVEL = 0.95
N_SOURCE_TRIALS, N_TARGET_TRIALS = 500, 50
_N_CHANNELS, _SAMPLES_PER_TRIAL = 3, 20

# Each source's power against the target's. Both pairs tie, so the true difference is zero.
_LAYOUTS = {"opposite_sides": (2.0, 0.5), "same_side": (2.0, 2.0)}


@dataclass(frozen=True)
class Coverage:
    """How often the interval for the difference of two discrepancies held the truth."""

    shared: Estimate
    """With the target resampled once for both sources, as `screen` does."""
    separate: Estimate


def simulate_coverage(n_runs: int, seed: int = 0) -> dict[str, Coverage]:
    """Coverage with two sources on opposite sides of the target, and on the same side."""
    rng = np.random.default_rng(seed)
    coverage = {}
    for layout, powers in _LAYOUTS.items():
        held = np.sum([_run(powers, rng) for _ in progress(range(n_runs), "Simulating")], axis=0)
        coverage[layout] = Coverage(*(_share(int(n_held), n_runs) for n_held in held))
    return coverage


def _run(powers: tuple[float, float], rng: np.random.Generator) -> list[bool]:
    first, second = (resample_summary(p * _trials(N_SOURCE_TRIALS, rng), rng) for p in powers)
    target = _trials(N_TARGET_TRIALS, rng)
    once, again = resample_summary(target, rng), resample_summary(target, rng)
    to_first = discrepancy(first, once)
    held = []
    for to_second in (discrepancy(second, once), discrepancy(second, again)):
        margin = simultaneous_margins([to_first, to_second], LEVEL).differences[0, 1]
        held.append(bool(abs(to_first[0] - to_second[0]) <= margin))
    return held


def _trials(n_trials: int, rng: np.random.Generator) -> Floats:
    signal = rng.standard_normal((n_trials, 1, _N_CHANNELS, _SAMPLES_PER_TRIAL))
    return signal @ signal.mT / _SAMPLES_PER_TRIAL


def _share(n_held: int, n_runs: int) -> Estimate:
    interval = binomtest(n_held, n_runs).proportion_ci(method="wilson")
    return Estimate(n_held / n_runs, float(interval.low), float(interval.high))
