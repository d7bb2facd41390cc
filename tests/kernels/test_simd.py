import math

import numpy as np
import pytest

from baseline_rt.kernels.jit import kernel
from baseline_rt.kernels.simd import WIDTH, dot, load_clipped, store_clipped


@kernel
def log_and_exp(values, logs, exps):
    for first in range(0, len(values), WIDTH):
        store_clipped(logs, (first,), math.log(load_clipped(values, (first,))))
        store_clipped(exps, (first,), math.exp(load_clipped(logs, (first,))))


@kernel
def dot_between(first, second, start, stop):
    return dot(first, second, start, stop)


def test_log_and_exp_are_numpys_and_stay_within_their_rows():
    values = np.concatenate([np.geomspace(1e-300, 1e300, 5001), np.linspace(0.5, 2, 5002)])
    logs, exps = np.full((2, len(values) + WIDTH), -1.0)
    log_and_exp(values, logs[:-WIDTH], exps[:-WIDTH])
    np.testing.assert_allclose(logs[:-WIDTH], np.log(values), rtol=1e-15, atol=1e-16)
    np.testing.assert_allclose(exps[:-WIDTH], np.exp(logs[:-WIDTH]), rtol=1e-13)
    assert (logs[-WIDTH:] == -1).all()
    assert (exps[-WIDTH:] == -1).all()


def test_nan_stays_nan():
    values, logs, exps = np.array([[np.nan], [0.0], [0.0]])
    log_and_exp(values, logs, exps)
    assert np.isnan([logs, exps]).all()


def test_a_dot_product_reads_only_its_range():
    for start, stop in np.transpose(np.triu_indices(3 * WIDTH)):
        rows = np.full((2, 3 * WIDTH), np.nan)
        rows[:, start:stop] = np.random.default_rng(stop).normal(size=(2, stop - start))
        expected = rows[0, start:stop] @ rows[1, start:stop]
        assert dot_between(*rows, start, stop) == pytest.approx(expected)
