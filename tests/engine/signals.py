"""Signals and shorthands that the engine's tests share."""

import numpy as np

from baseline_rt import Engine
from baseline_rt.sources.simulator import Simulator

MUSE = ["TP9", "AF7", "AF8", "TP10"]


def names(n_channels):
    return [f"E{index}" for index in range(n_channels)]


def noise(seconds, n_channels=4, rate_hz=256, seed=0):
    """Correlated noise with a falling spectrum, and no artifact."""
    rng = np.random.default_rng(seed)
    n_samples = round(seconds * rate_hz)
    white = rng.normal(size=(n_samples, n_channels)) + 0.5 * rng.normal(size=(n_samples, 1))
    slope = 1 / np.sqrt(np.maximum(np.fft.rfftfreq(n_samples, 1 / rate_hz), 1))
    return 40 * np.fft.irfft(np.fft.rfft(white, axis=0) * slope[:, None], n_samples, axis=0)


def of_type(messages, kind):
    return [message for message in messages if message.type == kind]


def column(messages, field):
    return np.array([getattr(frame, field) for frame in of_type(messages, "frame")], float)


def codes(frame):
    return {reason.code: reason.channels for reason in frame.reasons}


def calibrated(samples, channels=MUSE, rate_hz=256, **settings):
    """An engine that has learned from all of `samples`."""
    engine = Engine(channels, rate_hz, **settings)
    engine.calibrate(len(samples) / rate_hz)
    engine.push(samples)
    assert engine.calibration.state == "done"
    return engine


class Wearer:
    """A simulated Muse on an engine that has been calibrated for a minute."""

    def __init__(self, seed=0, channels=MUSE, **settings):
        self.simulator = Simulator(channels, 256, seed=seed)
        self.engine = calibrated(self.simulator.read(60 * 256), channels, **settings)

    def play(self, seconds):
        return self.engine.push(self.simulator.read(round(seconds * 256)))

    def alerts(self, seconds):
        return [(a.state, a.cause, a.channels) for a in of_type(self.play(seconds), "drift")]
