import math

import numpy as np
import pytest

from baseline_rt.studies.statistics import compare, estimate


def test_interval_of_a_mean_matches_normal_theory():
    values = np.random.default_rng(0).normal(5, 2, 200)
    mean = estimate(values)
    half_width = 1.96 * values.std() / math.sqrt(200)
    assert (mean.low, mean.high) == pytest.approx(
        (values.mean() - half_width, values.mean() + half_width), abs=0.02
    )


def test_unknown_values_are_left_out():
    assert estimate([1, 2, 9, np.nan], np.median).value == 2
    assert estimate([0.5, np.nan]).text() == "50.0%"
    assert estimate([]).text() == "–"


def test_nine_gains_in_nine_people_give_the_exact_p_value():
    reference = np.linspace(0.5, 0.9, 9)
    gain = compare(reference + np.linspace(0.01, 0.03, 9), reference)
    assert gain.p_value == pytest.approx(2 / 2**9)
    assert gain.difference.value == pytest.approx(0.02)
    assert (gain.n_higher, gain.n_lower) == (9, 0)


def test_equal_methods_and_one_person_prove_nothing():
    assert compare([0.6, 0.7, 0.8], [0.6, 0.7, 0.8]).p_value == 1
    assert compare([0.1 + 0.2, 0.5], [0.3, 0.5]).n_higher == 0
    assert compare([0.9], [0.6]).p_text() == "–"
