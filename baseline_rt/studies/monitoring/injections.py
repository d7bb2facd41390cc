"""Faults of known kind, place and time, added to real recordings."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from scipy import signal

from baseline_rt.arrays import Floats
from baseline_rt.engine.montage import folded
from baseline_rt.studies.monitoring.sittings import CALIBRATION_S, Sitting

ONSET_S = 100.0
BURST_S, BURST_PERIOD_S = 3.0, 8.0

_NOISE_OVER_QUIET = 1.5
_ALPHA_CHANNELS = ("tp9", "tp10")


def band_noise(
    rng: Generator, n_samples: int, band_hz: tuple[float, float], rate_hz: float
) -> Floats:
    """Gaussian noise of unit RMS with a flat spectrum within the band."""
    frequencies_hz = np.fft.rfftfreq(n_samples, 1 / rate_hz)
    within = (frequencies_hz >= band_hz[0]) & (frequencies_hz <= band_hz[1])
    noise = np.fft.irfft(np.fft.rfft(rng.standard_normal(n_samples)) * within, n_samples)
    return np.asarray(noise / noise.std())


# Lasting changes


def with_gain(
    sitting: Sitting, channel: int, gain: float, onset_s: float = ONSET_S, ramp_s: float = 0.0
) -> Sitting:
    """One channel amplified about its mean, at once or evenly in dB over `ramp_s`."""
    samples = sitting.samples.copy()
    tail = samples[sitting.row_at(onset_s) :, channel]
    reached = np.minimum((np.arange(len(tail)) + 1) / max(sitting.row_at(ramp_s), 1), 1)
    offset_uv = np.nanmean(tail)
    tail[:] = offset_uv + gain**reached * (tail - offset_uv)
    return sitting.with_samples(samples)


def with_noise(sitting: Sitting, channel: int, rng: Generator, onset_s: float = ONSET_S) -> Sitting:
    """1-40 Hz noise on one channel, at 1.5 times its quiet RMS."""
    samples = sitting.samples.copy()
    tail = samples[sitting.row_at(onset_s) :, channel]
    noise = band_noise(rng, len(tail), (1, 40), sitting.recording.rate_hz)
    tail += _NOISE_OVER_QUIET * sitting.quiet_rms_uv[channel] * noise
    return sitting.with_samples(samples)


def with_other_wearer(sitting: Sitting, other: Sitting, onset_s: float = ONSET_S) -> Sitting:
    """Another recording from the onset on."""
    onset = sitting.row_at(onset_s)
    return sitting.with_samples(np.vstack([sitting.samples[:onset], other.samples[onset:]]))


def with_bridge(sitting: Sitting, channel: int, rng: Generator) -> Sitting:
    """A channel and the next one share their mean, each with 0.3 µV of its amplifier's noise."""
    samples = sitting.samples.copy()
    tail, pair = samples[sitting.row_at(ONSET_S) :], [channel, (channel + 1) % samples.shape[1]]
    tail[:, pair] = tail[:, pair].mean(axis=1, keepdims=True) + rng.normal(0, 0.3, (len(tail), 2))
    return sitting.with_samples(samples)


def with_mains(sitting: Sitting, channel: int, rms_uv: float = 100.0) -> Sitting:
    """Hum at 50 Hz on one channel."""
    samples = sitting.samples.copy()
    tail = samples[sitting.row_at(ONSET_S) :, channel]
    seconds = np.arange(len(tail)) / sitting.recording.rate_hz
    tail += np.sqrt(2) * rms_uv * np.sin(2 * np.pi * 50 * seconds)
    return sitting.with_samples(samples)


def with_alpha_rise(sitting: Sitting, rng: Generator, seconds: float = 30.0) -> Sitting:
    """A 9-11 Hz rhythm that quadruples alpha power on TP9 and TP10, or else on every channel."""
    samples, rate_hz = sitting.samples.copy(), sitting.recording.rate_hz
    names = folded(sitting.recording.channels)
    channels = [i for i, name in enumerate(names) if name in _ALPHA_CHANNELS] or range(len(names))
    span = samples[sitting.row_at(ONSET_S) : sitting.row_at(ONSET_S + seconds)]
    frequencies_hz, density = signal.welch(
        sitting.filtered(), rate_hz, nperseg=round(rate_hz), average="median", axis=0
    )
    alpha_uv2 = density[(frequencies_hz >= 8) & (frequencies_hz < 13)].sum(axis=0)
    rhythm = band_noise(rng, len(span), (9, 11), rate_hz)
    for channel in channels:
        span[:, channel] += np.sqrt(3 * alpha_uv2[channel]) * rhythm
    return sitting.with_samples(samples)


# Passing damage. Each function spoils `burst`, a view `(n, n_channels)`, in place.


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
    "rumble": _rumble,
    "fading": _fading,
}
# It never sees these.
UNSEEN_DAMAGE: dict[str, Damage] = {"tone": _tone, "steps": _steps, "chewing": _chewing}


def with_bursts(sitting: Sitting, damage: Damage, rng: Generator) -> Sitting:
    """After the calibration, 3 s in every 8 are damaged."""
    samples = sitting.samples.copy()
    first_s = CALIBRATION_S + rng.uniform(2, BURST_PERIOD_S - BURST_S)
    for start_s in np.arange(first_s, sitting.seconds - BURST_S, BURST_PERIOD_S):
        burst = samples[sitting.row_at(start_s) : sitting.row_at(start_s + BURST_S)]
        damage(burst, rng, sitting.recording.rate_hz)
    return sitting.with_samples(samples)
