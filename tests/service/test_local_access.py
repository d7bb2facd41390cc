"""With no service token, only the account that runs the service gets in."""

import json
import os
import socket
import subprocess
import sys

import httpx
import pytest
from websockets.exceptions import InvalidStatus

from baseline_rt.client import Client
from baseline_rt.service.auth import peer
from tests.servers import Server

NOBODY = 65_534
as_root = pytest.mark.skipif(os.name == "nt" or os.geteuid(), reason="only root can change account")

# It imports all that it needs while it may still read the interpreter's files.
OTHER_ACCOUNT = f"""
import http.client, json, os, re, socket, sys, encodings.idna
port, folder, routes = int(sys.argv[1]), sys.argv[2], json.loads(sys.argv[3])
os.setgid({NOBODY}); os.setuid({NOBODY})
upgrade = {{"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13",
           "Sec-WebSocket-Key": "A" * 22 + "=="}}
statuses = set()
for method, path in routes:
    connection = http.client.HTTPConnection("127.0.0.1", port)
    connection.request(method, path, headers=upgrade if re.search("ws$|samples$", path) else {{}})
    statuses.add(connection.getresponse().status)
for _ in range(50):  # a socket that is closed before the service asks passes for root's
    with socket.create_connection(("127.0.0.1", port)) as hasty:
        hasty.sendall(b"DELETE /v1/people/ada HTTP/1.1\\r\\nHost: localhost\\r\\n\\r\\n")
print(sorted(statuses), os.access(folder + "/store.token", os.R_OK))
"""


@as_root
def test_another_account_gets_nothing(service, muse):
    stream = service.open(person="ada")
    service.calibrate(stream, muse(22))
    routes = [
        (method, path.format(stream_id=stream, name="ada", baseline_id="0", token_id="0"))
        for method, path in service.routes()
    ]
    command = [sys.executable, "-c", OTHER_ACCOUNT, str(service.port), service.data_dir]
    done = subprocess.run(
        [*command, json.dumps(routes)], capture_output=True, text=True, check=True
    )
    assert done.stdout == "[401] False\n"
    assert len(service.http.get("/people/ada/baselines").json()) == 1


@pytest.mark.parametrize("header", ["Forwarded", "X-Forwarded-For", "X-Real-IP", "Via"])
def test_a_forwarded_request_is_refused(service, header):
    refusal = service.http.get("/people", headers={header: "for=192.0.2.1"})
    assert (refusal.status_code, "proxy" in refusal.json()["detail"]) == (403, True)
    with pytest.raises(InvalidStatus, match="403"):
        service.connect("/ws", additional_headers={header: "for=192.0.2.1"})


@pytest.mark.parametrize("host", ["127.0.0.1", "::1"])
@pytest.mark.parametrize("lookup", ["is_own_by_scan", "is_own_by_netlink"])
def test_each_lookup_knows_an_open_connection_and_no_other(host, lookup):
    if (is_own := getattr(peer, lookup, None)) is None:
        pytest.skip("netlink is Linux's")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, 0), family=family)
    except OSError:
        pytest.skip("this machine has no IPv6")
    with listener, socket.create_connection(local := listener.getsockname()[:2]) as client:
        remote = client.getsockname()[:2]
        assert is_own(remote, local)
        assert not is_own(local, (host, 1))  # a listener of ours, but no connection
        client.close()
        assert not is_own(remote, local)


def test_where_the_system_cannot_say_our_clients_find_the_local_token(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(
        "from baseline_rt.service.auth import peer\n"
        "peer.is_own_by_netlink = peer.is_own_by_scan = lambda *_: False\n"
    )
    paths = os.pathsep.join([str(tmp_path), *sys.path])
    folder = tmp_path / "data"
    monkeypatch.setenv("BASELINE_RT_DATA_DIR", str(folder))
    with Server(folder, "--device", "simulator", env={"PYTHONPATH": paths}) as server:
        assert server.http.get("/people").status_code == 401
        token = (folder / "store.token").read_text()
        assert token not in server.output
        assert (folder / "store.html").as_uri() in server.output
        assert f"{server.url}/#token={token}" in (folder / "store.html").read_text()
        with Client(f"localhost:{server.port}") as client:
            frames = client.frames()
            assert next(frames).stream == client.status().streams[0].id
            server.kill()
            server.start()
            assert client.status().streams
        subprocess.run([sys.executable, "-m", "baseline_rt", "people", "list"], check=True)
        old = {"Authorization": f"Bearer {token}"}
        assert httpx.get(f"{server.url}/v1/people", headers=old, trust_env=False).status_code == 401
    assert not (folder / "store.token").exists()
