"""Each electrode's noise floor: the mean of its quieter segments, which blinks hardly move."""

from typing import NamedTuple

import numpy as np

from baseline_rt.arrays import Floats
from baseline_rt.kernels.jit import kernel, subkernel
from baseline_rt.kernels.simd import WIDTH, lane_of, load_clipped, splat, store_clipped
from baseline_rt.kernels.window_stats import BETA, DELTA, GAMMA, N_LEVELS, THETA


class NoiseFloor(NamedTuple):
    """The latest segments' levels, and the noise floors and correlations estimated from them."""

    segments: Floats  # ring (n_channels, span, N_LEVELS)
    loudness: Floats  # ring (n_channels, span): infinite for a segment that was spoiled
    floor_db: Floats  # (n_channels, N_LEVELS)
    mean_db: Floats  # like `floor_db`: the mean of all faultless segments
    coverage: Floats  # (n_channels,): share of the span that was not spoiled
    correlations: Floats  # (n_channels, n_channels)
    brief_correlations: Floats  # the same over a shorter time, to find bridges by


@subkernel
def loudness_of(segment: Floats) -> float:
    """What segments are ranked by. Alpha is left out: a rise in it is not an artifact."""
    return float(segment[DELTA] + segment[THETA] + segment[BETA] + segment[GAMMA])


@subkernel
def estimate_floor(segments: Floats, loudness: Floats, floor_db: Floats, mean_db: Floats) -> float:
    """Average the quieter half of a channel's faultless segments, and all. Returns their share."""
    span, n_sound = len(loudness), 0
    for segment in range(span):
        n_sound += loudness[segment] < np.inf
    if n_sound == 0:
        return 0.0
    n_quiet, quiet_db, sound_db = 0.0, splat(0.0), splat(0.0)
    for first in range(0, span, WIDTH):
        own, ranks = load_clipped(loudness, (first,)), splat(0.0)
        for other in range(span):
            ranks += loudness[other] < own
        for segment in range(first, min(first + WIDTH, span)):
            is_quiet = 2 * lane_of(ranks, segment - first) < n_sound
            levels_db = load_clipped(segments, (segment, 0))
            n_quiet, quiet_db = n_quiet + is_quiet, quiet_db + is_quiet * levels_db
            sound_db += (loudness[segment] < np.inf) * levels_db
    store_clipped(floor_db, (0,), quiet_db / n_quiet)
    store_clipped(mean_db, (0,), sound_db / n_sound)
    return n_sound / len(loudness)


@kernel
def noise_floors_by_span(segments: Floats, loudness: Floats, span: int) -> tuple[Floats, Floats]:
    """Noise floors `(n_spans, c, N_LEVELS)` and coverage of overlapping spans, in time order.

    `segments` is `(c, n_segments, N_LEVELS)` and `loudness` is `(c, n_segments)`.
    """
    n_channels, n_segments = loudness.shape
    span = min(span, n_segments)
    stride = max(span // 4, 1)
    n_spans = (n_segments - span) // stride + 1
    floor_db, coverage = np.zeros((n_spans, n_channels, N_LEVELS)), np.zeros((n_spans, n_channels))
    mean_db = np.zeros(N_LEVELS)
    for index in range(n_spans):
        stop = n_segments - (n_spans - 1 - index) * stride
        for channel in range(n_channels):
            coverage[index, channel] = estimate_floor(
                segments[channel][stop - span : stop],
                loudness[channel][stop - span : stop],
                floor_db[index, channel],
                mean_db,
            )
    return floor_db, coverage
