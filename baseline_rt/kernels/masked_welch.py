"""Welch spectra of a window in which some samples are tapered to zero.

A mask spreads each frequency's power to its neighbours, which does no harm where the spectrum is
flat. So the whitened signal is transformed, and each bin is then given the gain of the features'
filter over that of the whitener. Dividing by what is left of the taper restores the power.
"""

from typing import NamedTuple

from baseline_rt.arrays import Floats, Ints
from baseline_rt.kernels.jit import subkernel
from baseline_rt.kernels.simd import WIDTH, Lanes, load, splat, store
from baseline_rt.kernels.welch import Bands, Features, add_segment, update_features, window_decibels

# Bins that are transformed together: enough recurrences to hide the multipliers' latency.
BIN_GROUP = 8


class MaskedWelch(NamedTuple):
    """Tables, room to work in, and the powers that are left, not yet divided by `kept`."""

    starts: Ints  # (n_segments,): each segment's first sample within the window
    taper: Floats  # (segment length,): Hann, scaled so that its squares sum to 1
    bins: Floats  # (3, n_padded_bins): 2 cos ω, sin ω, and the gain that gives µV
    folded: Floats  # (2, length, WIDTH): the input of the even and of the odd bins
    parts: Floats  # (n_padded_bins, 2, WIDTH): real and imaginary
    segment: Floats  # (n_channels, 2 * n_bins), as in `Transform`
    kept: Floats  # (1, n_lanes): the share of the tapers' energy that the mask leaves
    features: Features
    classic: Bands
    classic_db: Floats  # (n_channels, N_BANDS)


@subkernel
def transform_window(state: MaskedWelch, whitened: Floats, mask: Floats, first_row: int) -> None:
    """Fill in `features`, `classic_db` and `kept` from two rings that hold one window each."""
    n_channels, n_segments = len(state.segment), len(state.starts)
    for lane in range(0, n_channels, WIDTH):
        store(state.kept, (0, lane), splat(0.0))
    for number in range(n_segments):
        for lane in range(0, n_channels, WIDTH):
            kept = _fold(state, whitened, mask, (first_row + state.starts[number], lane))
            store(state.kept, (0, lane), load(state.kept, (0, lane)) + kept / n_segments)
            for first_bin in range(1, state.segment.shape[1] // 2, BIN_GROUP):
                _goertzel(state, first_bin)
            for channel in range(lane, min(lane + WIDTH, n_channels)):
                for index in range(1, state.segment.shape[1] // 2):
                    state.segment[channel, 2 * index] = state.parts[index, 0, channel - lane]
                    state.segment[channel, 2 * index + 1] = state.parts[index, 1, channel - lane]
        update_features(state.features, state.segment, number)
        add_segment(state.classic, state.segment, number)
    window_decibels(state.classic, n_segments - 1, state.classic_db)


@subkernel
def _fold(state: MaskedWelch, whitened: Floats, mask: Floats, place: tuple[int, int]) -> Lanes:
    """Taper a segment, and return its kept share.

    Even bins repeat after half a segment and odd bins change sign, which halves the work. A
    segment of odd length has no halves, and `folded` is then as long as it.
    """
    first_row, lane = place
    folded, length = state.folded, state.folded.shape[1]
    row, kept = first_row % len(mask), splat(0.0)
    for index in range(len(state.taper)):
        weight = state.taper[index] * load(mask, (row, lane))
        value = weight * load(whitened, (row, lane))
        kept += weight * weight
        if index < length:
            store(folded, (0, index, 0), value)
            store(folded, (1, index, 0), value)
        else:
            early = load(folded, (0, index - length, 0))
            store(folded, (0, index - length, 0), early + value)
            store(folded, (1, index - length, 0), early - value)
        row = row + 1 if row + 1 < len(mask) else 0
    return kept


@subkernel
def _advance(value: Lanes, factor: float, sums: tuple[Lanes, Lanes]) -> tuple[Lanes, Lanes]:
    return (value - sums[1]) + factor * sums[0], sums[0]


@subkernel
def _goertzel(state: MaskedWelch, first: int) -> None:
    """Eight bins from an odd one on. Each comes with a phase of its own, the same in all lanes."""
    # The recurrences are written out so that they stay in registers.
    bins, folded = state.bins, state.folded
    f0, f1, f2, f3 = bins[0, first], bins[0, first + 1], bins[0, first + 2], bins[0, first + 3]
    f4, f5, f6, f7 = bins[0, first + 4], bins[0, first + 5], bins[0, first + 6], bins[0, first + 7]
    s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = (splat(0.0), splat(0.0))
    for index in range(folded.shape[1]):
        even, odd = load(folded, (0, index, 0)), load(folded, (1, index, 0))
        s0, s1 = _advance(odd, f0, s0), _advance(even, f1, s1)
        s2, s3 = _advance(odd, f2, s2), _advance(even, f3, s3)
        s4, s5 = _advance(odd, f4, s4), _advance(even, f5, s5)
        s6, s7 = _advance(odd, f6, s6), _advance(even, f7, s7)
    for offset, (last, before) in enumerate((s0, s1, s2, s3, s4, s5, s6, s7)):
        index = first + offset
        store(state.parts, (index, 0, 0), bins[2, index] * (last - bins[0, index] / 2 * before))
        store(state.parts, (index, 1, 0), bins[2, index] * bins[1, index] * before)
