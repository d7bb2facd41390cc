"""What one live headset costs the whole service, and how long its frames take to reach a client.

A real LSL outlet sends as muse-lsl does, in chunks of 12. Latency runs from pushing the chunk that
completes a window to reading its frame from the WebSocket, in this process.
"""

import json
import os
import tempfile
import time
from pathlib import Path

os.environ["LSLAPICFG"] = str(Path(__file__).parents[1] / "tests" / "lsl_api.cfg")

import numpy as np
import psutil

from tests.servers import Server, read_until
from tests.sources.emulators import outlets

SECONDS = 60
RATE_HZ, CHUNK_ROWS = 256, 12


def _cpu_s(server: Server) -> float:
    times = psutil.Process(server.process.pid).cpu_times()
    return times.user + times.system


def _idle_share(server: Server, seconds: float = 10) -> float:
    before_s = _cpu_s(server)
    time.sleep(seconds)
    return (_cpu_s(server) - before_s) / seconds


def _live(server: Server, sender: outlets.Sender) -> tuple[float, list[float]]:
    """The share of a core, and each frame's latency in ms, once a baseline is in force."""
    stream_id = server.open("lsl", address=sender.address)
    with server.connect(f"/streams/{stream_id}/ws") as socket:
        read_until(socket, type="frame")
        server.http.post(f"/streams/{stream_id}/calibration", json={"seconds": 20})
        read_until(socket, type="calibration", state="done")
        latencies_ms, before_s, began_at = [], _cpu_s(server), time.monotonic()
        while time.monotonic() - began_at < SECONDS:
            text, now = socket.recv(10), time.monotonic()
            if (message := json.loads(text))["type"] == "frame":
                last_row = round(message["t"] * RATE_HZ) - 1
                latencies_ms.append(1000 * (now - sender.pushed_at[last_row // CHUNK_ROWS]))
        return (_cpu_s(server) - before_s) / (time.monotonic() - began_at), latencies_ms


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, Server(folder) as server:
        idle = _idle_share(server)
        sender = outlets.muse_lsl(chunk_rows=CHUNK_ROWS)
        try:
            live, latencies_ms = _live(server, sender)
        finally:
            sender.stop()
    median_ms, p99_ms = np.percentile(latencies_ms, [50, 99])
    print(f"One Muse over LSL in chunks of {CHUNK_ROWS}, calibrated, with one client, {SECONDS} s")
    print(f"{'Whole process, no headset':32}{idle:8.2%} of a core")
    print(f"{'Whole process, one headset':32}{live:8.2%} of a core")
    print(f"{'Latency, median':32}{median_ms:7.2f} ms")
    print(f"{'Latency, p99':32}{p99_ms:7.2f} ms, of {len(latencies_ms)} frames")


if __name__ == "__main__":
    main()
