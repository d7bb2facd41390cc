"""Runs a recording through an engine for its hops, as the epoch stage would keep them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from baseline_rt.arrays import Floats, Ints
from baseline_rt.engine.engine import Engine
from baseline_rt.engine.hops import Hop, HopReader, cut, hops_under
from baseline_rt.engine.recording import RecordedContact, Recording
from baseline_rt.messages import Message
from baseline_rt.settings import MAX_CHANNELS


class Scanner(Engine):
    """An engine for one recording. It makes no frames, and judges the signal unrepaired."""

    def __init__(self, recording: Recording) -> None:
        super().__init__(recording.channels, recording.rate_hz, repair=False, alignment="none")
        self.hop = self._path.framing.hop
        """The samples in a hop."""
        self._recording, self._reader = recording, HopReader(self._path)
        self._read: list[tuple[int, Hop]] = []

    def scan(self, lead_in_s: float = 0.0) -> Iterator[tuple[int, Hop]]:
        """Each hop with its number, which jumps within a long gap.

        A lead-in plays the first seconds backwards beforehand, so that the noise floors are
        known from the first hop on.
        """
        recording = self._recording
        samples, hop = recording.samples, self.hop
        n_lead = min(round(lead_in_s * self.rate_hz), len(samples)) // hop
        self.push(samples[: n_lead * hop][::-1])
        self._read.clear()
        for _ in self.steps(replace(recording, markers=[], start_time=None)):
            yield from ((index - n_lead, each) for index, each in self._read)
            self._read.clear()
        # The filter is causal, so what fills up the last hop changes nothing before it.
        if (n_filled := -self._n_samples % hop) and len(samples):
            self.push(np.resize(samples[::-1][:n_filled], (n_filled, samples.shape[1])))
            [(index, last)] = self._read
            last.filtered[-n_filled:] = np.nan
            yield index - n_lead, last

    def _complete_hop(self, messages: list[Message], makes_frame: bool) -> None:
        super()._complete_hop(messages, makes_frame=False)
        self._read.append((self._path.n_hops - 1, self._reader.read()))


class FilteredSignal:
    """Some channels of a whole recording, through the default filter."""

    def __init__(self, recording: Recording, columns: Sequence[int]) -> None:
        self._parts: list[tuple[dict[int, Floats], tuple[int, int]]] = []
        for part in channel_groups(recording, columns):
            scanner = Scanner(part)
            hops = {index: hop.filtered for index, hop in scanner.scan()}
            self._parts.append((hops, (scanner.hop, len(part.channels))))

    def cut(self, rows: range) -> Floats:
        """`(n_channels, n_samples)` on the signal's clock, or one NaN if whole hops are missing."""
        hops, (length, _) = self._parts[0]
        if not rows or any(index not in hops for index in hops_under(rows, length)):
            return np.full((1, 1), np.nan)
        return np.hstack([cut(hops, rows, shape) for hops, shape in self._parts]).T


def channel_groups(recording: Recording, columns: Sequence[int]) -> Iterator[Recording]:
    """Some channels of a recording, in groups of as many as an engine takes."""
    for first in range(0, len(columns), MAX_CHANNELS):
        some = list(columns[first : first + MAX_CHANNELS])
        if some == list(range(len(recording.channels))):
            yield recording
            continue
        yield replace(
            recording,
            samples=recording.samples[:, some],
            channels=[recording.channels[column] for column in some],
            contact=[
                RecordedContact(row, tuple(quality[column] for column in some))
                for row, quality in recording.contact
            ],
        )


def clock_samples(recording: Recording, rows: Ints) -> Ints:
    """Where some rows lie on the signal's clock, which counts lost samples too."""
    gaps = np.array(sorted(recording.gaps), np.int64).reshape(-1, 2)
    n_lost = np.append(0, gaps[:, 1].cumsum())
    return np.asarray(rows + n_lost[np.searchsorted(gaps[:, 0], rows, side="right")])
