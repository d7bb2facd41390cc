"""Reports lasting changes in the wearer."""

from collections.abc import Sequence

import msgspec
import numpy as np

from baseline_rt.arrays import Bools
from baseline_rt.engine.snapshot import StateDict
from baseline_rt.kernels.drift import Shifts
from baseline_rt.messages import DriftState, Shift
from baseline_rt.settings import DEFAULT_BANDS

_BANDS = list(DEFAULT_BANDS)
# Bands and channels that have come this far join a shift that another has begun.
_JOINING_PROGRESS, _JOINING_SHARE = 0.4, 0.6


class ShiftReporter:
    """Each classic band is in one standing shift at most. The last to return clears it."""

    def __init__(self, state: Shifts, names: Sequence[str]) -> None:
        self._state, self._names = state, names
        self._standing: list[tuple[Shift, list[int]]] = []
        self._n_raised = 0

    @property
    def standing(self) -> list[Shift]:
        """Copies of the messages that raised those that have not cleared."""
        return [msgspec.structs.replace(shift) for shift, _ in self._standing]

    def clear_ended(self, t: float) -> list[Shift]:
        """Clear the shifts whose bands have all returned."""
        state, cleared = self._state, []
        state.standing[state.progress < 0.01] = 0
        for entry in list(self._standing):
            shift, bands = entry
            bands[:] = [band for band in bands if state.standing[band]]
            if not bands:
                self._standing.remove(entry)
                cleared.append(msgspec.structs.replace(shift, t=t, state=DriftState.CLEARED))
        return cleared

    def clear_all(self, t: float) -> list[Shift]:
        """Clear every shift, since what it was measured from is gone."""
        self._state.progress[:] = 0.0
        return self.clear_ended(t)

    def raise_due(self, t: float) -> tuple[Shift, Bools] | None:
        """A new shift if one is due, and which bands of which channels it moves."""
        state = self._state
        progress = state.progress * (state.standing == 0)
        if progress.max() < 0.99:
            return None
        moved = (np.abs(state.moved) > _JOINING_SHARE) & (progress >= _JOINING_PROGRESS)
        bands = np.flatnonzero(moved.any(axis=0)).tolist()
        if not bands:
            return None
        state.standing[bands], state.progress[bands] = 1, 1.0
        departures_db = (state.moved * state.limits_db)[:, bands]
        self._n_raised += 1
        shift = Shift(
            t=t,
            id=self._n_raised,
            state=DriftState.RAISED,
            bands=[_BANDS[band] for band in bands],
            channels=[self._names[index] for index in np.flatnonzero(moved.any(axis=1)).tolist()],
            size_db=[round(float(its[np.abs(its).argmax()]), 1) for its in departures_db.T],
        )
        self._standing.append((shift, bands))
        return msgspec.structs.replace(shift), moved

    def state_dict(self) -> StateDict:
        """The standing shifts."""
        return {"n_raised": self._n_raised, "standing": msgspec.to_builtins(self._standing)}

    def load_state_dict(self, state: StateDict) -> None:
        self._n_raised = int(state["n_raised"])
        self._standing = msgspec.convert(state["standing"], list[tuple[Shift, list[int]]])
