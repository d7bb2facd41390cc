"""How a block of each language is run, or else given to the part of the product that reads it."""

import json
import os
import re
import shutil
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

import httpx
import msgspec
import pytest
from playwright.sync_api import sync_playwright

from baseline_rt.api import StreamRequest
from baseline_rt.messages import Message
from baseline_rt.profiles import find_profile
from tests.dashboard.conftest import FLAGS
from tests.docs.blocks import commands_in
from tests.servers import wait_for


def shell(desk, block):
    for command in commands_in(block.code):
        desk.shell(command)


def python(desk, block):
    printed = desk.python(block)
    assert bool(printed) == ("print(" in block.code)
    if 'set_fault("loose"' in block.code:
        assert printed.startswith("raised ['TP9'] ")


def javascript(desk, block):
    """As a module in Chromium, on a page of the service. No request may go elsewhere."""
    server, code = desk.server, desk.localised(block.code)
    given = {"url": f"{server.url}/v1/status", "token": "none-is-needed"}
    given |= {"socketUrl": f"ws://127.0.0.1:{server.port}/v1/ws", "samples": [[0, 1, 2, 3]] * 64}
    prelude = f"Object.assign(window, {json.dumps(given)}); window.onMessage = () => {{}};"
    prelude += "window.client = new (await import('/client.js')).Client({ url: location.origin });"
    follows = ".follow(" in code
    if follows:
        desk.calibrated_stream()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=_program("chromium"), args=FLAGS)
        page, logged = browser.new_page(), []
        page.on("console", lambda message: logged.append(message))
        page.route(lambda url: not url.startswith(f"{server.url}/"), lambda route: route.abort())
        page.goto(f"{server.url}/health")
        page.route(
            "**/block.js", lambda route: route.fulfill(body=code, content_type="text/javascript")
        )
        page.evaluate(f"async () => {{ {prelude} window.running = import('/block.js'); }}")
        if follows:
            server.http.post("/streams/default/faults", json={"fault": "loose"})
            wait_for(lambda: page.wait_for_timeout(20) or any("raised" in m.text for m in logged))
            server.http.delete("/streams/default")
        page.evaluate("async () => { await running; }")
        page.wait_for_timeout(200)  # a refused socket is only logged
        errors = [
            m.text for m in logged if m.type == "error" and "favicon" not in m.location["url"]
        ]
    assert errors == []


def json_(desk, block):
    """A request for a stream, a webhook's body, or a message."""
    value = json.loads(block.code)
    if "device" in value:
        find_profile(StreamRequest.model_validate(value).device)
        return
    if "data" in value:
        assert value["type"] == "{type}.{state}".format(**value["data"])
        value = value["data"]
    assert msgspec.to_builtins(msgspec.convert(value, Message)) == value


def toml(desk, block):
    folder = desk.folder / "config" / "devices"
    folder.mkdir(parents=True)
    (folder / "my-cap.toml").write_text(block.code, encoding="utf-8")
    os.environ["BASELINE_RT_CONFIG_DIR"] = str(folder.parent)
    assert find_profile("my-cap").title in block.code


def caddyfile(desk, block):
    """On loopback and without TLS, since a certificate needs a public name."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        url = f"http://127.0.0.1:{free.getsockname()[1]}"
    site = re.sub(r"^\S+", url, desk.localised(block.code))
    Path("Caddyfile").write_text("{\nadmin off\ndefault_bind 127.0.0.1\n}\n" + site)
    environment = os.environ | dict.fromkeys(("XDG_CONFIG_HOME", "XDG_DATA_HOME"), desk.folder)
    if shutil.which("caddy") is None:
        return  # the rest of the page can do without it
    caddy = desk.enter_context(subprocess.Popen(["caddy", "run"], env=environment))
    desk.callback(caddy.kill)

    def answer():
        with suppress(httpx.ConnectError):
            return httpx.get(f"{url}/v1/status", headers=desk.server.headers, trust_env=False)

    assert wait_for(answer).status_code == 200


def text(desk, block):
    """A diagram or a listing. A command must say that it is one."""
    assert not re.search(r"^\s*(baseline-rt|curl|python|pip|make|docker) ", block.code, re.M)


def _program(name):
    return shutil.which(name) or pytest.skip(f"this page needs {name} on PATH")


RUNNERS = {
    "sh": shell,
    "python": python,
    "js": javascript,
    "json": json_,
    "toml": toml,
    "caddyfile": caddyfile,
    "text": text,
    "": text,
}
