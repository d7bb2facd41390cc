"""Checks of the libraries, ports and permissions that headsets need, each with what to do."""

import platform
import socket
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryFile
from typing import Literal

from baseline_rt.errors import BaselineError
from baseline_rt.profiles import profiles, user_profile_folder
from baseline_rt.sources.brainflow.serial_ports import access_problem, usb_ports
from baseline_rt.sources.brainflow.source import CANNOT_LOAD
from baseline_rt.sources.cortex.client import NO_CREDENTIALS, CortexOptions
from baseline_rt.sources.discovery import cortex_headsets
from baseline_rt.sources.lsl.outlets import visible_outlets

LOAD_S = 30.0
_LINUX_SERIAL = Path("/sys/bus/usb-serial/devices")
_LINUX_BLUETOOTH = Path("/sys/class/bluetooth")


@dataclass(frozen=True)
class Check:
    """One finding. A `note` matters only to those who use that kind of headset."""

    name: str
    state: Literal["ok", "note", "problem"]
    detail: str


def check_all(port: int, data_folder: Path) -> Iterator[Check]:
    """Every check, in a few seconds. None opens a serial port or scans for Bluetooth."""
    yield Check("Python", "ok", f"{platform.python_version()} on {platform.platform(terse=True)}")
    yield _check_data_folder(data_folder)
    yield _check_port(port)
    for name, check in (
        ("Profiles", _check_profiles),
        ("BrainFlow", _check_brainflow),
        ("LSL", _check_lsl),
    ):
        try:
            yield Check(name, "ok", check())
        except BaselineError as error:
            yield Check(name, "problem", str(error))
    yield from _check_serial_ports()
    if sys.platform == "linux":
        yield _check_linux_bluetooth()
    yield _check_cortex()


def _check_data_folder(folder: Path) -> Check:
    try:
        nearest = next(each for each in (folder, *folder.absolute().parents) if each.exists())
        TemporaryFile(dir=nearest).close()
    except OSError as error:
        advice = f"{folder} cannot be written ({error.strerror}). Choose another with --data-dir."
        return Check("Data folder", "problem", advice)
    return Check("Data folder", "ok", str(folder))


def _check_port(port: int) -> Check:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        advice = (
            f"{port} cannot be used. Unless the service is running, choose another with --port."
        )
        return Check("Port", "note", advice)
    return Check("Port", "ok", f"{port} is free")


def _check_profiles() -> str:
    faults: list[str] = []
    known = profiles(faults.append)
    if faults:
        raise BaselineError(" ".join(faults))
    return f"{len(known)}; add your own in {user_profile_folder()}"


def _check_brainflow() -> str:
    code = "from baseline_rt.sources.brainflow.child import load_board_shim as load; load()"
    try:
        subprocess.run(
            [sys.executable, "-P", "-c", code], capture_output=True, check=True, timeout=LOAD_S
        )
    except (subprocess.CalledProcessError, subprocess.TimeoutExpired) as error:
        lines = (error.stderr or b"").decode(errors="replace").splitlines()
        raise BaselineError(CANNOT_LOAD.format(lines[-1] if lines else "it crashed")) from None
    return version("brainflow")


def _check_lsl() -> str:
    n_outlets = sum(outlet.is_eeg for outlet in visible_outlets())
    return f"pylsl {version('pylsl')}; EEG outlets in reach: {n_outlets}"


def _check_serial_ports() -> Iterator[Check]:
    ports = usb_ports()
    if not ports:
        yield Check("Serial ports", "note", "None found. For OpenBCI, plug in the dongle.")
    for port in ports:
        latency = _LINUX_SERIAL / Path(port.path).name / "latency_timer"
        if problem := access_problem(port.path):
            yield Check(port.path, "problem", problem)
        elif latency.is_file() and int(latency.read_text()) > 1:
            advice = f"A Cyton's data will come in bursts. Run `echo 1 | sudo tee {latency}`."
            yield Check(port.path, "note", advice)
        else:
            yield Check(port.path, "ok", port.description)


def _check_linux_bluetooth() -> Check:
    from ctypes.util import find_library

    if not any(_LINUX_BLUETOOTH.glob("*")):
        return Check("Bluetooth", "note", "No adapter found. A Muse needs one, or an LSL sender.")
    if not find_library("dbus-1"):
        return Check("Bluetooth", "note", "A Muse needs libdbus. Install the package libdbus-1-3.")
    return Check("Bluetooth", "ok", "An adapter and libdbus are there")


def _check_cortex() -> Check:
    options = CortexOptions()
    if not options.has_credentials:
        return Check("Emotiv Cortex", "note", NO_CREDENTIALS)
    try:
        return Check("Emotiv Cortex", "ok", f"Headsets in reach: {len(cortex_headsets(options))}")
    except BaselineError as error:
        return Check("Emotiv Cortex", "problem", str(error))
