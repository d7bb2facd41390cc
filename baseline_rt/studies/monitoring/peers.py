"""What the field reaches for: two monitors, and a plain exponential mean."""

from collections.abc import Callable, Iterator

import numpy as np
from msgspec.structs import replace
from pyriemann.artifact_detection import Potato
from scipy.signal import lfilter
from sklearn.covariance import LedoitWolf

from baseline_rt.arrays import Bools, Floats
from baseline_rt.studies.monitoring.runs import Run
from baseline_rt.studies.monitoring.sittings import Sitting

PEERS = ("Mahalanobis", "Potato")
TEXTBOOK_EMAS = {"plain EMA, 20 s": 20.0, "plain EMA, 300 s": 300.0}


def fit_peers(sitting: Sitting, features_db: Floats) -> Callable[..., Floats]:
    """A scorer of any version of this sitting: `(n_frames, len(PEERS))`, higher being worse.

    It takes that version, its features, and the time from which to score; earlier frames get 0.
    """
    first = sitting.frame_times_s <= sitting.calibration_s
    gaussian = LedoitWolf().fit(features_db[first])
    potato = Potato().fit(_covariances(sitting, first))

    def score(version: Sitting, its_features_db: Floats, from_s: float = 0.0) -> Floats:
        scored = version.frame_times_s >= from_s
        scores = np.zeros((len(scored), len(PEERS)))
        scores[scored, 0] = np.sqrt(gaussian.mahalanobis(its_features_db[scored]))
        scores[scored, 1] = potato.transform(_covariances(version, scored))
        return scores

    return score


def running_means(sitting: Sitting, scores: Floats) -> Floats:
    """What the peers alert on."""
    length = round(PeerAlarms.MEAN_S / sitting.framing.hop_s)
    return np.asarray(lfilter(np.full(length, 1 / length), 1, scores, axis=0))


class PeerAlarms:
    """The peers' alerts at limits that are known only once every recording has been seen.

    A peer alerts when its running mean passes its limit, and again only after 30 s below it.
    """

    MEAN_S, _REARM_S = 15.0, 30.0

    def __init__(self) -> None:
        self._untouched: list[tuple[Sitting, Floats]] = []
        self._faulty: list[tuple[str, Sitting, Floats, Floats]] = []
        self._limits = np.full(len(PEERS), np.inf)

    def add_untouched(self, sitting: Sitting, scores: Floats) -> None:
        """Take a sound recording's scores."""
        after = sitting.frame_times_s > sitting.calibration_s
        self._untouched.append((sitting, running_means(sitting, scores)[after]))

    def add_fault(self, kind: str, sitting: Sitting, scores: Floats, within_s: float) -> None:
        """Take the scores round a fault's onset."""
        delays_s, means = sitting.frame_times_s - sitting.onset_s, running_means(sitting, scores)
        peaks = means[(delays_s > 0) & (delays_s <= within_s)].max(axis=0)
        self._faulty.append((kind, sitting.until(0), means[delays_s <= 0][-1], peaks))

    def judge(self, alerts_an_hour: float) -> list[tuple[Sitting, list[int]]]:
        """Lower the limits until that rate would be passed. Returns each recording's alerts."""
        if not self._untouched:
            return []
        hours = sum(len(means) * its.framing.hop_s for its, means in self._untouched) / 3600
        pooled = np.concatenate([means for _, means in self._untouched])
        for peer in range(len(PEERS)):
            for limit in np.quantile(pooled[:, peer], np.linspace(1, 0.5, 1001)):
                counts = [self._count(its, means[:, peer], limit) for its, means in self._untouched]
                if sum(counts) > alerts_an_hour * hours:
                    break
                self._limits[peer] = limit
        return [
            (
                sitting,
                [self._count(sitting, *its) for its in zip(means.T, self._limits, strict=True)],
            )
            for sitting, means in self._untouched
        ]

    def caught(self) -> Iterator[tuple[str, Sitting, Bools]]:
        """For each fault, which peers pass their limit in time. They need name no channel."""
        for kind, sitting, at_onset, peaks in self._faulty:
            yield kind, sitting, (at_onset <= self._limits) & (peaks > self._limits)

    def _count(self, sitting: Sitting, means: Floats, limit: float) -> int:
        over_s = np.flatnonzero(means > limit) * sitting.framing.hop_s
        return int(np.count_nonzero(np.diff(over_s, prepend=-np.inf) > self._REARM_S))


def textbook_ema(whitened: Run, time_constant_s: float) -> Run:
    """The run, with an exponential mean that learns from every frame taken off `aligned`."""
    frames = [frame for frame in whitened.frames if frame.aligned is not None]
    rows = np.array([frame.aligned for frame in frames])
    rate = (frames[1].t - frames[0].t) / time_constant_s
    centred = rows - lfilter([0, rate], [1, rate - 1], rows, axis=0)
    frames = [replace(f, aligned=row) for f, row in zip(frames, centred.tolist(), strict=True)]
    return Run(frames, [], whitened.calibration, whitened.baseline)


def _covariances(sitting: Sitting, frames: Bools) -> Floats:
    windows = sitting.windows()[frames]
    # The ridge lets the Potato score a dead channel, which is singular.
    return np.asarray(windows @ windows.mT / windows.shape[2] + 1e-6 * np.eye(windows.shape[1]))
