"""Welch spectra of a window in which some samples are tapered to zero.

A mask spreads each frequency's power to its neighbours, which does no harm where the spectrum is
flat. So the whitened signal is transformed, and each bin is then given the gain of the features'
filter over that of the whitener. Dividing by what is left of the taper restores the power.
"""

from typing import NamedTuple

from baseline_rt.arrays import Floats, Ints
from baseline_rt.kernels.jit import subkernel
from baseline_rt.kernels.rings import later
from baseline_rt.kernels.simd import (
    WIDTH,
    Lanes,
    join_low,
    load,
    multiply_add,
    splat,
    store,
    store_clipped,
    zip_high,
    zip_low,
)
from baseline_rt.kernels.welch import (
    Bands,
    Features,
    add_referenced_segment,
    add_segment,
    window_decibels,
)

# The lanes hold four channels, each with an even bin and the odd one after it.
QUAD = WIDTH // 2
# Bins that are transformed together: enough recurrences to hide the multipliers' latency.
BIN_GROUP = 20

_Pair = tuple[Lanes, Lanes]


class MaskedWelch(NamedTuple):
    """Tables, room to work in, and the powers that are left, not yet divided by `kept`."""

    starts: Ints  # (n_segments,): each segment's first sample within the window
    taper: Floats  # (segment length,): Hann, scaled so that its squares sum to 1
    bins: Floats  # (3, n_padded_bins / 2, WIDTH): 2 cos ω, sin ω, and the gain that gives µV
    folded: Floats  # (2, an even length, WIDTH): the input of two quads of channels
    parts: Floats  # (n_padded_bins / 2 + 1, 2, WIDTH): each channel's pair, as in `segment`
    segment: Floats  # (n_channels, 2 * n_bins), as in `Transform`
    kept: Floats  # (1, n_lanes): the share of the tapers' energy that the mask leaves
    features: Features
    classic: Bands
    classic_db: Floats  # (n_channels, N_BANDS)


@subkernel
def transform_window(state: MaskedWelch, whitened: Floats, mask: Floats, first_row: int) -> None:
    """Fill in `features`, `classic_db` and `kept` from a window's ring and its mask."""
    n_channels, n_segments = len(state.segment), len(state.starts)
    for lane in range(0, n_channels, WIDTH):
        store(state.kept, (0, lane), splat(0.0))
    for number in range(n_segments):
        for lane in range(0, n_channels, WIDTH):
            kept = _fold(state, whitened, mask, (first_row, state.starts[number], lane))
            store(state.kept, (0, lane), load(state.kept, (0, lane)) + kept / n_segments)
            for channel in range(lane, min(lane + WIDTH, n_channels), QUAD):
                _transform_quad(state, state.folded[(channel - lane) // QUAD], channel)
        add_referenced_segment(state.features, state.segment, number)
        add_segment(state.classic, state.segment, number)
    window_decibels(state.features.bands, n_segments - 1, state.features.decibels)
    window_decibels(state.classic, n_segments - 1, state.classic_db)


@subkernel
def _fold(state: MaskedWelch, whitened: Floats, mask: Floats, place: tuple[int, int, int]) -> Lanes:
    """Taper a segment, and return its kept share.

    Even bins repeat after half a segment and odd bins change sign, which halves the work. A
    segment of odd length has no halves, and is left whole.
    """
    first_row, start, lane = place
    folded, taper = state.folded, state.taper
    length = len(taper) if len(taper) % 2 else len(taper) // 2
    early_row = (first_row + start) % len(mask)
    late_row, kept = (early_row + length) % len(mask), splat(0.0)
    for index in range(length):
        early_weight, late_weight = taper[index] * load(mask, (start + index, lane)), splat(0.0)
        if length < len(taper):
            late_weight = taper[length + index] * load(mask, (start + length + index, lane))
        early = early_weight * load(whitened, (early_row, lane))
        late = late_weight * load(whitened, (late_row, lane))
        kept += multiply_add(early_weight, early_weight, late_weight * late_weight)
        store(folded, (0, index, 0), zip_low(early + late, early - late))
        store(folded, (1, index, 0), zip_high(early + late, early - late))
        early_row, late_row = later(early_row, len(mask)), later(late_row, len(mask))
    return kept


@subkernel
def _transform_quad(state: MaskedWelch, folded: Floats, first_channel: int) -> None:
    segment, parts = state.segment, state.parts
    for first_pair in range(0, state.bins.shape[1], BIN_GROUP // 2):
        _goertzel(state, folded, first_pair)
    for offset in range(min(QUAD, len(segment) - first_channel)):
        half, start = offset // 2, offset % 2 * QUAD
        for pair in range(0, state.bins.shape[1], 2):
            low, high = load(parts, (pair, half, start)), load(parts, (pair + 1, half, start))
            store_clipped(segment, (first_channel + offset, 4 * pair), join_low(low, high))


@subkernel
def _advance(values: _Pair, factors: Floats, pair: int, sums: _Pair) -> _Pair:
    """Two steps at a time, so that the last two sums need not change registers."""
    factor = load(factors, (pair, 0))
    before = multiply_add(factor, sums[0], values[0] - sums[1])
    return multiply_add(factor, before, values[1] - sums[0]), before


@subkernel
def _goertzel(state: MaskedWelch, folded: Floats, first: int) -> None:
    """Ten pairs of bins. Each bin comes with a phase of its own, the same in all channels."""
    # The recurrences are written out so that they stay in registers.
    bins, factors = state.bins, state.bins[0][first:]
    s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = s8 = s9 = (splat(0.0), splat(0.0))
    for index in range(0, len(folded), 2):
        values = load(folded, (index, 0)), load(folded, (index + 1, 0))
        s0, s1 = _advance(values, factors, 0, s0), _advance(values, factors, 1, s1)
        s2, s3 = _advance(values, factors, 2, s2), _advance(values, factors, 3, s3)
        s4, s5 = _advance(values, factors, 4, s4), _advance(values, factors, 5, s5)
        s6, s7 = _advance(values, factors, 6, s6), _advance(values, factors, 7, s7)
        s8, s9 = _advance(values, factors, 8, s8), _advance(values, factors, 9, s9)
    for offset, (last, before) in enumerate((s0, s1, s2, s3, s4, s5, s6, s7, s8, s9)):
        pair = first + offset
        gain = load(bins, (2, pair, 0))
        real = gain * (last - load(bins, (0, pair, 0)) / 2 * before)
        imaginary = gain * load(bins, (1, pair, 0)) * before
        store(state.parts, (pair, 0, 0), zip_low(real, imaginary))
        store(state.parts, (pair, 1, 0), zip_high(real, imaginary))
