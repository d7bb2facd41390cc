"""What can go wrong in the simulator, and what each fault does to the signal."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from pydantic import BaseModel, ConfigDict, Field

from baseline_rt.arrays import Floats
from baseline_rt.settings import MAX_CHANNELS, Name
from baseline_rt.sources.simulator import waveforms
from baseline_rt.sources.simulator.waveforms import Tape
from baseline_rt.sources.simulator.wearer import ALPHA_WIDTH_HZ, BLINK_UV, Wearer


class FaultKind(StrEnum):
    """In the order in which they act: the wearer, then the electrodes, then the radio."""

    OTHER_WEARER = "other_wearer"
    ALPHA = "alpha"
    BLINK = "blink"
    MUSCLE = "muscle"
    HEADSET_OFF = "headset_off"
    MOTION = "motion"
    GAIN = "gain"
    POP = "pop"
    NOISE = "noise"
    LOOSE = "loose"
    MAINS = "mains"
    BRIDGE = "bridge"
    FLAT = "flat"
    RAILED = "railed"
    DROPOUT = "dropout"


class Fault(BaseModel):
    """A switch on the simulator."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    fault: FaultKind
    on: bool = True
    channels: tuple[Name, ...] | None = Field(
        default=None,
        min_length=1,
        max_length=MAX_CHANNELS,
        description="Left out, the usual ones for this fault; when switching off, all.",
    )
    size: float | None = Field(
        default=None,
        gt=0,
        le=100_000,
        description="A factor for `gain` and `alpha`, dB for `other_wearer`, otherwise µV.",
    )
    seconds: float | None = Field(
        default=None, gt=0, le=86_400, description="Of signal; left out, until it is switched off."
    )


@dataclass(frozen=True)
class Scene:
    """What a fault has to work with."""

    rng: Generator
    rate_hz: float
    mains_hz: float
    blinks_per_minute: float
    wearer: Wearer
    columns: list[int]
    size: float

    def noise(self, low_hz: float, high_hz: float) -> Iterator[Floats]:
        """Noise of RMS `size`, different on each channel."""
        density = waveforms.band(self.rate_hz, low_hz, high_hz)
        blocks = waveforms.noise(self.rng.spawn(1)[0], self.rate_hz, len(self.columns), density)
        return (self.size * block for block in blocks)

    def events(self, shape: Floats, every_s: float) -> Iterator[Floats]:
        """A shape of height `size` that recurs."""
        return waveforms.events(self.rng.spawn(1)[0], self.rate_hz, self.size * shape, every_s)


Effect = Callable[[Floats], Floats | float]
"""From the affected channels' rows, without their offsets, to what they become."""


def _adding(blocks: Iterator[Floats], weight: Floats | float = 1.0) -> Effect:
    tape = Tape(blocks)
    return lambda rows: rows + weight * tape.read(len(rows))


def _other_wearer(scene: Scene) -> Effect:
    other = scene.wearer.someone_else(scene.rng, min(scene.size, 20))
    tape = Tape(other.eeg(scene.rng, scene.rate_hz, scene.blinks_per_minute, scene.mains_hz))
    return lambda rows: tape.read(len(rows))[:, scene.columns]


def _alpha(scene: Scene) -> Effect:
    """Adds a rhythm that multiplies the amplitude of 8-13 Hz by `size`."""
    wearer = scene.wearer
    power = wearer.alpha_uv**2 + 5 * wearer.density(np.array([10.5]))
    added_uv = wearer.gain * np.sqrt(power * max(scene.size**2 - 1, 0))
    rhythm = waveforms.peak(wearer.alpha_hz, ALPHA_WIDTH_HZ)
    return _adding(waveforms.noise(scene.rng, scene.rate_hz, 1, rhythm), added_uv[scene.columns])


def _blink(scene: Scene) -> Effect:
    pattern = waveforms.blink_pattern(scene.wearer.channels)[scene.columns]
    return _adding(scene.events(waveforms.blink_shape(scene.rate_hz), every_s=1.5), pattern)


def _pop(scene: Scene) -> Effect:
    return _adding(scene.events(waveforms.pop_shape(scene.rate_hz), every_s=1.0))


def _mains(scene: Scene) -> Effect:
    return _adding(waveforms.hum(scene.rate_hz, scene.mains_hz), scene.size)


def _loose(scene: Scene) -> Effect:
    """A high impedance wanders, hisses and picks up mains."""
    wander, hiss, mains = _adding(scene.noise(0.25, 4)), scene.noise(1, 100), _mains(scene)
    with_hiss = _adding(hiss, 0.6)
    return lambda rows: mains(np.asarray(with_hiss(np.asarray(wander(rows)))))


def _headset_off(scene: Scene) -> Effect:
    """Every input floats, and there is no EEG under the noise."""
    floating = _loose(scene)
    return lambda rows: floating(np.zeros_like(rows))


def _bridge(scene: Scene) -> Effect:
    """The channels see one signal, and differ only by their amplifiers' noise."""
    with_hiss = _adding(scene.noise(0, 100))
    return lambda rows: with_hiss(rows.mean(axis=1, keepdims=True))


class FaultModel(NamedTuple):
    """A fault's usual size, its usual number of channels (None for all), and its effect."""

    size: float
    n_channels: int | None
    build: Callable[[Scene], Effect]


FAULT_MODELS = {
    FaultKind.OTHER_WEARER: FaultModel(4.0, None, _other_wearer),
    FaultKind.ALPHA: FaultModel(2.0, None, _alpha),
    FaultKind.BLINK: FaultModel(BLINK_UV, None, _blink),
    FaultKind.MUSCLE: FaultModel(25.0, None, lambda scene: _adding(scene.noise(20, 100))),
    FaultKind.HEADSET_OFF: FaultModel(400.0, None, _headset_off),
    FaultKind.MOTION: FaultModel(40.0, None, lambda scene: _adding(scene.noise(0.5, 4))),
    FaultKind.GAIN: FaultModel(2.0, 1, lambda scene: lambda rows: scene.size * rows),
    FaultKind.POP: FaultModel(200.0, 1, _pop),
    FaultKind.NOISE: FaultModel(15.0, 1, lambda scene: _adding(scene.noise(1, 40))),
    FaultKind.LOOSE: FaultModel(50.0, 1, _loose),
    FaultKind.MAINS: FaultModel(100.0, None, _mains),
    FaultKind.BRIDGE: FaultModel(0.2, 2, _bridge),
    FaultKind.FLAT: FaultModel(0.0, 1, lambda _: lambda _: 0.0),
    FaultKind.RAILED: FaultModel(0.0, 1, lambda _: lambda _: np.inf),
    FaultKind.DROPOUT: FaultModel(0.0, None, lambda _: lambda _: np.nan),
}
