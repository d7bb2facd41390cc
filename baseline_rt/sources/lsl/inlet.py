"""One connection to one LSL outlet. Everything here blocks, and runs on the source's thread."""

import time
from collections.abc import Generator
from typing import Any, NamedTuple
from xml.etree import ElementTree

from numpy.typing import NDArray

from baseline_rt.arrays import Floats
from baseline_rt.errors import SourceError
from baseline_rt.sources.lsl.clock import SenderClock
from baseline_rt.sources.lsl.outlets import Outlet, OutletFinder, load_pylsl

OPEN_S = 2.0
PULL_S = 0.25
MAX_ROWS = 1024
MIN_ROWS_FOR_CLOCK = 8
SYNC_EVERY_S = 1.0
VANISHED_S = 6.0


class OutletDescription(NamedTuple):
    """Each column's label, unit and type, empty where the sender gives none."""

    outlet: Outlet
    labels: list[str]
    units: list[str]
    types: list[str]


class PulledChunk(NamedTuple):
    """Rows as the outlet sent them, and their Unix times."""

    rows: NDArray[Any]
    stamps: Floats


def receive(
    finder: OutletFinder,
) -> Generator[str | OutletDescription | PulledChunk | None, None, None]:
    """Advice while searching, the outlet's description, then its rows until it is lost."""
    pylsl = load_pylsl()
    outlet = yield from finder.search()
    try:
        # With recovery on, a dead outlet is silent, and liblsl may switch to another of its name.
        inlet = pylsl.StreamInlet(outlet.info, recover=False, as_numpy=True)
        described = _describe(outlet, inlet.info(OPEN_S).as_xml())
        inlet.time_correction(OPEN_S)  # The first is slow, so samples must not wait for it.
        yield described
        inlet.open_stream(OPEN_S)
        yield from _pull(inlet, outlet, finder)
    except (pylsl.util.LostError, pylsl.util.TimeoutError):
        pass
    raise SourceError(f"The LSL outlet {outlet.name!r} was lost. Start its sender again.")


def _describe(outlet: Outlet, xml: str) -> OutletDescription:
    channels = ElementTree.fromstring(xml).findall("desc/channels/channel")[: outlet.n_channels]
    blank = [""] * (outlet.n_channels - len(channels))
    labels, units, types = (
        [channel.findtext(tag, "").strip() for channel in channels] + blank
        for tag in ("label", "unit", "type")
    )
    return OutletDescription(outlet, labels, units, types)


def _pull(
    inlet: Any, outlet: Outlet, finder: OutletFinder
) -> Generator[PulledChunk | None, None, None]:
    pylsl = load_pylsl()
    clock = None
    synced_at = heard_at = pylsl.local_clock()
    correction_s = inlet.time_correction(OPEN_S)
    while True:
        first = clock is None and outlet.rate_hz
        rows, stamps = inlet.pull_chunk(
            PULL_S, MAX_ROWS, min_samples=MIN_ROWS_FOR_CLOCK if first else 1
        )
        now = pylsl.local_clock()
        lsl_offset_s = time.time() - now + correction_s
        if len(stamps):
            heard_at, finder.alive_until = now, now - correction_s
            clock = clock or SenderClock(stamps, outlet.rate_hz, lsl_offset_s)
            yield PulledChunk(rows, clock.unix(stamps, lsl_offset_s))
        else:
            yield None
        if now - synced_at > SYNC_EVERY_S:
            synced_at = now
            correction_s, probed_at, _ = inlet.time_correction_ex(OPEN_S)
            # A host that leaves the network closes no connection, but ignores clock probes.
            if now - max(heard_at, probed_at + correction_s) > VANISHED_S:
                return
