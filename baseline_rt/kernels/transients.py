"""Measures blinks, pops and other brief, slow deflections.

The notched signal is whitened by two first-order high-passes, which do not ring as the features'
filter does. Its mean over 0.1 s cancels alpha and all that is faster, and leaves the deflection.
That is given in units of the channel's own usual peak, so it needs no knowledge of the montage.
"""

import math
from typing import NamedTuple

import numpy as np

from baseline_rt.arrays import Floats, Ints
from baseline_rt.kernels.filters import Filters
from baseline_rt.kernels.jit import subkernel
from baseline_rt.kernels.simd import WIDTH, Lanes, aligned_zeros, load, padded, splat, store

# The first corner flattens EEG's 1/f spectrum, and the second removes an amplifier's drift.
WHITENING_CORNERS_HZ = (3.0, 0.25)
MEAN_S = 0.1

# The usual peak is the lower quartile of each quarter second's, tracked in steps of so many nepers.
_PERIOD_S, _QUANTILE, _STEP = 0.25, 0.25, 0.08
_MIN_USUAL_UV = 2.5
# Peaks that stay within this share of each other for so long are a rhythm, and usual at once.
_STEADY_SHARE, _STEADY_PERIODS = 0.75, 6

# Rows of `Transients.registers`.
_INPUT, _FIRST_STAGE, _SECOND_STAGE, _SUM, _PEAK, _USUAL = range(6)
_RUN, _RUN_LOWEST, _RUN_HIGHEST = range(6, 9)


class Transients(NamedTuple):
    """All but the counts have a channel in each lane."""

    first_pole: float
    second_pole: float
    mean_samples: int
    period: int
    counts: Ints  # (1,): samples so far
    registers: Floats  # (9, n_lanes)
    whitened: Floats  # ring (n_blocks * block, n_lanes)
    largest: Floats  # (1, n_lanes): the newest block's largest deflection, in usual peaks


def whitening_poles(rate_hz: float) -> tuple[float, float]:
    """Each stage is (1 - 1/z) / (1 - pole/z), scaled to a gain of 1 at half the rate."""
    first, second = (math.exp(-2 * math.pi * hz / rate_hz) for hz in WHITENING_CORNERS_HZ)
    return first, second


def new_transients(rate_hz: float, n_channels: int, block: int, n_blocks: int) -> Transients:
    """A detector at rest that keeps `n_blocks` of whitened signal, more than `MEAN_S` in all."""
    n_lanes = padded(n_channels)
    registers = aligned_zeros(9, n_lanes)
    registers[_USUAL] = np.inf
    return Transients(
        *whitening_poles(rate_hz),
        mean_samples=round(MEAN_S * rate_hz),
        period=round(_PERIOD_S * rate_hz),
        counts=np.zeros(1, np.int64),
        registers=registers,
        whitened=aligned_zeros(n_blocks * block, n_lanes),
        largest=aligned_zeros(1, n_lanes),
    )


@subkernel
def usual_peak_uv(state: Transients, channel: int) -> float:
    """The unit of a channel's deflections."""
    return float(state.registers[_USUAL, channel])


@subkernel
def deflection_unit(state: Transients, lane: int) -> Lanes:
    """What turns a sum of `mean_samples` whitened samples into a deflection."""
    return 1 / (state.mean_samples * load(state.registers, (_USUAL, lane)))


@subkernel
def find_transients(state: Transients, filters: Filters) -> int:
    """Take in the filters' newest block, and return the row of `whitened` at which it starts."""
    notched, n_channels, n_before = filters.notched, len(filters.faults), state.counts[0]
    first_row = n_before % len(state.whitened)
    for lane in range(0, n_channels, WIDTH):
        store(state.largest, (0, lane), splat(0.0))
    start = 0
    while start < len(notched):
        n_periods, phase = divmod(n_before + start, state.period)
        stop = min(start + state.period - phase, len(notched))
        for lane in range(0, n_channels, WIDTH):
            _measure(state, notched, (start, stop, first_row), lane)
        if phase + stop - start == state.period:
            for channel in range(n_channels):
                if n_periods and not filters.faults[channel]:
                    _track_usual_peak(state.registers, channel, n_periods + 1)
                state.registers[_PEAK, channel] = 0.0
        start = stop
    state.counts[0] = n_before + len(notched)
    return int(first_row)


@subkernel
def _measure(state: Transients, notched: Floats, rows: tuple[int, int, int], lane: int) -> None:
    start, stop, first_row = rows
    registers, whitened = state.registers, state.whitened
    first_pole, second_pole = state.first_pole, state.second_pole
    gain = (1 + first_pole) * (1 + second_pole) / 4
    previous, total = load(registers, (_INPUT, lane)), load(registers, (_SUM, lane))
    # A dead channel would decay into denormal numbers, which are slow.
    first = load(registers, (_FIRST_STAGE, lane)) + 1e-30
    second = load(registers, (_SECOND_STAGE, lane))
    peak = splat(0.0)
    for index in range(start, stop):
        value, row = load(notched, (index, lane)), first_row + index
        stage = gain * (value - previous) + first_pole * first
        previous, first, second = value, stage, (stage - first) + second_pole * second
        oldest = row - state.mean_samples
        total += second - load(whitened, (oldest + len(whitened) * (oldest < 0), lane))
        store(whitened, (row, lane), second)
        peak = max(peak, math.copysign(total, 1.0))
    store(registers, (_INPUT, lane), previous)
    store(registers, (_FIRST_STAGE, lane), first)
    store(registers, (_SECOND_STAGE, lane), second)
    store(registers, (_SUM, lane), total)
    store(registers, (_PEAK, lane), max(load(registers, (_PEAK, lane)), peak / state.mean_samples))
    largest = peak * deflection_unit(state, lane)
    store(state.largest, (0, lane), max(load(state.largest, (0, lane)), largest))


@subkernel
def _track_usual_peak(registers: Floats, channel: int, n_periods: int) -> None:
    peak, usual = registers[_PEAK, channel], registers[_USUAL, channel]
    step = max(_STEP, 2 / n_periods)
    lowest = min(registers[_RUN_LOWEST, channel], peak)
    highest, run = max(registers[_RUN_HIGHEST, channel], peak), registers[_RUN, channel] + 1
    if lowest < _STEADY_SHARE * highest:
        lowest, highest, run = peak, peak, 1.0
    if usual == np.inf or (run >= _STEADY_PERIODS and lowest > 2 * usual):
        usual = lowest
    elif peak < usual / 4:
        usual /= 1.3  # an electrode that has just been seated
    elif peak < usual:
        usual /= 1 + step * (1 - _QUANTILE)
    else:
        usual *= 1 + step * _QUANTILE
    registers[_RUN_LOWEST, channel], registers[_RUN_HIGHEST, channel] = lowest, highest
    registers[_RUN, channel], registers[_USUAL, channel] = run, max(usual, _MIN_USUAL_UV)
