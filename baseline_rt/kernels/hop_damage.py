"""How far one hop, as it came, lies over each channel's noise floor."""

import math
from typing import NamedTuple

import numpy as np

from baseline_rt.arrays import Floats, Ints
from baseline_rt.kernels import faults
from baseline_rt.kernels.filters import DIFF2_POWER, MAX_SAMPLE_UV, POWER
from baseline_rt.kernels.jit import kernel, subkernel
from baseline_rt.kernels.pipeline import Pipeline
from baseline_rt.kernels.window_stats import HIGH_FREQUENCY, N_BANDS

# The measures are high-frequency power, the power of the filtered signal's slope, which stresses
# beta and gamma, the squared deflection, and the passband's power. The last limit is high because
# alpha and sleep raise that power too.
_FAST, _SLOPE, _SLOW, _WHOLE = range(4)
N_HOP_MEASURES = 4
_LIMITS = 10 ** (np.array([7.0, 9.0, 13.0, 15.0]) / 10)
# So much of the hop before is only its filter's ringing.
_RINGING = 10 ** (np.array([-13.0, -10.0, -10.0, -4.0]) / 10)
# A deflection on three channels in four counts for more.
_SHARED_GAIN, _MIN_SHARING_CHANNELS = 10**0.4, 3
_HARMFUL_MAINS = faults.MAINS | faults.POOR_CONTACT


class HopDamage(NamedTuple):
    """A pipeline, and the verdicts on its newest hop."""

    pipeline: Pipeline
    slope_gains: Floats  # (N_BANDS,): how much of each band's power is in the slope
    levels: Floats  # (n_channels, N_HOP_MEASURES)
    excess: Floats  # like `levels`: over their limits
    filtered: Floats  # (hop, n_channels), NaN where lost
    excess_db: Floats  # (n_channels,): that of the worst measure
    is_fast: Ints  # (n_channels,): whether a measure of fast activity outweighs the deflection
    faults: Ints  # (n_channels,): bits of `faults` that need no weighing


@kernel
def judge_hop(state: HopDamage) -> None:
    """Fill in the verdicts on the hop that the pipeline has just processed."""
    excess = state.excess
    for channel in range(len(excess)):
        state.faults[channel] = _copy_signal(state, channel)
        for measure, level in enumerate(_measure(state, channel)):
            fresh = level - _RINGING[measure] * state.levels[channel, measure]
            excess[channel, measure] = fresh / _LIMITS[measure]
            state.levels[channel, measure] = level
    shared = _lower_quartile(excess, _SLOW)
    for channel in range(len(excess)):
        slow, fast = excess[channel, _SLOW], max(excess[channel, _FAST], excess[channel, _SLOPE])
        if len(excess) >= _MIN_SHARING_CHANNELS:
            slow = max(slow, _SHARED_GAIN * min(slow, shared))
        worst = max(max(slow, fast), max(excess[channel, _WHOLE], 1e-6))
        state.excess_db[channel], state.is_fast[channel] = 10 * math.log10(worst), fast > slow


@subkernel
def _copy_signal(state: HopDamage, channel: int) -> int:
    """Returns the channel's faults."""
    pipeline = state.pipeline
    known = pipeline.filters.faults[channel] | pipeline.guidance.lasting_faults[channel]
    for index in range(len(state.filtered)):
        is_there = abs(pipeline.raw_uv[index, channel]) < MAX_SAMPLE_UV
        value = pipeline.filters.filtered[index, channel]
        state.filtered[index, channel] = value if is_there else np.nan
        known |= 0 if is_there else faults.MISSING
    is_humming = pipeline.quality.reasons[channel] & _HARMFUL_MAINS == _HARMFUL_MAINS
    return int(known | faults.MAINS * is_humming)


@subkernel
def _measure(state: HopDamage, channel: int) -> tuple[float, float, float, float]:
    filters, usual_db = state.pipeline.filters, state.pipeline.quality.usual[channel]
    usual_slope = usual_power = slope = 0.0
    for band in range(N_BANDS):
        usual = 10 ** (usual_db[band] / 10)
        usual_slope += usual * state.slope_gains[band]
        usual_power += usual
    for index in range(1, len(filters.filtered)):
        slope += (filters.filtered[index, channel] - filters.filtered[index - 1, channel]) ** 2
    return (
        filters.traits[DIFF2_POWER, channel] / 10 ** (usual_db[HIGH_FREQUENCY] / 10),
        slope / (len(filters.filtered) - 1) / usual_slope,
        state.pipeline.repair.transients.largest[0, channel] ** 2,
        filters.traits[POWER, channel] / usual_power,
    )


@subkernel
def _lower_quartile(values: Floats, column: int) -> float:
    quartile = -np.inf
    for row in range(len(values)):
        rank = 0
        for other in range(len(values)):
            rank += values[other, column] < values[row, column]
        if rank <= (len(values) - 1) // 4:
            quartile = max(quartile, values[row, column])
    return quartile
