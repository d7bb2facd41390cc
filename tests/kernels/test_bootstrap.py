import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyriemann.geometry.distance import distance_riemann

from baseline_rt.kernels.bootstrap import count_draws, squared_distances


def distances(first, second):
    rows, columns = np.tril_indices(first.shape[-1])
    return squared_distances(first[:, rows, columns].T.copy(), second[:, rows, columns].T.copy())


@given(st.integers(1, 24), st.integers(1, 150), st.sampled_from([1e-12, 1, 1e8]), st.integers(0))
def test_distances_agree_with_pyriemann(size, n_pairs, unit, seed):
    rng = np.random.default_rng(seed)
    gains = np.exp(rng.normal(size=(2, n_pairs, size, 1)))
    signal = gains * rng.standard_normal((2, n_pairs, size, 3 * size))
    first, second = unit * signal @ signal.mT
    assert distances(first, second) == pytest.approx(
        distance_riemann(first, second, squared=True), rel=1e-6
    )


def test_repeated_eigenvalues_and_uncoupled_blocks_share_lanes_with_others():
    dense = np.eye(6) + 0.3
    blocks = np.kron(np.eye(3), [[2.0, 1.0], [1.0, 2.0]])
    first = np.array([np.eye(6), 2 * np.eye(6), np.diag([3.0, 1, 3, 1, 2, 2]), blocks, dense])
    expected = np.sum(np.log(np.linalg.eigvalsh(first)) ** 2, axis=1)
    assert distances(first, np.array([np.eye(6)] * 5)) == pytest.approx(expected, abs=1e-10)


def test_blocks_wrap_round_and_the_last_is_cut():
    counts = count_draws(np.array([[4, 0], [1, 1]]), 3, 5)
    assert counts.tolist() == [[1, 1, 1, 1, 1], [2, 2, 0, 0, 1], [0, 2, 2, 1, 0]]
