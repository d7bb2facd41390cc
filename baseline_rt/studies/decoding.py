"""Does aligning sessions make features steadier, and does a fixed decoder gain from it?

The question is from Kesek's BASELINE study.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from sklearn.covariance import ledoit_wolf

from baseline_rt.arrays import Floats
from baseline_rt.errors import InvalidInputError
from baseline_rt.kernels.geometry import matrix_power
from baseline_rt.settings import ALIGNMENTS, Alignment
from baseline_rt.studies.datasets import Subject
from baseline_rt.studies.decoder import (
    Recipe,
    Trials,
    align_sessions,
    check_same_classes,
    measure_trials,
    train_decoder,
)
from baseline_rt.studies.decoding_uses import live_rows, one_class_accuracy
from baseline_rt.studies.progress import progress
from baseline_rt.studies.sessions import Labels, TrialSelection, TrialSession

PICTURED: tuple[Alignment, ...] = ("none", "ema")


@dataclass(frozen=True, eq=False)
class SessionShift:
    """The move from the training sessions to the test sessions, in within-class deviations."""

    angle_deg: float
    """To the direction that separates the classes. At 90, a linear decoder does not see it."""
    along: float
    across: float
    train_points: Floats
    """Each trial `(n, 2)`, along that direction and along the rest of the drift."""
    test_points: Floats


@dataclass(frozen=True, eq=False)
class DecodingResult:
    """One person's figures for each alignment."""

    accuracy: dict[Alignment, float]
    shift: dict[Alignment, float]
    drift: dict[Alignment, SessionShift]
    train_labels: Labels
    test_labels: Labels
    trial_s: float
    n_dropped: int
    together: float
    """The accuracy of the summed probabilities from `ema` and `riemann`."""
    one_class: dict[str, float]
    live: float | None = None


def study_decoding(
    people: Sequence[Subject],
    selection: TrialSelection,
    recipe: Recipe,
    n_train: int | None = None,
    shuffle_seed: int | None = None,
    live: bool = False,
) -> dict[str, DecodingResult]:
    """Train on each person's first `n_train` sessions (or all but one), and test on the rest.

    A `shuffle_seed` shuffles each session's labels, which must give chance. `live` also runs the
    trials through an engine.
    """
    if live and shuffle_seed is not None:
        raise InvalidInputError("Expected either --live or --shuffle-labels, but got both.")
    rng = np.random.default_rng(shuffle_seed)
    results = {}
    for person in progress(people, "Decoding"):
        sessions = person.sessions(selection)
        split = len(sessions) - 1 if n_train is None else n_train
        if not 0 < split < len(sessions):
            raise InvalidInputError(
                f"Expected {max(split, 1)} or more sessions to train on and one to test on, but "
                f"{person.name} has {len(sessions)} in all. Check --train-sessions."
            )
        if shuffle_seed is not None:
            sessions = [replace(each, labels=rng.permutation(each.labels)) for each in sessions]
        trials = [measure_trials(session, recipe) for session in sessions]
        n_dropped = sum(session.n_dropped for session in sessions)
        result = _study_person(trials, split, recipe, n_dropped)
        if live:
            whole = person.sessions(replace(selection, start_s=0.0, stop_s=None))
            result = replace(result, live=_live_accuracy(whole, split, selection.stop_s, recipe))
        results[person.name] = result
    return results


def _live_accuracy(
    sessions: list[TrialSession], split: int, stop_s: float | None, recipe: Recipe
) -> float:
    rows, labels = live_rows(sessions, stop_s), [session.labels for session in sessions]
    decoder = train_decoder(np.concatenate(rows[:split]), np.concatenate(labels[:split]), recipe)
    predicted = decoder.predict(np.concatenate(rows[split:]))
    return _balanced_accuracy(predicted, np.concatenate(labels[split:]))


def _study_person(
    trials: list[Trials], split: int, recipe: Recipe, n_dropped: int
) -> DecodingResult:
    train_labels = np.concatenate([session.labels for session in trials[:split]])
    test_labels = np.concatenate([session.labels for session in trials[split:]])
    check_same_classes(train_labels, test_labels)
    accuracy, shift, drift, decoders, probabilities = {}, {}, {}, {}, {}
    for alignment in ALIGNMENTS:
        calibration = np.concatenate([session.rows(alignment) for session in trials[:split]])
        aligned = align_sessions(trials, calibration, alignment, recipe)
        train, test = np.concatenate(aligned[:split]), np.concatenate(aligned[split:])
        decoders[str(alignment)] = decoder = train_decoder(train, train_labels, recipe)
        probabilities[alignment] = decoder.predict_proba(test)
        accuracy[alignment] = _balanced_accuracy(decoder.predict(test), test_labels)
        standardise = decoder[0].transform
        shift[alignment] = float(np.mean([_shift(standardise(rows)) for rows in aligned[split:]]))
        if alignment in PICTURED:
            drift[alignment] = measure_drift(standardise(train), train_labels, standardise(test))
    voted = decoder.classes_[(probabilities["ema"] + probabilities["riemann"]).argmax(axis=1)]
    features = np.concatenate([session.features for session in trials[:split]])
    return DecodingResult(
        accuracy,
        shift,
        drift,
        train_labels,
        test_labels,
        trials[0].seconds,
        n_dropped,
        together=_balanced_accuracy(voted, test_labels),
        one_class=one_class_accuracy(decoders, features, trials[split:], recipe),
    )


def _balanced_accuracy(predicted: Labels, labels: Labels) -> float:
    """Plain accuracy would reward a decoder that always names the commonest class."""
    return float(
        np.mean([np.mean(predicted[labels == name] == name) for name in np.unique(labels)])
    )


def _shift(standardised: Floats) -> float:
    """The RMS over features of a session's mean, in training standard deviations."""
    return float(np.sqrt(np.mean(standardised.mean(axis=0) ** 2)))


def measure_drift(train: Floats, labels: Labels, test: Floats) -> SessionShift:
    """Whiten the spread within classes, where a linear decoder looks along the classes' means.

    With more than two classes the angle is to the space that their means span.
    """
    centre = train.mean(axis=0)
    classes, members = np.unique(labels, return_inverse=True)
    means = np.array([train[labels == name].mean(axis=0) for name in classes])
    whitener = matrix_power(ledoit_wolf(train - means[members])[0], -0.5)
    separating = np.linalg.svd((means - centre) @ whitener, full_matrices=False)[2]
    separating = separating[: len(classes) - 1]
    # The first class is always drawn on the left.
    separating[0] *= -np.copysign(1, (means[0] - centre) @ whitener @ separating[0])

    move = (test.mean(axis=0) - centre) @ whitener
    seen = separating @ move
    unseen = move - seen @ separating
    along, across = float(np.linalg.norm(seen)), float(np.linalg.norm(unseen))
    axes = whitener @ np.column_stack([separating[0], unseen / (across or 1)])
    return SessionShift(
        angle_deg=float(np.degrees(np.arctan2(across, along))),
        along=along,
        across=across,
        train_points=(train - centre) @ axes,
        test_points=(test - centre) @ axes,
    )
