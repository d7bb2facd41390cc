"""Train an oddball (P300) decoder on one day's files, and run it on another day's live epochs.

    baseline-rt serve &
    python examples/oddball.py "day1_*.edf" "day2_*.edf"

The recordings need two kinds of marker, of which the rarer is the target.
"""

import sys
from collections import Counter
from collections.abc import Iterable

import numpy as np
from playback import run_example, through_service
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import roc_auc_score

from baseline_rt import Engine, Recording
from baseline_rt.messages import Epoch, Message

SETTINGS = {"epochs": {"start_s": 0, "stop_s": 0.8}}
N_BINS = 50


def whole_epochs(messages: Iterable[Message]) -> list[Epoch]:
    return [each for each in messages if isinstance(each, Epoch) and not each.n_lost]


def features(epoch: Epoch) -> np.ndarray:
    """Each channel's mean in bins of 16 ms."""
    signal = np.reshape(epoch.values, (-1, epoch.n_channels))
    return np.ravel([part.mean(axis=0) for part in np.array_split(signal, N_BINS)])


def check_labels(epochs: list[Epoch], role: str) -> Counter[str]:
    counts = Counter(epoch.label for epoch in epochs)
    if len(counts) != 2 or min(counts.values()) < 2:
        sys.exit(f"error: Expected {role} epochs of two kinds, but got {dict(counts) or 'none'}.")
    return counts


def main(train: list[Recording], test: list[Recording]) -> None:
    # A file gives the very epochs that its live stream gave. Only clean ones are learned from.
    runs = (Engine(run.channels, run.rate_hz, **SETTINGS).run(run) for run in train)
    clean = [epoch for run in runs for epoch in whole_epochs(run) if epoch.reliability > 0.5]
    counts = check_labels(clean, "clean training")
    target = min(counts, key=counts.__getitem__)
    decoder = LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto")
    decoder.fit([features(each) for each in clean], [each.label == target for each in clean])

    settings = {"epochs": {**SETTINGS["epochs"], "labels": list(counts)}}
    live = [epoch for run in test for epoch in whole_epochs(through_service(run, settings))]
    check_labels(live, " and ".join(counts))
    scores = decoder.decision_function([features(epoch) for epoch in live])
    auc = roc_auc_score([epoch.label == target for epoch in live], scores)
    print(f"AUC {auc:.3f} for {target!r} in {len(live)} live epochs")


if __name__ == "__main__":
    run_example(__doc__, main)
