"""Headsets behind a real server process."""

import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from baseline_rt import read_recording
from tests.servers import Server, read_until, wait_for
from tests.sources.bench import drivers
from tests.sources.emulators import outlets
from tests.sources.emulators.cortex import CLIENT_ID, EPOC, SECRET, TOKEN
from tests.sources.outages import Outage, is_frame, listening


def calibrate(server, stream_id, seconds):
    """The baseline's id, and an aligned frame that follows it."""
    with server.connect(f"/streams/{stream_id}/ws") as socket:
        read_until(socket, type="frame")
        path = f"/streams/{stream_id}/calibration"
        server.http.post(path, json={"seconds": seconds}).raise_for_status()
        messages = read_until(socket, 120, type="calibration", state="done")
        return messages[-1]["baseline_ids"][0], read_until(socket, type="frame")[-1]


def test_a_calibration_from_lsl_and_from_brainflow_outlives_a_restart(real_data, tmp_path, sending):
    recording = read_recording(real_data / "muse-sittings" / "steady" / "p03a.edf")
    muse = sending(outlets.muse_lsl(recording.samples, speed=8))
    requests = {
        "muse": {"device": "lsl", "address": muse.address, "person": "Ada"},
        "board": {"device": "synthetic", "person": "Ada"},
    }
    with Server(tmp_path / "data") as server:
        for name, request in requests.items():
            server.http.put(f"/streams/{name}", json=request).raise_for_status()
        with ThreadPoolExecutor() as pool:
            outcomes = pool.map(partial(calibrate, server), requests, [60, 20])
            baselines, frames = zip(*outcomes, strict=True)
        assert [np.isfinite(frame["aligned"]).sum() for frame in frames] == [4 * 5, 16 * 5]
        [child] = drivers(server.process.pid)
        server.stop()
        assert not child.is_running()
        server.start()
        for (name, request), baseline in zip(requests.items(), baselines, strict=True):
            server.http.put(f"/streams/{name}", json=request).raise_for_status()
            with server.connect(f"/streams/{name}/ws") as socket:
                assert read_until(socket, type="frame")[-1]["aligned"]
            assert server.http.get(f"/streams/{name}").json()["baseline_id"] == baseline


def test_a_classroom_keeps_its_headsets_apart_and_its_secrets(tmp_path, sending, cortex):
    muses = [sending(outlets.muse_lsl()) for _ in range(4)]
    with Server(tmp_path / "data") as server:
        found = server.http.get("/devices").json()["found"]
        assert ("epoc-x", EPOC) in [(each["device"], each["address"]) for each in found]
        ids = [server.open("lsl", address=muse.address) for muse in muses]
        ids += [server.open(device) for device in ["synthetic"] * 2 + ["simulator"] * 5]
        ids.append(server.open("epoc-x", persistent=True))
        assert server.http.post("/streams", json={"device": "epoc-x"}).status_code == 409

        def states():
            return [server.http.get(f"/streams/{each}").json() for each in ids]

        wait_for(lambda: all(each["t"] > 0 for each in states()))
        with listening(server, ids[-1]) as emotiv, listening(server, ids[0]) as neighbour:
            Outage("Cortex restarted", cortex.stop, cortex.start).suffer(emotiv, 0)
            neighbour.first(time.monotonic(), is_frame)
        assert [each["reconnects"] for each in states()] == [0] * 11 + [1]
        told = f"{states()}{emotiv.heard}"
        assert server.stop() == 0
        told += server.output
    stored = b"".join(f.read_bytes() for f in (tmp_path / "data").rglob("*") if f.is_file())
    for secret in (CLIENT_ID, SECRET, TOKEN):
        assert secret not in told
        assert secret.encode() not in stored


def test_no_frame_is_usable_from_an_outlet_at_twice_its_stated_rate(tmp_path, sending):
    wrong, right = (sending(outlets.muse_lsl(true_rate_hz=rate_hz)) for rate_hz in (512, None))
    with Server(tmp_path / "data") as server:
        for sender in wrong, right:
            sender.silent = True
            stream_id = server.open("lsl", address=sender.address)
            with server.connect(f"/streams/{stream_id}/ws") as socket:
                sender.silent = False
                frames = [read_until(socket, type="frame")[-1] for _ in range(16)]
            assert any(frame["usable"] for frame in frames) == (sender is right)
