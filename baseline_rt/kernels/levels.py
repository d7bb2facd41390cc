"""Each electrode's quiet level: the mean of its quieter pieces, which blinks hardly move."""

from typing import NamedTuple

import numpy as np

from baseline_rt.arrays import Floats
from baseline_rt.kernels.jit import kernel, subkernel
from baseline_rt.kernels.measures import BETA, DELTA, GAMMA, N_LEVELS, THETA


class Levels(NamedTuple):
    """The latest pieces, and what they say."""

    pieces: Floats  # ring (n_channels, span, N_LEVELS)
    loudness: Floats  # ring (n_channels, span): infinite for a piece that was spoiled
    quiet: Floats  # (n_channels, N_LEVELS)
    coverage: Floats  # (n_channels,): share of the span that was not spoiled
    correlations: Floats  # (n_channels, n_channels)


@subkernel
def loudness_of(piece: Floats) -> float:
    """What pieces are ranked by. Alpha is left out: a rise in it is not an artifact."""
    return float(piece[DELTA] + piece[THETA] + piece[BETA] + piece[GAMMA])


@subkernel
def quiet_level(pieces: Floats, loudness: Floats, out: Floats) -> float:
    """Average the quieter half of one channel's sound pieces. Returns the share that are sound."""
    n_sound = 0
    for piece in range(len(loudness)):
        n_sound += loudness[piece] < np.inf
    if n_sound == 0:
        return 0.0
    out[:] = 0.0
    n_quiet = 0
    for piece in range(len(loudness)):
        rank = 0
        for other in range(len(loudness)):
            rank += loudness[other] < loudness[piece]
        is_quiet = 2 * rank < n_sound
        n_quiet += is_quiet
        for level in range(N_LEVELS):
            out[level] += is_quiet * pieces[piece, level]
    for level in range(N_LEVELS):
        out[level] /= n_quiet
    return n_sound / len(loudness)


@kernel
def quiet_levels_by_span(pieces: Floats, loudness: Floats, span: int) -> tuple[Floats, Floats]:
    """Quiet levels `(n_spans, c, N_LEVELS)` and coverage of overlapping spans of a calibration.

    `pieces` is `(c, n_pieces, N_LEVELS)` and `loudness` is `(c, n_pieces)`.
    """
    n_channels, n_pieces = loudness.shape
    span = min(span, n_pieces)
    stride = max(span // 4, 1)
    n_spans = (n_pieces - span) // stride + 1
    quiet, coverage = np.zeros((n_spans, n_channels, N_LEVELS)), np.zeros((n_spans, n_channels))
    for index in range(n_spans):
        stop = n_pieces - index * stride
        for channel in range(n_channels):
            coverage[index, channel] = quiet_level(
                pieces[channel, stop - span : stop],
                loudness[channel, stop - span : stop],
                quiet[index, channel],
            )
    return quiet, coverage
