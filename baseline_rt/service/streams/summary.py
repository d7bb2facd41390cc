"""Running totals of one person's time on one stream, for their history."""

import time
import uuid
from dataclasses import dataclass
from operator import add, mul

from baseline_rt.api import FeedbackSummary
from baseline_rt.engine.engine import Engine
from baseline_rt.engine.feedback import step_samples
from baseline_rt.messages import Drift, Feedback, Frame
from baseline_rt.settings import FeedbackSettings
from baseline_rt.store.records import AlertRecord, StreamSummary

MAX_ALERTS, MAX_FEEDBACK_RUNS = 1000, 200


@dataclass
class _FeedbackRun:
    setting: FeedbackSettings
    n_messages: int = 0
    n_live: int = 0
    n_rewards: int = 0
    sum_db: float = 0.0


class SessionSummary:
    """Band means over usable frames, the usable share, and the latest alerts.

    As in a baseline, a feature counts as far as it is reliable. Blinks would add 4 dB to delta.
    """

    def __init__(self, stream_id: str, device: str, engine: Engine) -> None:
        self._id = uuid.uuid4().hex
        self._stream_id, self._device, self._engine = stream_id, device, engine
        self._condition = engine.condition
        # Windows that overlap by half already hold every sample twice.
        self._stride = max(1, int(engine.settings.window_s / engine.settings.hop_s / 2))
        self._began_t = engine.t
        self._started_at = self._ended_at = 0.0
        self._sums_db = [0.0] * len(engine.feature_names)
        self._weights = self._sums_db.copy()
        self._n_frames = self._n_usable = self._n_summarised = 0
        self._alerts: list[AlertRecord] = []
        self._runs: list[_FeedbackRun] = []
        self._run: _FeedbackRun | None = None
        self.follow_settings()

    @property
    def usable_share(self) -> float | None:
        """The share of the frames that were usable, if any have come."""
        return self._n_usable / self._n_frames if self._n_frames else None

    @property
    def latest_feedback(self) -> FeedbackSummary | None:
        """The latest run of feedback, if it has had a message."""
        runs = self._runs
        return self._summarise(runs[-1]) if runs and runs[-1].n_messages else None

    def follow_settings(self) -> None:
        """Begin or end a run of feedback if its setting has changed."""
        setting = self._engine.settings.feedback
        if setting != (self._run.setting if self._run else None):
            self._run = _FeedbackRun(setting) if setting else None
            if self._run:
                self._runs = [*self._runs[1 - MAX_FEEDBACK_RUNS :], self._run]

    def add_frame(self, frame: Frame) -> None:
        """Count a frame."""
        self._ended_at = time.time()
        if not self._n_frames:
            self._started_at = self._ended_at - (frame.t - self._began_t)
        self._n_frames += 1
        if not frame.usable:
            return
        self._n_usable += 1
        if (self._n_usable - 1) % self._stride == 0:
            # Never quite zero, so that an electrode that is bad throughout still has a mean.
            weights = [weight + 1e-9 for weight in frame.feature_reliability]
            # In place: thousands of young lists make every garbage collection a pause.
            self._sums_db[:] = map(add, self._sums_db, map(mul, weights, frame.features))
            self._weights[:] = map(add, self._weights, weights)

    def add_feedback(self, feedback: Feedback) -> None:
        """Count a feedback message in the run that is under way."""
        if (run := self._run) is None:
            return
        run.n_messages += 1
        if not feedback.held:
            run.n_live += 1
            run.n_rewards += feedback.reward
            run.sum_db += feedback.power_db

    def add_alert(self, drift: Drift) -> None:
        """Count an alert that was raised."""
        alert = AlertRecord(
            drift.t - self._began_t, str(drift.cause), drift.channels, drift.size_db
        )
        self._alerts = [*self._alerts[1 - MAX_ALERTS :], alert]

    def news(self) -> StreamSummary | None:
        """The summary so far, or None if no frame has come since the last call."""
        if self._n_frames == self._n_summarised:
            return None
        self._n_summarised = self._n_frames
        engine = self._engine
        bands = engine.settings.bands if self._n_usable else {}
        pairs = zip(self._sums_db, self._weights, strict=True)
        means_db = [round(sum_db / weight, 3) for sum_db, weight in pairs if weight]
        return StreamSummary(
            id=self._id,
            stream=self._stream_id,
            device=self._device,
            channels=list(engine.channels),
            condition=self._condition,
            started_at=self._started_at,
            seconds=engine.t - self._began_t,
            baseline_id=engine.baseline.id if engine.baseline else None,
            usable_share=self._n_usable / self._n_frames,
            band_means_db={band: means_db[first :: len(bands)] for first, band in enumerate(bands)},
            alerts=self._alerts,
            ended_at=self._ended_at,
            usable_s=self._n_usable
            * round(engine.settings.hop_s * engine.rate_hz)
            / engine.rate_hz,
            feedback=[self._summarise(run) for run in self._runs if run.n_messages],
        )

    def _summarise(self, run: _FeedbackRun) -> FeedbackSummary:
        rate_hz, setting, n_live = self._engine.rate_hz, run.setting, run.n_live
        return FeedbackSummary(
            metric=setting.metric,
            channels=list(setting.channels or self._engine.channels),
            direction=setting.direction,
            seconds=run.n_messages * step_samples(rate_hz) / rate_hz,
            held_share=1 - n_live / run.n_messages,
            mean_power_db=round(run.sum_db / n_live, 3) if n_live else None,
            reward_share=run.n_rewards / n_live if n_live else None,
        )
