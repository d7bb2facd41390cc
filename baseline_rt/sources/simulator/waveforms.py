"""Endless seeded signals, from which the simulator builds EEG and its faults.

Each is made in blocks of its own choosing and read through a `Tape`, so what comes out never
depends on how much is read at a time.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import count

import numpy as np
from numpy.random import Generator

from baseline_rt.arrays import Floats

BLOCK_S = 2.0
Density = Callable[[Floats], Floats]


class Tape:
    """Reads any number of rows from an endless series of blocks."""

    def __init__(self, blocks: Iterator[Floats]) -> None:
        self._blocks = blocks
        self._left = next(blocks)

    def read(self, n_rows: int) -> Floats:
        """The next rows, which the caller may change."""
        pieces = []
        while n_rows > len(self._left):
            pieces.append(self._left)
            n_rows -= len(self._left)
            self._left = next(self._blocks)
        rows, self._left = self._left[:n_rows], self._left[n_rows:]
        return np.concatenate([*pieces, rows]) if pieces else rows


def block_rows(rate_hz: float) -> int:
    """The length of a block of noise."""
    return round(BLOCK_S * rate_hz)


def noise(rng: Generator, rate_hz: float, n_columns: int, density: Density) -> Iterator[Floats]:
    """Stationary Gaussian noise whose one-sided density in µV²/Hz is `density(hz)`, `hz` a column.

    Random spectra are overlapped by half under a sine window, whose squares sum to one.
    """
    half = block_rows(rate_hz)
    hz = np.fft.rfftfreq(2 * half, 1 / rate_hz).astype(np.float64)[:, None]
    amplitude = np.sqrt(density(hz) * rate_hz * half / 2)
    window = np.sin(np.pi * (np.arange(2 * half) + 0.5) / (2 * half))[:, None]

    def draw() -> Floats:
        spectrum = rng.standard_normal((half + 1, 2 * n_columns)).view(np.complex128)
        return np.asarray(np.fft.irfft(spectrum * amplitude, axis=0) * window)

    earlier = draw()
    while True:
        later = draw()
        yield earlier[half:] + later[:half]
        earlier = later


def band(rate_hz: float, low_hz: float, high_hz: float) -> Density:
    """A flat density with an RMS of 1, cut off where the rate ends."""
    high_hz = min(high_hz, rate_hz / 2)
    return lambda hz: ((hz >= low_hz) & (hz < high_hz)) / (high_hz - low_hz)


def peak(centre_hz: float, width_hz: float) -> Density:
    """A narrow rhythm with an RMS of 1. Being noise, it waxes and wanes."""
    return lambda hz: (
        np.exp(-0.5 * ((hz - centre_hz) / width_hz) ** 2) / (width_hz * np.sqrt(2 * np.pi))
    )


def hum(rate_hz: float, mains_hz: float) -> Iterator[Floats]:
    """A sine wave of amplitude 1, or silence where an amplifier's filter would remove it."""
    n_rows = block_rows(rate_hz)
    for first in count(0, n_rows):
        phase = 2 * np.pi * mains_hz / rate_hz * np.arange(first, first + n_rows)[:, None]
        yield np.sin(phase) * (mains_hz < rate_hz / 2)


def events(
    rng: Generator, rate_hz: float, shape: Floats, every_s: float, at_once: bool = True
) -> Iterator[Floats]:
    """A shape that recurs at irregular times, in somewhat varying size."""
    pause_rows = max(every_s * rate_hz - len(shape), 1)
    for index in count():
        if index or not at_once:
            yield np.zeros((round(rng.gamma(3, pause_rows / 3)), 1))
        yield shape[:, None] * rng.uniform(0.8, 1.2)


def blink_shape(rate_hz: float) -> Floats:
    """A peak of about 1 and the undershoot that a headset's high-pass filter leaves."""
    t = np.arange(round(0.9 * rate_hz)) / rate_hz
    return 1.1 * np.exp(-0.5 * ((t - 0.15) / 0.04) ** 2) - 0.33 * np.exp(
        -0.5 * ((t - 0.38) / 0.12) ** 2
    )


def pop_shape(rate_hz: float) -> Floats:
    """A jump of 1 that dies away."""
    return np.exp(-np.arange(round(0.7 * rate_hz)) / (0.1 * rate_hz))


def is_frontal(channel: str) -> bool:
    """Whether a 10-20 name lies on the forehead."""
    return re.match(r"fp|af|f[\dz]", channel, re.IGNORECASE) is not None


def blink_pattern(channels: Sequence[str]) -> Floats:
    """How much of a blink each channel gets."""
    names = [name.upper() for name in channels]
    if set(names) <= {"TP9", "AF7", "AF8", "TP10"}:
        # A Muse's reference is on the forehead, so its ears show the blink, upside down.
        return np.array([0.22 if is_frontal(name) else -1.0 for name in names])
    return np.array(
        [1.0 if name[:2] in ("FP", "AF") else 0.5 if is_frontal(name) else 0.15 for name in names]
    )
