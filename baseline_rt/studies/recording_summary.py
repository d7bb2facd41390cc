"""What a recording's messages add up to, in memory that does not grow with its length."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import uniform_filter1d

from baseline_rt.arrays import Floats
from baseline_rt.engine.engine import Engine
from baseline_rt.messages import Config, Drift, DriftState, Frame, Gap, Marker, Message

MAX_BINS = 600
_BATCH_FRAMES = 256
_TREND_S = 10.0
_MIN_WEIGHT_SHARE = 0.1


@dataclass
class AlertSpan:
    """`cleared_s` is None if it stood to the end."""

    raised_s: float
    cleared_s: float | None
    cause: str
    channels: list[str]
    size_db: float
    compensated: bool
    advice: str


@dataclass(frozen=True)
class ChannelSummary:
    """Powers and z-scores are means weighted by each feature's reliability; NaN without any."""

    name: str
    mean_quality: float
    set_aside_share: float
    fault_shares: dict[str, float]
    """The share of frames that name each reason for this channel, the commonest first."""
    power_db: dict[str, float]
    zscores: dict[str, float]


@dataclass(frozen=True)
class BaselineChange:
    """The yardstick from `t` on."""

    t: float
    id: str | None
    kind: str | None


@dataclass(frozen=True)
class TimeCourse:
    """Means over equal stretches of time, which are NaN where there was nothing to go by."""

    edges_s: Floats
    usable: Floats
    reliability: Floats
    quality: Floats
    """`(bins, channels)`"""
    power_db: Floats
    """`(bins, bands)`, over the channels, and smoothed."""
    zscores: Floats


@dataclass(frozen=True)
class Summary:
    """One recording."""

    rate_hz: float
    bands: list[str]
    duration_s: float
    usable_s: float
    lost_s: float
    n_frames: int
    n_gaps: int
    n_markers: int
    baselines: list[BaselineChange]
    channels: list[ChannelSummary]
    alerts: list[AlertSpan]
    course: TimeCourse


class _BinnedMean:
    """Weighted means of a vector, for each stretch of time."""

    def __init__(self, n_bins: int, *shape: int) -> None:
        self.sums, self.weights = np.zeros((2, n_bins, *shape))

    def add(self, bins: list[int], values: object, weights: object = 1.0) -> None:
        rows = np.array(values, float).reshape(len(bins), *self.sums.shape[1:])
        held = np.broadcast_to(np.array(weights, float), rows.shape) * np.isfinite(rows)
        np.add.at(self.sums, bins, np.nan_to_num(rows) * held)
        np.add.at(self.weights, bins, held)

    def mean(self, axis: int | tuple[int, ...] = ()) -> Floats:
        with np.errstate(invalid="ignore"):
            return np.asarray(self.sums.sum(axis) / self.weights.sum(axis))

    def trend(self, n_bins: int) -> Floats:
        """Over the channels and the bins around, so that clean signal outweighs a blink."""
        sums, weights = (
            uniform_filter1d(each.sum(1), n_bins, axis=0, mode="constant")
            for each in (self.sums, self.weights)
        )
        is_known = (weights > _MIN_WEIGHT_SHARE * weights.max()) & self.weights.any(1)
        return np.asarray(np.divide(sums, weights, np.full_like(sums, np.nan), where=is_known))


class Summariser:
    """Watches messages go by. `duration_s` sets the width of the stretches."""

    def __init__(self, engine: Engine, duration_s: float) -> None:
        self._engine, self._duration_s = engine, duration_s
        self._hop_s = round(engine.settings.hop_s * engine.rate_hz) / engine.rate_hz
        hops_per_bin = max(
            math.ceil(duration_s / MAX_BINS / self._hop_s), round(1 / self._hop_s), 1
        )
        self._bin_s = hops_per_bin * self._hop_s
        self._n_bins = n_bins = max(1, math.ceil(duration_s / self._bin_s))
        self._shape = (len(engine.channels), len(engine.settings.bands))
        self._usable, self._reliability = _BinnedMean(n_bins), _BinnedMean(n_bins)
        self._quality = _BinnedMean(n_bins, len(engine.channels))
        self._power, self._zscores = (_BinnedMean(n_bins, *self._shape) for _ in range(2))
        self._frames: list[Frame] = []
        self._faults: dict[str, Counter[str]] = {name: Counter() for name in engine.channels}
        self._set_aside: Counter[str] = Counter()
        self._alerts: dict[int, AlertSpan] = {}
        self._baselines: list[BaselineChange] = []
        self._n_gaps = self._n_markers = 0
        self._lost_s = 0.0

    def watch(self, messages: Iterable[Message]) -> Iterator[Message]:
        """Pass the messages on."""
        for message in messages:
            match message:
                case Frame():
                    self._frames.append(message)
                    if len(self._frames) == _BATCH_FRAMES:
                        self._add_frames()
                case Drift():
                    self._add_alert(message)
                case Gap():
                    self._n_gaps += 1
                    self._lost_s += message.seconds
                case Marker():
                    self._n_markers += 1
                case Config():
                    if message.baseline_id != (self._baselines[-1].id if self._baselines else None):
                        change = message.t, message.baseline_id, message.baseline_kind
                        self._baselines.append(BaselineChange(*change))
            yield message

    def summary(self) -> Summary:
        """Of all the messages so far."""
        self._add_frames()
        n_frames = round(self._usable.weights.sum())
        bands = list(self._engine.settings.bands)
        quality, power, zscores = (m.mean(0) for m in (self._quality, self._power, self._zscores))
        channels = [
            ChannelSummary(
                name,
                float(quality[i]),
                self._set_aside[name] / max(n_frames, 1),
                {code: count / n_frames for code, count in self._faults[name].most_common()},
                dict(zip(bands, power[i].tolist(), strict=True)),
                dict(zip(bands, zscores[i].tolist(), strict=True)),
            )
            for i, name in enumerate(self._engine.channels)
        ]
        trend_bins = max(3, round(_TREND_S / self._bin_s))
        course = TimeCourse(
            np.linspace(0, self._n_bins * self._bin_s, self._n_bins + 1),
            self._usable.mean(),
            self._reliability.mean(),
            self._quality.mean(),
            self._power.trend(trend_bins),
            self._zscores.trend(trend_bins),
        )
        return Summary(
            self._engine.rate_hz,
            bands,
            self._duration_s,
            float(self._usable.sums.sum()) * self._hop_s,
            self._lost_s,
            n_frames,
            self._n_gaps,
            self._n_markers,
            self._baselines,
            channels,
            list(self._alerts.values()),
            course,
        )

    def _add_frames(self) -> None:
        frames, self._frames = self._frames, []
        # A frame's time is the end of its last hop.
        bins = [min(int((f.t - self._hop_s / 2) / self._bin_s), self._n_bins - 1) for f in frames]
        self._usable.add(bins, [frame.usable for frame in frames])
        self._reliability.add(bins, [frame.reliability for frame in frames])
        self._quality.add(bins, [frame.quality for frame in frames])
        weights = np.reshape([frame.feature_reliability for frame in frames], (-1, *self._shape))
        unknown = [math.nan] * math.prod(self._shape)
        self._power.add(bins, [frame.features for frame in frames], weights)
        self._zscores.add(bins, [frame.zscores or unknown for frame in frames], weights)
        self._set_aside.update(name for frame in frames for name in frame.bad_channels)
        for reason in (reason for frame in frames for reason in frame.reasons):
            for name in reason.channels or self._faults:
                self._faults[name][reason.code.value] += 1

    def _add_alert(self, drift: Drift) -> None:
        if drift.state is DriftState.CLEARED:
            self._alerts[drift.id].cleared_s = drift.t
        elif drift.id not in self._alerts:
            self._alerts[drift.id] = AlertSpan(
                drift.t,
                None,
                drift.cause.value,
                drift.channels,
                drift.size_db,
                drift.compensated,
                drift.advice,
            )
