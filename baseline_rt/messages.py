"""Every message, defined once for Python, the WebSocket and the published schema."""

from enum import StrEnum
from typing import Any, ClassVar, Self, TypeAlias, TypeGuard

import msgspec


class Code(StrEnum):
    """An enumeration that lets through a code which a later version has added."""

    @classmethod
    def _missing_(cls, value: object) -> Self:
        unknown = str.__new__(cls, value)
        unknown._name_, unknown._value_ = "UNKNOWN", str(value)
        return unknown


class ReasonCode(Code):
    """Why a frame is less than fully reliable."""

    FLAT = "flat"
    RAILED = "railed"
    MISSING = "missing"
    BLINK = "blink"
    MUSCLE = "muscle"
    MOTION = "motion"
    POP = "pop"
    MAINS = "mains"
    POOR_CONTACT = "poor_contact"
    NO_CONTACT = "no_contact"
    UNSETTLED = "unsettled"
    BRIDGED = "bridged"
    WRONG_RATE = "wrong_rate"


class DriftCause(Code):
    """The likely cause of a lasting change."""

    ELECTRODE_LEVEL = "electrode_level"
    ELECTRODE_NOISE = "electrode_noise"
    BRIDGED = "bridged"
    MAINS = "mains"
    REFIT = "refit"
    NO_CONTACT = "no_contact"
    HEADSET_OFF = "headset_off"


class DriftState(Code):
    """Whether an alert begins or ends."""

    RAISED = "raised"
    CLEARED = "cleared"


class CalibrationState(Code):
    """Where a calibration stands."""

    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"


class SourceState(Code):
    """Where a stream's source stands. The last three are final."""

    CONNECTING = "connecting"
    STREAMING = "streaming"
    STALLED = "stalled"
    RECONNECTING = "reconnecting"
    ENDED = "ended"
    FAILED = "failed"
    STOPPED = "stopped"


class BaseMessage(msgspec.Struct, kw_only=True, tag_field="type", gc=False):
    """`t` is the sample count over the rate, lost samples included; `timestamp` is Unix time."""

    type: ClassVar[str]
    t: float
    stream: str | None = None
    timestamp: float | None = None


class Event(BaseMessage, kw_only=True):
    """A message that a client can ask for again. The service fills in the wearer and the order."""

    person: str | None = None
    cursor: int | None = None


class Config(BaseMessage, kw_only=True, tag="config"):
    """How to read the frames that carry this `revision`."""

    type: ClassVar[str] = "config"
    revision: int
    version: str
    start_time: float | None
    channels: list[str]
    rate_hz: float
    settings: dict[str, Any]
    condition: str
    baseline_id: str | None
    baseline_kind: str | None
    feature_names: list[str]
    aligned_names: list[str]
    person: str | None = None


class Reason(msgspec.Struct, frozen=True, gc=False):
    """One thing that is wrong, and where."""

    code: ReasonCode
    channels: list[str]


class Frame(BaseMessage, kw_only=True, tag="frame"):
    """One window's features, and how far to trust them. `t` is the window's end."""

    type: ClassVar[str] = "frame"
    seq: int
    revision: int
    features: list[float]
    aligned: list[float] | None
    zscores: list[float] | None
    relative: list[float] | None
    distance: float | None
    excursion: bool | None
    reliability: float
    feature_reliability: list[float]
    quality: list[float]
    usable: bool
    reasons: list[Reason]
    bad_channels: list[str] = []
    repaired: float = 0.0


class Drift(Event, kw_only=True, tag="drift"):
    """A lasting change in the signal. The message that clears it has the same `id`."""

    type: ClassVar[str] = "drift"
    id: int
    state: DriftState
    cause: DriftCause
    channels: list[str]
    size_db: float
    compensated: bool
    advice: str


class Shift(Event, kw_only=True, tag="shift"):
    """A lasting change in the wearer, not the headset. The one that clears it has the same `id`."""

    type: ClassVar[str] = "shift"
    id: int
    state: DriftState
    bands: list[str]
    channels: list[str]
    size_db: list[float]


class Feedback(BaseMessage, kw_only=True, tag="feedback"):
    """The chosen metric with little delay, for neurofeedback. It is `held` during an artifact."""

    type: ClassVar[str] = "feedback"
    power_db: float
    value: float
    threshold: float
    reward: bool
    held: bool


class Calibration(Event, kw_only=True, tag="calibration"):
    """Progress from 0 to 1, then the outcome. `channels` are those that hold it up."""

    type: ClassVar[str] = "calibration"
    state: CalibrationState
    progress: float
    prompt: str
    protocol: str
    step: int
    n_steps: int
    condition: str
    reason: str | None = None
    channels: list[str] = []
    baseline_ids: list[str] = []


class Verdict(msgspec.Struct, frozen=True, gc=False):
    """Whether one earlier baseline is near enough to today's, and why."""

    baseline_id: str
    kept: bool
    distance: float
    reason: str


class Screening(BaseMessage, kw_only=True, tag="screening"):
    """Which of a person's earlier baselines resemble the one just learned."""

    type: ClassVar[str] = "screening"
    baseline_id: str
    verdicts: list[Verdict]
    pooled_id: str | None = None


class Status(BaseMessage, kw_only=True, tag="status"):
    """The source's state, sent on a change and every second while no frames flow."""

    type: ClassVar[str] = "status"
    state: SourceState
    advice: str | None = None
    nominal_rate_hz: float | None = None
    measured_rate_hz: float | None = None
    reconnects: int = 0
    cursor: int | None = None


class Gap(BaseMessage, kw_only=True, tag="gap"):
    """Samples that were lost, starting at `t`."""

    type: ClassVar[str] = "gap"
    n_lost: int
    seconds: float


class Dropped(BaseMessage, kw_only=True, tag="dropped"):
    """Messages that this client missed because it read too slowly."""

    type: ClassVar[str] = "dropped"
    count: int


class Marker(Event, kw_only=True, tag="marker"):
    """An event at its onset, which may lie before frames that have already come."""

    type: ClassVar[str] = "marker"
    label: str


class Epoch(BaseMessage, kw_only=True, tag="epoch"):
    """The filtered signal round a marker, laid out as in `Samples`. `t` is the marker's."""

    type: ClassVar[str] = "epoch"
    label: str
    start_s: float
    n_channels: int
    values: list[float | None]
    n_lost: int
    quality: list[float]
    reliability: float
    reasons: list[Reason]
    cursor: int | None = None


class Samples(BaseMessage, kw_only=True, tag="samples"):
    """The unfiltered waveform in µV, flat, sample by sample, ending at `t`. A lost one is null."""

    type: ClassVar[str] = "samples"
    n_channels: int
    values: list[float | None]


Message: TypeAlias = (
    Config
    | Frame
    | Drift
    | Shift
    | Feedback
    | Calibration
    | Screening
    | Status
    | Gap
    | Dropped
    | Marker
    | Epoch
    | Samples
)
LoggedEvent: TypeAlias = Drift | Shift | Calibration | Marker


def is_event(message: Message) -> TypeGuard[LoggedEvent]:
    """Whether a message is an alert, a shift, a marker or a calibration's outcome."""
    if isinstance(message, Calibration):
        return message.state is not CalibrationState.RUNNING
    return isinstance(message, Event)
