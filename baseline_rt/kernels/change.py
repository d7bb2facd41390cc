"""How each channel's noise floors have changed, as the inputs of the drift detector's networks.

A change is measured twice: from the recent past, which shows an onset whatever the wearer's state
was before it, and from the baseline, which shows what crept in. Every input is a difference or a
mean over channels, so that one fit serves any montage and rate.
"""

import math
from typing import NamedTuple

from baseline_rt.arrays import Floats, Ints
from baseline_rt.kernels.jit import kernel, subkernel
from baseline_rt.kernels.noise_floor import NoiseFloor
from baseline_rt.kernels.window_stats import (
    BETA,
    DELTA,
    HIGH_FREQUENCY,
    LINE_NOISE,
    N_LEVELS,
    THETA,
)

# After the levels comes the change in a channel's correlation with those that it resembles.
COUPLING, N_COLUMNS = N_LEVELS, N_LEVELS + 1
# The two references.
RECENT, HOME = range(2)
# A channel is not judged; is judged against references that are held; or is also learned from
# and compared with.
IGNORED, HELD, WATCHED = range(3)
# A channel's traits are its change in all levels alike, what is left in each, and its coupling.
# Then come the sizes of the first and of what is left.
N_POOLED, N_TRAITS = N_COLUMNS + 1, N_COLUMNS + 3
_MEAN, _MEAN_SIZE, _SPREAD = range(3)
_WANDERING = (DELTA, THETA, BETA, HIGH_FREQUENCY)
N_CHANNEL_INPUTS = 2 * N_TRAITS + 4 * N_POOLED + 4
N_HEADSET_INPUTS = 6 * N_POOLED + 6 + len(_WANDERING) + LINE_NOISE + 2

# The recent past lies this far back, so that a noise floor has taken in a step before it does.
DELAY_S, _RECENT_S = 20.0, 12.0
# Line noise is this low only where there is no notch to measure it by.
_UNMEASURED_DB = -100.0


class Change(NamedTuple):
    """The references, and the stream's departure from them."""

    levels: NoiseFloor
    step_s: float
    roles: Ints  # (n_channels,)
    gain_db: Floats  # (n_channels,): gains that are under an alert, and so are taken off
    references_db: Floats  # (2, n_channels, N_COLUMNS)
    delayed_db: Floats  # ring (DELAY_S / step_s, n_channels, N_COLUMNS)
    home_correlations: Floats  # (n_channels, n_channels)
    wander_db: Floats  # (n_channels, N_LEVELS): the baseline's
    now_db: Floats  # (n_channels, N_COLUMNS)
    traits: Floats  # (2, n_channels, N_TRAITS)
    pooled: Floats  # (2, 3, N_POOLED): mean, mean size and spread of the watched channels' traits
    totals: Floats  # steps taken, watched channels, and the mean change in their correlations


@subkernel
def _compressed(decibels: float) -> float:
    """Nearly the same up to a few dB, and growing as a square root beyond."""
    return decibels / math.sqrt(1 + abs(decibels) / 6)


@subkernel
def measure_change(change: Change, scale: float) -> None:
    """Take in the newest noise floors. Changes count `scale` times their size."""
    _read_levels(change)
    n_channels, slot = len(change.roles), int(change.totals[0]) % len(change.delayed_db)
    change.totals[0] += 1
    rate = min(change.step_s / _RECENT_S, 1.0)
    for channel in range(n_channels):
        recent_db, delayed_db = change.references_db[RECENT, channel], change.delayed_db[slot]
        is_watched = change.roles[channel] == WATCHED
        for column in range(N_COLUMNS):
            recent_db[column] += (
                is_watched * rate * (delayed_db[channel, column] - recent_db[column])
            )
            delayed_db[channel, column] = (
                change.now_db[channel, column] if is_watched else recent_db[column]
            )
    for reference in range(2):
        for channel in range(n_channels):
            _describe(change, reference, channel, scale)
        _pool(change, reference)


@subkernel
def _read_levels(change: Change) -> None:
    n_channels, n_watched, moved = len(change.roles), 0, 0.0
    for channel in range(n_channels):
        for level in range(N_LEVELS):
            floor_db = change.levels.floor_db[channel, level]
            change.now_db[channel, level] = floor_db - change.gain_db[channel]
        coupling, weight = 0.0, 0.02
        for other in range(n_channels):
            if other != channel and change.roles[other] == WATCHED:
                then = change.home_correlations[channel, other]
                step = change.levels.correlations[channel, other] - then
                coupling += then * abs(then) * step
                weight += then * then
                moved += abs(step) * (change.roles[channel] == WATCHED)
        change.now_db[channel, COUPLING] = 10 * coupling / weight
        n_watched += change.roles[channel] == WATCHED
    change.totals[1] = n_watched
    change.totals[2] = 10 * moved / max(n_watched * (n_watched - 1), 1)


@subkernel
def _describe(change: Change, reference: int, channel: int, scale: float) -> None:
    now_db, then_db = change.now_db[channel], change.references_db[reference, channel]
    traits = change.traits[reference, channel]
    even_db = squares = 0.0
    # Delta is too restless to say much about a gain.
    for level in range(THETA, LINE_NOISE):
        even_db += scale * (now_db[level] - then_db[level]) / (LINE_NOISE - THETA)
    for level in range(N_LEVELS):
        source = HIGH_FREQUENCY if then_db[level] < _UNMEASURED_DB else level
        rest_db = scale * (now_db[source] - then_db[source]) - even_db
        traits[1 + level] = _compressed(rest_db)
        squares += rest_db**2 * (level != LINE_NOISE)
    traits[0] = _compressed(even_db)
    traits[1 + COUPLING] = now_db[COUPLING] - then_db[COUPLING]
    traits[N_POOLED] = abs(traits[0])
    traits[N_POOLED + 1] = _compressed(math.sqrt(squares / LINE_NOISE))


@subkernel
def _pool(change: Change, reference: int) -> None:
    traits, pooled = change.traits[reference], change.pooled[reference]
    share = 1 / max(change.totals[1], 1.0)
    for trait in range(N_POOLED):
        mean = size = spread = 0.0
        for channel in range(len(traits)):
            if change.roles[channel] == WATCHED:
                mean += share * traits[channel, trait]
                size += share * abs(traits[channel, trait])
        for channel in range(len(traits)):
            if change.roles[channel] == WATCHED:
                spread += share * abs(traits[channel, trait] - mean)
        pooled[_MEAN, trait], pooled[_MEAN_SIZE, trait], pooled[_SPREAD, trait] = mean, size, spread


@subkernel
def has_changed(change: Change, channel: int) -> bool:
    """Whether a channel has moved enough to be worth the network's time."""
    largest = 0.0
    for reference in range(2):
        traits = change.traits[reference, channel]
        largest = max(largest, traits[N_POOLED] + traits[N_POOLED + 1])
    return change.roles[channel] != IGNORED and largest > 2.5


@subkernel
def plain_gain_db(change: Change) -> float:
    """The watched channels' mean change from home in all levels alike, less that in their shape."""
    total_db = 0.0
    for channel in range(len(change.roles)):
        traits = change.traits[HOME, channel]
        if change.roles[channel] == WATCHED:
            total_db += max(traits[N_POOLED] - traits[N_POOLED + 1], 0.0)
    return float(total_db / max(change.totals[1], 1.0))


@subkernel
def write_channel_inputs(change: Change, channel: int, out: Floats) -> None:
    """A channel's own traits, and those of the other watched channels."""
    is_counted, n_watched = change.roles[channel] == WATCHED, change.totals[1]
    n_others = n_watched - is_counted
    share = 1 / n_others if n_others else 0.0
    for reference in range(2):
        traits, pooled = change.traits[reference, channel], change.pooled[reference]
        for trait in range(N_TRAITS):
            out[reference * N_TRAITS + trait] = traits[trait]
        for trait in range(N_POOLED):
            own, place = is_counted * traits[trait], 2 * N_TRAITS + 4 * trait
            out[place + reference] = share * (n_watched * pooled[_MEAN, trait] - own)
            if reference == RECENT:
                out[place + 2] = share * (n_watched * pooled[_MEAN_SIZE, trait] - abs(own))
                out[place + 3] = abs(traits[trait] - out[place]) * (n_others > 0)
    likeness = 0.0
    for other in range(len(change.roles)):
        if other != channel and change.roles[other] == WATCHED:
            likeness = max(likeness, abs(change.home_correlations[channel, other]))
    end = N_CHANNEL_INPUTS
    out[end - 4], out[end - 3] = change.totals[2], likeness
    out[end - 2], out[end - 1] = 1 / (n_others + 1), n_others == 0


@subkernel
def write_headset_inputs(change: Change, out: Floats) -> None:
    """The watched channels' pooled traits, and how restless they were and are."""
    levels, share = change.levels, 1 / max(change.totals[1], 1.0)
    for index, value in enumerate(change.pooled.flat):
        out[index] = value
    first = change.pooled.size
    for index in range(first, N_HEADSET_INPUTS):
        out[index] = 0.0
    out[first], out[first + 3] = 100.0, 100.0
    for channel in range(len(change.roles)):
        if change.roles[channel] != WATCHED:
            continue
        for reference in range(2):
            traits, place = change.traits[reference, channel], first + 3 * reference
            size = math.sqrt(traits[N_POOLED] ** 2 + traits[N_POOLED + 1] ** 2)
            out[place], out[place + 2] = min(out[place], size), max(out[place + 2], size)
            out[place + 1] += share * size
        for index, level in enumerate(_WANDERING):
            out[first + 6 + index] += share * min(change.wander_db[channel, level], 4.0)
        for level in range(LINE_NOISE):
            bursts_db = levels.mean_db[channel, level] - levels.floor_db[channel, level]
            out[first + 6 + len(_WANDERING) + level] += share * _compressed(bursts_db)
    out[N_HEADSET_INPUTS - 2], out[N_HEADSET_INPUTS - 1] = change.totals[2], share


class Inputs(NamedTuple):
    """What the networks are fitted on."""

    change: Change
    channel_rows: Floats  # (n_channels, N_CHANNEL_INPUTS), starting with NaN if unchanged
    headset_row: Floats  # (N_HEADSET_INPUTS,)


@kernel
def write_inputs(inputs: Inputs) -> None:
    """Fill in every channel's inputs and the headset's."""
    change, channel_rows = inputs.change, inputs.channel_rows
    for channel in range(len(channel_rows)):
        write_channel_inputs(change, channel, channel_rows[channel])
        if not has_changed(change, channel):
            channel_rows[channel, 0] = math.nan
    write_headset_inputs(change, inputs.headset_row)
