"""Whether each electrode carries EEG at all. This needs no baseline, and never adapts.

Levels are in dB re 1 µV². The limits lie outside the noise floors of six kinds of headset, awake
and asleep; docs/scores.md gives them in µV.
"""

import math
from typing import NamedTuple

import numpy as np

from baseline_rt.arrays import Floats, Ints
from baseline_rt.kernels import faults
from baseline_rt.kernels.jit import subkernel
from baseline_rt.kernels.noise_floor import NoiseFloor
from baseline_rt.kernels.window_stats import ALPHA, BETA, DELTA, GAMMA, LINE_NOISE, N_BANDS, THETA

# No blink has this RMS for a whole hop.
SWING_UV = 400.0
# The RMS of 1-40 Hz, under which only an amplifier's own noise is left.
SILENT_UV = 0.7
# In `looseness_db`: past the first an input floats, and a loose one stays so down to the second.
_FLOATING_DB, _STILL_LOOSE_DB = 9.0, -2.0
# A single window may fall this far short of the noise floor that it belongs to.
_WINDOW_SCATTER_DB = 4.0
# White noise passes these once in 5,000 looks.
_CHI_SQUARED, _CONTRAST = 25.0, 3.6
# What has been EEG turns white under the first multiple of them, and stays so up to the second.
_NEWLY_WHITE, _STILL_WHITE = 0.6, 1.3
# A channel that shares this much with another is no input's own noise.
_SHARED = 0.35
_SURE_SEGMENTS = 16
# The harmonics of line noise this far over beta can lift high frequencies to those of white noise.
_HUMMING_DB = 10.0
# Segments overlap by half, so that n of them are worth fewer independent ones.
_INDEPENDENT_SHARE = 0.64
# A forehead's EEG can be flat within the passband, but not that of this many channels at once.
_MIN_FLAT_CHANNELS = 3
# No two places on a scalp are this alike.
_IDENTICAL, _STILL_IDENTICAL = 0.995, 0.98


class Contact(NamedTuple):
    """What white noise and silence look like with a stream's filters, and the verdicts."""

    white_db: Floats  # (N_BANDS + 1,): the mean levels of white noise, high frequency last
    white_precision: (
        Floats  # like `white_db`: one over a segment's variance; 0 outside the passband
    )
    silent_db: float
    verdicts: Ints  # (n_channels,): bits of `faults`, or 0 for EEG


@subkernel
def looseness_db(levels: Floats, gain_db: float = 0.0) -> float:
    """How far lasting levels, less a known gain, lie beyond those of scalp EEG.

    Sleep and blinks lift the slow bands and muscles the fast ones. A loose electrode lifts both.
    """
    delta, theta, beta, gamma = levels[DELTA], levels[THETA], levels[BETA], levels[GAMMA]
    wandering = min(delta - 19, gamma - 8.5, (delta + gamma - 38) / 2)
    hissing = min((delta + theta - 31) / 2, max(beta - 28, gamma - 25))
    return float(max(wandering, hissing, theta - 31, delta - 38, beta - 40, gamma - 40) - gain_db)


@subkernel
def _white_misfit(contact: Contact, mean_db: Floats, n_levels: int, n_segments: float) -> float:
    """How unlike white noise the first `n_levels` are, as a share of what chance could do.

    Chi-squared finds any other shape, and a contrast finds the one that EEG has: more slow power.
    """
    weight = total = squares = slow_weight = slow_total = 0.0
    n_passed = 0
    for level in range(n_levels):
        precision = contact.white_precision[level] * _INDEPENDENT_SHARE * n_segments
        excess_db = mean_db[level] - contact.white_db[level]
        n_passed += precision > 0
        weight += precision
        total += precision * excess_db
        squares += precision * excess_db**2
        if level == ALPHA:
            slow_weight, slow_total = weight, total
    if n_passed < 4:
        return np.inf  # a narrow passband leaves too little of a spectrum's shape to judge
    contrast = (slow_total - slow_weight * total / weight) / math.sqrt(
        slow_weight * (1 - slow_weight / weight)
    )
    return max(math.sqrt(max(squares - total**2 / weight, 0) / _CHI_SQUARED), contrast / _CONTRAST)


@subkernel
def _judge_whiteness(contact: Contact, levels: NoiseFloor, channel: int, n_levels: int) -> int:
    """NO_CONTACT for white noise, and UNSETTLED while it is too early to tell."""
    n_segments = levels.coverage[channel] * levels.loudness.shape[1]
    mean_db = levels.mean_db[channel]
    if n_segments < 4 or (n_levels > N_BANDS and mean_db[LINE_NOISE] > mean_db[BETA] + _HUMMING_DB):
        return 0
    old = contact.verdicts[channel]
    limit = 1.0 if old or n_segments < _SURE_SEGMENTS else _NEWLY_WHITE
    limit = _STILL_WHITE if old & faults.NO_CONTACT else limit
    if _white_misfit(contact, mean_db, n_levels, n_segments) > limit:
        return 0
    return faults.NO_CONTACT if n_segments >= _SURE_SEGMENTS else faults.UNSETTLED


@subkernel
def judge_electrodes(
    contact: Contact, levels: NoiseFloor, window: Floats, alerted: Ints, gains_db: Floats
) -> None:
    """Update `verdicts`. Those of a channel that is under an alert end as late as standing ones."""
    n_channels, all_flat = len(window), faults.NO_CONTACT
    for channel in range(n_channels):
        all_flat &= _judge_whiteness(contact, levels, channel, N_BANDS)
    all_flat *= n_channels >= _MIN_FLAT_CHANNELS
    for channel in range(n_channels):
        old = contact.verdicts[channel]
        was_loose = old & (faults.NO_CONTACT | faults.POOR_CONTACT)
        limit_db = _STILL_LOOSE_DB if was_loose or alerted[channel] else 0.0
        floor_db = looseness_db(levels.floor_db[channel], gains_db[channel])
        # The window's own level lets an electrode that has been reseated recover at once.
        now_db = looseness_db(window[channel], gains_db[channel]) + _WINDOW_SCATTER_DB
        likeness = brief_likeness = 0.0
        for other in range(n_channels):
            if other != channel:
                likeness = max(likeness, abs(levels.correlations[channel, other]))
                brief_likeness = max(brief_likeness, levels.brief_correlations[channel, other])
        verdict = _judge_whiteness(contact, levels, channel, N_BANDS + 1)
        verdict = all_flat or (
            0 if verdict == faults.NO_CONTACT and likeness > _SHARED else verdict
        )
        if levels.coverage[channel] and min(floor_db, now_db) > limit_db:
            is_floating = min(floor_db, now_db) > _FLOATING_DB or verdict == faults.NO_CONTACT
            verdict = faults.NO_CONTACT if is_floating else faults.POOR_CONTACT
        elif was_loose and floor_db > limit_db and not verdict:
            # What came before the electrode was reseated is no part of its noise floor.
            levels.loudness[channel, :] = np.inf
        if brief_likeness > (_STILL_IDENTICAL if old & faults.BRIDGED else _IDENTICAL):
            verdict = verdict or faults.BRIDGED
        contact.verdicts[channel] = verdict
