"""Fits the drift detector's networks: untouched recordings against injected faults."""

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from sklearn.neural_network import MLPClassifier

from baseline_rt.arrays import Floats, Ints
from baseline_rt.engine.calibration.collector import Collector
from baseline_rt.engine.drift.detector import DriftDetector
from baseline_rt.engine.model import DetectorModel, Layer, shipped_model
from baseline_rt.errors import InvalidInputError
from baseline_rt.kernels import change
from baseline_rt.kernels.binding import bind
from baseline_rt.kernels.pipeline import NEW_LEVELS, NEW_SEGMENT
from baseline_rt.studies.monitoring.episodes import LEAD_S, SOUND, draw_episode, draw_montage
from baseline_rt.studies.monitoring.runs import step_through
from baseline_rt.studies.monitoring.sittings import Sitting
from baseline_rt.studies.progress import progress

# Sleep's licence allows no adaptations, and the others are full of real faults without labels.
NEVER_FITTED = ("sleep", "changing", "muse-eyes", "athena-one-railed")
# Its authors' cleaning has made all its people alike, so a swap of two is no example of a refit.
_CLEANED = ("arithmetic",)
# The evaluations draw their faults from other seeds.
_SEED = 2**32 + 1
_MIN_PEOPLE = 5
# For each sitting: episodes, within limits, and passes over it untouched from other calibrations.
_EPISODES_A_MINUTE, _EPISODES, _UNTOUCHED_PASSES = 30, (120, 360), 24
# A sitting that is not known to be sound counts this much.
_DOUBTFUL_SHARE = 0.3
_CHANNEL_UNITS, _HEADSET_UNITS = (48, 24), (32,)
_N_EPOCHS, _N_AVERAGED, _WEIGHT_DECAY = 24, 12, 0.7


_Inputs: TypeAlias = NDArray[np.float32]


class _Rows(NamedTuple):
    """Examples for one network."""

    inputs: _Inputs
    labels: Ints
    people: tuple[str | None, ...]  # whose signal they hold
    collection: str


class DetectorFitter:
    """Measures each sitting once, so that fitting on many subsets is cheap."""

    def __init__(self, sittings: Sequence[Sitting]) -> None:
        self._channel_rows: list[_Rows] = []
        self._headset_rows: list[_Rows] = []
        usable = [s for s in sittings if s.group not in NEVER_FITTED and s.sound_channels.size]
        for sitting in progress(usable, "Injecting"):
            rng = np.random.default_rng([_SEED, *f"{sitting.group}/{sitting.name}".encode()])
            share = 1.0 if sitting.is_sound else _DOUBTFUL_SHARE
            donors = [other for other in usable if other.could_replace(sitting)]
            n_episodes = np.clip(_EPISODES_A_MINUTE * sitting.seconds / 60, *_EPISODES)
            for _ in range(round(share * n_episodes)):
                self._add_episode(sitting, donors, rng)
            for index in range(round(share * _UNTOUCHED_PASSES)):
                self._add_untouched(sitting, index, rng)

    def fit(
        self, without_people: Collection[str] = (), without_collection: str = ""
    ) -> DetectorModel:
        """Both networks, from the rows that hold nothing of those people or of that set."""
        channel, headset = (
            [
                r
                for r in rows
                if r.collection != without_collection and set(without_people).isdisjoint(r.people)
            ]
            for rows in (self._channel_rows, self._headset_rows)
        )
        n_people = len({rows.people[0] for rows in headset if rows.labels.any()})
        if n_people < _MIN_PEOPLE:
            raise InvalidInputError(
                f"Fitting the detector needs sound recordings of at least {_MIN_PEOPLE} people "
                f"with two channels or more, but {n_people} are left to fit on."
            )
        return DetectorModel(_train(channel, _CHANNEL_UNITS), _train(headset, _HEADSET_UNITS))

    def _add_episode(self, sitting: Sitting, donors: Sequence[Sitting], rng: Generator) -> None:
        episode = draw_episode(sitting, donors, rng)
        visible_s = LEAD_S + episode.visible_s

        def is_wanted(t: float) -> bool:
            # Onsets are what alerts come from. A fault that has stood for long looks like drift.
            return t > visible_s and rng.random() < (0.4 if t < visible_s + 14 else 0.06)

        channel_rows, headset_rows = _observe(
            episode.calibration, episode.samples, episode.rate_hz, is_wanted
        )
        people = sitting.person, episode.donor
        is_refit = episode.kind == "refit"
        if not is_refit:
            self._add_channels(channel_rows, episode.labels, people, sitting.collection, rng)
        is_unclear = episode.kind == "gain" and episode.labels.all()
        if not is_unclear and not (is_refit and sitting.group in _CLEANED):
            rows = headset_rows if is_refit else headset_rows[::2]
            self._headset_rows.append(
                _Rows(rows, np.full(len(rows), int(is_refit)), people, sitting.collection)
            )

    def _add_untouched(self, sitting: Sitting, index: int, rng: Generator) -> None:
        channels = draw_montage(sitting, rng) if index % 2 else sitting.sound_channels
        first = sitting.row_at(rng.uniform(0, sitting.seconds - 100) if index > 1 else 0)
        samples, rate_hz = sitting.samples[first:, channels], sitting.recording.rate_hz
        minute, rest = np.split(samples, [sitting.row_at(60)])
        channel_rows, headset_rows = _observe(minute, rest, rate_hz, lambda t: t > 16)
        people = (sitting.person,)
        self._add_channels(
            channel_rows, np.full(len(channels), SOUND), people, sitting.collection, rng
        )
        labels = np.zeros(len(headset_rows[::2]), np.int64)
        self._headset_rows.append(_Rows(headset_rows[::2], labels, people, sitting.collection))

    def _add_channels(
        self,
        rows: _Inputs,
        labels: Ints,
        people: tuple[str | None, ...],
        collection: str,
        rng: Generator,
    ) -> None:
        """A large montage gives no more sound rows than a small one."""
        labels = np.broadcast_to(labels, rows.shape[:2])
        is_drawn = rng.random(labels.shape) < min(4 / labels.shape[1], 1)
        kept = ~np.isnan(rows[..., 0]) & (is_drawn | (labels != SOUND))
        self._channel_rows.append(_Rows(rows[kept], labels[kept], people, collection))


def _observe(
    calibration: Floats, samples: Floats, rate_hz: float, is_wanted: Callable[[float], bool]
) -> tuple[_Inputs, _Inputs]:
    """The networks' inputs at the wanted seconds, where the engine would run them.

    The channels' are `(n, n_channels, n_inputs)`, and the headset's `(m, n_inputs)`.
    The inputs do not depend on the model that drives the detector here.
    """
    model, n_channels = shipped_model(), samples.shape[1]
    path, steps = step_through(calibration, rate_hz, model)
    collector = Collector(path, 60.0)
    for _ in _having(NEW_SEGMENT, steps):
        if path.n_hops > path.framing.window_hops:
            collector.add()
    assessment = collector.assess()

    path, steps = step_through(samples, rate_hz, model)
    detector = DriftDetector(path, model.drift)
    detector.start_from(assessment.signature)
    state = detector.state.change
    channel_row = np.zeros((n_channels, change.N_CHANNEL_INPUTS))
    headset_row = np.zeros(change.N_HEADSET_INPUTS)
    write = bind(change.write_inputs, change.Inputs(state, channel_row, headset_row))
    channel_rows, headset_rows = [], []
    for _ in _having(NEW_LEVELS, iter(()) if assessment.is_short.any() else steps):
        detector.detect(1.0)
        if is_wanted(path.n_hops * path.framing.hop_s):
            write()
            channel_rows.append(channel_row.astype(np.float32))
            if state.totals[1] >= 2 and not np.isnan(channel_row[:, 0]).all():
                headset_rows.append(headset_row.astype(np.float32))
    return (
        np.array(channel_rows, np.float32).reshape(-1, *channel_row.shape),
        np.array(headset_rows, np.float32).reshape(-1, len(headset_row)),
    )


def _having(flag: int, steps: Iterator[int]) -> Iterator[int]:
    return (flags for flags in steps if flags & flag)


def _train(rows: Sequence[_Rows], n_units: tuple[int, ...]) -> tuple[Layer, ...]:
    """The mean of the last epochs' weights (Izmailov et al., 2018), on inputs as they come."""
    inputs = np.concatenate([its.inputs for its in rows])
    labels = np.concatenate([its.labels for its in rows]).astype(int)
    centre, scale = inputs.mean(axis=0), inputs.std(axis=0) + 0.1
    standardised = (inputs - centre) / scale
    network = MLPClassifier(
        n_units,
        alpha=_WEIGHT_DECAY,
        batch_size=512,
        learning_rate_init=3e-3,
        random_state=np.random.RandomState(0),
    )
    epochs = []
    for _ in range(_N_EPOCHS):
        network.partial_fit(standardised, labels, classes=np.unique(labels))
        epochs.append([its.astype(np.float64) for its in (*network.coefs_, *network.intercepts_)])
    means = [np.mean(its[-_N_AVERAGED:], axis=0) for its in zip(*epochs, strict=True)]
    weights, biases = means[: len(means) // 2], means[len(means) // 2 :]
    weights[0] /= scale[:, None]
    biases[0] -= centre @ weights[0]
    return tuple(
        Layer(its.round(4).tolist(), bias.round(4).tolist())
        for its, bias in zip(weights, biases, strict=True)
    )
