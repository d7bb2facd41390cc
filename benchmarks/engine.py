"""CPU time of `Engine.push` an update, beside its peers from the same run."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from baseline_rt import Engine
from baseline_rt.arrays import Floats
from baseline_rt.sources.simulator import Simulator
from baseline_rt.studies.report import Report, Table
from benchmarks import engine_peers as peers

_ROUNDS, _ROUND_S = 9, 40
# Past the calibration and the passive baseline, which a stream learns once.
_LEAD_S = 150
# Front to back, so that the simulator's blinks are large enough to be repaired.
_ROWS = ("Fp", "AF", "C", "O")
_PEERS = {
    "tuned NumPy": peers.TunedNumpy,
    "tuned NumPy, whitener every 18 s": peers.LazyNumpy,
    "plain SciPy": peers.PlainScipy,
    "BrainFlow DataFilter": peers.BrainFlow,
    "ezmsg-sigproc": peers.Ezmsg,
}

Contender = tuple[Callable[[Floats], object], int]


def montage(n_channels: int) -> list[str]:
    return [f"{_ROWS[index % len(_ROWS)]}{index + 1}" for index in range(n_channels)]


class Race:
    """Contenders take turns on the same simulated signal, blinks included."""

    def __init__(self, n_channels: int, rate_hz: int = 256) -> None:
        self.channels = montage(n_channels)
        self.rate_hz, self.hop = rate_hz, rate_hz // 4
        self._simulator = Simulator(self.channels, rate_hz, seed=n_channels, rails_uv=None)
        self._lead = self._simulator.read(_LEAD_S * rate_hz)

    def calibrated(self, **settings: Any) -> Engine:
        engine = Engine(self.channels, self.rate_hz, **settings)
        engine.calibrate(60)
        engine.push(self._lead)
        if engine.baseline is None:
            raise RuntimeError("the engine did not calibrate, so it would be timed on half its job")
        return engine

    def engine(self, chunk: int | None = None, **settings: Any) -> Contender:
        return self.calibrated(**settings).push, chunk or self.hop

    def peer(self, kind: Callable[[int, int], Callable[[Floats], Floats]]) -> Contender:
        step = kind(len(self.channels), self.rate_hz)
        for hop in np.split(self._lead[-40 * self.hop :], 40):
            step(hop)
        return step, self.hop

    def run(self, contenders: Mapping[str, Contender], round_s: int = _ROUND_S) -> dict[str, float]:
        """Each one's median over the rounds, in µs of CPU for a quarter second of signal."""
        costs_us: dict[str, list[float]] = {name: [] for name in contenders}
        for _ in range(_ROUNDS):
            samples = self._simulator.read(round_s * self.rate_hz)
            for name, (step, chunk) in contenders.items():
                chunks = np.split(samples, range(chunk, len(samples), chunk))
                started_s = time.process_time()
                for rows in chunks:
                    step(rows)
                costs_us[name].append((time.process_time() - started_s) / (4 * round_s) * 1e6)
        return {name: float(np.median(costs)) for name, costs in costs_us.items()}

    def run_in_turn(self, steps: Sequence[Callable[[Floats], object]]) -> float:
        """The same for streams that take turns, each at its own place in the signal."""
        hops, costs_us = np.split(self._lead, len(self._lead) // self.hop), []
        for second in range(2 * _ROUNDS):
            started_s = time.process_time()
            for turn in range(4 * second, 4 * second + 4):
                for number, step in enumerate(steps):
                    step(hops[number % (len(hops) - 8 * _ROUNDS) + turn])
            costs_us.append((time.process_time() - started_s) / (4 * len(steps)) * 1e6)
        return float(np.median(costs_us[_ROUNDS:]))  # the first half fills their windows


def _against_peers(title: str, rivals: Mapping[str, Any], **settings: Any) -> Table:
    columns = []
    for n_channels in (4, 16):
        race = Race(n_channels)
        others = {name: race.peer(kind) for name, kind in rivals.items()}
        costs_us = race.run({"baseline-rt": race.engine(**settings), **others})
        columns += [costs_us.values(), [us / costs_us["baseline-rt"] for us in costs_us.values()]]
    heads = ["", "µs, 4 channels", "ratio", "µs, 16 channels", "ratio"]
    return Table(title, heads, list(zip(["baseline-rt", *rivals], *columns, strict=True)))


def _shapes() -> Table:
    rows = []
    shapes = [(n, 256, 64) for n in (2, 4, 8, 16, 32, 64)] + [(4, 256, 12), (4, 256, 1)]
    for n_channels, rate_hz, chunk in [*shapes, (4, 1000, 250), (64, 1000, 250)]:
        race = Race(n_channels, rate_hz)
        own, peer = race.run(
            {"own": race.engine(chunk), "peer": race.peer(peers.TunedNumpy)}
        ).values()
        rows.append([n_channels, rate_hz, chunk, own, peer, peer / own])
    heads = ["channels", "Hz", "chunk", "µs", "tuned NumPy, µs", "ratio"]
    return Table("Other shapes", heads, rows, "Tuned NumPy always gets whole hops.")


def _crowd() -> Table:
    """As in a busy service, each stream's state has left the processor's cache by its next turn."""
    rows = []
    for n_channels, n_streams in (4, 2000), (16, 500):
        race = Race(n_channels)
        snapshot = race.calibrated().snapshot()
        engines = [Engine.restore(snapshot).push for _ in range(n_streams)]
        numpys = [peers.TunedNumpy(n_channels, race.rate_hz) for _ in range(n_streams)]
        own, peer = race.run_in_turn(engines), race.run_in_turn(numpys)
        rows.append([n_channels, n_streams, own, peer, peer / own])
    heads = ["channels", "streams", "µs", "tuned NumPy, µs", "ratio"]
    return Table("Streams in turn", heads, rows)


def main() -> None:
    with threadpool_limits(1):
        tables = [
            _against_peers("Default settings, with quality and drift", _PEERS),
            _against_peers("riemann", {"pyRiemann": peers.PyRiemann}, alignment="riemann"),
            _shapes(),
            _crowd(),
        ]
    Report("Engine.push", "CPU for a quarter second of signal.", tables, {}).print()


if __name__ == "__main__":
    main()
