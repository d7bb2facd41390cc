"""Trials to features, features through the public `Aligner`, and a fixed decoder on top."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from baseline_rt.arrays import Floats
from baseline_rt.engine.alignment.aligner import Aligner
from baseline_rt.engine.features.spectra import epoch_spectra
from baseline_rt.errors import InvalidInputError, LimitError
from baseline_rt.settings import Alignment, Settings, bands_between
from baseline_rt.studies.sessions import Labels, TrialSession

MAX_CLASSES = 20
# A decoder's cost grows with the cube of this. 32 channels in seven bands give `riemann` 3,696.
MAX_DECODER_INPUTS = 4_000

Classifier: TypeAlias = Literal["lda", "logistic"]


@dataclass(frozen=True)
class Recipe:
    """`settings` give the bands, the Welch segments, and how fast the aligner adapts."""

    description: str
    settings: Settings
    classifier: Classifier = "logistic"
    regularisation: float = 1.0
    """The weight of logistic regression's penalty."""
    linear_power: bool = False
    """Use µV² instead of dB, and add each channel's variance."""
    bipolar: bool = False
    """Add the power of each channel less the next one, which `riemann` has in any case."""
    fade: float = 0.0
    """A trial's start weighs `1 + fade` and its end `1 - fade`, as the response to a cue wanes."""
    sets_aligner: bool = True
    """False leaves `Aligner` at its defaults, and tells it no seconds."""


def _filter_bank(*edges_hz: float) -> Settings:
    return Settings(bands=bands_between(*edges_hz), segment_s=0.75, adaptation_s=300, shrinkage=1)


# The first three were chosen by leaving one session out within sessions 1-3 of BNCI2014_004.
RECIPES = {
    "filter-bank": Recipe(
        "log power in seven bands of 8-30 Hz",
        _filter_bank(8, 10, 12, 14, 18, 22, 26, 30),
        regularisation=30,
    ),
    "faded": Recipe(
        "log power in seven bands of 8-30 Hz, with a trial's start weighed most",
        _filter_bank(8, 10, 12, 14, 18, 22, 26, 30),
        regularisation=30,
        fade=0.5,
    ),
    "bipolar": Recipe(
        "log power in four bands of 8-30 Hz, at each channel and between neighbours",
        _filter_bank(8, 12, 16, 22, 30),
        regularisation=30,
        bipolar=True,
        fade=0.5,
    ),
    "plain": Recipe(
        "log power in 3 Hz bands of 8-29 Hz, and Aligner's defaults",
        Settings(bands=bands_between(*range(8, 30, 3)), shrinkage=1),
        sets_aligner=False,
    ),
    "baseline-study": Recipe(
        "linear theta, alpha and beta power and variance",
        Settings(bands=bands_between(4, 8, 13, 30), segment_s=2),
        linear_power=True,
    ),
}


@dataclass(frozen=True, eq=False)
class Trials:
    """One session's trials as an aligner takes them."""

    features: Floats
    covariances: Floats
    labels: Labels
    seconds: float
    """The signal in each trial."""

    def rows(self, alignment: Alignment) -> Floats:
        """What that alignment works on."""
        return self.covariances if alignment == "riemann" else self.features


def measure_trials(session: TrialSession, recipe: Recipe) -> Trials:
    """The engine's Welch estimate of each trial."""
    epochs = session.stacked(recipe.settings.segment_s)
    epochs -= epochs.mean(axis=2, keepdims=True)
    epochs *= np.sqrt(np.linspace(1 + recipe.fade, 1 - recipe.fade, epochs.shape[2]))
    features, covariances = epoch_spectra(epochs, session.rate_hz, recipe.settings)
    if recipe.bipolar and len(session.channels) > 2:
        differences = epochs - np.roll(epochs, -1, axis=1)
        bipolar_db, _ = epoch_spectra(differences, session.rate_hz, recipe.settings)
        features = np.hstack([features, bipolar_db])
    if recipe.linear_power:
        features = np.hstack([10 ** (features / 10), epochs.var(axis=2)])
    return Trials(features, covariances, session.labels, epochs.shape[2] / session.rate_hz)


def new_aligner(
    calibration: Floats, alignment: Alignment, recipe: Recipe, trials: Trials
) -> Aligner:
    """An aligner for the rows of one session."""
    if not recipe.sets_aligner:
        return Aligner(calibration, alignment)
    # At the diagonal, which suits `ema`, `whiten` would only repeat `zscore`.
    shrinkage = recipe.settings.shrinkage if alignment == "ema" else None
    adaptation_s = recipe.settings.adaptation_s
    aligner = Aligner(calibration, alignment, adaptation_s=adaptation_s, shrinkage=shrinkage)
    aligner.row_s = trials.seconds
    return aligner


def align_sessions(
    sessions: Sequence[Trials], calibration: Floats, alignment: Alignment, recipe: Recipe
) -> list[Floats]:
    """Each session as a new day: from the calibration, and then from its own earlier trials."""
    aligned = []
    for trials in sessions:
        aligner = new_aligner(calibration, alignment, recipe, trials)
        rows = np.array([aligner.update(row) for row in trials.rows(alignment)])
        # A dead channel gives only rounding errors, which the decoder's scaler would blow up.
        aligned.append(rows if alignment == "none" else rows.round(6))
    return aligned


def train_decoder(rows: Floats, labels: Labels, recipe: Recipe) -> Any:
    """A fitted scikit-learn pipeline, in which every class counts the same."""
    check_classes(labels)
    if rows.shape[1] > MAX_DECODER_INPUTS:
        raise LimitError(
            f"A decoder takes at most {MAX_DECODER_INPUTS:,} inputs, but these channels and bands "
            f"give {rows.shape[1]:,}. Choose fewer with --channels."
        )
    classes, counts = np.unique(labels, return_counts=True)
    if recipe.classifier == "lda":
        priors = np.full(len(classes), 1 / len(classes))
        classifier = LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto", priors=priors)
    else:
        # Lighter trials make a heavier penalty, whose own parameter scikit-learn has renamed.
        weights = counts.mean() / counts / recipe.regularisation
        by_class = dict(zip(classes, weights, strict=True))
        classifier = LogisticRegression(class_weight=by_class, max_iter=1000)
    return make_pipeline(StandardScaler(), classifier).fit(rows, labels)


def check_classes(labels: Labels) -> None:
    """Refuse labels from which no decoder can be trained."""
    classes, counts = np.unique(labels, return_counts=True)
    if not 2 <= len(classes) <= MAX_CLASSES or counts.min() < 2:
        found = ", ".join(f"{name} ({n})" for name, n in zip(classes[:25], counts, strict=False))
        raise InvalidInputError(
            f"Expected 2 to {MAX_CLASSES} classes of at least two trials each, but got {found}. "
            "Choose the classes with --labels."
        )


def check_same_classes(train: Labels, test: Labels) -> None:
    """Refuse test trials that no decoder could get right."""
    if unseen := np.setdiff1d(test, train).tolist():
        raise InvalidInputError(
            f"The test trials have the labels {', '.join(unseen[:20])}, which no training "
            "session has. Choose the classes with --labels."
        )
