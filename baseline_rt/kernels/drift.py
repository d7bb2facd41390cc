"""What has changed since an anchor, judged from the noise floors once a second.

In steady recordings the levels wander with a covariance that has two parts: each channel's own,
and one that all channels share. An electrode moves all bands of one channel, so each channel gets
a test in that direction. Those that fail it are set aside, and the rest are tested as a whole.
"""

import math
from typing import NamedTuple

from baseline_rt.arrays import Floats, Ints
from baseline_rt.kernels import faults
from baseline_rt.kernels.jit import Box, kernel, subkernel
from baseline_rt.kernels.noise_floor import NoiseFloor
from baseline_rt.kernels.reliability import (
    NOISY_DB,
    NOTABLE_LINE_NOISE_DB,
    absolute_faults,
    broadband_db,
)
from baseline_rt.kernels.window_stats import BETA, DELTA, GAMMA, HIGH_FREQUENCY, LINE_NOISE, THETA

# Alpha is not watched: a change in it is the brain's. Hiss only tells noise from gain.
WATCHED = (DELTA, THETA, BETA, GAMMA, HIGH_FREQUENCY)

# Bits of a channel's findings. An electrode that is ADRIFT would be so if the headset were off.
LEVEL, NOISE, BRIDGED, MAINS, DEAD, ADRIFT, REFIT, RESTING = (1 << bit for bit in range(8))

# So that alerts do not flap, a standing finding holds down to the first share of its limit, as
# long as the second share of its size remains.
_HOLDING_SHARE, _REMAINING_SHARE = 0.55, 0.45
_HUM_RISE_DB = 15.0
_ADRIFT_CHANGE_DB = 12.0
# A smaller rise on many channels may be the brain's, and must not cost reliability.
_LEAST_NOISE_DB = 3.0
_BRIDGE_CORRELATION, _BRIDGE_RISE = 0.8, 0.75
# No two places on a scalp are this alike, even if they were so in the calibration.
_IDENTICAL = 0.999


class Wander(NamedTuple):
    """How standardised levels vary while nothing is wrong, and the limits that follow."""

    own_precision: Floats  # (5, 5)
    shared_precision: Floats  # (n_channels + 1, 5, 5): taken off it when n channels are tested
    shape_precision: Floats  # (5, 5): of one channel alone, hiss included
    correlation_sd: float
    shape_limit: float


class DriftStatistics(NamedTuple):
    """An anchor, the stream that is compared with it, and the findings."""

    wander: Wander
    levels: NoiseFloor
    window: Floats  # (n_channels, N_MEASURES)
    window_faults: Ints  # (n_channels,)
    anchor_db: Floats  # (n_channels, N_LEVELS)
    anchor_correlations: Floats
    per_db: Floats  # (n_channels, 5): one over the standard deviation of each watched level
    limits: Floats  # of one channel's statistic, and of the whole's
    standing: Ints  # (n_channels,): findings that are under an alert, and RESTING
    alert_db: Floats  # (n_channels,): the size of a standing LEVEL or NOISE, or else 0
    findings: Ints  # (n_channels,)
    change: Floats  # (n_channels, 5): standardised
    gain_db: Floats  # (n_channels,): the gain that best explains each channel's change
    statistics: Floats  # the largest channel's and the whole's, before any was set aside
    scratch: Floats  # (2, 5)


@kernel
def diagnose(box: Box[DriftStatistics], leniency: float) -> int:
    """Fill in `findings`, with the limits times `leniency`. Returns all their bits."""
    return _diagnose(box.state, leniency)


@subkernel
def _diagnose(gauge: DriftStatistics, leniency: float) -> int:
    findings, n_channels = gauge.findings, len(gauge.findings)
    _find_contact_faults(gauge)
    _find_bridges(gauge)
    n_tested = 0
    for channel in range(n_channels):
        n_tested += _is_tested(gauge, channel)
        for index, level in enumerate(WATCHED):
            change_db = gauge.levels.floor_db[channel, level] - gauge.anchor_db[channel, level]
            gauge.change[channel, index] = change_db * gauge.per_db[channel, index]

    # More channels give chance more tries.
    channel_limit = leniency * math.sqrt(gauge.limits[0] ** 2 + 2 * math.log(n_channels / 4))
    whole = 0.0
    for n_left in range(n_tested, 0, -1):
        worst, ratio, whole = _test_levels(gauge, n_left, channel_limit)
        if n_left == n_tested:
            gauge.statistics[0], gauge.statistics[1] = ratio * channel_limit, whole
        if ratio <= 1:
            break
        findings[worst] |= NOISE if _is_noise(gauge, worst) else LEVEL
        whole = 0.0
    n_shifted = n_changed = 0
    for channel in range(n_channels):
        is_new = not gauge.standing[channel]
        n_shifted += is_new and findings[channel] & (LEVEL | NOISE) != 0
        n_changed += is_new and findings[channel] & (LEVEL | NOISE | MAINS) != 0
    if whole > leniency * gauge.limits[1] or (n_shifted and n_changed >= max(2, n_tested / 2)):
        _explain_as_a_whole(gauge)
    bits = 0
    for channel in range(n_channels):
        bits |= findings[channel]
    return bits


@subkernel
def _is_tested(gauge: DriftStatistics, channel: int) -> bool:
    set_aside = gauge.findings[channel] & (LEVEL | NOISE | BRIDGED | DEAD)
    is_covered = gauge.levels.coverage[channel] >= 0.5
    return bool(is_covered and not set_aside and not gauge.standing[channel] & RESTING)


@subkernel
def _find_contact_faults(gauge: DriftStatistics) -> None:
    dropout = faults.MISSING
    for channel in range(len(gauge.findings)):
        dropout &= gauge.window_faults[channel]
    for channel in range(len(gauge.findings)):
        window, anchor_db = gauge.window[channel], gauge.anchor_db[channel]
        quiet_db, level_db = gauge.levels.floor_db[channel], broadband_db(window)
        dead = gauge.window_faults[channel] & ~dropout & (faults.DEAD | faults.POOR_CONTACT)
        is_silent = level_db < min(broadband_db(anchor_db) - _ADRIFT_CHANGE_DB, 3.0)
        # Blinks lift the slow bands alone and a clenched jaw the fast ones; a loose lead, both.
        rise_db = min(window[DELTA] - anchor_db[DELTA], window[GAMMA] - anchor_db[GAMMA])
        lasting_db = min(level_db, broadband_db(quiet_db))
        found = 0
        if dead or (not dropout and (absolute_faults(lasting_db) or is_silent)):
            found = DEAD | ADRIFT
        elif level_db > NOISY_DB - 5 and rise_db > _ADRIFT_CHANGE_DB:
            found = ADRIFT
        hum_rise_db = _HUM_RISE_DB * (_HOLDING_SHARE if gauge.standing[channel] & MAINS else 1.0)
        if quiet_db[LINE_NOISE] > max(
            anchor_db[LINE_NOISE] + hum_rise_db, NOTABLE_LINE_NOISE_DB, quiet_db[HIGH_FREQUENCY]
        ):
            found |= MAINS
        gauge.findings[channel] = found


@subkernel
def _fisher(correlation: float) -> float:
    return math.atanh(min(max(correlation, -0.9999), 0.9999))


@subkernel
def _find_bridges(gauge: DriftStatistics) -> None:
    """Two electrodes that have become alike, and not because the same noise is on both."""
    for row in range(len(gauge.findings)):
        for column in range(row):
            correlation = gauge.levels.correlations[row, column]
            if correlation < _BRIDGE_CORRELATION:
                continue
            rise = _fisher(correlation) - _fisher(gauge.anchor_correlations[row, column])
            louder_db = min(
                gauge.window[row, GAMMA] - gauge.anchor_db[row, GAMMA],
                gauge.window[column, GAMMA] - gauge.anchor_db[column, GAMMA],
            )
            if (rise > _BRIDGE_RISE or correlation > _IDENTICAL) and louder_db < 4:
                gauge.findings[row] |= BRIDGED
                gauge.findings[column] |= BRIDGED


@subkernel
def _form(left: Floats, matrix: Floats, right: Floats) -> float:
    """`left @ matrix @ right`."""
    total = 0.0
    for row in range(len(WATCHED)):
        for column in range(len(WATCHED)):
            total += left[row] * matrix[row, column] * right[column]
    return total


@subkernel
def _test_levels(gauge: DriftStatistics, n_tested: int, limit: float) -> tuple[int, float, float]:
    """The worst channel, its statistic over its limit, and the statistic of the whole."""
    own, shared = gauge.wander.own_precision, gauge.wander.shared_precision[n_tested]
    total_change, total_gain = gauge.scratch[0], gauge.scratch[1]
    for index in range(len(WATCHED)):
        total_change[index] = total_gain[index] = 0.0
    for channel in range(len(gauge.findings)):
        for index in range(len(WATCHED) * _is_tested(gauge, channel)):
            total_change[index] += gauge.change[channel, index]
            total_gain[index] += gauge.per_db[channel, index]

    worst, worst_ratio, common_score = 0, 0.0, 0.0
    squared = -_form(total_change, shared, total_change)
    common_information = -_form(total_gain, shared, total_gain)
    for channel in range(len(gauge.findings)):
        if not _is_tested(gauge, channel):
            continue
        change, gain = gauge.change[channel], gauge.per_db[channel]
        score = _form(gain, own, change) - _form(gain, shared, total_change)
        information = _form(gain, own, gain)
        squared += _form(change, own, change)
        common_score += score
        common_information += information
        information -= _form(gain, shared, gain)
        gauge.gain_db[channel] = score / information
        alert_db = gauge.alert_db[channel]
        holds = alert_db and gauge.gain_db[channel] / alert_db > _REMAINING_SHARE
        ratio = abs(score) / math.sqrt(information) / (limit * (_HOLDING_SHARE if holds else 1.0))
        if ratio > worst_ratio:
            worst, worst_ratio = channel, ratio
    # A gain that all channels share is tested on its own, since a large montage would dilute it.
    common = abs(common_score) / math.sqrt(common_information) / gauge.limits[0] * gauge.limits[1]
    spread = math.sqrt(0.75 * max(squared, 0.0) / (4 * n_tested) + 0.25 * _decorrelation(gauge))
    # Fewer channels average out less.
    spread = 1 + (spread - 1) * min(n_tested / 4, 1.0) ** 0.35
    return worst, worst_ratio, max(spread, 0.8 * common)


@subkernel
def _decorrelation(gauge: DriftStatistics) -> float:
    """The mean squared standardised change in the tested channels' correlations."""
    total, n_pairs = 0.0, 0
    for row in range(len(gauge.findings)):
        for column in range(row * _is_tested(gauge, row)):
            if _is_tested(gauge, column):
                change = gauge.levels.correlations[row, column]
                change -= gauge.anchor_correlations[row, column]
                total += (change / gauge.wander.correlation_sd) ** 2
                n_pairs += 1
    return total / n_pairs if n_pairs else 1.0


@subkernel
def _is_noise(gauge: DriftStatistics, channel: int) -> bool:
    """A gain lifts every level alike and keeps the correlations. Added noise does neither."""
    change, gain, shape = gauge.change[channel], gauge.per_db[channel], gauge.wander.shape_precision
    if gauge.gain_db[channel] <= 0:
        return False
    against_gain = _form(change, shape, change)
    against_gain -= _form(gain, shape, change) ** 2 / _form(gain, shape, gain)
    partner = 0
    strength = 0.0
    for other in range(len(gauge.findings)):
        if other != channel and abs(gauge.anchor_correlations[channel, other]) > strength:
            partner, strength = other, abs(gauge.anchor_correlations[channel, other])
    if strength and not gauge.standing[partner]:
        then, now = gauge.anchor_correlations[channel, partner], gauge.levels.correlations[channel]
        diluted = then * 10 ** (-gauge.gain_db[channel] / 20)
        misfit = (now[partner] - then) ** 2 - (now[partner] - diluted) ** 2
        against_gain += 0.5 * misfit / gauge.wander.correlation_sd**2
    standing = gauge.standing[channel]
    inertia = 2.0 if standing & LEVEL else 0.25 if standing & NOISE else 1.0
    return bool(against_gain > gauge.wander.shape_limit * inertia)


@subkernel
def _explain_as_a_whole(gauge: DriftStatistics) -> None:
    """Noise only adds power. Anything else on several channels is a refit or another wearer."""
    findings, has_fallen, has_gain = gauge.findings, False, False
    n_noisy = 0
    for channel in range(len(findings)):
        is_new = findings[channel] & (LEVEL | NOISE) and not gauge.standing[channel]
        if is_new or _is_tested(gauge, channel):
            change, per_db = gauge.change[channel], gauge.per_db[channel]
            has_fallen |= min(change[1], change[2], change[3]) < -2.5
            gauge.gain_db[channel] = 0.0
            for index in range(4):
                gauge.gain_db[channel] += change[index] / per_db[index] / 4
            if is_new or gauge.gain_db[channel] > _LEAST_NOISE_DB:
                is_noisy = _is_noise(gauge, channel)
                findings[channel] = findings[channel] & ~LEVEL | NOISE * is_noisy
                n_noisy += is_noisy
                has_gain |= not is_noisy
    if has_fallen or has_gain or not n_noisy:
        for channel in range(len(findings)):
            if not findings[channel] & (BRIDGED | DEAD) and not gauge.standing[channel] & ~MAINS:
                findings[channel] = findings[channel] & ADRIFT | REFIT
