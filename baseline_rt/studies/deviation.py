"""Does a person's distance from their own rest tell task from rest better than a classifier
trained on other people? The question and its protocol are from Kesek's BASELINE study.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.stats import rankdata
from sklearn.ensemble import HistGradientBoostingClassifier
from threadpoolctl import threadpool_limits

from baseline_rt.arrays import Bools, Floats, Ints
from baseline_rt.engine.alignment.aligner import Aligner
from baseline_rt.engine.features.spectra import epoch_spectra
from baseline_rt.errors import InvalidInputError
from baseline_rt.settings import Settings
from baseline_rt.studies.datasets import Subject
from baseline_rt.studies.progress import progress
from baseline_rt.studies.sessions import TrialSelection, TrialSession

WINDOW_S = 4.0
LIMIT_QUANTILE = 0.9
WEARABLE_PAIR = ("T7", "T8")
BANDS = tuple(Settings().bands)

# Past these, trials and people are left out in groups, so that time grows with the data.
MAX_REST_FOLDS = 10
MAX_PEOPLE_FOLDS = 40


@dataclass(frozen=True, eq=False)
class BandPowers:
    """One person's log band powers `(n_windows, n_channels, n_bands)`."""

    features: Floats
    is_task: Bools
    folds: Ints
    """The fold in which a rest window is held out. A task window has -1."""

    @property
    def rows(self) -> Floats:
        """The features, flat."""
        return self.features.reshape(len(self.features), -1)

    def splits(self, hold_out: bool) -> Iterator[tuple[Bools, Bools]]:
        """The windows that make the baseline, and those that are scored against it."""
        if not hold_out:
            yield ~self.is_task, np.ones_like(self.is_task)
            return
        for fold in range(self.folds.max() + 1):
            is_scored = self.is_task | (self.folds == fold)
            yield ~is_scored, is_scored


class DetectionScores(NamedTuple):
    """How well one method tells one person's task windows from rest."""

    balanced_accuracy: float
    accuracy: float
    auc: float


@dataclass(frozen=True, eq=False)
class MontageResult:
    """Arrays have one row a person."""

    channels: list[str]
    scores: dict[str, list[DetectionScores]]
    personal_importance: Floats
    """Each feature's share of the squared deviation during the tasks."""
    population_importance: Floats
    """The AUC that the population classifier loses when a feature is shuffled."""
    alpha_change_db: Floats


@dataclass(frozen=True, eq=False)
class DeviationResult:
    """One result for each set of channels."""

    people: list[str]
    rest: str
    montages: dict[str, MontageResult]
    n_dropped: int


def study_deviation(
    people: Sequence[Subject], selection: TrialSelection, rest: str = "rest", seed: int = 0
) -> DeviationResult:
    """Compare on the selected channels, or else on T7/T8, if they are there, and on all."""
    if len(people) < 3:
        raise InvalidInputError(
            f"A population classifier needs at least 3 people, but got {len(people)}."
        )
    pair_too = not selection.channels
    everyone, n_dropped = [], 0
    for person in progress(people, "Reading people"):
        sessions = person.sessions(selection)
        selection = replace(selection, channels=sessions[0].channels)
        everyone.append(_cut_windows(person.name, sessions, rest.lower()))
        n_dropped += sum(session.n_dropped for session in sessions)

    channels = list(selection.channels)
    pair = [index for index, name in enumerate(channels) if name.upper() in WEARABLE_PAIR]
    choices = {"/".join(WEARABLE_PAIR): pair} if pair_too and len(channels) > len(pair) == 2 else {}
    choices["all" if pair_too else "/".join(channels)] = list(range(len(channels)))
    # On so little data, the classifier's threads spend longer waiting than working.
    with threadpool_limits(1, "openmp"):
        montages = {
            name: _compare(
                [replace(windows, features=windows.features[:, columns]) for windows in everyone],
                [channels[column] for column in columns],
                seed,
            )
            for name, columns in choices.items()
        }
    return DeviationResult([person.name for person in people], rest, montages, n_dropped)


def _cut_windows(name: str, sessions: list[TrialSession], rest: str) -> BandPowers:
    features, folds, n_rest = [], [], 0
    for session in sessions:
        width = round(WINDOW_S * session.rate_hz)
        for trial, label in zip(session.trials, session.labels, strict=True):
            if trial.shape[1] < width:
                continue
            epochs = sliding_window_view(trial, width, axis=1)[:, :: width // 2].swapaxes(0, 1)
            features.append(epoch_spectra(epochs, session.rate_hz, Settings())[0])
            folds.append(np.full(len(epochs), n_rest % MAX_REST_FOLDS if label == rest else -1))
            n_rest += label == rest
    if n_rest < 2 or n_rest == len(folds):
        labels = np.unique(np.concatenate([session.labels for session in sessions]))
        raise InvalidInputError(
            f"Expected two trials labelled {rest!r} and one of a task, each of {WINDOW_S:g} s or "
            f"more, but {name} has {n_rest} and {len(folds) - n_rest}. The labels are "
            f"{', '.join(labels[:20])}; name the resting one with --rest."
        )
    fold = np.concatenate(folds)
    return BandPowers(np.concatenate(features).reshape(len(fold), -1, len(BANDS)), fold < 0, fold)


def _compare(everyone: list[BandPowers], channels: list[str], seed: int) -> MontageResult:
    scores: dict[str, list[DetectionScores]] = {
        "personal": [_personal(windows, hold_out=False) for windows in everyone],
        "personal_held_out": [_personal(windows, hold_out=True) for windows in everyone],
        "population": [],
        "centred": [],
        "centred_held_out": [],
    }
    examples = {
        "population": [_Examples(windows.rows, windows.is_task) for windows in everyone],
        "centred": [_centred(windows, hold_out=False) for windows in everyone],
        "centred_held_out": [_centred(windows, hold_out=True) for windows in everyone],
    }
    rng, importance = np.random.default_rng(seed), []
    groups = np.array_split(np.arange(len(everyone)), min(len(everyone), MAX_PEOPLE_FOLDS))
    for group in progress(groups, f"Leaving people out at {len(channels)} channels"):
        for method, by_person in examples.items():
            others = [each for index, each in enumerate(by_person) if index not in group]
            model, limit = _train(others, seed)
            for rows, is_task in (by_person[index] for index in group):
                log_odds = model.decision_function(rows)
                scores[method].append(_score(log_odds, limit, is_task, is_task.mean()))
                if method == "population":
                    importance.append(_auc_lost_by_shuffling(model, rows, is_task, rng))
    return MontageResult(
        channels,
        scores,
        personal_importance=np.array([_deviation_shares(windows) for windows in everyone]),
        population_importance=np.array(importance),
        alpha_change_db=np.array([_alpha_change_db(windows) for windows in everyone]),
    )


class _Examples(NamedTuple):
    rows: Floats
    is_task: Bools


def _zscores(windows: BandPowers, is_baseline: Bools) -> Floats:
    aligner = Aligner(windows.rows[is_baseline], alignment="zscore")
    return np.array([aligner.update(row) for row in windows.rows])


def _personal(windows: BandPowers, hold_out: bool) -> DetectionScores:
    by_split = []
    for is_baseline, is_scored in windows.splits(hold_out):
        deviation = np.linalg.norm(_zscores(windows, is_baseline), axis=1)
        limit = float(np.quantile(deviation[is_baseline], LIMIT_QUANTILE))
        is_task = windows.is_task
        by_split.append(_score(deviation[is_scored], limit, is_task[is_scored], is_task.mean()))
    return DetectionScores(*np.mean(by_split, axis=0).tolist())


def _centred(windows: BandPowers, hold_out: bool) -> _Examples:
    """Each window once, less a baseline that it may be scored against."""
    rows = windows.rows.copy()
    splits = list(windows.splits(hold_out))
    # Task windows take the folds' baselines in turn, so that theirs are no steadier than rest's.
    turn = np.where(windows.is_task, np.arange(len(rows)), windows.folds) % len(splits)
    for index, (is_baseline, _) in enumerate(splits):
        rows[turn == index] -= windows.rows[is_baseline].mean(axis=0)
    return _Examples(rows, windows.is_task)


def _train(people: list[_Examples], seed: int) -> tuple[Any, float]:
    """A classifier, and the log odds of a task, at which its two kinds of error weigh the same."""
    rows, is_task = (np.concatenate(arrays) for arrays in zip(*people, strict=True))
    model = HistGradientBoostingClassifier(
        max_depth=3, max_bins=32, early_stopping=False, random_state=seed
    )
    return model.fit(rows, is_task), float(np.log(is_task.sum() / (~is_task).sum()))


def _score(values: Floats, limit: float, is_task: Bools, task_share: float) -> DetectionScores:
    """`task_share` is that of all the person's windows, whichever of them are scored."""
    right_in_task = float(np.mean(values[is_task] > limit))
    right_at_rest = float(np.mean(values[~is_task] <= limit))
    return DetectionScores(
        balanced_accuracy=(right_in_task + right_at_rest) / 2,
        accuracy=task_share * right_in_task + (1 - task_share) * right_at_rest,
        auc=float(_auc(values, is_task)),
    )


def _auc(values: Floats, is_task: Bools) -> Floats:
    """Mann and Whitney's statistic along the last axis."""
    n_task, n_rest = int(is_task.sum()), int((~is_task).sum())
    mean_rank: Floats = rankdata(values, axis=-1)[..., is_task].mean(axis=-1)
    return (mean_rank - (n_task + 1) / 2) / n_rest


def _auc_lost_by_shuffling(
    model: Any, rows: Floats, is_task: Bools, rng: np.random.Generator
) -> Floats:
    shuffled = rng.permutation(rows)
    damaged = (np.where(is_it, shuffled, rows) for is_it in np.eye(rows.shape[1], dtype=bool))
    values = np.array([model.decision_function(variant) for variant in damaged])
    return _auc(model.decision_function(rows), is_task) - _auc(values, is_task)


def _deviation_shares(windows: BandPowers) -> Floats:
    squares: Floats = np.mean(_zscores(windows, ~windows.is_task)[windows.is_task] ** 2, axis=0)
    return squares / float(squares.sum())


def _alpha_change_db(windows: BandPowers) -> float:
    alpha_db = windows.features[..., BANDS.index("alpha")]
    return float(alpha_db[windows.is_task].mean() - alpha_db[~windows.is_task].mean())
