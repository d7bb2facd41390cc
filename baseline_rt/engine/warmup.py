"""Loads the kernels ahead of the first stream, so that no frame waits for the compiler."""

from collections.abc import Callable

import numpy as np

from baseline_rt.engine.engine import Engine
from baseline_rt.kernels.bootstrap import load_bootstrap_kernels
from baseline_rt.kernels.jit import NotCachedError, from_cache_only
from baseline_rt.settings import MIN_CALIBRATION_S

_RATE_HZ = 128


def warm_up(on_compile: Callable[[], None] | None = None) -> None:
    """Run every kernel of a live stream once, calling `on_compile` first if one is not cached."""
    try:
        with from_cache_only():
            _run_kernels()
    except NotCachedError:
        if on_compile:
            on_compile()
        _run_kernels()


def _run_kernels() -> None:
    white_uv = np.random.default_rng(0).normal(0, 5, (int(MIN_CALIBRATION_S) * _RATE_HZ, 2))
    # White noise would not be learned, so it is given a spectrum that falls as EEG's does.
    noise_uv = white_uv + 0.2 * white_uv.cumsum(axis=0)
    engine = Engine(["left", "right"], _RATE_HZ)
    engine.calibrate(MIN_CALIBRATION_S)
    engine.push(noise_uv)
    engine.reconfigure(alignment="riemann", feedback={}, epochs={})
    engine.push(noise_uv[:_RATE_HZ])
    load_bootstrap_kernels()
