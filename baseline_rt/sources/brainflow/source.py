"""Headsets that BrainFlow drives, each in a child process."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from baseline_rt.api import SourceRequest
from baseline_rt.errors import InvalidInputError, SourceError
from baseline_rt.profiles import Profile
from baseline_rt.sources.brainflow.child import BoardConfig, BoardFailure, ChildMessage, Ready, Rows
from baseline_rt.sources.brainflow.process import run_child
from baseline_rt.sources.brainflow.serial_ports import Dongle, access_problem, greet
from baseline_rt.sources.continuity import Continuity
from baseline_rt.sources.layout import Layout, choose_channels
from baseline_rt.sources.source import FatalSourceError, Feed, Source, headset_key
from baseline_rt.sources.threads import call

# Reconnecting takes longer by radio than by a serial port.
SILENCE_TIMEOUT_S, RADIO_SILENCE_TIMEOUT_S = 1.5, 4.0
RADIO_BACKOFF_S = 2.0

CANNOT_LOAD = (
    "BrainFlow cannot run this board ({}). Its wheel holds libraries for Windows, macOS and x86-64 "
    "Linux; a Raspberry Pi or other ARM Linux needs BrainFlow built from source."
)
_FATAL_CODES = {0, 14}
_CANNOT_OPEN_PORT = 2
_GANGLION_BOARDS = (1, 46)
_RADIO_ADDRESS = re.compile(r"([0-9a-f]{2}:){5}[0-9a-f]{2}|[0-9a-f-]{36}", re.IGNORECASE)
_SCANNED = re.compile(r"\] address (\S+)\s+\[[^\n]*\] identifier ([^\r\n]*)")


class BrainFlowSource(Source):
    """One BrainFlow board. With no address, its driver takes the first that it finds."""

    layout: Layout

    def __init__(self, request: SourceRequest, profile: Profile, granted: Sequence[str]) -> None:
        self._profile = profile
        self._connection = "none" if profile.playback_file else profile.connection
        self._columns, names = choose_channels(request, profile.channels)
        self.layout = Layout(
            profile.id, names, profile.rate_hz, request.rails_uv or profile.rails_uv
        )
        self.hint = profile.hint
        self._unit, self._dongle = request.address, None
        self._has_tried = self._has_opened = False
        if self._connection in ("serial", "dongle"):
            port, _, self._unit = (request.address or "").partition(",")
            if self._unit and not _RADIO_ADDRESS.fullmatch(self._unit):
                raise InvalidInputError(
                    f"Expected the address PORT or PORT,MAC, but got {request.address!r}."
                )
            self._dongle = Dongle(profile, port or None, granted)
            try:
                self._dongle.locate()
            except SourceError as error:
                if port:
                    raise InvalidInputError(str(error)) from None
            self.key = self._dongle.key
        elif self._unit:
            self.key = headset_key(self._unit)
        elif self._connection != "none":
            self.key = f"the only {profile.title}"
        self._by_radio = self._connection not in ("none", "serial")
        if self._by_radio:
            self.max_backoff_s = RADIO_BACKOFF_S

    @property
    def _is_identified(self) -> bool:
        """Whether another connection would reach the same unit. A Cyton's dongle is paired."""
        return not self._by_radio or bool(self._unit)

    async def run(self, feed: Feed) -> None:
        if self._has_opened and not self._is_identified:
            raise FatalSourceError(
                f"The {self._profile.title} was lost, and its driver cannot tell it from another "
                "one nearby. Open the stream again, with an `address` if it should reconnect."
            )
        parameters = self._parameters()
        if self._dongle:
            parameters["serial_port"] = await call(partial(self._reach, self._dongle))
            feed.claim(self._dongle.key)
        with TemporaryDirectory(prefix="baseline-rt-", ignore_cleanup_errors=True) as folder:
            scanning = self._connection == "bluetooth" and not self._unit
            config = BoardConfig(
                self._profile.board_id or 0,
                parameters,
                self._profile.commands,
                self._columns,
                self.layout.rate_hz,
                self._by_radio,
                str(Path(folder, "scan.log")) if scanning else None,
            )
            continuity = Continuity(feed, self.layout.rate_hz, self._profile.counter)
            await run_child(config, lambda message: self._handle(message, config, feed, continuity))

    def _parameters(self) -> dict[str, str]:
        if file := self._profile.playback_file:
            if not file.is_file():
                raise FatalSourceError(
                    f"The profile {self._profile.id}'s playback_file is missing."
                )
            return {"file": str(file)}
        parameters = {}
        if self._profile.board_id in _GANGLION_BOARDS:
            # Otherwise firmware 2 is decoded as 3, and a dongle given no MAC never connects.
            parameters["other_info"] = "fw:auto"
        if self._unit and self._by_radio:
            is_address = self._connection != "named" and _RADIO_ADDRESS.fullmatch(self._unit)
            parameters["mac_address" if is_address else "serial_number"] = self._unit
        return parameters

    def _reach(self, dongle: Dongle) -> str:
        """The port. After a failure the board is probed first, which is faster than its driver."""
        path = dongle.locate()
        if problem := access_problem(path):
            raise SourceError(problem)
        if self._has_tried and self._profile.greeting:
            greet(path, self._profile)
        self._has_tried = True
        return path

    def _handle(
        self, message: ChildMessage, config: BoardConfig, feed: Feed, continuity: Continuity
    ) -> None:
        if isinstance(message, Rows):
            continuity.add_table(np.frombuffer(message.data).reshape(-1, 2 + len(self._columns)))
        elif isinstance(message, Ready):
            if config.scan_log:
                log = Path(config.scan_log).read_text(errors="replace")
                if unit := scanned_unit(log, self._profile):
                    self._unit, name = unit
                    feed.claim(headset_key(self._unit))
                    feed.claim(headset_key(name))
            self._has_opened = True
            if self._is_identified:
                self.silence_timeout_s = (
                    RADIO_SILENCE_TIMEOUT_S if self._by_radio else SILENCE_TIMEOUT_S
                )
            feed.connected(self.layout)
        else:
            raise self._explain(message)

    def _explain(self, failure: BoardFailure) -> SourceError:
        if failure.code in _FATAL_CODES:
            return FatalSourceError(CANNOT_LOAD.format(failure.text))
        advice = self.hint
        if failure.code == _CANNOT_OPEN_PORT and self._dongle:
            advice = "Close other programs that use its serial port."
        elif failure.code == _CANNOT_OPEN_PORT:
            advice = f"Switch this computer's Bluetooth on. {advice}"
        return SourceError(f"The {self._profile.title} did not connect ({failure.text}). {advice}")


def scanned_unit(log: str, profile: Profile) -> tuple[str, str] | None:
    """The address and name of the headset that the driver found, from its scan log."""
    met = {unit for unit in _SCANNED.findall(log) if unit[1].startswith(profile.name_prefixes)}
    if len(met) > 1:
        names = ", ".join(sorted(name for _, name in met))
        raise FatalSourceError(f"Several headsets are in reach. Give one as `address`: {names}.")
    return met.pop() if met else None
