"""The decoding study's other questions: a stream of nearly one class, and a live stream."""

from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np

from baseline_rt.arrays import Floats
from baseline_rt.engine.baseline.model import Baseline
from baseline_rt.engine.engine import Engine
from baseline_rt.engine.recording import Recording
from baseline_rt.errors import InvalidInputError
from baseline_rt.messages import Frame
from baseline_rt.settings import Settings
from baseline_rt.studies.decoder import Recipe, Trials, new_aligner
from baseline_rt.studies.sessions import TrialSession

COMMON_SHARE = 0.95
N_MIXED_TRIALS = 20
_N_DRAWN = 200
_CALIBRATION_S = 120.0


def one_class_accuracy(
    decoders: dict[str, Any], calibration: Floats, sessions: Sequence[Trials], recipe: Recipe
) -> dict[str, float]:
    """Plain accuracy when each class in turn is 95% of the trials drawn from a test session.

    `decoders` are those of `none` and `ema`. `frozen` is `ema` that has stopped learning after
    the session's first trials, which are never drawn.
    """
    rng = np.random.default_rng(0)
    scores: dict[str, list[float]] = {"none": [], "ema": [], "frozen": []}
    for trials in sessions:
        n_mixed = min(N_MIXED_TRIALS, len(trials.labels) // 2)
        rows, labels = trials.features[n_mixed:], trials.labels[n_mixed:]
        frozen = new_aligner(calibration, "ema", recipe, trials)
        deque(map(frozen.update, trials.features[:n_mixed]), maxlen=0)
        frozen.reconfigure(frozen=True)
        for name in np.unique(labels):
            is_common = labels == name
            weights = np.where(is_common, COMMON_SHARE, 1 - COMMON_SHARE)
            weights /= np.where(is_common, is_common.sum(), (~is_common).sum())
            drawn = rng.choice(len(labels), _N_DRAWN, p=weights / weights.sum())
            tracking = new_aligner(calibration, "ema", recipe, trials)
            for key, decoder, aligned in (
                ("none", decoders["none"], rows[drawn]),
                ("ema", decoders["ema"], [tracking.update(row) for row in rows[drawn]]),
                ("frozen", decoders["ema"], [frozen.update(row) for row in rows[drawn]]),
            ):
                scores[key].append(decoder.score(aligned, labels[drawn]))
    return {key: float(np.mean(values)) for key, values in scores.items()}


def live_rows(sessions: Sequence[TrialSession], stop_s: float | None) -> list[Floats]:
    """Each trial's `aligned` from an engine with the preset `motor_imagery`.

    A session's trials are played end to end, and each gives the frame that ends nearest to
    `stop_s` into it. Every session starts from one calibration, on the first's first minutes.
    """
    settings = Settings(preset="motor_imagery")
    baseline = _calibrate(sessions[0], settings)
    rows = []
    for session in sessions:
        engine = Engine(session.channels, session.rate_hz, baseline=baseline, settings=settings)
        frames = [each for each in engine.run(_end_to_end(session)) if isinstance(each, Frame)]
        times_s = np.array([frame.t for frame in frames])
        lengths_s = np.array([trial.shape[1] for trial in session.trials]) / session.rate_hz
        ends_s = lengths_s.cumsum() - lengths_s + np.minimum(lengths_s, stop_s or np.inf)
        rows.append(np.array([frames[np.abs(times_s - end).argmin()].aligned for end in ends_s]))
    return rows


def _calibrate(session: TrialSession, settings: Settings) -> Baseline:
    engine = Engine(session.channels, session.rate_hz, settings=settings)
    engine.calibrate(_CALIBRATION_S)
    deque(engine.run(_end_to_end(session)), maxlen=0)
    if engine.baseline is None:
        raise InvalidInputError(
            f"A live stream needs {_CALIBRATION_S:g} s of EEG to calibrate on, but the trials of "
            f"{session.name} gave no baseline. Leave out --live."
        )
    return engine.baseline


def _end_to_end(session: TrialSession) -> Recording:
    return Recording(np.concatenate(session.trials, axis=1).T, session.channels, session.rate_hz)
