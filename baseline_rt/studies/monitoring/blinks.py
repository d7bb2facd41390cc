"""Finds real blinks offline, by a rule that shares nothing with the engine's detector."""

from typing import NamedTuple

import numpy as np
from scipy import signal

from baseline_rt.arrays import Bools, Floats, Ints
from baseline_rt.channels import folded
from baseline_rt.studies.monitoring.sittings import Sitting

BLINK_UV = 50.0
# Where each kind of headset shows a blink most. A Muse's reference is on the forehead.
_MUSE_PAIR = ("tp9", "tp10")
_PAIRS = (_MUSE_PAIR, ("fp1", "fp2"), ("af3", "af4"))
_MIN_INTERVAL_S = 0.2


class Blinks(NamedTuple):
    """The rows at which blinks peak, and the one or two channels on which they were found."""

    rows: Ints
    channels: list[int]

    def within(self, starts: Floats | Ints, stops: Floats | Ints) -> Bools:
        """Whether each range of rows holds a blink's peak."""
        return np.asarray(np.searchsorted(self.rows, stops) > np.searchsorted(self.rows, starts))


def find_blinks(sitting: Sitting) -> Blinks:
    """Peaks of over 50 µV at 1-10 Hz, on both channels of a known pair or else on the first two.

    They are negative on a Muse. Elsewhere they have the sign of the largest peaks.
    """
    names, rate_hz = folded(sitting.recording.channels), sitting.recording.rate_hz
    pair = next((pair for pair in _PAIRS if set(pair) <= set(names)), names[:2])
    channels = [names.index(name) for name in pair]
    sections = signal.butter(2, (1, 10), "bandpass", fs=rate_hz, output="sos")
    slow = signal.sosfiltfilt(sections, without_losses(sitting.samples[:, channels]), axis=0)
    upward, downward = slow.min(axis=1), (-slow).min(axis=1)
    is_downward = pair == _MUSE_PAIR or np.quantile(downward, 0.995) > np.quantile(upward, 0.995)
    rows, _ = signal.find_peaks(
        downward if is_downward else upward, BLINK_UV, distance=sitting.row_at(_MIN_INTERVAL_S)
    )
    return Blinks(rows, channels)


def without_losses(samples: Floats) -> Floats:
    """The samples less each channel's median, with zero for those that were lost."""
    return np.nan_to_num(samples - np.nanmedian(samples, axis=0))
