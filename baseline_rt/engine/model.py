"""The fitted constants. `scripts/fit_model.py` writes them to `model.json` and `detector.json`."""

from functools import cache
from importlib.resources import files

import msgspec


class Layer(msgspec.Struct, frozen=True, eq=False):
    """One layer of a network."""

    weights: list[list[float]]
    """A row for each input."""
    biases: list[float]


class DetectorModel(msgspec.Struct, frozen=True):
    """The networks that tell a headset's changes from a wearer's."""

    channel: tuple[Layer, ...]
    """Scores a channel as sound, changed in gain, or noisy."""
    headset: tuple[Layer, ...]
    """Gives the log odds that the whole headset sits differently."""


class Model(msgspec.Struct, frozen=True):
    """Everything that was learned from recordings rather than chosen."""

    detectors: list[list[float]]
    """Weights on a channel's evidence, a row for each detector of damage."""
    band_detectors: list[list[float]]
    """The same, for damage to each classic band."""
    repair_detectors: list[list[float]]
    """Weights on what repair left out of a channel, for detectors of more than a blink."""
    excursion_limit: float
    """Squared distance for each feature, beyond which a window is an excursion."""
    drift: DetectorModel


@cache
def shipped_model() -> Model:
    """The model that engines use unless an evaluation gives them another."""
    scores, drift = (
        msgspec.json.decode(files(__package__).joinpath(name).read_bytes())
        for name in ("model.json", "detector.json")
    )
    return msgspec.convert({**scores, "drift": drift}, Model)
