"""Turns the detector's findings into alerts that are raised once and cleared once."""

from typing import NamedTuple

import msgspec
import numpy as np

from baseline_rt.arrays import Bools
from baseline_rt.engine.baseline.model import Baseline
from baseline_rt.engine.drift.alerts import Alert
from baseline_rt.engine.drift.detector import DriftDetector
from baseline_rt.engine.drift.recovery import RecoveryTimer
from baseline_rt.engine.features.pipeline import FeaturePipeline
from baseline_rt.engine.features.reasons import advise_on_units
from baseline_rt.engine.snapshot import StateDict, dump_arrays, load_arrays
from baseline_rt.kernels import drift, faults
from baseline_rt.kernels.change import IGNORED, WATCHED
from baseline_rt.kernels.drift import BAD, BRIDGED, DEAD, LEVEL, LOOSE, MAINS, NOISE, OFF, REFIT

_LASTING_FAULTS = {
    OFF: faults.NO_CONTACT,
    DEAD: faults.NO_CONTACT,
    LOOSE: faults.POOR_CONTACT,
    NOISE: faults.POOR_CONTACT,
    BRIDGED: faults.BRIDGED,
}
_LEARNED_TIMERS = [drift.CHANGE_TIMER, drift.REFIT_TIMER]
_OFF_SHARE = 0.75
# Channels whose timers have come this far join an alert that another has earned.
_JOINING_PROGRESS = 0.4
# A gain that has crept back to less than this is over.
_LEAST_GAIN_DB = 2.5
# A refit is being undone, and has been, once the calibration is within these shares of its size.
_RETURNING_SHARE, _BACK_SHARE = 0.85, 0.6
# A new reference follows the noise floors until they hold nothing from before the change.
_FOLLOWS_S, _FOLLOW_STEP_DB = 12.0, 1.5
# For this long after a headset is put on, each dB of plain gain adds these log odds of a refit.
_PUT_ON_S, _PUT_ON_ODDS = 30.0, 8.0
# A wearer who has been told of one refit needs a second only if it is plain.
_SECOND_REFIT_ODDS = -2.0
# This long after either, the recent past is a better home than the one before.
_REHOME_S = 55.0


class News(NamedTuple):
    """What has happened at `t`."""

    t: float
    cleared: list[Alert]
    raised: list[Alert]
    reanchored: set[int]  # channels whose tracked state should start again from the reference


class DriftMonitor:
    """Watches one stream: for contact from its start, and for drift once it has a baseline."""

    def __init__(self, path: FeaturePipeline, detector: DriftDetector) -> None:
        self.alerts: list[Alert] = []
        self._path, self._detector, self._state = path, detector, detector.state
        self._channels = range(len(path.channels))
        self._unwatched = np.full(len(path.channels), drift.UNLEARNED)
        self._timer = RecoveryTimer(detector)
        self._n_raised, self._put_on_s, self._rehome_s = 0, 0.0, 0.0
        self._publish()

    @property
    def is_busy(self) -> bool:
        """Whether `look` has work even if the detector has nothing due."""
        return bool(self.alerts or self._rehome_s)

    @property
    def is_settling(self) -> bool:
        """Whether the references are still finding out how the headset sits."""
        return bool(self._put_on_s or any(a.follows_s for a in self._standing(REFIT)))

    @property
    def set_aside(self) -> Bools:
        """The channels that are under an alert for a bad electrode, or are excluded."""
        return np.asarray(self._state.standing & (BAD | drift.EXCLUDED) != 0)

    def start_from(self, baseline: Baseline | None, is_fresh: bool, t: float) -> News:
        """Take a new baseline. Alerts against the old one end, and those about contact go on."""
        news = News(t, [], [], set())
        for alert in list(self.alerts):
            for recovery in alert.recoveries:
                recovery.noise_db = []
            if alert.finding == NOISE:
                has_contact = self._state.findings & (DEAD | LOOSE) == 0
                self._release(alert, set(np.flatnonzero(has_contact).tolist()), news)
            elif not alert.finding & BAD:
                self._release(alert, set(self._channels), news)
        self._unwatched &= drift.EXCLUDED
        self._unwatched |= drift.UNLEARNED * (baseline.is_unlearned if baseline else 1)
        self._state.progress[:, drift.CHANGE_TIMER :] = 0.0
        if baseline:
            self._detector.start_from(baseline.signature)
        self._put_on(baseline is not None and not is_fresh)
        self._publish()
        return news

    def exclude(self, channels: Bools, t: float) -> News:
        """Stop watching these channels, and end their alerts."""
        news = News(t, [], [], set())
        self._unwatched[:] = self._unwatched & ~drift.EXCLUDED | drift.EXCLUDED * channels
        for alert in self._standing(~REFIT):
            self._release(alert, set(np.flatnonzero(channels).tolist()), news)
        self._publish()
        return news

    def clear_all(self, t: float) -> News:
        """End every alert, since someone else wears the headset."""
        news = News(t, [], [], set())
        for alert in list(self.alerts):
            self._release(alert, set(self._channels), news)
        self._timer.history_s[:] = -np.inf
        self._publish()
        return news

    def look(self, t: float, is_due: bool) -> News:
        """Act on the detector's newest findings. `is_due` is what it returned."""
        news = News(t, [], [], set())
        for alert in self._standing(~REFIT):
            self._clear_if_recovered(alert, news)
        if not self._standing(OFF):
            for alert in self._standing(REFIT):
                if self._follow_refit(alert, news):
                    self._state.progress[:, _LEARNED_TIMERS] = 0.0
            for alert in self._standing(LEVEL):
                self._follow_level(alert, news)
            if is_due:
                self._raise_due(news)
            if self._rehome_s:
                self._count_down()
        if news.cleared or news.raised or news.reanchored:
            self._publish()
        if news.reanchored:
            # What has been explained is those channels' usual level from now on.
            pipeline, channels = self._path.pipeline, list(news.reanchored)
            pipeline.quality.usual[channels] = pipeline.levels.floor_db[channels]
        return news

    def state_dict(self) -> StateDict:
        """The standing alerts, and the references that they have moved."""
        return {
            "alerts": msgspec.to_builtins(self.alerts),
            "n_raised": self._n_raised,
            "countdowns_s": (self._put_on_s, self._rehome_s),
            **dump_arrays({"history_s": self._timer.history_s, **self._detector.arrays()}),
        }

    def load_state_dict(self, state: StateDict) -> None:
        load_arrays({"history_s": self._timer.history_s, **self._detector.arrays()}, state)
        self.alerts = msgspec.convert(state["alerts"], list[Alert])
        self._n_raised = int(state["n_raised"])
        self._put_on_s, self._rehome_s = map(float, state["countdowns_s"])
        self._publish()

    # Raising

    def _raise_due(self, news: News) -> None:
        findings, progress = self._state.findings, self._state.progress
        is_due, has_joined = progress.max(axis=0) == 1, progress >= _JOINING_PROGRESS

        def having(finding: int, timer: int) -> list[int]:
            joined = (findings & finding != 0) & has_joined[:, timer]
            return np.flatnonzero(joined).tolist() if is_due[timer] else []

        worn = np.flatnonzero(self._state.standing & drift.EXCLUDED == 0).tolist()
        dead, loose = having(DEAD, drift.CONTACT_TIMER), having(LOOSE, drift.CONTACT_TIMER)
        if dead and np.count_nonzero(findings[worn] & DEAD) >= _OFF_SHARE * len(worn):
            self._raise(OFF, worn, news)
            return
        levels = having(LEVEL, drift.CHANGE_TIMER)
        refitted = np.flatnonzero(self._state.change.roles == WATCHED).tolist()
        refit_has_joined = has_joined[:, drift.REFIT_TIMER].any() and (findings & REFIT).any()
        if (
            is_due[drift.REFIT_TIMER]
            or (is_due[drift.CHANGE_TIMER] and refit_has_joined)
            or len(levels) >= max(2, len(refitted) / 2)
        ):
            self._raise(REFIT, refitted, news)
        self._raise(DEAD, dead, news)
        self._raise(LOOSE, loose, news)
        self._raise(BRIDGED, having(BRIDGED, drift.BRIDGE_TIMER), news)
        if not any(alert.finding == REFIT for alert in news.raised):
            self._raise(NOISE, having(NOISE, drift.CHANGE_TIMER), news)
            for channel in levels:
                if not self._state.standing[channel] & LEVEL:
                    self._raise(LEVEL, [channel], news)
            # A loose electrode picks up hum too, and that is no second fault.
            humming = having(MAINS, drift.MAINS_TIMER)
            self._raise(MAINS, [c for c in humming if not findings[c] & NOISE], news)

    def _raise(self, finding: int, channels: list[int], news: News) -> None:
        if not channels:
            return
        detector = self._detector
        for old in self._standing(REFIT if finding == REFIT else LEVEL * (finding & BAD != 0)):
            # A gain that is still being followed was the beginning of this fault.
            if old.finding == REFIT or old.follows_s:
                self._release(old, set(old.channels if finding == REFIT else channels), news)
        if finding & (BAD | LEVEL):
            for channel in channels:
                detector.hold_past(channel)
        self._n_raised += 1
        recoveries = [self._timer.begin(finding, channel, news.t) for channel in channels]
        size_db = detector.size_db(finding, channels)
        alert = Alert(self._n_raised, finding, channels, size_db, news.t, recoveries)
        self.alerts.append(alert)
        news.raised.append(alert)
        timers = drift.MAINS_TIMER if finding == MAINS else slice(None)
        self._state.progress[channels, timers] = 0.0
        if finding == OFF:
            alert.units = advise_on_units(self._path)
        elif finding == LEVEL:
            detector.gain_db[channels] = size_db
        elif finding == REFIT:
            detector.settle_here()
            self._put_on_s, self._rehome_s = 0.0, _REHOME_S
        if finding & (LEVEL | REFIT):
            alert.follows_s = _FOLLOWS_S
            news.reanchored.update(channels)

    # Following and clearing

    def _clear_if_recovered(self, alert: Alert, news: News) -> None:
        advance = self._timer.advance
        recovered = {its.channel for its in alert.recoveries if advance(alert.finding, its)}
        if alert.finding == OFF:
            is_back_on = len(recovered) >= len(alert.recoveries) / 2
            recovered = set(self._channels) if is_back_on else set()
            self._put_on(is_back_on)
        self._release(alert, recovered, news)

    def _release(self, alert: Alert, channels: set[int], news: News) -> None:
        """Take channels out of an alert, and clear it if none is left."""
        released = [its for its in alert.recoveries if its.channel in channels]
        if not released:
            return
        alert.recoveries = [its for its in alert.recoveries if its.channel not in channels]
        if not alert.recoveries:
            self.alerts.remove(alert)
            news.cleared.append(alert)
        for recovery in released:
            channel = recovery.channel
            if alert.finding & BAD:
                self._timer.history_s[channel] = news.t, recovery.needed_s
            if alert.finding == LEVEL:
                self._detector.gain_db[channel] = 0.0
                self._detector.hold_past(channel)
                self._state.progress[channel, drift.CHANGE_TIMER] = 0.0
            if alert.finding != MAINS:
                news.reanchored.add(channel)

    def _follow_level(self, alert: Alert, news: News) -> None:
        """Keep up with a gain that goes on moving, under the same alert."""
        (channel,), state, detector = alert.channels, self._state, self._detector
        has_stepped = state.progress[channel, drift.CHANGE_TIMER] == 1
        if alert.recoveries[0].well_s:
            state.progress[channel, _LEARNED_TIMERS] = 0.0
            return
        was_following = alert.follows_s > 0
        alert.follows_s = max(alert.follows_s - detector.step_s, 0.0)
        if state.change.roles[channel] == IGNORED or state.log_odds[channel, 1] > 0:
            return
        if has_stepped and state.findings[channel] & LEVEL:
            state.progress[channel, drift.CHANGE_TIMER] = 0.0
        elif (
            not was_following
            or detector.step_db(channel) * np.sign(alert.size_db) < _FOLLOW_STEP_DB
        ):
            return
        detector.hold_past(channel)
        detector.gain_db[channel] += detector.step_db(channel)
        news.reanchored.add(channel)
        if abs(detector.gain_db[channel]) < min(_LEAST_GAIN_DB, abs(alert.size_db)):
            self._release(alert, {channel}, news)  # it has crept back
        else:
            alert.size_db, alert.follows_s = float(detector.gain_db[channel]), _FOLLOWS_S

    def _follow_refit(self, alert: Alert, news: News) -> bool:
        """Returns whether the levels are on the move, so that no alert should come of it."""
        detector, recovery = self._detector, alert.recoveries[0]
        from_calibration_db, from_home_db = detector.distances_db()
        was_following = alert.follows_s > 0
        alert.follows_s = max(alert.follows_s - detector.step_s, 0.0)
        if was_following and from_calibration_db > _RETURNING_SHARE * alert.size_db:
            alert.size_db = max(alert.size_db, from_calibration_db)
            detector.settle_here()
        if was_following and not alert.follows_s:
            news.reanchored.update(alert.channels)
        is_back = from_calibration_db < _BACK_SHARE * max(from_home_db, alert.size_db)
        recovery.well_s = recovery.well_s + detector.step_s if is_back else 0.0
        if recovery.well_s >= recovery.needed_s:
            detector.go_home()
            self._release(alert, set(self._channels), news)
        return was_following or is_back or from_calibration_db < _RETURNING_SHARE * from_home_db

    def _put_on(self, has_been: bool) -> None:
        self._put_on_s, self._rehome_s = _PUT_ON_S * has_been, _REHOME_S * has_been

    def _count_down(self) -> None:
        step_s = self._detector.step_s
        if 0 < self._rehome_s <= step_s:
            self._detector.take_home()
        if 0 < self._put_on_s <= step_s:
            self._detector.take_origin()
            self._state.refit_odds[1] = 0.0
        self._put_on_s, self._rehome_s = (
            max(s - step_s, 0.0) for s in (self._put_on_s, self._rehome_s)
        )

    def _standing(self, findings: int) -> list[Alert]:
        return [alert for alert in self.alerts if alert.finding & findings]

    def _publish(self) -> None:
        """Tell the kernels which alerts stand."""
        standing, lasting = self._state.standing, self._state.guidance.lasting_faults
        standing[:], lasting[:] = self._unwatched, 0
        for alert in self._standing(~REFIT):
            channels = [recovery.channel for recovery in alert.recoveries]
            standing[channels] |= alert.finding
            lasting[channels] |= _LASTING_FAULTS.get(alert.finding, 0)
        second_odds = _SECOND_REFIT_ODDS * len(self._standing(REFIT))
        self._state.refit_odds[:] = second_odds, _PUT_ON_ODDS * (self._put_on_s > 0)
