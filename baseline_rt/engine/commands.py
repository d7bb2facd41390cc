"""Everything that can change an engine. A recording is a list of these, so they are a format."""

from typing import Annotated, Any, Literal, Self, TypeAlias

import msgspec
import numpy as np
from numpy.typing import NDArray

from baseline_rt.engine.baseline.model import Baseline
from baseline_rt.engine.checks import MAX_LOST
from baseline_rt.engine.snapshot import EngineState
from baseline_rt.errors import RecordingError


class BaselineRef:
    """Holds a baseline in a command. msgspec would encode a bare one field by field."""

    def __init__(self, baseline: Baseline) -> None:
        self.baseline = baseline

    @classmethod
    def optional(cls, baseline: Baseline | None) -> Self | None:
        """A reference to the baseline, or None for None."""
        return None if baseline is None else cls(baseline)


class Push(msgspec.Struct, tag="push", gc=False):
    """Samples in µV, row by row, and the Unix time of the last."""

    data: bytes
    dtype: Literal["<f4", "<f8"]
    timestamp: float | None

    @classmethod
    def of(cls, rows: NDArray[Any], timestamp: float | None) -> Self:
        """Copy rows into a command, in the precision that they have."""
        dtype: Literal["<f4", "<f8"] = "<f4" if rows.dtype == np.float32 else "<f8"
        return cls(rows.astype(dtype, copy=False).tobytes(), dtype, timestamp)

    def rows(self, n_channels: int) -> NDArray[Any]:
        """The samples `(n, n_channels)`."""
        if len(self.data) % (n_channels * np.dtype(self.dtype).itemsize):
            raise RecordingError(f"The recording is damaged: a row lacks {n_channels} values.")
        return np.frombuffer(self.data, self.dtype).reshape(-1, n_channels)


class Skip(msgspec.Struct, tag="gap"):
    """Count samples that were lost."""

    n_lost: Annotated[int, msgspec.Meta(ge=0, le=MAX_LOST)]


class Mark(msgspec.Struct, tag="mark"):
    """Place an event at `t` on the signal's clock."""

    label: str
    timestamp: float | None
    t: float


class ReportContact(msgspec.Struct, tag="report_contact"):
    """The headset's own contact quality for each electrode."""

    quality: list[float]


class ReportRate(msgspec.Struct, tag="report_rate"):
    """Samples come at another rate than the engine's, as `problem` explains; None if no longer."""

    problem: str | None


class SetRails(msgspec.Struct, tag="set_rails"):
    """The lowest and highest value that the amplifier can give."""

    rails_uv: tuple[float, float] | None


class Calibrate(msgspec.Struct, tag="calibrate"):
    """Start a calibration."""

    seconds: float | None
    protocol: str | None


class CancelCalibration(msgspec.Struct, tag="cancel_calibration"):
    """Stop the running calibration."""


class Fit(msgspec.Struct, tag="fit"):
    """Fit the windows that have been collected, if `needs_fit`. Nothing is adopted yet.

    Channels that were not learned keep the values of the baseline in force, unless it is
    `borrowed` from another wearer.
    """

    borrowed: bool = False


class AdoptLearned(msgspec.Struct, tag="adopt_learned"):
    """Put what a `Fit` learned into force, and end its calibration as `done`."""

    baselines: list[BaselineRef]


class FailCalibration(msgspec.Struct, tag="fail_calibration"):
    """End the running calibration as `failed`, and keep the old baseline."""

    reason: str


class UseBaseline(msgspec.Struct, tag="use_baseline"):
    """Measure against another baseline."""

    baseline: BaselineRef | None
    provisional: bool
    condition: str | None


class ChangeWearer(UseBaseline, tag="change_wearer"):
    """Measure against another baseline, and drop all that was being learned."""


class Reconfigure(msgspec.Struct, tag="reconfigure"):
    """Change settings."""

    changes: dict[str, Any]


class Resume(msgspec.Struct, tag="resume"):
    """Continue from a snapshot. The engine must be new, with that snapshot's baseline."""

    state: EngineState


Command: TypeAlias = (
    Push
    | Skip
    | Mark
    | ReportContact
    | ReportRate
    | SetRails
    | Calibrate
    | CancelCalibration
    | Fit
    | AdoptLearned
    | FailCalibration
    | UseBaseline
    | ChangeWearer
    | Reconfigure
    | Resume
)
