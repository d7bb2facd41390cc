"""What quality and drift are judged on: levels in dB for each electrode, before re-referencing.

They use the five classic bands whatever bands the user chose, so that one model serves all.
"""

import math
from typing import NamedTuple

from baseline_rt.arrays import Floats, Ints
from baseline_rt.kernels.filters import DIFF2_POWER, LARGEST_DIFF2, MAINS_POWER, POWER, Filters
from baseline_rt.kernels.jit import subkernel
from baseline_rt.kernels.rings import earlier
from baseline_rt.kernels.simd import (
    WIDTH,
    lane_numbers,
    load,
    load_clipped,
    splat,
    store,
    store_clipped,
    store_column,
    where,
)
from baseline_rt.kernels.welch import (
    POWER_FLOOR_UV2,
    Bands,
    add_segment,
    cross_power,
    decibels,
    window_decibels,
)

# Columns of a segment and of a window. HIGH_FREQUENCY is the power of the notched signal's second
# difference, which stresses what lies above the passband.
DELTA, THETA, ALPHA, BETA, GAMMA, HIGH_FREQUENCY, LINE_NOISE = range(7)
N_BANDS, N_LEVELS = 5, 7
# A window also has the peak-to-mean ratio of that second difference, and of its hops' power.
# Then come the share of the window that a fault has touched, and the whole passband's level.
CREST, BURST, TOUCHED, TOTAL = 7, 8, 9, 10
# Last, for each level but the line's, how far its recent mean lies over its noise floor.
SPREAD = 11
N_MEASURES = 17


class WindowStats(NamedTuple):
    """Levels of the window, and of its newest segment."""

    bands: Bands
    taper: Floats  # (window_hops,): each hop's share of a window's power, newest first
    segment_hops: int
    traits: Floats  # ring (window_hops, 4, n_lanes)
    faults: Ints  # ring (window_hops, n_channels)
    window: Floats  # (n_channels, N_MEASURES)
    window_faults: Ints  # (n_channels,)


@subkernel
def measure_window(
    measures: WindowStats, filters: Filters, segment: Floats, hop_index: int
) -> None:
    """Take in one hop, and update `window` and `window_faults`."""
    add_segment(measures.bands, segment, hop_index)
    window_decibels(measures.bands, hop_index, measures.window)
    depth, n_channels = measures.faults.shape
    newest = hop_index % depth
    for lane in range(0, n_channels, WIDTH):
        for trait in range(measures.traits.shape[1]):
            store(measures.traits, (newest, trait, lane), load(filters.traits, (trait, lane)))
        _measure_traits(measures, newest, lane)
    for channel in range(n_channels):
        measures.faults[newest, channel] = filters.faults[channel]
        faults, touched = 0, 0.0
        for slot in range(depth):
            faults |= measures.faults[slot, channel]
        for age in range(depth if faults else 0):
            is_faulty = measures.faults[earlier(newest, age, depth), channel] != 0
            touched += measures.taper[age] * is_faulty
        measures.window[channel, TOUCHED], measures.window_faults[channel] = touched, faults


@subkernel
def _measure_traits(measures: WindowStats, newest: int, lane: int) -> None:
    window, depth = measures.window, len(measures.taper)
    high_frequency = line_noise = power = largest_diff2 = largest_power = splat(POWER_FLOOR_UV2)
    for age in range(depth):
        traits = measures.traits[earlier(newest, age, depth)]
        high_frequency += measures.taper[age] * load(traits, (DIFF2_POWER, lane))
        line_noise += measures.taper[age] * load(traits, (MAINS_POWER, lane))
        power += load(traits, (POWER, lane)) / depth
        largest_diff2 = max(largest_diff2, load(traits, (LARGEST_DIFF2, lane)))
        largest_power = max(largest_power, load(traits, (POWER, lane)))
    store_column(window, lane, HIGH_FREQUENCY, decibels(high_frequency))
    store_column(window, lane, LINE_NOISE, decibels(line_noise))
    store_column(window, lane, CREST, decibels(largest_diff2 / high_frequency))
    store_column(window, lane, TOTAL, decibels(power))
    store_column(window, lane, BURST, decibels(largest_power / power))


@subkernel
def measure_segment(measures: WindowStats, channel: int, hop_index: int, out: Floats) -> int:
    """Write one channel's newest levels into `out` `(N_LEVELS,)`, and return its faults."""
    powers, depth = measures.bands.powers, len(measures.taper)
    high_frequency = line_noise = 0.0
    faults = 0
    for age in range(measures.segment_hops):
        slot = earlier(hop_index % depth, age, depth)
        high_frequency += measures.traits[slot, DIFF2_POWER, channel] / measures.segment_hops
        line_noise += measures.traits[slot, MAINS_POWER, channel] / measures.segment_hops
        faults |= measures.faults[slot, channel]
    levels = load_clipped(powers, (hop_index % len(powers), channel, 0))
    levels = where(lane_numbers(0) == HIGH_FREQUENCY, high_frequency, levels)
    levels = where(lane_numbers(0) == LINE_NOISE, line_noise, levels)
    store_clipped(out, (0,), decibels(levels))
    return faults


@subkernel
def track_correlations(
    measures: WindowStats,
    segment: Floats,
    hop_index: int,
    averages: tuple[tuple[float, Floats], ...],
) -> None:
    """Update running correlations, each at its rate, in beta and gamma, which blinks spare."""
    start_bin, stop_bin = measures.bands.bins[BETA, 0], measures.bands.bins[GAMMA, 1]
    powers = measures.bands.powers[hop_index % len(measures.bands.powers)]
    for row in range(len(segment)):
        row_power = powers[row, BETA] + powers[row, GAMMA]
        for column in range(row):
            scale = math.sqrt(row_power * (powers[column, BETA] + powers[column, GAMMA]))
            latest = cross_power(segment, row, column, start_bin, stop_bin) / (scale + 1e-6)
            for rate, correlations in averages:
                correlations[row, column] += rate * (min(latest, 1.0) - correlations[row, column])
                correlations[column, row] = correlations[row, column]
