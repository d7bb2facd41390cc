"""Schemathesis on the whole API, through a filter that keeps the service away from hardware."""

import http.client
import json
import os
import re
import subprocess
import sys
import threading
from collections import Counter, deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

from tests.resilience.rig import assert_unharmed
from tests.servers import MUSE, Server
from tests.store.samples import learned

_CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_schema_conformance",
]
_HARMLESS_KEYS = {
    *("device", "channels", "rename", "rate_hz", "rails_uv", "seed", "speed", "person"),
    *("baseline", "condition", "settings", "persistent", "record"),
}
_TARGETS = {"streams": "target", "people": "ana"}


def api_fuzz(folder, n_examples=200, phases="examples,coverage,fuzzing,stateful"):
    with Server(folder / "data") as server, _Filter(server) as relay:
        threading.Thread(target=relay.serve_forever).start()
        try:
            (folder / "openapi.json").write_bytes(
                server.http.get(f"{server.url}/openapi.json").content
            )
            result = subprocess.run(
                [
                    *(sys.executable, "-m", "schemathesis.cli", "run", "openapi.json"),
                    *("--url", f"http://127.0.0.1:{relay.server_port}", "--max-redirects", "0"),
                    *(
                        "--checks",
                        ",".join(_CHECKS),
                        "--phases",
                        phases,
                        "--max-examples",
                        str(n_examples),
                    ),
                    *("--exclude-path", "/v1/devices", "--suppress-health-check", "all"),
                    *("--seed", "0", "--request-timeout", "60", "--no-shrink"),
                ],
                cwd=folder,
                env=os.environ | {"no_proxy": "*"},
                capture_output=True,
                text=True,
            )
        finally:
            relay.shutdown()
        assert_unharmed(server)
    assert result.returncode == 0, result.stdout + result.stderr
    assert 200 <= min(relay.statuses) <= max(relay.statuses) < 500
    return f"{relay.statuses.total()} requests; statuses {dict(sorted(relay.statuses.items()))}"


def harmless(body):
    """The body with no way to name a headset, a port, an outlet or an output."""
    try:
        request = json.loads(body)
    except ValueError:
        return body  # the service cannot read it either
    if not isinstance(request, dict) or "device" not in request:
        return body
    request = {key: value for key, value in request.items() if key in _HARMLESS_KEYS}
    if isinstance(request["device"], str):
        request["device"] = "push" if len(request["device"]) % 3 == 0 else "simulator"
    if isinstance(request.get("speed"), int | float) and 20 < request["speed"] <= 1000:
        request["speed"] = 20  # it would only load the machine
    return json.dumps(request).encode()


class _Filter(ThreadingHTTPServer):
    """Every generated request passes here, and most are pointed at a real stream or person."""

    def __init__(self, service):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.service, self.statuses, self._opened = service, Counter(), deque()

    def aim(self, method, path):
        found = re.match(r"/v1/(streams|people)/([^/?]+)", path)
        if not found or method == "PUT" or len(found[2]) % 4 == 0:  # a real id has 12 letters
            return path
        if found[1] == "streams":
            target = {"device": "simulator", "channels": MUSE, "person": "ana", "speed": 20}
            self.service.http.put("/streams/target", json=target)
        elif self.service.http.get("/people/ana/baselines").status_code == 404:
            upload = "/people/ana/baselines/import?device=simulator"
            self.service.http.post(upload, content=learned().to_bytes())
        return f"/v1/{found[1]}/{_TARGETS[found[1]]}{path[found.end() :]}"

    def note(self, response):
        self.statuses[response.status] += 1
        if response.status == 201 and (location := response.getheader("location")):
            self._opened.append(location.removeprefix("/v1"))
            if len(self._opened) > 5:
                self.service.http.delete(self._opened.popleft())


class _Handler(BaseHTTPRequestHandler):
    def __getattr__(self, name):
        if name.startswith("do_"):
            return self._forward
        raise AttributeError(name)

    def log_message(self, *_):
        pass

    def _forward(self):
        body = harmless(self.rfile.read(int(self.headers.get("content-length", 0))))
        if unquote(self.path).startswith("/v1/devices"):  # it would search for headsets
            self.send_error(404)
            return
        headers = {key.lower(): value for key, value in self.headers.items()}
        headers["content-length"] = str(len(body))
        upstream = http.client.HTTPConnection("127.0.0.1", self.server.service.port, timeout=60)
        upstream.request(self.command, self.server.aim(self.command, self.path), body, headers)
        response = upstream.getresponse()
        content = response.read()
        upstream.close()
        self.server.note(response)
        self.send_response_only(response.status)
        for key, value in response.getheaders():
            if key.lower() != "transfer-encoding":
                self.send_header(key, value)
        self.end_headers()
        self.wfile.write(content)
