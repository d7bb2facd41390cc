"""Feeds a sender's samples to a `push` stream a hop at a time, so that only a fast one waits."""

import time
from collections.abc import Callable, Iterator

from baseline_rt.api import INDEXED_HEADER
from baseline_rt.errors import InvalidInputError
from baseline_rt.service.limits import MAX_PUSH_SPEED
from baseline_rt.service.streams.stream import Stream
from baseline_rt.sources.sender import PushFeed

_BYTES_PER_VALUE = 4
_LEAD_S = 4.0
_LEAD_WHILE_SAVING_S = 0.1
_RETRY_S = 0.002
_MAX_DRAIN_S = 2.0
_ACK_AFTER_S = 10.0
"""Of signal, so that a fast sender need not wait for the next regular ack."""


class Ingest:
    """Paces one sender. While the session is saving, the pace is real time.

    That keeps `done` and alerts in their place among the frames, however fast samples were sent.
    """

    def __init__(self, feed: PushFeed, stream: Stream) -> None:
        engine = stream.running()
        self.is_closed = False
        self._feed, self._session = feed, stream.session
        self._row_bytes = len(engine.channels) * _BYTES_PER_VALUE
        self._hop_bytes = round(engine.rate_hz * engine.settings.hop_s) * self._row_bytes
        self._seconds_per_byte = 1 / (engine.rate_hz * self._row_bytes)
        self._lead_s = 0.0
        self._counted_at = time.monotonic()

    def take(self, data: bytes) -> Iterator[float]:
        """Feed one message to the stream, yielding the seconds to wait between its parts."""
        # A message with a broken row goes on whole, to be refused before any of it is used.
        step = len(data) if len(data) % self._row_bytes else self._hop_bytes
        for start in range(0, len(data), step):
            if start or self._is_ahead():
                yield from self._wait_for_turn()
            if self.is_closed:
                return
            part = data[start : start + step]
            self._feed(part)
            self._lead_s += len(part) * self._seconds_per_byte

    def drain(self) -> Iterator[float]:
        """Wait briefly until what the samples so far have caused is saved and announced."""
        self._feed.flush()
        deadline = time.monotonic() + _MAX_DRAIN_S
        while self._session.is_saving and time.monotonic() < deadline:
            yield _RETRY_S

    def _wait_for_turn(self) -> Iterator[float]:
        yield 0.0
        while self._is_ahead():
            yield _RETRY_S

    def _is_ahead(self) -> bool:
        saving = self._session.is_saving
        now = time.monotonic()
        caught_up_s = (now - self._counted_at) * (1.0 if saving else MAX_PUSH_SPEED)
        self._lead_s = max(0.0, self._lead_s - caught_up_s)
        self._counted_at = now
        return self._lead_s > (_LEAD_WHILE_SAVING_S if saving else _LEAD_S)


class IndexedIngest(Ingest):
    """For a sender whose messages begin with their first sample's index and time.

    One that names the `resumed_session` has kept its count, so only an index can make a gap.
    """

    def __init__(
        self,
        feed: PushFeed,
        stream: Stream,
        resumed_session: str | None,
        acknowledge: Callable[[], None],
    ) -> None:
        super().__init__(feed, stream)
        self._engine, self._sequence = stream.running(), stream.session.checkpoint.sequence
        self._may_have_lost_count = resumed_session != self._sequence.session
        self._acknowledge, self._n_unacknowledged = acknowledge, 0

    def take(self, data: bytes) -> Iterator[float]:
        if len(data) < INDEXED_HEADER.size:
            raise InvalidInputError(
                f"Expected a header of {INDEXED_HEADER.size} bytes, with a uint64 index and a "
                f"float64 time, but {len(data)} bytes came."
            )
        sequence, rate_hz = self._sequence, self._engine.rate_hz
        (index, timestamp), rows = (
            INDEXED_HEADER.unpack_from(data),
            self._feed.decode(data[INDEXED_HEADER.size :]),
        )
        n_samples = round(self._engine.t * rate_hz)
        jump = sequence.place(index, timestamp, rate_hz, n_samples, self._may_have_lost_count)
        self._may_have_lost_count = False
        if jump > 0:
            sequence.next, sequence.next_time = index, timestamp
            self._feed.gap(jump)
            yield 0.0
        hop = self._hop_bytes // self._row_bytes
        for start in range(max(-jump, 0), len(rows), hop):
            if start or self._is_ahead():
                yield from self._wait_for_turn()
            if self.is_closed:
                return
            stop = min(start + hop, len(rows))
            sequence.next, sequence.next_time = index + stop, timestamp + stop / rate_hz
            n_lost = max(jump, 0) if start == 0 else 0
            self._feed.send_stamped(rows[start:stop], timestamp + (stop - 1) / rate_hz, n_lost)
            self._lead_s += (stop - start) / rate_hz
            self._n_unacknowledged += stop - start
        if self._n_unacknowledged > _ACK_AFTER_S * rate_hz:
            self._n_unacknowledged = 0
            self._acknowledge()

    def drain(self) -> Iterator[float]:
        yield from super().drain()
        self._session.save_state()
        self._acknowledge()
