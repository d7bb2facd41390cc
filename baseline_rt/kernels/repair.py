"""Repair: a window that holds a blink or a pop gets its features from the samples round it.

The stage has a spectrum of its own. It replaces a channel's features only when a strong, brief
deflection has made the window less than calm, so all other windows stay exactly as they were.
"""

from typing import NamedTuple

import numpy as np

from baseline_rt.arrays import Floats, Ints
from baseline_rt.kernels.concealment import Concealer
from baseline_rt.kernels.filters import DEEPEST, HIGHEST, Filters
from baseline_rt.kernels.jit import subkernel
from baseline_rt.kernels.mask import draw_mask, share_mask
from baseline_rt.kernels.masked_welch import MaskedWelch, transform_window
from baseline_rt.kernels.simd import WIDTH, load, splat, store
from baseline_rt.kernels.transients import Transients, find_transients
from baseline_rt.kernels.welch import (
    POWER_FLOOR_UV2,
    Features,
    decibels,
)
from baseline_rt.kernels.window_stats import (
    ALPHA,
    BETA,
    BURST,
    CREST,
    DELTA,
    HIGH_FREQUENCY,
    N_BANDS,
    THETA,
    WindowStats,
)

CALM_PEAK_TO_PEAK_UV = 100.0
# The features' high-pass rings for this long after a blink.
RINGING_S = 1.5
MAX_STALE_S = 1.0
# A window that has lost more than this share is `missing`.
MAX_LOST_SHARE = 0.15

# In usual peaks: a deflection that starts a repair, and one at that time that lets a channel join.
_STRONG_DEFLECTION, _JOINING_DEFLECTION = 4.5, 2.1
# A blink or a pop has much of its power in delta. A burst of theta or alpha has next to none.
_RHYTHM_OVER_DELTA_DB = 13.0
# Deep sleep: what is left round the deflection is a slow wave too. Few waking windows pass both.
_SLOW_WAVE_DB, _SLOW_WAVE_OVER_BETA_DB = 19.0, 10.0
# With less of the window left, the last estimate stands in for a moment.
MIN_KEPT = 0.04

# Rows of `Repair.ages`, in hops.
_SINCE_STRONG, _SINCE_STRUCK, _STALE = range(3)
# Rows of a hop in `Repair.hops`.
_LOST, _HIGHEST, _DEEPEST = range(3)
# Rows of `Repair.sums`.
_WEIGHT, _FAST_POWER, _LARGEST_FAST, _POWER, _LARGEST_POWER, _SQUARED_MASK, _MASK = range(7)
N_SUMS = 7


class Repair(NamedTuple):
    """All the state of the repair stage."""

    is_on: Ints  # (1,)
    reach_hops: int  # how long a deflection spoils windows
    max_stale_hops: int
    concealer: Concealer
    transients: Transients
    depths: Floats  # room to draw the mask in
    mask: Floats  # its last rows: a weight for each sample of the window, in time order
    welch: MaskedWelch
    hops: Floats  # ring (window_hops, 3, n_channels): its part of `lost`, and its extremes
    ages: Ints  # (3, n_channels)
    sums: Floats  # (N_SUMS, n_lanes), over the masked window
    members: Ints  # (n_channels,): not 0 for a channel that the latest window repairs
    window: Floats  # like `WindowStats.window`, after repair
    decibels: Floats  # (n_channels, n_user_bands): the latest repaired features
    lost: Floats  # (n_channels,): the share of the window that was lost
    left_out: Floats  # (n_channels,): the share of the window that was masked
    unweighed: Floats  # (n_channels,): the share of the spectrum's weight that went with it
    evidence: Floats  # (n_channels, N_REPAIR_EVIDENCE)
    raw_reasons: Ints  # (n_channels,): those of the window before repair
    largest_share: Floats  # (1,): of a channel's window that was lost or masked


@subkernel
def track_hop(repair: Repair, filters: Filters, set_aside: Ints) -> None:
    """Take in the newest hop. This is all that a calm window costs."""
    first_row = find_transients(repair.transients, filters)
    hop, ages = repair.hops[first_row // len(filters.filtered)], repair.ages
    deflections, is_striking = repair.transients.largest[0], False
    for channel in range(len(set_aside)):
        is_strong = deflections[channel] > _STRONG_DEFLECTION and not set_aside[channel]
        ages[_SINCE_STRONG, channel] = 0 if is_strong else ages[_SINCE_STRONG, channel] + 1
        is_striking |= is_strong
    for channel in range(len(set_aside)):
        is_struck = is_striking and deflections[channel] > _JOINING_DEFLECTION
        ages[_SINCE_STRUCK, channel] = 0 if is_struck else ages[_SINCE_STRUCK, channel] + 1
        share = repair.concealer.n_lost[channel] * repair.is_on[0] / len(repair.mask)
        hop[_HIGHEST, channel] = filters.traits[HIGHEST, channel]
        hop[_DEEPEST, channel] = filters.traits[DEEPEST, channel]
        hop[_LOST, channel] = share
        if share or repair.lost[channel]:
            repair.lost[channel] = 0.0
            for slot in range(len(repair.hops)):
                repair.lost[channel] += repair.hops[slot, _LOST, channel]


@subkernel
def repair_window(
    repair: Repair, features: Features, measures: WindowStats, set_aside: Ints
) -> bool:
    """Replace the features of the channels that need it. Returns whether there are any."""
    if not _choose_members(repair, measures, set_aside):
        return False
    is_referenced = False
    for share in features.reference:
        is_referenced |= share != 0
    weights = repair.mask
    for lane in range(0, len(repair.members), WIDTH):
        draw_mask(repair.depths, repair.transients, lane)
    if is_referenced:
        # What the channels have in common cancels only if all leave out the same samples.
        share_mask(weights, repair.members)
    first_row = repair.transients.counts[0] % len(weights)
    transform_window(repair.welch, repair.transients.whitened, weights, first_row)
    _sum_masked_window(repair, measures.taper, weights, first_row)
    is_any = False
    for channel in range(len(repair.members)):
        is_repaired = repair.members[channel] or is_referenced
        if is_repaired and _estimate_channel(repair, measures.window, channel):
            for band in range(features.decibels.shape[1]):
                features.decibels[channel, band] = repair.decibels[channel, band]
            is_any = True
        else:
            repair.members[channel], repair.ages[_STALE, channel] = 0, repair.max_stale_hops
            for column in range(measures.window.shape[1]):
                repair.window[channel, column] = measures.window[channel, column]
    return is_any


@subkernel
def _choose_members(repair: Repair, measures: WindowStats, set_aside: Ints) -> bool:
    is_struck, is_calm, members = False, True, repair.members
    for channel in range(len(members)):
        repair.left_out[channel] = repair.unweighed[channel] = 0.0
        levels = measures.window[channel]
        members[channel] = (
            repair.ages[_SINCE_STRUCK, channel] < repair.reach_hops
            and max(levels[THETA], levels[ALPHA]) < levels[DELTA] + _RHYTHM_OVER_DELTA_DB
            and not (measures.window_faults[channel] or set_aside[channel])
        )
        if members[channel]:
            is_struck |= repair.ages[_SINCE_STRONG, channel] < repair.reach_hops
            is_calm &= _peak_to_peak_uv(repair.hops, channel) < CALM_PEAK_TO_PEAK_UV
    if repair.is_on[0] and is_struck and not is_calm:
        return True
    for channel in range(len(members)):
        members[channel], repair.ages[_STALE, channel] = 0, repair.max_stale_hops
    return False


@subkernel
def _peak_to_peak_uv(hops: Floats, channel: int) -> float:
    highest = deepest = -np.inf
    for slot in range(len(hops)):
        highest = max(highest, hops[slot, _HIGHEST, channel])
        deepest = max(deepest, hops[slot, _DEEPEST, channel])
    return highest + deepest


@subkernel
def _sum_masked_window(repair: Repair, taper: Floats, weights: Floats, first_row: int) -> None:
    """What `measure_window` takes from the hops, over the samples that the mask keeps."""
    whitened, sums, hop = repair.transients.whitened, repair.sums, len(weights) // len(taper)
    for lane in range(0, len(repair.members), WIDTH):
        weight = fast = largest_fast = power = largest_power = squares = kept = splat(0.0)
        previous = load(whitened, (first_row, lane))
        slope = load(whitened, (first_row + 1, lane)) - previous
        for number in range(len(taper)):
            start = (first_row + number * hop) % len(weights)
            its_squares = its_fast = its_power = splat(0.0)
            for index in range(hop):
                value = load(whitened, (start + index, lane))
                share = load(weights, (number * hop + index, lane))
                diff2 = share * (value - previous - slope)
                previous, slope = value, value - previous
                its_fast += diff2 * diff2
                largest_fast = max(largest_fast, diff2 * diff2)
                its_power += (share * value) * (share * value)
                its_squares += share * share
                kept += share
            weight += taper[len(taper) - 1 - number] * its_squares
            fast += taper[len(taper) - 1 - number] * its_fast
            power, squares = power + its_power, squares + its_squares
            largest_power = max(largest_power, its_power / hop)
        totals = (weight, fast, largest_fast, power, largest_power, squares, kept)
        for row, total in enumerate(totals):
            store(sums, (row, lane), total)


@subkernel
def _estimate_channel(repair: Repair, raw_window: Floats, channel: int) -> bool:
    """Fill in the channel's row of `decibels` and `window`, unless it is better left alone."""
    welch, sums, window = repair.welch, repair.sums[:, channel], repair.window[channel]
    kept = welch.kept[0, channel]
    if kept < MIN_KEPT:
        repair.ages[_STALE, channel] += 1
        if repair.ages[_STALE, channel] > repair.max_stale_hops:
            return False
    else:
        repair.ages[_STALE, channel] = 0
        kept_db = decibels(kept)
        for band in range(repair.decibels.shape[1]):
            level_db = welch.features.decibels[channel, band]
            # A channel that is its own reference stays at the floor.
            repair.decibels[channel, band] = level_db - kept_db * (level_db > decibels(0.0) + 1)
        for column in range(len(window)):
            window[column] = raw_window[channel, column]
        for band in range(N_BANDS):
            window[band] = welch.classic_db[channel, band] - kept_db
        if window[DELTA] > max(_SLOW_WAVE_DB, window[BETA] + _SLOW_WAVE_OVER_BETA_DB):
            return False
        fast = sums[_FAST_POWER] / sums[_WEIGHT] + POWER_FLOOR_UV2
        power = sums[_POWER] / sums[_SQUARED_MASK] + POWER_FLOOR_UV2
        window[HIGH_FREQUENCY], window[CREST] = decibels(fast), decibels(sums[_LARGEST_FAST] / fast)
        window[BURST] = decibels(sums[_LARGEST_POWER] / power)
    repair.left_out[channel] = 1 - sums[_MASK] / len(repair.mask)
    repair.unweighed[channel] = max(1 - kept, 1e-9)
    return True
