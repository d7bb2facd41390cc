"""Is a decoder trained on the screened sessions as good as one trained on all of them?"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from pyriemann.geometry.tangentspace import tangent_space
from sklearn.covariance import ledoit_wolf

from baseline_rt.arrays import Floats
from baseline_rt.errors import InvalidInputError
from baseline_rt.kernels.geometry import mean_riemann
from baseline_rt.screening.screen import screen
from baseline_rt.studies.datasets import Subject
from baseline_rt.studies.decoder import check_classes, check_same_classes
from baseline_rt.studies.progress import progress
from baseline_rt.studies.screening_files import trial_covariances
from baseline_rt.studies.sessions import Labels, TrialSelection, TrialSession

METHODS = ("screening", "all", "inverse_distance", "nearest", "overlap_gate")
_TRIAL_SHRINKAGE = 0.05


@dataclass(frozen=True, eq=False)
class SubjectScores:
    """Means over the splits of one person's last session."""

    accuracy: dict[str, float]
    kept_share: dict[str, float]
    n_sources: int
    n_dropped: int


def study_screening(
    people: Sequence[Subject], selection: TrialSelection, n_splits: int = 30, seed: int = 0
) -> dict[str, SubjectScores]:
    """Half of each person's last session screens the earlier ones, and the other half tests."""
    rng = np.random.default_rng(seed)
    results = {}
    for person in progress(people, "Screening"):
        sessions = person.sessions(selection)
        if len(sessions) < 3:
            raise InvalidInputError(
                f"Expected two sessions to choose between and one to test on, but {person.name} "
                f"has {len(sessions)} in all."
            )
        results[person.name] = _study_person(sessions, n_splits, rng)
    return results


def _study_person(
    sessions: list[TrialSession], n_splits: int, rng: np.random.Generator
) -> SubjectScores:
    for session in sessions:
        check_classes(session.labels)
    *sources, target = (trial_covariances(session) for session in sessions)
    *source_labels, target_labels = (session.labels for session in sessions)
    train, test = _tangent_vectors(np.concatenate(sources), target)
    train_labels, sizes = np.concatenate(source_labels), [len(source) for source in sources]
    check_same_classes(train_labels, target_labels)

    @cache
    def is_right(weights: tuple[float, ...]) -> Floats:
        predicted = predict_lda(train, train_labels, np.repeat(weights, sizes), test)
        return np.equal(predicted, target_labels).astype(np.float64)

    classes = [np.flatnonzero(target_labels == name) for name in np.unique(target_labels)]
    accuracy, kept_share = np.zeros((2, len(METHODS)))
    for _ in range(n_splits):
        halves = [np.array_split(rng.permutation(members), 2) for members in classes]
        screening_half = np.concatenate([first for first, _ in halves])
        by_method = weigh_sources(sources, target[screening_half], int(rng.integers(2**31)))
        for index, method in enumerate(METHODS):
            right = is_right(tuple(by_method[method]))
            accuracy[index] += np.mean([right[second].mean() for _, second in halves]) / n_splits
            kept_share[index] += np.mean(by_method[method] > 0) / n_splits
    return SubjectScores(
        dict(zip(METHODS, accuracy.tolist(), strict=True)),
        dict(zip(METHODS, kept_share.tolist(), strict=True)),
        len(sources),
        sum(session.n_dropped for session in sessions),
    )


def weigh_sources(sources: list[Floats], target: Floats, seed: int) -> dict[str, Floats]:
    """The weight of each source's trials under screening and its four rivals."""
    named = {str(index): source for index, source in enumerate(sources)}
    together = screen(named, target, seed=seed).bounds.values()
    # Screened alone at 90%, a source gets a plain 95% interval, since each family takes half.
    alone = [screen({name: named[name]}, target, 0.9, seed).bounds[name] for name in named]
    distances = np.sqrt([bounds.discrepancy for bounds in together])
    nearest = int(distances.argmin())
    return {
        "screening": np.array([bounds.kept for bounds in together], float),
        "all": np.ones(len(sources)),
        "inverse_distance": 1 / (distances + 1e-12),
        "nearest": np.eye(len(sources))[nearest],
        "overlap_gate": np.array([bounds.lower <= alone[nearest].upper for bounds in alone], float),
    }


def _tangent_vectors(train: Floats, test: Floats) -> tuple[Floats, Floats]:
    """At the mean of all sources, so that every method has the same features. No recentring."""
    both = np.concatenate([train, test])
    mean_power = np.einsum("nii->n", both)[:, None, None] / both.shape[-1]
    both = (1 - _TRIAL_SHRINKAGE) * both + _TRIAL_SHRINKAGE * mean_power * np.eye(both.shape[-1])
    vectors = tangent_space(both, mean_riemann(both[: len(train)]))
    return vectors[: len(train)], vectors[len(train) :]


def predict_lda(train: Floats, labels: Labels, weights: Floats, test: Floats) -> Labels:
    """Shrinkage LDA with equal priors. scikit-learn's takes no weights."""
    used = weights > 0
    train, shares = train[used], weights[used] / weights[used].mean()
    classes, members = np.unique(labels[used], return_inverse=True)
    memberships = np.eye(len(classes))[members].T * shares
    means = memberships @ train / memberships.sum(axis=1, keepdims=True)
    residuals = (train - means[members]) * np.sqrt(shares)[:, None]
    scale = residuals.std(axis=0) + 1e-12
    covariance = ledoit_wolf(residuals / scale, assume_centered=True)[0] * np.outer(scale, scale)
    normals = np.linalg.solve(covariance, means.T)
    evidence = test @ normals - np.einsum("kf,fk->k", means, normals) / 2
    predicted: Labels = classes[evidence.argmax(axis=1)]
    return predicted
