"""Every import, route, command and option that the docs and examples show must exist."""

import re
from importlib import import_module
from pathlib import Path

import pytest
import typer.main

from baseline_rt.cli.app import app
from tests.servers import Server

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/*.py")]
TEXT = "\n".join(page.read_text(encoding="utf-8") for page in PAGES)

# Released, so they stay even if a page stops showing them.
RELEASED = {
    "baseline_rt": "Aligner Baseline BaselineError Engine Recording Settings read_recording screen",
    "baseline_rt.client": "AsyncClient Client RefusedError UnreachableError",
    "baseline_rt.engine.recording": "RecordedMarker",
    "baseline_rt.engine.warmup": "warm_up",
    "baseline_rt.messages": "Calibration Config Drift Dropped Frame Gap Marker Samples Status",
    "baseline_rt.recordings.limits": "MAX_VALUES",
    "baseline_rt.recordings.recorder": "RecordingEngine",
    "baseline_rt.recordings.replay": "replay",
    "baseline_rt.sources.simulator": "Simulator",
}
SHOWN = re.findall(r"from (baseline_rt[\w.]*) import ([\w, ]+)", TEXT)
OPTIONS_OF_OTHER_PROGRAMS = {
    "--build",
    "--build-arg",
    "--detach",
    "--help",
    "--jetstream",
    "--scale",
}


@pytest.mark.parametrize(("module", "names"), sorted({*RELEASED.items(), *SHOWN}))
def test_a_documented_import_works(module, names):
    imported = import_module(module)
    assert [name for name in re.findall(r"\w+", names) if not hasattr(imported, name)] == []


def test_every_documented_route_is_served(tmp_path):
    def unnamed(path):
        return re.sub(r"{\w+}", "{}", path.removeprefix("/v1"))

    with Server(tmp_path) as server:
        paths = server.http.get(f"{server.url}/openapi.json").json()["paths"]
    served = {(method.upper(), unnamed(path)) for path in paths for method in paths[path]}
    documented = {
        (method, unnamed(path))
        for methods, path in re.findall(r"`((?:[A-Z]+`, `)*[A-Z]+) (/[\w/{}]+)", TEXT)
        for method in re.findall(r"\w+", methods)
    }
    assert len(documented) > 20
    assert documented <= served


def options_by_command(command=None, name="baseline-rt"):
    command = command or typer.main.get_command(app)
    found = {name: {each for p in command.params for each in (*p.opts, *p.secondary_opts)}}
    for word, subcommand in getattr(command, "commands", {}).items():
        found |= options_by_command(subcommand, f"{name} {word}")
    return found


def test_every_documented_command_takes_its_options():
    known = options_by_command()
    code = "\n".join(re.findall(r"```sh\n(.*?)```", TEXT, re.S) + re.findall(r"`(.*?)`", TEXT))
    lines = [f"{line} " for line in re.findall(r"^baseline-rt [a-z][^#\n]*", code, re.MULTILINE)]
    assert len(lines) > 20
    for line in lines:
        name = max((name for name in known if line.startswith(f"{name} ")), key=len)
        assert name != "baseline-rt", line
        assert set(re.findall(r"(?<=\s)--?[a-z][a-z-]*", line)) <= known[name] | {"--help"}, line


def test_every_documented_option_belongs_to_a_command():
    known = set().union(*options_by_command().values(), OPTIONS_OF_OTHER_PROGRAMS)
    assert set(re.findall(r"(?<![\w-])--[a-z][a-z-]+", TEXT)) <= known
