"""Alignment as a scikit-learn transformer."""

from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from pyriemann.geometry.tangentspace import untangent_space
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from baseline_rt.arrays import Floats
from baseline_rt.engine.alignment.aligner import Aligner
from baseline_rt.engine.checks import as_numbers
from baseline_rt.errors import InvalidInputError
from baseline_rt.settings import Alignment


class AlignmentTransformer(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Aligns each row by the training rows and by the earlier rows of its own session.

    Rows are features `(n, n_features)`, or covariances `(n, c, c)` or `(n, n_bands, c, c)`, in the
    order of recording. Each call of `transform` is a new session, and leaves no trace.

    Args:
        alignment: As for `Aligner`. By default `ema` for features and `riemann` for covariances.
        adaptation_s: The time constant of tracking.
        shrinkage: As for `Aligner`, whose default None takes.
        seconds: The time from one row to the next, as for `Aligner.update`.
        output: For covariances, `vectors` gives tangent vectors, and `matrices` recentred
            covariances for pyRiemann's classifiers.
    """

    def __init__(
        self,
        alignment: Alignment | None = None,
        *,
        adaptation_s: float = 300.0,
        shrinkage: float | None = None,
        seconds: float | None = None,
        output: Literal["vectors", "matrices"] = "vectors",
    ) -> None:
        self.alignment = alignment
        self.adaptation_s = adaptation_s
        self.shrinkage = shrinkage
        self.seconds = seconds
        self.output = output

    def fit(self, X: ArrayLike, y: Any = None, groups: ArrayLike | None = None) -> Self:  # noqa: N803
        """Take the rows as the calibration. Labels are never used."""
        rows = as_numbers(X, "rows").astype(np.float64)
        alignment = self.alignment or ("riemann" if rows.ndim > 2 else "ema")
        outputs = ("vectors", "matrices") if alignment == "riemann" else ("vectors",)
        if self.output not in outputs:
            raise InvalidInputError(
                f"Alignment {alignment!r} gives {' or '.join(outputs)}, but the output asked for "
                f"is {self.output!r}."
            )
        self._new_aligner(rows, alignment)  # refuses bad rows and settings now
        self.calibration_, self.alignment_ = rows, alignment
        self.n_features_in_ = rows.shape[1]
        return self

    def fit_transform(self, X: ArrayLike, y: Any = None, groups: ArrayLike | None = None) -> Floats:  # noqa: N803
        """`fit`, then `transform`. `groups` names each row's session."""
        return self.fit(X).transform(X, groups)

    def transform(self, X: ArrayLike, groups: ArrayLike | None = None) -> Floats:  # noqa: N803
        """Align the rows in order. Each session in `groups` starts from the calibration."""
        check_is_fitted(self)
        rows = as_numbers(X, "rows")
        if rows.shape[1:] != self.calibration_.shape[1:] or not rows.size:
            raise InvalidInputError(
                f"Expected one or more rows of shape {self.calibration_.shape[1:]}, as in `fit`, "
                f"but got the shape {rows.shape}."
            )
        sessions = np.zeros(len(rows)) if groups is None else np.asarray(groups)
        if sessions.shape != (len(rows),):
            raise InvalidInputError(
                f"Expected a group for each of {len(rows)} rows, but got {sessions.shape}."
            )
        aligners = {name: self.aligner() for name in set(sessions.tolist())}
        pairs = zip(sessions.tolist(), rows, strict=True)
        aligned = np.array([aligners[name].update(row) for name, row in pairs])
        if self.output == "vectors":
            return aligned
        tangents = aligned.reshape(*rows.shape[:-2], -1)
        return np.asarray(untangent_space(tangents, np.eye(rows.shape[-1])))

    def aligner(self) -> Aligner:
        """A new session that takes rows one at a time, and gives the vectors of `transform`."""
        check_is_fitted(self)
        return self._new_aligner(self.calibration_, self.alignment_)

    def _new_aligner(self, rows: Floats, alignment: Alignment) -> Aligner:
        given: dict[str, Any] = {} if self.shrinkage is None else {"shrinkage": self.shrinkage}
        aligner = Aligner(rows, alignment, adaptation_s=self.adaptation_s, **given)
        if self.seconds is not None:
            aligner.row_s = self.seconds
        return aligner
