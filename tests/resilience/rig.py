"""What the trials share. They run on Linux, and touch nothing but the service that they start."""

import json
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import psutil

from baseline_rt.sources.simulator import Simulator
from tests.servers import START_TIMEOUT_S, Server, wait_for

RATE_HZ = 256


class ProbedServer(Server):
    """A service that can be asked what it holds, and whose `time.time` can be moved."""

    def __init__(self, folder, *args):
        self._probe = folder / "probe"
        self._probe.mkdir()
        (self._probe / "offset").write_text("0")
        probe = {"PYTHONPATH": str(Path(__file__).with_name("probe")), "TRIAL_PROBE": self._probe}
        super().__init__(folder / "data", *args, env=probe)

    def set_clock(self, offset_s):
        (self._probe / "offset").write_text(str(offset_s))
        self._ask()

    def holdings(self):
        process = psutil.Process(self.process.pid)
        return self._ask() | {
            "threads": process.num_threads(),
            "descriptors": process.num_fds(),
            "children": len(process.children(recursive=True)),
            "memory_mb": round(process.memory_info().rss / 2**20, 1),
        }

    def _ask(self):
        counts = self._probe / "counts"
        counts.unlink(missing_ok=True)
        self.process.send_signal(signal.SIGUSR1)
        wait_for(counts.exists)
        return json.loads(counts.read_text())


def signal_of(seconds, seed=0):
    return Simulator(seed=seed).read(round(seconds * RATE_HZ))


def calibrate(server, stream, seed=0):
    """The outcome of a 20 s calibration of a `push` stream."""
    return server.calibrate(stream, signal_of(40, seed))


def state(server, stream):
    return server.http.get(f"/streams/{stream}").json()


def stored_ids(server, name):
    return {baseline["id"] for baseline in server.http.get(f"/people/{name}/baselines").json()}


def refused_start(data_dir, port=0):
    """The one line with which a service declines to start."""
    command = [sys.executable, "-m", "baseline_rt", "serve", "--port", str(port), "--data-dir"]
    result = subprocess.run(
        [*command, data_dir], capture_output=True, text=True, timeout=START_TIMEOUT_S
    )
    assert result.returncode == 1, result
    (line,) = result.stderr.splitlines()
    assert line.startswith("error: ")
    return line


def assert_unharmed(server):
    """It still serves, and has met nothing that it did not expect."""
    assert server.http.get("/status").status_code == 200
    assert "Traceback" not in server.output, server.output


def peak_memory_mb(server):
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


@contextmanager
def raw_socket(server, request):
    """A connection that has sent these bytes, and reads only when told to."""
    with socket.socket() as connection:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        connection.settimeout(60)
        connection.connect(("127.0.0.1", server.port))
        connection.sendall(request)
        yield connection


def handshake(path):
    return (
        f"GET /v1{path} HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\n"
        "Upgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
        f"Sec-WebSocket-Key: {'A' * 22}==\r\n\r\n"
    ).encode()


def have_ended(processes):
    def has_ended(process):
        try:
            return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return all(map(has_ended, processes))
