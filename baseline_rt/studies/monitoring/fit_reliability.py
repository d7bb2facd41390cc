"""Fits the detectors of damage, and the excursion limit."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from baseline_rt.arrays import Bools, Floats
from baseline_rt.engine.model import Model
from baseline_rt.kernels.reliability import BIAS, N_EVIDENCE, SHARED_DELTA, SHORTFALL
from baseline_rt.kernels.window_stats import (
    ALPHA,
    BETA,
    BURST,
    CREST,
    DELTA,
    GAMMA,
    HIGH_FREQUENCY,
    N_BANDS,
    THETA,
)
from baseline_rt.studies.monitoring.damage import (
    DAMAGED_DB,
    INTACT_DB,
    TRAINING_DAMAGE,
    with_bursts,
)
from baseline_rt.studies.monitoring.runs import run_engine, step_through
from baseline_rt.studies.monitoring.sittings import Sitting

# Each detector is built round one piece of evidence, on which it must keep some weight.
_LEADS = (DELTA, THETA, BETA, GAMMA, HIGH_FREQUENCY, SHORTFALL, SHARED_DELTA)
_MIN_LEAD_WEIGHT = 0.3
_WEIGHT_DECAY = 3e-4
# Neighbouring windows overlap too much to be worth their time.
_KEEP_EVERY = 3
_CALM_EXCURSION_SHARE = 0.025


class Examples(NamedTuple):
    """Windows that were calm before the damage, and that no hard fault touches."""

    evidence: Floats  # (n, n_channels, N_EVIDENCE)
    moved_db: Floats  # (n, n_channels, N_BANDS)


def gather_examples(sitting: Sitting, model: Model, seed: int) -> Examples:
    """One sitting under each kind of damage. The evidence does not depend on the model."""
    rng = np.random.default_rng([seed, *sitting.name.encode()])
    _, clean_db, _ = _measure(sitting, model)
    evidence, moved_db = [], []
    for damage in TRAINING_DAMAGE.values():
        its_evidence, features_db, is_faulty = _measure(with_bursts(sitting, damage, rng), model)
        kept = np.flatnonzero(sitting.judged & ~is_faulty)[::_KEEP_EVERY]
        evidence.append(its_evidence[kept])
        moved_db.append(np.abs(features_db - clean_db)[kept])
    return Examples(np.concatenate(evidence), np.concatenate(moved_db))


def _measure(sitting: Sitting, model: Model) -> tuple[Floats, Floats, Bools]:
    path, steps = step_through(sitting.samples, sitting.recording.rate_hz, model)
    state, rows = path.pipeline, []
    for _ in steps:
        is_faulty = state.measures.window_faults.any()
        rows.append((state.quality.evidence.copy(), state.features.decibels.copy(), is_faulty))
    evidence, features_db, faulty = zip(*rows[path.framing.window_hops - 1 :], strict=True)
    return np.array(evidence), np.array(features_db), np.array(faulty)


def fit_detectors(examples: Sequence[Examples]) -> tuple[Floats, Floats]:
    """The detectors of damage to a frame, and to each band."""
    evidence = np.concatenate([its.evidence for its in examples])
    moved_db = np.concatenate([its.moved_db for its in examples])
    detectors = _fit(evidence, moved_db.max(axis=(1, 2)), _LEADS)
    by_channel = evidence.reshape(-1, 1, N_EVIDENCE)
    band_detectors = [
        _fit(by_channel, moved_db[..., band].ravel(), [band])[0] for band in range(N_BANDS)
    ]
    return detectors, np.array(band_detectors)


def _fit(evidence: Floats, moved_db: Floats, leads: Sequence[int]) -> Floats:
    """Logistic regression on the odds of each example's worst channel."""
    is_clear = (moved_db > DAMAGED_DB) | (moved_db < INTACT_DB)
    damaged = moved_db[is_clear] > DAMAGED_DB
    # Centring the two columns that never come near zero speeds the search.
    centre = np.zeros(N_EVIDENCE)
    centre[[CREST, BURST]] = evidence[..., [CREST, BURST]].mean(axis=(0, 1))
    inputs, rows = evidence[is_clear] - centre, np.arange(len(damaged))
    decay = _WEIGHT_DECAY * (np.arange(N_EVIDENCE) != BIAS)

    def loss(flat: Floats) -> tuple[float, Floats]:
        weights = flat.reshape(len(leads), N_EVIDENCE)
        odds = np.exp(np.minimum(np.tensordot(inputs, weights.T, 1), 50))
        worst = odds.sum(axis=2).argmax(axis=1)
        parts = odds[rows, worst] + 1e-300
        total = parts.sum(axis=1)
        value = (np.log1p(total) - damaged * np.log(total)).mean() + (decay * weights**2).sum()
        slopes = ((total / (1 + total) - damaged) / total)[:, None] * parts
        return value, (slopes.T @ inputs[rows, worst] / len(rows) + 2 * decay * weights).ravel()

    lowest, highest = np.zeros((len(leads), N_EVIDENCE)), np.full((len(leads), N_EVIDENCE), np.inf)
    lowest[range(len(leads)), leads], lowest[:, BIAS] = _MIN_LEAD_WEIGHT, -np.inf
    highest[:, ALPHA] = np.inf if ALPHA in leads else 0.0
    start = np.where(np.isinf(lowest), -7.0, 3 * lowest)
    bounds = np.column_stack([lowest.ravel(), highest.ravel()])
    weights: Floats = minimize(loss, start.ravel(), jac=True, bounds=bounds).x.reshape(start.shape)
    weights[:, BIAS] -= weights @ centre
    return weights


def fit_excursion_limit(sittings: Sequence[Sitting], model: Model) -> float:
    """The squared distance a feature that few calm windows pass."""
    squared = []
    for sitting in sittings:
        run = run_engine(sitting, model)
        squared.append(run.column("distance")[sitting.judged] ** 2 / len(run.frames[0].features))
    return float(np.nanquantile(np.concatenate(squared), 1 - _CALM_EXCURSION_SHARE))
