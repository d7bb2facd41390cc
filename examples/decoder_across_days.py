"""Train a scikit-learn decoder on one day, and use it on the next day's stream.

    python examples/decoder_across_days.py                  # a simulated Muse
    python examples/decoder_across_days.py day1.edf day2.edf

In a recording, each marker names the class that holds until the next marker, which must be more
than a window (2 s) later. The frames of a live stream that starts from the first day's baseline
can go to the same decoder.
"""

import sys
from collections.abc import Iterator

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from baseline_rt import BaselineError, Engine, Recording, read_recording
from baseline_rt.engine.recording import RecordedMarker
from baseline_rt.messages import Frame, Marker
from baseline_rt.sources.simulator import Simulator


def simulate_day(seed: int, gains: list[float]) -> Recording:
    """Five minutes of 6 s blocks with more and less alpha. `gains` is how the headset sits."""
    headset = Simulator(seed=seed)
    n_rows = round(6 * headset.rate_hz)
    blocks, markers = [], []
    for label in ["focused", "relaxed"] * 25:
        headset.stop()
        if label == "relaxed":
            headset.start("alpha")
        markers.append(RecordedMarker(len(blocks) * n_rows, label))
        blocks.append(headset.read(n_rows) * gains)
    return Recording(np.concatenate(blocks), headset.channels, headset.rate_hz, markers)


def labelled_frames(engine: Engine, recording: Recording) -> Iterator[tuple[list[float], str]]:
    """Each usable frame whose window lies within one class, as it arrives."""
    cue = None
    for message in engine.run(recording):
        match message:
            case Marker():
                cue = message
            case Frame(aligned=list(aligned), usable=True) if cue:
                if message.t - cue.t >= engine.settings.window_s:
                    yield aligned, cue.label


def checked(frames: Iterator[tuple[list[float], str]], day: str) -> tuple[list, list[str]]:
    """The rows and their labels, if they are of several classes."""
    pairs = list(frames)
    if len({label for _, label in pairs}) < 2:
        sys.exit(
            f"error: The {day} day has no usable frames of two classes. It needs clean signal to "
            "calibrate on, and markers over 2 s apart. For evoked responses, see oddball.py."
        )
    return [row for row, _ in pairs], [label for _, label in pairs]


def accuracy_next_day(first: Recording, second: Recording, alignment: str) -> float:
    # Calibrate on the task, not on rest: tracking centres on the mix of all classes.
    engine = Engine(first.channels, first.rate_hz, alignment=alignment, shrinkage=1)
    engine.calibrate(seconds=60)
    rows, labels = checked(labelled_frames(engine, first), "first")
    decoder = make_pipeline(StandardScaler(), LogisticRegression()).fit(rows, labels)

    # No calibration and no training today. The engine starts from yesterday's baseline.
    engine = Engine(
        second.channels, second.rate_hz, baseline=engine.baseline, settings=engine.settings
    )
    return float(decoder.score(*checked(labelled_frames(engine, second), "second")))


def main(paths: list[str]) -> None:
    if len(paths) not in (0, 2):
        sys.exit(__doc__)
    days = [read_recording(path) for path in paths]
    days = days or [simulate_day(1, [1.0, 1.0, 1.0, 1.0]), simulate_day(2, [0.4, 0.6, 0.5, 0.4])]
    for alignment in ("none", "ema"):
        print(f"{alignment}: {accuracy_next_day(*days, alignment):.0%} right on the second day")


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except BaselineError as error:
        sys.exit(f"error: {error}")
