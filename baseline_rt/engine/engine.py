"""The engine: samples in, messages out."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from importlib.metadata import version
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from baseline_rt.channels import feature_names, folded, tangent_names
from baseline_rt.engine import checks
from baseline_rt.engine.baseline.model import Baseline
from baseline_rt.engine.calibration.learner import Learner
from baseline_rt.engine.calibration.protocol import choose_protocol
from baseline_rt.engine.clock import LossFinder, SignalClock, gap_message
from baseline_rt.engine.features.pipeline import FeaturePipeline
from baseline_rt.engine.features.reasons import name_reasons
from baseline_rt.engine.model import Model, shipped_model
from baseline_rt.engine.recording import RecordedContact, RecordedGap, RecordedMarker, Recording
from baseline_rt.engine.scoring import Scorer
from baseline_rt.errors import InvalidInputError, SettingsError
from baseline_rt.kernels.pipeline import (
    HAS_LOST_SAMPLES,
    HAS_REASONS,
    NEW_LEVELS,
    USABLE,
)
from baseline_rt.messages import (
    Calibration,
    Config,
    Drift,
    Frame,
    Message,
)
from baseline_rt.settings import DEFAULT_CONDITION, FEATURE_SETTINGS, Settings

_RUN_CHUNK_ROWS = 4096
# After this much of a gap every filter and ring is at rest, so the remainder is only counted.
_GAP_RUN_OUT_S = 20.0

_version = cache(version)


class Engine:
    """Turns one headset's samples into frames, alerts and baselines.

    Methods return the messages that they cause, and change nothing if they raise. The output
    depends on the samples so far and never on how they were chunked.

    `baseline` is the baseline to start from; a `provisional` one gives way to the stream's own
    passive baseline. Keywords beyond these are `Settings`, such as `alignment="riemann"`.
    """

    def __init__(
        self,
        channels: Sequence[str],
        rate_hz: float,
        *,
        baseline: Baseline | None = None,
        provisional: bool = False,
        condition: str | None = None,
        rails_uv: tuple[float, float] | None = None,
        settings: Settings | None = None,
        model: Model | None = None,
        **changes: Any,
    ) -> None:
        self.settings = checks.as_settings(settings).changed(changes)
        self._model = model or shipped_model()
        self._path = path = FeaturePipeline(channels, rate_hz, self.settings, self._model)
        self.channels, self.rate_hz = list(path.channels), path.framing.rate_hz
        self.feature_names = feature_names(self.channels, self.settings.bands)
        self.baseline = self._suited(baseline)
        self._learner = Learner(path, _condition_with(self.baseline, condition, DEFAULT_CONDITION))
        self._provisional = provisional
        self._scorer = Scorer(path, self.settings, self._model)
        self._scorer.start_from(self.baseline, is_fresh=False, t=0.0)
        self._set_rails(rails_uv)

        self._hop_buffer = path.pipeline.raw_uv
        self._n_buffered = self._n_frames = self._revision = 0
        self._clock = SignalClock(self.rate_hz)
        self._losses = LossFinder(self.rate_hz)
        self._learned: list[Baseline] = []
        self.may_learn: Callable[[], bool] = lambda: True
        """Asked before a baseline is fitted, so that a busy host can put that off by a hop."""

    # Signal

    def push(self, samples: ArrayLike, timestamp: float | None = None) -> list[Message]:
        """Take samples `(n, n_channels)` in µV. `timestamp` is the Unix time of the last one."""
        buffer = self._hop_buffer
        hop, n_channels = buffer.shape
        rows = checks.as_samples(samples, n_channels)
        n_rows, start, filled = len(rows), 0, self._n_buffered
        if timestamp is not None:
            self._clock.synchronise(self._n_samples + n_rows, timestamp)
        messages: list[Message] = []
        while (stop := start + hop - filled) <= n_rows:
            buffer[filled:] = rows[start:stop]
            start, filled = stop, 0
            self._complete_hop(messages, makes_frame=True)
        self._n_buffered = filled + n_rows - start
        if start < n_rows:
            buffer[filled : self._n_buffered] = rows[start:]
        return self._clock.stamp(messages) if messages else messages

    def gap(self, n_lost: int) -> list[Message]:
        """Account for samples that never came. No frame is made up for their time."""
        n_lost = checks.as_lost_count(n_lost)
        if not n_lost:
            return []
        messages: list[Message] = [gap_message(self._n_samples, n_lost, self.rate_hz)]
        n_hops, n_left = divmod(self._n_buffered + n_lost, self._path.framing.hop)
        n_processed = min(n_hops, math.ceil(_GAP_RUN_OUT_S / self._path.framing.hop_s))
        for index in range(n_processed + 1):
            # Infinity is as lost as NaN, but is not reported a second time.
            self._hop_buffer[self._n_buffered :] = np.inf
            if index < n_processed:
                self._n_buffered = 0
                self._complete_hop(messages, makes_frame=False)
        self._path.n_hops += n_hops - n_processed
        self._n_buffered = n_left
        return self._clock.stamp(messages)

    def mark(self, label: str, timestamp: float | None = None) -> list[Message]:
        """Place an event on the signal's clock: at that Unix time, or else at the next sample."""
        return [self._clock.marker(str(label), self.t, timestamp)]

    def report_contact(self, quality: ArrayLike) -> list[Message]:
        """Take the maker's word on each electrode: 0 is no contact, 1 good, NaN unknown."""
        self._path.set_contact(checks.as_contact(quality, len(self.channels)))
        return []

    def set_rails(self, rails_uv: tuple[float, float] | None) -> list[Message]:
        """State the lowest and highest value that the amplifier can give."""
        self._set_rails(rails_uv)
        return []

    def run(self, recording: Recording) -> Iterator[Message]:
        """Every message that a recording gives, honouring its gaps, markers and rails."""
        if (folded(recording.channels), recording.rate_hz) != (folded(self.channels), self.rate_hz):
            raise InvalidInputError(
                f"This engine expects {', '.join(self.channels)} at {self.rate_hz:g} Hz, but the "
                f"recording has {', '.join(recording.channels)} at {recording.rate_hz:g} Hz. "
                "Make the engine from the recording's channels and rate."
            )
        if recording.rails_uv is not None:
            self.set_rails(recording.rails_uv)
        if recording.start_time is not None:
            self.push(recording.samples[:0], recording.start_time - 1 / self.rate_hz)
        yield self.config()
        for item in recording.play(_RUN_CHUNK_ROWS):
            match item:
                case RecordedGap():
                    yield from self.gap(item.n_lost)
                case RecordedContact():
                    yield from self.report_contact(item.quality)
                case RecordedMarker():
                    yield from self.mark(item.label)
                case _:
                    yield from self.push(item)

    # Control

    def calibrate(self, seconds: float | None = None, protocol: str | None = None) -> list[Message]:
        """Learn a baseline from the samples that follow; by default with the standard protocol."""
        return self._clock.stamp(self._learner.start(choose_protocol(seconds, protocol), self.t))

    def cancel_calibration(self) -> list[Message]:
        """Stop the running calibration, and keep the old baseline."""
        return self._clock.stamp(self._learner.cancel(self.t))

    def use_baseline(
        self, baseline: Baseline | None, provisional: bool = False, condition: str | None = None
    ) -> list[Message]:
        """Change the baseline. The condition becomes the one given, or else the baseline's."""
        suited = self._suited(baseline)
        condition = _condition_with(suited, condition, self.condition)
        messages = [] if condition == self.condition else self._learner.restart(condition, self.t)
        return self._clock.stamp(messages + self._adopt(suited, self.t, provisional=provisional))

    def change_wearer(
        self, baseline: Baseline | None, provisional: bool = False, condition: str | None = None
    ) -> list[Message]:
        """Like `use_baseline`, and drop all that was being learned about the last wearer."""
        suited = self._suited(baseline)
        messages = self._learner.restart(_condition_with(suited, condition, self.condition), self.t)
        return self._clock.stamp(messages + self._adopt(suited, self.t, provisional=provisional))

    def reconfigure(self, **changes: Any) -> list[Message]:
        """Change any setting that leaves the features' meaning alone."""
        settings = self.settings.changed(changes)
        old, new = self.settings.for_features(), settings.for_features()
        if fixed := [name for name in FEATURE_SETTINGS if repr(old[name]) != repr(new[name])]:
            raise SettingsError(
                f"{', '.join(fixed)} cannot change while a stream runs, since its baseline would "
                "no longer fit. Open a new stream with the new settings."
            )
        if settings == self.settings:
            return []
        self.settings = settings
        self._scorer.configure(settings)
        return self._clock.stamp([self._revised_config(self.t)])

    # State

    @property
    def t(self) -> float:
        """Seconds of signal so far, lost samples included."""
        return self._n_samples / self.rate_hz

    @property
    def condition(self) -> str:
        """What baselines are learned as, such as `eyes_open`."""
        return self._learner.condition

    @property
    def standing_alerts(self) -> list[Drift]:
        """Those that have been raised and not yet cleared."""
        return self._clock.stamp(self._scorer.standing_alerts())

    @property
    def calibration(self) -> Calibration | None:
        """The latest calibration's progress or outcome."""
        report = self._learner.last_report
        return report and self._clock.stamp([report])[0]

    def config(self) -> Config:
        """How to read the frames that follow."""
        return self._clock.stamp([self._config(self.t)])[0]

    def take_learned(self) -> list[Baseline]:
        """The baselines learned since the last call. Each was followed by a `config` message."""
        learned, self._learned = self._learned, []
        return learned

    # Internals

    @property
    def _n_samples(self) -> int:
        return self._path.n_hops * self._path.framing.hop + self._n_buffered

    def _complete_hop(self, messages: list[Message], makes_frame: bool) -> None:
        path = self._path
        flags, reliability, distance = path.process()
        _, hop, _, window_hops = path.framing
        t = path.n_hops * hop / self.rate_hz
        if flags & HAS_LOST_SAMPLES or self._losses.run_start is not None:
            messages += self._losses.scan(self._hop_buffer, (path.n_hops - 1) * hop)
        if makes_frame and path.n_hops >= window_hops:
            messages.append(self._frame(t, flags, reliability, distance))
        if flags & NEW_LEVELS:
            messages += self._scorer.watch(t)
        if self._learner.is_learning:
            messages += self._learn(t, flags)

    def _frame(self, t: float, flags: int, reliability: float, distance: float) -> Frame:
        path, has_baseline = self._path, self.baseline is not None
        self._n_frames += 1
        return Frame(
            t=t,
            seq=self._n_frames - 1,
            revision=self._revision,
            features=path.features_db.tolist(),
            aligned=self._scorer.align(),
            zscores=path.zscores.tolist() if has_baseline else None,
            relative=path.relative.tolist() if has_baseline else None,
            distance=distance if has_baseline else None,
            excursion=distance > self._scorer.excursion_distance if has_baseline else None,
            reliability=reliability,
            feature_reliability=path.feature_reliability.tolist(),
            quality=path.quality.tolist(),
            usable=flags & USABLE != 0,
            reasons=name_reasons(path.reasons, path.channels) if flags & HAS_REASONS else [],
        )

    def _learn(self, t: float, flags: int) -> list[Message]:
        unix_time = self._clock.unix_time(t)
        messages, baselines = self._learner.advance(t, flags, unix_time, self.may_learn)
        if not baselines:
            return messages
        self._learned += baselines
        takes_passive = self.baseline is None or self._provisional
        for baseline in reversed(baselines):
            if baseline.condition == self.condition and (
                takes_passive or baseline.kind == "explicit"
            ):
                return messages + self._adopt(baseline, t, is_fresh=True)
        return [*messages, self._config(t)]

    def _suited(self, baseline: Baseline | None) -> Baseline | None:
        if baseline is None:
            return None
        if not isinstance(baseline, Baseline):
            raise InvalidInputError(
                f"Expected a Baseline, but got {baseline!r:.80}. Read a file with Baseline.load."
            )
        return baseline.for_stream(self.channels, self.rate_hz, self.settings)

    def _adopt(
        self, baseline: Baseline | None, t: float, provisional: bool = False, is_fresh: bool = False
    ) -> list[Message]:
        self.baseline, self._provisional = baseline, provisional
        return [*self._scorer.start_from(baseline, is_fresh, t), self._revised_config(t)]

    def _set_rails(self, rails_uv: tuple[float, float] | None) -> None:
        self._path.pipeline.filters.rails_uv[:] = checks.as_rail_limits(rails_uv)
        self.rails_uv = rails_uv

    def _revised_config(self, t: float) -> Config:
        self._revision += 1
        return self._config(t)

    def _config(self, t: float) -> Config:
        name_aligned = tangent_names if self.settings.alignment == "riemann" else feature_names
        return Config(
            t=t,
            revision=self._revision,
            version=_version("baseline-rt"),
            start_time=self._clock.start_time,
            channels=list(self.channels),
            rate_hz=self.rate_hz,
            settings=self.settings.model_dump(mode="json"),
            condition=self.condition,
            baseline_id=self.baseline.id if self.baseline else None,
            baseline_kind=self.baseline.kind if self.baseline else None,
            feature_names=list(self.feature_names),
            aligned_names=name_aligned(self.channels, self.settings.bands),
        )


def _condition_with(baseline: Baseline | None, condition: str | None, otherwise: str) -> str:
    if condition is None:
        return baseline.condition if baseline else otherwise
    return checks.as_condition(condition)
