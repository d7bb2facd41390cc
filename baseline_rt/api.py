"""The bodies of the HTTP API, shared by the service and the clients.

Requests are validated by pydantic; replies are msgspec structs."""

import struct
from typing import Annotated, Any, Literal, Self, TypeAlias

import msgspec
from pydantic import BaseModel, ConfigDict, Field, model_validator

from baseline_rt.messages import Calibration, Drift, SourceState
from baseline_rt.settings import (
    MAX_CALIBRATION_S,
    MAX_CHANNELS,
    MAX_RATE_HZ,
    MIN_CALIBRATION_S,
    MIN_RATE_HZ,
    Alignment,
    Name,
    Settings,
)

MAX_SPEED = 1000.0
Address = Annotated[str, Field(min_length=1, max_length=256)]


class SourceRequest(BaseModel):
    """Where the samples come from. Nothing in it can name a file."""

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


DEFAULT_TOKEN_LIFE_S, MAX_TOKEN_LIFE_S = 90 * 86_400.0, 3660 * 86_400.0
INDEXED_HEADER = struct.Struct("<Qd")
"""Begins an indexed sender's message: its first sample's index and Unix time."""
STREAM_ID_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$"
PersonName: TypeAlias = Annotated[str, Field(min_length=1, description="Who wears the headset.")]


class Body(BaseModel):
    """A request's body, which refuses unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class OscTarget(Body):
    """Where OSC messages go. A host other than this machine needs `--allow-osc-host`."""

    host: str = Field(default="127.0.0.1", min_length=1, max_length=253)
    port: int = Field(ge=1, le=65_535)


class Outputs(Body):
    """Where features, reliability and alerts go besides the WebSocket."""

    lsl: bool = Field(default=False, description="Needs `--allow-lsl-output`.")
    osc: OscTarget | None = None


class StreamRequest(SourceRequest):
    """A stream to open. Only `device` is required."""

    person: PersonName | None = None
    baseline: Name | None = Field(
        default=None, description="A stored baseline's id; left out, the person's latest."
    )
    condition: Name | None = Field(
        default=None, description="Left out, the named baseline's, or else `eyes_open`."
    )
    settings: Settings = Settings()
    persistent: bool = Field(default=False, description="Open it again after a restart.")
    record: bool = Field(default=False, description="Keep the raw signal in the data folder.")
    outputs: Outputs = Outputs()


class StreamChange(Body):
    """What to change in a running stream. A key that is left out stays as it is."""

    person: PersonName | None = None
    baseline: Name | None = Field(default=None, description="Null takes the person's latest.")
    condition: Name | None = None
    alignment: Alignment | None = None
    frozen: bool | None = None
    settings: dict[str, Any] = Field(
        default={}, description="Any settings but those that decide what the features mean."
    )
    persistent: bool | None = None
    record: Literal[False] | None = Field(default=None, description="False ends the recording.")

    def setting_changes(self) -> dict[str, Any]:
        """`settings`, and the two that may also stand beside it."""
        return self.settings | self.model_dump(include={"alignment", "frozen"}, exclude_none=True)


class CalibrationRequest(Body):
    """A length or a protocol; with neither, the standard protocol."""

    seconds: float | None = Field(default=None, ge=MIN_CALIBRATION_S, le=MAX_CALIBRATION_S)
    protocol: Name | None = None
    pool_history: bool | None = Field(
        default=None, description="Whether a short one is pooled with the person's similar ones."
    )

    @model_validator(mode="after")
    def _check_choice(self) -> Self:
        if self.seconds is not None and self.protocol is not None:
            raise ValueError("give either seconds or protocol, not both")
        return self


class MarkerRequest(Body):
    """An event to put on the signal's clock."""

    label: str = Field(min_length=1, max_length=256)
    timestamp: float | None = Field(
        default=None, ge=0, description="Its onset in Unix seconds; left out, now."
    )
    sample: int | None = Field(
        default=None, ge=0, lt=2**53, description="Or its onset as an indexed sender counts."
    )

    @model_validator(mode="after")
    def _check_choice(self) -> Self:
        if self.timestamp is not None and self.sample is not None:
            raise ValueError("give either timestamp or sample, not both")
        return self


class TokenRequest(Body):
    """A token to issue."""

    expires_in_s: float = Field(default=DEFAULT_TOKEN_LIFE_S, gt=0, le=MAX_TOKEN_LIFE_S)


class Imported(msgspec.Struct):
    """How much an import added. What was there already is not counted."""

    n_baselines: int
    n_streams: int
    n_recordings: int


class Ack(msgspec.Struct, tag="ack"):
    """To an indexed sender: `next` has not been received, and all before `safe` is kept."""

    next: int
    safe: int
    session: str


class ErrorReply(msgspec.Struct):
    """Why a request was refused. `detail` says what was expected, what came and what to do."""

    code: str
    detail: str


class RecordingInfo(msgspec.Struct):
    """A stream's recording. `file` lies in the data folder; `failure` says why it has stopped."""

    file: str
    failure: str | None


class FeedbackSummary(msgspec.Struct, frozen=True, gc=False):
    """One run of feedback, with one setting. The last two leave out what was held."""

    metric: str
    channels: list[str]
    direction: str
    seconds: float
    held_share: float
    mean_power_db: float | None
    reward_share: float | None


class StreamInfo(msgspec.Struct, kw_only=True):
    """A stream's state. `channels` and `rate_hz` are null until its source has told them."""

    id: str
    device: str
    address: str | None
    person: str | None
    wearer_session: str
    """Changes with the wearer, and each time that the stream is opened or comes back."""
    state: SourceState
    advice: str | None
    channels: list[str] | None
    rate_hz: float | None
    measured_rate_hz: float | None
    reconnects: int
    t: float
    settings: dict[str, Any]
    condition: str
    baseline_id: str | None
    baseline_kind: str | None
    calibration: Calibration | None
    alerts: list[Drift]
    reliability: float | None
    usable: bool
    usable_share: float | None
    """Of this wearer's frames in this condition, since the stream or the service started."""
    feedback: FeedbackSummary | None
    """Of the run of feedback that is under way, or else of their latest."""
    clients: int
    persistent: bool
    recording: RecordingInfo | None
    outputs: dict[str, Any]
    faults: list[dict[str, Any]] | None
    """Those that are switched on; null unless the source is the simulator."""


class ServiceStatus(msgspec.Struct, kw_only=True):
    """The service's health. It is `degraded` while there are `problems`."""

    status: Literal["ok", "degraded"]
    version: str
    uptime_s: float
    max_streams: int
    caller: str | None
    """The person whose token asked; null for the owner."""
    problems: list[str]
    streams: list[StreamInfo]


class StepInfo(msgspec.Struct):
    """One step of a calibration. With no `condition`, the stream's own or none is learned."""

    prompt: str
    seconds: float
    condition: str | None


class ProtocolInfo(msgspec.Struct):
    """A way to calibrate."""

    name: str
    title: str
    seconds: float
    steps: list[StepInfo]


class BaselineCloud(msgspec.Struct, kw_only=True):
    """The clean windows of the baseline in force, as its frames would have shown them."""

    id: str
    kind: str
    condition: str
    created_at: float | None
    zscores: list[list[float]]
    aligned: list[list[float]]
