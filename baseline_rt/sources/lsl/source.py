"""EEG and markers from Lab Streaming Layer outlets."""

import asyncio

from baseline_rt.api import SourceRequest
from baseline_rt.errors import SourceError
from baseline_rt.profiles import Profile
from baseline_rt.recordings.labels import LabelDecoder
from baseline_rt.settings import MIN_RATE_HZ
from baseline_rt.sources.continuity import Continuity
from baseline_rt.sources.lsl.columns import ColumnMap, read_columns
from baseline_rt.sources.lsl.inlet import OutletDescription, PulledChunk, receive
from baseline_rt.sources.lsl.outlets import Outlet, OutletFinder
from baseline_rt.sources.source import FatalSourceError, Feed, Source
from baseline_rt.sources.threads import iterate_in_thread

MAX_LABEL_CHARACTERS = 4096
OPENMUSE_SETTLING_S = 5.0
"""While OpenMuse fits its clock, its stamps jump as if samples were lost."""


class LslSource(Source):
    """One outlet of EEG."""

    hint = "Check the headset's battery, and that its LSL sender is connected and streaming."

    _columns: ColumnMap
    _continuity: Continuity

    def __init__(self, request: SourceRequest, profile: Profile | None) -> None:
        address = request.address
        self.key = f"the LSL outlet {address.casefold()!r}" if address else "the only LSL outlet"
        self._request, self._profile = request, profile
        self._finder = OutletFinder(address, self._suits, "EEG")

    async def run(self, feed: Feed) -> None:
        def handle(item: str | OutletDescription | PulledChunk) -> None:
            if isinstance(item, PulledChunk):
                self._continuity.add(self._columns.extract(item.rows), item.stamps)
            elif isinstance(item, OutletDescription):
                self._open(item, feed)
            else:
                feed.advise(item)

        await iterate_in_thread(receive(self._finder), handle)

    def _open(self, described: OutletDescription, feed: Feed) -> None:
        outlet = described.outlet
        feed.claim(f"the LSL outlet {outlet.name!r} ({outlet.uid})")
        self._columns = read_columns(described, self._request, self._profile)
        settling_s = OPENMUSE_SETTLING_S if outlet.is_openmuse else 0.0
        self._continuity = Continuity(feed, self._columns.layout.rate_hz, settling_s=settling_s)
        feed.connected(self._columns.layout)

    def _suits(self, outlet: Outlet) -> bool:
        # An outlet that was named may be of any type, if it is fast enough to be a waveform.
        named = self._request.address is not None and not outlet.is_text
        return outlet.is_eeg or (named and outlet.rate_hz >= MIN_RATE_HZ)


class LslMarkers(Source):
    """One outlet of markers. Its errors become advice, and never stop the signal."""

    def __init__(self, address: str) -> None:
        self._finder = OutletFinder(
            address, lambda each: each.is_text or not each.rate_hz, "markers"
        )
        self._decode = LabelDecoder("The LSL outlet's markers")

    async def run(self, feed: Feed) -> None:
        def handle(item: str | OutletDescription | PulledChunk) -> None:
            if isinstance(item, PulledChunk):
                for row, stamp in zip(item.rows.tolist(), item.stamps.tolist(), strict=True):
                    label = ",".join(map(self._text, row))
                    if len(label) > MAX_LABEL_CHARACTERS:
                        feed.note(f"Markers are cut to {MAX_LABEL_CHARACTERS:,} characters.")
                    feed.marker(label[:MAX_LABEL_CHARACTERS], stamp)
            else:
                feed.note(item if isinstance(item, str) else None)

        while True:
            try:
                await iterate_in_thread(receive(self._finder), handle)
            except SourceError as error:
                feed.note(f"No markers are coming. {error}")
                if isinstance(error, FatalSourceError):
                    return
            await asyncio.sleep(self.max_backoff_s)

    def _text(self, value: bytes | float) -> str:
        return self._decode(value) if isinstance(value, bytes) else f"{value:.15g}"
