"""Replicas are killed, stopped and paused, and the servers go away."""

import json
import shutil
import signal
from contextlib import contextmanager
from itertools import islice

import numpy as np
import pytest
from websockets.exceptions import ConnectionClosed

from baseline_rt import Engine
from baseline_rt.client import Client
from tests.cluster.senders import Sender, calibrated
from tests.resilience.rig import state, stored_ids
from tests.servers import MUSE, read_until, wait_for


def problems(replica):
    return " ".join(replica.http.get("/status").json()["problems"])


def posted(pair, stream):
    return [each["type"] for each in pair.hook.events() if each["data"]["stream"] == stream]


@contextmanager
def paused(replica):
    replica.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        replica.process.send_signal(signal.SIGCONT)


@pytest.mark.parametrize("end", ["kill", "stop"])
def test_a_sender_resumes_with_its_baseline_alert_clock_and_alignment(pair, end):
    sender = calibrated(pair.a, person=f"ada-{end}")
    sender.simulator.start("gain", channels=["AF7"])
    sender.send(63)
    before = state(pair.b, sender.stream)
    with pair.b.connect(f"/streams/{sender.stream}/ws") as client:
        getattr(pair.a, end)()
        sender.connect(pair.b).send(10)
        with pytest.raises(ConnectionClosed, match="1012"):
            read_until(client, type="none")
    after = state(pair.b, sender.stream)
    assert (after["baseline_id"], after["t"]) == (before["baseline_id"], 108)
    assert [each["id"] for each in after["alerts"]] == [before["alerts"][0]["id"]]
    assert sender.of_type("gap") == []
    engine = Engine(MUSE, 256)
    engine.calibrate(30)
    *_, unbroken = (m for m in engine.push(np.concatenate(sender.chunks)) if m.type == "frame")
    np.testing.assert_allclose(sender.of_type("frame")[-1]["aligned"], unbroken.aligned, atol=0.1)
    wait_for(lambda: "drift.raised" in posted(pair, sender.stream))


def test_a_calibration_and_its_client_outlast_a_deploy(pair):
    sender = Sender(pair.a.open()).connect(pair.a)
    with Client(pair.b.url, pair.b.token) as client:
        progress = client.calibration_progress(sender.stream, seconds=30)
        next(progress)
        sender.send(20)
        pair.a.stop()
        sender.connect(pair.b).send(15)
        assert list(progress)[-1].state == "done"


def test_a_replica_that_wakes_without_its_lease_stores_nothing(pair):
    sender = Sender(pair.a.open(person="ben")).connect(pair.a)
    pair.a.http.post(f"/streams/{sender.stream}/calibration", json={"seconds": 20})
    sender.send(19)
    sender.await_safe()
    stale = sender.socket
    with paused(pair.a):
        sender.queue(10)  # enough to end the calibration, once it wakes
        sender.connect(pair.b).send(1)
    late = []
    with pytest.raises(ConnectionClosed, match="1012"):
        late.extend(map(json.loads, stale))
    assert max((each.get("safe", 0) for each in late), default=0) <= 19 * 256
    assert state(pair.a, sender.stream)["t"] == 30
    assert stored_ids(pair.a, "ben") == set()
    wait_for(lambda: posted(pair, sender.stream) == ["calibration.cancelled"])


@pytest.mark.parametrize(("server", "name"), [("nats", "NATS"), ("postgres", "PostgreSQL")])
def test_frames_go_on_without_a_server_and_all_recovers(pair, server, name):
    sender = calibrated(pair.a, person=f"cy-{server}", record=True)
    sender.await_safe()
    getattr(pair, server).stop()
    try:
        wait_for(lambda: f"{name} " in problems(pair.a))
        sender.simulator.start("flat", channels=["TP9"])
        sender.send(20)
        assert sender.of_type("frame")[-1]["t"] == 55
        assert [each["state"] for each in sender.of_type("drift")] == ["raised"]
        assert sender.ack["safe"] < 45 * 256  # not past the alert
        assert (
            pair.a.http.patch(f"/streams/{sender.stream}", json={"frozen": True}).status_code == 503
        )
        assert pair.a.http.delete(f"/people/cy-{server}").status_code == 503
    finally:
        getattr(pair, server).start()
    sender.await_safe()
    wait_for(lambda: "drift.raised" in posted(pair, sender.stream))
    wait_for(lambda: not problems(pair.a) + problems(pair.b))
    assert state(pair.b, sender.stream)["person"] == f"cy-{server}"


def test_a_client_elsewhere_gets_the_alert_of_an_outage_of_nats_afterwards(pair):
    sender = calibrated(pair.a)
    with Client(pair.b.url, pair.b.token) as client:
        messages = client.messages(sender.stream, types=["drift"])
        next(each for each in messages if each.type == "status")
        pair.nats.stop()
        try:
            sender.simulator.start("flat", channels=["TP9"])
            sender.send(20)
            breaks = (each for each in messages if getattr(each, "state", "") == "reconnecting")
            assert len(list(islice(breaks, 2))) == 2  # the second is a refused attempt
        finally:
            pair.nats.start()
        assert next(each for each in messages if each.type == "drift").channels == ["TP9"]


def test_a_nats_that_comes_back_empty_takes_no_stream_away(pair):
    sender = calibrated(pair.a)
    pair.nats.stop()
    shutil.rmtree(pair.nats.folder / "jetstream")
    pair.nats.start()
    sender.send(6)
    sender.await_safe()
    wait_for(lambda: pair.b.http.get(f"/streams/{sender.stream}").json().get("t") == 41)


def test_a_headsets_stream_outlasts_a_pause_of_its_replica(pair):
    headset = pair.a.open("lsl", address="nothing-7f3")
    before = state(pair.b, headset)["wearer_session"]
    with paused(pair.a):
        wait_for(lambda: "on the machine a" in problems(pair.b))
    wait_for(lambda: state(pair.b, headset).get("wearer_session") == before)


def test_a_headsets_stream_waits_for_its_machine_and_a_simulators_does_not(pair):
    headset = pair.a.open("lsl", address="nothing-7f3", persistent=True)
    kept, passing = pair.a.open("simulator", persistent=True), pair.a.open("simulator")
    pair.a.kill()
    wait_for(lambda: "on the machine a" in problems(pair.b))
    wait_for(lambda: [each["id"] for each in pair.b.http.get("/streams").json()] == [kept])
    pair.a.start()
    wait_for(lambda: pair.b.http.get(f"/streams/{headset}").status_code == 200)
    assert pair.a.http.get(f"/streams/{passing}").status_code == 404
    wait_for(lambda: not problems(pair.b))
