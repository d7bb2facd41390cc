"""Turns each second's findings into alerts that are raised once and cleared once."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import msgspec
import numpy as np

from baseline_rt.engine.drift.alerts import Alert
from baseline_rt.engine.drift.debounce import HOLD_S, SHIFTED, Debounce
from baseline_rt.engine.drift.reference import DriftReference
from baseline_rt.engine.features.pipeline import LEVEL_SPAN_S, FeaturePipeline
from baseline_rt.engine.snapshot import StateDict, dump_arrays, load_arrays
from baseline_rt.kernels import faults
from baseline_rt.kernels.drift import ADRIFT, BRIDGED, DEAD, LEVEL, MAINS, NOISE, REFIT, RESTING
from baseline_rt.kernels.window_stats import N_BANDS

_LASTING_FAULTS = {ADRIFT: faults.NO_CONTACT, BRIDGED: faults.BRIDGED}
_CLEAR_S = 5.0
_HEADSET_OFF_SHARE = 0.75
# A compensated level is followed in steps of the first size, and announced anew at the second.
_FOLLOW_DB, _SECOND_STEP_DB = 2.0, 4.5
# After a refit the anchor follows the levels until they are all new, then averages them.
_REFIT_FOLLOWS_S, _REFIT_AVERAGES_S = 8.0, 60.0
# That anchor rests on less signal than a calibration, so the limits are wider.
_REFIT_LENIENCY = 1.25


class Change(NamedTuple):
    """What the look at `t` has led to."""

    t: float
    cleared: list[Alert]
    raised: list[Alert]
    reanchored: set[int]  # channels whose tracked state should start again from the anchor


class DriftMonitor:
    """Watches one stream against one baseline."""

    def __init__(self, path: FeaturePipeline, anchor: DriftReference, ids: Iterator[int]) -> None:
        self.alerts: list[Alert] = []
        self.anchor = anchor
        self._pipeline, self._gauge, self._ids = path.pipeline, anchor.gauge, ids
        self._tick_s = 2 * path.segment_s
        self._channels = list(range(len(path.channels)))
        self._debounce = Debounce(self._tick_s)
        self._resting_until_s: dict[int, float] = {}
        self._refit: Alert | None = None
        self._at_home_s, self._waiting_since_s = 0.0, math.inf

    def look(self, t: float, sensitivity: float) -> Change | None:
        """Judge the newest noise floors."""
        leniency = sensitivity**-0.5
        found = self.anchor.diagnose(leniency * (_REFIT_LENIENCY if self._refit else 1.0))
        if not (found or self.alerts or self._debounce or self._resting_until_s):
            return None
        if self._pipeline.counts[0] < self._gauge.levels.loudness.shape[1] // 2:
            return None
        change, findings = Change(t, [], [], set()), self._gauge.findings
        news: list[int] = (findings & ~self._gauge.standing).tolist()
        self._debounce.tick(news)
        for alert in [alert for alert in self.alerts if alert is not self._refit]:
            self._clear_if_recovered(alert, change)
        if not any(alert.finding == ADRIFT for alert in self.alerts):
            for alert in [alert for alert in self.alerts if alert.finding == LEVEL]:
                self._follow_level(alert, change)
            if self._refit:
                self._follow_refit(self._refit, leniency, change)
            if self._debounce:
                self._raise_mature(news, change)
            else:
                self._waiting_since_s = math.inf
        if change.reanchored:
            # What is explained is those channels' usual level from now on, and nothing else is.
            channels = list(change.reanchored)
            self._pipeline.quality.usual[channels] = self.anchor.levels_db[channels]
        if found or change.reanchored or change.cleared or self._resting_until_s:
            self._publish(t)
        return change

    def state_dict(self) -> StateDict:
        """The standing alerts, and the reference that they have moved."""
        return {
            "alerts": [(msgspec.to_builtins(alert), list(alert.well_s)) for alert in self.alerts],
            **dump_arrays(self.anchor.arrays()),
        }

    def load_state_dict(self, state: StateDict, ids: Iterator[int]) -> None:
        load_arrays(self.anchor.arrays(), state)
        self._ids = ids
        for fields, channels in state["alerts"]:
            alert = Alert(*(fields[name] for name in ("id", "finding", "channels", "size_db", "t")))
            alert.well_s = dict.fromkeys(channels, 0.0)
            self.alerts.append(alert)
        self._refit = next((alert for alert in self.alerts if alert.finding == REFIT), None)

    def _raise_mature(self, news: list[int], change: Change) -> None:
        lasted = self._debounce.lasted
        # While the whole headset may be coming off, its electrodes get no alerts of their own.
        if len(lasted(ADRIFT, 0.5)) >= _HEADSET_OFF_SHARE * len(self._channels):
            if lasted(ADRIFT):
                self._raise(ADRIFT, self._channels, change)
            return
        for finding in (DEAD, BRIDGED, REFIT, NOISE, LEVEL, MAINS):
            channels = {channel for channel, bits in enumerate(news) if bits & finding}
            if not channels & lasted(finding):
                continue
            if finding & SHIFTED and self._may_be_going_home(sorted(channels), change.t):
                return
            # Channels that are not far behind join the same alert.
            named = sorted(channels if finding == REFIT else channels & lasted(finding, 0.4))
            for group in [[channel] for channel in named] if finding == LEVEL else [named]:
                self._raise(finding, group, change)

    def _may_be_going_home(self, channels: list[int], t: float) -> bool:
        """A refit that is being undone shows on some channels first, so their alerts wait."""
        if not self._refit or not self.anchor.is_nearer_home(channels):
            return False
        self._waiting_since_s = min(self._waiting_since_s, t)
        return self._at_home_s > 0 or t - self._waiting_since_s < _CLEAR_S

    def _raise(self, finding: int, channels: list[int], change: Change) -> None:
        size_db = self.anchor.size_db(finding, channels)
        alert = Alert(next(self._ids), finding, channels, size_db, change.t)
        # An electrode has one explanation at a time; hum and a refit can stand beside it.
        for old in list(self.alerts):
            if old.finding == finding == REFIT:
                self._release(old, set(self._channels), change)
            elif finding != MAINS and old.finding not in (MAINS, REFIT):
                self._release(old, set(channels), change)
        self.alerts.append(alert)
        change.raised.append(alert)
        self._debounce.forget(channels)
        if finding == REFIT:
            self._refit, self._at_home_s = alert, 0.0
            self.anchor.move(channels, 1.0)
        elif finding == LEVEL:
            self.anchor.gain_db[channels] = size_db
        if finding != MAINS:
            change.reanchored.update(channels)

    def _clear_if_recovered(self, alert: Alert, change: Change) -> None:
        # A channel whose level cannot be judged just now has not recovered.
        signs = SHIFTED | DEAD | BRIDGED if alert.finding & SHIFTED else alert.finding
        for channel, well_s in alert.well_s.items():
            is_well = not self._gauge.findings[channel] & signs
            alert.well_s[channel] = well_s + self._tick_s if is_well else 0.0
        recovered = {channel for channel, well_s in alert.well_s.items() if well_s >= _CLEAR_S}
        if alert.finding == ADRIFT:
            is_back_on = len(recovered) >= len(self._channels) / 2
            recovered = set(self._channels) if is_back_on else set()
        self._release(alert, recovered, change)

    def _release(self, alert: Alert, channels: set[int], change: Change) -> None:
        """Take channels out of an alert, and clear it if none is left."""
        released = channels & alert.well_s.keys()
        for channel in released:
            del alert.well_s[channel]
        if released and not alert.well_s:
            self.alerts.remove(alert)
            change.cleared.append(alert)
        if alert.finding & (ADRIFT | DEAD | BRIDGED):
            # Their noise floors still hold the fault.
            self._resting_until_s |= dict.fromkeys(released, change.t + LEVEL_SPAN_S - _CLEAR_S)
            self._debounce.forget(released)
        if released and alert.finding == LEVEL:
            self.anchor.gain_db[alert.channels] = 0.0
        if alert.finding != MAINS:
            change.reanchored.update(released)

    def _follow_level(self, alert: Alert, change: Change) -> None:
        """Keep up with a level that goes on moving."""
        (channel,) = alert.channels
        gain_db, is_level = self._gauge.gain_db[channel], self._gauge.findings[channel] & LEVEL
        if is_level and abs(gain_db - self.anchor.gain_db[channel]) > _FOLLOW_DB:
            self.anchor.gain_db[channel] = gain_db
            change.reanchored.add(channel)
        has_stepped = is_level and abs(gain_db - alert.size_db) > _SECOND_STEP_DB
        alert.stepped_s = alert.stepped_s + self._tick_s if has_stepped else 0.0
        if alert.stepped_s >= HOLD_S[SHIFTED]:
            self._raise(LEVEL, [channel], change)

    def _follow_refit(self, refit: Alert, leniency: float, change: Change) -> None:
        age_s = change.t - refit.t
        if age_s <= _REFIT_FOLLOWS_S:
            self.anchor.move(refit.channels, 1.0)
            self._debounce.forget(refit.channels, [SHIFTED])
            if age_s + self._tick_s > _REFIT_FOLLOWS_S:
                change.reanchored.update(refit.channels)
        elif age_s <= _REFIT_AVERAGES_S and not self._debounce and len(self.alerts) == 1:
            self.anchor.move(refit.channels, self._tick_s / (age_s + LEVEL_SPAN_S))
        is_home = self.anchor.is_home(leniency) and self.anchor.is_nearer_home(refit.channels)
        self._at_home_s = self._at_home_s + self._tick_s if is_home else 0.0
        if self._at_home_s >= _CLEAR_S:
            self._refit = None
            self.anchor.go_home()
            self._debounce.forget(self._channels)
            self._release(refit, set(self._channels), change)

    def _publish(self, t: float) -> None:
        """Tell the kernels which alerts stand."""
        gauge, pipeline = self._gauge, self._pipeline
        self._resting_until_s = {c: end for c, end in self._resting_until_s.items() if end > t}
        standing = [RESTING * (channel in self._resting_until_s) for channel in self._channels]
        lasting = [0] * len(standing)
        pipeline.noise_db[:] = gauge.alert_db[:] = 0.0
        for alert in self.alerts:
            for channel in alert.well_s:
                standing[channel] |= alert.finding & ~REFIT
                lasting[channel] |= _LASTING_FAULTS.get(alert.finding, 0)
                if alert.finding & (LEVEL | NOISE):
                    gauge.alert_db[channel] = alert.size_db
                if alert.finding == NOISE:
                    excess_db = gauge.levels.floor_db[channel] - gauge.anchor_db[channel]
                    pipeline.noise_db[channel] = np.maximum(excess_db[:N_BANDS], 0.01)
        gauge.standing[:], pipeline.lasting_faults[:] = standing, lasting
