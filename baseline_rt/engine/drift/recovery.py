"""Decides when a channel that is under an alert is well again."""

import msgspec
import numpy as np

from baseline_rt.engine.drift.detector import DriftDetector
from baseline_rt.kernels.change import IGNORED
from baseline_rt.kernels.contact import looseness_db
from baseline_rt.kernels.drift import BAD, BRIDGED, DEAD, LEVEL, LOOSE, MAINS, NOISE, OFF

# How long a channel must look well. Each relapse doubles that for a bad electrode, so that one
# which comes and goes has one alert.
_CLEAR_S, _BAD_CLEAR_S, _LONGEST_CLEAR_S = 5.0, 8.0, 60.0
_RELAPSE_AFTER_S, _RELAPSE_WITHIN_S = 2.0, 120.0
# A fault goes on while this share of its size remains.
_REMAINING_SHARE = 0.45
# Unless the network is this sure that what remains is the wearer's.
_SURELY_SOUND_ODDS = -4.0


class Recovery(msgspec.Struct):
    """One channel's way out of an alert."""

    channel: int
    needed_s: float
    noise_db: list[float] = []
    """What noise had added to each level, if that is known."""
    well_s: float = 0.0


class RecoveryTimer:
    """Times recoveries, and remembers each channel's last one."""

    def __init__(self, detector: DriftDetector) -> None:
        self._detector, self._state = detector, detector.state
        self.history_s = np.full((len(detector.gain_db), 2), -np.inf)
        """For each channel, when its last bad spell ended and how long it had to look well."""

    def begin(self, finding: int, channel: int, t: float) -> Recovery:
        """The recovery of a channel whose alert is raised at `t`."""
        if not finding & BAD:
            return Recovery(channel, _CLEAR_S)
        ended_s, needed_s = self.history_s[channel].tolist()
        is_relapse = t - ended_s < _RELAPSE_WITHIN_S
        recovery = Recovery(channel, _doubled(needed_s) if is_relapse else _BAD_CLEAR_S)
        if finding == NOISE:
            recovery.noise_db = np.maximum(self._detector.change_db(channel), 0.0).tolist()
        return recovery

    def advance(self, finding: int, recovery: Recovery) -> bool:
        """Take in the newest findings. Returns whether the channel has recovered."""
        is_well = self._is_well(finding, recovery)
        if is_well:
            recovery.well_s += self._detector.step_s
        elif is_well is not None:
            if recovery.well_s >= _RELAPSE_AFTER_S and finding & BAD:
                recovery.needed_s = _doubled(recovery.needed_s)
            recovery.well_s = 0.0
        return recovery.well_s >= recovery.needed_s

    def _is_well(self, finding: int, recovery: Recovery) -> bool | None:
        """None while there is too little signal to say."""
        state, detector, channel = self._state, self._detector, recovery.channel
        findings = int(state.findings[channel])
        if findings & (DEAD | LOOSE | BRIDGED):
            return False
        if finding & BAD and looseness_db(state.window[channel]) > 0:
            return None  # a relapse, which the noise floor does not show yet
        is_judged = state.change.roles[channel] != IGNORED
        if not is_judged and (finding & (LEVEL | MAINS) or recovery.noise_db):
            return None
        if finding == MAINS:
            return not findings & MAINS
        if finding == LEVEL:
            gain_db = float(detector.gain_db[channel])
            return (gain_db + detector.step_db(channel)) * gain_db < _REMAINING_SHARE * gain_db**2
        if finding == OFF or not is_judged:
            return True
        if recovery.noise_db and state.log_odds[channel].max() > _SURELY_SOUND_ODDS:
            noise_db = np.array(recovery.noise_db)
            if detector.change_db(channel) @ noise_db > _REMAINING_SHARE * noise_db @ noise_db:
                return False
        return bool(state.log_odds[channel, 1] < 0)


def _doubled(needed_s: float) -> float:
    return min(2 * needed_s, _LONGEST_CLEAR_S)
