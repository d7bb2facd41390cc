import json
import socket

import numpy as np
import pytest
from websockets.exceptions import ConnectionClosedError, InvalidStatus

from baseline_rt.engine.engine import Engine
from tests.engine.signals import noise
from tests.servers import MUSE, read_until, wait_for


def of_type(messages, kind):
    return [message for message in messages if message["type"] == kind]


def test_pushed_samples_give_the_engines_own_frames_however_they_are_cut(service, muse):
    samples = muse(12).astype("<f4")
    stream = service.open()
    with service.connect(f"/streams/{stream}/ws") as client:
        with service.connect(f"/streams/{stream}/samples") as sender:
            for row in samples[:700]:
                sender.send(row.tobytes())
            sender.send(b"")
            rest = samples[700:].tobytes()
            sender.send([rest[:7], rest[7:5000], rest[5000:]])
        messages = read_until(client, type="frame", t=12.0)
    assert messages[0]["type"] == "config"
    assert all(message["stream"] == stream and message["timestamp"] for message in messages)
    expected = [frame.features for frame in Engine(MUSE, 256).push(samples)]
    received = [frame["features"] for frame in of_type(messages, "frame")]
    np.testing.assert_allclose(received, expected, atol=1e-9)


def test_a_client_gets_the_types_it_names_and_the_waveform_only_then(service, muse):
    stream, samples = service.open(), muse(3).astype("<f4")
    samples[5] = np.nan
    with (
        service.connect(f"/streams/{stream}/ws?types=samples,marker") as picky,
        service.connect(f"/streams/{stream}/ws") as usual,
    ):
        service.push(stream, samples)
        service.http.post(f"/streams/{stream}/markers", json={"label": "end"})
        picked, default = read_until(picky, type="marker"), read_until(usual, type="marker")
    assert {m["type"] for m in picked} == {"config", "status", "samples", "marker"}
    assert {m["type"] for m in default} == {"config", "status", "frame", "gap", "marker"}
    values = [value for message in of_type(picked, "samples") for value in message["values"]]
    assert values[20:24] == [None] * 4
    np.testing.assert_array_equal(np.array(values, float), samples.ravel())


def test_one_socket_carries_all_streams_present_and_future(service, muse):
    first = service.open()
    with service.connect("/ws?types=frame") as client:
        assert read_until(client, type="config")[-1]["stream"] == first
        service.http.delete(f"/streams/{first}")
        read_until(client, stream=first, state="stopped")
        second = service.open()
        service.push(second, muse(2))
        messages = read_until(client, type="frame")
    assert (messages[0]["type"], messages[-1]["stream"]) == ("config", second)


def test_standing_alerts_follow_the_greeting_and_a_change(service, muse):
    stream = service.open()
    service.calibrate(stream, muse(62), seconds=60)
    muse.simulator.start("gain", ["TP9"], size=4)
    service.push(stream, muse(60))
    with service.connect(f"/streams/{stream}/ws") as client:
        config, alert, _ = read_until(client, type="status")
        service.http.patch(f"/streams/{stream}", json={"alignment": "zscore"})
        read_until(client, type="config")
        assert read_until(client, type="drift")[-1]["id"] == alert["id"]
    assert (config["type"], alert["state"], alert["channels"]) == ("config", "raised", ["TP9"])
    assert service.http.get(f"/streams/{stream}").json()["alerts"][0]["id"] == alert["id"]


@pytest.mark.parametrize(("message", "cause"), [(b"\0" * 1030, "16 bytes"), ("1,2,3,4", "binary")])
def test_a_bad_message_closes_its_sender_and_the_stream_goes_on(service, muse, message, cause):
    stream = service.open()
    with service.connect(f"/streams/{stream}/samples") as sender:
        sender.send(message)
        with pytest.raises(ConnectionClosedError, match=cause):
            sender.recv(30)
    service.push(stream, muse(2))
    assert service.http.get(f"/streams/{stream}").json()["t"] == 2


def test_a_refused_handshake_names_its_cause(service):
    stream, simulator = service.open(), service.open("simulator")
    with service.connect(f"/streams/{stream}/samples"):
        for path, status, cause in [
            (f"/streams/{stream}/samples", 409, "Another client"),
            (f"/streams/{simulator}/samples", 409, "push"),
            (f"/streams/{stream}/ws?types=frames", 422, "frames"),
            ("/streams/nobody/ws", 404, "nobody"),
            ("/socket", 404, "/v1/ws"),
        ]:
            with pytest.raises(InvalidStatus) as refused, service.connect(path):
                pass
            assert refused.value.response.status_code == status
            assert cause in json.loads(refused.value.response.body)["detail"]


def test_a_stalled_client_loses_frames_but_no_event_and_holds_nobody_up(service):
    channels = [f"E{number}" for number in range(16)]
    stream = service.open(channels=channels, settings={"hop_s": 0.05})
    samples = noise(50, 16)
    narrow = socket.socket()
    narrow.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    narrow.connect(("127.0.0.1", service.port))
    path = f"/streams/{stream}/ws?types=frame,marker"
    with (
        service.connect(path, sock=narrow, max_queue=1) as stalled,
        service.connect(path) as quick,
    ):
        n_frames = 0
        for label in "abc":
            service.push(stream, samples)
            service.http.post(f"/streams/{stream}/markers", json={"label": label})
            seen = read_until(quick, label=label)
            assert not of_type(seen, "dropped")
            n_frames += len(of_type(seen, "frame"))
        late = read_until(stalled, label="c")
    n_dropped = sum(message["count"] for message in of_type(late, "dropped"))
    assert [marker["label"] for marker in of_type(late, "marker")] == list("abc")
    assert of_type(late, "frame")[-1]["seq"] == n_frames - 1
    assert n_dropped >= n_frames - len(of_type(late, "frame")) > 0
    wait_for(lambda: service.http.get(f"/streams/{stream}").json()["clients"] == 0)
