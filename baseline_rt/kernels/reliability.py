"""The probability that a window's features are undamaged, and the reasons when they may not be.

A channel's odds of damage are the sum of a few log-linear detectors. Each reads how far the
window's levels exceed the channel's noise floor, with weights that are never negative: no excess,
even of a kind that the fit never saw, raises its own channel's score. Alpha alone is never held
against a channel.
"""

import math
from typing import NamedTuple

import numpy as np

from baseline_rt.arrays import Bools, Floats, Ints
from baseline_rt.kernels import faults
from baseline_rt.kernels.jit import kernel, subkernel
from baseline_rt.kernels.simd import Lanes, load, load_clipped, splat, store_clipped, sum_lanes
from baseline_rt.kernels.window_stats import (
    ALPHA,
    BETA,
    BURST,
    CREST,
    DELTA,
    GAMMA,
    HIGH_FREQUENCY,
    LINE_NOISE,
    N_BANDS,
    SPREAD,
    THETA,
    TOUCHED,
)

# A channel's evidence is its excess in each band and at high frequency, crest, burst and these.
# From OWN on comes what is left of each excess but alpha's, once the other channels' is taken off.
SHORTFALL, SHARED_DELTA, BIAS, OWN = 6, 9, 10, 11
# The weights on the rest may have either sign: how much each of those five levels has varied of
# late, and the largest excess of another channel in delta and in theta.
RECENT, PARTNER = 16, 21
N_EVIDENCE = 23

# A lasting level in beta or gamma, in dB re 1 µV². Scalp EEG lies within 0-25.
_DROWNING_DB = 31.0
# Line noise is reported from 25 µV, and leaks past the notches from about 1 mV.
NOTABLE_LINE_NOISE_DB, _HARMFUL_LINE_NOISE_DB = 28.0, 60.0
_FAULTY_QUALITY = 0.19
_MAX_SPREAD_DB = 6.0
# The wider a band, the less its power depends on which samples are left.
_BAND_SHARES_OF_REPAIR_ODDS = np.array([1.0, 0.7, 0.4, 0.15, 0.15])
_NAMED_BELOW_QUALITY = 0.6
# Steady noise has a crest near 10 dB and a burst near 3 dB.
_POP_CREST_DB, _BRIEF_BURST_DB = 16.0, 4.8


class Quality(NamedTuple):
    """A fitted model, what it is applied to, and its verdicts."""

    detectors: Floats  # (N_EVIDENCE, WIDTH): a detector in each lane
    band_detectors: Floats  # the same, for each classic band
    repair_detectors: Floats  # (N_REPAIR_EVIDENCE, WIDTH)
    band_spans: Ints  # (n_user_bands, 2): the classic bands that each of the user's overlaps
    reference: Floats  # (n_channels,): not 0 for a channel that is subtracted from all
    set_aside: Ints  # (n_channels,): not 0 for a channel that the stream carries on without
    usual: Floats  # (n_channels, N_LEVELS): the noise floor that an excess is measured from
    evidence: Floats  # (n_channels, N_EVIDENCE)
    repair_odds: Floats  # (n_channels,): what repair adds to the odds of damage, or else 0
    bands: Floats  # (n_channels, N_BANDS)
    channels: Floats  # (n_channels,)
    features: Floats  # (n_channels, n_user_bands)
    reasons: Ints  # (n_channels,): bits of `faults`


@subkernel
def _gather_evidence(quality: Quality, window: Floats) -> None:
    evidence, n_channels = quality.evidence, len(window)
    for channel in range(n_channels):
        row = evidence[channel]
        for level in range(HIGH_FREQUENCY + 1):
            row[level] = window[channel, level] - quality.usual[channel, level]
        row[ALPHA] = min(row[ALPHA], max(row[THETA], row[BETA]))
        row[SHORTFALL] = max(-(row[THETA] + row[BETA] + row[GAMMA]) / 3, 0.0)
        row[CREST], row[BURST], row[BIAS] = window[channel, CREST], window[channel, BURST], 1.0
    for index, level in enumerate((DELTA, THETA, BETA, GAMMA, HIGH_FREQUENCY)):
        total_db, n_kept, largest_db, second_db = 0.0, 0, -np.inf, -np.inf
        for channel in range(n_channels):
            if not quality.set_aside[channel]:
                excess_db = _bounded(evidence[channel, level])
                total_db, n_kept = total_db + excess_db, n_kept + 1
                second_db = max(second_db, min(largest_db, excess_db))
                largest_db = max(largest_db, excess_db)
        for channel in range(n_channels):
            excess_db = _bounded(evidence[channel, level])
            others_db = (total_db - excess_db) / max(n_kept - 1, 1)
            if n_kept <= 1:  # a sole channel's excess may as well be shared as its own
                others_db = evidence[channel, level] / 2
            evidence[channel, OWN + index] = evidence[channel, level] - others_db
            spread_db = window[channel, SPREAD + level]
            evidence[channel, RECENT + index] = min(max(spread_db, 0.0), _MAX_SPREAD_DB)
            if level in (DELTA, THETA):
                partner_db = largest_db if excess_db < largest_db else second_db
                evidence[channel, PARTNER + index] = partner_db if n_kept > 1 else excess_db / 2
            if level == DELTA:
                evidence[channel, SHARED_DELTA] = total_db / max(n_kept, 1)


@subkernel
def _bounded(excess_db: float) -> float:
    """Clip an excess, so that one faulty channel hardly affects the others' scores."""
    return min(max(excess_db, -2.0), 12.0)


@subkernel
def detector_odds(detectors: Floats, evidence: Floats) -> Lanes:
    """The odds of damage that each log-linear detector gives."""
    # Two sums, since each term would wait for the one before.
    even = odd = splat(0.0)
    for index in range(0, len(evidence), 2):
        even += load(detectors, (index, 0)) * evidence[index]
        if index + 1 < len(evidence):
            odd += load(detectors, (index + 1, 0)) * evidence[index + 1]
    return math.exp(min(even + odd, 50.0))


@subkernel
def _name_slow_artifact(quality: Quality) -> int:
    """A blink is brief and reaches several electrodes, a pop reaches one, and motion goes on."""
    largest_db = second_db = total = burst_db = 0.0
    evidence, n_kept = quality.evidence, 0
    for channel in range(len(evidence)):
        if quality.set_aside[channel]:
            continue
        n_kept += 1
        slow_db = max(evidence[channel, DELTA], evidence[channel, THETA], 0.0)
        largest_db, second_db = max(largest_db, slow_db), max(second_db, min(largest_db, slow_db))
        total += slow_db**2
        burst_db += slow_db**2 * evidence[channel, BURST]
    if burst_db <= _BRIEF_BURST_DB * total:
        return faults.MOTION
    return faults.POP if n_kept > 2 and second_db < largest_db / 3 else faults.BLINK


@subkernel
def _name_artifact(quality: Quality, channel: int, slow_artifact: int) -> int:
    own = quality.evidence[channel]
    slow_db, fast_db = max(own[DELTA], own[THETA]), max(own[BETA], own[GAMMA], own[HIGH_FREQUENCY])
    if own[SHORTFALL] > max(slow_db, fast_db):
        return faults.POOR_CONTACT
    if own[CREST] > _POP_CREST_DB:
        return faults.POP
    if fast_db > max(slow_db - 3, 4.0) or fast_db > slow_db:
        return faults.MUSCLE
    return slow_artifact


@subkernel
def judge_channels(quality: Quality, window: Floats, known_faults: Ints) -> None:
    """Fill in `channels`, `bands` and `reasons` from the window against the usual levels."""
    _gather_evidence(quality, window)
    slow_artifact = 0
    for channel in range(len(window)):
        evidence, reasons = quality.evidence[channel], known_faults[channel]
        repair_odds = quality.repair_odds[channel]
        whole = 1 / (1 + repair_odds + sum_lanes(detector_odds(quality.detectors, evidence)))
        # A fault at a window's very edge does less harm than one that fills it.
        touched = window[channel, TOUCHED]
        ceiling = _FAULTY_QUALITY * max(1 - touched if touched else 0.5, 0.0) if reasons else 1.0
        if quality.set_aside[channel]:
            ceiling = 0.0
        elif whole < _NAMED_BELOW_QUALITY and not reasons:
            slow_artifact = slow_artifact or _name_slow_artifact(quality)
            reasons = _name_artifact(quality, channel, slow_artifact)
        quality.channels[channel] = min(whole, ceiling)
        of_repair = load_clipped(_BAND_SHARES_OF_REPAIR_ODDS, (0,)) * repair_odds
        alone = 1 / (1 + of_repair + detector_odds(quality.band_detectors, evidence))
        store_clipped(quality.bands, (channel, 0), min(max(alone, whole), ceiling))
        quality.reasons[channel] = reasons


@subkernel
def judge_loudness(quality: Quality, window: Floats, floor_db: Floats) -> None:
    """Name line noise, and lower the verdicts where it or lasting fast noise drowns the EEG."""
    for channel in range(len(window)):
        if quality.reasons[channel] & faults.DEAD:
            continue
        line_db = window[channel, LINE_NOISE]
        if line_db > max(NOTABLE_LINE_NOISE_DB, window[channel, HIGH_FREQUENCY]):
            quality.reasons[channel] |= faults.MAINS
        # The window's own level lets a channel recover at once.
        fast_db = min(
            max(floor_db[channel, BETA], floor_db[channel, GAMMA]),
            max(window[channel, BETA], window[channel, GAMMA]),
        )
        overshoot_db = max(fast_db - _DROWNING_DB, line_db - _HARMFUL_LINE_NOISE_DB)
        if overshoot_db < -10:
            continue
        ceiling = 1 / (1 + math.exp(0.7 * overshoot_db))
        if ceiling < _NAMED_BELOW_QUALITY:
            quality.reasons[channel] |= faults.POOR_CONTACT
        quality.channels[channel] = min(quality.channels[channel], ceiling)
        for band in range(N_BANDS):
            quality.bands[channel, band] = min(quality.bands[channel, band], ceiling)


@subkernel
def judge_features(quality: Quality) -> None:
    """Carry `bands` over to the user's bands, and a reference channel's damage to all."""
    n_channels, n_bands = quality.features.shape
    for band in range(n_bands):
        of_reference = 1.0
        for channel in range(n_channels):
            least = 1.0
            for classic in range(quality.band_spans[band, 0], quality.band_spans[band, 1]):
                least = min(least, quality.bands[channel, classic])
            quality.features[channel, band] = least
            if quality.reference[channel]:
                of_reference = min(of_reference, least)
        for channel in range(n_channels):
            quality.features[channel, band] = min(quality.features[channel, band], of_reference)


@subkernel
def can_carry_on(is_lacking: Bools | Ints, reference: Floats) -> bool:
    """Whether at least half the channels remain without these, and all those of the reference."""
    n_lacking = 0
    for channel in range(len(is_lacking)):
        if is_lacking[channel]:
            n_lacking += len(is_lacking) if reference[channel] else 1
    return 2 * n_lacking <= len(is_lacking)


@subkernel
def learning_weight(reliability: float) -> float:
    """How much to learn from a value: nothing at even odds, in full from 0.9."""
    return min(max((reliability - 0.5) / 0.4, 0.0), 1.0)


@kernel
def weigh_windows(quality: Quality, windows: Floats, known_faults: Ints) -> tuple[Floats, Ints]:
    """Weights `(n, c, n_user_bands)` and reasons `(n, c)` for a calibration's windows."""
    n_channels, n_bands = quality.features.shape
    weights = np.empty((len(windows), n_channels, n_bands))
    reasons = np.empty((len(windows), n_channels), np.int64)
    for index in range(len(windows)):
        judge_channels(quality, windows[index], known_faults[index])
        judge_features(quality)
        for channel in range(n_channels):
            reasons[index, channel] = quality.reasons[channel]
            for band in range(n_bands):
                weights[index, channel, band] = learning_weight(quality.features[channel, band])
    return weights, reasons
