"""Welch band powers and band covariances, at the cost of one hop's transform an update.

A segment's DFT is the sum of its hops' DFTs, each turned by its delay, and a Hann taper is a
three-point convolution of the result. So each sample is transformed once, at the needed bins only.
"""

import math
from typing import NamedTuple

import numpy as np

from baseline_rt.arrays import Floats, Ints
from baseline_rt.kernels.jit import kernel, subkernel
from baseline_rt.kernels.simd import WIDTH, load, splat, store

POWER_FLOOR_UV2 = 1e-12
# Bins that are transformed together: enough sums to keep the multipliers busy.
BIN_GROUP = 2 * WIDTH
_DB_PER_NEPER = 10 / math.log(10)


class Transform(NamedTuple):
    """Tapered spectra of recent segments. An axis of 2 holds real and imaginary parts."""

    basis: Floats  # (half a hop, 2, n_padded_bins), with phase 0 at the hop's middle
    turns: Floats  # (segment_hops, 2, n_padded_bins): the phase of each hop of a segment
    scale: float  # makes a squared magnitude a power in µV²
    hops: Floats  # ring (segment_hops, n_channels, 2, n_padded_bins)
    untapered: Floats  # (2, n_padded_bins)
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
    spectrum, segment = transform.untapered, transform.segment
    newest = hop_index % len(transform.hops)
    for channel in range(len(segment)):
        for first_bin in range(0, spectrum.shape[1], BIN_GROUP):
            _project(transform, signal, (newest, channel, first_bin))
        for first_bin in range(0, spectrum.shape[1], WIDTH):
            _join_hops(transform, (newest, channel, first_bin))
        spectrum[0, 0] = 0.0  # removes the segment's mean
        for index in range(segment.shape[1] // 2 - 1):
            for part in range(2):
                sides = spectrum[part, index] + spectrum[part, index + 2]
                tapered = transform.scale * (spectrum[part, index + 1] - sides / 2)
                segment[channel, 2 * index + 2 + part] = tapered


@subkernel
def _project(transform: Transform, signal: Floats, place: tuple[int, int, int]) -> None:
    """One group of a hop's bins. Cosines are even and sines odd, which halves the work."""
    slot, channel, low = place
    basis, high, last = transform.basis, low + WIDTH, len(signal) - 1
    low_real = low_imaginary = high_real = high_imaginary = splat(0.0)
    for index in range(len(basis)):
        early, late = signal[index, channel], signal[np.uint64(last - index), channel]
        low_real += (early + late) * load(basis, (index, 0, low))
        high_real += (early + late) * load(basis, (index, 0, high))
        low_imaginary += (early - late) * load(basis, (index, 1, low))
        high_imaginary += (early - late) * load(basis, (index, 1, high))
    store(transform.hops, (slot, channel, 0, low), low_real)
    store(transform.hops, (slot, channel, 0, high), high_real)
    store(transform.hops, (slot, channel, 1, low), low_imaginary)
    store(transform.hops, (slot, channel, 1, high), high_imaginary)


@subkernel
def _join_hops(transform: Transform, place: tuple[int, int, int]) -> None:
    slot, channel, first = place
    hops, turns = transform.hops, transform.turns
    real = imaginary = splat(0.0)
    for position in range(len(hops)):
        slot = slot + 1 if slot + 1 < len(hops) else 0
        cosine, sine = load(turns, (position, 0, first)), load(turns, (position, 1, first))
        even, odd = load(hops, (slot, channel, 0, first)), load(hops, (slot, channel, 1, first))
        real += even * cosine - odd * sine
        imaginary += even * sine + odd * cosine
    store(transform.untapered, (0, first), real)
    store(transform.untapered, (1, first), imaginary)


@subkernel
def cross_power(spectra: Floats, first: int, second: int, start_bin: int, stop_bin: int) -> float:
    """The covariance of two channels within a range of bins."""
    total = 0.0
    # Unsigned indices spare the loop a test for negative ones.
    for index in range(np.uint64(2 * start_bin), np.uint64(2 * stop_bin)):
        total += spectra[first, index] * spectra[second, index]
    return total


@subkernel
def add_segment(bands: Bands, spectra: Floats, hop_index: int) -> None:
    """Store the band powers of the segment that ends at this hop."""
    powers = bands.powers[hop_index % len(bands.powers)]
    for channel in range(powers.shape[0]):
        for band in range(powers.shape[1]):
            start_bin, stop_bin = bands.bins[band, 0], bands.bins[band, 1]
            powers[channel, band] = cross_power(spectra, channel, channel, start_bin, stop_bin)


@subkernel
def window_decibels(bands: Bands, hop_index: int, out: Floats) -> None:
    """Write each band's mean power over the window into the first columns of `out`."""
    depth, n_channels, n_bands = bands.powers.shape
    for channel in range(n_channels):
        for band in range(n_bands):
            out[channel, band] = 0.0
    for lag in bands.lags:
        powers = bands.powers[(hop_index - lag) % depth]
        for channel in range(n_channels):
            for band in range(n_bands):
                out[channel, band] += powers[channel, band]
    for channel in range(n_channels):
        for band in range(n_bands):
            out[channel, band] = decibels(out[channel, band] / len(bands.lags))


@subkernel
def update_features(features: Features, segment: Floats, hop_index: int) -> None:
    """Re-reference the newest segment, and update `decibels`."""
    spectra = features.spectra[hop_index % len(features.spectra)]
    n_channels, width = segment.shape
    for channel in range(n_channels):
        for index in range(width):
            spectra[channel, index] = segment[channel, index]
    for source in range(n_channels):
        share = features.reference[source]
        if share:
            for channel in range(n_channels):
                for index in range(width):
                    spectra[channel, index] -= share * segment[source, index]
    add_segment(features.bands, spectra, hop_index)
    window_decibels(features.bands, hop_index, features.decibels)


@subkernel
def band_covariances(features: Features, hop_index: int, out: Floats) -> None:
    """Write the window's channel covariance in each band into `out` `(n_bands, c, c)`."""
    bins, lags, rows = features.bands.bins, features.bands.lags, features.by_frequency
    depth, n_channels, _ = features.spectra.shape
    for band in range(len(bins)):
        n_rows = 0
        for lag in lags:
            spectra = features.spectra[(hop_index - lag) % depth]
            for index in range(np.uint64(2 * bins[band, 0]), np.uint64(2 * bins[band, 1])):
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
            update_features(features, transform.segment, hop_index)
        window_decibels(features.bands, n_hops - 1, powers_db[epoch])
        band_covariances(features, n_hops - 1, covariances[epoch])
