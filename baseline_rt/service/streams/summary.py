"""Running totals of one person's time on one stream, for their history."""

import time
import uuid
from dataclasses import dataclass
from operator import add, mul

from baseline_rt.engine.engine import Engine
from baseline_rt.engine.feedback import step_samples
from baseline_rt.messages import Drift, Feedback, Frame
from baseline_rt.settings import FeedbackSettings
from baseline_rt.store.records import AlertRecord, FeedbackSummary, StreamSummary

MAX_ALERTS, MAX_FEEDBACK_METRICS = 1000, 32


@dataclass
class _FeedbackTotals:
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
        self._feedback: dict[FeedbackSettings, _FeedbackTotals] = {}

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
        """Count a feedback message under the setting that is in force."""
        if (setting := self._engine.settings.feedback) is None:
            return
        if (totals := self._feedback.get(setting)) is None:
            totals = self._feedback[setting] = _FeedbackTotals()
            if len(self._feedback) > MAX_FEEDBACK_METRICS:
                del self._feedback[next(iter(self._feedback))]
        totals.n_messages += 1
        if not feedback.held:
            totals.n_live += 1
            totals.n_rewards += feedback.reward
            totals.sum_db += feedback.power_db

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
            feedback=[self._summarise(*each) for each in self._feedback.items()],
        )

    def _summarise(self, setting: FeedbackSettings, totals: _FeedbackTotals) -> FeedbackSummary:
        rate_hz, n_live = self._engine.rate_hz, totals.n_live
        return FeedbackSummary(
            metric=setting.metric,
            channels=list(setting.channels or self._engine.channels),
            direction=setting.direction,
            seconds=totals.n_messages * step_samples(rate_hz) / rate_hz,
            held_share=1 - n_live / totals.n_messages,
            mean_power_db=round(totals.sum_db / n_live, 3) if n_live else None,
            reward_share=totals.n_rewards / n_live if n_live else None,
        )
