"""Whose data a stream stores, and what survives a kill, an erase or an import."""

import threading
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

import httpx
import numpy as np
import psutil
import pytest
from websockets.exceptions import InvalidStatus

from baseline_rt import Baseline, Engine
from baseline_rt.engine.baseline.statistics import Windows
from baseline_rt.screening.pooling import pool
from baseline_rt.sources.simulator import Simulator
from tests.engine.signals import names, noise
from tests.resilience.rig import handshake, raw_socket, state, stored_ids
from tests.servers import MUSE, Server, read_until, wait_for
from tests.store.samples import bytes_in, learned, members, numbered, traces, zipped
from tests.wearers import Wearer

PUSH = {"device": "push", "channels": MUSE, "rate_hz": 256}


@pytest.fixture
def server(tmp_path, one_process):
    with one_process(tmp_path) as running:
        yield running
        assert "Traceback" not in running.output, running.output


def restart(server):
    server.kill()
    server.start()


def last_frame(server, stream, samples):
    with server.connect(f"/streams/{stream}/ws?types=frame") as client:
        server.push(stream, samples)
        return read_until(client, type="frame", t=state(server, stream)["t"])[-1]


def give(server, name, baseline):
    path = f"/people/{name}/baselines/import?device=push"
    server.http.post(path, content=baseline.to_bytes()).raise_for_status()


@pytest.mark.parametrize(
    ("request_", "change", "key"),
    [
        ({"person": "ada"}, {"person": "bob"}, "person"),
        ({}, {"person": "bob"}, "person"),
        ({"record": True}, {"record": False}, "record"),
        ({"persistent": True}, {"persistent": False}, "persistent"),
        ({"condition": "Eyes open"}, {"condition": "eyes_closed"}, "condition"),
    ],
)
def test_a_repeated_put_is_refused_once_it_is_no_longer_true(service, request_, change, key):
    replies = [service.http.put("/streams/a", json=PUSH | request_) for _ in range(2)]
    assert [reply.status_code for reply in replies] == [201, 200]
    service.http.patch("/streams/a", json=change).raise_for_status()
    refusal = service.http.put("/streams/a", json=PUSH | request_)
    assert refusal.status_code == 409
    assert key in refusal.json()["detail"]


def test_a_persistent_default_stream_overrides_the_command_line_until_it_is_deleted(tmp_path):
    with Server(tmp_path, "--device", "simulator", "--person", "ada") as server:
        server.http.patch("/streams/default", json={"person": "bob", "persistent": True})
        restart(server)
        assert state(server, "default")["person"] == "bob"
        assert "--person was overridden" in server.output
        assert "bob" not in server.output
        server.http.delete("/streams/default")
        restart(server)
        assert state(server, "default")["person"] == "ada"
        server.http.patch("/streams/default", json={"persistent": True})
    with Server(tmp_path, "--device", "cyton", "--via", "simulator") as server:
        assert state(server, "default")["device"] == "cyton"
        assert "is replaced" in server.output
    with Server(tmp_path) as server:
        assert server.http.get("/streams").json() == []


def test_a_frozen_alignment_and_a_baseline_with_no_person_survive_a_kill(server):
    signal, before = Simulator(seed=3).read(256 * 10), {}
    for alignment in "ema", "riemann":
        settings = {"alignment": alignment, "adaptation_s": 20}
        wearer = Wearer(server, alignment, persistent=True, settings=settings)
        server.push(alignment, 1.2 * wearer.read(60))
        server.http.patch(f"/streams/{alignment}", json={"frozen": True}).raise_for_status()
        before[alignment] = last_frame(server, alignment, signal), state(server, alignment)
    restart(server)
    for alignment, (frame, info) in before.items():
        again = last_frame(server, alignment, signal)
        assert state(server, alignment)["baseline_id"] == info["baseline_id"] is not None
        np.testing.assert_allclose(again["aligned"], frame["aligned"], atol=1e-3)
        assert again["t"] > frame["t"]


def test_an_alert_stands_through_a_kill_and_its_fault_is_not_learned(server):
    stream, headset = server.open(person="ada", persistent=True), Simulator(seed=1)
    server.push(stream, headset.read(256 * 80))
    headset.start("gain", channels=["AF7"])
    with server.connect(f"/streams/{stream}/ws?types=drift") as client:
        server.push(stream, headset.read(256 * 35))
        raised = read_until(client, state="raised")[-1]
    passive = state(server, stream)["baseline_id"]
    restart(server)
    with server.connect(f"/streams/{stream}/ws?types=drift") as client:
        assert read_until(client, type="drift")[-1] | {"timestamp": 0} == raised | {"timestamp": 0}
        with server.pushing(stream) as push:
            push(headset.read(256 * 120))
            assert [alert["id"] for alert in state(server, stream)["alerts"]] == [raised["id"]]
            assert stored_ids(server, "ada") == {passive}
            headset.stop("gain")
            push(headset.read(256 * 40))
        assert read_until(client, type="drift")[-1]["state"] == "cleared"


@pytest.mark.parametrize("is_borrowed", [False, True])
def test_a_dead_electrode_is_filled_in_only_from_the_wearers_own_baseline(
    service, person, is_borrowed
):
    lender = Wearer(service, "lender", person=person)
    lent = state(service, "lender")["baseline_id"]
    wearer = f"{person} 2" if is_borrowed else person
    stream, signal = service.open(person=wearer, baseline=lent), lender.read(90)
    signal[:, MUSE.index("AF7")] = 0
    (learned_id,) = service.calibrate(stream, signal)["baseline_ids"]
    stored = service.http.get(f"/people/{wearer}/baselines/{learned_id}").content
    assert list(Baseline.from_bytes(stored).unlearned) == ["AF7"] * is_borrowed


def test_an_erased_wearers_persistent_stream_returns_for_the_next(server):
    for stream in "given", "idle":
        Wearer(server, stream, person="ada", persistent=True, record=True)
    assert server.http.delete("/people/ada").status_code == 204
    server.http.patch("/streams/given", json={"person": "bob"}).raise_for_status()
    restart(server)
    found = {each["id"]: each for each in server.http.get("/streams").json()}
    assert {name: each["person"] for name, each in found.items()} == {"given": "bob", "idle": None}
    assert not any(each["baseline_id"] or each["recording"] for each in found.values())
    server.push("idle", Simulator().read(256 * 90))  # the erased person may still be wearing it
    server.http.delete("/streams/idle")
    assert [each["name"] for each in server.http.get("/people").json()] == ["bob"]


def test_an_erase_that_races_with_opening_a_recording_leaves_nothing(server):
    request = PUSH | {"person": "ada", "record": True, "settings": {"alignment": "riemann"}}
    for delay_s in np.linspace(0, 0.01, 20):
        give(server, "ada", learned())
        with ThreadPoolExecutor() as threads:
            opened = threads.submit(server.http.put, "/streams/a", json=request)
            time.sleep(delay_s)
            assert server.http.delete("/people/ada").status_code == 204
        assert opened.result().status_code == 201
        assert state(server, "a")["baseline_id"] is None
        server.http.delete("/streams/a")
        assert [trace for trace in traces(learned()) if trace in bytes_in(server.data_dir)] == []
        server.http.delete("/people/ada")
        assert list(server.data_dir.glob("recordings/*")) == []


def test_an_erase_writes_nothing_outside_the_data_folder(tmp_path):
    (elsewhere := tmp_path / "tmp").mkdir()
    temporary = {"SQLITE_TMPDIR": str(elsewhere), "TMPDIR": str(elsewhere)}
    with Server(tmp_path / "data", env=temporary) as server:
        for number in range(300):  # more than SQLite's cache holds
            give(server, "bob", numbered(number))
        give(server, "ada", learned())
        untouched = elsewhere.stat().st_mtime_ns
        assert server.http.delete("/people/ada").status_code == 204
        assert elsewhere.stat().st_mtime_ns == untouched
        assert len(stored_ids(server, "bob")) == 300
    assert {path.name for path in server.data_dir.iterdir()} <= {"store.sqlite3", "store.lock"}


def test_imports_rank_by_date_and_below_a_local_calibration(service, person, muse):
    stream, exports = service.open(person=person), []
    with service.pushing(stream) as push:
        for _ in range(2):
            service.http.post(f"/streams/{stream}/calibration", json={"seconds": 20})
            push(muse(25))
            (newest,) = service.calibration_outcome(stream)["baseline_ids"]
            exports.append(service.http.get(f"/people/{person}/export").content)
    for name, order in (f"{person} 1", exports), (f"{person} 2", exports[::-1]):
        for export in order:
            service.http.post(f"/people/{name}/import", content=export).raise_for_status()
        history = service.http.get(f"/people/{name}/history").json()
        assert history["series"][0]["latest_id"] == newest
        assert [each["seconds"] for each in history["streams"]] == [50]
    give(service, f"{person} 3", learned())
    service.http.post(f"/people/{person} 3/import", content=exports[1])
    assert state(service, service.open(person=f"{person} 3"))["baseline_id"] == learned().id


def test_a_kill_during_an_import_leaves_nothing(server):
    give(server, "ada", learned())
    files = members(server.http.get("/people/ada/export").content)
    files |= {f"recordings/{number}.brt": bytes(2**20) for number in range(150)}

    def upload():
        with suppress(httpx.TransportError):
            server.http.post("/people/bob/import", content=zipped(files, zipfile.ZIP_STORED))

    (uploader := threading.Thread(target=upload)).start()
    wait_for(lambda: list(server.data_dir.glob("recordings/.*/*.brt")))
    server.process.kill()
    uploader.join()
    restart(server)
    assert list(server.data_dir.glob("recordings/*")) == []
    assert [each["name"] for each in server.http.get("/people").json()] == ["ada"]


@pytest.fixture(scope="module")
def wide_baseline():
    bands = {f"b{low}": (low, low + 3) for low in range(2, 32, 3)}
    engine = Engine(names(64), 128, bands=bands)
    engine.calibrate(30)
    engine.push(noise(30, 64, 128))
    return engine.baseline


def test_a_pool_of_the_longest_and_widest_baselines_opens(wide_baseline):
    *arrays, stride_s = wide_baseline.windows
    windows = Windows(*(np.resize(each, (1260, *each.shape[1:])) for each in arrays), stride_s)
    pooled = pool(wide_baseline, [replace(wide_baseline, windows=windows)] * 3)
    assert Baseline.from_bytes(pooled.to_bytes()).id == pooled.id


def test_abandoned_requests_for_a_large_cloud_cost_one_computation(server, wide_baseline):
    give(server, "ada", wide_baseline)
    settings = wide_baseline.settings.for_features() | {"alignment": "riemann"}
    stream = server.open(person="ada", channels=names(64), rate_hz=128, settings=settings)
    process = psutil.Process(server.process.pid)
    n_threads = process.num_threads()
    for _ in range(6):
        with suppress(httpx.ReadTimeout):
            server.http.get(f"/streams/{stream}/baseline", timeout=0.02)
    assert process.num_threads() <= n_threads + 1
    assert server.http.get("/people/ada/export").status_code == 200
    cloud = server.http.get(f"/streams/{stream}/baseline").json()
    assert len(cloud["aligned"]) == len(cloud["zscores"]) <= 8


def test_a_sender_takes_over_from_a_dead_link_but_not_from_a_live_one(service, muse):
    stream = service.open()
    path = f"/streams/{stream}/samples"
    with service.connect(path), pytest.raises(InvalidStatus, match="409"):
        service.connect(path)
    with raw_socket(service, handshake(path)) as silent:  # it neither sends nor answers a ping
        assert silent.recv(12) == b"HTTP/1.1 101"
        service.push(stream, muse(3))
    assert state(service, stream)["t"] == 3


def test_a_sender_at_a_wrong_rate_gets_advice_and_nothing_is_learned(service, person):
    stream, headset = service.open(person=person), Simulator(rate_hz=500)
    service.http.post(f"/streams/{stream}/calibration", json={"seconds": 20})
    with service.connect(f"/streams/{stream}/samples") as sender:
        began_at, n_sent = time.monotonic(), 0
        while state(service, stream)["calibration"]["state"] == "running":
            n_due = round((time.monotonic() - began_at) * 500)
            sender.send(headset.read(n_due - n_sent).astype("<f4").tobytes())
            n_sent = n_due
            time.sleep(0.05)
        info = state(service, stream)
    assert (info["calibration"]["state"], info["usable"]) == ("failed", False)
    assert float(info["advice"].split()[0]) == pytest.approx(500, rel=0.05)
    assert service.http.get(f"/people/{person}/history").json()["series"] == []
