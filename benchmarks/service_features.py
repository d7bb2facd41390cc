"""What each feature costs the service, small and large, and how long it keeps others waiting."""

import itertools
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import psutil
from rich import box
from rich.console import Console
from rich.table import Table

from baseline_rt.service.limits import CHANGES_PER_S
from benchmarks.load.fleet import signal_uv
from benchmarks.load.wire import Reader, open_socket
from tests.servers import Server, wait_for

TOKEN = "a-token-for-this-benchmark-alone"
HEADSETS = {"4 × 256 Hz": (4, 256, 100), "64 × 1,000 Hz": (64, 1000, 10)}
"""Channels, rate, and the seconds of signal to send."""
SETTINGS_OF_TYPE = {
    "frame": {},
    "feedback": {"feedback": {}},
    "samples": {},
    "epoch": {"epochs": {}},
}
N_STREAMS, N_MARKERS, N_DELIVERIES = (10, 3000), (10, 3000), 200

Job = tuple[str, str, int, Callable[[], object]]
"""What is done, on what, how many times over, and the call that does it once."""


class _Receiver(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    n_received = 0

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["content-length"]))
        _Receiver.n_received += 1
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_: object) -> None:
        pass


def main() -> None:
    """The pause is the longest that another client's ping waited, in a run of its own."""
    columns = "What", "Input", "ms", "Service's CPU, ms", "Longest pause, ms"
    table = Table(*columns, title="The service's features, for each time", box=box.SIMPLE)
    with _service() as server, server.connect(f"/streams/{server.open()}/samples") as bystander:
        process = psutil.Process(server.process.pid)
        for jobs in (_signal_jobs, _request_jobs, _event_jobs, _fleet_jobs):
            for what, size, n_times, call in jobs(server):
                began_at, began_cpu_s = time.perf_counter(), sum(process.cpu_times()[:2])
                for _ in range(n_times):
                    call()
                wall_s = time.perf_counter() - began_at
                cpu_s = sum(process.cpu_times()[:2]) - began_cpu_s
                figures_s = wall_s / n_times, cpu_s / n_times, _longest_pause_s(bystander, call)
                table.add_row(what, size, *(f"{1000 * each:.2f}" for each in figures_s))
    Console(width=120).print(table)


@contextmanager
def _service() -> Iterator[Server]:
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), _Receiver) as receiver,
        tempfile.TemporaryDirectory() as folder,
    ):
        threading.Thread(target=receiver.serve_forever, daemon=True).start()
        options = "--max-streams", 4000, "--webhook", f"http://127.0.0.1:{receiver.server_port}"
        with Server(folder, *options, token=TOKEN) as server:
            yield server
        receiver.shutdown()


def _longest_pause_s(bystander, call: Callable[[], object]) -> float:
    longest_s = 0.0
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(call)
        while not running.done():
            began_at = time.perf_counter()
            bystander.ping().wait()
            longest_s = max(longest_s, time.perf_counter() - began_at)
        running.result()
    return longest_s


def _listen(server: Server, path: str) -> Reader:
    return Reader(open_socket(server.port, f"/v1{path}", server.headers))


def _read(reader: Reader, kind: str, count: int) -> None:
    start = b'{"type":"%s"' % kind.encode()
    while count > 0:
        count -= sum(message.startswith(start) for message in reader.read())


def _layout(n_channels: int, rate_hz: int) -> dict[str, object]:
    return {"channels": [f"E{n}" for n in range(n_channels)], "rate_hz": rate_hz}


def _mark(server: Server, stream: str) -> None:
    server.http.post(f"/streams/{stream}/markers", json={"label": "cue"}).raise_for_status()


def _signal_jobs(server: Server) -> Iterator[Job]:
    """A client of one type of message, with a sender that goes as fast as it may."""

    def send(stream: str, push: Callable, reader: Reader, samples: np.ndarray) -> None:
        with ThreadPoolExecutor(1) as pool:
            reading = pool.submit(_read, reader, "marker", 10)
            for chunk in np.split(samples, 10):
                push(chunk)
                _mark(server, stream)
            reading.result()

    for size, (n_channels, rate_hz, seconds) in HEADSETS.items():
        samples = np.hstack([signal_uv(n)[: seconds * rate_hz] for n in range(n_channels // 4)])
        for kind, settings in SETTINGS_OF_TYPE.items():
            stream = server.open(**_layout(n_channels, rate_hz), settings=settings)
            reader = _listen(server, f"/streams/{stream}/ws?types={kind},marker")
            with reader.connection, server.pushing(stream) as push:
                what = f"{seconds} s and 10 markers, to a client of `{kind}`"
                yield what, size, 3, partial(send, stream, push, reader, samples)
            server.http.delete(f"/streams/{stream}")


def _request_jobs(server: Server) -> Iterator[Job]:
    opened: list[str] = []
    numbers = itertools.count()

    def ask(method: str, path: str, **options: object) -> None:
        server.http.request(method, path, **options).raise_for_status()

    def open_stream(layout: dict[str, object]) -> None:
        opened.append(f"/streams/{server.open(**layout)}")

    def change_setting() -> None:
        ask("PATCH", opened[-1], json={"settings": {"frozen": next(numbers) % 2 == 0}})

    def change_person() -> None:
        ask("PATCH", opened[-1], json={"person": f"p{next(numbers)}"})

    yield "GET /health", "", 200, partial(ask, "GET", f"{server.url}/health")
    for size, (n_channels, rate_hz, _) in HEADSETS.items():
        yield "Open a stream", size, 30, partial(open_stream, _layout(n_channels, rate_hz))
        yield "GET it", size, 100, partial(ask, "GET", opened[-1])
        yield "PATCH a setting", size, 30, change_setting
        yield "PATCH its person", size, 30, change_person
        yield "DELETE it", size, 30, lambda: ask("DELETE", opened.pop())

    yield "Issue a token", "", 50, partial(ask, "POST", "/people/ada/tokens")
    theirs = {"Authorization": f"Bearer {server.http.post('/people/ada/tokens').json()['token']}"}
    yield "GET /streams with it", "", 100, partial(ask, "GET", "/streams", headers=theirs)


def _event_jobs(server: Server) -> Iterator[Job]:
    stream, n_marked = server.open(), 0
    server.push(stream, signal_uv()[:1024])
    for n_markers in N_MARKERS:
        for _ in range(n_markers - n_marked):
            _mark(server, stream)
            time.sleep(0.5 / CHANGES_PER_S)
        n_marked, size, path = n_markers, f"{n_markers} markers", f"/streams/{stream}"
        yield "GET /events", size, 20, partial(server.http.get, f"{path}/events")
        yield "Resume a socket", size, 20, partial(_greet, server, f"{path}/ws?after=0", 1)
    yield "POST a marker", "", 100, partial(_mark, server, server.open())

    path = f"/streams/{server.open()}/calibration"

    def deliver() -> None:
        n_due = _Receiver.n_received + N_DELIVERIES
        for _ in range(N_DELIVERIES):
            server.http.post(path).raise_for_status()
            server.http.delete(path).raise_for_status()
        wait_for(lambda: _Receiver.n_received >= n_due)

    yield "Start, cancel and post to the webhook", f"{N_DELIVERIES} calibrations", 1, deliver


def _greet(server: Server, path: str, n_streams: int) -> None:
    """Connect, and read as far as the last stream's status."""
    reader = _listen(server, path)
    with reader.connection:
        _read(reader, "status", n_streams)


def _fleet_jobs(server: Server) -> Iterator[Job]:
    for n_streams in N_STREAMS:
        for _ in range(n_streams - len(server.http.get("/streams").json())):
            server.open()
        size = f"{n_streams} streams"
        for path in ("/v1/streams", "/v1/status", "/metrics"):
            yield f"GET {path}", size, 5, partial(server.http.get, server.url + path)
        yield "Connect to /v1/ws", size, 5, partial(_greet, server, "/ws", n_streams)
        yield "Wait a second, with no senders", size, 3, partial(time.sleep, 1)


if __name__ == "__main__":
    main()
