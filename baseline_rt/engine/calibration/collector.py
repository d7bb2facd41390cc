"""Gathers a stream's windows, and learns a baseline from the clean ones."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from baseline_rt.arrays import Bools, Floats, Ints
from baseline_rt.engine.baseline.model import Baseline, compatibility_key, content_id
from baseline_rt.engine.baseline.statistics import Kind, Signature, Windows, blank, summarise
from baseline_rt.engine.features.pipeline import FeaturePipeline
from baseline_rt.engine.features.reasons import BITS, advise_on_units, explain
from baseline_rt.engine.snapshot import StateDict, dump_arrays, load_arrays
from baseline_rt.kernels import faults
from baseline_rt.kernels.binding import bind
from baseline_rt.kernels.collection import Collection, collect_window
from baseline_rt.kernels.noise_floor import noise_floors_by_span
from baseline_rt.kernels.reliability import can_carry_on, weigh_windows
from baseline_rt.kernels.window_stats import BETA, DELTA, GAMMA, N_LEVELS, N_MEASURES, THETA
from baseline_rt.messages import ReasonCode

# A step may run this much longer to find enough clean signal.
MAX_OVERRUN_S = 30.0
# Every feature needs clean windows over this share of the nominal length.
_CLEAN_SHARE = 0.1
# An electrode needs contact over this share of it, and for most of the last seconds.
_CONTACT_SHARE, _LAST_S = 0.5, 4.0
# A noise floor takes this long to show that an electrode has come loose.
_VERDICT_LAG_S = 14.0
# A start that is this much louder than the end is left out, and this share must follow it.
_SETTLING_DB, _SETTLED_SHARE = 5.0, 0.6


class CollectionVerdict(NamedTuple):
    """The collected windows' weights, and whether they suffice for a baseline."""

    weights: Floats  # (n, n_features), of the newest windows
    signature: Signature
    is_short: Bools  # (n_channels,): has too little clean signal to be learned
    channels: list[str]  # those that are to blame for it
    advice: str
    is_enough: bool  # a baseline can be learned
    is_final: bool  # and waiting would not improve it


class Collector:
    """Collects windows, and weighs them at the end against their own noise floor.

    `trusts_alerts` keeps out a channel under any alert that sets it aside. Otherwise noise that
    only an earlier baseline shows is learned, which is how a wearer accepts it.
    """

    def __init__(self, path: FeaturePipeline, seconds: float, trusts_alerts: bool = False) -> None:
        self._path, self._nominal_s = path, seconds
        self._capacity = int((seconds + MAX_OVERRUN_S) / path.segment_s) + 2
        pipeline, n, n_channels = path.pipeline, self._capacity, len(path.channels)
        self._stored = Collection(
            pipeline.levels,
            pipeline.counts,
            pipeline.measures,
            pipeline.contact,
            pipeline.guidance.lasting_faults,
            path.features_db,
            path.covariances,
            alert_faults=~0 if trusts_alerts else faults.BRIDGED,
            features=np.empty((n, path.features_db.size), np.float32),
            covariances=np.empty((n, *path.covariances.shape), np.float32),
            correlations=np.empty((n, n_channels, n_channels), np.float32),
            measures=np.empty((n, n_channels, N_MEASURES)),
            faults=np.empty((n, n_channels), np.int64),
            verdicts=np.empty((n, n_channels), np.int64),
            segments=np.empty((n_channels, n, N_LEVELS)),
            loudness=np.empty((n_channels, n)),
        )
        self._collect = bind(collect_window, self._stored)
        self._count = 0

    @property
    def seconds(self) -> float:
        return self._count * self._path.segment_s

    def add(self) -> None:
        """Collect the latest window and segment, if there is room."""
        if self._count < self._capacity:
            self._path.update_covariances()
            self._collect(self._count)
            self._count += 1

    def state_dict(self) -> StateDict:
        """The windows so far."""
        return {"count": self._count, **dump_arrays(self._collected())}

    def load_state_dict(self, state: StateDict) -> None:
        self._count = state["count"]
        load_arrays(self._collected(), state)

    def _collected(self) -> dict[str, NDArray[Any]]:
        stored, filled = self._stored, slice(self._count)
        return {
            "features": stored.features[filled],
            "covariances": stored.covariances[filled],
            "measures": stored.measures[filled],
            "faults": stored.faults[filled],
            "verdicts": stored.verdicts[filled],
            "segments": stored.segments[:, filled],
            "loudness": stored.loudness[:, filled],
            "correlations": stored.correlations[filled],
        }

    def assess(self) -> CollectionVerdict:
        """Weigh every window, and find the channels that fall short."""
        path, count = self._path, self._count
        known_faults, loudness = self._known_faults()
        has_contact = known_faults & ~faults.MISSING == 0
        n_last = self._n_windows(_LAST_S)
        is_failing = (~has_contact[-n_last:]).sum(axis=0) > n_last / 2
        is_short = is_failing | path.excluded
        is_short |= has_contact.sum(axis=0) < self._n_windows(_CONTACT_SHARE * self._nominal_s)

        starts = self._settled_starts(loudness) * ~is_short
        is_settling = count - starts < self._n_windows(_SETTLED_SHARE * self._nominal_s)
        is_settling &= starts > 0
        start = max(min(starts.max(), count - self._n_windows(self._nominal_s / 2)), 0)
        signature = self._signature(start, loudness)
        judge = path.new_quality(signature.quiet_db, is_short)
        weights, reasons = weigh_windows(
            judge, self._stored.measures[start:count], known_faults[start:]
        )
        is_short |= (
            weights.sum(axis=0).min(axis=1) * path.segment_s < _CLEAN_SHARE * self._nominal_s
        )

        blamed = self._to_blame(is_short, reasons)
        names = [path.channels[index] for index in blamed]
        codes = [None if path.excluded[c] else _main_reason(reasons[:, c]) for c in blamed]
        advice = f"{advise_on_units(path)} {explain(names, codes)}".strip()
        is_enough = can_carry_on(is_short, path.pipeline.features.reference)
        # An electrode that is under an alert and has not just recovered is not waited for.
        is_lost = path.pipeline.guidance.lasting_faults != 0
        is_lost &= is_failing | ~np.isfinite(loudness[:, -n_last:]).any(axis=1)
        is_final = is_enough and not (is_short & ~is_lost & ~path.excluded | is_settling).any()
        weights = weights.reshape(count - start, path.features_db.size)
        return CollectionVerdict(weights, signature, is_short, names, advice, is_enough, is_final)

    def _n_windows(self, seconds: float) -> int:
        return max(round(seconds / self._path.segment_s), 1)

    def _known_faults(self) -> tuple[Ints, Floats]:
        """Each window's faults, with verdicts dated back, and the segments' loudness with them."""
        verdicts = self._stored.verdicts[: self._count].copy()
        lag = self._n_windows(_VERDICT_LAG_S)
        onsets = (verdicts[1:] != 0) & (verdicts[:-1] == 0)
        for index, channel in np.argwhere(onsets):
            # A verdict that soon ends was a movement's, whose windows weigh nothing anyway.
            if verdicts[index + 1 :, channel][: self._n_windows(_LAST_S)].all():
                verdicts[max(index - lag, 0) : index + 1, channel] |= verdicts[index + 1, channel]
        loudness = np.where(verdicts.T, np.inf, self._stored.loudness[:, : self._count])
        return self._stored.faults[: self._count] | verdicts, np.ascontiguousarray(loudness)

    def _spans(self, start: int, loudness: Floats) -> tuple[Floats, Floats]:
        span = self._path.pipeline.levels.loudness.shape[1]
        segments = self._stored.segments[:, start : self._count].copy()
        return noise_floors_by_span(segments, loudness[:, start:].copy(), span)

    def _settled_starts(self, loudness: Floats) -> Ints:
        """For each channel, the window from which its noise floor stays near the latest one."""
        floors_db, coverage = self._spans(0, loudness)
        level_db = floors_db[..., [DELTA, THETA, BETA, GAMMA]].mean(axis=2)
        is_louder = (level_db > level_db[-1] + _SETTLING_DB) & (coverage[-1] > 0)
        n_spans = np.logical_and.accumulate(is_louder | (coverage == 0)).sum(axis=0)
        # Spans are a quarter of their length apart, and the last loud one is left out whole.
        stride = max(self._path.pipeline.levels.loudness.shape[1] // 4, 1)
        starts = self._count - (len(level_db) - n_spans) * stride
        return np.where((n_spans > 0) & is_louder.any(axis=0), np.maximum(starts, 0), 0)

    def _signature(self, start: int, loudness: Floats) -> Signature:
        quiet_db, coverage = self._spans(start, loudness)
        shares = (coverage + 1e-9)[..., None] / (coverage + 1e-9).sum(axis=0)[:, None]
        mean_db = (shares * quiet_db).sum(axis=0)
        wander_db = np.sqrt((shares * (quiet_db - mean_db) ** 2).sum(axis=0))
        correlations = self._stored.correlations[start : self._count].sum(axis=0, dtype=np.float64)
        return Signature(mean_db, wander_db, correlations / max(self._count - start, 1))

    def _to_blame(self, is_short: Bools, reasons: Ints) -> Sequence[int]:
        """The channels at fault. A spoiled reference leaves all short, but only it is named."""
        if self._path.pipeline.features.reference[is_short].any():
            spoiled = np.count_nonzero(reasons, axis=0)
            is_short = is_short & (spoiled >= 0.9 * spoiled.max()) | self._path.excluded
        return np.flatnonzero(is_short).tolist()

    def learn(
        self, assessment: CollectionVerdict, kind: Kind, condition: str, created_at: float | None
    ) -> Baseline:
        """Fit a baseline to an assessment that has enough clean signal. It takes the windows."""
        path, kept = self._path, slice(self._count - len(assessment.weights), self._count)
        weights = assessment.weights.astype(np.float32)
        windows = Windows(
            self._stored.features[kept], weights, self._stored.covariances[kept], path.segment_s
        )
        blank(windows, assessment.signature, assessment.is_short)
        key = compatibility_key(path.channels, path.framing.rate_hz, path.settings)
        return Baseline(
            id=content_id(windows, kind, condition, key, created_at),
            kind=kind,
            condition=condition,
            channels=list(path.channels),
            rate_hz=path.framing.rate_hz,
            settings=path.settings,
            created_at=created_at,
            seconds=max(self.seconds, self._nominal_s) - kept.start * path.segment_s,
            windows=windows,
            statistics=summarise(windows, path.settings),
            signature=assessment.signature,
            pooled_from=[],
            unlearned=[path.channels[index] for index in np.flatnonzero(assessment.is_short)],
        )


def _main_reason(bits: Ints) -> ReasonCode:
    """The commonest of one channel's reasons. Hum comes with most faults, and is none itself."""
    if not len(bits):
        return ReasonCode.MISSING
    counts = {code: np.count_nonzero(bits & bit & ~faults.MAINS) for code, bit in BITS.items()}
    return max(counts, key=lambda code: counts[code])
