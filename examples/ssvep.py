"""Train an SSVEP decoder on earlier runs, and run it on the live frames of later ones.

    baseline-rt serve &
    python examples/ssvep.py "run[1-3].edf" "run[4-6].edf"

Each marker names the flicker that is watched for the next 3 s, which is the preset's window.
"""

import sys
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable

from playback import run_example, through_service
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from baseline_rt import Engine, Recording, Settings
from baseline_rt.messages import Frame, Marker, Message

SETTINGS = {"preset": "ssvep"}
TRIAL_S = Settings(**SETTINGS).window_s


def trials(runs: Iterable[Iterable[Message]]) -> tuple[list[list[float]], list[str]]:
    """For each marker, the features of the frame that ends with its trial, and its label."""
    rows, labels = [], []
    for messages in map(list, runs):
        frames = [each for each in messages if isinstance(each, Frame)]
        markers = [each for each in messages if isinstance(each, Marker)]
        for marker, following in zip(markers, [*markers[1:], None], strict=False):
            index = bisect_left(frames, marker.t + TRIAL_S, key=lambda frame: frame.t)
            if index < len(frames) and (not following or following.t - marker.t > TRIAL_S - 0.1):
                rows.append(frames[index].features)
                labels.append(marker.label)
    return rows, labels


def main(train: list[Recording], test: list[Recording]) -> None:
    rows, labels = trials(Engine(run.channels, run.rate_hz, **SETTINGS).run(run) for run in train)
    counts = Counter(labels)
    if len(counts) < 2 or min(counts.values()) < 2:
        sys.exit(
            f"error: Expected several kinds of trial, each of {TRIAL_S:g} s from its marker, but "
            f"got {dict(counts) or 'none'}."
        )
    decoder = LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto").fit(rows, labels)

    rows, labels = trials(through_service(run, SETTINGS) for run in test)
    if not labels or not counts.keys() >= set(labels):
        sys.exit(f"error: Expected test trials of {', '.join(counts)}, but got {set(labels) or 0}.")
    print(f"{decoder.score(rows, labels):.1%} right in {len(labels)} live trials")


if __name__ == "__main__":
    run_example(__doc__, main)
