"""A simulated person's resting EEG, at the levels of real Muse recordings."""

from collections.abc import Iterator, Sequence
from copy import copy
from typing import Self

import numpy as np
from numpy.random import Generator

from baseline_rt.arrays import Floats
from baseline_rt.sources.simulator.waveforms import (
    Tape,
    blink_pattern,
    blink_shape,
    block_rows,
    events,
    hum,
    is_frontal,
    noise,
    peak,
)

SPREAD_DB = 3.0
BLINK_UV = 150.0
ALPHA_WIDTH_HZ = 0.8


class Wearer:
    """The traits that stay the same from one sitting to the next. Number 0 is the median person."""

    def __init__(self, number: int, channels: Sequence[str]) -> None:
        rng = np.random.default_rng(number)
        spread_db = SPREAD_DB if number else 0.0
        n_channels = len(channels)
        frontal = np.array([is_frontal(name) for name in channels])

        def varied(size: int) -> Floats:
            decibels = spread_db * rng.choice([-1, 1], size) * rng.uniform(0.6, 1.4, size)
            return np.asarray(10 ** (decibels / 20))

        self.channels = channels
        self.gain = varied(n_channels)
        self.alpha_hz = rng.uniform(9, 11.5) if number else 10.0
        self.alpha_uv = np.where(frontal, 0.7, 2.0) * varied(1)
        self.offset_uv = rng.normal(31, 12, n_channels)
        self.mains_uv = rng.uniform(1, 3, n_channels)
        self._slow = np.where(frontal, 1.6, 7.0) * varied(1) ** 2
        self._floor = np.where(frontal, 0.45, 0.3) * varied(1) ** 2
        self._shared = np.where(frontal, 0.25, 0.72)

    def someone_else(self, rng: Generator, least_db: float) -> Self:
        """A person who is louder on half the channels and quieter on the rest, by at least this."""
        signs = rng.permutation(np.resize([1, -1], len(self.channels)))
        other = copy(self)
        other.gain = self.gain * 10 ** (least_db * signs * rng.uniform(1, 1.5, len(signs)) / 20)
        other.alpha_hz = self.alpha_hz + rng.choice([-1, 1])
        other.alpha_uv = self.alpha_uv * rng.choice([0.7, 1.4])
        return other

    def density(self, hz: Floats) -> Floats:
        """Each channel's background in µV²/Hz: 1/f above a knee, on a floor that rolls off."""
        return (self._slow / (1 + (hz / 4) ** 1.3) + self._floor) / (1 + (hz / 75) ** 6)

    def eeg(
        self, rng: Generator, rate_hz: float, blinks_per_minute: float, mains_hz: float
    ) -> Iterator[Floats]:
        """Endless blocks `(n, channels)` in µV."""
        n_channels, n_rows = len(self.channels), block_rows(rate_hz)
        own_rng, shared_rng, alpha_rng, blink_rng = rng.spawn(4)
        own_share = 1 - self._shared**2
        own = noise(
            own_rng,
            rate_hz,
            n_channels,
            lambda hz: (
                own_share * self.density(hz)
                + 0.3 * self.alpha_uv**2 * peak(self.alpha_hz, ALPHA_WIDTH_HZ)(hz)
            ),
        )
        # One column of random numbers, shaped for each channel, is a source that they all see.
        shared = noise(shared_rng, rate_hz, 1, lambda hz: (1 - own_share) * self.density(hz))
        alpha = noise(alpha_rng, rate_hz, 1, peak(self.alpha_hz, ALPHA_WIDTH_HZ))
        mains = hum(rate_hz, mains_hz)
        blinks = None
        if blinks_per_minute:
            every_s = 60 / blinks_per_minute
            blinks = Tape(events(blink_rng, rate_hz, blink_shape(rate_hz), every_s, at_once=False))
        blink_uv = BLINK_UV * blink_pattern(self.channels)
        while True:
            block = next(own) + next(shared) + next(alpha) * (np.sqrt(0.7) * self.alpha_uv)
            if blinks:
                block += blinks.read(n_rows) * blink_uv
            yield block * self.gain + next(mains) * self.mains_uv
