"""A band's envelope with little delay, and the value, threshold and reward that follow from it.

The envelope comes from a complex FIR filter that estimates the band's analytic signal of a moment
ago (Smetanin et al. 2020, "Towards zero-latency neurofeedback"). The stage has its own front end,
since it runs about 32 times a second and cannot wait for a hop.
"""

import math
from typing import NamedTuple

import numpy as np

from baseline_rt.arrays import Floats, Ints
from baseline_rt.kernels import faults
from baseline_rt.kernels.concealment import Concealer, conceal_losses
from baseline_rt.kernels.filters import DIFF2_POWER, Filters, filter_hop
from baseline_rt.kernels.jit import kernel, subkernel
from baseline_rt.kernels.rings import earlier
from baseline_rt.kernels.simd import WIDTH, load, splat, store
from baseline_rt.kernels.transients import Transients, find_transients, usual_peak_uv
from baseline_rt.kernels.welch import decibels

# Entries of `FeedbackState.loop`. The first six are what has been learned about the wearer.
LEARNED_S, MEAN_DB, VARIANCE_DB2, THRESHOLD, VALUE, REWARD = range(6)
N_LEARNED = 6
_LIVE_S, _HOLD_S, _HELD_S, _IS_GROSS, _AMPLITUDES = range(6, 11)
N_LOOP = 12
# Rows of `FeedbackState.levels`.
_PEAK, _FAST_POWER, _USUAL_FAST_POWER, _SOUND_S = range(4)

# The value takes each power this many steps late, by when an artifact in it has been seen.
WAITING_STEPS = 3

_SETTLING_S = 1.0
# These take seconds to see, so the frames' verdict is used.
_LASTING_FAULTS = faults.NO_CONTACT | faults.POOR_CONTACT | faults.BRIDGED | faults.WRONG_RATE
# A deflection, in usual peaks, that starts a hold and one that keeps it up.
_START_DEFLECTION, _KEEP_DEFLECTION = 3.5, 2.0
# One that would echo in the filter's long tail, and is left out of it.
_GROSS_DEFLECTION = 10.0
# The mean over 0.1 s keeps less than this of a rhythm of 8 Hz or more.
_RHYTHM_SHARE, _PEAK_DECAY_S = 0.3, 0.2
_MUSCLE_RATIO, _MUSCLE_S, _MUSCLE_STEP_A_SECOND = 7.0, 0.06, 0.5
# An artifact is seen this late, and stays in the filter's main lobe for this long.
_LEAD_S, _HANGOVER_S = 0.09, 0.2
# A reward that was held for good would pay for taking the headset off.
MAX_HELD_REWARD_S = 10.0

_AMPLITUDE_S, _VALUE_S = 0.2, 0.15
_REFERENCE_S, _THRESHOLD_S = 120.0, 10.0
_STARTING_VARIANCE_DB2, _STARTING_WEIGHT_S = 4.0, 1.0
# With this slope a logistic curve is within 0.01 of the normal distribution function.
_LOGISTIC_SLOPE = 1.7


class FeedbackState(NamedTuple):
    """All the state of the feedback stage."""

    raw_uv: Floats  # ring (n_slots, step, n_channels): the input
    results: Floats  # ring (n_slots, 5): the metric in dB, value, threshold, reward, and the hold
    step_s: float
    direction: float  # 1 rewards a rise and -1 a fall
    reward_rate: float
    concealer: Concealer
    filters: Filters
    transients: Transients
    taps: Floats  # (n_bands, n_steps, step, 2), newest step first; a second band divides the first
    diff2_gains: Floats  # (n_bands,): the most that a band's power adds to the second difference's
    chosen: Ints  # (n_channels,): 1 for a channel that is averaged
    reference: Floats  # (n_channels,): each channel's share of what is subtracted
    frame_reasons: Ints  # (n_channels,): the latest frame's
    spoiled: Ints  # ring (n_steps,): 1 for a step that the value leaves out
    analytic: Floats  # (2, n_bands, 2, n_lanes): of all steps, and of those that are not spoiled
    levels: Floats  # (4, n_channels)
    waiting: Floats  # ring (WAITING_STEPS, 2): the powers that are yet to reach the value
    loop: Floats  # (N_LOOP,)


@kernel
def process_steps(state: FeedbackState, first_step: int, n_steps: int) -> None:
    """Process some slots of `raw_uv` into those of `results`."""
    for step_index in range(first_step, first_step + n_steps):
        slot = step_index % len(state.raw_uv)
        result, loop = state.results[slot], state.loop
        result[0], result[4] = _process_step(state, state.raw_uv[slot], step_index)
        result[1], result[2], result[3] = loop[VALUE], loop[THRESHOLD], loop[REWARD]


@subkernel
def _process_step(state: FeedbackState, raw_uv: Floats, step_index: int) -> tuple[float, bool]:
    """Update `loop`. Returns the metric in dB, and whether it is held."""
    loop, n_channels = state.loop, len(state.chosen)
    newest = conceal_losses(state.concealer, raw_uv, step_index, True)
    filter_hop(state.filters, state.concealer.blocks[newest])
    first_row = find_transients(state.transients, state.filters)
    slot = first_row // len(raw_uv)
    state.spoiled[slot] = 0
    _estimate_analytic(state, slot)

    is_spoiled = is_gross = False
    for channel in range(n_channels):
        has_artifact = _has_artifact(state, channel, first_row)
        if has_artifact and (state.chosen[channel] or state.reference[channel]):
            is_spoiled = True
            is_gross |= state.transients.largest[0, channel] > _GROSS_DEFLECTION
    loop[_IS_GROSS] = is_gross or (loop[_IS_GROSS] and loop[_HOLD_S] > 0)
    if is_spoiled and loop[_IS_GROSS]:
        for age in range(round(_LEAD_S / state.step_s) + 1):
            state.spoiled[earlier(slot, age, len(state.spoiled))] = 1
    loop[_HOLD_S] = _HANGOVER_S if is_spoiled else loop[_HOLD_S] - state.step_s
    waiting = state.waiting[step_index % len(state.waiting)]
    first, second = _metric_powers(state, state.analytic[0])
    is_held = loop[_HOLD_S] > 0 or step_index * state.step_s < _SETTLING_S
    is_held |= np.isnan(first + waiting[0])
    if is_held:
        loop[_HELD_S] += state.step_s
        loop[REWARD] *= loop[_HELD_S] <= MAX_HELD_REWARD_S
    else:
        loop[_HELD_S] = 0.0
        _update_reward(state, _smooth(state, waiting[0], waiting[1]))
    waiting[0], waiting[1] = _metric_powers(state, state.analytic[1])
    return decibels(0.0) if np.isnan(first) else decibels(first) - decibels(second), is_held


@subkernel
def _estimate_analytic(state: FeedbackState, newest: int) -> None:
    taps, whitened = state.taps, state.transients.whitened
    n_bands, n_steps, step, _ = taps.shape
    for band in range(n_bands):
        for lane in range(0, len(state.chosen), WIDTH):
            real = imaginary = sound_real = sound_imaginary = splat(0.0)
            for age in range(n_steps):
                slot = earlier(newest, age, n_steps)
                its_real = its_imaginary = splat(0.0)
                for index in range(step):
                    value = load(whitened, (slot * step + index, lane))
                    its_real += taps[band, age, index, 0] * value
                    its_imaginary += taps[band, age, index, 1] * value
                real, imaginary = real + its_real, imaginary + its_imaginary
                if not state.spoiled[slot]:
                    sound_real += its_real
                    sound_imaginary += its_imaginary
            store(state.analytic, (0, band, 0, lane), real)
            store(state.analytic, (0, band, 1, lane), imaginary)
            store(state.analytic, (1, band, 0, lane), sound_real)
            store(state.analytic, (1, band, 1, lane), sound_imaginary)


@subkernel
def _metric_powers(state: FeedbackState, analytic: Floats) -> tuple[float, float]:
    """The metric's numerator, and its denominator or 1."""
    second = _band_power(state, analytic[1]) if len(analytic) > 1 else 1.0
    return _band_power(state, analytic[0]), second


@subkernel
def _band_power(state: FeedbackState, analytic: Floats) -> float:
    """The chosen channels' mean power in µV² after re-referencing, or NaN if none is chosen."""
    total, count = 0.0, 0
    for part in range(2):
        common = 0.0
        for channel in range(len(state.chosen)):
            common += state.reference[channel] * analytic[part, channel]
        for channel in range(len(state.chosen)):
            total += state.chosen[channel] * (analytic[part, channel] - common) ** 2
            count += state.chosen[channel]
    return total / count  # twice the count, as the analytic signal has twice the power


@subkernel
def _has_artifact(state: FeedbackState, channel: int, first_row: int) -> bool:
    """Whether the newest step has a fault, a slow deflection, or a burst of muscle or a pop."""
    levels, transients = state.levels, state.transients
    peak_uv = levels[_PEAK, channel] * (1 - state.step_s / _PEAK_DECAY_S)
    for row in range(first_row, first_row + state.raw_uv.shape[1]):
        peak_uv = max(peak_uv, abs(transients.whitened[row, channel]))
    levels[_PEAK, channel] = peak_uv
    deflection = transients.largest[0, channel]
    if state.loop[_HOLD_S] > 0:
        is_deflected = deflection > _KEEP_DEFLECTION
    else:
        is_deflected = deflection > _START_DEFLECTION
    is_deflected &= deflection * usual_peak_uv(transients, channel) > _RHYTHM_SHARE * peak_uv
    # A dead channel must not lower the usual power of fast noise.
    if state.filters.faults[channel] or _has_fast_noise(state, channel):
        return True
    return bool(is_deflected or state.frame_reasons[channel] & _LASTING_FAULTS)


@subkernel
def _has_fast_noise(state: FeedbackState, channel: int) -> bool:
    levels = state.levels
    power, usual = levels[_FAST_POWER, channel], levels[_USUAL_FAST_POWER, channel]
    power += (state.filters.traits[DIFF2_POWER, channel] - power) * state.step_s / _MUSCLE_S
    levels[_SOUND_S, channel] += state.step_s
    seconds = levels[_SOUND_S, channel]
    if seconds < _SETTLING_S / 2 or usual < 1e-6:
        usual = power
    # The usual power is a running lower quartile, which moves faster at first.
    step = state.step_s * max(_MUSCLE_STEP_A_SECOND, 4 / seconds)
    usual = usual * (1 + step / 4) if power > usual else usual / (1 + 3 * step / 4)
    levels[_FAST_POWER, channel], levels[_USUAL_FAST_POWER, channel] = power, usual
    # A strong rhythm in the band that is being trained is no artifact.
    for band in range(len(state.taps)):
        real, imaginary = state.analytic[0, band, 0, channel], state.analytic[0, band, 1, channel]
        power -= state.diff2_gains[band] * (real**2 + imaginary**2) / 2
    return bool(power > _MUSCLE_RATIO * usual)


@subkernel
def _smooth(state: FeedbackState, first: float, second: float) -> float:
    """The metric in dB from smoothed amplitudes, which have no deep dips as decibels do."""
    loop = state.loop
    loop[_LIVE_S] += state.step_s
    rate = state.step_s / min(_AMPLITUDE_S, loop[_LIVE_S])
    loop[_AMPLITUDES] += rate * (math.sqrt(first) - loop[_AMPLITUDES])
    loop[_AMPLITUDES + 1] += rate * (math.sqrt(second) - loop[_AMPLITUDES + 1])
    return decibels(loop[_AMPLITUDES] ** 2) - decibels(loop[_AMPLITUDES + 1] ** 2)


@subkernel
def _update_reward(state: FeedbackState, metric_db: float) -> None:
    """Place the metric within this session's own, and move the threshold to keep the rate."""
    loop, step_s = state.loop, state.step_s
    if loop[LEARNED_S] == 0:
        loop[MEAN_DB], loop[VARIANCE_DB2] = metric_db, _STARTING_VARIANCE_DB2
    loop[LEARNED_S] += step_s
    change_db = metric_db - loop[MEAN_DB]
    score = state.direction * change_db / math.sqrt(loop[VARIANCE_DB2] + 0.01)
    target = 1 / (1 + math.exp(min(-_LOGISTIC_SLOPE * score, 50.0)))
    loop[VALUE] += (target - loop[VALUE]) * step_s / _VALUE_S
    loop[MEAN_DB] += change_db * step_s / min(loop[LEARNED_S], _REFERENCE_S)
    variance_rate = step_s / min(loop[LEARNED_S] + _STARTING_WEIGHT_S, _REFERENCE_S)
    loop[VARIANCE_DB2] += (change_db**2 - loop[VARIANCE_DB2]) * variance_rate
    # Moving the threshold before it is applied lets a client check the reward against it.
    threshold = loop[THRESHOLD] + (loop[REWARD] - state.reward_rate) * step_s / _THRESHOLD_S
    loop[THRESHOLD] = min(max(threshold, 0.0), 1.0)
    loop[REWARD] = loop[VALUE] > loop[THRESHOLD]
