"""Passing damage of known kinds. Each spoils a burst, a view `(n, n_channels)`, in place."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from baseline_rt.arrays import Floats
from baseline_rt.studies.monitoring.injections import band_noise
from baseline_rt.studies.monitoring.sittings import Sitting

BURST_S, BURST_PERIOD_S = 3.0, 8.0
# A feature that moved by more than the first is damaged, and by less than the second intact.
DAMAGED_DB, INTACT_DB = 6.0, 0.5


def _muscle(burst: Floats, rng: Generator, rate_hz: float) -> None:
    noise = band_noise(rng, len(burst), (20, 100), rate_hz)
    burst[:, rng.integers(burst.shape[1])] += rng.uniform(10, 40) * noise


def _motion(burst: Floats, rng: Generator, rate_hz: float) -> None:
    rms_uv = rng.uniform(10, 60)
    for channel in range(burst.shape[1]):
        burst[:, channel] += rms_uv * band_noise(rng, len(burst), (0.5, 4), rate_hz)


def _frozen(burst: Floats, rng: Generator, rate_hz: float) -> None:
    channel = rng.integers(burst.shape[1])
    burst[:, channel] = burst[0, channel]


def _pops(burst: Floats, rng: Generator, rate_hz: float) -> None:
    since_pop_s = np.arange(len(burst)) / rate_hz % 1
    decay = np.exp(-since_pop_s / rng.uniform(0.05, 0.25))
    burst[:, rng.integers(burst.shape[1])] += rng.choice([-1, 1]) * rng.uniform(80, 300) * decay


def _broadband(burst: Floats, rng: Generator, rate_hz: float) -> None:
    burst[:, rng.integers(burst.shape[1])] += rng.normal(0, rng.uniform(10, 30), len(burst))


def _blinks(burst: Floats, rng: Generator, rate_hz: float) -> None:
    seconds = np.arange(len(burst)) / rate_hz - rng.uniform(0.5, 2.5)
    widths = seconds / np.where(seconds < 0, 0.05, rng.uniform(0.06, 0.12))
    shares = rng.uniform(0.1, 1, burst.shape[1])
    burst += rng.uniform(50, 300) * np.outer(np.exp(-(widths**2) / 2), shares)


def _sway(burst: Floats, rng: Generator, rate_hz: float) -> None:
    burst += rng.uniform(10, 60) * band_noise(rng, len(burst), (0.5, 4), rate_hz)[:, None]


def _clench(burst: Floats, rng: Generator, rate_hz: float) -> None:
    rms_uv = rng.uniform(8, 40)
    for channel in range(burst.shape[1]):
        noise = band_noise(rng, len(burst), (20, 100), rate_hz)
        burst[:, channel] += rms_uv * rng.uniform(0.5, 1) * noise


def _rumble(burst: Floats, rng: Generator, rate_hz: float) -> None:
    low_hz = rng.choice([1, 4, 13, 25])
    noise = band_noise(rng, len(burst), (low_hz, min(low_hz * rng.uniform(2, 12), 40)), rate_hz)
    burst[:, rng.integers(burst.shape[1])] += rng.uniform(5, 30) * noise


def _fading(burst: Floats, rng: Generator, rate_hz: float) -> None:
    channel = burst[:, rng.integers(burst.shape[1])]
    channel -= rng.uniform(0.6, 0.95) * (channel - channel.mean())


def _tone(burst: Floats, rng: Generator, rate_hz: float) -> None:
    phase = 2 * np.pi * rng.uniform(15, 38) * np.arange(len(burst)) / rate_hz
    burst[:, rng.integers(burst.shape[1])] += rng.uniform(10, 40) * np.sin(phase)


def _steps(burst: Floats, rng: Generator, rate_hz: float) -> None:
    levels_uv = rng.normal(0, rng.uniform(30, 100), 6)
    burst[:, rng.integers(burst.shape[1])] += levels_uv[np.arange(len(burst)) * 6 // len(burst)]


def _chewing(burst: Floats, rng: Generator, rate_hz: float) -> None:
    envelope = rng.uniform(15, 50) * np.sin(1.5 * np.pi * np.arange(len(burst)) / rate_hz) ** 8
    for channel in range(burst.shape[1]):
        burst[:, channel] += envelope * band_noise(rng, len(burst), (15, 100), rate_hz)


Damage = Callable[[Floats, Generator, float], None]
# The kinds that the reported figures are about.
DAMAGE: dict[str, Damage] = {
    "muscle": _muscle,
    "motion": _motion,
    "frozen": _frozen,
    "pops": _pops,
    "broadband": _broadband,
}
# The fit also sees these, so that it does not suit those five alone.
TRAINING_DAMAGE: dict[str, Damage] = {
    **DAMAGE,
    "blinks": _blinks,
    "sway": _sway,
    "clench": _clench,
    "rumble": _rumble,
    "fading": _fading,
}
# It never sees these.
UNSEEN_DAMAGE: dict[str, Damage] = {"tone": _tone, "steps": _steps, "chewing": _chewing}


def with_bursts(sitting: Sitting, damage: Damage, rng: Generator) -> Sitting:
    """After the calibration, 3 s in every 8 are damaged."""
    samples = sitting.samples.copy()
    first_s = sitting.calibration_s + rng.uniform(2, BURST_PERIOD_S - BURST_S)
    for start_s in np.arange(first_s, sitting.seconds - BURST_S, BURST_PERIOD_S):
        burst = samples[sitting.row_at(start_s) : sitting.row_at(start_s + BURST_S)]
        damage(burst, rng, sitting.recording.rate_hz)
    return sitting.with_samples(samples)
