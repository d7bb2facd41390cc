"""Seeded, realistic EEG for any montage, with faults that can be switched while it runs."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from pydantic import ValidationError

from baseline_rt.arrays import Floats
from baseline_rt.errors import InvalidInputError, LimitError
from baseline_rt.profiles import packaged_profiles
from baseline_rt.settings import describe_faults
from baseline_rt.sources.layout import columns_of
from baseline_rt.sources.simulator.faults import FAULT_MODELS, Effect, Fault, FaultKind, Scene
from baseline_rt.sources.simulator.waveforms import Tape
from baseline_rt.sources.simulator.wearer import Wearer

DEFAULT_HEADSET = "muse-2"
MAX_FAULTS = 64


class _Running(NamedTuple):
    fault: Fault
    columns: list[int]
    effect: Effect
    ends_at_row: float


class Simulator:
    """A headset on a resting person; a Muse unless told otherwise.

    `seed` decides the noise and `wearer` the person. The output does not depend on how much is read
    at a time, and the signal under a fault is the one that would have come without it.
    """

    def __init__(
        self,
        channels: Sequence[str] | None = None,
        rate_hz: float | None = None,
        *,
        seed: int = 0,
        wearer: int = 0,
        blinks_per_minute: float = 8.0,
        mains_hz: float = 50.0,
        rails_uv: tuple[float, float] | None = None,
    ) -> None:
        headset = packaged_profiles()[DEFAULT_HEADSET]
        self.channels = list(channels or headset.channels)
        self.rate_hz = rate_hz or headset.rate_hz
        self.rails_uv = rails_uv or headset.rails_uv or (-1000.0, 1000.0)
        self._blinks_per_minute, self._mains_hz = blinks_per_minute, mains_hz
        self._wearer = Wearer(wearer, self.channels)
        self._offset_uv = self._wearer.offset_uv + sum(self.rails_uv) / 2
        eeg_rng, self._fault_rng = np.random.default_rng(seed).spawn(2)
        self._eeg = Tape(self._wearer.eeg(eeg_rng, self.rate_hz, blinks_per_minute, mains_hz))
        self._running: list[_Running] = []
        self._n_read = 0

    @property
    def faults(self) -> list[Fault]:
        """Those that are on, with their channels and sizes filled in."""
        return [running.fault for running in self._running]

    def read(self, n_samples: int) -> Floats:
        """The next `(n_samples, channels)` in µV. Rows are NaN during a dropout."""
        rows = self._eeg.read(n_samples)
        for _, columns, effect, ends_at_row in self._running:
            stop = int(min(n_samples, ends_at_row - self._n_read))
            rows[:stop, columns] = effect(rows[:stop, columns])
        self._n_read += n_samples
        self._running = [each for each in self._running if each.ends_at_row > self._n_read]
        return np.minimum(np.maximum(rows + self._offset_uv, self.rails_uv[0]), self.rails_uv[1])

    def start(
        self,
        fault: str,
        channels: Sequence[str] | None = None,
        size: float | None = None,
        seconds: float | None = None,
    ) -> None:
        """Switch a fault on from the next sample."""
        self.apply(_parse(fault=fault, channels=channels, size=size, seconds=seconds))

    def stop(self, fault: str | None = None, channels: Sequence[str] | None = None) -> None:
        """Switch off one kind of fault, or all of them."""
        if fault is None:
            self._running = []
        else:
            self.apply(_parse(fault=fault, channels=channels, on=False))

    def apply(self, fault: Fault) -> None:
        """Switch as a client asks. A fault replaces those of its kind on the same channels."""
        usual = self.channels[: FAULT_MODELS[fault.fault].n_channels] if fault.on else self.channels
        columns = sorted(set(columns_of(fault.channels or usual, self.channels)))
        running = [
            each
            for each in self._running
            if each.fault.fault is not fault.fault or set(columns).isdisjoint(each.columns)
        ]
        if fault.on:
            if len(running) >= MAX_FAULTS:
                raise LimitError(f"At most {MAX_FAULTS} faults can be on; switch one off first.")
            running.append(self._begin(fault, columns))
        self._running = sorted(running, key=lambda each: list(FaultKind).index(each.fault.fault))

    def _begin(self, fault: Fault, columns: list[int]) -> _Running:
        if fault.fault is FaultKind.BRIDGE and len(columns) < 2:
            raise InvalidInputError("A bridge needs two or more channels, but got one.")
        recipe = FAULT_MODELS[fault.fault]
        size = fault.size or recipe.size
        scene = Scene(
            self._fault_rng.spawn(1)[0],
            self.rate_hz,
            self._mains_hz,
            self._blinks_per_minute,
            self._wearer,
            columns,
            size,
        )
        n_rows = max(1, round(fault.seconds * self.rate_hz)) if fault.seconds else math.inf
        names = tuple(self.channels[column] for column in columns)
        fault = fault.model_copy(update={"channels": names, "size": size or None})
        return _Running(fault, columns, recipe.build(scene), self._n_read + n_rows)


def _parse(**fields: object) -> Fault:
    try:
        return Fault.model_validate(fields)
    except ValidationError as error:
        raise InvalidInputError(f"Invalid fault: {describe_faults(error)}.") from None
