"""Compares a stream with its baseline: scores, alignment, drift alerts and shifts."""

import math

import numpy as np

from baseline_rt.arrays import Bools, Floats
from baseline_rt.engine.alignment.from_baseline import new_tracker
from baseline_rt.engine.alignment.trackers import RecentringTracker, Tracker
from baseline_rt.engine.baseline.model import Baseline
from baseline_rt.engine.drift.alerts import Alert
from baseline_rt.engine.drift.detector import DriftDetector
from baseline_rt.engine.drift.monitor import DriftMonitor, News
from baseline_rt.engine.drift.shifts import ShiftReporter
from baseline_rt.engine.features.pipeline import FeaturePipeline
from baseline_rt.engine.features.spectra import channel_mask
from baseline_rt.engine.model import Model
from baseline_rt.engine.snapshot import StateDict, dump_arrays, load_arrays
from baseline_rt.errors import SettingsError
from baseline_rt.kernels.drift import REFIT
from baseline_rt.messages import Drift, Message, Shift
from baseline_rt.settings import Settings

_FITTED_FEATURES = 20


class Scorer:
    """Holds the baseline's fixed statistics, the alignment tracker and the drift monitor."""

    def __init__(self, path: FeaturePipeline, settings: Settings, model: Model) -> None:
        self._path, self._settings, self._model = path, settings, model
        self._hop_s = path.framing.hop_s
        self.baseline: Baseline | None = None
        self._tracker: Tracker | None = None
        self._detector = DriftDetector(path, model.drift)
        self._monitor = DriftMonitor(path, self._detector)
        self._shifts = ShiftReporter(self._detector.state.shifts, path.channels)
        self._unanchored = np.zeros(len(path.channels), bool)
        self.bad_channels: list[str] = []
        self.excursion_distance = math.inf
        self._exclude(excluded_channels(path.channels, settings), 0.0)

    def start_from(self, baseline: Baseline | None, is_fresh: bool, t: float) -> list[Message]:
        """Take a new baseline, which clears the alerts and shifts against the old one."""
        cleared = self._messages(self._monitor.start_from(baseline, is_fresh, t))
        self._path.reset_usual()
        self._unanchored[:] = False
        self.baseline = baseline
        self._tracker = new_tracker(self._path, baseline, self._settings) if baseline else None
        self._set_aside(self._unfit_channels())
        if not is_fresh:
            self.restart_tracking()
        return [*cleared, *self._shifts.clear_all(t)]

    def change_wearer(self, t: float) -> list[Message]:
        """Clear the alerts about contact too. `start_from` must follow."""
        return self._messages(self._monitor.clear_all(t))

    def restart_tracking(self) -> None:
        """Let the next seconds of clean signal outweigh the tracked state."""
        if self._tracker:
            self._tracker.restart()

    def configure(self, settings: Settings, t: float) -> list[Message]:
        """Change the alignment, how it adapts, or the excluded channels."""
        excluded = excluded_channels(self._path.channels, settings)
        old, self._settings = self._settings, settings
        if self.baseline and settings.alignment != old.alignment:
            self._tracker = new_tracker(self._path, self.baseline, settings)
            self._unanchored |= self._detector.explained_db.any(axis=1)
            self._set_aside(self._unfit_channels())
        elif self._tracker:
            self._tracker.configure(settings)
        return self._exclude(excluded, t)

    def align(self) -> list[float] | None:
        """The latest window, aligned. Call it once a hop."""
        tracker = self._tracker
        if tracker is None:
            return self._unaligned() if self._settings.alignment == "none" else None
        if type(tracker) is RecentringTracker:
            self._path.update_covariances()
        tracker.step(self._hop_s)
        aligned: list[float] = tracker.aligned.tolist()
        return aligned

    def watch(self, t: float) -> list[Message]:
        """Look at new noise floors. Returns the alerts and shifts that end and begin."""
        is_due = self._detector.detect(self._settings.drift_sensitivity)
        if not (is_due or self._monitor.is_busy):
            return []
        news = self._monitor.look(t, is_due)
        messages = self._act_on(news)
        if self._monitor.is_settling or any(its.finding == REFIT for its in news.cleared):
            return [*messages, *self._shifts.clear_all(t)]
        if is_due:
            messages += self._shifts.clear_ended(t)
            if raised := self._shifts.raise_due(t):
                messages.append(raised[0])
                self._unlearn(raised[1])
        return messages

    def standing_alerts(self) -> list[Drift]:
        """The standing alerts' messages, with `compensated` as it is now."""
        return [self._message(alert) for alert in self._monitor.alerts]

    def standing_shifts(self) -> list[Shift]:
        """The standing shifts' messages."""
        return self._shifts.standing

    def awaits_passive_learning(self) -> bool:
        """Whether a channel is set aside only because a passive baseline has not learned it."""
        is_passive = self.baseline is not None and self.baseline.kind == "passive"
        return is_passive and bool((self._path.set_aside & ~self._monitor.set_aside).any())

    def state_dict(self) -> StateDict:
        """The tracked alignment, and the standing alerts and shifts."""
        return {
            "tracker": self._tracker and self._tracker.state_dict(),
            "monitor": self._monitor.state_dict(),
            "shifts": self._shifts.state_dict(),
            **dump_arrays({"unanchored": self._unanchored}),
        }

    def load_state_dict(self, state: StateDict) -> None:
        load_arrays({"unanchored": self._unanchored}, state)
        self._monitor.load_state_dict(state["monitor"])
        self._shifts.load_state_dict(state["shifts"])
        self._set_aside(self._unfit_channels())
        if self._tracker:
            self._tracker.load_state_dict(state["tracker"])

    def _message(self, alert: Alert, cleared_t: float | None = None) -> Drift:
        # Freezing keeps the tracked state, and so what has been made up for already.
        is_anchored = self._tracker is not None and not self._unanchored[alert.channels].any()
        return alert.message(self._path.channels, is_anchored, cleared_t)

    def _messages(self, news: News) -> list[Message]:
        return [
            *(self._message(alert, news.t) for alert in news.cleared),
            *(self._message(alert) for alert in news.raised),
        ]

    def _exclude(self, channels: Bools, t: float) -> list[Message]:
        self._path.excluded[:] = channels
        messages = self._act_on(self._monitor.exclude(channels, t), has_news=True)
        self._reanchor()
        return messages

    def _act_on(self, news: News, has_news: bool = False) -> list[Message]:
        if not (has_news or news.raised or news.reanchored or news.cleared):
            return []
        unfit = self._unfit_channels()
        if (unfit != self._path.set_aside).any():
            self._set_aside(unfit)
        self._unanchored[list(news.reanchored)] = True
        self._reanchor()
        return self._messages(news)

    def _unfit_channels(self) -> Bools:
        unfit = self._monitor.set_aside
        return unfit | self.baseline.is_unlearned if self.baseline else unfit

    def _set_aside(self, channels: Bools) -> None:
        """Carry on without these channels, and with all the others."""
        path = self._path
        path.measure_against(self.baseline.statistics if self.baseline else None, channels)
        self.bad_channels = [path.channels[index] for index in np.flatnonzero(channels)]
        if self._tracker:
            self._tracker.set_aside(channels)
        n_features = max(path.features_db.size * (1 - channels.mean()), 1)
        # With fewer features than the limit was fitted on, chance moves their mean square more.
        margin = (self._model.excursion_limit - 1) * max(_FITTED_FEATURES / n_features, 1) ** 0.25
        self.excursion_distance = math.sqrt((1 + margin) * n_features)

    def _unaligned(self) -> list[float]:
        """The features, with the baseline's mean or else 0 in place of those that are set aside."""
        features_db = self._path.features_db
        if self.bad_channels:
            is_aside = self._path.set_aside.repeat(len(self._settings.bands))
            features_db = np.where(
                is_aside, self.baseline.mean if self.baseline else 0, features_db
            )
        values: list[float] = features_db.tolist()
        return values

    def _in_user_bands(self, classic: Floats) -> Floats:
        spans = self._path.pipeline.quality.band_spans
        return np.column_stack([classic[:, start:stop].mean(axis=1) for start, stop in spans])

    def _reanchor(self) -> None:
        """Move the tracker to what the monitor explains. A frozen one catches up when it thaws."""
        channels = self._unanchored
        if self._tracker and self._tracker.adapts and channels.any():
            channels |= self._path.pipeline.features.reference[channels].any()
            self._tracker.reanchor(self._in_user_bands(self._detector.explained_db), channels)
            channels[:] = False

    def _unlearn(self, moved: Bools) -> None:
        """Give `aligned` back what tracking took of a shift before it was recognised."""
        if self._tracker and self._tracker.adapts:
            features = self._in_user_bands(moved.astype(np.float64)) > 0
            self._tracker.unlearn(self._in_user_bands(self._detector.explained_db), features)


def excluded_channels(channels: tuple[str, ...], settings: Settings) -> Bools:
    """The channels that the setting `exclude` names; raises `SettingsError`."""
    excluded = channel_mask(channels, settings.exclude, "setting `exclude`")
    if excluded.all():
        raise SettingsError("The setting `exclude` names every channel. Leave at least one in.")
    return excluded
