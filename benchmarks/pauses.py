"""The longest pause that one 64-channel `riemann` stream causes another, over its whole life."""

import sys
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits
from websockets.sync.client import ClientConnection

from baseline_rt import Engine
from baseline_rt.arrays import Floats
from baseline_rt.engine.commands import AdoptLearned, BaselineRef, Fit
from baseline_rt.engine.warmup import warm_up
from baseline_rt.sources.simulator import Simulator
from baseline_rt.sources.simulator.faults import Fault, FaultKind
from baseline_rt.studies.report import Report, Table
from benchmarks.engine import montage
from tests.servers import Server

_RATE_HZ, _HOP = 256, 64
_CHANNELS = montage(64)
_ROUNDS, _CALIBRATIONS_S = 3, (60, 600)
_LIVES_S = np.repeat(_CALIBRATIONS_S, _ROUNDS).tolist()
_FAULTS = (FaultKind.FLAT, FaultKind.GAIN, FaultKind.ALPHA, FaultKind.OTHER_WEARER)


def _hops(simulator: Simulator, seconds: int) -> list[Floats]:
    return np.split(simulator.read(seconds * _RATE_HZ), seconds * _RATE_HZ // _HOP)


@contextmanager
def _sockets(server: Server, stream: str) -> Iterator[tuple[ClientConnection, ClientConnection]]:
    with (
        server.connect(f"/streams/{stream}/samples") as sender,
        server.connect(f"/streams/{stream}/ws?types=frame") as client,
    ):
        yield sender, client


def _round_trip(sender: ClientConnection, client: ClientConnection, samples: Floats) -> None:
    """Send samples, and wait for the frame of the last."""
    sender.send(samples.astype("<f4").tobytes())
    while b'"frame"' not in client.recv(60, decode=False)[:32]:
        pass


class Bystander(threading.Thread):
    """A Muse that sends a hop as soon as it has the last one's frame, so that no pause escapes."""

    def __init__(self, server: Server) -> None:
        super().__init__(daemon=True)
        self._server, self._waits_ms = server, [0.0]
        self.is_done = False

    def run(self) -> None:
        simulator = Simulator()
        with _sockets(self._server, self._server.open()) as sockets:
            _round_trip(*sockets, simulator.read(2 * _RATE_HZ))
            hops = cycle(_hops(simulator, 600))
            while not self.is_done:
                began_s = time.perf_counter()
                _round_trip(*sockets, next(hops))
                self._waits_ms.append((time.perf_counter() - began_s) * 1e3)
                time.sleep(0.001)

    def longest_wait_ms(self) -> float:
        """Since the last call, and with time for the store to finish."""
        time.sleep(0.5)
        waits_ms, self._waits_ms = self._waits_ms, []
        return max(waits_ms)


def _life(server: Server, person: str, calibration_s: int) -> Iterator[str]:
    """Take a persistent, recorded stream through each stage, and name it once it is over."""
    simulator, http = Simulator(_CHANNELS, _RATE_HZ, seed=1), server.http
    request = {"person": person, "persistent": True, "record": True}
    request |= {"channels": _CHANNELS, "settings": {"alignment": "riemann"}}

    def play(seconds: int) -> None:
        for hop in _hops(simulator, seconds):
            _round_trip(*sockets, hop)

    def change(**fields: object) -> None:
        http.patch(f"/streams/{stream}", json=fields).raise_for_status()

    yield "nothing"
    stream = server.open(**request)
    with _sockets(server, stream) as sockets:
        _round_trip(*sockets, simulator.read(2 * _RATE_HZ))
        yield "opening"
        http.post(f"/streams/{stream}/calibration", json={"seconds": calibration_s})
        play(calibration_s - 1)
        yield "collecting a calibration"
        while (state := http.get(f"/streams/{stream}/calibration").json()["state"]) == "running":
            play(1)
        if state != "done":
            raise RuntimeError(f"the calibration has {state}, so the rest would not be measured")
        yield "fitting, saving and adopting it"
        play(70)
        yield "tracking, with snapshots"
        for kind in _FAULTS:
            simulator.apply(Fault(fault=kind, seconds=30))
            play(60)
        yield "alerts, shifts and a refit"
        change(alignment="ema")
        change(alignment="riemann", settings={"exclude": _CHANNELS[:1]})
        yield "changing settings"
        http.get(f"/streams/{stream}/baseline").raise_for_status()
        yield "showing the baseline"
    http.delete(f"/streams/{stream}")
    stream = server.open(**request | {"channels": _CHANNELS[::-1]})
    yield "reopening with the stored baseline"
    http.delete(f"/streams/{stream}")


def _longest_calls_ms(calibration_s: int) -> dict[str, float]:
    """The CPU time of the longest of each call that the event loop makes on the engine."""
    simulator, longest_ms = Simulator(_CHANNELS, _RATE_HZ, seed=1), defaultdict(float)

    def timed(name: str, call: Callable[..., Any], *arguments: object) -> Any:
        began_s = time.thread_time()
        result = call(*arguments)
        longest_ms[name] = max(longest_ms[name], (time.thread_time() - began_s) * 1e3)
        return result

    def play(seconds: int) -> None:
        for hop in _hops(simulator, seconds):
            timed("push", engine.push, hop)
            if engine.needs_fit:
                timed("fit", engine.apply, Fit())
                learned = engine.take_learned()
                for baseline in learned:
                    _ = baseline.mean_covariances  # the service does this on a thread
                timed("adopt", engine.apply, AdoptLearned(list(map(BaselineRef, learned))))

    new_engine = partial(Engine, _CHANNELS, _RATE_HZ, alignment="riemann", auto_learn=False)
    engine = timed("open", new_engine)
    engine.calibrate(calibration_s)
    play(calibration_s + 70)
    for kind in _FAULTS:
        simulator.apply(Fault(fault=kind, seconds=30))
        play(60)
    timed("gap", engine.gap, 60 * _RATE_HZ)
    timed("snapshot", lambda: engine.snapshot().state.to_bytes())
    timed("restore", Engine.restore, engine.snapshot())
    return longest_ms


def _cpu_table() -> Table:
    with threadpool_limits(1):
        warm_up()
        lives = [_longest_calls_ms(seconds) for seconds in _LIVES_S]
    return _table("Longest call, in CPU time", {k: [life[k] for life in lives] for k in lives[0]})


def _table(title: str, times_ms: dict[str, list[float]]) -> Table:
    rows = [
        [name, *np.median(np.reshape(times, (-1, _ROUNDS)), axis=1).tolist()]
        for name, times in times_ms.items()
    ]
    heads = ["", *(f"ms, calibrated for {seconds} s" for seconds in _CALIBRATIONS_S)]
    return Table(title, heads, rows, f"The median of {_ROUNDS} lives.")


def _bystander_table() -> Table:
    sys.setswitchinterval(0.0002)  # or the bystander would wait for this process's other thread
    waits_ms: dict[str, list[float]] = {}
    with tempfile.TemporaryDirectory() as folder, Server(folder) as server:
        bystander = Bystander(server)
        bystander.start()
        time.sleep(2)
        for number, calibration_s in enumerate(_LIVES_S):
            bystander.longest_wait_ms()
            for stage in _life(server, f"p{number}", calibration_s):
                waits_ms.setdefault(stage, []).append(bystander.longest_wait_ms())
        bystander.is_done = True
        bystander.join()
    return _table("A Muse's longest wait for a frame, by the large stream's stage", waits_ms)


def main() -> None:
    tables = [_cpu_table(), _bystander_table()]
    Report("Pauses", "What one 64-channel `riemann` stream costs the others.", tables, {}).print()


if __name__ == "__main__":
    main()
