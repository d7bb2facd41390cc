"""Pushed headsets in real time, staggered, and the delay of every frame that comes back."""

import gc
import selectors
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple, Self
from urllib.parse import urlencode

import numpy as np
import psutil

from baseline_rt.api import INDEXED_HEADER
from baseline_rt.sources.simulator import Simulator
from benchmarks.load.wire import Reader, binary_frame, open_socket

RATE_HZ, HOP, WINDOW, ROW_BYTES = 256, 64, 512, 16
_SIGNAL_S = 120
_SILENCE_S = 5.0
_FRAME = b'{"type":"frame","t":'


@cache
def signal_uv(seed: int = 0) -> np.ndarray:
    """Two minutes of a simulated Muse, blinks included."""
    return Simulator(seed=seed).read(_SIGNAL_S * RATE_HZ).astype("<f4")


class _Chunk(NamedTuple):
    data: bytes
    window_ends: range


@dataclass
class Outcome:
    """What the clients saw while the headsets ran."""

    delays_ms: list[float] = field(default_factory=list)
    n_expected: int = 0
    n_calibrated: int = 0
    seconds: float = 0.0
    cpu_s: float = 0.0
    late_ms: float = 0.0
    """How far this process fell behind its own schedule, at worst."""

    @property
    def n_lost(self) -> int:
        return self.n_expected - len(self.delays_ms)

    @property
    def cpu_us_per_frame(self) -> float:
        return 1e6 * self.cpu_s / self.n_expected

    def percentile_ms(self, percent: float) -> float:
        return float(np.percentile(self.delays_ms, percent))


class Fleet:
    """One sender and `n_clients` listeners a stream. With none, the sender gets the frames."""

    def __init__(
        self,
        port: int,
        streams: Sequence[str],
        n_clients: int = 1,
        n_signals: int = 16,
        is_indexed: bool = False,
        clients_port: int | None = None,
    ) -> None:
        self._selector = selectors.DefaultSelector()
        self._n_clients = max(n_clients, 1)
        self._start_time = time.time() if is_indexed else None
        self._n_rows = [0] * min(n_signals, len(streams))
        query = urlencode({"indexed": is_indexed} | ({} if n_clients else {"types": "frame"}))
        self._senders = [
            open_socket(port, f"/v1/streams/{each}/samples?{query}") for each in streams
        ]
        self._sent_at: list[dict[int, float]] = [{} for _ in streams]
        for sent_at, stream, sender in zip(self._sent_at, streams, self._senders, strict=True):
            listeners = [
                open_socket(clients_port or port, f"/v1/streams/{stream}/ws")
                for _ in range(n_clients)
            ]
            for each in (sender, *listeners):
                self._selector.register(each, selectors.EVENT_READ, (Reader(each), sent_at))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        connections = [key.fileobj for key in self._selector.get_map().values()]
        self._selector.close()
        for connection in connections:
            connection.close()

    def preload(self, seconds: float) -> None:
        """Send this much signal at once, and wait for its frames."""
        outcome = Outcome()
        (chunk,) = self._chunks(round(seconds * RATE_HZ), 1)
        for index in range(len(self._senders)):
            self._send(index, chunk, outcome)
            self._receive(outcome, 0)
        self._drain(outcome)

    def run(self, chunk_rows: int, seconds: float, server: psutil.Process) -> Outcome:
        """Send in real time. A frame's delay counts from the sending of its last sample."""
        outcome, n_senders = Outcome(), len(self._senders)
        chunks = self._chunks(chunk_rows, round(seconds * RATE_HZ / chunk_rows))
        step_s = chunk_rows / RATE_HZ / n_senders
        gc.disable()
        began_at, began_cpu_s = time.perf_counter(), sum(server.cpu_times()[:2])
        received_at = began_at
        for number in range(len(chunks) * n_senders):
            due_at = began_at + number * step_s
            while (now := time.perf_counter()) < due_at or now - received_at > 0.001:
                self._receive(outcome, due_at - now)
                received_at = time.perf_counter()
            outcome.late_ms = max(outcome.late_ms, 1000 * (now - due_at))
            self._send(number % n_senders, chunks[number // n_senders], outcome)
        self._drain(outcome)
        outcome.cpu_s = sum(server.cpu_times()[:2]) - began_cpu_s
        outcome.seconds = time.perf_counter() - began_at
        gc.enable()
        return outcome

    def _chunks(self, n_rows: int, count: int) -> list[list[_Chunk]]:
        """The next chunks of each signal."""
        return [
            [self._chunk(seed, n_rows) for seed in range(len(self._n_rows))] for _ in range(count)
        ]

    def _chunk(self, seed: int, n_rows: int) -> _Chunk:
        start = self._n_rows[seed]
        # Each signal's first chunk is longer by its own amount, so windows end at different times.
        stop = start + n_rows + (0 if start else seed * HOP // len(self._n_rows))
        self._n_rows[seed] = stop
        ends = range(max(WINDOW, (start // HOP + 1) * HOP), stop + 1, HOP)
        data = signal_uv(seed)[start:stop].tobytes()
        if self._start_time:
            data = INDEXED_HEADER.pack(start, self._start_time + start / RATE_HZ) + data
        return _Chunk(binary_frame(data), ends)

    def _send(self, index: int, chunks: list[_Chunk], outcome: Outcome) -> None:
        data, window_ends = chunks[index % len(chunks)]
        for end in window_ends:
            self._sent_at[index][end] = time.perf_counter()
            outcome.n_expected += self._n_clients
        self._senders[index].sendall(data)

    def _receive(self, outcome: Outcome, timeout_s: float) -> bool:
        ready = self._selector.select(timeout_s)
        for key, _ in ready:
            reader, sent_at = key.data
            for message in reader.read():
                if message.startswith(_FRAME):
                    t = float(message[len(_FRAME) : message.index(b",", len(_FRAME))])
                    delay_s = time.perf_counter() - sent_at[round(t * RATE_HZ)]
                    outcome.delays_ms.append(1000 * delay_s)
                elif b'"state":"done"' in message:
                    outcome.n_calibrated += 1
        return bool(ready)

    def _drain(self, outcome: Outcome) -> None:
        while outcome.n_lost and self._receive(outcome, _SILENCE_S):
            pass
