"""Copies out of the pipeline what a baseline is learned from."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from baseline_rt.arrays import Floats, Ints
from baseline_rt.kernels import faults
from baseline_rt.kernels.contact import Contact
from baseline_rt.kernels.jit import kernel, subkernel
from baseline_rt.kernels.noise_floor import NoiseFloor
from baseline_rt.kernels.window_stats import WindowStats


class Collection(NamedTuple):
    """Parts of a pipeline, and room for `n` of its windows and segments."""

    levels: NoiseFloor
    counts: Ints  # of which the first is the segments taken
    stats: WindowStats
    contact: Contact
    lasting_faults: Ints  # (n_channels,)
    latest_features: Floats  # (n_features,)
    latest_covariances: Floats  # (n_bands, n_channels, n_channels)
    alert_faults: int  # bits of the standing alerts' faults that count as verdicts
    features: NDArray[np.float32]  # (n, n_features)
    covariances: NDArray[np.float32]  # (n, n_bands, n_channels, n_channels)
    correlations: NDArray[np.float32]  # (n, n_channels, n_channels)
    measures: Floats  # (n, n_channels, N_MEASURES)
    faults: Ints  # (n, n_channels)
    verdicts: Ints  # (n, n_channels)
    segments: Floats  # (n_channels, n, N_LEVELS)
    loudness: Floats  # (n_channels, n)


@kernel
def collect_window(state: Collection, index: int) -> None:
    """Store the latest window and segment at an index."""
    levels = state.levels
    slot = (state.counts[0] - 1) % levels.loudness.shape[1]
    _copy(state.latest_features, state.features[index])
    _copy(state.latest_covariances, state.covariances[index])
    _copy(levels.correlations, state.correlations[index])
    _copy(state.stats.window, state.measures[index])
    for channel in range(len(state.loudness)):
        alerted = state.lasting_faults[channel] & state.alert_faults
        verdict = state.contact.verdicts[channel] & ~faults.UNSETTLED
        state.verdicts[index, channel] = verdict | alerted
        state.faults[index, channel] = state.stats.window_faults[channel]
        state.loudness[channel, index] = levels.loudness[channel, slot]
        _copy(levels.segments[channel, slot], state.segments[channel, index])


@subkernel
def _copy(source: Floats, target: Floats | NDArray[np.float32]) -> None:
    for index in range(source.size):
        target.flat[index] = source.flat[index]
