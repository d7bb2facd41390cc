"""MNE-RT's real-time corrections, each over a range of settings.

Both get more than they would have live: ORICA the true topography of the blink, and LMS, as one
choice of reference, the low-passed mean of the channels that show it.
"""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any, TypeAlias

import numpy as np
from scipy import signal

from baseline_rt.arrays import Floats
from baseline_rt.engine.features.spectra import Framing
from baseline_rt.errors import InvalidInputError

Corrector: TypeAlias = Callable[[Floats, Framing, Floats, list[int]], Floats]
"""Takes filtered samples, their framing, the blink's topography and its main channels."""


def load_correctors() -> dict[str, dict[str, Corrector]]:
    """Each peer's variants by name."""
    try:
        tools = import_module("mne_rt.tools")
    except ImportError as error:
        raise InvalidInputError(
            f"The peers need MNE-RT ({error}). Run: pip install mne-rt"
        ) from None
    return {
        "MNE-RT ORICA": {
            f"rate {rate:g}, threshold {threshold:g}": partial(_orica, tools, rate, threshold)
            for rate in (0.1, 0.01, 0.001)
            for threshold in (0.4, 0.7)
        },
        "MNE-RT LMS": {
            f"step {step:g}, {reference} reference": partial(_lms, tools, step, reference)
            for step in (1e-6, 3e-6, 1e-5)
            for reference in ("electrode", "virtual")
        },
    }


def _orica(
    tools: Any,
    rate: float,
    threshold: float,
    filtered: Floats,
    framing: Framing,
    topography: Floats,
    _: list[int],
) -> Floats:
    if filtered.shape[1] < 3:
        return filtered  # a correlation of topographies needs three channels
    # With its default forgetting factor of 1, the whitening never learns.
    orica = tools.ORICA(filtered.shape[1], learning_rate=rate, forgetfac=0.99, random_state=0)
    hops = np.split(filtered, range(framing.hop, len(filtered), framing.hop))
    return np.vstack([orica.update_and_denoise(hop.T, topography, threshold).T for hop in hops])


def _lms(
    tools: Any,
    step: float,
    reference: str,
    filtered: Floats,
    framing: Framing,
    topography: Floats,
    channels: list[int],
) -> Floats:
    others = [channel for channel in range(len(topography)) if channel not in channels]
    if reference == "electrode" and others:
        blink = filtered[:, max(others, key=lambda channel: abs(topography[channel]))]
    else:
        sections = signal.butter(2, 10, fs=framing.rate_hz, output="sos")
        blink = signal.sosfilt(sections, filtered[:, channels].mean(axis=1))
    lms = tools.AdaptiveLMSFilter(ref_ch_idx=0, mu=step)
    return np.asarray(lms.transform(np.vstack([blink, filtered.T]))[1:].T)
