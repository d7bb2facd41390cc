"""What quality and drift are judged on: levels in dB for each electrode, before re-referencing.

They use the five classic bands whatever bands the user chose, so that one model serves all.
"""

import math
from typing import NamedTuple

from baseline_rt.arrays import Floats, Ints
from baseline_rt.kernels.filters import DIFF2_POWER, LARGEST_DIFF2, MAINS_POWER, POWER, Filters
from baseline_rt.kernels.jit import subkernel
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
    traits: Floats  # ring (window_hops, n_channels, 4)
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
    traits, depth = measures.traits, len(measures.taper)
    newest = hop_index % depth
    for channel in range(len(segment)):
        for trait in range(traits.shape[2]):
            traits[newest, channel, trait] = filters.traits[trait, channel]
        measures.faults[newest, channel] = filters.faults[channel]
        high_frequency = line_noise = power = largest_diff2 = largest_power = POWER_FLOOR_UV2
        faults, touched = 0, 0.0
        for age in range(depth):
            slot = newest - age  # a negative index wraps round the ring
            high_frequency += measures.taper[age] * traits[slot, channel, DIFF2_POWER]
            line_noise += measures.taper[age] * traits[slot, channel, MAINS_POWER]
            power += traits[slot, channel, POWER] / depth
            largest_diff2 = max(largest_diff2, traits[slot, channel, LARGEST_DIFF2])
            largest_power = max(largest_power, traits[slot, channel, POWER])
            faults |= measures.faults[slot, channel]
            touched += measures.taper[age] * (measures.faults[slot, channel] != 0)
        measures.window[channel, HIGH_FREQUENCY] = decibels(high_frequency)
        measures.window[channel, LINE_NOISE] = decibels(line_noise)
        measures.window[channel, CREST] = decibels(largest_diff2 / high_frequency)
        measures.window[channel, TOTAL] = decibels(power)
        measures.window[channel, BURST] = decibels(largest_power / power)
        measures.window[channel, TOUCHED] = touched
        measures.window_faults[channel] = faults


@subkernel
def measure_segment(measures: WindowStats, channel: int, hop_index: int, out: Floats) -> int:
    """Write one channel's newest levels into `out` `(N_LEVELS,)`, and return its faults."""
    powers = measures.bands.powers[hop_index % len(measures.bands.powers)]
    for band in range(N_BANDS):
        out[band] = decibels(powers[channel, band])
    newest = hop_index % len(measures.taper)
    high_frequency = line_noise = 0.0
    faults = 0
    for age in range(measures.segment_hops):
        high_frequency += measures.traits[newest - age, channel, DIFF2_POWER]
        line_noise += measures.traits[newest - age, channel, MAINS_POWER]
        faults |= measures.faults[newest - age, channel]
    out[HIGH_FREQUENCY] = decibels(high_frequency / measures.segment_hops)
    out[LINE_NOISE] = decibels(line_noise / measures.segment_hops)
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
