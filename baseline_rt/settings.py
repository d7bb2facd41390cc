"""The one settings object that Python, HTTP and the command line share."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Annotated, Any, Literal, Self, TypeAlias, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from baseline_rt.errors import SettingsError

Alignment: TypeAlias = Literal["none", "zscore", "whiten", "ema", "riemann"]
ALIGNMENTS: tuple[Alignment, ...] = get_args(Alignment)

Preset: TypeAlias = Literal["motor_imagery", "ssvep"]

MAX_CHANNELS = 64
EARLIEST_EPOCH_S, LATEST_EPOCH_S = -5.0, 10.0
MIN_RATE_HZ, MAX_RATE_HZ = 100.0, 1000.0
MAX_BANDS = 16
MIN_CALIBRATION_S, MAX_CALIBRATION_S = 20.0, 600.0
DEFAULT_CONDITION = "eyes_open"
DEFAULT_BANDS = {
    "delta": (1.0, 4.0),
    "theta": (4.0, 8.0),
    "alpha": (8.0, 13.0),
    "beta": (13.0, 30.0),
    "gamma": (30.0, 40.0),
}


def bands_between(*edges_hz: float) -> dict[str, tuple[float, float]]:
    """Adjoining bands, each named by its edges."""
    return {f"{low:g}-{high:g}": (low, high) for low, high in pairwise(edges_hz)}


# What the studies found good. A window is one trial.
PRESETS: dict[Preset, dict[str, Any]] = {
    "motor_imagery": {
        "bands": bands_between(8, 10, 12, 14, 18, 22, 26, 30),
        "window_s": 3.5,
        "segment_s": 0.75,
        "alignment": "riemann",
        "shrinkage": 1.0,
    },
    "ssvep": {"bands": bands_between(*range(5, 38, 2)), "window_s": 3.0, "alignment": "zscore"},
}

# A baseline is tied to these, and they cannot change while a stream runs.
FEATURE_SETTINGS = (
    "bands",
    "passband_hz",
    "notches_hz",
    "reference",
    "window_s",
    "hop_s",
    "segment_s",
)

Hertz: TypeAlias = Annotated[float, Field(gt=0, le=MAX_RATE_HZ / 2)]
Name: TypeAlias = Annotated[str, Field(min_length=1, max_length=64)]


class FeedbackSettings(BaseModel):
    """What `feedback` messages follow and reward."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    metric: str = Field(
        default="alpha", max_length=129, description="A band, or a ratio such as `theta/beta`."
    )
    channels: tuple[Name, ...] | None = Field(
        default=None,
        min_length=1,
        max_length=MAX_CHANNELS,
        description="Those whose power is averaged; null takes all.",
    )
    direction: Literal["up", "down"] = Field(default="up", description="What is rewarded.")
    reward_rate: float = Field(
        default=0.6, ge=0.05, le=0.95, description="The share of the time that is rewarded."
    )

    def bands_hz(self, bands: Mapping[str, tuple[float, float]]) -> list[tuple[float, float]]:
        """The metric's band, or its numerator and denominator; raises `ValueError`."""
        names = [self.metric] if self.metric in bands else self.metric.split("/")
        if len(names) > 2 or len(set(names) & bands.keys()) < len(names):
            raise ValueError(
                f"the feedback metric {self.metric!r} is neither a band nor a ratio of two, such "
                f"as 'theta/beta'; the bands are {', '.join(bands)}"
            )
        return [bands[name] for name in names]


class EpochSettings(BaseModel):
    """Which markers give `epoch` messages, and of what span."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True
    )

    labels: tuple[Annotated[str, Field(max_length=1024)], ...] | None = Field(
        default=None, min_length=1, max_length=256, description="Null takes every marker."
    )
    start_s: float = Field(default=0.0, ge=EARLIEST_EPOCH_S, description="From the marker.")
    stop_s: float = Field(default=0.8, le=LATEST_EPOCH_S, description="From the marker; excluded.")

    @model_validator(mode="after")
    def _check_span(self) -> Self:
        if self.start_s >= self.stop_s:
            raise ValueError(
                f"expected start_s < stop_s, but got {self.start_s:g} and {self.stop_s:g}"
            )
        return self


class Settings(BaseModel):
    """How features are computed, aligned and watched."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    bands: dict[Name, tuple[Hertz, Hertz]] = Field(
        default=DEFAULT_BANDS,
        min_length=1,
        max_length=MAX_BANDS,
        description="Each band's lower and upper edge in Hz; the upper edge is excluded.",
    )
    passband_hz: tuple[Hertz, Hertz] = Field(
        default=(1.0, 40.0), description="Edges of the causal 4th-order Butterworth filter."
    )
    notches_hz: tuple[Hertz, ...] = Field(
        default=(50.0, 60.0),
        max_length=2,
        description="Mains frequencies; one that the rate cannot represent is left out.",
    )
    reference: Literal["none", "average"] | tuple[Name, ...] = Field(
        default="none",
        description="Subtract nothing, the mean of all channels, or the mean of those named.",
    )
    window_s: float = Field(default=2.0, ge=0.5, le=10, description="Signal behind each frame.")
    hop_s: float = Field(default=0.25, ge=0.05, le=2, description="Time between frames.")
    segment_s: float = Field(default=1.0, ge=0.25, le=4, description="Length of a Welch segment.")

    repair: bool = Field(
        default=True, description="Leave blinks and pops out of each window, and fill in losses."
    )

    alignment: Alignment = Field(default="ema", description="What `aligned` holds.")
    adaptation_s: float = Field(
        default=300.0,
        ge=1,
        le=86_400,
        description="Time constant of `ema` and `riemann`, in seconds of clean signal.",
    )
    shrinkage: float | None = Field(
        default=None,
        gt=0,
        le=1,
        description="How far the covariance is moved towards its diagonal; null estimates it.",
    )
    frozen: bool = Field(default=False, description="Stop adapting, and keep the tracked state.")
    exclude: tuple[Name, ...] = Field(
        default=(), max_length=MAX_CHANNELS, description="Channels to set aside by hand."
    )
    drift_sensitivity: float = Field(
        default=1.0,
        ge=0.25,
        le=4,
        description="Higher catches smaller faults and raises more false alerts.",
    )
    feedback: FeedbackSettings | None = Field(
        default=None, description="Send `feedback` messages, about 32 a second."
    )
    epochs: EpochSettings | None = Field(
        default=None, description="Send an `epoch` message for each marker."
    )
    preset: Preset | None = Field(
        default=None, description="Other defaults, for a kind of decoder. Any setting overrides it."
    )

    @model_validator(mode="before")
    @classmethod
    def _fill_from_preset(cls, given: Any) -> Any:
        for name, values in PRESETS.items():
            if isinstance(given, Mapping) and given.get("preset") == name:
                return {**values, **given}
        return given

    @model_validator(mode="after")
    def _check_ranges(self) -> Self:
        low_hz, high_hz = self.passband_hz
        if low_hz >= high_hz:
            raise ValueError(f"passband_hz must rise, but is {low_hz:g}-{high_hz:g} Hz")
        for name, (start_hz, stop_hz) in self.bands.items():
            if start_hz >= stop_hz:
                raise ValueError(f"band {name!r} must rise, but is {start_hz:g}-{stop_hz:g} Hz")
            if stop_hz <= low_hz or start_hz >= high_hz:
                raise ValueError(
                    f"band {name!r} ({start_hz:g}-{stop_hz:g} Hz) lies outside the passband "
                    f"({low_hz:g}-{high_hz:g} Hz); widen passband_hz"
                )
        if not self.hop_s <= self.segment_s <= self.window_s:
            raise ValueError(
                "expected hop_s <= segment_s <= window_s, but got "
                f"{self.hop_s:g}, {self.segment_s:g} and {self.window_s:g}"
            )
        if not self.reference:
            raise ValueError("reference names no channel; use 'none' to subtract nothing")
        if self.feedback:
            self.feedback.bands_hz(self.bands)
        return self

    def changed(self, changes: Mapping[str, Any]) -> "Settings":
        """A validated copy with some settings replaced; raises `SettingsError`."""
        if not changes:
            return self
        if unknown := changes.keys() - Settings.model_fields.keys():
            raise SettingsError(
                f"Unknown setting {', '.join(map(repr, sorted(unknown)))}. "
                f"The settings are {', '.join(Settings.model_fields)}."
            )
        kept = dict(self)
        if changes.get("preset", self.preset) != self.preset:
            # What was set by hand overrides the new preset too.
            unset = dict(Settings(preset=self.preset))
            kept = {name: value for name, value in self if repr(value) != repr(unset[name])}
        try:
            return Settings.model_validate({**kept, **changes})
        except ValidationError as error:
            raise SettingsError(f"Invalid settings: {describe_faults(error)}.") from None

    def changed_live(self, changes: Mapping[str, Any]) -> "Settings":
        """Like `changed`, but refuses to change what the features mean."""
        settings = self.changed(changes)
        old, new = self.for_features(), settings.for_features()
        if fixed := [name for name in FEATURE_SETTINGS if repr(old[name]) != repr(new[name])]:
            raise SettingsError(
                f"{', '.join(fixed)} cannot change while a stream runs, since its baseline would "
                "no longer fit. Open a new stream with the new settings."
            )
        return settings

    def for_features(self) -> dict[str, Any]:
        """The settings that decide what the features mean, as JSON values."""
        return self.model_dump(mode="json", include=set(FEATURE_SETTINGS))


def describe_faults(error: ValidationError) -> str:
    """One line that names each faulty field, its rule and the value that came."""
    return "; ".join(
        f"{'.'.join(map(str, fault['loc']))}: {fault['msg']} (got {fault['input']!r:.60})"
        if fault["loc"]
        else fault["msg"].removeprefix("Value error, ")
        for fault in error.errors()
    )
