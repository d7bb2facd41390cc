"""Running totals of one person's time on one stream, for their history."""

import time
import uuid
from operator import add, mul
from typing import Any

import msgspec

from baseline_rt.api import FeedbackSummary
from baseline_rt.engine.engine import Engine
from baseline_rt.engine.feedback import step_samples
from baseline_rt.messages import Drift, Feedback, Frame
from baseline_rt.settings import FeedbackSettings
from baseline_rt.store.records import AlertRecord, StreamSummary

MAX_ALERTS, MAX_FEEDBACK_RUNS = 1000, 200


class _FeedbackRun(msgspec.Struct):
    setting: dict[str, Any]
    n_messages: int = 0
    n_live: int = 0
    n_rewards: int = 0
    sum_db: float = 0.0


class SummaryState(msgspec.Struct):
    """All that a summary has counted, so that it can go on at another replica."""

    id: str
    condition: str
    began_t: float
    sums_db: list[float]
    weights: list[float]
    started_at: float = 0.0
    ended_at: float = 0.0
    n_frames: int = 0
    n_usable: int = 0
    alerts: list[AlertRecord] = []
    runs: list[_FeedbackRun] = []
    is_in_run: bool = False


class SessionSummary:
    """Band means over usable frames, the usable share, and the latest alerts.

    As in a baseline, a feature counts as far as it is reliable. Blinks would add 4 dB to delta.
    It goes on from `state`, unless that is of another condition or other features.
    """

    def __init__(
        self, stream_id: str, device: str, engine: Engine, state: SummaryState | None = None
    ) -> None:
        self._stream_id, self._device, self._engine = stream_id, device, engine
        # Windows that overlap by half already hold every sample twice.
        self._stride = max(1, int(engine.settings.window_s / engine.settings.hop_s / 2))
        zeros = [0.0] * len(engine.feature_names)
        if not state or (state.condition, len(state.weights)) != (engine.condition, len(zeros)):
            state = SummaryState(uuid.uuid4().hex, engine.condition, engine.t, zeros, zeros.copy())
        self.state = state
        self._n_summarised = 0
        self.follow_settings()

    @property
    def usable_share(self) -> float | None:
        """The share of the frames that were usable, if any have come."""
        state = self.state
        return state.n_usable / state.n_frames if state.n_frames else None

    @property
    def latest_feedback(self) -> FeedbackSummary | None:
        """The latest run of feedback, if it has had a message."""
        runs = self.state.runs
        return self._summarise(runs[-1]) if runs and runs[-1].n_messages else None

    def follow_settings(self) -> None:
        """Begin or end a run of feedback if its setting has changed."""
        state, feedback = self.state, self._engine.settings.feedback
        setting = feedback.model_dump(mode="json") if feedback else None
        if setting and not (state.is_in_run and setting == state.runs[-1].setting):
            state.runs = [*state.runs[1 - MAX_FEEDBACK_RUNS :], _FeedbackRun(setting)]
        state.is_in_run = setting is not None

    def add_frame(self, frame: Frame) -> None:
        """Count a frame."""
        state = self.state
        state.ended_at = time.time()
        if not state.n_frames:
            state.started_at = state.ended_at - (frame.t - state.began_t)
        state.n_frames += 1
        if not frame.usable:
            return
        state.n_usable += 1
        if (state.n_usable - 1) % self._stride == 0:
            # Never quite zero, so that an electrode that is bad throughout still has a mean.
            weights = [weight + 1e-9 for weight in frame.feature_reliability]
            # In place: thousands of young lists make every garbage collection a pause.
            state.sums_db[:] = map(add, state.sums_db, map(mul, weights, frame.features))
            state.weights[:] = map(add, state.weights, weights)

    def add_feedback(self, feedback: Feedback) -> None:
        """Count a feedback message in the run that is under way."""
        if not self.state.is_in_run:
            return
        run = self.state.runs[-1]
        run.n_messages += 1
        if not feedback.held:
            run.n_live += 1
            run.n_rewards += feedback.reward
            run.sum_db += feedback.power_db

    def add_alert(self, drift: Drift) -> None:
        """Count an alert that was raised."""
        state = self.state
        alert = AlertRecord(
            drift.t - state.began_t, str(drift.cause), drift.channels, drift.size_db
        )
        state.alerts = [*state.alerts[1 - MAX_ALERTS :], alert]

    def news(self) -> StreamSummary | None:
        """The summary so far, or None if no frame has come since the last call."""
        state, engine = self.state, self._engine
        if state.n_frames == self._n_summarised:
            return None
        self._n_summarised = state.n_frames
        bands = engine.settings.bands if state.n_usable else {}
        pairs = zip(state.sums_db, state.weights, strict=True)
        means_db = [round(sum_db / weight, 3) for sum_db, weight in pairs if weight]
        return StreamSummary(
            id=state.id,
            stream=self._stream_id,
            device=self._device,
            channels=list(engine.channels),
            condition=state.condition,
            started_at=state.started_at,
            seconds=engine.t - state.began_t,
            baseline_id=engine.baseline.id if engine.baseline else None,
            usable_share=state.n_usable / state.n_frames,
            band_means_db={band: means_db[first :: len(bands)] for first, band in enumerate(bands)},
            alerts=state.alerts,
            ended_at=state.ended_at,
            usable_s=state.n_usable
            * round(engine.settings.hop_s * engine.rate_hz)
            / engine.rate_hz,
            feedback=[self._summarise(run) for run in state.runs if run.n_messages],
        )

    def _summarise(self, run: _FeedbackRun) -> FeedbackSummary:
        rate_hz, n_live = self._engine.rate_hz, run.n_live
        setting = FeedbackSettings.model_validate(run.setting)
        return FeedbackSummary(
            metric=setting.metric,
            channels=list(setting.channels or self._engine.channels),
            direction=setting.direction,
            seconds=run.n_messages * step_samples(rate_hz) / rate_hz,
            held_share=1 - n_live / run.n_messages,
            mean_power_db=round(run.sum_db / n_live, 3) if n_live else None,
            reward_share=run.n_rewards / n_live if n_live else None,
        )
