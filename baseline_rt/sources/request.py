"""What a client may say about a stream's source. Nothing in it can name a file."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from baseline_rt.settings import MAX_CHANNELS, MAX_RATE_HZ, MIN_RATE_HZ, Name

MAX_SPEED = 1000.0
Address = Annotated[str, Field(min_length=1, max_length=256)]


class SourceRequest(BaseModel):
    """Where the samples come from."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    device: Name = Field(description="A headset profile, `lsl`, `simulator` or `push`.")
    address: Address | None = Field(
        default=None,
        description="Which unit: a serial port, a Bluetooth address or name, an Emotiv headset's "
        "id, or an LSL outlet's name or source id. Needed when several are in reach.",
    )
    via: Literal["lsl", "simulator"] | None = Field(
        default=None, description="Take a profile's signal from here instead of from its driver."
    )
    channels: tuple[Name, ...] | None = Field(
        default=None,
        min_length=1,
        max_length=MAX_CHANNELS,
        description="The channels to keep; for a source that has no names, its columns' names.",
    )
    rename: dict[Name, Name] = Field(
        default={}, max_length=MAX_CHANNELS, description="New names, by the source's own."
    )
    rate_hz: float | None = Field(
        default=None,
        ge=MIN_RATE_HZ,
        le=MAX_RATE_HZ,
        description="For `push`, `simulator`, and an LSL outlet that declares no rate.",
    )
    rails_uv: tuple[float, float] | None = Field(
        default=None, description="The amplifier's limits, if they are not the profile's."
    )
    markers: Address | None = Field(
        default=None, description="The name or source id of an LSL outlet of markers."
    )
    seed: int = Field(default=0, ge=0, lt=2**63, description="The simulator's seed.")
    speed: float = Field(
        default=1.0, ge=1, le=MAX_SPEED, description="The simulator's pace; 1 is real time."
    )

    @model_validator(mode="after")
    def _check_rails(self) -> Self:
        if self.rails_uv and self.rails_uv[0] >= self.rails_uv[1]:
            raise ValueError(f"rails_uv must be [low, high], but is {list(self.rails_uv)}")
        return self
