"""From a headset's own transport to aligned frames on a WebSocket, and into a recording."""

import threading
import time
import uuid
from contextlib import contextmanager

import msgspec
import numpy as np
import pylsl
import pytest

from baseline_rt.recordings.reading import read_recording
from baseline_rt.recordings.replay import Replay
from tests.servers import MUSE, Server, read_until, wait_for


@contextmanager
def muse_lsl(samples):
    """An outlet as muse-lsl makes it: five columns, chunks of 12, Unix stamps, in real time."""
    name = f"Muse{uuid.uuid4().hex}"
    info = pylsl.StreamInfo(name, "EEG", 5, 256, "float32", name)
    info.set_channel_labels([*MUSE, "Right AUX"])
    info.set_channel_units("microvolts")
    outlet, stopping = pylsl.StreamOutlet(info, 12), threading.Event()
    rows = np.column_stack([samples, np.zeros(len(samples))]).astype("f4")

    def send():
        began_at = time.time()
        for end in range(12, len(rows), 12):
            if stopping.wait(began_at + end / 256 - time.time()):
                return
            outlet.push_chunk(rows[end - 12 : end], began_at + end / 256)

    (thread := threading.Thread(target=send)).start()
    try:
        yield name
    finally:
        stopping.set()
        thread.join()


def test_a_real_muse_over_lsl_and_brainflows_board_give_aligned_frames(service, person, real_data):
    """Both at once, since each takes its 20 s in real time."""
    recording = read_recording(real_data / "muse-sittings/steady/p02b.edf")
    markers = pylsl.StreamOutlet(pylsl.StreamInfo(person, "Markers", 1, 0, "string", person))
    with muse_lsl(recording.samples) as outlet:
        requests = [
            {"device": "lsl", "address": outlet, "person": person, "markers": person},
            {"device": "synthetic", "person": person},
        ]
        streams = [service.open(**request) for request in requests]
        assert service.http.post("/streams", json=requests[0]).status_code == 409
        for stream in streams:
            path = f"/streams/{stream}"
            wait_for(lambda path=path: service.http.get(path).json()["state"] == "streaming")
            service.http.post(f"{path}/calibration", json={"seconds": 20}).raise_for_status()
        assert outlet in service.http.get("/devices").text

        with service.connect(f"/streams/{streams[0]}/ws") as client:
            assert markers.wait_for_consumers(30)
            markers.push_sample(["cue"])
            assert read_until(client, label="cue")[-1]["timestamp"] == pytest.approx(
                time.time(), abs=10
            )
        for stream, request, n_channels in zip(streams, requests, (4, 16), strict=True):
            path = f"/streams/{stream}"
            outcome = service.calibration_outcome(stream)
            assert outcome["state"] == "done", outcome
            with service.connect(f"{path}/ws") as client:
                frame = read_until(client, type="frame")[-1]
            assert np.isfinite(frame["aligned"]).sum() == 5 * n_channels
            service.http.delete(path)
            with service.connect(f"/streams/{service.open(**request)}/ws") as client:
                config = read_until(client, type="config")[-1]
            assert [config["baseline_id"]] == outcome["baseline_ids"]


def test_a_recording_replays_to_the_frames_that_clients_saw(service, person, muse):
    stream = service.open(person=person, record=True)
    path = f"/streams/{stream}"
    file = service.data_dir / service.http.get(path).json()["recording"]["file"]
    with service.connect(f"{path}/ws") as client:
        service.calibrate(stream, muse(22))
        service.push(stream, np.full((300, 4), np.nan))
        service.http.patch(path, json={"alignment": "riemann"})
        service.http.post(f"{path}/markers", json={"label": "cue"})
        service.calibrate(stream, muse(25))
        assert service.http.patch(path, json={"person": "another"}).status_code == 409
        ended = service.http.patch(path, json={"person": "another", "record": False})
        assert ended.json()["recording"] is None
        service.http.delete(path)
        live = [m for m in read_until(client, state="stopped") if m["type"] == "frame"]
    replayed = [msgspec.to_builtins(m) for m in Replay(file) if m.type == "frame"]
    for seen, again in zip(live, replayed, strict=True):
        assert seen["aligned"] == pytest.approx(again["aligned"], abs=1e-6)
    assert [marker.label for marker in read_recording(file).markers] == ["cue"]


def test_serve_replays_a_file_with_the_settings_given(tmp_path, muse):
    file = tmp_path / "table.csv"
    np.savetxt(file, muse(10), delimiter=",", header=",".join(MUSE), comments="")
    options = ["--rate-hz", 256, "--speed", 10, "--loop", "--set", "hop_s=0.5"]
    with (
        Server(tmp_path / "data", "--replay", file, *options) as server,
        server.connect("/streams/default/ws") as client,
    ):
        assert read_until(client, type="config")[-1]["settings"]["hop_s"] == 0.5
        assert len(read_until(client, type="frame")[-1]["features"]) == 20
        assert server.http.patch("/streams/default", json={"persistent": True}).status_code == 409
