"""Turns each second's findings into alerts that are raised once and cleared once."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from baseline_rt.arrays import Bools, Floats
from baseline_rt.engine.alerts import Alert
from baseline_rt.engine.baseline_parts import Signature
from baseline_rt.engine.gauge import new_gauge
from baseline_rt.engine.model import DriftModel
from baseline_rt.engine.signal_path import LEVEL_SPAN_S, SignalPath
from baseline_rt.kernels import drift, faults
from baseline_rt.kernels.jit import bind
from baseline_rt.kernels.measures import BETA, HUM, N_BANDS
from baseline_rt.messages import DriftCause

SHIFT_HOLD_S = 10.0
# Findings that are timed together, and how long they must last to raise an alert.
_SHIFTED = drift.LEVEL | drift.NOISE | drift.REFIT
_HOLD_S = {
    drift.ADRIFT: 7.0,
    drift.DEAD: 8.0,
    drift.BRIDGED: 8.0,
    _SHIFTED: SHIFT_HOLD_S,
    drift.MAINS: 12.0,
}
_CAUSES = {
    drift.ADRIFT: DriftCause.HEADSET_OFF,
    drift.DEAD: DriftCause.NO_CONTACT,
    drift.BRIDGED: DriftCause.BRIDGED,
    drift.LEVEL: DriftCause.ELECTRODE_LEVEL,
    drift.NOISE: DriftCause.ELECTRODE_NOISE,
    drift.MAINS: DriftCause.MAINS,
    drift.REFIT: DriftCause.REFIT,
}
_FINDINGS = {cause: finding for finding, cause in _CAUSES.items()}
_LASTING_FAULTS = {drift.ADRIFT: faults.NO_CONTACT, drift.BRIDGED: faults.BRIDGED}

_CLEAR_S = 5.0
_HEADSET_OFF_SHARE = 0.75
# A compensated level is followed in steps of the first size, and announced anew at the second.
_FOLLOW_DB, _SECOND_STEP_DB = 2.0, 4.5
# After a refit the anchor follows the levels until they are all new, then averages them.
_REFIT_FOLLOWS_S, _REFIT_AVERAGES_S = 8.0, 60.0
# That anchor rests on less signal than a calibration, so the limits are wider. Going home takes
# a closer match than staying there would have.
_REFIT_LENIENCY, _HOMECOMING_LENIENCY = 1.25, 0.7


class Change(NamedTuple):
    """What one look has led to."""

    cleared: list[Alert]
    raised: list[Alert]
    reanchored: Bools  # channels whose tracked state should start again from `shift_db`


class Monitor:
    """Watches one stream against one baseline."""

    def __init__(
        self, path: SignalPath, signature: Signature, model: DriftModel, ids: Iterator[int]
    ) -> None:
        self.alerts: list[Alert] = []
        self._path, self._home, self._ids = path, signature, ids
        self.gauge = gauge = new_gauge(path, signature, model)
        self._diagnose, self._box = bind(drift.diagnose, gauge)
        self._home_gauge = gauge._replace(
            anchor_db=gauge.anchor_db.copy(),
            anchor_correlations=gauge.anchor_correlations.copy(),
            findings=gauge.findings.copy(),
            gain_db=gauge.gain_db.copy(),
        )
        _, self._home_box = bind(drift.diagnose, self._home_gauge)
        self._tick_s = 2 * path.piece_s
        self._channels = range(len(path.channels))
        self._gain_db = np.zeros(len(path.channels))
        self._found_s: dict[tuple[int, int], float] = {}
        self._absent_s: dict[tuple[int, int], float] = {}
        self._resting_until_s: dict[int, float] = {}
        self._refit: Alert | None = None
        self._at_home_s = 0.0

    @property
    def shift_db(self) -> Floats:
        """What the standing alerts explain of each classic band's change, `(n_channels, 5)`."""
        refit_db = (self.gauge.anchor_db - self._home.quiet_db)[:, :N_BANDS]
        return refit_db + self._gain_db[:, None]

    def look(self, t: float, sensitivity: float) -> Change | None:
        """Judge the newest quiet levels."""
        if self._path.pipeline.counts[0] < self.gauge.levels.loudness.shape[1] // 2:
            return None
        leniency = sensitivity**-0.5
        found = self._diagnose(self._box, leniency * (_REFIT_LENIENCY if self._refit else 1.0))
        if not (found or self.alerts or self._found_s or self._resting_until_s):
            return None
        change = Change([], [], np.zeros(len(self._channels), bool))
        findings: list[int] = self.gauge.findings.tolist()
        self._time_findings(findings)
        self._clear_recovered(findings, t, change)
        if not any(alert.cause is DriftCause.HEADSET_OFF for alert in self.alerts):
            self._follow_levels(t, change)
            if self._refit:
                self._follow_refit(self._refit, t, leniency, change)
            self._raise_mature(findings, t, leniency, change)
        self._publish(t)
        return change

    def _time_findings(self, findings: list[int]) -> None:
        """A finding's time grows while it is there, and drains twice as fast while it is not."""
        present = {
            (group, channel)
            for channel, bits in enumerate(findings)
            for group in _HOLD_S
            if bits & group & ~self.gauge.standing[channel]
        }
        for key in present | self._found_s.keys():
            found_s = self._found_s.pop(key, 0.0) + self._tick_s * (1 if key in present else -2)
            if found_s > 0:
                self._found_s[key] = min(found_s, _HOLD_S[key[0]])

    def _forget_findings(self, channels: list[int]) -> None:
        self._found_s = {key: s for key, s in self._found_s.items() if key[1] not in channels}

    def _lasted(self, group: int, share: float) -> list[int]:
        """The channels on which a finding has lasted that share of its hold."""
        needed_s = share * _HOLD_S[group] - self._tick_s / 2
        return sorted(c for (g, c), s in self._found_s.items() if g == group and s >= needed_s)

    def _raise_mature(self, findings: list[int], t: float, leniency: float, change: Change) -> None:
        if not self._found_s:
            return
        # While the whole headset may be coming off, its electrodes get no alerts of their own.
        if len(self._lasted(drift.ADRIFT, 0.5)) >= _HEADSET_OFF_SHARE * len(self._channels):
            if self._lasted(drift.ADRIFT, 1.0):
                self._raise(drift.ADRIFT, list(self._channels), t, change)
            return
        for finding in (
            drift.DEAD,
            drift.BRIDGED,
            drift.REFIT,
            drift.NOISE,
            drift.LEVEL,
            drift.MAINS,
        ):
            group = _SHIFTED if finding & _SHIFTED else finding
            new = [c for c in self._channels if findings[c] & finding & ~self.gauge.standing[c]]
            if not set(new) & set(self._lasted(group, 1.0)):
                continue
            if finding & _SHIFTED and self._refit and self._is_home(leniency):
                self._clear(self._refit, t, change)
                return
            if finding != drift.REFIT:
                new = sorted(set(new) & set(self._lasted(group, 0.4)))
            for channels in [[c] for c in new] if finding == drift.LEVEL else [new]:
                self._raise(finding, channels, t, change)

    def _raise(self, finding: int, channels: list[int], t: float, change: Change) -> None:
        gauge = self.gauge
        alert = Alert(
            next(self._ids), _CAUSES[finding], channels, self._size_db(finding, channels), t
        )
        # An electrode has one explanation at a time; hum and a refit can stand beside it.
        for old in list(self.alerts):
            if old.cause is alert.cause is DriftCause.REFIT:
                self._clear(old, t, change, goes_home=False)
            elif finding != drift.MAINS and old.cause not in (DriftCause.MAINS, DriftCause.REFIT):
                self._release(old, set(channels), t, change)
        self.alerts.append(alert)
        change.raised.append(alert)
        self._forget_findings(channels)
        if finding == drift.REFIT:
            self._refit, self._at_home_s = alert, 0.0
            self._move_anchor(channels, 1.0)
        elif finding == drift.LEVEL:
            self._gain_db[channels] = gauge.gain_db[channels]
        if finding != drift.MAINS:
            self._reanchor(channels, change)

    def _size_db(self, finding: int, channels: list[int]) -> float:
        gauge = self.gauge
        if finding & (drift.LEVEL | drift.NOISE):
            return float(gauge.gain_db[channels].mean())
        if finding == drift.REFIT:
            change_db = (gauge.levels.quiet - self._home.quiet_db)[channels, :N_BANDS]
            return float(np.sqrt((change_db**2).mean()))
        level = HUM if finding == drift.MAINS else BETA
        return float((gauge.window[channels, level] - gauge.anchor_db[channels, level]).mean())

    def _clear_recovered(self, findings: list[int], t: float, change: Change) -> None:
        for alert in [alert for alert in self.alerts if alert is not self._refit]:
            finding = _FINDINGS[alert.cause]
            # A channel whose level cannot be judged just now has not recovered.
            signs = finding | (_SHIFTED | drift.DEAD | drift.BRIDGED if finding & _SHIFTED else 0)
            recovered = set()
            for channel in alert.affected:
                absent_s = self._absent_s.pop((alert.id, channel), 0.0) + self._tick_s
                if findings[channel] & signs:
                    continue
                if absent_s >= _CLEAR_S:
                    recovered.add(channel)
                else:
                    self._absent_s[alert.id, channel] = absent_s
            self._release(alert, recovered, t, change)
            if finding == drift.ADRIFT and 0 < len(alert.affected) <= len(self._channels) / 2:
                self._clear(alert, t, change)

    def _release(self, alert: Alert, channels: set[int], t: float, change: Change) -> None:
        """Take channels out of an alert, and clear it if none is left."""
        released = sorted(alert.affected & channels)
        if not released:
            return
        alert.affected -= channels
        if not alert.affected:
            self.alerts.remove(alert)
            change.cleared.append(alert)
        if _FINDINGS[alert.cause] & (drift.ADRIFT | drift.DEAD | drift.BRIDGED):
            # Their quiet levels still hold the fault.
            self._resting_until_s |= dict.fromkeys(released, t + LEVEL_SPAN_S - _CLEAR_S)
            self._forget_findings(released)
        if alert.cause is DriftCause.ELECTRODE_LEVEL:
            self._gain_db[released] = 0.0
        if alert.cause is not DriftCause.MAINS:
            self._reanchor(released, change)

    def _clear(self, alert: Alert, t: float, change: Change, goes_home: bool = True) -> None:
        if alert is self._refit and goes_home:
            self._refit = None
            self.gauge.anchor_db[:] = self._home.quiet_db
            self.gauge.anchor_correlations[:] = self._home.correlations
            self._found_s.clear()
        self._release(alert, set(self._channels), t, change)

    def _follow_levels(self, t: float, change: Change) -> None:
        """Keep up with a level that goes on moving."""
        for alert in [a for a in self.alerts if a.cause is DriftCause.ELECTRODE_LEVEL]:
            (channel,) = alert.channels
            gain_db = self.gauge.gain_db[channel]
            is_level = self.gauge.findings[channel] & drift.LEVEL
            if is_level and abs(gain_db - self._gain_db[channel]) > _FOLLOW_DB:
                self._gain_db[channel] = gain_db
                self._reanchor([channel], change)
            has_stepped = is_level and abs(gain_db - alert.size_db) > _SECOND_STEP_DB
            alert.stepped_s = alert.stepped_s + self._tick_s if has_stepped else 0.0
            if alert.stepped_s >= _HOLD_S[_SHIFTED]:
                self._raise(drift.LEVEL, [channel], t, change)

    def _follow_refit(self, refit: Alert, t: float, leniency: float, change: Change) -> None:
        age_s = t - refit.t
        if age_s <= _REFIT_FOLLOWS_S:
            self._move_anchor(refit.channels, 1.0)
            self._found_s = {key: s for key, s in self._found_s.items() if key[0] != _SHIFTED}
            if age_s + self._tick_s > _REFIT_FOLLOWS_S:
                self._reanchor(refit.channels, change)
        elif age_s <= _REFIT_AVERAGES_S and not self._found_s and len(self.alerts) == 1:
            self._move_anchor(refit.channels, self._tick_s / (age_s + LEVEL_SPAN_S))
        is_home = self._is_home(leniency * _HOMECOMING_LENIENCY)
        self._at_home_s = self._at_home_s + self._tick_s if is_home else 0.0
        if self._at_home_s >= _CLEAR_S:
            self._clear(refit, t, change)

    def _is_home(self, leniency: float) -> bool:
        """Whether the calibration explains the levels again."""
        findings = self._home_gauge.findings
        self._diagnose(self._home_box, leniency)
        is_judged = not (self.gauge.standing & drift.RESTING).any()
        return is_judged and not (findings & ~self.gauge.standing & ~drift.MAINS).any()

    def _move_anchor(self, channels: list[int], rate: float) -> None:
        gauge = self.gauge
        gauge.anchor_db[channels] += rate * (gauge.levels.quiet - gauge.anchor_db)[channels]
        gauge.anchor_correlations[:] += rate * (
            gauge.levels.correlations - gauge.anchor_correlations
        )

    def _reanchor(self, channels: list[int], change: Change) -> None:
        """What is explained is the channels' usual level from now on, and nothing else is."""
        change.reanchored[channels] = True
        explained_db = self.gauge.anchor_db + self._gain_db[:, None]
        self._path.pipeline.quality.usual[channels] = explained_db[channels]

    def _publish(self, t: float) -> None:
        """Tell the kernels which alerts stand."""
        gauge, pipeline = self.gauge, self._path.pipeline
        self._resting_until_s = {c: end for c, end in self._resting_until_s.items() if end > t}
        standing = [drift.RESTING * (c in self._resting_until_s) for c in self._channels]
        lasting = [0] * len(standing)
        pipeline.noise_db[:] = 0.0
        for alert in self.alerts:
            finding = _FINDINGS[alert.cause]
            for channel in alert.affected:
                standing[channel] |= finding & ~drift.REFIT
                lasting[channel] |= _LASTING_FAULTS.get(finding, 0)
                if finding == drift.NOISE:
                    excess_db = gauge.levels.quiet[channel] - gauge.anchor_db[channel]
                    pipeline.noise_db[channel] = np.maximum(excess_db[:N_BANDS], 0.01)
        gauge.standing[:], pipeline.lasting_faults[:] = standing, lasting
