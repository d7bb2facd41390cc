"""The fitted constants. `scripts/fit_model.py` writes them to `model.json`."""

from functools import cache
from importlib.resources import files

import msgspec


class Model(msgspec.Struct, frozen=True):
    """Everything that was learned from recordings rather than chosen."""

    detectors: list[list[float]]
    """Weights on a channel's evidence, a row for each detector of damage."""
    band_detectors: list[list[float]]
    """The same, for damage to each classic band."""
    excursion_limit: float
    """Squared distance for each feature, beyond which a window is an excursion."""


@cache
def shipped_model() -> Model:
    """The model that engines use unless an evaluation gives them another."""
    text = files(__package__).joinpath("model.json").read_bytes()
    return msgspec.json.decode(text, type=Model)
