import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from websockets.exceptions import ConnectionClosedOK

from tests.servers import MUSE, read_until

PUSH = {"device": "push", "channels": MUSE, "rate_hz": 256}


def test_a_stream_outlives_its_clients_and_stops_on_delete(service):
    stream = service.open("simulator", speed=20)
    with service.connect(f"/streams/{stream}/ws") as first:
        earlier = read_until(first, type="frame")[-1]
    with service.connect(f"/streams/{stream}/ws") as second:
        assert read_until(second, type="frame")[-1]["seq"] > earlier["seq"]
        assert service.http.get("/status").json()["streams"][0]["channels"] == MUSE
        assert service.http.delete(f"/streams/{stream}").status_code == 204
        read_until(second, type="status", state="stopped")
        with pytest.raises(ConnectionClosedOK):
            second.recv(30)
    assert service.http.get(f"/streams/{stream}").status_code == 404


def test_put_can_be_repeated_even_at_once(service, person):
    request = {**PUSH, "person": person}
    with ThreadPoolExecutor(4) as pool:
        replies = pool.map(lambda _: service.http.put("/streams/a", json=request), range(4))
        assert sorted(reply.status_code for reply in replies) == [200, 200, 200, 201]
    service.http.patch("/streams/a", json={"frozen": True})
    assert service.http.put("/streams/a", json=request).json()["settings"]["frozen"]
    other = service.http.put("/streams/a", json={**request, "rate_hz": 250})
    assert other.status_code == 409
    assert "rate_hz" in other.json()["detail"]


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "cause"),
    [
        ("POST", "/streams", {}, 422, "device"),
        ("POST", "/streams", [], 422, "dictionary"),
        ("POST", "/streams", {"device": "toaster"}, 404, "muse-2"),
        ("POST", "/streams", {"device": "push"}, 422, "channels"),
        ("POST", "/streams", {"device": "replay", "address": "/tmp/x.edf"}, 404, "replay"),
        ("POST", "/streams", {**PUSH, "file": "x"}, 422, "file: unknown key"),
        ("POST", "/streams", {**PUSH, "person": "a\nb"}, 422, "one line"),
        ("POST", "/streams", {**PUSH, "baseline": "0" * 16}, 404, "baseline"),
        ("POST", "/streams", {**PUSH, "settings": {"alignment": "best"}}, 422, "riemann"),
        ("POST", "/streams", {**PUSH, "settings": {"reference": ["Cz"]}}, 422, "reference"),
        ("PUT", "/streams/a b", PUSH, 422, "stream_id"),
        ("PATCH", "/streams/s", {"settings": {"window_s": 4}}, 422, "window_s"),
        ("PATCH", "/streams/s", {"settings": {"speed": 4}}, 422, "speed"),
        ("PATCH", "/streams/s", {"frozen": True, "baseline": "0" * 16}, 404, "baseline"),
        ("PATCH", "/streams/nobody", {}, 404, "nobody"),
        ("POST", "/streams/s/calibration", {"seconds": 19}, 422, "20"),
        ("POST", "/streams/s/calibration", {"protocol": "long"}, 422, "quick"),
        ("POST", "/streams/s/calibration", {"protocol": "quick", "seconds": 30}, 422, "not both"),
        ("GET", "/streams/s/calibration", None, 404, "No calibration"),
        ("DELETE", "/streams/s/calibration", None, 409, "No calibration"),
        ("GET", "/streams/s/baseline", None, 404, "no baseline"),
        ("POST", "/streams/s/markers", {"label": "go", "timestamp": 12.5}, 422, "Unix seconds"),
        ("POST", "/streams/s/faults", {"fault": "blink"}, 409, "simulator"),
        ("DELETE", "/status", None, 405, "DELETE"),
    ],
)
def test_a_bad_request_names_its_cause_and_changes_nothing(
    service, method, path, body, status, cause
):
    before = service.http.put("/streams/s", json=PUSH).json()
    reply = service.http.request(method, path, json=body)
    assert (reply.status_code, set(reply.json())) == (status, {"code", "detail"})
    assert cause in reply.json()["detail"]
    assert service.http.get("/streams").json() == [before]


def test_a_change_is_announced_before_the_frames_that_it_affects(service, muse):
    stream = service.open()
    service.calibrate(stream, muse(22))
    with service.connect(f"/streams/{stream}/ws") as client:
        old = read_until(client, type="config")[-1]
        service.http.patch(f"/streams/{stream}", json={"alignment": "riemann", "frozen": True})
        service.push(stream, muse(1))
        new, frame = read_until(client, type="config")[-1], read_until(client, type="frame")[-1]
    assert frame["revision"] == new["revision"] == old["revision"] + 1
    assert new["settings"]["frozen"]
    assert len(frame["aligned"]) == len(new["aligned_names"]) == 50
    cloud = service.http.get(f"/streams/{stream}/baseline").json()
    assert (len(cloud["zscores"][0]), len(cloud["aligned"][0])) == (20, 50)


def test_a_marker_lands_on_the_signals_clock(service, muse):
    stream = service.open()
    with service.connect(f"/streams/{stream}/ws") as client:
        service.push(stream, muse(2))
        frame = read_until(client, type="frame")[-1]
        path = f"/streams/{stream}/markers"
        service.http.post(path, json={"label": "<cue>", "timestamp": frame["timestamp"] - 0.5})
        service.http.post(path, json={"label": "now"})
        assert read_until(client, label="<cue>")[-1]["t"] == pytest.approx(1.5, abs=0.005)
        assert read_until(client, label="now")[-1]["t"] == 2.0


def test_a_simulators_faults_can_be_switched_on_and_cleared(service):
    stream = service.open("simulator", speed=20)
    path = f"/streams/{stream}/faults"
    with service.connect(f"/streams/{stream}/ws") as client:
        read_until(client, type="frame")
        reply = service.http.post(path, json={"fault": "flat", "channels": ["af7"]})
        assert reply.json()["faults"][0]["channels"] == ["AF7"]
        deadline = time.monotonic() + 60
        flat = {"code": "flat", "channels": ["AF7"]}
        while flat not in read_until(client, type="frame")[-1]["reasons"]:
            assert time.monotonic() < deadline
    assert service.http.delete(path).json()["faults"] == []


def test_the_service_describes_itself(service, muse):
    assert service.http.get("/protocols").json()[0]["name"] == "quick"
    document = httpx.get(f"{service.url}/openapi.json", trust_env=False)
    references = {part.partition('"')[0] for part in document.text.split("schemas/")[1:]}
    assert {"StreamRequest", "StreamInfo"} <= references
    assert references <= document.json()["components"]["schemas"].keys()

    def n_frames():
        lines = httpx.get(f"{service.senders_end.url}/metrics", trust_env=False).text.splitlines()
        values = dict(line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
        return float(values["baseline_rt_frame_latency_seconds_count"])

    before = n_frames()
    service.push(service.open(), muse(3))
    assert n_frames() - before == 5
