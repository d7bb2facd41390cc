"""Opens sources, reserves each headset for one stream, and runs their watchdog."""

import asyncio
import logging
import time
from collections.abc import Iterable

from baseline_rt.api import SourceRequest
from baseline_rt.engine.recording import Recording
from baseline_rt.errors import ConflictError, InvalidInputError, LimitError
from baseline_rt.profiles import GENERIC_DEVICES, find_profile, plain
from baseline_rt.sources.brainflow.source import BrainFlowSource
from baseline_rt.sources.cortex.source import CortexSource
from baseline_rt.sources.link import Link
from baseline_rt.sources.lsl.source import LslMarkers, LslSource
from baseline_rt.sources.push import PushSource
from baseline_rt.sources.replay import ReplaySource
from baseline_rt.sources.simulator.source import SimulatedSource
from baseline_rt.sources.source import Source

logger = logging.getLogger(__name__)

TICK_S = 0.25
MAX_HEADSETS = 64
"""Each has a thread, and with BrainFlow a process."""


class Supervisor:
    """Opens sources and keeps them connected. Use it from one event loop.

    `serial_ports` come from the operator, and may be opened though they are not USB ports.
    """

    def __init__(self, serial_ports: Iterable[str] = ()) -> None:
        self.serial_ports = tuple(serial_ports)
        self._links: set[Link] = set()
        self._drivers: set[Link] = set()
        self._holders: dict[str, Link] = {}
        self._tick: asyncio.TimerHandle | None = None

    def open(self, request: SourceRequest) -> Link:
        """Check a request and reserve its headset. The link must be stopped, started or not."""
        source = self._source_for(request)
        link = Link(self, source, LslMarkers(request.markers) if request.markers else None)
        if source.live or request.markers:
            if len(self._drivers) >= MAX_HEADSETS:
                raise LimitError(
                    f"At most {MAX_HEADSETS} streams can use a driver or LSL. Stop one first, "
                    "or send further headsets to the device `push`."
                )
            if source.key is not None:
                self.claim(source.key, link)
            self._drivers.add(link)
        return link

    def replay(self, recording: Recording, speed: float = 1.0, loop: bool = False) -> Link:
        """A link that plays a recording as if it were live."""
        return Link(self, ReplaySource(recording, speed, loop), None)

    async def close(self) -> None:
        """Stop every link at once."""
        await asyncio.gather(*(link.stop() for link in self._links | self._drivers))

    def claim(self, key: str, link: Link) -> None:
        """Reserve a physical unit for a link."""
        if self._holders.setdefault(key, link) is not link:
            raise ConflictError(
                f"Another stream is using {key}. Stop it, or give another headset's `address`."
            )

    def watch(self, link: Link) -> None:
        """Put a link under the watchdog."""
        self._links.add(link)
        if self._tick is None:
            self._tick = asyncio.get_running_loop().call_later(TICK_S, self._check_all)

    def release(self, link: Link) -> None:
        """Forget a link, and free its units."""
        self._links.discard(link)
        if link in self._drivers:
            self._drivers.remove(link)
            self._holders = {key: each for key, each in self._holders.items() if each is not link}
        if not self._links and self._tick:
            self._tick.cancel()
            self._tick = None

    def _check_all(self) -> None:
        self._tick = asyncio.get_running_loop().call_later(TICK_S, self._check_all)
        now = time.monotonic()
        for link in tuple(self._links):
            try:
                link.check(now)
            except Exception:
                logger.exception("A stream could not report its status")

    def _source_for(self, request: SourceRequest) -> Source:
        device = plain(request.device)
        profile = None if device in GENERIC_DEVICES else find_profile(request.device)
        route = (request.via or profile.driver) if profile else device
        if request.via and request.via != route:
            raise InvalidInputError(f"`via` goes with a headset's profile, not with `{device}`.")
        if route == "simulator":
            return SimulatedSource(request, profile)
        if request.speed != 1:
            raise InvalidInputError("Only the simulator takes a `speed`.")
        if route == "push":
            return PushSource(request)
        if route == "lsl" or profile is None:
            return LslSource(request, profile)
        if request.rate_hz not in (None, profile.rate_hz):
            raise InvalidInputError(
                f"The {profile.title} sets its own rate, so leave out `rate_hz`."
            )
        if route == "cortex":
            return CortexSource(request, profile)
        return BrainFlowSource(request, profile, self.serial_ports)
