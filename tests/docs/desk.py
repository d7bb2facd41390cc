"""A reader's terminal and Python prompt, at which one page is followed from top to bottom."""

import io
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, redirect_stdout
from pathlib import Path

from typer.testing import CliRunner

from baseline_rt.cli.app import app
from tests.docs.not_run import NOT_RUN
from tests.servers import Server, wait_for

SPEED = 50
USUAL_PORT = "8256"
_ADDRESS = re.compile(r"\b[a-z][a-z+]*://[^/\s\"'`]+|\b(?:localhost|\d+(?:\.\d+){3}):\d+")


class Desk(ExitStack):
    """It works in the current folder and environment, which the test has set aside for it.

    `stand_ins` replaces what the page prints, such as a host, with what the test has set up.
    `before` maps a part of a command to what must happen just before that command.
    """

    def __init__(self, folder, shared_server):
        super().__init__()
        self.folder, self.stand_ins, self.before, self.names = folder, {}, {}, {}
        self.servers = {}  # by the port that the page gives
        self._shared_server = shared_server

    @property
    def server(self):
        """The service at the usual address: the page's own, or else one that is running."""
        if USUAL_PORT not in self.servers:
            self._adopt(USUAL_PORT, self._shared_server())
        return self.servers[USUAL_PORT]

    def localised(self, code):
        """The code with its stand-ins. Any address that is left must be one of them."""
        if re.search(rf":{USUAL_PORT}|Client\(", code):
            _ = self.server
        if self.stand_ins:
            printed = "|".join(map(re.escape, sorted(self.stand_ins, key=len, reverse=True)))
            code = re.sub(printed, lambda match: self.stand_ins[match[0]], code)
        own = {
            found.rpartition("/")[2]
            for each in self.stand_ins.values()
            for found in _ADDRESS.findall(each)
        }
        foreign = [each for each in _ADDRESS.findall(code) if each.rpartition("/")[2] not in own]
        assert foreign == [], "give it a stand-in, in tests/docs/pages.py"
        return code

    def shell(self, command):
        """Run one command, which must succeed, and give what it printed."""
        for pattern, (_, check) in NOT_RUN.items():
            if re.match(pattern, command):
                return check(command)
        for part in [part for part in self.before if part in command]:
            self.before.pop(part)()
        command = self.localised(command)
        if not command.startswith("baseline-rt "):
            return self._bash(command)
        command, _, target = command.partition(" > ")
        name, *words = self._bash(f"printf '%s\\0' {command}").split("\0")[1:-1]
        if name in ("serve", "demo"):
            return self._serve(name, words)
        if name in ("calibrate", "watch"):
            _ = self.server

        def invoke():
            result = CliRunner().invoke(app, [name, *words], "y\n", catch_exceptions=False)
            assert result.exit_code == 0, result.output
            return result.stdout

        printed = self.until_closed(invoke, self._has_client) if name == "watch" else invoke()
        if target:
            Path(target).write_text(printed, encoding="utf-8")
        return printed

    def python(self, block):
        """Run it with the names that the page has so far, and give what it printed."""
        code, printed = compile(self.localised(block.code), block.place, "exec"), io.StringIO()

        def run():
            with redirect_stdout(printed):
                exec(code, self.names)

        if re.search(r"in client\.(alerts|frames|messages)\(", block.code):
            self.calibrated_stream()
            self.until_closed(run, printed.getvalue)
        else:
            run()
        return printed.getvalue()

    def calibrated_stream(self):
        """Make `default` what the demo's is, but faster."""
        http = self.server.http
        http.delete("/streams/default")
        http.put("/streams/default", json={"device": "simulator", "speed": SPEED})
        http.post("/streams/default/calibration", json={"seconds": 30})
        assert self.server.calibration_outcome("default")["state"] == "done"

    def until_closed(self, follow, has_shown):
        """Run what follows the stream `default` for ever, and end that once it has shown itself."""
        with ThreadPoolExecutor(1) as pool:
            following = pool.submit(follow)
            try:
                wait_for(lambda: following.done() or has_shown())
            finally:
                self.server.http.delete("/streams/default")
            return following.result(60)

    def _has_client(self):
        return self.server.http.get("/streams/default").json()["clients"]

    def _bash(self, command):
        """Variables that it exports last, as they do in a terminal."""
        saved = self.folder / "environment"
        script = f"""set -euo pipefail
            curl() {{ command curl --silent --show-error --fail --noproxy '*' "$@"; }}
            {command}
            env -0 > {shlex.quote(str(saved))}"""
        done = subprocess.run(["bash", "-c", script], capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout + done.stderr
        if command.startswith("export "):
            os.environ.update(each.split("=", 1) for each in saved.read_text().split("\0")[:-1])
        return done.stdout

    def _serve(self, name, words):
        """It goes on running, on a free port. A headset's signal comes from the simulator."""

        def option(flag, default):
            return words[words.index(flag) + 1] if flag in words else default

        if name == "demo":
            words = [*words, "--no-browser"]
        elif device := option("--device", None):
            via = [] if device == "simulator" else ["--via", "simulator"]
            words = [*words, *via, "--speed", SPEED]
        port, token = option("--port", USUAL_PORT), os.environ.get("BASELINE_RT_TOKEN")
        if port in self.servers and self.servers[port].data_dir.is_relative_to(self.folder):
            self.servers[port].stop()
        data_dir = self.folder / option("--data-dir", f"data-{port}")
        server = Server(data_dir, *words, "--host", "127.0.0.1", command=name, token=token)
        self._adopt(port, self.enter_context(server))
        if name == "demo" or "--device" in words:
            wait_for(lambda: server.http.get("/streams/default").json()["state"] == "streaming")
        return server.output

    def _adopt(self, port, server):
        self.servers[port] = server
        for host in ("localhost", "127.0.0.1"):
            self.stand_ins[f"{host}:{port}"] = f"127.0.0.1:{server.port}"
        if port == USUAL_PORT:
            os.environ["BASELINE_RT_URL"] = server.url
            os.environ["BASELINE_RT_DATA_DIR"] = str(server.data_dir)


def reader_environment(folder):
    """This Python's programs, a data folder of its own, and no service until one is started."""
    return {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "BASELINE_RT_DATA_DIR": str(folder / f"data-{USUAL_PORT}"),
        "BASELINE_RT_URL": "no service has been started",
    }
