"""The serial ports that a request may name, and finding the same dongle again."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import serial
from serial.tools.list_ports import comports

from baseline_rt.errors import InvalidInputError, SourceError
from baseline_rt.profiles import Profile

BAUD = 115_200
ANSWER_S = 1.0
# Some makers give every dongle the serial number "1".
MIN_SERIAL_NUMBER_LENGTH = 4


class Port(NamedTuple):
    """A serial port. `serial_number` is empty unless it tells this dongle from all others."""

    path: str
    description: str = ""
    usb_id: str = ""
    serial_number: str = ""


def usb_ports() -> list[Port]:
    """The USB serial ports that are plugged in."""
    return [
        Port(
            port.device,
            port.description,
            f"{port.vid:04x}:{port.pid:04x}",
            number if len(number := port.serial_number or "") >= MIN_SERIAL_NUMBER_LENGTH else "",
        )
        for port in sorted(comports())
        if port.vid is not None and port.pid is not None
    ]


def known_ports(granted: Sequence[str]) -> list[Port]:
    """The USB ports, and those that the operator named, which may be links to them."""
    found = {port.path: port for port in usb_ports()}
    for path in granted:
        found[path] = found.get(os.path.realpath(path), found.get(path, Port(path)))._replace(
            path=path
        )
    return list(found.values())


def access_problem(path: str) -> str | None:
    """Why this port cannot be opened, as far as one can tell without opening it."""
    if os.name == "nt":
        return None
    if not Path(path).exists():
        spelled = f" Did you mean /dev/{path}?" if "/" not in path else ""
        return f"There is no serial port {path}.{spelled} Plug in the dongle."
    if not os.access(path, os.R_OK | os.W_OK):
        return (
            f"You are not allowed to open {path}. Add yourself to its group (usually "
            "`sudo usermod -aG dialout $USER`), then log in again."
        )
    return None


class Dongle:
    """One dongle, which is followed from port to port by its serial number."""

    def __init__(self, profile: Profile, wanted: str | None, granted: Sequence[str]) -> None:
        self._profile, self._wanted, self._granted = profile, wanted, granted
        self._port: Port | None = None

    @property
    def key(self) -> str:
        """Identifies the dongle by its serial number, or else by its port."""
        if self._port and self._port.serial_number:
            return f"the dongle {self._port.serial_number}"
        path = self._port.path if self._port else self._wanted
        return f"the serial port {path}" if path else f"the only {self._profile.title}"

    def locate(self) -> str:
        """Its port at present; raises `SourceError` if it is not plugged in."""
        ports = known_ports(self._granted)
        matches = [port for port in ports if self._could_be(port)]
        if not matches:
            missing = f"The serial port {self._wanted!r}" if self._wanted else "The dongle"
            listed = ", ".join(port.path for port in ports) or "none"
            raise SourceError(
                f"{missing} was not found. {self._profile.hint} Ports found: {listed}. "
                "A port that is not USB must be given when the service starts."
            )
        if self._port is None:
            if len({port.serial_number or port.path for port in matches}) > 1:
                raise InvalidInputError(
                    "Several dongles are plugged in. Give one as `address`: "
                    f"{', '.join(port.path for port in matches)}."
                )
            self._port = matches[0]
        return matches[0].path

    def _could_be(self, port: Port) -> bool:
        if self._port and self._port.serial_number:
            return port.serial_number == self._port.serial_number
        if path := self._port.path if self._port else self._wanted:
            return port.path.casefold() == path.casefold()
        return port.usb_id in self._profile.usb_ids


def greet(path: str, profile: Profile) -> None:
    """Raise `SourceError` unless the board answers, which its driver needs 6 s to find out."""
    try:
        with serial.Serial(path, BAUD, timeout=ANSWER_S, write_timeout=ANSWER_S) as port:
            port.write(profile.greeting.encode())
            answer = port.read_until(b"$$$", size=1024)
    except (OSError, ValueError):
        raise SourceError(
            f"The serial port {path} cannot be opened. Close other programs that use it."
        ) from None
    if not answer or b"Failure" in answer:
        raise SourceError(f"The dongle is there, but the board does not answer. {profile.hint}")
