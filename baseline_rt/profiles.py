"""Headset profiles: one TOML file each, from the package and from the user's config folder."""

import os
import re
import tomllib
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Literal, Self

from platformdirs import user_config_path
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from baseline_rt.errors import InvalidInputError, NotFoundError
from baseline_rt.settings import MAX_CHANNELS, MAX_RATE_HZ, MIN_RATE_HZ, Name, describe_faults

GENERIC_DEVICES = ("lsl", "simulator", "push")


class Counter(BaseModel):
    """How a headset numbers its packets, which tells how many were lost."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    modulus: int = Field(ge=2, description="The value at which it returns to zero.")
    step: int = Field(default=1, ge=1, description="How much it rises from packet to packet.")
    samples: int = Field(default=1, ge=1, description="Samples in a packet.")


class Profile(BaseModel):
    """One model of headset. Its `id` is its file's name."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    id: str
    title: str
    maker: str = ""
    aliases: tuple[str, ...] = ()
    driver: Literal["brainflow", "cortex", "lsl"]
    channels: tuple[Name, ...] = Field(min_length=1, max_length=MAX_CHANNELS)
    rate_hz: float = Field(ge=MIN_RATE_HZ, le=MAX_RATE_HZ)
    rails_uv: tuple[float, float] | None = None
    hint: str = Field(default="", description="What to check when no signal comes.")
    name_prefixes: tuple[str, ...] = Field(
        default=(), description="How its Bluetooth name or Cortex id begins."
    )
    board_id: int | None = Field(default=None, description="BrainFlow's number for it.")
    connection: Literal["none", "serial", "dongle", "bluetooth", "named"] = Field(
        default="none",
        description="What BrainFlow takes as its address: nothing; a serial port; the serial port "
        "of a dongle that pairs with any board; a Bluetooth address or name; or a serial number.",
    )
    usb_ids: tuple[str, ...] = Field(default=(), description="Its dongle's vendor:product, in hex.")
    greeting: str = Field(default="", description="Text that it answers on its serial port.")
    commands: tuple[str, ...] = Field(default=(), description="Sent to a board before it starts.")
    playback_file: Path | None = Field(
        default=None, exclude=True, description="A BrainFlow file to play instead of connecting."
    )
    counter: Counter | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.driver == "brainflow" and self.board_id is None:
            raise ValueError("the driver 'brainflow' needs a board_id")
        if self.rails_uv and self.rails_uv[0] >= self.rails_uv[1]:
            raise ValueError(f"rails_uv must be [low, high], but is {list(self.rails_uv)}")
        return self


def plain(name: str) -> str:
    """A name without its letter case and separators, for comparing."""
    return re.sub(r"[\W_]", "", name.casefold())


def user_profile_folder() -> Path:
    """Where users keep profiles of their own."""
    config = os.environ.get("BASELINE_RT_CONFIG_DIR") or user_config_path("baseline-rt", False)
    return Path(config) / "devices"


def profiles(on_fault: Callable[[str], None] | None = None) -> dict[str, Profile]:
    """Every valid profile by its id. A user's file replaces the packaged one of the same name."""
    found = dict(packaged_profiles())
    for file in _user_files():
        try:
            found[file.stem] = _read(file)
        except InvalidInputError as error:
            if on_fault:
                on_fault(str(error))
    return found


def find_profile(name: str) -> Profile:
    """The profile of that id or alias, with or without its maker, however it is spelled."""
    wanted = plain(name)
    for file in _user_files():
        if plain(file.stem) == wanted:
            return _read(file)  # If it is faulty, that must be said.
    known = profiles()
    for profile in known.values():
        names = (profile.id, *profile.aliases)
        if any(wanted in (plain(each), plain(profile.maker + each)) for each in names):
            return profile
    raise NotFoundError(
        f"Unknown device {name!r}. Choose one of {', '.join([*known, *GENERIC_DEVICES])}."
    )


def _user_files() -> list[Path]:
    return sorted(user_profile_folder().glob("*.toml"))


@cache
def packaged_profiles() -> dict[str, Profile]:
    """Those that come with the package, whatever the user has replaced."""
    found = [_read(f) for f in files("baseline_rt.headsets").iterdir() if f.name.endswith(".toml")]
    return {profile.id: profile for profile in sorted(found, key=lambda profile: profile.id)}


def _read(file: Traversable) -> Profile:
    name = file.name.removesuffix(".toml")
    try:
        fields = tomllib.loads(file.read_text(encoding="utf-8-sig"))
        return Profile.model_validate({"title": name, **fields, "id": name})
    except (ValueError, OSError) as error:
        fault = describe_faults(error) if isinstance(error, ValidationError) else error
        raise InvalidInputError(f"The profile {file.name} is not valid: {fault}.") from None
