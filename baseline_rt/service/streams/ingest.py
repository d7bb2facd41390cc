"""Feeds a sender's samples to a `push` stream a hop at a time, so that only a fast one waits."""

import time
from collections.abc import Callable, Iterator
from functools import partial

from baseline_rt.api import INDEXED_HEADER
from baseline_rt.errors import InvalidInputError
from baseline_rt.service.limits import MAX_PUSH_SPEED
from baseline_rt.service.streams.stream import Stream
from baseline_rt.sources.sender import PushFeed
from baseline_rt.sources.source import Chunk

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

    def take(self, data: bytes) -> Iterator[float] | None:
        """Feed one message to the stream, or return the work of feeding it in turns.

        That work yields the seconds to wait between its parts. A headset's messages need none.
        """
        if len(data) > self._hop_bytes or self._is_ahead():
            return self._send_in_turns(data)
        self._send(data)
        return None

    def drain(self) -> Iterator[float]:
        """Wait briefly until what the samples so far have caused is saved and announced."""
        self._feed.flush()
        deadline = time.monotonic() + _MAX_DRAIN_S
        while self._session.is_saving and time.monotonic() < deadline:
            yield _RETRY_S

    def _send(self, data: bytes) -> None:
        self._feed.send(data)
        self._lead_s += len(data) * self._seconds_per_byte

    def _send_in_turns(self, data: bytes) -> Iterator[float]:
        # A message with a broken row goes on whole, to be refused before any of it is used.
        step = len(data) if len(data) % self._row_bytes else self._hop_bytes
        yield from self._in_turns(
            range(0, len(data), step), lambda start: self._send(data[start : start + step])
        )

    def _in_turns(self, starts: range, send: Callable[[int], None]) -> Iterator[float]:
        for start in starts:
            if start:
                yield 0.0
            while self._is_ahead():
                yield _RETRY_S
            if self.is_closed:
                return
            send(start)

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
        self._hop = self._hop_bytes // self._row_bytes

    def take(self, data: bytes) -> Iterator[float] | None:
        if len(data) < INDEXED_HEADER.size:
            raise InvalidInputError(
                f"Expected a header of {INDEXED_HEADER.size} bytes, with a uint64 index and a "
                f"float64 time, but {len(data)} bytes came."
            )
        sequence, rate_hz = self._sequence, self._engine.rate_hz
        index, timestamp = INDEXED_HEADER.unpack_from(data)
        rows = self._feed.decode(data[INDEXED_HEADER.size :])
        n_samples = round(self._engine.t * rate_hz)
        jump = sequence.place(index, timestamp, rate_hz, n_samples, self._may_have_lost_count)
        self._may_have_lost_count = False
        if jump or not 0 < len(rows) <= self._hop or self._is_ahead():
            return self._send_rows_in_turns(index, timestamp, rows, jump)
        self._send_rows(index, timestamp, rows, 0, 0)
        self._acknowledge_if_due()
        return None

    def drain(self) -> Iterator[float]:
        yield from super().drain()
        self._session.save_state()
        self._acknowledge()

    def _send_rows(
        self, index: int, timestamp: float, rows: Chunk, n_lost: int, start: int
    ) -> None:
        """Send a hop of a message's rows, from `start` on. `n_lost` came before the message."""
        part, sequence, rate_hz = (
            rows[start : start + self._hop],
            self._sequence,
            self._engine.rate_hz,
        )
        stop = start + len(part)
        sequence.next, sequence.next_time = index + stop, timestamp + stop / rate_hz
        self._feed.send_stamped(part, timestamp + (stop - 1) / rate_hz, 0 if start else n_lost)
        self._lead_s += len(part) / rate_hz
        self._n_unacknowledged += len(part)

    def _send_rows_in_turns(
        self, index: int, timestamp: float, rows: Chunk, jump: int
    ) -> Iterator[float]:
        if jump > 0:
            self._sequence.next, self._sequence.next_time = index, timestamp
            self._feed.gap(jump)
            yield 0.0
        send = partial(self._send_rows, index, timestamp, rows, max(jump, 0))
        yield from self._in_turns(range(max(-jump, 0), len(rows), self._hop), send)
        self._acknowledge_if_due()

    def _acknowledge_if_due(self) -> None:
        if self._n_unacknowledged > _ACK_AFTER_S * self._engine.rate_hz:
            self._n_unacknowledged = 0
            self._acknowledge()
