"""Welch band powers and band covariances, at the cost of one hop's transform an update.

A segment's DFT is the sum of its hops' DFTs, each turned by its delay, and a Hann taper is a
three-point convolution of the result. So each sample is transformed once, at the needed bins only.
"""

import math
from typing import NamedTuple

from baseline_rt.arrays import Floats, Ints
from baseline_rt.kernels.jit import kernel, subkernel
from baseline_rt.kernels.rings import earlier, later
from baseline_rt.kernels.simd import (
    WIDTH,
    Lanes,
    dot,
    load,
    load_clipped,
    splat,
    store,
    store_clipped,
    zip_high,
    zip_low,
)

POWER_FLOOR_UV2 = 1e-12
# Bins that are transformed together: enough sums to keep the multipliers busy.
BIN_GROUP = 2 * WIDTH
_Group = tuple[Lanes, Lanes]
_DB_PER_NEPER = 10 / math.log(10)


class Transform(NamedTuple):
    """Tapered spectra of recent segments. An axis of 2 holds real and imaginary parts."""

    basis: Floats  # (half a hop, 2, n_padded_bins), with phase 0 at the hop's middle
    turns: Floats  # (segment_hops, 2, n_padded_bins): the phase of each hop of a segment
    scale: float  # makes a squared magnitude a power in µV²
    hops: Floats  # ring (segment_hops, n_channels, 2, n_padded_bins)
    folded: Floats  # (half a hop, 2, n_lanes): sums and differences of samples about its middle
    untapered: Floats  # (2, n_padded_bins + 2 or more): with a bin of 0 at either end
    segment: Floats  # (n_channels, 2 * n_bins): the newest, its parts alternating along a row


class Bands(NamedTuple):
    """Band powers of the segments that a window averages."""

    bins: Ints  # (n_bands, 2): first bin and one past the last
    lags: Ints  # how many hops ago each of the window's segments ended
    powers: Floats  # ring (lags[-1] + 1, n_channels, n_bands)


class Features(NamedTuple):
    """The user's bands, after re-referencing."""

    bands: Bands
    reference: Floats  # (n_channels,): each channel's share of what is subtracted
    spectra: Floats  # ring (lags[-1] + 1, n_channels, 2 * n_bins)
    decibels: Floats  # (n_channels, n_bands)
    by_frequency: Floats  # room for one band of all a window's segments, a channel in each lane


@subkernel
def decibels(power_uv2: float) -> float:
    """dB re 1 µV², finite even for silence."""
    return _DB_PER_NEPER * math.log(power_uv2 + POWER_FLOOR_UV2)


@subkernel
def transform_hop(transform: Transform, signal: Floats, hop_index: int) -> None:
    """Take in `signal` `(hop, n_channels or more)`, and update `segment` to end with it."""
    folded, n_channels = transform.folded, len(transform.segment)
    newest = hop_index % len(transform.hops)
    # Cosines are even and sines odd, which halves the work.
    for lane in range(0, n_channels, WIDTH):
        for index in range(len(folded)):
            early = load_clipped(signal, (index, lane))
            late = load_clipped(signal, (len(signal) - 1 - index, lane))
            store(folded, (index, 0, lane), early + late)
            store(folded, (index, 1, lane), early - late)
    for first_bin in range(0, transform.basis.shape[2], BIN_GROUP):
        for channel in range(0, n_channels, 2):
            _project(transform, newest, (channel, min(channel + 1, n_channels - 1)), first_bin)
    for channel in range(n_channels):
        _join_hops(transform, newest, channel)
        _taper(transform, channel)


@subkernel
def _project(transform: Transform, slot: int, channels: tuple[int, int], low: int) -> None:
    """One group of a hop's bins, for two channels that share each load of the basis."""
    basis, folded, (first, second) = transform.basis, transform.folded, channels
    first_real = first_imaginary = second_real = second_imaginary = (splat(0.0), splat(0.0))
    for index in range(len(basis)):
        cosines = load(basis, (index, 0, low)), load(basis, (index, 0, low + WIDTH))
        sines = load(basis, (index, 1, low)), load(basis, (index, 1, low + WIDTH))
        first_real = _add_terms(first_real, folded[index, 0, first], cosines)
        first_imaginary = _add_terms(first_imaginary, folded[index, 1, first], sines)
        second_real = _add_terms(second_real, folded[index, 0, second], cosines)
        second_imaginary = _add_terms(second_imaginary, folded[index, 1, second], sines)
    _store_group(transform.hops[slot, first, 0], low, first_real)
    _store_group(transform.hops[slot, first, 1], low, first_imaginary)
    _store_group(transform.hops[slot, second, 0], low, second_real)
    _store_group(transform.hops[slot, second, 1], low, second_imaginary)


@subkernel
def _add_terms(sums: _Group, factor: float, terms: _Group) -> _Group:
    return sums[0] + factor * terms[0], sums[1] + factor * terms[1]


@subkernel
def _store_group(row: Floats, low: int, group: _Group) -> None:
    store(row, (low,), group[0])
    store(row, (low + WIDTH,), group[1])


@subkernel
def _join_hops(transform: Transform, newest: int, channel: int) -> None:
    hops, turns, slot = transform.hops, transform.turns, newest
    for low in range(0, turns.shape[2], BIN_GROUP):
        lower = upper = (splat(0.0), splat(0.0))
        for position in range(len(hops)):
            slot = later(slot, len(hops))
            lower = _add_turned(lower, hops[slot, channel], turns[position], low)
            upper = _add_turned(upper, hops[slot, channel], turns[position], low + WIDTH)
        _store_group(transform.untapered[0], 1 + low, (lower[0], upper[0]))
        _store_group(transform.untapered[1], 1 + low, (lower[1], upper[1]))


@subkernel
def _add_turned(total: _Group, hop: Floats, turn: Floats, first: int) -> _Group:
    cosine, sine = load(turn, (0, first)), load(turn, (1, first))
    even, odd = load(hop, (0, first)), load(hop, (1, first))
    return total[0] + even * cosine - odd * sine, total[1] + even * sine + odd * cosine


@subkernel
def _taper(transform: Transform, channel: int) -> None:
    segment = transform.segment
    for first in range(0, segment.shape[1] // 2, WIDTH):
        real = transform.scale * _convolved(transform.untapered[0], first)
        imaginary = transform.scale * _convolved(transform.untapered[1], first)
        store_clipped(segment, (channel, 2 * first), zip_low(real, imaginary))
        store_clipped(segment, (channel, 2 * first + WIDTH), zip_high(real, imaginary))


@subkernel
def _convolved(part: Floats, first: int) -> Lanes:
    return load(part, (first + 1,)) - (load(part, (first,)) + load(part, (first + 2,))) / 2


@subkernel
def cross_power(spectra: Floats, first: int, second: int, start_bin: int, stop_bin: int) -> float:
    """The covariance of two channels within a range of bins."""
    return dot(spectra[first], spectra[second], 2 * start_bin, 2 * stop_bin)


@subkernel
def add_segment(bands: Bands, spectra: Floats, hop_index: int) -> None:
    """Store the band powers of the segment that ends at this hop."""
    powers = bands.powers[hop_index % len(bands.powers)]
    for band in range(powers.shape[1]):
        start_bin, stop_bin = bands.bins[band, 0], bands.bins[band, 1]
        for channel in range(powers.shape[0]):
            powers[channel, band] = cross_power(spectra, channel, channel, start_bin, stop_bin)


@subkernel
def window_decibels(bands: Bands, hop_index: int, out: Floats) -> None:
    """Write each band's mean power over the window into the first columns of `out`.

    Any further columns, up to whole lanes, are spoiled.
    """
    depth, n_channels, n_bands = bands.powers.shape
    newest = hop_index % depth
    for channel in range(n_channels):
        for band in range(0, n_bands, WIDTH):
            total = splat(0.0)
            for lag in bands.lags:
                total += load_clipped(bands.powers, (earlier(newest, lag, depth), channel, band))
            store_clipped(out, (channel, band), decibels(total / len(bands.lags)))


@subkernel
def add_referenced_segment(features: Features, segment: Floats, hop_index: int) -> None:
    """Re-reference the segment that ends at this hop, and store it and its band powers."""
    spectra = features.spectra[hop_index % len(features.spectra)]
    n_channels, width = segment.shape
    for index in range(0, width, WIDTH):
        common = splat(0.0)
        for channel in range(n_channels):
            if features.reference[channel]:
                common += features.reference[channel] * load_clipped(segment, (channel, index))
        for channel in range(n_channels):
            at = (channel, index)
            store_clipped(spectra, at, load_clipped(segment, at) - common)
    add_segment(features.bands, spectra, hop_index)


@subkernel
def band_covariances(features: Features, hop_index: int, out: Floats) -> None:
    """Write the window's channel covariance in each band into `out` `(n_bands, c, c)`."""
    bins, lags, rows = features.bands.bins, features.bands.lags, features.by_frequency
    depth, n_channels, _ = features.spectra.shape
    for band in range(len(bins)):
        n_rows = 0
        for lag in lags:
            spectra = features.spectra[(hop_index - lag) % depth]
            for index in range(2 * bins[band, 0], 2 * bins[band, 1]):
                for channel in range(n_channels):
                    rows[n_rows, channel] = spectra[channel, index]
                n_rows += 1
        for channel in range(n_channels):
            for first in range(0, channel + 1, WIDTH):
                total = splat(0.0)
                for row in range(n_rows):
                    total += rows[row, channel] * load(rows, (row, first))
                store(rows, (n_rows, first), total / len(lags))
            for other in range(channel + 1):
                out[band, channel, other] = out[band, other, channel] = rows[n_rows, other]


@kernel
def measure_epochs(
    transform: Transform, features: Features, hops: Floats, powers_db: Floats, covariances: Floats
) -> None:
    """Treat each epoch of `hops` `(n_epochs, n_hops, hop, n_channels)` as one window."""
    n_epochs, n_hops = hops.shape[:2]
    for epoch in range(n_epochs):
        for hop_index in range(n_hops):
            transform_hop(transform, hops[epoch, hop_index], hop_index)
            add_referenced_segment(features, transform.segment, hop_index)
        window_decibels(features.bands, n_hops - 1, powers_db[epoch])
        band_covariances(features, n_hops - 1, covariances[epoch])
