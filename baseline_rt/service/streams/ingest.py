"""Takes a sender's samples a hop at a time, so that a fast one waits and nobody else does."""

import time
from collections.abc import Callable, Iterator

from baseline_rt.service.limits import MAX_PUSH_SPEED
from baseline_rt.service.streams.relay import Relay

_BYTES_PER_VALUE = 4
_LEAD_S = 4.0
_LEAD_WHILE_SAVING_S = 0.1
_RETRY_S = 0.002


class Ingest:
    """Paces one sender. While a calibration is being saved, the pace is real time.

    That keeps `done` in its place among the frames, however fast the samples were sent.
    """

    def __init__(self, send: Callable[[bytes], None], relay: Relay) -> None:
        engine = relay.engine
        self.is_closed = False
        self._send, self._relay = send, relay
        self._row_bytes = len(engine.channels) * _BYTES_PER_VALUE
        self._hop_bytes = round(engine.rate_hz * engine.settings.hop_s) * self._row_bytes
        self._seconds_per_byte = 1 / (engine.rate_hz * self._row_bytes)
        self._lead_s = 0.0
        self._counted_at = time.monotonic()

    def take(self, data: bytes) -> Iterator[float]:
        """Feed one message to the stream, yielding the seconds to wait between its pieces."""
        # A message with a broken row goes on whole, to be refused before any of it is used.
        step = len(data) if len(data) % self._row_bytes else self._hop_bytes
        for start in range(0, len(data), step):
            if start:
                yield 0.0
            while self._is_ahead():
                yield _RETRY_S
            if self.is_closed:
                return
            piece = data[start : start + step]
            self._send(piece)
            self._lead_s += len(piece) * self._seconds_per_byte

    def _is_ahead(self) -> bool:
        saving = self._relay.saving is not None
        now = time.monotonic()
        caught_up_s = (now - self._counted_at) * (1.0 if saving else MAX_PUSH_SPEED)
        self._lead_s = max(0.0, self._lead_s - caught_up_s)
        self._counted_at = now
        return self._lead_s > (_LEAD_WHILE_SAVING_S if saving else _LEAD_S)
