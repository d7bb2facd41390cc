"""Loads the kernels ahead of the first stream, so that no frame waits for the compiler."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from baseline_rt.engine.engine import Engine
from baseline_rt.kernels.bootstrap import load_bootstrap_kernels
from baseline_rt.kernels.jit import CACHE_FOLDER
from baseline_rt.settings import MIN_CALIBRATION_S

_RATE_HZ = 128


def warm_up(on_compile: Callable[[], None] | None = None) -> None:
    """Run every kernel of a live stream once, calling `on_compile` first if none is cached."""
    receipt = CACHE_FOLDER / "complete"
    if on_compile and not receipt.exists():
        on_compile()
    noise_uv = np.random.default_rng(0).normal(0, 10, (int(MIN_CALIBRATION_S) * _RATE_HZ, 2))
    engine = Engine(["left", "right"], _RATE_HZ)
    engine.calibrate(MIN_CALIBRATION_S)
    engine.push(noise_uv)
    engine.reconfigure(alignment="riemann")
    engine.push(noise_uv[:_RATE_HZ])
    load_bootstrap_kernels()
    # A read-only home costs only the notice: numba then caches beside the package.
    with suppress(OSError):
        receipt.touch()
