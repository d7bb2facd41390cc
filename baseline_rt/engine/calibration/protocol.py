"""Calibration protocols: the TOML files in `baseline_rt.protocols`."""

from functools import cache
from importlib.resources import files
from numbers import Real

import msgspec

from baseline_rt.errors import InvalidInputError
from baseline_rt.settings import MAX_CALIBRATION_S, MIN_CALIBRATION_S


class Step(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One instruction to the wearer. With no `condition`, it is learned as the stream's own."""

    prompt: str
    seconds: float
    condition: str | None = None
    learns: bool = True


class Protocol(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Steps in order. Each one that learns gives a baseline."""

    title: str
    steps: list[Step]
    name: str = ""

    @property
    def seconds(self) -> float:
        return sum(step.seconds for step in self.steps)


@cache
def protocols() -> dict[str, Protocol]:
    """Every protocol by name, the shortest first."""
    found = [
        msgspec.structs.replace(
            msgspec.toml.decode(file.read_bytes(), type=Protocol),
            name=file.name.removesuffix(".toml"),
        )
        for file in files("baseline_rt.protocols").iterdir()
        if file.name.endswith(".toml")
    ]
    return {protocol.name: protocol for protocol in sorted(found, key=lambda p: p.seconds)}


def choose_protocol(seconds: float | None, name: str | None) -> Protocol:
    """The named protocol, or the standard one at any length."""
    if seconds is None:
        name = "standard" if name is None else name
        if (chosen := protocols().get(str(name).casefold().replace("-", "_"))) is None:
            raise InvalidInputError(
                f"Expected one of the protocols {', '.join(protocols())}, but got {name!r:.80}."
            )
        return chosen
    if name is not None:
        raise InvalidInputError("Give either seconds or a protocol, not both.")
    if not isinstance(seconds, Real) or not MIN_CALIBRATION_S <= seconds <= MAX_CALIBRATION_S:
        raise InvalidInputError(
            f"Expected a calibration of {MIN_CALIBRATION_S:g} to {MAX_CALIBRATION_S:g} seconds, "
            f"but got {seconds!r}."
        )
    prompt = protocols()["standard"].steps[0].prompt
    return Protocol(f"{seconds:g} seconds", [Step(prompt, float(seconds))], "timed")
