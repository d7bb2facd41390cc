"""Fits how the noise floors wander in steady recordings, and the limits beyond which they drift."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.lib.stride_tricks import sliding_window_view

from baseline_rt.arrays import Floats
from baseline_rt.engine.baseline.statistics import Signature
from baseline_rt.engine.drift.debounce import HOLD_S, SHIFTED
from baseline_rt.engine.drift.reference import level_spreads_db, new_gauge
from baseline_rt.engine.features.pipeline import FeaturePipeline
from baseline_rt.engine.model import DriftModel, Model
from baseline_rt.kernels.drift import WATCHED, diagnose
from baseline_rt.kernels.jit import bind
from baseline_rt.kernels.pipeline import NEW_LEVELS
from baseline_rt.studies.monitoring.runs import run_engine, step_through
from baseline_rt.studies.monitoring.sittings import Sitting

_SHRINKAGE = 0.1
# A limit lies this far beyond the peak that nine steady recordings in ten stay under.
_PEAK_QUANTILE, _MARGIN = 0.9, 1.3
# The share of steady seconds in which a pure gain would be recognised as one.
_SHAPE_QUANTILE = 0.96


class Course(NamedTuple):
    """One steady sitting's noise floors, second by second after its calibration."""

    path: FeaturePipeline
    signature: Signature
    quiet_db: Floats  # (n, n_channels, N_LEVELS)
    correlations: Floats  # (n, n_channels, n_channels)


def follow_course(sitting: Sitting, model: Model) -> Course | None:
    """None if the sitting cannot be calibrated."""
    baseline = run_engine(sitting, model).baseline
    if baseline is None:
        return None
    path, steps = step_through(sitting, model)
    levels, hop = path.pipeline.levels, path.framing.hop
    quiet_db, correlations = [], []
    for index, flags in enumerate(steps):
        if flags & NEW_LEVELS and index * hop > sitting.row_at(sitting.calibration_s):
            quiet_db.append(levels.floor_db.copy())
            correlations.append(levels.correlations.copy())
    return Course(path, baseline.signature, np.array(quiet_db), np.array(correlations))


def fit_drift_model(courses: Sequence[Course]) -> DriftModel:
    """The courses must have the same number of channels, and at least two."""
    changes_db = [(its.quiet_db - its.signature.quiet_db)[..., WATCHED] for its in courses]
    wander_db = np.array([its.signature.wander_db[:, WATCHED] for its in courses])
    pairs = np.tril_indices(wander_db.shape[1], -1)
    moves = [(its.correlations - its.signature.correlations)[:, *pairs] for its in courses]
    model = DriftModel(
        level_sd_db=_rms(np.concatenate(changes_db), (0, 1)).tolist(),
        calibration_wander_db=_rms(wander_db, (0, 1)).tolist(),
        within_channel=[],
        between_channels=[],
        correlation_sd=float(_rms(np.concatenate(moves), (0, 1))),
        channel_limit=0.0,
        whole_limit=0.0,
        shape_limit=0.0,
    )
    spreads_db = [level_spreads_db(model, its.signature) for its in courses]
    standard = np.concatenate([c / s for c, s in zip(changes_db, spreads_db, strict=True)])
    n_seconds, n_channels, _ = standard.shape
    products = np.einsum("tak,tal->kl", standard, standard) / n_seconds
    totals = standard.sum(axis=1)
    between = (totals.T @ totals / n_seconds - products) / (n_channels * (n_channels - 1))
    within = products / n_channels
    within = (1 - _SHRINKAGE) * within + _SHRINKAGE * np.diag(within.diagonal())
    model = replace(
        model,
        within_channel=within.tolist(),
        between_channels=((1 - _SHRINKAGE) * between).tolist(),
        shape_limit=_shape_limit(changes_db, spreads_db, np.linalg.inv(within)),
        channel_limit=4.0,
        whole_limit=2.0,
    )
    # The test of a common gain is scaled by the ratio of the two limits, so they are found twice.
    for _ in range(2):
        peaks = [_peaks(course, model) for course in courses]
        channel_limit, whole_limit = _MARGIN * np.quantile(peaks, _PEAK_QUANTILE, axis=0)
        model = replace(model, channel_limit=float(channel_limit), whole_limit=float(whole_limit))
    return model


def _rms(values: Floats, axes: tuple[int, ...]) -> Floats:
    return np.asarray(np.sqrt((values**2).mean(axis=axes)))


def _shape_limit(changes_db: list[Floats], spreads_db: list[Floats], precision: Floats) -> float:
    misfits = []
    for change_db, spread_db in zip(changes_db, spreads_db, strict=True):
        change, gain = change_db / spread_db, 1 / spread_db
        along = (change * (gain @ precision)).sum(axis=2) ** 2 / (gain * (gain @ precision)).sum(
            axis=1
        )
        misfits.append((change * (change @ precision)).sum(axis=2) - along)
    return float(np.quantile(np.concatenate(misfits), _SHAPE_QUANTILE))


def _peaks(course: Course, model: DriftModel) -> Floats:
    """The highest value that each of the engine's two statistics holds for long enough."""
    gauge = new_gauge(course.path, course.signature, model)
    gauge.levels.coverage[:] = 1.0
    gauge.window_faults[:] = 0
    step, box = bind(diagnose, gauge)
    statistics = []
    for quiet_db, correlations in zip(course.quiet_db, course.correlations, strict=True):
        gauge.levels.floor_db[:] = gauge.window[:, : quiet_db.shape[1]] = quiet_db
        gauge.levels.correlations[:] = correlations
        step(box, 1.0)
        statistics.append(gauge.statistics.copy())
    held = sliding_window_view(statistics, round(HOLD_S[SHIFTED]), axis=0).min(axis=2)
    return np.asarray(held.max(axis=0))
