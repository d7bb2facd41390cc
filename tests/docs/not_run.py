"""The manual's commands that no test runs as printed, why, and what is checked instead."""

import re
import shlex
import subprocess
import sys
import tomllib
from importlib.util import find_spec
from pathlib import Path

import typer.main

from baseline_rt.cli.app import app
from tests.docs.blocks import ROOT


def parses(command):
    """The real program takes its words, and the files that it must read exist."""
    words, current = shlex.split(command)[1:], typer.main.get_command(app)
    while hasattr(current, "commands"):
        current = current.commands[words.pop(0)]
    current.make_context(current.name, words)


def names_files(command):
    paths = [word for word in shlex.split(command) if re.fullmatch(r"[a-z_]+/[\w./]+", word)]
    assert paths
    assert [path for path in paths if not (ROOT / path).exists()] == []
    if inside := re.search(r"exec baseline-rt (baseline-rt .*)", command):
        parses(inside[1])


def is_target(command):
    subprocess.run([*shlex.split(command), "--dry-run"], cwd=ROOT, check=True, capture_output=True)


def names_extras(command):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = re.findall(r"\w+", "".join(re.findall(r"\[.*\]", command)))
    assert set(extras) <= set(project["optional-dependencies"])


def names_module(command):
    """It exists, and so does each part that is asked of it."""
    module, *parts = shlex.split(command)[2:]
    source = Path(find_spec(f"{module}.__main__").origin).read_text(encoding="utf-8")
    assert [part for part in parts if not re.search(rf"\b{part}\b", source)] == []


def is_shell(command):
    subprocess.run(["bash", "-n", "-c", command], check=True)


def script_knows(command):
    _, script, job, *_ = shlex.split(command)
    assert job in subprocess.check_output([sys.executable, ROOT / script, "--help"], text=True)


NOT_RUN = {
    r"make ": ("It installs from a registry, or is this suite or the benchmarks", is_target),
    r"pip install ": ("It installs from a registry, as .ci/run does", names_extras),
    r"python -m venv ": ("It only prepares that installation", is_shell),
    r"python -m (benchmarks|tests\.resilience)": ("It takes minutes", names_module),
    r"pytest ": ("It is a part of this suite", names_files),
    r"npx |cd \S+ && npm ": ("It needs a registry; tests/dashboard builds it", names_files),
    r"docker ": ("It needs a Docker daemon and a registry", names_files),
    r"baseline-rt serve --device lsl": ("It needs an outlet; tests/sources has them", parses),
    r"baseline-rt evaluate .*--cross-validate": ("It refits for minutes", parses),
    r"python scripts/fit_model": ("It takes minutes, and rewrites the package", script_knows),
}
