"""The band covariances of a window whose features may have been repaired."""

import math
from typing import NamedTuple

from baseline_rt.arrays import Floats
from baseline_rt.kernels.jit import kernel, subkernel
from baseline_rt.kernels.mask import share_mask
from baseline_rt.kernels.masked_welch import transform_window
from baseline_rt.kernels.repair import MIN_KEPT, Repair
from baseline_rt.kernels.welch import POWER_FLOOR_UV2, Features, band_covariances, decibels

# A band that repair lowered by less than this keeps its correlations, which rest on more samples.
_SPOILED_DB = 2.5


class Covariances(NamedTuple):
    """What the covariances are made from, and where they go."""

    repair: Repair
    features: Features
    out: Floats  # (2, n_bands, n_channels, n_channels): the result, and room to work in


@kernel
def write_covariances(state: Covariances, hop_index: int) -> None:
    """Write those of the window that ends at this hop."""
    repair, features, out = state.repair, state.features, state.out
    is_repaired = False
    for member in repair.members:
        is_repaired |= member != 0
    source, last = features, hop_index
    for is_masked in range(1 + is_repaired):
        if is_masked:
            # Correlations are right only if all channels leave out the same samples.
            share_mask(repair.mask, repair.members)
            first_row = repair.transients.counts[0] % len(repair.mask)
            transform_window(repair.welch, repair.transients.whitened, repair.mask, first_row)
            source, last = repair.welch.features, len(repair.welch.starts) - 1
        band_covariances(source, last, out[is_masked])
    if is_repaired:
        for band in range(out.shape[1]):
            can_mask = repair.welch.kept[0, 0] >= MIN_KEPT
            _match_features(out[0, band], out[int(can_mask), band], features.decibels[:, band])


@subkernel
def _match_features(covariance: Floats, masked: Floats, features_db: Floats) -> None:
    """Take the masked correlations if the band was spoiled, and the features as variances."""
    n_channels, is_spoiled = len(covariance), False
    for channel in range(n_channels):
        is_spoiled |= decibels(covariance[channel, channel]) > features_db[channel] + _SPOILED_DB
    for channel in range(n_channels if is_spoiled else 0):
        for other in range(n_channels):
            covariance[channel, other] = masked[channel, other]
    for channel in range(n_channels):
        power = 10 ** (features_db[channel] / 10)
        scale = math.sqrt(power / (covariance[channel, channel] + POWER_FLOOR_UV2))
        for other in range(n_channels):
            covariance[channel, other] *= scale
            covariance[other, channel] *= scale
