"""Which of a person's earlier baselines may be pooled with today's."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from baseline_rt.arrays import Floats
from baseline_rt.engine.baseline.model import Baseline
from baseline_rt.engine.baseline.statistics import Windows
from baseline_rt.messages import Verdict
from baseline_rt.screening.screen import screen

# The nearest source survives screening however far it is, so it must also pass this: no channel's
# band powers differ from today's by more than a doubling, as their RMS.
LIMIT_DB = 3.0
MAX_HISTORY, MAX_POOLED = 20, 3
# Counted window for window, other days outweigh today's 20 s and make the baseline worse.
HISTORY_SHARE = 0.2

# Of each earlier baseline. All of three long ones would pass the limit on a baseline's size.
_MAX_WINDOWS = 256
_SCREENED_HZ = (8.0, 30.0)
_CLEAN_WEIGHT = 0.5
_BLOCK_WINDOWS = 2.0


def comparable(today: Baseline, earlier: Sequence[Baseline]) -> list[Baseline]:
    """The first `MAX_HISTORY` of today's montage, settings and condition, with no window twice."""
    seen = {_fingerprint(today)}
    chosen = []
    for baseline in earlier:
        is_like = baseline.key == today.key and baseline.condition == today.condition
        # A pooled baseline repeats its parts' windows, and so does a replay of one recording.
        if is_like and not baseline.pooled_from and _fingerprint(baseline) not in seen:
            seen.add(_fingerprint(baseline))
            chosen.append(baseline.for_channels(today.channels))
        if len(chosen) == MAX_HISTORY:
            break
    return chosen


def judge_history(today: Baseline, earlier: Sequence[Baseline]) -> list[Verdict]:
    """A verdict on each of the `comparable` baselines, the nearest first.

    There is none if today's has too few windows to resample.
    """
    target = _clean_covariances(today)
    sources = {baseline.id: _clean_covariances(baseline) for baseline in earlier}
    sources = {name: windows for name, windows in sources.items() if len(windows) >= 2}
    if len(target) < 2 or not sources:
        return []
    block = math.ceil(_BLOCK_WINDOWS * today.settings.window_s / today.windows.stride_s)
    block = min(block, *(len(windows) // 2 for windows in (target, *sources.values())))
    evidence = screen(sources, target, block=block).bounds

    by_id = {baseline.id: baseline for baseline in earlier}
    verdicts: list[Verdict] = []
    for name in sorted(evidence, key=lambda name: evidence[name].discrepancy):
        bounds, (channel, apart_db) = evidence[name], _farthest_channel(today, by_id[name])
        if not bounds.kept:
            kept, reason = False, "Another baseline is provably nearer to today's."
        elif apart_db > LIMIT_DB:
            kept = False
            reason = f"{channel} is {apart_db:.1f} dB from today's; the limit is {LIMIT_DB:g} dB."
        elif sum(verdict.kept for verdict in verdicts) == MAX_POOLED:
            kept, reason = False, f"Near enough, but only the nearest {MAX_POOLED} are kept."
        else:
            kept, reason = True, f"Among the nearest, and within {apart_db:.1f} dB of today's."
        verdicts.append(Verdict(name, kept, math.sqrt(bounds.discrepancy), reason))
    return verdicts


def pool_kept(
    today: Baseline, earlier: Sequence[Baseline], verdicts: Sequence[Verdict]
) -> Baseline | None:
    """Today's baseline pooled with those that were kept, if any was."""
    names = {verdict.baseline_id for verdict in verdicts if verdict.kept}
    kept = [baseline for baseline in earlier if baseline.id in names]
    return pool(today, kept) if kept else None


def pool(today: Baseline, earlier: Sequence[Baseline]) -> Baseline:
    """A baseline of all their windows, in which the earlier ones weigh `HISTORY_SHARE` at most."""
    thinned = [_thinned(baseline.windows) for baseline in earlier]
    own = float(today.windows.weights.sum())
    theirs = sum(float(windows.weights.sum()) for windows in thinned)
    scale = min(HISTORY_SHARE / (1 - HISTORY_SHARE) * own / max(theirs, 1.0), 1.0)
    lighter = [
        replace(baseline, windows=windows._replace(weights=scale * windows.weights))
        for baseline, windows in zip(earlier, thinned, strict=True)
    ]
    return today.pooled_with(lighter)


def _thinned(windows: Windows) -> Windows:
    rows = slice(None, None, math.ceil(len(windows.features) / _MAX_WINDOWS))
    features, weights, covariances, stride_s = windows
    return Windows(features[rows], weights[rows], covariances[rows], stride_s)


def _fingerprint(baseline: Baseline) -> bytes:
    """The same for the same windows, in any order of channels."""
    return np.sort(baseline.windows.features, axis=1).tobytes()


def _clean_covariances(baseline: Baseline) -> Floats:
    """Clean windows' covariances `(n, c, c)` in the bands that reach into 8-30 Hz, or all."""
    low_hz, high_hz = np.array(list(baseline.settings.bands.values())).T
    bands = (low_hz < _SCREENED_HZ[1]) & (high_hz > _SCREENED_HZ[0])
    bands |= not bands.any()
    windows = baseline.windows
    covariances: Floats = windows.covariances[:, bands].sum(axis=1, dtype=np.float64)
    weights = windows.weights.reshape(len(covariances), -1, len(bands))[..., bands].min(axis=(1, 2))
    # With many electrodes, few windows are clean on all. The cleaner half then has to do.
    is_clean = weights >= min(_CLEAN_WEIGHT, float(np.median(weights)))
    is_clean &= np.einsum("nii->n", covariances) > 0
    return covariances[np.flatnonzero(is_clean)]


def _farthest_channel(today: Baseline, other: Baseline) -> tuple[str, float]:
    differences_db = (other.mean - today.mean).reshape(len(today.channels), -1)
    apart_db = np.sqrt(np.mean(differences_db**2, axis=1))
    return today.channels[int(apart_db.argmax())], float(apart_db.max())
