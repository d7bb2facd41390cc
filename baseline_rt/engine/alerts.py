"""A standing alert, and the words that it is sent in."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from baseline_rt.messages import Drift, DriftCause, DriftState

_COMPENSABLE = (DriftCause.ELECTRODE_LEVEL, DriftCause.REFIT)
_ADVICE = {
    DriftCause.ELECTRODE_LEVEL: (
        "The signal at {channels} is {size:.0f} dB {direction} than in the calibration. "
        "Reseat the electrode, or calibrate again."
    ),
    DriftCause.ELECTRODE_NOISE: (
        "There is lasting noise at {channels}. Relax the muscles nearby, then reseat the "
        "electrode against bare skin."
    ),
    DriftCause.BRIDGED: (
        "{channels} carry the same signal, as when sweat or gel joins them. "
        "Dry the skin between the electrodes."
    ),
    DriftCause.MAINS: (
        "Mains hum has grown at {channels}. Reseat the electrode, and move away from chargers "
        "and power cables."
    ),
    DriftCause.REFIT: (
        "The headset sits differently than in the calibration, or someone else wears it. "
        "Calibrate again before relying on z-scores."
    ),
    DriftCause.NO_CONTACT: (
        "No EEG comes from {channels}. Check the lead, and seat the electrode against bare skin."
    ),
    DriftCause.HEADSET_OFF: "The headset seems to be off. Put it back on.",
}


@dataclass
class Alert:
    """`affected` loses each channel that recovers, and the alert clears with the last."""

    id: int
    cause: DriftCause
    channels: list[int]
    size_db: float
    t: float
    stepped_s: float = 0.0
    affected: set[int] = field(init=False)

    def __post_init__(self) -> None:
        self.affected = set(self.channels)

    def message(self, names: Sequence[str], adapts: bool, cleared_t: float | None = None) -> Drift:
        """The message that raises it, or else the one that clears it."""
        channels = [names[channel] for channel in self.channels]
        advice = _ADVICE[self.cause].format(
            channels=", ".join(channels),
            size=abs(self.size_db),
            direction="stronger" if self.size_db > 0 else "weaker",
        )
        return Drift(
            t=self.t if cleared_t is None else cleared_t,
            id=self.id,
            state=DriftState.RAISED if cleared_t is None else DriftState.CLEARED,
            cause=self.cause,
            channels=channels,
            size_db=round(self.size_db, 1),
            compensated=adapts and self.cause in _COMPENSABLE,
            advice=advice if cleared_t is None else "This alert has ended.",
        )
