import copy

import numpy as np
import pytest

from baseline_rt import Engine
from baseline_rt.kernels.binding import bind
from baseline_rt.kernels.whitening import Schedule, Whitening, whiten_and_learn


def read_only(array):
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    "whitener",
    [np.eye(3, order="F"), np.eye(6)[::2, ::2], np.eye(3, dtype="i4"), read_only(np.eye(3))],
)
def test_compiled_code_is_never_bound_to_an_array_of_another_layout(whitener):
    row, weights, aligned, learned_s, mean = np.ones((5, 3))
    matrices = np.eye(3), np.eye(3), np.ones((2, 3))
    state = Whitening(row, weights, aligned, Schedule(1.0, 1.0), learned_s, mean, *matrices)
    bind(whiten_and_learn, state)
    with pytest.raises(TypeError, match="C-ordered, writable arrays"):
        bind(whiten_and_learn, state._replace(whitener=whitener))


def test_a_copy_cannot_come_to_share_its_originals_arrays():
    with pytest.raises(TypeError, match="snapshot"):
        copy.deepcopy(Engine(["Cz"], 256))
