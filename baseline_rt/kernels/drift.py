"""What is wrong with each electrode and what has changed in the wearer, judged once a second.

Two small networks tell a headset's changes from a wearer's. One judges each channel: a gain, added
noise, or neither. The other judges whether the headset as a whole sits differently. A lasting
change that neither blames on the headset is the wearer's.
"""

import math
from typing import NamedTuple

from baseline_rt.arrays import Floats, Ints
from baseline_rt.kernels import faults
from baseline_rt.kernels.change import (
    HELD,
    HOME,
    IGNORED,
    RECENT,
    WATCHED,
    Change,
    has_changed,
    measure_change,
    plain_gain_db,
    write_channel_inputs,
    write_headset_inputs,
)
from baseline_rt.kernels.jit import kernel, subkernel
from baseline_rt.kernels.network import Network, evaluate
from baseline_rt.kernels.pipeline import USUAL_RISE_S, Guidance
from baseline_rt.kernels.reliability import NOTABLE_LINE_NOISE_DB
from baseline_rt.kernels.window_stats import BETA, DELTA, GAMMA, HIGH_FREQUENCY, LINE_NOISE, N_BANDS

# Bits of a channel's findings. The last three are only ever given to the kernel, in `standing`.
DEAD, LOOSE, BRIDGED, NOISE, LEVEL, MAINS, REFIT, OFF, UNLEARNED, EXCLUDED = (
    1 << bit for bit in range(10)
)
# An alert for one of these sets its channels aside.
BAD = DEAD | LOOSE | BRIDGED | NOISE | OFF

# Findings that are timed as one, since a diagnosis may waver while a fault comes into view.
CONTACT_TIMER, BRIDGE_TIMER, CHANGE_TIMER, MAINS_TIMER, REFIT_TIMER = range(5)
TIMED = (DEAD | LOOSE, BRIDGED, NOISE | LEVEL, MAINS, REFIT)
# How long each must last, and how many times faster its time drains while it is absent.
_HOLD_S = (8.0, 6.0, 7.0, 12.0, 8.0)
_DRAIN = (1.0, 2.0, 2.0, 2.0, 2.0)
# A noise floor shows a fall some 8 s sooner than a rise, so a fall can wait longer.
_FALL_PACE = 0.6

# Log odds beyond which a network's verdict is a finding, and a channel is under suspicion.
_CHANNEL_LIMIT, _HEADSET_LIMIT, _SUSPECT_LIMIT = 0.0, 0.25, -1.5
_CERTAIN = 20.0
# EEG that has only been amplified, by up to about 14 dB, may be as loud as a loose electrode.
_PLAIN_GAIN_ODDS, _PLAIN_GAIN_SIZE = 3.0, 7.7
# Noise harms no feature unless some band has risen this far, from the recent past and from home.
_HARMFUL_DB = (4.5, 3.0)
# Gamma alone follows muscle tone, and must rise by this much more.
_MUSCLE_TONE_DB = 10.0
# Noise lowers no band. If delta falls this far, as on waking, beta must rise as much more.
_AROUSAL_DB = 3.0
# Amplifiers ring and hands adjust the headset for this many segments at a stream's start.
_STARTING_SEGMENTS = 24
# So that nothing flaps, what stands holds down to this share of its limit.
_HOLDING_SHARE = 0.55
_LINE_NOISE_RISE_DB = 15.0
_BRIDGE_CORRELATION, _BRIDGE_RISE, _BRIDGE_LOUDER_DB = 0.95, 1.0, 4.0
_HARD_FAULTS = ~(faults.MISSING | faults.UNSETTLED)

_SHIFT_HOLD_S, _SHIFT_CLEAR_S = 12.0, 20.0
_SHIFTED_RISE_S = 4.0


class Shifts(NamedTuple):
    """Each classic band's departure from where the wearer was."""

    origin_db: Floats  # (n_channels, N_BANDS)
    limits_db: Floats  # like `origin_db`
    moved: Floats  # like `origin_db`: the departure over its limit, or 0 if it may be a fault's
    progress: Floats  # (N_BANDS,): a shift begins at 1 and ends at 0
    standing: Ints  # (N_BANDS,)


class Detector(NamedTuple):
    """What the detector reads, its findings, and how long they have lasted."""

    change: Change
    shifts: Shifts
    channel_network: Network
    headset_network: Network
    window: Floats  # (n_channels, N_MEASURES)
    window_faults: Ints  # (n_channels,)
    verdicts: Ints  # (n_channels,): of `contact`
    last_uv: Floats  # the filters' last sample, which is NaN if it was lost
    counts: Ints  # the pipeline's, of which the first is the segments taken
    guidance: Guidance
    standing: Ints  # (n_channels,): findings that are under an alert
    refit_odds: Floats  # added to a refit's log odds: outright, and for each dB of plain gain
    findings: Ints  # (n_channels,)
    log_odds: Floats  # (n_channels, 2): of any fault, and of noise
    progress: Floats  # (n_channels, len(TIMED)): an alert is due at 1


@kernel
def detect(detector: Detector, sensitivity: float) -> bool:
    """Judge the newest noise floors. Returns whether an alert or a change of shift is due."""
    change, findings = detector.change, detector.findings
    n_channels = len(findings)
    for channel in range(n_channels):
        findings[channel] = _contact_findings(detector, channel)
    _find_bridges(detector)
    for channel in range(n_channels):
        standing = detector.standing[channel]
        is_ignored = findings[channel] & ~LOOSE or standing & (UNLEARNED | EXCLUDED)
        if is_ignored or change.levels.coverage[channel] < 0.5:
            change.roles[channel] = IGNORED
        else:
            change.roles[channel] = HELD if standing & BAD or findings[channel] else WATCHED
    measure_change(change, max(sensitivity, 1.0) ** 0.7)

    eagerness = 1.5 * math.log(sensitivity)
    # More channels give chance more tries.
    limit = _CHANNEL_LIMIT - eagerness + 0.5 * math.log(max(n_channels / 4, 1.0))
    n_changed = 0
    for channel in range(n_channels):
        n_changed += _judge_channel(detector, channel, limit) and change.roles[channel] == WATCHED
    if n_changed and change.totals[1] >= 2:
        write_headset_inputs(change, detector.headset_network.activations[0])
        evaluate(detector.headset_network)
        log_odds = detector.headset_network.activations[-1, 0] + detector.refit_odds[0]
        log_odds += detector.refit_odds[1] * plain_gain_db(change)
        # A high sensitivity has magnified the changes, which is too much for a sum over channels.
        for channel in range(n_channels * (log_odds > _HEADSET_LIMIT + abs(eagerness))):
            findings[channel] |= REFIT * (change.roles[channel] == WATCHED)
    return _advance_timers(detector) | _follow_wearer(detector)


@subkernel
def _contact_findings(detector: Detector, channel: int) -> int:
    """Lost packets are the radio's doing. Only a channel that is lost on its own is dead."""
    verdict = detector.verdicts[channel]
    if detector.window_faults[channel] & _HARD_FAULTS or verdict & faults.NO_CONTACT:
        return DEAD
    # No noise floors come while all are lost, and random loss is too sparse to run a timer up.
    if math.isnan(detector.last_uv[channel]):
        return DEAD
    return LOOSE if verdict & faults.POOR_CONTACT else BRIDGED if verdict & faults.BRIDGED else 0


@subkernel
def _fisher(correlation: float) -> float:
    return math.atanh(min(max(correlation, -0.9999), 0.9999))


@subkernel
def _find_bridges(detector: Detector) -> None:
    """Two electrodes that have become alike, and not because the same noise is on both."""
    change, standing = detector.change, detector.standing
    home_db = change.references_db[HOME]
    for row in range(len(standing)):
        for column in range(row):
            correlation = change.levels.brief_correlations[row, column]
            if correlation < _BRIDGE_CORRELATION or (standing[row] | standing[column]) & UNLEARNED:
                continue
            rise = _fisher(correlation) - _fisher(change.home_correlations[row, column])
            louder_db = min(
                detector.window[row, GAMMA] - home_db[row, GAMMA],
                detector.window[column, GAMMA] - home_db[column, GAMMA],
            )
            if rise > _BRIDGE_RISE and louder_db < _BRIDGE_LOUDER_DB:
                detector.findings[row] |= BRIDGED
                detector.findings[column] |= BRIDGED


@subkernel
def _judge_channel(detector: Detector, channel: int, limit: float) -> bool:
    """Add the findings that need a baseline. Returns whether the channel has changed at all."""
    change, log_odds = detector.change, detector.log_odds[channel]
    log_odds[0] = log_odds[1] = -_CERTAIN
    if change.roles[channel] != IGNORED:
        floor_db, home_db = change.levels.floor_db[channel], change.references_db[HOME, channel]
        share = _HOLDING_SHARE if detector.standing[channel] & MAINS else 1.0
        rise_db = change.now_db[channel, LINE_NOISE] - home_db[LINE_NOISE]
        is_notable = floor_db[LINE_NOISE] > max(NOTABLE_LINE_NOISE_DB, floor_db[HIGH_FREQUENCY])
        if rise_db > share * _LINE_NOISE_RISE_DB and (is_notable or share < 1):
            detector.findings[channel] |= MAINS
    if not has_changed(change, channel):
        return False
    write_channel_inputs(change, channel, detector.channel_network.activations[0])
    evaluate(detector.channel_network)
    scores = detector.channel_network.activations[-1]
    sound, level, noise = scores[0], scores[1], scores[2]
    log_odds[0] = _log_sum(level, noise) - sound
    log_odds[1] = noise - _log_sum(sound, level)
    if not _is_harmful(change, channel):
        log_odds[0], log_odds[1] = level - _log_sum(sound, noise), -_CERTAIN
    is_plain_gain = level - _log_sum(sound, noise) > _PLAIN_GAIN_ODDS
    if is_plain_gain and change.traits[RECENT, channel, 0] < _PLAIN_GAIN_SIZE:
        detector.findings[channel] &= ~LOOSE
    if log_odds[0] > limit and not detector.findings[channel] & LOOSE:
        detector.findings[channel] |= NOISE if noise > level and log_odds[1] > -_CERTAIN else LEVEL
    return True


@subkernel
def _is_harmful(change: Change, channel: int) -> bool:
    recent_db = home_db = 0.0
    fall_db = change.references_db[HOME, channel, DELTA] - change.now_db[channel, DELTA]
    for band in range(N_BANDS):
        now_db = change.now_db[channel, band] - _MUSCLE_TONE_DB * (band == GAMMA)
        now_db -= _AROUSAL_DB * (band == BETA and fall_db > _AROUSAL_DB)
        recent_db = max(recent_db, now_db - change.references_db[RECENT, channel, band])
        home_db = max(home_db, now_db - change.references_db[HOME, channel, band])
    return max(recent_db, home_db) > _HARMFUL_DB[0] and home_db > _HARMFUL_DB[1]


@subkernel
def _log_sum(first: float, second: float) -> float:
    return max(first, second) + math.log1p(math.exp(-abs(first - second)))


@subkernel
def _advance_timers(detector: Detector) -> bool:
    is_due, is_starting = False, detector.counts[0] < _STARTING_SEGMENTS
    n_dead = 0
    for findings in detector.findings:
        n_dead += findings & DEAD
    for channel in range(len(detector.findings)):
        standing, news = detector.standing[channel], detector.findings[channel]
        news = 0 if standing & (BAD | EXCLUDED) else news & ~(standing & MAINS)
        is_stuck = detector.window_faults[channel] & (faults.FLAT | faults.RAILED)
        if is_starting and not is_stuck and n_dead < len(detector.findings):
            news &= ~(DEAD | LOOSE)
        for timer in range(len(TIMED)):
            pace = 1.0 if news & TIMED[timer] else -_DRAIN[timer]
            if (
                pace > 0
                and timer == CHANGE_TIMER
                and detector.change.traits[RECENT, channel, 0] < 0
            ):
                pace = _FALL_PACE
            progress = detector.progress[channel, timer]
            progress += pace * detector.change.step_s / _HOLD_S[timer]
            detector.progress[channel, timer] = 1.0 if progress > 0.99 else max(progress, 0.0)
            is_due |= progress > 0.99
    return is_due


@subkernel
def _follow_wearer(detector: Detector) -> bool:
    """Time each band's shift, keep it from tracking, and let reliability get used to it."""
    change, shifts, guidance = detector.change, detector.shifts, detector.guidance
    is_due = is_shifted = False
    for band in range(N_BANDS):
        largest = 0.0
        for channel in range(len(change.roles)):
            departure_db = change.now_db[channel, band] - shifts.origin_db[channel, band]
            # Suspicion keeps a shift from beginning, but does not end one.
            is_suspect = (
                detector.log_odds[channel, 0] > _SUSPECT_LIMIT and not shifts.standing[band]
            )
            is_clear = change.roles[channel] == WATCHED and not is_suspect
            is_clear &= not detector.findings[channel] & REFIT
            shifts.moved[channel, band] = is_clear * departure_db / shifts.limits_db[channel, band]
            largest = max(largest, abs(shifts.moved[channel, band]))
        is_moved = largest > (_HOLDING_SHARE if shifts.standing[band] else 1.0)
        span_s = _SHIFT_CLEAR_S if shifts.standing[band] else _SHIFT_HOLD_S
        step = change.step_s / span_s * (change.totals[1] > 0)
        progress = min(max(shifts.progress[band] + (step if is_moved else -step), 0.0), 1.0)
        shifts.progress[band] = progress
        is_due |= progress < 0.01 if shifts.standing[band] else progress > 0.99
        guidance.held_bands[band] = progress >= 0.01
        is_shifted |= shifts.standing[band] != 0
    for channel in range(len(change.roles)):
        rise_s = _SHIFTED_RISE_S if is_shifted else USUAL_RISE_S
        is_noisy = detector.log_odds[channel, 1] > 0
        guidance.usual_rise_s[channel] = math.inf if is_noisy else rise_s
    return is_due
