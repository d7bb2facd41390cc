"""Checks on what callers hand to the engine."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from baseline_rt.errors import InvalidInputError, SettingsError
from baseline_rt.settings import Settings

_DEFAULT_SETTINGS = Settings()
_MAX_CONDITION_LENGTH = 64
# Over thirty years at the highest rate, and still exact as a float.
MAX_LOST = 10**12


def as_numbers(values: ArrayLike, what: str) -> NDArray[Any]:
    """An array of real numbers, without a copy where there already is one."""
    try:
        array = np.asarray(values)
        if array.dtype.kind == "c":
            raise TypeError("they are complex")
        return array if array.dtype.kind in "fiu" else array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InvalidInputError(f"Expected {what} of real numbers, but {error}.") from None


def as_samples(samples: ArrayLike, n_channels: int) -> NDArray[Any]:
    """Samples `(n, n_channels)`. A flat array is one sample, or all those of a lone channel."""
    # Nearly every chunk is right as it comes, and this runs for each of them.
    if (
        type(samples) is np.ndarray
        and samples.ndim == 2
        and samples.shape[1] == n_channels
        and samples.dtype.kind == "f"
    ):
        return samples
    array = as_numbers(samples, "samples")
    if array.ndim == 1 and (n_channels == 1 or len(array) in (0, n_channels)):
        array = array.reshape(-1, n_channels)
    if array.ndim != 2 or array.shape[1] != n_channels:
        transposed = array.ndim == 2 and len(array) == n_channels
        raise InvalidInputError(
            f"Expected samples of shape (n, {n_channels}), one row a sample, but got "
            f"{array.shape}. "
            + ("Transpose them." if transposed else "Give each channel a column.")
        )
    return array


def as_unix_time(timestamp: object) -> float:
    """A finite timestamp."""
    # The test for a float spares most calls the slow one for any real number.
    if not isinstance(timestamp, float | Real) or not math.isfinite(timestamp):
        raise InvalidInputError(f"Expected one Unix time in seconds, but got {timestamp!r:.80}.")
    return float(timestamp)


def as_lost_count(n_lost: object) -> int:
    """A whole number of samples."""
    if not isinstance(n_lost, Integral) or not 0 <= int(n_lost) <= MAX_LOST:
        raise InvalidInputError(
            f"Expected a whole number of lost samples from 0 to {MAX_LOST}, but got {n_lost!r}."
        )
    return int(n_lost)


def as_label(label: object) -> str:
    """A marker's label, which messages and recordings hold as UTF-8."""
    text = str(label)
    try:
        text.encode()
    except UnicodeEncodeError:
        raise InvalidInputError(f"Expected a label of valid text, but got {text!a:.80}.") from None
    return text


def as_condition(condition: object) -> str:
    """A condition's name, so that `Eyes closed` and `eyes_closed` are the same one."""
    if not isinstance(condition, str) or not 0 < len(condition.strip()) <= _MAX_CONDITION_LENGTH:
        raise InvalidInputError(
            f"Expected a condition of 1 to {_MAX_CONDITION_LENGTH} characters, such as "
            f"'eyes_closed', but got {condition!r:.80}."
        )
    return "_".join(condition.casefold().replace("-", " ").split())


def as_settings(settings: object) -> Settings:
    """The defaults in place of None."""
    if settings is not None and not isinstance(settings, Settings):
        raise SettingsError(
            f"Expected a Settings object, but got {settings!r:.80}. "
            "Single settings go in as keywords, such as alignment='zscore'."
        )
    return settings or _DEFAULT_SETTINGS


def as_contact(quality: ArrayLike, n_channels: int) -> NDArray[Any]:
    """One contact quality for each channel."""
    values = as_numbers(quality, "contact qualities")
    if values.shape != (n_channels,):
        raise InvalidInputError(
            f"Expected a contact quality for each of {n_channels} channels, "
            f"but got the shape {values.shape}."
        )
    return values


def as_rails(rails_uv: tuple[float, float] | None) -> tuple[float, float] | None:
    """An amplifier's lowest and highest value, or None if they are not known."""
    if rails_uv is None:
        return None
    rails = as_numbers(rails_uv, "rails")
    if rails.shape != (2,) or not -math.inf < rails[0] < rails[1] < math.inf:
        raise InvalidInputError(f"Expected rails as (lowest, highest) µV, but got {rails_uv!r}.")
    return float(rails[0]), float(rails[1])
