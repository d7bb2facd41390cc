"""The odds that a repaired channel is damaged all the same, beyond what its remaining signal shows.

They rise with the share that was left out. Two fitted detectors add to them when what was left
out is unlike a blink: a movement or a popping electrode seldom spares the samples round it.
"""

import math

from baseline_rt.arrays import Floats
from baseline_rt.kernels.jit import subkernel
from baseline_rt.kernels.reliability import Quality, detector_odds
from baseline_rt.kernels.repair import Repair
from baseline_rt.kernels.simd import sum_lanes
from baseline_rt.kernels.window_stats import ALPHA, BURST, CREST, DELTA, HIGH_FREQUENCY, THETA

# Shares are in tenths, so that all the evidence has about the range of a level in dB.
LEFT_OUT, UNWEIGHED, PARTNER_UNWEIGHED, RAW_CREST, RAW_BURST = range(5)
# What repair took off delta, theta, alpha and the high frequencies, and the excess that it left.
REMOVED, ALONE, REMAINING, REPAIR_BIAS = 5, 9, 10, 12
N_REPAIR_EVIDENCE = 13


@subkernel
def scarcity_odds(unweighed: float) -> float:
    """Fewer samples scatter more: half the window gives a score of 0.8, and a sixth gives 0.5."""
    return 0.5 * unweighed + math.exp(20 * (unweighed - 0.86))


@subkernel
def weigh_repairs(quality: Quality, repair: Repair, raw_window: Floats) -> None:
    """Fill in `repair.evidence` and `quality.repair_odds`."""
    n_channels = len(raw_window)
    for channel in range(n_channels):
        row, raw, left = repair.evidence[channel], raw_window[channel], repair.window[channel]
        row[LEFT_OUT], row[UNWEIGHED] = (
            10 * repair.left_out[channel],
            10 * repair.unweighed[channel],
        )
        row[RAW_CREST], row[RAW_BURST], row[REPAIR_BIAS] = raw[CREST] - 11, raw[BURST] - 5, 1.0
        for index, level in enumerate((DELTA, THETA, ALPHA, HIGH_FREQUENCY)):
            row[REMOVED + index] = (raw[level] - left[level]) / 3
        for index, level in enumerate((DELTA, THETA)):
            row[REMAINING + index] = left[level] - quality.usual[channel, level]
    for channel in range(n_channels):
        if repair.unweighed[channel]:
            _compare_with_others(quality, repair.evidence, channel)
            odds = sum_lanes(detector_odds(quality.repair_detectors, repair.evidence[channel]))
            quality.repair_odds[channel] = scarcity_odds(repair.unweighed[channel]) + odds


@subkernel
def _compare_with_others(quality: Quality, evidence: Floats, channel: int) -> None:
    """A blink shows on a second electrode too. A sole channel stands in for its own partner."""
    own = evidence[channel]
    removed = max(own[REMOVED], own[REMOVED + 1])
    partner = most_removed = -math.inf
    for other in range(len(evidence)):
        if other != channel and not quality.set_aside[other]:
            row = evidence[other]
            partner = max(partner, row[UNWEIGHED])
            most_removed = max(most_removed, row[REMOVED], row[REMOVED + 1])
    is_sole = partner < 0
    own[PARTNER_UNWEIGHED] = own[UNWEIGHED] if is_sole else min(partner, own[UNWEIGHED])
    own[ALONE] = 0.0 if is_sole else max(removed - most_removed, 0.0)
