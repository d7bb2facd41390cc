"""Sessions in which the truth is known."""

import numpy as np

from baseline_rt import Engine
from baseline_rt.engine.recording import RecordedMarker, Recording
from baseline_rt.recordings.export import bdf_chunks
from baseline_rt.sources.simulator import Simulator

RATE_HZ = 128
CHANNELS = ["C3", "Cz", "C4"]


def covariances(seed, power=1.0, n_trials=60, n_channels=3):
    signal = np.random.default_rng(seed).standard_normal((n_trials, n_channels, 40))
    return power * signal @ signal.mT / 40


def imagery(seed, gains=(1, 1, 1), n_trials=60):
    """Epochs in which `left` weakens C4 and `right` weakens C3, and their labels."""
    rng = np.random.default_rng(seed)
    labels = rng.permutation(["left", "right"] * (n_trials // 2))
    epochs = rng.normal(0, 5, (n_trials, 3, 4 * RATE_HZ))
    epochs[labels == "left", 2] *= 0.75
    epochs[labels == "right", 0] *= 0.75
    return epochs * np.array(gains)[:, None], labels


def save_epochs(path, epochs, labels, channels=CHANNELS, rate_hz=RATE_HZ):
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savez(path, epochs=epochs, labels=labels, channels=channels, rate_hz=rate_hz)
    return path


def as_recording(epochs, labels, channels=CHANNELS, **fields):
    """The epochs end to end, on an amplifier's offset."""
    markers = [RecordedMarker(n * epochs.shape[2], str(label)) for n, label in enumerate(labels)]
    return Recording(np.concatenate(epochs, axis=1).T + 800, channels, RATE_HZ, markers, **fields)


def save_recording(path, recording):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"".join(bdf_chunks(recording)))
    return path


def save_imagery(folder, last_gains, n_people=3, earlier_gains=((1, 1, 1), (1, 1, 1))):
    for person in range(n_people):
        for day, gains in enumerate([*earlier_gains, last_gains], 1):
            save_epochs(folder / f"s{person}" / f"day{day}.npz", *imagery([person, day], gains))
    return folder


def save_rest_and_task(folder, task_gains, channels=("T7", "Cz", "T8")):
    """One person for each gain, each with a level of their own."""
    labels = np.array(["rest"] * 3 + ["sums"] * 3)
    for person, gain in enumerate(task_gains):
        epochs = np.random.default_rng(person).normal(0, 3 * 2**person, (6, 3, 20 * RATE_HZ))
        epochs[labels == "sums", 0] *= gain
        save_epochs(folder / f"s{person}" / "day1.npz", epochs, labels, list(channels))
    return folder


def muse_recording(seed, seconds, gains=1.0):
    headset = Simulator(seed=seed)
    samples = headset.read(round(seconds * headset.rate_hz)) * gains
    return Recording(samples, headset.channels, headset.rate_hz)


def muse_baseline(seed, seconds=30, gains=1.0, created_at=None, **engine_options):
    recording = muse_recording(seed, seconds + 30, gains)
    engine = Engine(recording.channels, recording.rate_hz, **engine_options)
    engine.calibrate(seconds)
    engine.push(recording.samples, created_at)
    return engine.baseline
