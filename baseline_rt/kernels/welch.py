"""Welch band powers and band covariances, at the cost of one hop's transform an update.

A segment's DFT is the sum of its hops' DFTs, each turned by its delay, and a Hann taper is a
three-point convolution of the result. So each sample is transformed once, at the needed bins only.
"""

import math
from typing import NamedTuple

import numpy as np

from baseline_rt.arrays import Floats, Ints
from baseline_rt.kernels.jit import kernel, subkernel

POWER_FLOOR_UV2 = 1e-12
# The tables are padded to these multiples, which leaves the vectorised loops no remainder.
ROW_GROUP, BIN_GROUP = 4, 16
_DB_PER_NEPER = 10 / math.log(10)


class Transform(NamedTuple):
    """Tapered spectra of recent segments. An axis of 2 holds real and imaginary parts."""

    basis: Floats  # (2, n_folded, n_padded_bins), with phase 0 at the middle of a hop
    turns: Floats  # (segment_hops, 2, n_padded_bins): the phase of each hop of a segment
    scale: float  # makes a squared magnitude a power in µV²
    folded: Floats  # (2, n_folded): a hop's even and odd part, padded with zeros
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


@subkernel
def decibels(power_uv2: float) -> float:
    """dB re 1 µV², finite even for silence."""
    return _DB_PER_NEPER * math.log(power_uv2 + POWER_FLOOR_UV2)


@subkernel
def transform_hop(transform: Transform, signal: Floats, hop_index: int) -> None:
    """Take in `signal` `(n_channels, hop)`, and update `segment` to end with it."""
    n_channels, hop = signal.shape
    folded, spectrum = transform.folded, transform.untapered
    newest = transform.hops[hop_index % len(transform.hops)]
    for channel in range(n_channels):
        # Cosines are even and sines odd about the middle, which halves the work.
        for index in range((hop + 1) // 2):
            early, late = signal[channel, index], signal[channel, hop - 1 - index]
            folded[0, index], folded[1, index] = early + late, early - late
        for part in range(2):
            _project(folded[part], transform.basis[part], newest[channel, part])
        _join_hops(transform, channel, hop_index)
        for frequency in range(1, transform.segment.shape[1] // 2):
            for part in range(2):
                sides = spectrum[part, frequency - 1] + spectrum[part, frequency + 1]
                tapered = transform.scale * (spectrum[part, frequency] - sides / 2)
                transform.segment[channel, 2 * frequency + part] = tapered


@subkernel
def _project(values: Floats, basis: Floats, out: Floats) -> None:
    """`values @ basis`, a few rows at a pass so that `out` is seldom stored."""
    out[:] = 0.0
    for group in range(len(values) // ROW_GROUP):
        first = group * ROW_GROUP
        v0, v1, v2, v3 = values[first], values[first + 1], values[first + 2], values[first + 3]
        r0, r1, r2, r3 = basis[first], basis[first + 1], basis[first + 2], basis[first + 3]
        for index in range(len(out)):
            out[index] += v0 * r0[index] + v1 * r1[index] + v2 * r2[index] + v3 * r3[index]


@subkernel
def _join_hops(transform: Transform, channel: int, hop_index: int) -> None:
    real, imaginary = transform.untapered[0], transform.untapered[1]
    real[:] = 0.0
    imaginary[:] = 0.0
    for place in range(len(transform.hops)):
        hop = transform.hops[(hop_index + 1 + place) % len(transform.hops), channel]
        turn = transform.turns[place]
        for index in range(len(real)):
            real[index] += hop[0, index] * turn[0, index] - hop[1, index] * turn[1, index]
            imaginary[index] += hop[0, index] * turn[1, index] + hop[1, index] * turn[0, index]
    real[0] = 0.0  # removes the segment's mean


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
    bins, lags = features.bands.bins, features.bands.lags
    out[:] = 0.0
    for lag in lags:
        spectra = features.spectra[(hop_index - lag) % len(features.spectra)]
        for band in range(len(bins)):
            for row in range(len(spectra)):
                for column in range(row + 1):
                    power = cross_power(spectra, row, column, bins[band, 0], bins[band, 1])
                    out[band, row, column] += power / len(lags)
                    out[band, column, row] = out[band, row, column]


@kernel
def measure_epochs(
    transform: Transform, features: Features, hops: Floats, powers_db: Floats, covariances: Floats
) -> None:
    """Treat each epoch of `hops` `(n_epochs, n_hops, n_channels, hop)` as one window."""
    n_epochs, n_hops = hops.shape[:2]
    for epoch in range(n_epochs):
        for hop_index in range(n_hops):
            transform_hop(transform, hops[epoch, hop_index], hop_index)
            update_features(features, transform.segment, hop_index)
        window_decibels(features.bands, n_hops - 1, powers_db[epoch])
        band_covariances(features, n_hops - 1, covariances[epoch])
