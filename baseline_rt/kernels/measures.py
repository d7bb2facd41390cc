"""What quality and drift are judged on: levels in dB for each electrode, before re-referencing.

They use the five classic bands whatever bands the user chose, so that one model serves all.
"""

import math
from typing import NamedTuple

from baseline_rt.arrays import Floats, Ints
from baseline_rt.kernels.filters import KINK_POWER, LARGEST_KINK, MAINS_POWER, POWER, Filters
from baseline_rt.kernels.jit import subkernel
from baseline_rt.kernels.welch import (
    POWER_FLOOR_UV2,
    Bands,
    add_segment,
    cross_power,
    decibels,
    window_decibels,
)

# Columns of a piece and of a window. Hiss is the power of the notched signal's kinks, which
# stresses what lies above the passband.
DELTA, THETA, ALPHA, BETA, GAMMA, HISS, HUM = range(7)
N_BANDS, N_LEVELS = 5, 7
# A window also has its largest kink over its usual one, and its loudest hop over its usual one.
# The last column is no level: it is the share of the window that a fault has touched.
CREST, BURST, TOUCHED = 7, 8, 9
N_MEASURES = 10


class Measures(NamedTuple):
    """Levels of the window, and of the piece: the window's newest segment."""

    bands: Bands
    taper: Floats  # (window_hops,): each hop's share of a window's power, newest first
    piece_hops: int
    traits: Floats  # ring (window_hops, n_channels, 4)
    faults: Ints  # ring (window_hops, n_channels)
    window: Floats  # (n_channels, N_MEASURES)
    window_faults: Ints  # (n_channels,)


@subkernel
def measure_window(measures: Measures, filters: Filters, segment: Floats, hop_index: int) -> None:
    """Take in one hop, and update `window` and `window_faults`."""
    add_segment(measures.bands, segment, hop_index)
    window_decibels(measures.bands, hop_index, measures.window)
    traits, depth = measures.traits, len(measures.taper)
    newest = hop_index % depth
    for channel in range(len(segment)):
        for trait in range(traits.shape[2]):
            traits[newest, channel, trait] = filters.traits[trait, channel]
        measures.faults[newest, channel] = filters.faults[channel]
        hiss = hum = power = largest_kink = largest_power = POWER_FLOOR_UV2
        faults, touched = 0, 0.0
        for age in range(depth):
            slot = newest - age  # a negative index wraps round the ring
            hiss += measures.taper[age] * traits[slot, channel, KINK_POWER]
            hum += measures.taper[age] * traits[slot, channel, MAINS_POWER]
            power += traits[slot, channel, POWER] / depth
            largest_kink = max(largest_kink, traits[slot, channel, LARGEST_KINK])
            largest_power = max(largest_power, traits[slot, channel, POWER])
            faults |= measures.faults[slot, channel]
            touched += measures.taper[age] * (measures.faults[slot, channel] != 0)
        measures.window[channel, HISS] = decibels(hiss)
        measures.window[channel, HUM] = decibels(hum)
        measures.window[channel, CREST] = decibels(largest_kink / hiss)
        measures.window[channel, BURST] = decibels(largest_power / power)
        measures.window[channel, TOUCHED] = touched
        measures.window_faults[channel] = faults


@subkernel
def measure_piece(measures: Measures, channel: int, hop_index: int, out: Floats) -> int:
    """Write one channel's newest levels into `out` `(N_LEVELS,)`, and return its faults."""
    powers = measures.bands.powers[hop_index % len(measures.bands.powers)]
    for band in range(N_BANDS):
        out[band] = decibels(powers[channel, band])
    newest = hop_index % len(measures.taper)
    hiss = hum = 0.0
    faults = 0
    for age in range(measures.piece_hops):
        hiss += measures.traits[newest - age, channel, KINK_POWER]
        hum += measures.traits[newest - age, channel, MAINS_POWER]
        faults |= measures.faults[newest - age, channel]
    out[HISS] = decibels(hiss / measures.piece_hops)
    out[HUM] = decibels(hum / measures.piece_hops)
    return faults


@subkernel
def track_correlations(
    measures: Measures, segment: Floats, hop_index: int, rate: float, correlations: Floats
) -> None:
    """Move `correlations` towards the piece's, in beta and gamma, which blinks and alpha spare."""
    start_bin, stop_bin = measures.bands.bins[BETA, 0], measures.bands.bins[GAMMA, 1]
    powers = measures.bands.powers[hop_index % len(measures.bands.powers)]
    for row in range(len(segment)):
        row_power = powers[row, BETA] + powers[row, GAMMA]
        for column in range(row):
            scale = math.sqrt(row_power * (powers[column, BETA] + powers[column, GAMMA]))
            latest = cross_power(segment, row, column, start_bin, stop_bin) / (scale + 1e-6)
            correlations[row, column] += rate * (min(latest, 1.0) - correlations[row, column])
            correlations[column, row] = correlations[row, column]
