import socket

import httpx
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from baseline_rt.errors import SettingsError
from baseline_rt.service import limits
from baseline_rt.service.options import ServiceOptions
from tests.servers import read_until
from tests.service.conftest import ALLOWED_ORIGIN

FOREIGN = "https://elsewhere.example"
TOKEN = "s3cret/with+signs="


def handshake_status(server, **options):
    try:
        with server.connect("/ws", **options):
            return 101
    except InvalidStatus as refused:
        return refused.response.status_code


@pytest.mark.parametrize(
    "origin", ["http://localhost:5173", "http://127.0.0.1", "https://[::1]:8", ALLOWED_ORIGIN]
)
def test_local_and_allowed_pages_get_in_with_cors(service, origin):
    asking = {"Origin": origin, "Access-Control-Request-Method": "PATCH"}
    for reply in (
        service.http.options("/streams/s", headers=asking),
        service.http.get("/status", headers={"Origin": origin}),
    ):
        assert (reply.status_code, reply.headers["access-control-allow-origin"]) == (200, origin)
    assert handshake_status(service, origin=origin) == 101


@pytest.mark.parametrize(
    "origin",
    ["null", FOREIGN, "http://localhost.example", "http://127.0.0.1.example", "http://a@localhost"],
)
def test_other_pages_are_refused(service, origin):
    reply = service.http.post("/streams", json={"device": "simulator"}, headers={"Origin": origin})
    assert reply.status_code == handshake_status(service, origin=origin) == 403
    assert "access-control-allow-origin" not in reply.headers
    assert service.http.get("/streams").json() == []


def test_a_name_that_is_not_this_machines_is_refused(service):
    assert service.http.get("/status", headers={"Host": "rebound.example"}).status_code == 403
    assert service.http.get("/status", headers={"Host": "localhost:1"}).status_code == 200
    with (
        socket.create_connection(("127.0.0.1", service.port)) as local,
        pytest.raises(InvalidStatus, match="403"),
        connect("ws://rebound.example/v1/ws", sock=local),
    ):
        pass


def test_the_dashboard_may_load_nothing_from_elsewhere(service):
    page = httpx.get(service.url, trust_env=False)
    assert page.headers["content-type"].startswith("text/html")
    assert page.headers["content-security-policy"].startswith("default-src 'self';")
    assert httpx.get(f"{service.url}/docs", trust_env=False).status_code == 404


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b'{"device": "simulator"}', 201, "simulator"),
        (b"device=simulator", 422, "JSON"),
        (b'{"device": "\xff"}', 422, "UTF-8"),
        (b'{"device": "simulator", "person": "\\ud800"}', 422, "JSON"),
        (b'{"device": "simulator", "rate_hz": NaN}', 422, "JSON"),
        (b"[" * 9 + b"]" * 9, 413, "nested"),
        (b"[" * 100_000, 413, "nested"),
        (b" " * (limits.MAX_BODY_BYTES + 1), 413, "bytes"),
    ],
    ids=range(8),
)
def test_a_body_is_json_within_limits_whatever_it_is_called(service, body, status, cause):
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    reply = service.http.post("/streams", content=body, headers=form)
    assert reply.status_code == status
    assert cause in reply.text


@pytest.mark.parametrize(
    "sent",
    [
        b"GET /" + b"a" * 70_000,
        b"GET / HTTP/1.1\r\n" + b"X: y\r\n" * 12_000,
        b"POST /v1/streams HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n",
    ],
    ids=["long path", "many headers", "broken chunk"],
)
def test_an_endless_head_or_a_broken_body_is_refused(service, sent):
    with socket.create_connection(("127.0.0.1", service.port), timeout=30) as connection:
        connection.sendall(sent)
        assert connection.recv(12) == b"HTTP/1.1 400"


def test_a_budget_allows_a_burst_and_then_its_rate(monkeypatch):
    monkeypatch.setattr(limits.time, "monotonic", lambda: 0.0)
    budget = limits.TokenBucket(per_s=4, at_once=10)
    for now, allowed in (0, 10), (1, 4), (100, 10):
        monkeypatch.setattr(limits.time, "monotonic", lambda now=now: now)
        assert sum(budget.spend() for _ in range(50)) == allowed


def test_any_address_but_loopback_needs_a_token():
    with pytest.raises(SettingsError, match="token is required"):
        ServiceOptions.load(host="0.0.0.0")
    assert TOKEN not in repr(ServiceOptions.load(host="0.0.0.0", token=TOKEN))


def test_options_come_from_the_environment_unless_given(monkeypatch):
    monkeypatch.setenv("BASELINE_RT_PORT", "9000")
    monkeypatch.setenv("BASELINE_RT_ALLOW_ORIGIN", "https://A.example:443/, http://b.example:81")
    options = ServiceOptions.load(port=None)
    assert (options.port, ServiceOptions.load(port=1).port) == (9000, 1)
    assert options.allow_origin == ["https://a.example", "http://b.example:81"]


class TestWithTokenAndLimits:
    @pytest.fixture(scope="class")
    @staticmethod
    def locked(tmp_path_factory, any_processes):
        small = ("--max-streams", 2, "--max-sockets", 2)
        with any_processes(tmp_path_factory.mktemp("locked"), *small, token=TOKEN) as server:
            yield server
            assert TOKEN not in server.output

    def test_only_the_page_and_health_are_open(self, locked):
        def status(path, **headers):
            return httpx.get(locked.url + path, headers=headers, trust_env=False).status_code

        assert status("/") == status("/health") == 200
        assert status("/v1/status") == status("/metrics") == status("/v1/people") == 401
        assert status("/v1/status", Authorization="Bearer wrong") == 401
        assert handshake_status(locked, additional_headers={}) == 401
        assert handshake_status(locked, additional_headers={}, subprotocols=["wrong"]) == 401

    def test_any_page_gets_in_with_the_token(self, locked):
        reply = locked.http.get("/status", headers={"Origin": "null", "Host": "lab.example"})
        assert (reply.status_code, reply.headers["access-control-allow-origin"]) == (200, "null")
        browser = {"origin": FOREIGN, "additional_headers": {}}
        offered = ["baseline-rt", "s3cret%2Fwith%2Bsigns%3D"]
        with locked.connect("/ws", subprotocols=offered, **browser) as client:
            assert client.subprotocol == "baseline-rt"

    def test_past_a_limit_it_refuses_until_there_is_room(self, locked):
        first, _ = locked.open(), locked.open("simulator")
        refused = locked.http.post("/streams", json={"device": "simulator"})
        assert refused.status_code == 429
        assert "--max-streams" in refused.json()["detail"]
        with locked.connect("/ws") as client, locked.connect("/ws"):
            assert handshake_status(locked) == 429
            read_until(client, type="frame")
        assert handshake_status(locked) == 101
        locked.http.delete(f"/streams/{first}")
        locked.open()

    def test_data_leaves_the_machine_only_if_the_operator_allows(self, locked):
        reply = locked.http.post("/streams", json={"device": "simulator", "outputs": {"lsl": True}})
        assert reply.status_code == 403
        assert "--allow-lsl-output" in reply.json()["detail"]
