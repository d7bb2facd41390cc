"""A stretch of signal and what happened during it, as `Engine.run` takes it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from baseline_rt.arrays import Bools, Floats


class RecordedMarker(NamedTuple):
    """An event whose onset is the row `sample`."""

    sample: int
    label: str


class RecordedGap(NamedTuple):
    """Samples that were lost just before the row `sample`."""

    sample: int
    n_lost: int


class RecordedContact(NamedTuple):
    """The maker's word on each electrode from the row `sample` on, from 0 (none) to 1 (good)."""

    sample: int
    quality: tuple[float, ...]


RecordedEvent: TypeAlias = RecordedGap | RecordedContact | RecordedMarker


@dataclass(frozen=True, eq=False)
class Recording:
    """Unfiltered samples `(n_samples, n_channels)` in µV, with their offsets and gaps as saved."""

    samples: Floats
    channels: list[str]
    rate_hz: float
    markers: list[RecordedMarker] = field(default_factory=list)
    gaps: list[RecordedGap] = field(default_factory=list)
    contact: list[RecordedContact] = field(default_factory=list)
    rails_uv: tuple[float, float] | None = None
    interpolated: Bools | None = None
    """Rows that the maker's software invented. They count as lost."""
    start_time: float | None = None
    """Unix time of the first row, if the file tells it."""

    def to_mne(self) -> Any:
        """An `mne.io.Raw` with the markers, gaps, bad channels and bad spans. Needs MNE."""
        from baseline_rt.recordings.to_mne import to_raw

        return to_raw(self)

    def play(self, max_rows: int) -> Iterator[Floats | RecordedEvent]:
        """Chunks of at most `max_rows`, and the events between them, in order."""
        events: list[RecordedEvent] = [*self.gaps, *self.contact, *self.markers]
        position = 0
        for event in sorted(events, key=lambda event: event.sample):
            yield from self._chunks(position, event.sample, max_rows)
            position = max(position, event.sample)
            yield event
        yield from self._chunks(position, len(self.samples), max_rows)

    def _chunks(self, start: int, stop: int, max_rows: int) -> Iterator[Floats]:
        for first in range(start, min(stop, len(self.samples)), max_rows):
            rows = slice(first, min(first + max_rows, stop))
            if self.interpolated is None:
                yield self.samples[rows]
            else:
                yield np.where(self.interpolated[rows, None], np.nan, self.samples[rows])
