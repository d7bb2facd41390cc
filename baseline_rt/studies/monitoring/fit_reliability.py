"""Fits the detectors of damage, and the excursion limit."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from baseline_rt.arrays import Bools, Floats
from baseline_rt.engine.model import Model
from baseline_rt.kernels.reliability import BIAS, N_EVIDENCE, RECENT, SHARED_DELTA, SHORTFALL
from baseline_rt.kernels.repair_odds import (
    LEFT_OUT,
    N_REPAIR_EVIDENCE,
    RAW_CREST,
    REPAIR_BIAS,
    UNWEIGHED,
    scarcity_odds,
)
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
from baseline_rt.studies.monitoring.blinks import find_blinks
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
# So that no context, such as earlier bursts, can blind a detector.
_MAX_SIGNED_WEIGHT = 0.6
_WEIGHT_DECAY = 3e-4
# Neighbouring windows overlap too much to be worth their time.
_KEEP_EVERY = 3
# Missing damage costs more than doubting an intact window, or a repaired blink.
_DAMAGE_WEIGHT, _REPAIRED_DAMAGE_WEIGHT = 1.3, 2.2
# Past these odds a repaired window is already scored low, and has nothing to teach.
_DECIDED_ODDS = 3.0
_CALM_EXCURSION_SHARE = 0.025


class Examples(NamedTuple):
    """Windows that no hard fault touches, and that were calm before any damage."""

    evidence: Floats  # (n, n_channels, N_EVIDENCE)
    repair_evidence: Floats  # (n, n_channels, N_REPAIR_EVIDENCE)
    unweighed: Floats  # (n, n_channels): 0 for a channel that was not repaired
    moved_db: Floats  # (n, n_channels, N_BANDS)
    is_blink: Bools  # (n,): all that it holds is a blink, real or injected


def gather_examples(sitting: Sitting, model: Model, seed: int) -> Examples:
    """One sitting's real blinks, and its calm windows under each kind of damage.

    The evidence does not depend on the model.
    """
    rng = np.random.default_rng([seed, *sitting.name.encode()])
    *clean, clean_db, is_faulty = _measure(sitting, model)
    stops = sitting.frame_times_s * sitting.recording.rate_hz
    starts = stops - stops[0]
    kept = find_blinks(sitting).within(starts, stops) & (starts > stops[0]) & ~is_faulty
    kept &= clean[2].any(axis=1)
    parts = [(*(its[kept] for its in clean), 0 * clean_db[kept], kept[kept])]
    for kind, damage in TRAINING_DAMAGE.items():
        *found, features_db, is_faulty = _measure(with_bursts(sitting, damage, rng), model)
        kept = sitting.judged & ~is_faulty
        kept &= found[2].any(axis=1) | (np.arange(len(kept)) % _KEEP_EVERY == 0)
        moved_db, is_blink = np.abs(features_db - clean_db)[kept], kind == "blinks"
        parts.append((*(its[kept] for its in found), moved_db, np.full(len(moved_db), is_blink)))
    return Examples(*map(np.concatenate, zip(*parts, strict=True)))


def _measure(sitting: Sitting, model: Model) -> list[NDArray[Any]]:
    """For each frame, the first three of `Examples`, the features, and whether it has a fault."""
    path, steps = step_through(sitting.samples, sitting.recording.rate_hz, model)
    state, repair = path.pipeline, path.pipeline.repair
    arrays = (state.quality.evidence, repair.evidence, repair.unweighed, state.features.decibels)
    rows = [(*map(np.copy, arrays), state.measures.window_faults.any()) for _ in steps]
    return [np.array(its) for its in zip(*rows[path.framing.window_hops - 1 :], strict=True)]


def fit_detectors(by_sitting: Sequence[Examples]) -> tuple[Floats, Floats, Floats]:
    """The detectors of damage to a frame, to each band, and to a repaired channel."""
    examples = Examples(*map(np.concatenate, zip(*by_sitting, strict=True)))
    is_repaired = examples.unweighed.any(axis=1)
    evidence, moved_db = examples.evidence[~is_repaired], examples.moved_db[~is_repaired]
    detectors = _fit_excess(evidence, moved_db.max(axis=(1, 2)), _LEADS)
    by_channel = evidence.reshape(-1, 1, N_EVIDENCE)
    band_detectors = [
        _fit_excess(by_channel, moved_db[..., band].ravel(), [band])[0] for band in range(N_BANDS)
    ]
    repaired = Examples._make(its[is_repaired] for its in examples)
    return detectors, np.array(band_detectors), _fit_repairs(repaired, detectors)


def _fit_excess(evidence: Floats, moved_db: Floats, leads: Sequence[int]) -> Floats:
    is_clear = (moved_db > DAMAGED_DB) | (moved_db < INTACT_DB)
    # Centring the two columns that never come near zero speeds the search.
    centre = np.zeros(N_EVIDENCE)
    centre[[CREST, BURST]] = evidence[..., [CREST, BURST]].mean(axis=(0, 1))
    lowest, highest = np.zeros((len(leads), N_EVIDENCE)), np.full((len(leads), N_EVIDENCE), np.inf)
    lowest[range(len(leads)), leads] = _MIN_LEAD_WEIGHT
    start = 3 * lowest
    start[:, BIAS], lowest[:, BIAS], lowest[:, RECENT:] = -7.0, -np.inf, -_MAX_SIGNED_WEIGHT
    highest[:, RECENT:] = _MAX_SIGNED_WEIGHT
    highest[:, ALPHA] = np.inf if ALPHA in leads else 0.0
    inputs, damaged = evidence[is_clear] - centre, moved_db[is_clear] > DAMAGED_DB
    weights = _regress(inputs, damaged, _DAMAGE_WEIGHT, start, (lowest, highest))
    weights[:, BIAS] -= weights @ centre
    return weights


def _fit_repairs(examples: Examples, detectors: Floats) -> Floats:
    """Repaired blinks, against the other repaired windows whose features moved all the same."""
    odds = np.exp(np.minimum(examples.evidence @ detectors.T, 50)).sum(axis=2)
    odds += np.vectorize(scarcity_odds)(examples.unweighed)
    damaged = examples.moved_db.max(axis=(1, 2)) > DAMAGED_DB
    kept = (damaged != examples.is_blink) & (odds.max(axis=1) < _DECIDED_ODDS)
    inputs = examples.repair_evidence * (examples.unweighed > 0)[..., None]
    # An unrepaired channel gets no odds from these detectors.
    inputs[..., REPAIR_BIAS] = np.where(examples.unweighed > 0, 1.0, 100.0)
    start = np.zeros((2, N_REPAIR_EVIDENCE))
    start[0, LEFT_OUT], start[1, RAW_CREST], start[:, REPAIR_BIAS] = 0.4, 0.4, -4.0
    lowest, highest = np.full_like(start, -np.inf), np.full_like(start, np.inf)
    lowest[:, [LEFT_OUT, UNWEIGHED]], highest[:, REPAIR_BIAS] = 0.0, -0.5
    limits = lowest, highest
    return _regress(inputs[kept], damaged[kept], _REPAIRED_DAMAGE_WEIGHT, start, limits, odds[kept])


def _regress(
    inputs: Floats,
    damaged: Bools,
    damage_weight: float,
    start: Floats,
    limits: tuple[Floats, Floats],
    known_odds: Floats | float = 1e-300,
) -> Floats:
    """Logistic regression on the summed odds of each example's worst channel."""
    rows, decay = np.arange(len(damaged)), _WEIGHT_DECAY * (start[0] >= 0)  # not on the bias
    shares = np.where(damaged, damage_weight, 1.0) / len(damaged)

    def loss(flat: Floats) -> tuple[float, Floats]:
        weights = flat.reshape(start.shape)
        odds = np.exp(np.minimum(np.tensordot(inputs, weights.T, 1), 50))
        totals = odds.sum(axis=2) + known_odds
        worst = totals.argmax(axis=1)
        parts, total = odds[rows, worst], totals[rows, worst]
        value = shares @ (np.log1p(total) - damaged * np.log(total)) + (decay * weights**2).sum()
        slopes = (shares * (total / (1 + total) - damaged) / total)[:, None] * parts
        return value, (slopes.T @ inputs[rows, worst] + 2 * decay * weights).ravel()

    bounds = np.column_stack([limit.ravel() for limit in limits])
    weights: Floats = minimize(loss, start.ravel(), jac=True, bounds=bounds).x.reshape(start.shape)
    return weights


def fit_excursion_limit(sittings: Sequence[Sitting], model: Model) -> float:
    """The squared distance a feature that few calm windows pass."""
    squared = []
    for sitting in sittings:
        run = run_engine(sitting, model)
        squared.append(run.column("distance")[sitting.judged] ** 2 / len(run.frames[0].features))
    return float(np.nanquantile(np.concatenate(squared), 1 - _CALM_EXCURSION_SHARE))
