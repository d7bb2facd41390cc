"""`evaluate simulated`: what no recording is long enough, or of the right kind, to show."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from baseline_rt.engine.engine import Engine
from baseline_rt.messages import Drift, DriftState, Frame
from baseline_rt.profiles import find_profile
from baseline_rt.sources.simulator.generator import Simulator
from baseline_rt.studies.monitoring.runs import Run
from baseline_rt.studies.progress import progress
from baseline_rt.studies.report import Cell, Report, Table

_PROFILES = ("muse-2", "mn8", "cyton", "epoc-x", "cyton-daisy")
_ALPHA_S = 20 * 60


class Rig(NamedTuple):
    """A simulated wearer, and an engine that has been calibrated on them."""

    simulator: Simulator
    engine: Engine

    def play(self, seconds: float) -> Run:
        """What the next stretch gives."""
        messages = self.engine.push(self.simulator.read(round(seconds * self.engine.rate_hz)))
        frames = [message for message in messages if isinstance(message, Frame)]
        alerts = [message for message in messages if isinstance(message, Drift)]
        return Run(frames, alerts, self.engine.calibration, self.engine.baseline)


def calibrated_rig(profile_name: str, seed: int) -> Rig:
    """A rig that has run for 90 s."""
    profile = find_profile(profile_name)
    channels, rate_hz, rails_uv = profile.channels, profile.rate_hz, profile.rails_uv
    rig = Rig(
        Simulator(channels, rate_hz, seed=seed, rails_uv=rails_uv),
        Engine(channels, rate_hz, rails_uv=rails_uv),
    )
    rig.engine.calibrate(60)
    rig.play(90)
    return rig


def evaluate_simulated(hours: float, seed: int) -> Report:
    """Three trials on each of five montages."""
    trials = {
        name: dict([*_long_day(name, hours, seed), *_headset_off(name, seed), *_alpha(name, seed)])
        for name in progress(_PROFILES, "Simulating")
    }
    rows = [[label, *(its[label] for its in trials.values())] for label in trials[_PROFILES[0]]]
    summary = (
        "Everything here is simulated. The simulator is steadier than a head, so these figures "
        "show that nothing builds up or breaks; they are not error rates."
    )
    return Report("Simulated trials", summary, [Table("Trials", ["", *trials], rows)], trials)


def _long_day(profile: str, hours: float, seed: int) -> Iterator[tuple[str, Cell]]:
    rig = calibrated_rig(profile, seed)
    n_alerts = sum(len(rig.play(60).raised) for _ in range(round(hours * 60)))
    yield f"Alerts in {hours:g} untouched hours", n_alerts
    last = rig.play(300)
    reliable = last.column("reliability") > 0.5
    yield "Spread of aligned at the end", float(last.column("aligned")[reliable].std())
    rig.simulator.start("gain", channels=rig.engine.channels[-1:], size=2)
    yield "Alerts within 30 s of a gain fault then", len(rig.play(30).raised)


def _headset_off(profile: str, seed: int) -> Iterator[tuple[str, Cell]]:
    rig = calibrated_rig(profile, seed)
    rig.simulator.start("headset_off")
    off = rig.play(300)
    rig.simulator.stop()
    returning, back = rig.play(30), rig.play(90)
    alerts = [*off.alerts, *returning.alerts, *back.alerts]
    yield (
        "Off for 5 min: alerts",
        ", ".join(a.cause for a in alerts if a.state is DriftState.RAISED),
    )
    yield "Highest reliability while off", float(off.column("reliability")[8:].max())
    cleared_s = [a.t - off.frames[-1].t for a in alerts if a.state is DriftState.CLEARED]
    yield "Seconds to clear when back on", max(cleared_s, default=None)
    mean = back.column("aligned")[back.column("reliability") > 0.5].mean(axis=0)
    yield "RMS offset of aligned afterwards", float(np.sqrt(np.mean(mean**2)))


def _alpha(profile: str, seed: int) -> Iterator[tuple[str, Cell]]:
    rig, twin = calibrated_rig(profile, seed), calibrated_rig(profile, seed)
    rig.simulator.start("alpha")
    risen, plain = rig.play(_ALPHA_S), twin.play(_ALPHA_S)
    is_alpha = [name.endswith(".alpha") for name in rig.engine.feature_names]

    def rise(field: str, frames: slice) -> float:
        return float((risen.column(field) - plain.column(field))[frames][:, is_alpha].mean())

    first, last = slice(8, 488), slice(-480, None)
    yield "Alpha up for 20 min: rise in zscores, first 2 min", rise("zscores", first)
    yield "The same, last 2 min", rise("zscores", last)
    yield "Rise in relative, last 2 min", rise("relative", last)
    cost = (risen.column("reliability") - plain.column("reliability")).mean()
    yield "Change in reliability", float(cost)
    yield "Alerts", len(risen.raised)
