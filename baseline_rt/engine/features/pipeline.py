"""Builds the compiled pipeline for one montage, rate and set of feature settings."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from baseline_rt.arrays import Bools, Floats, Ints
from baseline_rt.channels import checked_channels
from baseline_rt.engine.baseline.statistics import Statistics, shrunk
from baseline_rt.engine.features.contact import new_contact
from baseline_rt.engine.features.filter_design import design_filter
from baseline_rt.engine.features.repair import new_repair
from baseline_rt.engine.features.spectra import (
    Framing,
    classic_bins,
    new_bands,
    new_features,
    new_transform,
    plan_framing,
    reference_shares,
    user_bins,
)
from baseline_rt.engine.model import Model
from baseline_rt.engine.snapshot import StateDict, dump_arrays, load_arrays
from baseline_rt.errors import SettingsError
from baseline_rt.kernels import faults
from baseline_rt.kernels.binding import bind
from baseline_rt.kernels.filters import new_filters
from baseline_rt.kernels.noise_floor import NoiseFloor
from baseline_rt.kernels.pipeline import (
    HAS_LOST_SAMPLES,
    HAS_REASONS,
    USUAL_RISE_S,
    Guidance,
    Pipeline,
    process_hop,
)
from baseline_rt.kernels.reliability import BIAS, N_EVIDENCE, Quality
from baseline_rt.kernels.repair_odds import REPAIR_BIAS
from baseline_rt.kernels.repaired_covariances import Covariances, write_covariances
from baseline_rt.kernels.simd import WIDTH, aligned_zeros, padded
from baseline_rt.kernels.whitening import Scores
from baseline_rt.kernels.window_stats import N_BANDS, N_LEVELS, N_MEASURES, WindowStats
from baseline_rt.settings import DEFAULT_BANDS, Settings

MAX_FEATURES = 640
SEGMENT_S = 0.5
LEVEL_SPAN_S = 16.0

_FLAT_S = 0.125
_RAIL_MARGIN = 5e-4
_NO_CONTACT_BELOW, _POOR_CONTACT_BELOW = 0.1, 0.4


class FeaturePipeline:
    """One stream's compiled state, and views of the results that each hop leaves in it."""

    def __init__(
        self, channels: Sequence[str], rate_hz: float, settings: Settings, model: Model
    ) -> None:
        self.channels = tuple(checked_channels(channels))
        self.framing = plan_framing(rate_hz, settings)
        self.settings = Settings().changed(settings.for_features())
        self.pipeline = _new_pipeline(self.channels, self.framing, settings, model)
        self.segment_s = self.pipeline.segment_stride * self.framing.hop_s
        self.n_hops = 0
        self.features_db = self.pipeline.features.decibels.reshape(-1)
        self.zscores, self.relative = self.pipeline.scoring.scores.reshape(2, -1)
        self.feature_reliability = self.pipeline.quality.features.reshape(-1)
        self.learning_weights = self.pipeline.learning_weights.reshape(-1)
        self.quality, self.reasons = self.pipeline.quality.channels, self.pipeline.quality.reasons
        n_channels = len(self.channels)
        covariances = np.zeros((2, len(settings.bands), n_channels, n_channels))
        self.covariances: Floats = covariances[0]
        self.set_aside, self.excluded = np.zeros((2, n_channels), bool)
        self._model = model
        self._process = bind(process_hop, self.pipeline)
        sources = Covariances(self.pipeline.repair, self.pipeline.features, covariances)
        self._write_covariances = bind(write_covariances, sources)

    @property
    def repaired_share(self) -> float:
        """The largest share of a channel's latest window that was lost or left out."""
        return float(self.pipeline.repair.largest_share.item())

    def set_repair(self, is_on: bool) -> None:
        """Turn repair on or off, from the next hop on."""
        self.pipeline.repair.is_on[0] = is_on

    def process(self) -> tuple[int, float, float]:
        """Run `pipeline.raw_uv` through. Returns flags, the reliability and the distance."""
        self.n_hops += 1
        return self._process(self.n_hops - 1)

    def update_covariances(self) -> Floats:
        """Compute the latest window's band covariances, which most frames do not need."""
        self._write_covariances(self.n_hops - 1)
        return self.covariances

    def measure_against(self, statistics: Statistics | None, set_aside: Bools) -> None:
        """Set the frozen calibration behind the scores, and the channels that they leave out."""
        scoring = self.pipeline.scoring
        self.set_aside[:] = self.pipeline.quality.set_aside[:] = set_aside
        scoring.is_set[0] = statistics is not None
        if statistics is not None:
            shape = scoring.scores.shape
            # An infinite spread makes a score 0, and takes it out of the distance.
            blur = np.where(set_aside.repeat(shape[2]), np.inf, 0.0)
            spread = np.sqrt(statistics.covariance.diagonal()) + blur
            correlation = statistics.covariance / np.outer(spread, spread)
            np.fill_diagonal(correlation, 1.0)
            factor = np.linalg.cholesky(shrunk(correlation, statistics.shrinkage))
            scoring.mean[:] = np.reshape([statistics.mean, statistics.share_mean], shape)
            scoring.spread[:] = np.reshape([spread, statistics.share_spread + blur], shape)
            scoring.decorrelator[:] = np.linalg.inv(factor)

    def set_contact(self, quality: Floats) -> None:
        """Set the headset's own contact quality for each electrode, from 0 (none) to 1 (good)."""
        self.pipeline.contact_faults[:] = np.select(
            [quality < _NO_CONTACT_BELOW, quality < _POOR_CONTACT_BELOW],
            [faults.NO_CONTACT, faults.POOR_CONTACT],
        )

    def set_rails(self, rails_uv: tuple[float, float] | None) -> None:
        """Count samples as railed from just inside the rails, whose stated values are rounded."""
        low_uv, high_uv = rails_uv or (-math.inf, math.inf)
        margin_uv = _RAIL_MARGIN * (high_uv - low_uv) if rails_uv else 0.0
        self.pipeline.filters.rails_uv[:] = low_uv + margin_uv, high_uv - margin_uv

    def void_window(self, flags: int, fault: int) -> int:
        """Score the latest window 0 for a fault of the whole stream. Returns its new flags."""
        self.quality[:] = self.feature_reliability[:] = self.learning_weights[:] = 0.0
        self.reasons |= fault
        return flags & HAS_LOST_SAMPLES | HAS_REASONS

    def state_dict(self) -> StateDict:
        """The usual levels, which outlast a fault. Filters and windows would hold waveform."""
        return dump_arrays(self._lasting_arrays())

    def load_state_dict(self, state: StateDict) -> None:
        load_arrays(self._lasting_arrays(), state)
        # The hop count goes on, but the rings are empty.
        self.pipeline.measures.faults[:] = faults.UNSETTLED

    def reset_usual(self) -> None:
        """Measure excess from the present noise floors."""
        self.pipeline.quality.usual[:] = self.pipeline.levels.floor_db

    def new_quality(self, usual_db: Floats, set_aside: Bools) -> Quality:
        """Separate scoring state, for scoring stored windows without touching the live scores."""
        quality = self.pipeline.quality
        judge = _new_quality(self._model, quality.band_spans, quality.reference)
        judge.usual[:], judge.set_aside[:] = usual_db, set_aside
        return judge

    def _lasting_arrays(self) -> dict[str, NDArray[Any]]:
        return {"usual_db": self.pipeline.quality.usual}


def _new_pipeline(
    channels: Sequence[str], framing: Framing, settings: Settings, model: Model
) -> Pipeline:
    """The initial state of the compiled pipeline, with no baseline."""
    n_channels, n_bands = len(channels), len(settings.bands)
    if n_channels * n_bands > MAX_FEATURES:
        raise SettingsError(
            f"Expected at most {MAX_FEATURES} features, but {n_channels} channels and {n_bands} "
            f"bands make {n_channels * n_bands}. Use fewer of either."
        )
    sections = design_filter(framing.rate_hz, settings.passband_hz, settings.notches_hz)
    bins, classic = user_bins(framing, settings), classic_bins(framing)
    transform = new_transform(framing, n_channels, int(max(bins.max(), classic.max())))
    features = new_features(framing, transform, bins, reference_shares(channels, settings))
    segment_stride = max(round(SEGMENT_S / framing.hop_s), 1)
    span = round(LEVEL_SPAN_S / (segment_stride * framing.hop_s))
    return Pipeline(
        raw_uv=aligned_zeros(framing.hop, n_channels),
        hop_s=framing.hop_s,
        segment_stride=segment_stride,
        contact_faults=np.zeros(n_channels, np.int64),
        guidance=Guidance(
            lasting_faults=np.zeros(n_channels, np.int64),
            gain_db=np.zeros(n_channels),
            usual_rise_s=np.full(n_channels, USUAL_RISE_S),
            held_bands=np.zeros(N_BANDS, np.int64),
        ),
        filters=new_filters(sections, n_channels, framing.hop, round(_FLAT_S * framing.rate_hz)),
        transform=transform,
        features=features,
        measures=_new_measures(framing, n_channels, classic),
        repair=new_repair(framing, settings, features, classic),
        levels=NoiseFloor(
            segments=np.zeros((n_channels, span, N_LEVELS)),
            loudness=np.full((n_channels, span), np.inf),
            floor_db=np.zeros((n_channels, N_LEVELS)),
            mean_db=np.zeros((n_channels, N_LEVELS)),
            coverage=np.zeros(n_channels),
            correlations=np.eye(n_channels),
            brief_correlations=np.eye(n_channels),
        ),
        contact=new_contact(framing, sections, n_channels),
        quality=_new_quality(model, _band_spans(settings), features.reference),
        scoring=_new_scores(features.decibels),
        counts=np.zeros(2, np.int64),
        trouble=np.zeros(1),
        learning_weights=np.zeros((n_channels, n_bands)),
    )


def _new_scores(features_db: Floats) -> Scores:
    mean, spread, scores = aligned_zeros(3, 2, *features_db.shape)
    decorrelator = aligned_zeros(features_db.size, features_db.size)
    is_set = np.zeros(1, np.int64)
    return Scores(is_set, features_db, mean, spread, decorrelator, scores, scores[0].reshape(-1))


def _new_quality(model: Model, band_spans: Ints, reference: Floats) -> Quality:
    """Zeroed state for reliability scoring."""
    n_channels = len(reference)
    return Quality(
        detectors=_in_lanes(model.detectors, BIAS),
        band_detectors=_in_lanes(model.band_detectors, BIAS),
        repair_detectors=_in_lanes(model.repair_detectors, REPAIR_BIAS),
        band_spans=band_spans,
        reference=reference,
        set_aside=np.zeros(n_channels, np.int64),
        usual=np.zeros((n_channels, N_LEVELS)),
        evidence=np.zeros((n_channels, N_EVIDENCE)),
        repair_odds=np.zeros(n_channels),
        bands=np.zeros((n_channels, N_BANDS)),
        channels=np.zeros(n_channels),
        features=np.zeros((n_channels, len(band_spans))),
        reasons=np.zeros(n_channels, np.int64),
    )


def _in_lanes(detectors: list[list[float]], bias: int) -> Floats:
    return _shared_lanes(tuple(map(tuple, detectors)), bias)


@lru_cache(maxsize=8)
def _shared_lanes(detectors: tuple[tuple[float, ...], ...], bias: int) -> Floats:
    """A detector in each lane, shared between streams. The spare ones never fire."""
    weights = aligned_zeros(len(detectors[0]), WIDTH)
    weights[bias] = -np.inf
    weights[:, : len(detectors)] = np.transpose(detectors)
    return weights


def _band_spans(settings: Settings) -> Ints:
    """The range of classic bands that each of the user's overlaps; the outer two are open."""
    inner_edges_hz = [stop_hz for _, stop_hz in DEFAULT_BANDS.values()][:-1]
    starts_hz, stops_hz = np.array(list(settings.bands.values())).T
    first = np.searchsorted(inner_edges_hz, starts_hz, side="right")
    last = np.searchsorted(inner_edges_hz, stops_hz, side="left")
    return np.column_stack([first, last + 1]).astype(np.int64)


def _new_measures(framing: Framing, n_channels: int, bins: Ints) -> WindowStats:
    taper = np.zeros(framing.window_hops)
    hann = np.sin(math.pi * (np.arange(framing.segment_hops) + 0.5) / framing.segment_hops) ** 2
    for lag in framing.lags:
        taper[lag : lag + framing.segment_hops] += hann**2
    return WindowStats(
        bands=new_bands(framing, n_channels, bins),
        taper=taper / taper.sum(),
        segment_hops=framing.segment_hops,
        traits=aligned_zeros(framing.window_hops, 4, padded(n_channels)),
        faults=np.zeros((framing.window_hops, n_channels), np.int64),
        window=np.zeros((n_channels, N_MEASURES)),
        window_faults=np.zeros(n_channels, np.int64),
    )
