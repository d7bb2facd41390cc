"""Streams and clients that come and go leave nothing behind."""

import time
from contextlib import ExitStack

from tests.resilience.rig import (
    ProbedServer,
    assert_unharmed,
    handshake,
    raw_socket,
    signal_of,
    state,
)
from tests.servers import read_until, wait_for

_POOL_THREADS = 4  # asyncio's pool of threads grows to a fixed size, and keeps them


def churn(folder, n_streams=1000):
    samples = signal_of(3)
    with ProbedServer(folder) as server:
        for number in range(5):  # one of each kind, so that all is imported
            _open_use_and_close(server, number, samples)
        before = server.holdings()
        for number in range(n_streams):
            _open_use_and_close(server, number, samples)
        return f"{n_streams} streams; {_compare(server, before, n_streams)}"


def stalled_clients(folder, n_clients=100, seconds=30, n_rounds=3):
    with ProbedServer(folder) as server:
        stream = server.open("simulator", speed=50)
        wait_for(lambda: state(server, stream)["baseline_id"])
        before, stalled_mb = server.holdings(), []
        for _ in range(n_rounds):
            with ExitStack() as stalled:
                for _ in range(n_clients):
                    stalled.enter_context(raw_socket(server, handshake(f"/streams/{stream}/ws")))
                    stalled.enter_context(raw_socket(server, b"GET /v1/status HTT"))
                _read_without_loss(server, stream, seconds)
                stalled_mb.append(server.holdings()["memory_mb"])
            wait_for(lambda: state(server, stream)["clients"] == 0)
        # The allocator keeps the pages that the queues needed, so it is growth that counts.
        assert stalled_mb[-1] < stalled_mb[0] + 20, stalled_mb
        held = _compare(server, before, n_clients * n_rounds, stalled_mb[0] - before["memory_mb"])
    return (
        f"{n_rounds} times {n_clients} stalled WebSockets and as many half-sent requests, for "
        f"{seconds} s at 200 frames a second; another client lost nothing; memory while stalled "
        f"{stalled_mb} MB; {held}"
    )


def _open_use_and_close(server, number, samples):
    if number % 50 == 0:
        stream = server.open("synthetic")  # BrainFlow, in a child process
    elif number % 2:
        stream = server.open(person=f"person {number % 7}", record=number % 10 == 1)
    else:
        stream = server.open("simulator", speed=200, persistent=number % 10 == 2)
    with server.connect(f"/streams/{stream}/ws") as client:
        if number % 2:
            server.push(stream, samples)
        read_until(client, type="frame")
        assert server.http.delete(f"/streams/{stream}").status_code == 204


def _read_without_loss(server, stream, seconds):
    ends_at = time.monotonic() + seconds
    with server.connect(f"/streams/{stream}/ws?types=frame") as client:
        seq = read_until(client, type="frame")[-1]["seq"]
        while time.monotonic() < ends_at:
            assert read_until(client, type="frame")[-1]["seq"] == (seq := seq + 1)


def _compare(server, before, n_visitors, kept_mb=0):
    def settled():
        now = server.holdings()
        exact = all(now[kind] <= before[kind] for kind in ("tasks", "descriptors", "children"))
        return exact and now["threads"] <= before["threads"] + _POOL_THREADS and now

    after = wait_for(settled)
    assert after["objects"] < before["objects"] + 500 + n_visitors / 2, (before, after)
    assert after["memory_mb"] < before["memory_mb"] + kept_mb + 20, (before, after)
    assert_unharmed(server)
    return ", ".join(f"{kind} {before[kind]} -> {after[kind]}" for kind in before)
