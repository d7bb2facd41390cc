"""Signals stop the whole service tidily, and a failure stops no more than its own stream."""

import signal
import time
from contextlib import suppress

import numpy as np
import psutil
from websockets.exceptions import ConnectionClosed

from baseline_rt.recordings.reading import read_recording
from tests.resilience.rig import (
    assert_unharmed,
    handshake,
    have_ended,
    raw_socket,
    signal_of,
    state,
)
from tests.servers import Server, read_until, wait_for


def signals(folder, sent=(signal.SIGINT, signal.SIGTERM), n_streams=100, limit_s=5):
    samples = signal_of(10).astype(np.float32)
    took = []
    for number in sent:
        with Server(folder / number.name) as server:
            children = _start_board(server)[1]
            for _ in range(n_streams):
                server.push(server.open(person="ana", record=True), samples)
            busy = server.open("simulator", speed=200)
            half_sent = b"POST /v1/streams HTTP/1.1\r\nHost: [::1]\r\nContent-Length: 9\r\n\r\n{"
            with (
                raw_socket(server, handshake(f"/streams/{busy}/ws")),
                raw_socket(server, half_sent),
            ):
                wait_for(lambda server=server, busy=busy: state(server, busy)["t"] > 100)
                sent_at = time.monotonic()
                assert server.stop(number) == 0
            took.append(time.monotonic() - sent_at)
            assert have_ended(children)
            assert "Traceback" not in server.output, server.output
        recordings = list(server.data_dir.rglob("*.brt"))
        assert len(recordings) == n_streams
        assert all(np.array_equal(read_recording(path).samples, samples) for path in recordings)
    assert max(took) < limit_s, took
    times = ", ".join(f"{number.name} {s:.1f} s" for number, s in zip(sent, took, strict=True))
    return (
        f"{times}, with a BrainFlow board, two stalled clients and {n_streams} recordings; "
        "no child was left, and every recording holds every sample"
    )


def isolation(folder):
    with Server(folder) as server:
        steady = server.open("simulator", person="ana", speed=10)
        with server.connect(f"/streams/{steady}/ws") as client:
            board, children = _start_board(server)
            for child in children:
                child.kill()
            wait_for(lambda: state(server, board)["reconnects"])

            faulty = server.open(person="ben")
            server.http.post(f"/streams/{faulty}/calibration", json={"seconds": 20})
            server.push(faulty, np.resize([np.inf, 3e38, np.nan, -3e38, 0], (30_000, 4)))
            assert state(server, faulty)["calibration"]["state"] == "failed"
            with server.connect(f"/streams/{faulty}/samples") as sender, suppress(ConnectionClosed):
                sender.send(b"half a row")
                sender.recv(60)
            assert server.http.delete("/people/ben").status_code == 204

            server.http.post(f"/streams/{steady}/markers", json={"label": "end"})
            messages = read_until(client, type="marker")
        assert_unharmed(server)
        wait_for(lambda: state(server, board)["state"] == "streaming")
        children = psutil.Process(server.process.pid).children(recursive=True)
        server.kill()
        wait_for(lambda: have_ended(children))
    times = [message["t"] for message in messages if message["type"] == "frame"]
    assert set(np.diff(times)) == {0.25}
    return (
        f"{len(times)} frames came without a gap through others' killed driver, infinite samples, "
        "broken message and erasure; a killed service left no child behind"
    )


def _start_board(server):
    board = server.open("synthetic")
    wait_for(lambda: state(server, board)["state"] == "streaming")
    children = psutil.Process(server.process.pid).children(recursive=True)
    assert children
    return board, children
