"""Random faults and changes of state, added to real recordings to fit the drift detector on.

They vary in kind, size, speed, montage and rate far beyond the faults that the evaluations inject.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import signal

from baseline_rt.arrays import Floats, Ints
from baseline_rt.studies.monitoring.injections import band_noise, shaped_noise
from baseline_rt.studies.monitoring.sittings import Sitting

SOUND, GAIN, NOISE = range(3)
# An episode's signal before and after its onset.
LEAD_S, TAIL_S = 62.0, 70.0
_CALIBRATION_S = 60.0
# A noise floor has taken in a step after this long.
_FLOOR_LAG_S = 14.0
_KINDS = {"gain": 0.31, "noise": 0.24, "refit": 0.17, "wearer": 0.22, "mains": 0.06}
_NOISES = {"flat": 0.4, "white": 0.12, "pink": 0.12, "loose": 0.08, "fast": 0.07, "tone": 0.07}
_NOISES |= {"wander": 0.07, "pops": 0.07}
_RATES_HZ = (100, 128, 200, 500)
# A tilt is given for each classic band and for what lies above them, and holds at these knots.
_KNOTS_HZ = (2.5, 6, 8.5, 12, 16, 28, 33, 60)
_KNOT_LEVELS = [0, 1, 2, 2, 3, 3, 4, 5]


class Episode(NamedTuple):
    """A minute to calibrate on, and a later stretch that changes at `LEAD_S`."""

    kind: str
    calibration: Floats
    samples: Floats
    rate_hz: float
    labels: Ints  # (n_channels,)
    visible_s: float  # from the onset until the change shows in the noise floors
    donor: str | None  # the other person whose signal it holds


def draw_episode(sitting: Sitting, donors: Sequence[Sitting], rng: Generator) -> Episode:
    """`donors` are other people's sittings on the same headset."""
    channels = draw_montage(sitting, rng) if rng.random() < 0.4 else sitting.sound_channels
    rate_hz = sitting.recording.rate_hz
    onset_s = rng.uniform(LEAD_S + 5, max(sitting.seconds - TAIL_S, LEAD_S + 30))
    first = sitting.row_at(rng.choice([0, rng.uniform(0, onset_s - LEAD_S)]))
    calibration = sitting.samples[first : first + sitting.row_at(_CALIBRATION_S), channels]
    rows = slice(sitting.row_at(onset_s - LEAD_S), sitting.row_at(onset_s + TAIL_S))
    samples, rms_uv = sitting.samples[rows, channels], sitting.quiet_rms_uv[channels]

    kind, donor = _draw(_KINDS, rng), None
    if kind != "wearer" and rng.random() < 0.12:
        samples = _in_another_state(samples, rate_hz, rms_uv, rng)
    tail, labels = samples[sitting.row_at(LEAD_S) :], np.full(len(channels), SOUND)
    ramp_s = rng.uniform(5, 40) if rng.random() < 0.35 and kind != "refit" else 0.0
    reached = np.minimum((np.arange(len(tail)) + 1) / max(ramp_s * rate_hz, 1), 1)[:, None]
    faulty = _draw_faulty(len(channels), rng)
    if kind == "gain":
        gains_db = [_draw_gain_db(bool(ramp_s), rng) for _ in faulty]
        if len(faulty) == len(channels):
            gains_db = [math.copysign(max(abs(gains_db[0]), 5.5), gains_db[0])] * len(faulty)
        tail[:, faulty] = _amplified(tail[:, faulty], reached * gains_db)
        labels[faulty] = GAIN
    elif kind == "noise":
        is_odd_one = len(faulty) == 1 and len(channels) > 2
        noises = [_draw_noise(len(tail), rate_hz, rms_uv[c], is_odd_one, rng) for c in faulty]
        tail[:, faulty] += reached * np.transpose(noises)
        labels[faulty] = NOISE
    elif kind == "mains":
        # Hum is no matter for the networks, whether it comes or goes.
        humming = [tail] if rng.random() < 0.5 else [calibration, samples[: -len(tail)]]
        cycles, size_uv = rng.choice([50, 60]) / rate_hz, _between(10, 200, rng) * (rate_hz > 125)
        for part in humming:
            part[:, faulty] += size_uv * np.sin(2 * np.pi * cycles * np.arange(len(part)))[:, None]
    elif kind == "wearer":
        tail += reached * (_in_another_state(tail, rate_hz, rms_uv, rng) - tail)
    else:
        donor = _refit(tail, channels, donors, rng)
    if rng.random() < 0.25:
        new_hz = int(rng.choice(_RATES_HZ))
        calibration, samples = (
            signal.resample_poly(its - its.mean(axis=0), new_hz, round(rate_hz), axis=0)
            for its in (calibration, samples)
        )
        rate_hz = float(new_hz)
    return Episode(kind, calibration, samples, rate_hz, labels, _FLOOR_LAG_S + 0.75 * ramp_s, donor)


def draw_montage(sitting: Sitting, rng: Generator) -> Ints:
    """Some of a sitting's sound channels."""
    sound = sitting.sound_channels
    return np.sort(rng.permutation(sound)[: rng.choice([1, 2, 2, 3, 4, 6, 8])])


def _draw(shares: dict[str, float], rng: Generator) -> str:
    return str(rng.choice(list(shares), p=list(shares.values())))


def _between(low: float, high: float, rng: Generator) -> float:
    """Uniform on a logarithmic scale."""
    return float(low * (high / low) ** rng.random())


def _draw_faulty(n_channels: int, rng: Generator) -> Ints:
    """Mostly one channel, sometimes up to half of them, and now and then all."""
    some = int(rng.integers(1, max(n_channels // 2, 1) + 1))
    return rng.permutation(n_channels)[: rng.choice([1, some, n_channels], p=[0.72, 0.2, 0.08])]


def _draw_gain_db(is_ramp: bool, rng: Generator) -> float:
    shares = [0.0, 0.7, 0.3] if is_ramp else [0.7, 0.2, 0.1]
    low_db, high_db = [(5.0, 8.0), (6.0, 12.0), (10.0, 22.0)][rng.choice(3, p=shares)]
    return float(rng.uniform(low_db, high_db) * rng.choice([-1, 1]))


def _amplified(samples: Floats, gains_db: Floats) -> Floats:
    offsets_uv = samples.mean(axis=0)
    return np.asarray(offsets_uv + (samples - offsets_uv) * 10 ** (gains_db / 20))


def _refit(tail: Floats, channels: Ints, donors: Sequence[Sitting], rng: Generator) -> str | None:
    """Put in another person's signal and name them, or else give each channel its own gain."""
    donors = [its for its in donors if set(channels) <= set(its.sound_channels)]
    donors = [its for its in donors if len(its.samples) > 1.5 * len(tail)]
    if not donors or rng.random() < 0.15:
        signs = rng.permutation(np.resize([1, -1], len(channels)))
        tail[:] = _amplified(tail, rng.uniform(3, 9, len(channels)) * signs)
        return None
    donor = donors[rng.integers(len(donors))]
    first = rng.integers(len(tail) // 4, len(donor.samples) - len(tail))
    theirs = donor.samples[first : first + len(tail), channels]
    tail[:] = theirs - theirs[:50].mean(axis=0) + tail[:50].mean(axis=0)
    return donor.person


def _draw_noise(
    n_samples: int, rate_hz: float, quiet_uv: float, is_odd_one: bool, rng: Generator
) -> Floats:
    """Slow noise is a fault only where most channels lack it; elsewhere it may be the eyes'."""

    def band(low_hz: float, high_hz: float) -> Floats:
        return band_noise(rng, n_samples, (low_hz, high_hz), rate_hz)

    kind, seconds = _draw(_NOISES, rng), np.arange(n_samples) / rate_hz
    rms_uv = quiet_uv * (_between(1.2, 2.2, rng) if rng.random() < 0.6 else _between(2, 12, rng))
    if kind == "white":
        high_hz = min(rate_hz / 2, _between(60, 300, rng))
        return rms_uv * math.sqrt(high_hz / 40) * band(0, high_hz)
    if kind == "pink":
        slope = rng.uniform(0.2, 0.6)
        pink = shaped_noise(rng, n_samples, rate_hz, lambda hz: (hz > 0.5) / (hz + 0.01) ** slope)
        return 1.5 * rms_uv * pink
    if kind == "loose":
        hum = rng.choice([0, 1.4]) * np.sin(2 * np.pi * 50 * seconds)
        hiss = _between(0.25, 1, rng) * band(1, 100)
        return np.asarray(max(2 * rms_uv, 15) * (band(0.25, 4) + hiss + hum))
    if kind == "fast":
        return max(quiet_uv * _between(3, 10, rng), 20) * band(_between(10, 20, rng), 100)
    if kind == "tone":
        return np.asarray(3 * rms_uv * np.sin(2 * np.pi * rng.uniform(15, 38) * seconds))
    if kind == "wander" and is_odd_one:
        return max(quiet_uv * _between(5, 15, rng), 40) * band(0.3, _between(3, 8, rng))
    if kind == "pops" and is_odd_one:
        onsets = rng.random(n_samples) < _between(1.5, 4, rng) / rate_hz
        heights_uv = onsets * rng.choice([-1, 1], n_samples) * _between(80, 300, rng)
        decay = math.exp(-1 / rate_hz / _between(0.05, 0.3, rng))
        return np.asarray(signal.lfilter([1], [1, -decay], heights_uv))
    return rms_uv * band(rng.uniform(0.5, 2), rng.uniform(35, 48))


def _in_another_state(samples: Floats, rate_hz: float, rms_uv: Floats, rng: Generator) -> Floats:
    """With a rhythm added, or with the spectrum tilted as by the eyes, drowsiness or muscles."""
    (n_samples, n_channels), kind = (
        samples.shape,
        rng.choice(["rhythm", "eyes", "drowsiness", "tone"]),
    )
    is_widespread = kind == "drowsiness" or rng.random() < 0.6
    reach = rng.uniform(0.6, 1, n_channels) if is_widespread else rng.random(n_channels) ** 2
    if kind == "rhythm":
        hz = rng.uniform(8.5, 12) if rng.random() < 0.75 else rng.uniform(5, 7)
        rhythm = band_noise(rng, n_samples, (hz - 1, hz + 1), rate_hz)
        rhythm += 0.3 * rng.random() * band_noise(rng, n_samples, (2 * hz - 2, 2 * hz + 2), rate_hz)
        return samples + np.outer(rhythm, reach * rms_uv * _between(0.7, 4, rng))
    if kind == "drowsiness":
        slow_db = rng.uniform(4, 16) * rng.uniform([1, 0.5, 0], [1, 1, 0.7])
        tilt_db = np.append(slow_db, rng.uniform([-4, -8, -8], [3, 0, 0])) * rng.choice([1, 1, -1])
    elif kind == "eyes":
        shares = rng.uniform([0, 0.1, 1, 0.1, 0, 0], [0.3, 0.45, 1, 0.45, 0.3, 0.45])
        tilt_db = rng.uniform(6, 16) * rng.choice([-1, 1]) * shares
    else:
        tilt_db = rng.uniform(-14, 12) * rng.uniform(
            [0, 0, 0, 0.3, 1, 0.6], [0, 0.1, 0.3, 0.8, 1, 1.2]
        )
    gains_db = np.outer(
        np.interp(np.fft.rfftfreq(n_samples, 1 / rate_hz), _KNOTS_HZ, tilt_db[_KNOT_LEVELS]), reach
    )
    offsets_uv = samples.mean(axis=0)
    spectrum = np.fft.rfft(samples - offsets_uv, axis=0) * 10 ** (gains_db / 20)
    return np.asarray(offsets_uv + np.fft.irfft(spectrum, n_samples, axis=0))
