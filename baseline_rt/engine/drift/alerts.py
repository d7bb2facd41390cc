"""A standing alert, and the message and advice that report it."""

from collections.abc import Sequence

import msgspec

from baseline_rt.engine.drift.recovery import Recovery
from baseline_rt.kernels import drift
from baseline_rt.messages import Drift, DriftCause, DriftState

_CAUSES = {
    drift.OFF: DriftCause.HEADSET_OFF,
    drift.DEAD: DriftCause.NO_CONTACT,
    drift.LOOSE: DriftCause.ELECTRODE_NOISE,
    drift.BRIDGED: DriftCause.BRIDGED,
    drift.LEVEL: DriftCause.ELECTRODE_LEVEL,
    drift.NOISE: DriftCause.ELECTRODE_NOISE,
    drift.MAINS: DriftCause.MAINS,
    drift.REFIT: DriftCause.REFIT,
}
_ADVICE = {
    drift.OFF: "The headset seems to be off. Put it back on, or reseat it against bare skin.",
    drift.DEAD: (
        "No EEG comes from {channels}. Check the lead, and reseat the electrode against bare skin."
    ),
    drift.LOOSE: (
        "The electrode at {channels} is loose. Move hair aside, and reseat it against bare skin."
    ),
    drift.BRIDGED: (
        "{channels} carry the same signal, as when sweat or gel joins them. "
        "Dry the skin between the electrodes, and check the reference."
    ),
    drift.LEVEL: (
        "The signal at {channels} has become {size:.0f} dB {direction}. "
        "Reseat the electrode, or calibrate again."
    ),
    drift.NOISE: (
        "There is lasting noise at {channels}. Move hair aside and reseat the electrode against "
        "bare skin, and relax the muscles nearby. If it stays, calibrate again."
    ),
    drift.MAINS: (
        "Mains hum has grown at {channels}. Reseat the electrode, and move away from chargers "
        "and power cables."
    ),
    drift.REFIT: (
        "The headset sits differently than in the calibration, or someone else wears it. "
        "Calibrate again before relying on z-scores."
    ),
}


class Alert(msgspec.Struct, eq=False):
    """One of the drift kernel's findings, raised at `t`."""

    id: int
    finding: int
    channels: list[int]
    size_db: float
    t: float
    recoveries: list[Recovery]
    """A channel that recovers leaves these, and the last one to do so clears the alert."""
    units: str = ""
    """Advice about units, if the values do not look like µV."""
    follows_s: float = 0.0
    """For how much longer the reference follows the signal."""

    def message(
        self, names: Sequence[str], is_anchored: bool, cleared_t: float | None = None
    ) -> Drift:
        """The message that raises it, or else the one that clears it."""
        channels = [names[channel] for channel in self.channels]
        advice = _ADVICE[self.finding].format(
            channels=", ".join(channels),
            size=abs(self.size_db),
            direction="stronger" if self.size_db > 0 else "weaker",
        )
        return Drift(
            t=self.t if cleared_t is None else cleared_t,
            id=self.id,
            state=DriftState.RAISED if cleared_t is None else DriftState.CLEARED,
            cause=_CAUSES[self.finding],
            channels=channels,
            size_db=round(self.size_db, 1),
            compensated=is_anchored and self.finding in (drift.LEVEL, drift.REFIT),
            advice=f"{self.units} {advice}".strip()
            if cleared_t is None
            else "This alert has ended.",
        )
