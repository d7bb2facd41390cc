"""One connection to one LSL outlet. Everything here blocks, and runs on the source's thread."""

import time
from collections.abc import Generator
from typing import Any, NamedTuple
from xml.etree import ElementTree

from numpy.typing import NDArray

from baseline_rt.arrays import Floats
from baseline_rt.errors import SourceError
from baseline_rt.sources.lsl.clock import SenderClock
from baseline_rt.sources.lsl.outlets import Outlet, Seeker, load_pylsl

OPEN_S = 2.0
PULL_S = 0.25
MAX_ROWS = 1024
ROWS_TO_TELL_THE_CLOCK = 8
SYNC_EVERY_S = 1.0
VANISHED_S = 6.0


class Described(NamedTuple):
    """Each column's label, unit and type, empty where the sender gives none."""

    outlet: Outlet
    labels: list[str]
    units: list[str]
    types: list[str]


class Pulled(NamedTuple):
    """Rows as the outlet sent them, and their Unix times."""

    rows: NDArray[Any]
    stamps: Floats


def receive(seeker: Seeker) -> Generator[str | Described | Pulled | None, None, None]:
    """Advice while searching, the outlet's description, then its rows until it is lost."""
    pylsl = load_pylsl()
    outlet = yield from seeker.search()
    try:
        # With recovery on, a dead outlet is silent, and a second one can slip into its place.
        inlet = pylsl.StreamInlet(outlet.info, recover=False, as_numpy=True)
        described = _describe(outlet, inlet.info(OPEN_S).as_xml())
        inlet.time_correction(OPEN_S)  # The first is slow, so samples must not wait for it.
        yield described
        inlet.open_stream(OPEN_S)
        yield from _pull(inlet, outlet, seeker)
    except (pylsl.util.LostError, pylsl.util.TimeoutError):
        pass
    raise SourceError(f"The LSL outlet {outlet.name!r} was lost. Start its sender again.")


def _describe(outlet: Outlet, xml: str) -> Described:
    channels = ElementTree.fromstring(xml).findall("desc/channels/channel")[: outlet.n_channels]
    unsaid = [""] * (outlet.n_channels - len(channels))
    labels, units, types = (
        [channel.findtext(tag, "").strip() for channel in channels] + unsaid
        for tag in ("label", "unit", "type")
    )
    return Described(outlet, labels, units, types)


def _pull(inlet: Any, outlet: Outlet, seeker: Seeker) -> Generator[Pulled | None, None, None]:
    pylsl = load_pylsl()
    clock = None
    synced_at = heard_at = pylsl.local_clock()
    correction_s = inlet.time_correction(OPEN_S)
    while True:
        first = clock is None and outlet.rate_hz
        rows, stamps = inlet.pull_chunk(
            PULL_S, MAX_ROWS, min_samples=ROWS_TO_TELL_THE_CLOCK if first else 1
        )
        now = pylsl.local_clock()
        lsl_offset_s = time.time() - now + correction_s
        if len(stamps):
            heard_at, seeker.alive_until = now, now - correction_s
            clock = clock or SenderClock(stamps, outlet.rate_hz, lsl_offset_s)
            yield Pulled(rows, clock.unix(stamps, lsl_offset_s))
        else:
            yield None
        if now - synced_at > SYNC_EVERY_S:
            synced_at = now
            correction_s, probed_at, _ = inlet.time_correction_ex(OPEN_S)
            # A host that drops off the network closes no connection, but its clock falls silent.
            if now - max(heard_at, probed_at + correction_s) > VANISHED_S:
                return
