import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyriemann.geometry.distance import distance_riemann
from sklearn.covariance import shrunk_covariance

from baseline_rt import screen
from baseline_rt.errors import InvalidInputError, LimitError
from baseline_rt.screening.resampling import simultaneous_margins
from baseline_rt.studies.coverage import simulate_coverage
from tests.studies.synthetic import covariances

TARGET = covariances(0)


def test_a_far_source_is_dropped_with_its_evidence():
    sources = {"far": covariances(1, 3), "near": covariances(2), "also near": covariances(3)}
    result = screen(sources, TARGET)
    assert (result.kept, result.excluded) == (["near", "also near"], ["far"])
    far = result.bounds["far"]
    assert result.smallest_upper < far.lower < far.discrepancy < far.upper
    assert 0 < far.excess_lower < far.discrepancy - result.bounds[far.rival].discrepancy
    assert far.rival in far.reason


def test_the_discrepancy_is_pyriemanns_between_shrunk_means():
    source = covariances(1, 2)
    means = [shrunk_covariance(trials.mean(axis=0), 0.1) for trials in (source, TARGET)]
    expected = distance_riemann(*means, squared=True)
    assert screen({"a": source}, TARGET).bounds["a"].discrepancy == pytest.approx(expected)
    in_bands = screen({"a": np.stack([source] * 2, axis=1)}, np.stack([TARGET] * 2, axis=1))
    assert in_bands.bounds["a"].discrepancy == pytest.approx(2 * expected)


def test_a_difference_excludes_where_separate_bounds_overlap():
    sources = {"a": covariances(1, 2, 2000), "b": covariances(2, 2.1, 2000)}
    result = screen(sources, covariances(0, n_trials=15))
    assert result.bounds["b"].lower < result.smallest_upper
    assert result.kept == ["a"]


def test_margins_match_their_definition():
    table = np.random.default_rng(0).normal(size=(4, 500)) * [[1], [2], [3], [4]]
    pairs = [(i, j) for i in range(4) for j in range(i)]
    margins = simultaneous_margins(table, 0.975)
    for family, found in (
        (table, margins.discrepancies),
        (
            np.array([table[i] - table[j] for i, j in pairs]),
            [margins.differences[p] for p in pairs],
        ),
    ):
        errors = family[:, 1:].std(axis=1, ddof=1)
        largest = np.max(np.abs(family[:, 1:] - family[:, :1]).T / errors, axis=1)
        assert found == pytest.approx(np.quantile(largest, 0.975) * errors)


@given(st.lists(st.floats(0.1, 10), min_size=1, max_size=6), st.sampled_from([1e-12, 1e6]))
def test_the_nearest_survives_in_any_unit(powers, unit):
    sources = {str(n): covariances(n + 1, power) for n, power in enumerate(powers)}
    result = screen(sources, TARGET)
    assert min(sources, key=lambda name: result.bounds[name].discrepancy) in result.kept
    assert screen({k: unit * v for k, v in sources.items()}, unit * TARGET).kept == result.kept


def test_a_seed_repeats_and_confidence_widens():
    sources = {"a": covariances(1, 2), "b": covariances(2, 2)}
    assert screen(sources, TARGET, seed=1) == screen(sources, TARGET, seed=1)
    assert screen(sources, TARGET, seed=1) != screen(sources, TARGET, seed=2)
    assert (
        screen(sources, TARGET, 0.99).smallest_upper > screen(sources, TARGET, 0.8).smallest_upper
    )


def test_blocks_undo_the_false_precision_of_overlapping_windows():
    source = covariances(1, 2)

    def width(repeats, block):
        repeated = [trials.repeat(repeats, axis=0) for trials in (source, TARGET)]
        bounds = screen({"a": repeated[0]}, repeated[1], block=block).bounds["a"]
        return bounds.upper - bounds.lower

    assert width(4, block=1) == pytest.approx(width(1, block=1) / 2, rel=0.2)
    assert width(4, block=12) == pytest.approx(width(1, block=1), rel=0.25)


def test_ties_without_any_variation_are_all_kept():
    constant = np.array([np.eye(3)] * 10)
    assert screen({"up": 3 * constant, "down": constant / 3}, constant).kept == ["up", "down"]


def test_only_the_shared_target_covers():
    coverage = simulate_coverage(150)
    assert coverage["opposite_sides"].shared.high > 0.94
    assert coverage["opposite_sides"].separate.high < 0.93
    assert coverage["same_side"].separate.value > 0.99


def spoiled(value, index=(7, 0, 1)):
    trials = covariances(1)
    trials[index] = value
    return trials


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (spoiled(np.nan), "trial 7 of source 'a' holds NaN"),
        (spoiled(np.inf), "trial 7 of source 'a' holds NaN"),
        (spoiled(9), "not symmetric"),
        (spoiled(0, 7), "no power"),
        (np.array([[[1, 5, 0], [5, 1, 0], [0, 0, 1]]] * 9), "negative eigenvalues"),
        (covariances(1, n_channels=4), "same channels"),
        (covariances(1, n_trials=1), "at least 2 trials"),
        (np.ones((9, 3, 100)), "shape"),
        (covariances(1) + 0j, "real numbers"),
        ("day1.npz", "real numbers"),
    ],
)
def test_a_bad_source_is_named(source, message):
    with pytest.raises(InvalidInputError, match=message):
        screen({"a": source}, TARGET)


@pytest.mark.parametrize(
    "options", [{"confidence": 95}, {"confidence": np.nan}, {"seed": -1}, {"n_replicates": 5}]
)
def test_a_bad_option_is_named(options):
    with pytest.raises(InvalidInputError, match=next(iter(options))):
        screen({"a": TARGET}, TARGET, **options)


def test_too_few_and_too_many_sources_are_refused():
    with pytest.raises(InvalidInputError, match="at least one"):
        screen({}, TARGET)
    with pytest.raises(LimitError):
        screen(dict.fromkeys(map(str, range(2001)), TARGET), TARGET)


def test_live_screening_loads_no_heavy_library():
    code = (
        "import sys, numpy, baseline_rt.screening.history, baseline_rt;"
        "trials = [numpy.eye(2)] * 3; baseline_rt.screen({'a': trials}, trials);"
        "print(sorted({'pyriemann', 'sklearn', 'matplotlib', 'polars'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
