"""Drops the earlier recordings that are provably farther from today's than another is.

The method is Shen's "Confidence-Calibrated Source Screening".
"""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike

from baseline_rt.arrays import Floats
from baseline_rt.errors import InvalidInputError, LimitError
from baseline_rt.screening.resampling import (
    N_REPLICATES,
    discrepancy,
    resample_summary,
    simultaneous_margins,
)

MAX_SOURCES = 2_000
MAX_CHANNELS = 256
MAX_DRAWS = 50_000_000  # Trials of one recording, times replicates.
MIN_REPLICATES, MAX_REPLICATES = 99, 9_999


@dataclass(frozen=True)
class SourceBounds:
    """The evidence on one source. All bounds hold together at the result's confidence."""

    kept: bool
    discrepancy: float
    """The squared affine-invariant distance from the source's summary to the target's."""
    lower: float
    upper: float
    rival: str | None
    """The other source against which this one fares worst."""
    excess_lower: float | None
    """The lower bound of this discrepancy minus the rival's. Above zero, it excludes."""
    reason: str


@dataclass(frozen=True)
class ScreeningResult:
    """The sources that may be the nearest. One is always kept, however far it is."""

    kept: list[str]
    excluded: list[str]
    bounds: dict[str, SourceBounds]
    smallest_upper: float
    """A source whose `lower` passes this is excluded."""
    confidence: float


def screen(
    sources: Mapping[str, ArrayLike],
    target: ArrayLike,
    confidence: float = 0.95,
    seed: int = 0,
    *,
    n_replicates: int = N_REPLICATES,
    block: int = 1,
) -> ScreeningResult:
    """Keep every source that cannot be shown to lie farther from the target than another.

    Each recording is its trials' covariances `(n, c, c)`, or `(n, bands, c, c)`, whose bands'
    discrepancies add up. Screen before recentring, which erases the differences. If rows are
    overlapping windows, set `block` to a run of rows that is longer than the overlap.

    The nearest source is kept with probability `confidence`, as trials grow many.
    """
    _check_options(sources, confidence, seed, n_replicates, block)
    rng = np.random.default_rng(seed)
    target_trials = _as_trials(target, "the target", n_replicates, block)
    # One resample of the target serves all sources, since its error is common to them.
    target_summary = resample_summary(target_trials, rng, n_replicates, block)
    discrepancies = []
    for name, source in sources.items():
        trials = _as_trials(source, f"source {name!r}", n_replicates, block)
        if trials.shape[1:] != target_trials.shape[1:]:
            raise InvalidInputError(
                f"Source {name!r} has the shape {np.shape(source)}, but the target has "
                f"{np.shape(target)}. Give both the same channels and bands."
            )
        summary = resample_summary(trials, rng, n_replicates, block)
        discrepancies.append(discrepancy(summary, target_summary))
        if not np.isfinite(discrepancies[-1]).all():
            raise InvalidInputError(
                f"Expected covariances, but source {name!r} or the target holds matrices with "
                "negative eigenvalues."
            )
    return _judge(list(sources), discrepancies, confidence)


def _judge(names: list[str], discrepancies: list[Floats], confidence: float) -> ScreeningResult:
    observed = np.array([row[0] for row in discrepancies])
    # Either family of bounds can exclude, so each takes half of the risk.
    margins = simultaneous_margins(discrepancies, level=1 - (1 - confidence) / 2)
    lower = np.maximum(observed - margins.discrepancies, 0)
    upper = observed + margins.discrepancies
    excess_lower = observed[:, None] - observed - margins.differences
    np.fill_diagonal(excess_lower, -np.inf)

    bounds = {}
    for index, name in enumerate(names):
        rival = int(excess_lower[index].argmax())
        excess = float(excess_lower[index, rival])
        if excess > 0:
            kept, reason = False, f"farther than {names[rival]}, by at least {excess:.3g}"
        elif lower[index] > upper.min():
            kept = False
            reason = (
                f"at least {lower[index]:.3g} away, while {names[upper.argmin()]} is "
                f"at most {upper.min():.3g} away"
            )
        else:
            kept = True
            reason = "the nearest" if index == observed.argmin() else "not provably farther"
        has_rival = len(names) > 1
        bounds[name] = SourceBounds(
            kept=kept,
            discrepancy=float(observed[index]),
            lower=float(lower[index]),
            upper=float(upper[index]),
            rival=names[rival] if has_rival else None,
            excess_lower=excess if has_rival else None,
            reason=reason,
        )
    return ScreeningResult(
        kept=[name for name in names if bounds[name].kept],
        excluded=[name for name in names if not bounds[name].kept],
        bounds=bounds,
        smallest_upper=float(upper.min()),
        confidence=confidence,
    )


def _check_options(
    sources: object, confidence: object, seed: object, n_replicates: object, block: object
) -> None:
    if not isinstance(sources, Mapping) or not sources:
        raise InvalidInputError(
            f"Expected a mapping of at least one name to covariances, but got {sources!r:.60}."
        )
    if len(sources) > MAX_SOURCES:
        raise LimitError(
            f"Screening takes at most {MAX_SOURCES:,} sources, but got {len(sources):,}. "
            "Leave out the oldest."
        )
    if not isinstance(confidence, Real) or not 0 < float(confidence) < 1:
        raise InvalidInputError(
            f"Expected a confidence between 0 and 1, such as 0.95, but got {confidence!r}."
        )
    for name, value, least, most in (
        ("seed", seed, 0, 2**64),
        ("n_replicates", n_replicates, MIN_REPLICATES, MAX_REPLICATES),
        ("block", block, 1, MAX_DRAWS),
    ):
        if not isinstance(value, Integral) or not least <= int(value) <= most:
            raise InvalidInputError(
                f"Expected {name} to be a whole number from {least} to {most:,}, but got {value!r}."
            )


def _as_trials(covariances: ArrayLike, what: str, n_replicates: int, block: int) -> Floats:
    """Checked covariances `(n, n_bands, c, c)`."""
    try:
        trials = np.asarray(covariances).astype(np.float64, casting="same_kind", copy=False)
    except (TypeError, ValueError) as error:
        raise InvalidInputError(f"Expected real numbers for {what}: {error}.") from None
    if trials.ndim not in (3, 4) or trials.shape[-1] != trials.shape[-2] or 0 in trials.shape[1:]:
        raise InvalidInputError(
            f"Expected covariances (trials, channels, channels) for {what}, but got the shape "
            f"{trials.shape}."
        )
    if len(trials) < 2 * block:
        raise InvalidInputError(
            f"Resampling needs at least {2 * block} trials, but {what} has {len(trials)}."
        )
    if trials.shape[-1] > MAX_CHANNELS or len(trials) * n_replicates > MAX_DRAWS:
        raise LimitError(
            f"Screening takes at most {MAX_CHANNELS} channels and {MAX_DRAWS // n_replicates:,} "
            f"trials, but {what} has the shape {trials.shape}."
        )
    trials = trials if trials.ndim == 4 else trials[:, None]
    _check_values(trials, what)
    return trials


def _check_values(trials: Floats, what: str) -> None:
    with np.errstate(invalid="ignore"):
        asymmetry = np.abs(trials - trials.mT).max(axis=(-2, -1))
        power = np.einsum("nbii->nb", trials)
    for faulty, fault in (
        (~np.isfinite(asymmetry), "holds NaN or infinity"),
        (power <= 0, "has no power"),
        (asymmetry > 1e-3 * power, "is not symmetric"),
    ):
        if faulty.any():
            raise InvalidInputError(
                f"Expected covariances, but trial {faulty.any(axis=1).argmax()} of {what} {fault}. "
                "Leave it out."
            )
