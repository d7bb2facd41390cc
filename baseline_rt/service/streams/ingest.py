"""Feeds a sender's samples to a `push` stream a hop at a time, so that only a fast one waits."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from baseline_rt.errors import BaselineError
from baseline_rt.service.limits import MAX_PUSH_SPEED
from baseline_rt.service.streams.stream import Stream

_BYTES_PER_VALUE = 4
_LEAD_S = 4.0
_LEAD_WHILE_SAVING_S = 0.1
_RETRY_S = 0.002
_MAX_DRAIN_S = 2.0


class Ingest:
    """Paces one sender. While the session is saving, the pace is real time.

    That keeps `done` and alerts in their place among the frames, however fast samples were sent.
    """

    def __init__(self, send: Callable[[bytes], None], stream: Stream) -> None:
        engine = stream.running()
        self.is_closed = False
        self._send, self._session = send, stream.session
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
            if start:
                yield 0.0
            while self._is_ahead():
                yield _RETRY_S
            if self.is_closed:
                return
            part = data[start : start + step]
            self._send(part)
            self._lead_s += len(part) * self._seconds_per_byte

    def drain(self) -> Iterator[float]:
        """Wait briefly until what the samples so far have caused is saved and announced."""
        deadline = time.monotonic() + _MAX_DRAIN_S
        while self._session.is_saving and time.monotonic() < deadline:
            yield _RETRY_S

    def _is_ahead(self) -> bool:
        saving = self._session.is_saving
        now = time.monotonic()
        caught_up_s = (now - self._counted_at) * (1.0 if saving else MAX_PUSH_SPEED)
        self._lead_s = max(0.0, self._lead_s - caught_up_s)
        self._counted_at = now
        return self._lead_s > (_LEAD_WHILE_SAVING_S if saving else _LEAD_S)


@contextmanager
def ingesting(stream: Stream, on_end: Callable[[BaselineError | None], None]) -> Iterator[Ingest]:
    """Be the stream's one sender. `on_end` is called if the stream fails or stops meanwhile."""
    with stream.link.sender() as send:
        ingest = Ingest(send, stream)
        stream.on_end = on_end
        try:
            yield ingest
        finally:
            stream.on_end, ingest.is_closed = None, True
            stream.session.save_state()
