"""The service and its peer, each on one core and ready for a fleet."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import psutil

from baseline_rt.service.process import allow_sockets
from benchmarks.load.fleet import RATE_HZ, signal_uv
from tests.servers import Server

MAX_SOCKETS = 18_000


class Contender(NamedTuple):
    """A running server, and the ids of its `push` streams."""

    process: psutil.Process
    port: int
    streams: list[str]
    server: Server | None = None


@contextmanager
def service(n_streams: int, *options: str, **request: object) -> Iterator[Contender]:
    """The product with default settings. Each stream has a person, and a baseline in force."""
    limits = ("--max-streams", MAX_SOCKETS, "--max-sockets", MAX_SOCKETS)
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(folder, *limits, *options) as server,
        _apart(server.process.pid) as process,
    ):
        first = server.open()
        (baseline,) = server.calibrate(first, signal_uv()[: 90 * RATE_HZ], 60)["baseline_ids"]
        server.http.delete(f"/streams/{first}")
        streams = [
            server.open(person=f"p{n}", baseline=baseline, **request) for n in range(n_streams)
        ]
        yield Contender(process, server.port, streams, server)


@contextmanager
def skeleton(n_streams: int) -> Iterator[Contender]:
    """The bare FastAPI server."""
    command = [sys.executable, "-m", "benchmarks.load.skeleton"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
        try:
            port = int(child.stdout.readline())
            with _apart(child.pid) as process:
                yield Contender(process, port, [str(number) for number in range(n_streams)])
        finally:
            child.kill()


@contextmanager
def _apart(pid: int) -> Iterator[psutil.Process]:
    """Keep a server to one core and this process to the others, where the system can."""
    allow_sockets(MAX_SOCKETS)
    server, load = psutil.Process(pid), psutil.Process()
    cores = load.cpu_affinity() if hasattr(load, "cpu_affinity") else []
    if len(cores) < 2:
        yield server
        return
    threads = [thread.id for thread in server.threads()] if psutil.LINUX else [pid]
    for thread in threads:
        psutil.Process(thread).cpu_affinity(cores[:1])
    load.cpu_affinity(cores[1:])
    try:
        yield server
    finally:
        load.cpu_affinity(cores)
