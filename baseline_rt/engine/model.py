"""The fitted constants. `scripts/fit_model.py` writes them to `model.json`."""

from functools import cache
from importlib.resources import files

import msgspec


class DriftModel(msgspec.Struct, frozen=True):
    """How the noise floors of delta, theta, beta, gamma and hiss wander in steady recordings."""

    level_sd_db: list[float]
    """Each level's usual departure from the calibration's."""
    calibration_wander_db: list[float]
    """Its usual standard deviation within a calibration."""
    within_channel: list[list[float]]
    """Covariance of the standardised levels of one channel."""
    between_channels: list[list[float]]
    """The same, between two channels."""
    correlation_sd: float
    channel_limit: float
    whole_limit: float
    shape_limit: float
    """The misfit to a pure gain beyond which a rise is called noise."""


class Model(msgspec.Struct, frozen=True):
    """Everything that was learned from recordings rather than chosen."""

    detectors: list[list[float]]
    """Weights on a channel's evidence, a row for each detector of damage."""
    band_detectors: list[list[float]]
    """The same, for damage to each classic band."""
    excursion_limit: float
    """Squared distance for each feature, beyond which a window is an excursion."""
    drift: DriftModel


@cache
def shipped_model() -> Model:
    """The model that engines use unless an evaluation gives them another."""
    text = files(__package__).joinpath("model.json").read_bytes()
    return msgspec.json.decode(text, type=Model)
