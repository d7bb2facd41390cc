"""Starts the service as a real process, for tests and benchmarks."""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import numpy as np
from websockets.sync.client import connect

from baseline_rt.service.websocket.routes import PATHS

MUSE = ["TP9", "AF7", "AF8", "TP10"]
START_TIMEOUT_S = 200  # the first start compiles


class Server:
    """`baseline-rt serve` on a free port: `with Server(tmp_path, "--device", "simulator") as s:`.

    `http` is a client with `/v1` as its base. `prefix` goes before the command, such as `taskset`.
    """

    def __init__(self, data_dir, *args, command="serve", port=0, token=None, env=None, prefix=()):
        self.data_dir, self.port, self.token = Path(data_dir), port, token
        self._command = [*prefix, sys.executable, "-m", "baseline_rt", command, *map(str, args)]
        self.env = {**os.environ, "LSLAPICFG": str(Path(__file__).with_name("lsl_api.cfg"))}
        self.env |= ({"BASELINE_RT_TOKEN": token} if token else {}) | (env or {})
        self.env.pop("PYTHONDONTWRITEBYTECODE", None)  # or each start compiles its libraries
        self._folder = tempfile.TemporaryDirectory()
        self._log = Path(self._folder.name, "log")
        self.process = self.http = None
        self.senders_end = self
        """The process that senders connect to, and where their streams therefore run."""

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        try:
            self.stop()
        finally:
            self._folder.cleanup()

    @property
    def output(self):
        """All that the latest process has printed."""
        return self._log.read_text(encoding="utf-8")

    def start(self):
        """Start, or start again on the same port and folder, and wait until it serves."""
        command = [*self._command, "--port", str(self.port), "--data-dir", str(self.data_dir)]
        with self._log.open("w") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, env=self.env)
        try:
            self.url = wait_for(self._announced_url, START_TIMEOUT_S)
        except BaseException:
            self.kill()
            raise
        self.port = int(self.url.rpartition(":")[2])
        self.headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        self.http = httpx.Client(
            base_url=f"{self.url}/v1", headers=self.headers, timeout=60, trust_env=False
        )
        return self

    def stop(self, signal_number=signal.SIGTERM):
        """Ask it to stop, and give its exit code."""
        self.process.send_signal(signal_number)
        try:
            return self.process.wait(30)
        finally:
            self.kill()

    def kill(self):
        self.process.kill()
        self.process.wait()
        if self.http:
            self.http.close()

    def connect(self, path, **options):
        """A WebSocket under /v1, such as `connect("/streams/default/ws?types=frame")`."""
        url = self.url.replace("http", "ws", 1) + "/v1" + path
        defaults = {"additional_headers": self.headers, "max_queue": None, "max_size": None}
        return connect(url, proxy=None, open_timeout=60, **defaults | options)

    def routes(self):
        """Every method and path that needs a caller, the WebSockets' too."""
        paths = self.http.get(f"{self.url}/openapi.json").json()["paths"]
        listed = [
            (method.upper(), path) for path in paths if path != "/health" for method in paths[path]
        ]
        return listed + [("GET", path) for path in PATHS]

    def open(self, device="push", **request):
        """Open a stream and give its id. A `push` stream is a Muse unless told otherwise."""
        muse = {"channels": MUSE, "rate_hz": 256} if device == "push" else {}
        reply = self.http.post("/streams", json={"device": device, **muse, **request})
        assert reply.status_code == 201, reply.text
        return reply.json()["id"]

    @contextmanager
    def pushing(self, stream_id):
        """Gives `push(samples)` on one socket. A long pause between two sockets would be a gap."""
        with self.connect(f"/streams/{stream_id}/samples") as sender:

            def push(samples):
                for start in range(0, len(samples), 8192):
                    sender.send(np.asarray(samples[start : start + 8192], "<f4").tobytes())
                assert sender.ping().wait(120)

            yield push

    def push(self, stream_id, samples):
        """Send samples `(n, channels)`, and return once the stream has used them."""
        with self.pushing(stream_id) as push:
            push(samples)

    def calibrate(self, stream_id, samples, seconds=20):
        """Calibrate a `push` stream on these samples, and give the outcome."""
        reply = self.http.post(f"/streams/{stream_id}/calibration", json={"seconds": seconds})
        reply.raise_for_status()
        self.push(stream_id, samples)
        return self.calibration_outcome(stream_id)

    def calibration_outcome(self, stream_id):
        """Wait for a stream's calibration to end."""
        path = f"/streams/{stream_id}/calibration"
        return wait_for(lambda: (c := self.http.get(path).json())["state"] != "running" and c)

    def _announced_url(self):
        found = re.search(r"Serving on (\S+) ", self.output)
        if not found and self.process.poll() is not None:
            raise RuntimeError(f"The service exited with {self.process.returncode}: {self.output}")
        return found and found[1]


def wait_for(condition, timeout_s=60):
    """The first true value that `condition` gives."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return value


def read_until(socket, timeout_s=60, **fields):
    """The messages up to and including the first with these fields, such as `type="frame"`."""
    deadline, messages = time.monotonic() + timeout_s, []
    while not messages or not fields.items() <= messages[-1].items():
        messages.append(json.loads(socket.recv(max(0, deadline - time.monotonic()))))
    return messages
