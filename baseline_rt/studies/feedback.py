"""`evaluate feedback`: how closely feedback follows alpha, and whether blinks earn or cost it."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from scipy import signal

from baseline_rt.arrays import Bools, Floats, Ints
from baseline_rt.engine.engine import Engine
from baseline_rt.engine.feedback import DELAY_S
from baseline_rt.messages import Feedback, Frame
from baseline_rt.settings import DEFAULT_BANDS, FeedbackSettings
from baseline_rt.studies.monitoring.blinks import Blinks, find_blinks, without_losses
from baseline_rt.studies.monitoring.damage import DAMAGE, with_bursts
from baseline_rt.studies.monitoring.sittings import Sitting
from baseline_rt.studies.monitoring.study import Figure, Results, Study
from baseline_rt.studies.monitoring.tallies import Tally
from baseline_rt.studies.report import Report
from baseline_rt.studies.statistics import Estimate

_ALPHA_HZ = DEFAULT_BANDS["alpha"]
_LEAD_S, _MIN_CALM_S, _AROUND_BLINK_S = 10.0, 10.0, 0.8
_LAGS_S = np.arange(-0.25, 2.5, 1 / 32)
_FOLLOWERS = {
    "power_db": "`power_db`",
    "butterworth": "A rectified Butterworth filter",
    "value": "`value`",
    "frames": "The frames' alpha",
}
_ARTIFACTS = ("muscle", "motion", "pops", "frozen")


class _Followed:
    """One run's feedback and frames, as a client holds them at each sample."""

    def __init__(self, sitting: Sitting, channels: Sequence[int]) -> None:
        recording = sitting.recording
        settings = FeedbackSettings(channels=tuple(recording.channels[i] for i in channels))
        engine = Engine(recording.channels, recording.rate_hz, feedback=settings)
        messages = list(engine.run(recording))
        self._now_s = (np.arange(len(sitting.samples)) + 1.5) / recording.rate_hz
        self.feedback = [message for message in messages if isinstance(message, Feedback)]
        self.frames = [message for message in messages if isinstance(message, Frame)]

    def latest(self, field: str) -> Floats:
        """A field of the latest message, for each sample."""
        messages = self.frames if field == "features" else self.feedback
        values = np.array([getattr(message, field) for message in messages], np.float64)
        return values[self._latest_indices(messages)]

    def has_set_aside(self, names: set[str]) -> Bools:
        """For each sample, whether all these channels are set aside."""
        is_aside = np.array([names.issubset(frame.bad_channels) for frame in self.frames])
        return is_aside[self._latest_indices(self.frames)]

    def _latest_indices(self, messages: Sequence[Feedback | Frame]) -> Ints:
        return np.searchsorted([message.t for message in messages], self._now_s) - 1


def evaluate_feedback(study: Study) -> Report:
    """Train alpha upwards on the channels that show blinks most, which is the hardest case."""
    tally = Tally()
    for sitting, rng in study.each("Feedback"):
        blinks = find_blinks(sitting)
        followed = _Followed(sitting, blinks.channels)
        is_judged = np.arange(len(sitting.samples)) >= sitting.row_at(_LEAD_S)
        _add_following(tally, sitting, followed, blinks.channels, is_judged)
        _add_rewards(tally, sitting, followed, blinks, is_judged)
        _add_artifacts(tally, sitting, blinks.channels, rng)
    method = (
        "Feedback rewards a rise in alpha 60% of the time, on the channels that show blinks most. "
        "The true envelope is that of an ideal 8-13 Hz filter. At each sample the latest message "
        "counts, so the wait for the next one is included."
    )
    return study.report("Feedback", method, _results(tally, study))


def _add_following(
    tally: Tally, sitting: Sitting, followed: _Followed, channels: list[int], is_judged: Bools
) -> None:
    rate_hz, hop = sitting.recording.rate_hz, sitting.framing.hop
    # A sample is calm if the latest frame is, and so is that of half a second later.
    latest = np.arange(len(is_judged)) // hop - sitting.framing.window_hops
    calm = np.append(sitting.calm, [False] * 4)
    rows = np.flatnonzero(is_judged & calm[latest] & calm[latest + 2])
    if len(rows) < sitting.row_at(_MIN_CALM_S):
        return
    samples = without_losses(sitting.samples[:, channels])
    true_uv = _ideal_envelope(samples, rate_hz)
    features_db = followed.latest("features").reshape(len(samples), -1, len(DEFAULT_BANDS))
    alpha_db = features_db[:, channels, list(DEFAULT_BANDS).index("alpha")]
    followers = {
        "power_db": 10 ** (followed.latest("power_db") / 20),
        "butterworth": _rectified_envelope(samples, rate_hz),
        "value": followed.latest("value"),
        "frames": np.sqrt((10 ** (alpha_db / 10)).mean(axis=1)),
    }
    for name, values in followers.items():
        promised, *by_lag = (
            np.corrcoef(values[rows], true_uv[rows - sitting.row_at(lag_s)])[0, 1]
            for lag_s in (DELAY_S, *_LAGS_S)
        )
        tally.add((name, "r"), sitting.person, promised)
        peak = np.maximum(np.array(by_lag) - max(by_lag) / 2, 1e-9)
        tally.add((name, "delay"), sitting.person, np.average(_LAGS_S, weights=peak))


def _ideal_envelope(samples: Floats, rate_hz: float) -> Floats:
    frequencies_hz = np.fft.fftfreq(len(samples), 1 / rate_hz)
    within = (frequencies_hz >= _ALPHA_HZ[0]) & (frequencies_hz <= _ALPHA_HZ[1])
    analytic = np.fft.ifft(np.fft.fft(signal.detrend(samples, axis=0).T) * within)
    return np.asarray(np.sqrt((np.abs(analytic) ** 2).mean(axis=0)))


def _rectified_envelope(samples: Floats, rate_hz: float) -> Floats:
    """The usual method: a band-pass, a rectifier and a low-pass, here read at every sample."""
    band = signal.butter(2, _ALPHA_HZ, "bandpass", fs=rate_hz, output="sos")
    smoother = signal.butter(2, 6, fs=rate_hz, output="sos")
    rectified = np.abs(signal.sosfilt(band, samples, axis=0))
    return np.asarray(np.sqrt((signal.sosfilt(smoother, rectified, axis=0) ** 2).mean(axis=1)))


def _add_rewards(
    tally: Tally, sitting: Sitting, followed: _Followed, blinks: Blinks, is_judged: Bools
) -> None:
    rows, half = np.arange(len(is_judged)), sitting.row_at(_AROUND_BLINK_S / 2)
    in_blink = blinks.within(rows - half, rows + half)
    reward, held, person = followed.latest("reward"), followed.latest("held"), sitting.person
    for place, is_there in {"all": is_judged, "blinks": in_blink, "rest": ~in_blink}.items():
        tally.add((place, "reward"), person, reward[is_judged & is_there][::8])
        tally.add((place, "held"), person, held[is_judged & is_there][::8])
    rate_error = abs(reward[is_judged].mean() - FeedbackSettings().reward_rate)
    tally.add("on target", person, rate_error <= 0.05)
    tally.add(("value", person), person, followed.latest("value")[is_judged].mean())
    tally.add("step", person, np.abs(np.diff([each.value for each in followed.feedback])))


def _add_artifacts(tally: Tally, sitting: Sitting, channels: list[int], rng: Generator) -> None:
    names = {sitting.recording.channels[channel] for channel in channels}
    for kind in _ARTIFACTS:
        damaged = with_bursts(sitting, DAMAGE[kind], rng)
        # Most kinds strike one channel, and only those that are trained count.
        is_struck = (damaged.samples != sitting.samples)[:, channels].any(axis=1)
        followed = _Followed(damaged, channels)
        # Bursts that keep coming can raise an alert, and then nothing is left to train.
        is_off = followed.has_set_aside(names)
        for place, is_there in {kind: is_struck & ~is_off, "aside": is_struck & is_off}.items():
            for field in ("reward", "held"):
                tally.add((place, field), sitting.person, followed.latest(field)[is_there][::8])


def _results(tally: Tally, study: Study) -> Results:
    results = Results()
    results.add(
        "following",
        "Following the true envelope of calm signal (medians over recordings)",
        [
            Figure(name, label, [tally.median((name, "r")), tally.median((name, "delay"))], ".3f")
            for name, label in _FOLLOWERS.items()
        ],
        (f"r at {DELAY_S * 1000:.0f} ms", "delay, s"),
    )
    places = {"all": "All the time", "blinks": "In the 0.8 s round a blink", "rest": "Otherwise"}
    places |= {kind: f"In injected bursts: {kind}" for kind in _ARTIFACTS}
    places["aside"] = "In bursts, once an alert has set all trained channels aside"
    results.add(
        "rewards",
        "Share of the time",
        [
            Figure(place, label, [tally.mean((place, "reward")), tally.mean((place, "held"))])
            for place, label in places.items()
        ],
        ("rewarded", "held"),
    )
    means = [tally.mean(("value", person)).value for _, person in study.models]
    figures = {
        "lowest_mean": ("Lowest mean `value` of a person or day", min(means)),
        "highest_mean": ("Highest", max(means)),
        "mean_step": ("Mean step of `value` between messages", tally.pooled("step").mean()),
        "largest_step": ("Largest step", tally.pooled("step").max()),
    }
    on_target = tally.share("on target")
    results.add(
        "value",
        "The value and the threshold",
        [
            Figure("on_target", "Recordings within 5 points of the reward rate", [on_target]),
            *(
                Figure(key, label, [Estimate(float(value), np.nan, np.nan)], ".3f")
                for key, (label, value) in figures.items()
            ),
        ],
    )
    return results
