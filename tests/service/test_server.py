"""The process as an operator meets it: starting, stopping and starting again."""

import signal
import socket
import subprocess
import sys

import httpx
import psutil
import pytest
from websockets.exceptions import ConnectionClosed

from tests.servers import MUSE, Server, read_until, wait_for

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")


def serve(*args):
    command = [sys.executable, "-m", "baseline_rt", "serve", *map(str, args)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


@posix_only
def test_baselines_and_persistent_streams_survive_a_kill_and_a_stop(tmp_path, person, muse):
    request = {"device": "push", "channels": MUSE, "rate_hz": 256, "persistent": True}
    with Server(tmp_path) as server:
        for stream in ("kept", "deleted"):
            server.http.put(f"/streams/{stream}", json=request)
        server.http.delete("/streams/deleted")
        server.open()
        server.http.patch("/streams/kept", json={"person": person, "alignment": "whiten"})
        (baseline,) = server.calibrate("kept", muse(22))["baseline_ids"]
        server.kill()

        (stream,) = server.start().http.get("/streams").json()
        assert (stream["id"], stream["person"], stream["baseline_id"]) == ("kept", person, baseline)
        assert stream["settings"]["alignment"] == "whiten"
        with (
            server.connect("/streams/kept/ws") as client,
            socket.create_connection(("127.0.0.1", server.port)) as half_sent,
        ):
            half_sent.sendall(b"POST /v1/streams HTTP/1.1\r\nHost: localhost\r\n")
            half_sent.sendall(b"Content-Length: 9\r\n\r\n{")
            server.push("kept", muse(5))
            assert server.stop(signal.SIGINT) == 0
            with pytest.raises(ConnectionClosed, match="1012"):
                read_until(client, type="never")
        assert len(server.output.splitlines()) == 1

        history = server.start().http.get(f"/people/{person}/history").json()
        assert history["streams"][-1]["seconds"] == 5
        assert server.http.get("/streams/kept").status_code == 200


@posix_only
def test_the_demo_opens_its_dashboard_on_a_calibrated_simulator(tmp_path):
    opened = tmp_path / "opened"
    browser = tmp_path / "browser"
    browser.write_text(f'#!/bin/sh\nprintf %s "$1" > "{opened}"\n')
    browser.chmod(0o700)
    with Server(tmp_path / "data", command="demo", env={"BROWSER": str(browser)}) as server:
        assert wait_for(lambda: opened.exists() and opened.read_text()) == server.url
        assert "<html" in httpx.get(server.url, trust_env=False).text
        with server.connect("/streams/default/ws") as client:
            assert len(read_until(client, type="frame")[-1]["zscores"]) == 20
        loaded = " ".join(each.path for each in psutil.Process(server.process.pid).memory_maps())
        assert not any(name in loaded for name in ("sklearn", "matplotlib", "polars", "liblsl"))
        assert server.stop() == 0
        assert server.output.count("Source: streaming.") == 1


def test_a_port_in_use_is_one_plain_line(service, tmp_path):
    result = serve("--port", service.port, "--data-dir", tmp_path)
    assert result.returncode == 1
    assert result.stderr.startswith(f"error: Port {service.port} is in use")
    assert len(result.stderr.splitlines()) == 1


def test_a_streams_option_without_a_stream_is_not_ignored(tmp_path):
    result = serve("--person", "ada", "--port", 0, "--data-dir", tmp_path)
    assert result.returncode == 1
    assert "--device" in result.stderr
