"""Builds the repair stage for one montage, rate and set of feature settings."""

import math
from functools import lru_cache

import numpy as np

from baseline_rt.arrays import Floats, Ints
from baseline_rt.engine.features.filter_design import band_pass_response, whitener_response
from baseline_rt.engine.features.spectra import Framing
from baseline_rt.kernels.concealment import new_concealer
from baseline_rt.kernels.mask import LEAD
from baseline_rt.kernels.masked_welch import BIN_GROUP, QUAD, MaskedWelch
from baseline_rt.kernels.repair import MAX_STALE_S, N_SUMS, RINGING_S, Repair
from baseline_rt.kernels.repair_odds import N_REPAIR_EVIDENCE
from baseline_rt.kernels.simd import WIDTH, aligned_zeros, padded
from baseline_rt.kernels.transients import new_transients
from baseline_rt.kernels.welch import Bands, Features
from baseline_rt.kernels.window_stats import N_BANDS, N_MEASURES
from baseline_rt.settings import Settings


def new_repair(
    framing: Framing, settings: Settings, features: Features, classic_bins: Ints
) -> Repair:
    """A repair stage at rest, for a pipeline with these features."""
    rate_hz, hop, _, window_hops = framing
    n_channels = len(features.reference)
    reach_hops = window_hops + round(RINGING_S / framing.hop_s)
    transients = new_transients(rate_hz, n_channels, hop, window_hops)
    lead = round(LEAD * transients.mean_samples)
    depths = aligned_zeros(lead + window_hops * hop, padded(n_channels))
    return Repair(
        is_on=np.array([settings.repair], np.int64),
        reach_hops=reach_hops,
        max_stale_hops=int(MAX_STALE_S / framing.hop_s),
        concealer=new_concealer(rate_hz, n_channels, hop),
        transients=transients,
        depths=depths,
        mask=depths[lead:],
        welch=_new_welch(framing, settings.passband_hz, features, classic_bins),
        hops=np.zeros((window_hops, 3, n_channels)),
        ages=np.full((3, n_channels), reach_hops, np.int64),
        sums=aligned_zeros(N_SUMS, padded(n_channels)),
        members=np.zeros(n_channels, np.int64),
        window=np.zeros((n_channels, N_MEASURES)),
        decibels=np.zeros_like(features.decibels),
        lost=np.zeros(n_channels),
        left_out=np.zeros(n_channels),
        unweighed=np.zeros(n_channels),
        evidence=np.zeros((n_channels, N_REPAIR_EVIDENCE)),
        raw_reasons=np.zeros(n_channels, np.int64),
        largest_share=np.zeros(1),
    )


def _new_welch(
    framing: Framing, passband_hz: tuple[float, float], features: Features, classic_bins: Ints
) -> MaskedWelch:
    _, n_channels, width = features.spectra.shape
    length, n_segments = framing.hop * framing.segment_hops, len(framing.lags)
    taper, bins = _tables(framing.rate_hz, passband_hz, length, width // 2)
    n_folded = length if length % 2 else length // 2

    def new_bands(band_bins: Ints) -> Bands:
        powers = np.zeros((n_segments, n_channels, len(band_bins)))
        return Bands(band_bins, np.arange(n_segments, dtype=np.int64), powers)

    return MaskedWelch(
        starts=framing.hop * (framing.window_hops - framing.segment_hops - framing.lags),
        taper=taper,
        bins=bins,
        folded=aligned_zeros(2, n_folded + n_folded % 2, WIDTH),
        parts=aligned_zeros(bins.shape[1] + 1, 2, WIDTH),
        segment=aligned_zeros(n_channels, width),
        kept=aligned_zeros(1, padded(n_channels)),
        features=features._replace(
            bands=new_bands(features.bands.bins),
            spectra=aligned_zeros(n_segments, n_channels, width),
            decibels=np.zeros_like(features.decibels),
        ),
        classic=new_bands(classic_bins),
        classic_db=np.zeros((n_channels, N_BANDS)),
    )


@lru_cache(maxsize=32)
def _tables(
    rate_hz: float, passband_hz: tuple[float, float], length: int, n_bins: int
) -> tuple[Floats, Floats]:
    """`MaskedWelch.taper` and `bins`, shared between streams."""
    taper = np.sin(np.pi * np.arange(length) / length) ** 2
    numbers = np.arange(math.ceil(n_bins / BIN_GROUP) * BIN_GROUP)
    # The filter changes within a bin, so its gain is averaged over the taper's main lobe.
    offsets = (np.arange(64) - 31.5) / 16  # never 0 Hz, where both filters pass nothing
    lobe = (np.sinc(offsets) + (np.sinc(offsets - 1) + np.sinc(offsets + 1)) / 2) ** 2
    frequencies_hz = (numbers[:, None] + offsets) * rate_hz / length
    response = band_pass_response(rate_hz, passband_hz, frequencies_hz)
    gains = np.abs(response / whitener_response(rate_hz, frequencies_hz)) ** 2 @ lobe / lobe.sum()
    angles = 2 * np.pi * numbers / length
    bins = np.array([2 * np.cos(angles), np.sin(angles), np.sqrt(2 * gains / length)])
    in_lanes = aligned_zeros(3, len(numbers) // 2, WIDTH)
    in_lanes[:] = np.tile(bins.reshape(3, -1, 2), QUAD)
    return taper / np.linalg.norm(taper), in_lanes
