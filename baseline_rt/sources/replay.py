"""A recording, played as if it were live."""

from baseline_rt.api import MAX_SPEED
from baseline_rt.engine.recording import RecordedContact, RecordedGap, RecordedMarker, Recording
from baseline_rt.errors import InvalidInputError
from baseline_rt.sources.layout import Layout
from baseline_rt.sources.pacing import Pacer
from baseline_rt.sources.source import Feed, Source


class ReplaySource(Source):
    """Delivers a recording's samples, gaps, contact flags and markers. A gap takes no time."""

    layout: Layout
    live = False

    def __init__(self, recording: Recording, speed: float, loop: bool) -> None:
        if not 1 <= speed <= MAX_SPEED:
            raise InvalidInputError(f"Expected a speed from 1 to {MAX_SPEED:g}, but got {speed:g}.")
        if not len(recording.samples):
            raise InvalidInputError("The recording holds no samples to replay.")
        self.layout = Layout(
            "replay", tuple(recording.channels), recording.rate_hz, recording.rails_uv
        )
        self._recording, self._speed, self._loop = recording, speed, loop

    async def run(self, feed: Feed) -> None:
        pace = Pacer(self.layout.rate_hz, self._speed)
        await self._play(feed, pace)
        while self._loop:
            feed.gap(1)  # The end and the beginning must not be filtered as one signal.
            await self._play(feed, pace)

    async def _play(self, feed: Feed, pace: Pacer) -> None:
        markers: list[str] = []
        timestamp = 0.0
        for item in self._recording.play(pace.chunk_rows):
            if isinstance(item, RecordedGap):
                feed.gap(item.n_lost)
            elif isinstance(item, RecordedContact):
                feed.contact(list(item.quality))
            elif isinstance(item, RecordedMarker):
                markers.append(item.label)
            else:
                timestamp = await pace.wait(len(item))
                feed.samples(item, timestamp)
                while markers:
                    feed.marker(markers.pop(0), timestamp - (len(item) - 1) / self.layout.rate_hz)
        for label in markers:
            feed.marker(label, timestamp)
