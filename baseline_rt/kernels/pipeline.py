"""One hop of samples through every stage that runs at each update."""

from typing import NamedTuple

import numpy as np

from baseline_rt.arrays import Floats, Ints
from baseline_rt.kernels import faults
from baseline_rt.kernels.concealment import conceal_losses
from baseline_rt.kernels.contact import SWING_UV, Contact, judge_electrodes
from baseline_rt.kernels.filters import POWER, Filters, filter_hop
from baseline_rt.kernels.jit import kernel, subkernel
from baseline_rt.kernels.noise_floor import NoiseFloor, estimate_floor, loudness_of
from baseline_rt.kernels.reliability import (
    Quality,
    can_carry_on,
    judge_channels,
    judge_features,
    judge_loudness,
    learning_weight,
)
from baseline_rt.kernels.repair import MAX_LOST_SHARE, Repair, repair_window, track_hop
from baseline_rt.kernels.repair_odds import weigh_repairs
from baseline_rt.kernels.welch import (
    Features,
    Transform,
    add_referenced_segment,
    transform_hop,
    window_decibels,
)
from baseline_rt.kernels.whitening import Scores, score_row
from baseline_rt.kernels.window_stats import (
    LINE_NOISE,
    N_LEVELS,
    SPREAD,
    TOTAL,
    WindowStats,
    measure_segment,
    measure_window,
    track_correlations,
)

# Bits of what `process_hop` returns.
USABLE, HAS_REASONS, HAS_LOST_SAMPLES, NEW_SEGMENT, NEW_LEVELS = (1 << bit for bit in range(5))
IS_REPAIRED = 1 << 5

_CORRELATION_S, _BRIEF_CORRELATION_S = 5.0, 1.5
_SETTLING_SEGMENTS = 5
_ALL_LOST_SHARE = 0.999
# The usual level follows a fall quickly and a rise slowly, so that it outlasts an artifact.
_USUAL_FALL_S, USUAL_RISE_S = 4.0, 30.0
# `usable` turns off when trouble, a running share of spoiled frames, passes the upper mark,
# and on again below the lower one.
_TROUBLE_S, _TROUBLE_MARKS = 3.0, (0.35, 0.75)


class Guidance(NamedTuple):
    """What the drift monitor tells the pipeline."""

    lasting_faults: Ints  # (n_channels,): bits of `faults` that standing alerts give
    gain_db: Floats  # (n_channels,): gains that are under an alert
    usual_rise_s: Floats  # (n_channels,): how slowly the usual level follows a rise
    held_bands: Ints  # (N_BANDS,): not 0 for a classic band that tracking must not learn


class Pipeline(NamedTuple):
    """All the state of one stream's signal path."""

    raw_uv: Floats  # (hop, n_channels): the input
    hop_s: float
    segment_stride: int  # hops from one segment to the next
    contact_faults: Ints  # (n_channels,): what the maker's flags say
    guidance: Guidance
    filters: Filters
    transform: Transform
    features: Features
    measures: WindowStats
    repair: Repair
    levels: NoiseFloor
    contact: Contact
    quality: Quality
    scoring: Scores
    counts: Ints  # segments taken, and whether the signal is usable
    trouble: Floats  # (1,)
    learning_weights: Floats  # (n_channels, n_user_bands)


@kernel
def process_hop(state: Pipeline, hop_index: int) -> tuple[int, float, float]:
    """Process `raw_uv`. Returns the bits above, the reliability and the distance."""
    filters, measures, repair = state.filters, state.measures, state.repair
    n_channels = len(filters.faults)
    slot = conceal_losses(repair.concealer, state.raw_uv, hop_index, repair.is_on[0] != 0)
    filter_hop(filters, repair.concealer.blocks[slot])
    track_hop(repair, filters, state.quality.set_aside)
    flags = HAS_LOST_SAMPLES if repair.concealer.n_lost[0] else 0
    for channel in range(n_channels):
        is_swinging = filters.traits[POWER, channel] > SWING_UV**2
        filters.faults[channel] |= state.contact_faults[channel] | faults.MOTION * is_swinging
    transform_hop(state.transform, filters.filtered, hop_index)
    add_referenced_segment(state.features, state.transform.segment, hop_index)
    window_decibels(state.features.bands, hop_index, state.features.decibels)
    measure_window(measures, filters, state.transform.segment, hop_index)
    for channel in range(n_channels):
        is_silent = measures.window[channel, TOTAL] < state.contact.silent_db
        if is_silent and not measures.window_faults[channel]:
            measures.window_faults[channel] = faults.FLAT
        measures.window_faults[channel] |= faults.MISSING * (repair.lost[channel] > MAX_LOST_SHARE)
    if hop_index + 1 >= measures.segment_hops and (hop_index + 1) % state.segment_stride == 0:
        flags |= _take_segment(state, hop_index)

    is_repaired = repair_window(repair, state.features, measures, state.quality.set_aside)
    _judge_window(state, is_repaired)
    has_enough = can_carry_on(state.quality.set_aside, state.quality.reference)
    flags |= _judge_usability(state, has_enough)
    reliability, share = 1.0 if has_enough else 0.0, 0.0
    for channel in range(n_channels):
        if not state.quality.set_aside[channel]:
            reliability = min(reliability, state.quality.channels[channel])
            share = max(share, min(repair.left_out[channel] + repair.lost[channel], 1.0))
    repair.largest_share[0] = share
    distance = score_row(state.scoring) if state.scoring.is_set[0] else np.nan
    return flags | IS_REPAIRED * (share > 0), reliability, distance


@subkernel
def _judge_window(state: Pipeline, is_repaired: bool) -> None:
    """Judge the window as it came, for what is learned and named, and again if it was repaired."""
    quality, repair = state.quality, state.repair
    unsettled = faults.UNSETTLED if state.counts[0] < _SETTLING_SEGMENTS else 0
    quality.repair_odds[:] = 0.0
    window = state.measures.window
    for is_second in range(1 + is_repaired):
        if is_second:
            weigh_repairs(quality, repair, window)
            window = repair.window
        for channel in range(len(window)):
            repair.raw_reasons[channel] = quality.reasons[channel]
            # The reasons double as the input, since a verdict replaces its own channel's entry.
            quality.reasons[channel] = _known_faults(state, channel) | unsettled
        judge_channels(quality, window, quality.reasons)
        judge_loudness(quality, window, state.levels.floor_db)
        if not is_second:
            _weigh_for_learning(state)
    for channel in range(len(window)):
        if repair.unweighed[channel] and repair.raw_reasons[channel] & ~faults.MAINS:
            quality.reasons[channel] = repair.raw_reasons[channel]
    judge_features(quality)


@subkernel
def _known_faults(state: Pipeline, channel: int) -> int:
    """The faults that need no weighing: the window's, the contact's and the standing alerts'."""
    present = state.measures.window_faults[channel] | state.contact.verdicts[channel]
    return int(present or state.guidance.lasting_faults[channel])


@subkernel
def _take_segment(state: Pipeline, hop_index: int) -> int:
    levels, n_taken = state.levels, state.counts[0]
    n_channels, span = levels.loudness.shape
    missing, n_lossy = faults.MISSING, 0
    for channel in range(n_channels):
        missing &= state.filters.faults[channel]
        n_lossy += MAX_LOST_SHARE < state.repair.lost[channel] < _ALL_LOST_SHARE
    # A dropout or heavy loss is the link's doing, and says nothing about the electrodes.
    if missing or 2 * n_lossy >= n_channels:
        return 0
    for channel in range(n_channels):
        segment = levels.segments[channel, n_taken % span]
        spoiled = measure_segment(state.measures, channel, hop_index, segment)
        spoiled |= state.measures.window[channel, TOTAL] < state.contact.silent_db
        levels.loudness[channel, n_taken % span] = np.inf if spoiled else loudness_of(segment)
    segment_s = state.segment_stride * state.hop_s
    least_rate = 1 / (n_taken + 1)
    averages = (
        (max(segment_s / _CORRELATION_S, least_rate), levels.correlations),
        (max(min(segment_s / _BRIEF_CORRELATION_S, 1.0), least_rate), levels.brief_correlations),
    )
    track_correlations(state.measures, state.transform.segment, hop_index, averages)
    state.counts[0] = n_taken + 1
    if n_taken % 2:
        return NEW_SEGMENT
    _update_levels(state, 2 * segment_s, n_taken < span // 2)
    return NEW_SEGMENT | NEW_LEVELS


@subkernel
def _update_levels(state: Pipeline, step_s: float, is_starting: bool) -> None:
    levels, usual, guidance = state.levels, state.quality.usual, state.guidance
    for channel in range(len(usual)):
        levels.coverage[channel] = estimate_floor(
            levels.segments[channel],
            levels.loudness[channel],
            levels.floor_db[channel],
            levels.mean_db[channel],
        )
        for level in range(LINE_NOISE):
            spread_db = levels.mean_db[channel, level] - levels.floor_db[channel, level]
            state.measures.window[channel, SPREAD + level] = spread_db
    window = state.measures.window
    judge_electrodes(state.contact, levels, window, guidance.lasting_faults, guidance.gain_db)
    for channel in range(len(usual)):
        if guidance.lasting_faults[channel] or not levels.coverage[channel]:
            continue
        for level in range(N_LEVELS):
            change_db = levels.floor_db[channel, level] - usual[channel, level]
            rate = step_s / (guidance.usual_rise_s[channel] if change_db > 0 else _USUAL_FALL_S)
            usual[channel, level] += change_db * (1.0 if is_starting else min(rate, 1.0))


@subkernel
def _weigh_for_learning(state: Pipeline) -> None:
    """Trust a channel only as far as it and the reference are sound."""
    quality = state.quality
    of_reference = 1.0
    for channel in range(len(quality.channels)):
        if quality.reference[channel]:
            of_reference = min(of_reference, quality.channels[channel])
    for band in range(state.learning_weights.shape[1]):
        is_held = False
        for classic in range(quality.band_spans[band, 0], quality.band_spans[band, 1]):
            is_held |= state.guidance.held_bands[classic] != 0
        for channel in range(len(quality.channels)):
            weight = learning_weight(min(quality.channels[channel], of_reference))
            state.learning_weights[channel, band] = 0.0 if is_held else weight


@subkernel
def _judge_usability(state: Pipeline, has_enough_channels: bool) -> int:
    """Blinks never turn `usable` off, other artifacts when they last, a fault at once."""
    quality = state.quality
    all_reasons, spoiled, broken = 0, False, not has_enough_channels
    for channel in range(len(quality.channels)):
        reasons = quality.reasons[channel]
        all_reasons |= reasons
        if not quality.set_aside[channel]:
            spoiled |= quality.channels[channel] < 0.5 and reasons & ~faults.MAINS != faults.BLINK
            broken |= _known_faults(state, channel) != 0
    lower_mark, upper_mark = _TROUBLE_MARKS
    trouble = state.trouble[0]
    trouble += (spoiled - trouble) * min(state.hop_s / _TROUBLE_S, 1.0)
    if broken or all_reasons & faults.UNSETTLED:
        state.counts[1] = False
    elif trouble < lower_mark or trouble > upper_mark:
        state.counts[1] = trouble < lower_mark
    state.trouble[0] = trouble
    return (USABLE if state.counts[1] else 0) | (HAS_REASONS if all_reasons else 0)
