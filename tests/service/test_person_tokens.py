import json
import os
import subprocess
import sys
from contextlib import ExitStack

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

from baseline_rt.service.limits import MAX_SOCKETS_PER_PERSON, MAX_STREAMS_PER_PERSON
from tests.resilience.rig import state
from tests.servers import MUSE, Server, read_until
from tests.store.samples import bytes_in
from tests.wearers import Wearer

PUSH = {"device": "push", "channels": MUSE, "rate_hz": 256}
KEPT = "person", "baseline_id", "t", "recording", "calibration", "alerts", "settings"


@pytest.fixture(scope="module")
def server(tmp_path_factory, any_processes):
    with any_processes(
        tmp_path_factory.mktemp("data"), "--allow-lsl-output", token="secret"
    ) as running:
        yield running
        assert "Traceback" not in running.output


class Participant:
    def __init__(self, server, name, **request):
        self.server, self.name = server, name
        self.issued = server.http.post(f"/people/{name}/tokens", json=request).json()
        self.headers = {"Authorization": f"Bearer {self.issued['token']}"}

    def call(self, method, path, body=None):
        return self.server.http.request(method, path, json=body, headers=self.headers)

    def connect(self, path):
        return self.server.connect(path, additional_headers=self.headers)


@pytest.fixture
def ada(server, person):
    return Participant(server, person)


def closing_code(socket, timeout_s=60):
    with pytest.raises(ConnectionClosed):
        read_until(socket, timeout_s, type="none")
    return socket.close_code


def test_no_route_shows_or_changes_anything_of_anyone_else(server, ada):
    wearer = Wearer(server, "theirs-7f3", person="Other-7f3", record=True, persistent=True)
    wearer.start("flat", "TP9")
    other_token = Participant(server, "Other-7f3").issued["id"]
    before = state(server, "theirs-7f3")
    theirs = {"stream_id": "theirs-7f3", "name": "Other-7f3", "token_id": other_token}
    theirs["baseline_id"] = before["baseline_id"]
    unknown = {key: value[:-1] + "x" for key, value in theirs.items()}
    ada.call("PUT", "/streams/mine", PUSH).raise_for_status()
    own_paths = theirs | {"name": ada.name, "stream_id": "mine"}

    def answer(method, template, names):
        path = template.format(**names)
        if path.endswith(("/ws", "/samples")):
            try:
                with ada.connect(path.removeprefix("/v1")) as socket:
                    return 101, "" if "samples" in path else str(read_until(socket, type="status"))
            except InvalidStatus as refusal:
                return refusal.response.status_code, refusal.response.body.decode()
        body = PUSH if method == "PUT" or template == "/v1/streams" else None
        reply = ada.call(method, server.url + path, body)
        return reply.status_code, reply.text

    routes = server.routes()
    assert len(routes) > 30
    for method, template in routes:
        status, text = answer(method, template, theirs)
        if method == "PUT":
            assert (status, json.loads(text)["detail"]) == (
                409,
                "This id is taken. Choose another.",
            )
        elif "{" in template:
            assert status in (403, 404), template
            same = answer(method, template, unknown)
            assert (status, text) == (same[0], same[1].replace("7fx", "7f3")), template
        else:
            assert not any(value in text for value in theirs.values()), template
        if "{baseline_id}" in template or "{token_id}" in template:
            assert answer(method, template, own_paths)[0] in (403, 404), template
    assert ada.call("GET", f"{server.url}/metrics").status_code == 403
    after = state(server, "theirs-7f3")
    assert [after[key] for key in KEPT] == [before[key] for key in KEPT]
    assert [each["id"] for each in server.http.get("/people/Other-7f3/tokens").json()] == [
        other_token
    ]


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        ("POST", "/streams", {"device": "simulator"}),
        ("POST", "/streams", PUSH | {"person": "bob"}),
        ("POST", "/streams", PUSH | {"outputs": {"lsl": True}}),
        ("POST", "/streams", PUSH | {"outputs": {"osc": {"port": 9}}}),
        ("POST", "/streams", PUSH | {"markers": "Stimuli"}),
        ("PATCH", "/streams/{id}", {"person": "bob"}),
        ("PATCH", "/streams/{id}", {"person": None}),
        ("POST", "/people/{name}/import", None),
        ("POST", "/people/{name}/baselines/import?device=push", None),
        ("POST", "/people/{name}/tokens", {}),
        ("GET", "/people/{name}/tokens", None),
    ],
)
def test_a_persons_token_is_refused_what_only_the_owner_may_do(ada, method, path, body):
    stream = ada.call("POST", "/streams", PUSH).json()
    assert stream["person"] == ada.name
    assert ada.call(method, path.format(id=stream["id"], name=ada.name), body).status_code == 403


def test_it_takes_only_the_persons_own_baselines(server, ada, muse):
    (theirs,) = server.calibrate(server.open(person="bob"), muse(22))["baseline_ids"]
    mine = ada.call("POST", "/streams", PUSH).json()["id"]
    assert ada.call("POST", "/streams", PUSH | {"baseline": theirs}).status_code == 404
    assert ada.call("PATCH", f"/streams/{mine}", {"baseline": theirs}).status_code == 404
    server.http.patch(f"/streams/{mine}", json={"baseline": theirs}).raise_for_status()
    assert ada.call("GET", f"/streams/{mine}/baseline").status_code == 404


def test_its_quota_is_its_own(server, ada):
    opened = [ada.call("POST", "/streams", PUSH) for _ in range(MAX_STREAMS_PER_PERSON + 1)]
    assert [reply.status_code for reply in opened[-2:]] == [201, 429]
    with ExitStack() as sockets:
        for _ in range(MAX_SOCKETS_PER_PERSON):
            sockets.enter_context(ada.connect("/ws"))
        with pytest.raises(InvalidStatus, match="429"):
            ada.connect("/ws")
        assert Participant(server, f"not {ada.name}").call("POST", "/streams", PUSH).is_success


@pytest.mark.parametrize("ending", ["revoke", "expire", "erase"])
def test_its_sockets_close_when_it_ends(server, person, ending):
    ada = Participant(server, person, expires_in_s=2 if ending == "expire" else 600)
    stream = ada.call("POST", "/streams", PUSH).json()["id"]
    with ExitStack() as held:
        paths = "/ws", f"/streams/{stream}/ws", f"/streams/{stream}/samples?indexed=true"
        sockets = [held.enter_context(ada.connect(path)) for path in paths]
        if ending != "expire":
            rest = f"/tokens/{ada.issued['id']}" if ending == "revoke" else ""
            assert server.http.delete(f"/people/{person}{rest}").status_code == 204
        assert [closing_code(socket) for socket in sockets] == [1008] * 3
    assert ada.call("GET", "/status").status_code == 401
    assert server.http.get(f"/people/{person}/tokens").json() == []


def test_a_stream_that_changes_wearer_leaves_one_persons_sockets_for_the_others(server, ada, muse):
    bob = Participant(server, f"not {ada.name}")
    stream = ada.call("POST", "/streams", PUSH).json()["id"]
    ada.call("POST", f"/streams/{stream}/markers", {"label": "ada's"})
    with (
        ada.connect(f"/streams/{stream}/samples") as sender,
        ada.connect("/ws") as adas,
        bob.connect("/ws?after=0") as bobs,
    ):
        read_until(adas, type="status")
        server.http.patch(f"/streams/{stream}", json={"person": bob.name})
        assert closing_code(sender) == 1008
        server.push(stream, muse(3))
        assert "ada's" not in str(seen := read_until(bobs, type="frame"))
        assert (seen[0]["type"], seen[0]["person"]) == ("config", bob.name)
        mine = ada.call("POST", "/streams", PUSH).json()["id"]
        assert bob.name not in str(since := read_until(adas, stream=mine))
        assert "frame" not in {message["type"] for message in since}
    assert bob.call("GET", f"/streams/{stream}/events").json() == []


def test_a_token_is_stored_as_a_hash_outlives_a_kill_and_needs_a_service_token(tmp_path):
    def people(*arguments):
        command = [sys.executable, "-m", "baseline_rt", "people", "token", "ada", *arguments]
        environment = {"BASELINE_RT_TOKEN": "secret", "BASELINE_RT_DATA_DIR": str(tmp_path)}
        return subprocess.check_output(command, env=os.environ | environment, text=True).strip()

    def status(server, token):
        return server.http.get("/people", headers={"Authorization": f"Bearer {token}"}).status_code

    with Server(tmp_path, token="secret") as server:
        online, revoked = people(), json.loads(people("--json"))
        people("--revoke", revoked["id"])
        server.kill()
        offline = people()
        assert len(people("--list").splitlines()) == 2
        server.start()
        assert [status(server, each) for each in (online, offline, revoked["token"])] == [
            200,
            200,
            401,
        ]
        assert online.encode() not in bytes_in(tmp_path)
    with Server(tmp_path) as server:
        assert status(server, online) == 401
        assert server.http.post("/people/ada/tokens").status_code == 403


def test_the_status_names_its_caller(server, ada):
    assert ada.call("GET", "/status").json()["caller"] == ada.name
    assert server.http.get("/status").json()["caller"] is None
