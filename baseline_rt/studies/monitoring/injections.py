"""Lasting faults of known kind, place and time, added to real recordings."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from scipy import signal

from baseline_rt.arrays import Bools, Floats
from baseline_rt.channels import folded
from baseline_rt.studies.monitoring.sittings import Sitting

_NOISE_OVER_QUIET = 1.5
_ALPHA_CHANNELS = ("tp9", "tp10")


def shaped_noise(
    rng: Generator, n_samples: int, rate_hz: float, gain: Callable[[Floats], Floats | Bools]
) -> Floats:
    """Gaussian noise of unit RMS, whose amplitude at each frequency in Hz follows `gain`."""
    gains = gain(np.fft.rfftfreq(n_samples, 1 / rate_hz).astype(np.float64))
    noise = np.fft.irfft(np.fft.rfft(rng.standard_normal(n_samples)) * gains, n_samples)
    return np.asarray(noise / noise.std())


def band_noise(
    rng: Generator, n_samples: int, band_hz: tuple[float, float], rate_hz: float
) -> Floats:
    """Gaussian noise of unit RMS with a flat spectrum within the band."""
    return shaped_noise(rng, n_samples, rate_hz, lambda hz: (hz >= band_hz[0]) & (hz <= band_hz[1]))


def with_gain(sitting: Sitting, channel: int, gain: float, ramp_s: float = 0.0) -> Sitting:
    """One channel amplified about its mean, at once or evenly in dB over `ramp_s`."""
    samples = sitting.samples.copy()
    tail = samples[sitting.row_at(sitting.onset_s) :, channel]
    reached = np.minimum((np.arange(len(tail)) + 1) / max(sitting.row_at(ramp_s), 1), 1)
    offset_uv = np.nanmean(tail)
    tail[:] = offset_uv + gain**reached * (tail - offset_uv)
    return sitting.with_samples(samples)


def with_noise(sitting: Sitting, channel: int, rng: Generator) -> Sitting:
    """1-40 Hz noise on one channel, at 1.5 times its quiet RMS."""
    samples = sitting.samples.copy()
    tail = samples[sitting.row_at(sitting.onset_s) :, channel]
    noise = band_noise(rng, len(tail), (1, 40), sitting.recording.rate_hz)
    tail += _NOISE_OVER_QUIET * sitting.quiet_rms_uv[channel] * noise
    return sitting.with_samples(samples)


def with_loose(sitting: Sitting, channel: int, rng: Generator, rms_uv: float = 40.0) -> Sitting:
    """Wander of 0.25-4 Hz on one channel, and 1-100 Hz noise at 0.6 times its size."""
    samples, rate_hz = sitting.samples.copy(), sitting.recording.rate_hz
    tail = samples[sitting.row_at(sitting.onset_s) :, channel]
    wander, hiss = (band_noise(rng, len(tail), hz, rate_hz) for hz in ((0.25, 4), (1, 100)))
    tail += rms_uv * (wander + 0.6 * hiss)
    return sitting.with_samples(samples)


def with_other_wearer(sitting: Sitting, other: Sitting) -> Sitting:
    """Another recording from the onset on."""
    onset = sitting.row_at(sitting.onset_s)
    return sitting.with_samples(np.vstack([sitting.samples[:onset], other.samples[onset:]]))


def with_bridge(sitting: Sitting, channel: int, rng: Generator) -> Sitting:
    """A channel and the next one share their mean, each with 0.3 µV of its amplifier's noise."""
    samples = sitting.samples.copy()
    tail, pair = (
        samples[sitting.row_at(sitting.onset_s) :],
        [channel, (channel + 1) % samples.shape[1]],
    )
    tail[:, pair] = tail[:, pair].mean(axis=1, keepdims=True) + rng.normal(0, 0.3, (len(tail), 2))
    return sitting.with_samples(samples)


def with_mains(sitting: Sitting, channel: int, rms_uv: float = 100.0) -> Sitting:
    """Hum at 50 Hz on one channel."""
    samples = sitting.samples.copy()
    tail = samples[sitting.row_at(sitting.onset_s) :, channel]
    seconds = np.arange(len(tail)) / sitting.recording.rate_hz
    tail += np.sqrt(2) * rms_uv * np.sin(2 * np.pi * 50 * seconds)
    return sitting.with_samples(samples)


def with_alpha_rise(sitting: Sitting, rng: Generator, seconds: float = 30.0) -> Sitting:
    """A 9-11 Hz rhythm that quadruples alpha power on TP9 and TP10, or else on every channel."""
    samples, rate_hz = sitting.samples.copy(), sitting.recording.rate_hz
    names = folded(sitting.recording.channels)
    channels = [i for i, name in enumerate(names) if name in _ALPHA_CHANNELS] or range(len(names))
    span = samples[sitting.row_at(sitting.onset_s) : sitting.row_at(sitting.onset_s + seconds)]
    frequencies_hz, density = signal.welch(
        sitting.filtered(), rate_hz, nperseg=round(rate_hz), average="median", axis=0
    )
    alpha_uv2 = density[(frequencies_hz >= 8) & (frequencies_hz < 13)].sum(axis=0)
    rhythm = band_noise(rng, len(span), (9, 11), rate_hz)
    for channel in channels:
        span[:, channel] += np.sqrt(3 * alpha_uv2[channel]) * rhythm
    return sitting.with_samples(samples)
