"""A stream runs where its sender is, and nobody else needs to know."""

from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from websockets.exceptions import InvalidStatus

from baseline_rt.sources.simulator import Simulator
from tests.cluster.senders import Sender, calibrated
from tests.servers import MUSE, read_until


def n_running(replica):
    lines = replica.http.get(f"{replica.url}/metrics").text.splitlines()
    return sum(float(line.split()[1]) for line in lines if line.startswith("baseline_rt_streams{"))


def n_bus_bytes(pair):
    return httpx.get(f"http://127.0.0.1:{pair.nats.monitor_port}/varz", trust_env=False).json()[
        "in_bytes"
    ]


def test_neither_samples_nor_a_local_clients_frames_cross_the_bus(pair):
    stream = pair.a.open()
    sender = Sender(stream)
    with pair.b.connect(f"/streams/{stream}/ws") as client:
        before = n_bus_bytes(pair)
        pair.b.push(stream, samples := sender.simulator.read(256 * 50))
        read_until(client, type="frame", t=50)
        assert n_bus_bytes(pair) - before < samples.size * 4 / 4
    assert (n_running(pair.a), n_running(pair.b)) == (0, 1)


@pytest.mark.parametrize("path", ["/streams/{}/ws", "/ws"])
def test_clients_of_both_replicas_follow_a_stream_there_and_back(pair, path):
    sender = calibrated(pair.a, person="ada")
    sender.simulator.start("flat", channels=["TP9"])
    sender.send(20)
    path = path.format(sender.stream)
    with pair.a.connect(path) as near, pair.b.connect(path) as far:
        n_before = len(sender.of_type("frame"))
        for replica in pair.b, pair.a, pair.b:
            sender.socket.close()
            sender.connect(replica).send(5)
        for client in near, far:
            messages = read_until(client, type="frame", t=sender.n_sent / 256)
            assert [m for m in messages if m["type"] == "frame"] == sender.of_type("frame")[
                n_before:
            ]
            assert [m["type"] for m in messages if m["type"] in ("config", "drift")] == [
                "config",
                "drift",
            ]
            assert "stopped" not in [m.get("state") for m in messages]


def test_a_calibration_the_markers_the_history_and_the_order_of_streams_outlast_a_move(pair):
    sender, later = Sender(pair.a.open(person="ben")).connect(pair.a), pair.a.open()
    path = f"/streams/{sender.stream}"
    pair.b.http.post(f"{path}/calibration", json={"seconds": 30})
    sender.send(20)
    marker = pair.b.http.post(f"{path}/markers", json={"label": "cue"}).json()
    before = pair.b.http.get(path).json()
    sender.socket.close()
    sender.connect(pair.b).send(15)
    assert pair.a.calibration_outcome(sender.stream)["state"] == "done"
    assert pair.a.http.get(f"{path}/events").json()[0] == marker
    assert pair.a.http.get(path).json()["wearer_session"] == before["wearer_session"]
    assert [each["id"] for each in pair.a.http.get("/streams").json()] == [sender.stream, later]
    assert [
        each["seconds"] for each in pair.a.http.get("/people/ben/history").json()["streams"]
    ] == [35]


def test_a_stream_whose_sender_is_alive_stays(pair):
    sender = Sender(pair.a.open()).connect(pair.a)
    with pytest.raises(InvalidStatus, match="409"):
        Sender(sender.stream).connect(pair.b)
    sender.send(3)
    assert n_running(pair.a) == 1


def test_a_reply_and_a_snapshot_that_are_too_long_for_nats_get_through(pair):
    channels = [f"E{number}" for number in range(64)]
    stream = pair.a.open(channels=channels, person="cy")
    signal = Simulator(channels, seed=1).read(256 * 150)
    assert pair.a.calibrate(stream, signal, seconds=130)["state"] == "done"
    cloud = pair.b.http.get(f"/streams/{stream}/baseline").content
    assert cloud == pair.a.http.get(f"/streams/{stream}/baseline").content
    pair.a.http.post(f"/streams/{stream}/calibration", json={"seconds": 60})
    pair.a.push(stream, signal[: 256 * 50])
    pair.b.push(stream, signal[256 * 50 : 256 * 80])
    assert pair.a.calibration_outcome(stream)["state"] == "done"
    for _ in range(12):
        for _ in range(100):
            pair.b.http.post(f"/streams/{stream}/markers", json={"label": "\N{BRAIN}" * 256})
    events = pair.a.http.get(f"/streams/{stream}/events")
    assert len(events.content) > 2**20
    assert events.content == pair.b.http.get(f"/streams/{stream}/events").content


def test_of_two_replicas_that_open_one_id_at_once_one_does(pair):
    request = {"device": "push", "channels": MUSE, "rate_hz": 256}
    with ThreadPoolExecutor() as pool:
        for number in range(10):
            path = f"/streams/a..{number}."
            replies = pool.map(lambda each: each.http.put(path, json=request), (pair.a, pair.b))  # noqa: B023
            assert sorted(reply.status_code for reply in replies) == [200, 201]
    assert n_running(pair.a) + n_running(pair.b) == 10
