"""A standing alert, and the words that it is sent in."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from baseline_rt.kernels import drift
from baseline_rt.messages import Drift, DriftCause, DriftState

_CAUSES = {
    drift.ADRIFT: DriftCause.HEADSET_OFF,
    drift.DEAD: DriftCause.NO_CONTACT,
    drift.BRIDGED: DriftCause.BRIDGED,
    drift.LEVEL: DriftCause.ELECTRODE_LEVEL,
    drift.NOISE: DriftCause.ELECTRODE_NOISE,
    drift.MAINS: DriftCause.MAINS,
    drift.REFIT: DriftCause.REFIT,
}
_ADVICE = {
    DriftCause.ELECTRODE_LEVEL: (
        "The signal at {channels} is {size:.0f} dB {direction} than in the calibration. "
        "Reseat the electrode, or calibrate again."
    ),
    DriftCause.ELECTRODE_NOISE: (
        "There is lasting noise at {channels}. Relax the muscles nearby, then reseat the "
        "electrode against bare skin. If it stays, calibrate again."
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
    """One of the drift kernel's findings, raised at `t`."""

    id: int
    finding: int
    channels: list[int]
    size_db: float
    t: float
    stepped_s: float = 0.0
    """For how long a level has been far from `size_db`."""
    well_s: dict[int, float] = field(init=False)
    """For how long each channel has looked well. One that recovers leaves; the last clears it."""

    def __post_init__(self) -> None:
        self.well_s = dict.fromkeys(self.channels, 0.0)

    def message(self, names: Sequence[str], adapts: bool, cleared_t: float | None = None) -> Drift:
        """The message that raises it, or else the one that clears it."""
        cause = _CAUSES[self.finding]
        channels = [names[channel] for channel in self.channels]
        advice = _ADVICE[cause].format(
            channels=", ".join(channels),
            size=abs(self.size_db),
            direction="stronger" if self.size_db > 0 else "weaker",
        )
        return Drift(
            t=self.t if cleared_t is None else cleared_t,
            id=self.id,
            state=DriftState.RAISED if cleared_t is None else DriftState.CLEARED,
            cause=cause,
            channels=channels,
            size_db=round(self.size_db, 1),
            compensated=adapts and self.finding in (drift.LEVEL, drift.REFIT),
            advice=advice if cleared_t is None else "This alert has ended.",
        )
