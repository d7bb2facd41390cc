"""Weeks of use, from the simulator and the real screening."""

import time
from uuid import uuid4

from baseline_rt.engine.engine import Engine
from baseline_rt.screening.history import screen_history
from baseline_rt.sources.simulator import Simulator
from baseline_rt.store.store import Store
from baseline_rt.store.writes import SaveBaseline, SaveScreening, SaveSummary
from tests.store.samples import summary

DAY_S = 86_400
# One electrode's gain on each day. It sat badly on two of them.
GAINS = (1.3, 1.1, 3.0, 1.0, 1.15, 2.2, 1.05, 1.0)


def store_weeks(folder, names):
    """Give each person a calibration and a session every few days, the last one screened."""
    times = [time.time() - 3 * DAY_S * (len(GAINS) - day) for day in range(len(GAINS))]
    *earlier, latest = learned = list(map(_calibrate, range(len(GAINS)), GAINS, times))
    screening = screen_history(latest, earlier[::-1], t=30.0, pool=False).message
    with Store(folder) as store:
        for person in map(store.person, names):
            writes = [SaveBaseline(person, "muse-2", baseline) for baseline in learned]
            writes += [SaveSummary(person, summary(uuid4().hex, unix)) for unix in times]
            store.write([*writes, SaveScreening(person, screening)])


def _calibrate(seed, gain, unix):
    simulator = Simulator(seed=seed)
    simulator.start("gain", size=gain)
    engine = Engine(simulator.channels, simulator.rate_hz)
    engine.calibrate(30)
    while engine.baseline is None:
        engine.push(simulator.read(1024), unix)
    return engine.baseline
