"""The service's start times and memory."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import psutil
from rich import box
from rich.console import Console
from rich.table import Table

from benchmarks.load.contenders import service, skeleton
from benchmarks.load.fleet import RATE_HZ, Fleet, signal_uv
from benchmarks.load.wire import open_socket
from tests.first_start import FirstStart
from tests.servers import Server, read_until

N_STREAMS = 500
SIMULATED_HOURS = 24


def main() -> None:
    """Times are medians of five runs, but for the one that compiles. Memory is resident."""
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    table = Table("What", "Result", title="Start times and memory", box=box.SIMPLE)
    for rows in (_start_times(), _memory_by_stream(), _memory_over_a_day()):
        for row in rows:
            table.add_row(*row)
    Console(width=120).print(table)


def _start_times() -> Iterator[tuple[str, str]]:
    def show_help() -> float:
        began_at = time.perf_counter()
        subprocess.run([sys.executable, "-m", "baseline_rt", "--help"], capture_output=True)
        return time.perf_counter() - began_at

    def start_service() -> float:
        began_at = time.perf_counter()
        with tempfile.TemporaryDirectory() as folder, Server(folder) as server:
            server.http.get("/status").raise_for_status()
            return time.perf_counter() - began_at

    def start_skeleton() -> float:
        began_at = time.perf_counter()
        with skeleton(1) as server, open_socket(server.port, "/v1/streams/0/samples"):
            return time.perf_counter() - began_at

    def median(measure: Callable[[], float]) -> str:
        return f"{statistics.median(measure() for _ in range(5)):.2f} s"

    yield "--help", median(show_help)
    yield "Warm start, to the first reply", median(start_service)
    yield "The skeleton's start", median(start_skeleton)
    began_at = time.perf_counter()
    with tempfile.TemporaryDirectory() as folder, FirstStart(Path(folder)) as server:
        server.http.get(server.url, headers={"Accept": "text/html"}).raise_for_status()
        yield "First start, to the page that says so", f"{time.perf_counter() - began_at:.2f} s"
        server.await_serving()
        server.http.get("/status").raise_for_status()
        yield "First start, to the first reply", f"{time.perf_counter() - began_at:.1f} s"


def _memory_by_stream() -> Iterator[tuple[str, str]]:
    for contender in (service, skeleton):
        with contender(1) as server, Fleet(server.port, server.streams) as fleet:
            fleet.preload(3)
            at_rest_mb = _resident_mb(server.process)
        yield f"The {contender.__name__} with one stream", f"{at_rest_mb:.0f} MB"
        with contender(N_STREAMS) as server, Fleet(server.port, server.streams) as fleet:
            # A stream holds most just before and after it has learned its passive baseline.
            peak_mb = 0.0
            for _ in range(9):
                fleet.preload(10)
                peak_mb = max(peak_mb, _resident_mb(server.process))
        each_mb = (peak_mb - at_rest_mb) / (N_STREAMS - 1)
        yield f"  each of {N_STREAMS} with two sockets, at its peak", f"{each_mb:.2f} MB"


def _memory_over_a_day() -> Iterator[tuple[str, str]]:
    with service(1) as (process, _, (stream,), server):
        n_pushes = round(3600 * RATE_HZ / len(signal_uv()))
        with server.connect(f"/streams/{stream}/ws") as client:
            for hour in range(1, SIMULATED_HOURS + 1):
                for _ in range(n_pushes):
                    server.push(stream, signal_uv())
                    server.http.post(f"/streams/{stream}/markers", json={"label": "lap"})
                    read_until(client, type="marker")
                if hour in (1, SIMULATED_HOURS // 2, SIMULATED_HOURS):
                    yield f"After {hour} simulated hours", f"{_resident_mb(process):.1f} MB"


def _resident_mb(process: psutil.Process) -> float:
    return process.memory_info().rss / 1e6


if __name__ == "__main__":
    main()
