"""Screening against a plain pyRiemann loop, and alignment, and each study at two sizes.

The data are seeded noise of the shapes of BNCI2014_004 and SAM 40, and simulated sittings.
Times are CPU on one thread.
"""

import io
import tempfile
import time
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path

import edfio
import numpy as np
from pyriemann.geometry.distance import distance_riemann
from pyriemann.tangentspace import TangentSpace
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from baseline_rt import AlignmentTransformer, Engine, screen
from baseline_rt.cli.app import app
from baseline_rt.screening.history import MAX_HISTORY, screen_history
from baseline_rt.screening.resampling import N_REPLICATES, SHRINKAGE
from baseline_rt.sources.simulator import Simulator

RNG = np.random.default_rng(0)


def cpu_s(job: Callable[[], object], repeats: int = 1) -> float:
    times = []
    for _ in range(repeats):
        started = time.process_time()
        job()
        times.append(time.process_time() - started)
    return min(times)


def covariances(n_sources: int, n_trials: int, n_channels: int) -> tuple[dict, np.ndarray]:
    def session(gain: float) -> np.ndarray:
        signal = gain * RNG.standard_normal((n_trials, n_channels, 3 * n_channels))
        return signal @ signal.mT

    return {f"day{day}": session(1 + day / 100) for day in range(n_sources)}, session(1)


def plain_loop(sources: dict, target: np.ndarray) -> np.ndarray:
    """The replicates alone, with no bounds, and the target resampled only once."""
    identity = np.eye(target.shape[-1])

    def summary(trials: np.ndarray) -> np.ndarray:
        mean = trials[RNG.integers(len(trials), size=len(trials))].mean(axis=0)
        return (1 - SHRINKAGE) * mean + SHRINKAGE * np.trace(mean) / len(mean) * identity

    replicates = []
    for _ in range(N_REPLICATES):
        shared = summary(target)
        replicates.append(
            [distance_riemann(summary(each), shared, squared=True) for each in sources.values()]
        )
    return np.array(replicates)


def against_pyriemann() -> None:
    print(f"screen: 20 sources of 120 trials, {N_REPLICATES} replicates")
    print(f"{'channels':>8} {'screen ms':>10} {'pyRiemann ms':>13} {'ratio':>6}")
    for n_channels in (3, 4, 8, 16, 32):
        data = covariances(20, 120, n_channels)
        ours_s, theirs_s = cpu_s(partial(screen, *data), 5), cpu_s(partial(plain_loop, *data), 2)
        ratio = theirs_s / ours_s
        print(f"{n_channels:8} {ours_s * 1e3:10.1f} {theirs_s * 1e3:13.0f} {ratio:6.1f}")


def aligning() -> None:
    """The transformer is causal, and so does more than its peers, which fit once."""
    print(f"\n{'µs a row, for so many rows':32} {'1,000':>6} {'10,000':>8} {'peer':>8}")
    for name, peer, shape in (
        ("40 features", StandardScaler(), (40,)),
        ("8 x 8 covariances", TangentSpace(), (8, 24)),
        ("32 x 32 covariances", TangentSpace(), (32, 96)),
    ):
        rows = RNG.standard_normal((10_000, *shape))
        rows = rows @ rows.mT if len(shape) > 1 else rows
        ours = AlignmentTransformer().fit(rows[:200])
        jobs = {"transformer": ours.transform, "Aligner": partial(one_by_one, ours)}
        theirs_us = 1e3 * cpu_s(partial(peer.fit(rows[:200]).transform, rows[:1000]), 3)
        for kind, job in jobs.items():
            few_s, many_s = cpu_s(partial(job, rows[:1000]), 2), cpu_s(partial(job, rows))
            print(f"{f'{kind}, {name}':32} {1e3 * few_s:6.1f} {1e2 * many_s:8.1f} {theirs_us:8.1f}")


def one_by_one(transformer: AlignmentTransformer, rows: np.ndarray) -> None:
    aligner = transformer.aligner()
    for row in rows:
        aligner.update(row)


def live_screening(n_channels: int) -> Callable[[], object]:
    def baseline(seconds: int):
        engine = Engine([f"E{number}" for number in range(n_channels)], 256)
        headset = Simulator(engine.channels, 256, seed=int(RNG.integers(1000)), blinks_per_minute=0)
        engine.calibrate(seconds)
        engine.push(headset.read((seconds + 10) * 256))
        return engine.baseline

    earlier = [baseline(60) for _ in range(MAX_HISTORY)]
    return partial(screen_history, baseline(20), earlier, t=0, pool=True)


def write_dataset(folder: Path, n_people: int, n_sessions: int, labels: list, shape: tuple) -> str:
    channels, n_samples, rate_hz = shape
    for person in range(n_people):
        (folder / f"s{person}").mkdir(parents=True)
        for session in range(n_sessions):
            epochs = RNG.standard_normal((len(labels), len(channels), n_samples), np.float32)
            np.savez(
                folder / f"s{person}" / f"session{session}.npz",
                epochs=(5 * epochs).astype(np.float16),
                labels=labels,
                channels=channels,
                rate_hz=rate_hz,
            )
    return str(folder)


def command(*arguments: str) -> Callable[[], object]:
    def run() -> None:
        with redirect_stdout(io.TextIOWrapper(io.BytesIO())), redirect_stderr(io.StringIO()):
            app([*arguments, "--json"], standalone_mode=False)

    return run


def growth(root: Path) -> None:
    def imagery(n_people: int, n_sessions: int, n_trials: int) -> str:
        labels, shape = ["left", "right"] * (n_trials // 2), (["C3", "Cz", "C4"], 1000, 250)
        return write_dataset(Path(tempfile.mkdtemp(dir=root)), n_people, n_sessions, labels, shape)

    def stress(n_people: int) -> str:
        labels, shape = ["rest"] * 3 + ["task"] * 9, (["T7", "T8"], 3200, 128)
        return write_dataset(Path(tempfile.mkdtemp(dir=root)), n_people, 1, labels, shape)

    def sittings(n_people: int) -> str:
        folder = Path(tempfile.mkdtemp(dir=root))
        for person in range(n_people):
            samples = Simulator(seed=person, wearer=person).read(156 * 256)
            signals = [
                edfio.EdfSignal(signal, 256, label=name, physical_range=(-1000, 1000))
                for name, signal in zip(("TP9", "AF7", "AF8", "TP10"), samples.T, strict=True)
            ]
            edfio.Edf(signals).write(folder / f"p{person}.edf")
        return str(folder)

    def screening(*shape: int) -> Callable[[], object]:
        return partial(screen, *covariances(*shape))

    def evaluate(study: str, *options: str) -> Callable[[str], Callable[[], object]]:
        return lambda folder: command("evaluate", study, folder, *options)

    usual, more_people, more_trials = imagery(3, 5, 120), imagery(30, 5, 120), imagery(3, 5, 1200)
    decoding, rivals = evaluate("decoding"), evaluate("screening", "--simulations", "0")
    deviation = evaluate("deviation")
    jobs = {
        "screen, 20 to 200 sources": (screening(20, 120, 4), screening(200, 120, 4)),
        "screen, 120 to 1,200 trials": (screening(20, 120, 4), screening(20, 1200, 4)),
        "screen command, 20 to 200 files": [
            command("screen", f"{imagery(1, n_files + 1, 120)}/s0") for n_files in (20, 200)
        ],
        "live screening, 4 to 16 channels": (live_screening(4), live_screening(16)),
        "evaluate decoding, 3 to 30 people": (decoding(usual), decoding(more_people)),
        "evaluate decoding, 120 to 1,200 trials": (decoding(usual), decoding(more_trials)),
        "evaluate screening, 3 to 30 people": (rivals(usual), rivals(more_people)),
        "evaluate deviation, 4 to 40 people": (deviation(stress(4)), deviation(stress(40))),
    }
    few, many = sittings(2), sittings(20)
    for study in ("drift", "reliability", "tracking", "calibration"):
        jobs[f"evaluate {study}, 2 to 20 people"] = evaluate(study)(few), evaluate(study)(many)
    print(f"\n{'job':40} {'small s':>8} {'large s':>8} {'growth':>7}")
    for name, (small, large) in jobs.items():
        small_s, large_s = cpu_s(small, 2), cpu_s(large)
        print(f"{name:40} {small_s:8.3f} {large_s:8.3f} {large_s / small_s:7.1f}", flush=True)


def main() -> None:
    with threadpool_limits(1), tempfile.TemporaryDirectory() as root:
        against_pyriemann()
        aligning()
        growth(Path(root))


if __name__ == "__main__":
    main()
