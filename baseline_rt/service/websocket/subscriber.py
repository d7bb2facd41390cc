"""A WebSocket client's end of the bus: its framing, and its queue while it reads too slowly."""

import time
from bisect import insort
from collections import deque
from typing import NamedTuple, Protocol

from websockets.frames import CloseCode

from baseline_rt.messages import Calibration, CalibrationState, Dropped, Message, Status
from baseline_rt.service import metrics
from baseline_rt.service.auth.principal import Principal
from baseline_rt.service.bus import to_json
from baseline_rt.service.limits import MAX_QUEUE_BYTES, MAX_WAIT_S
from baseline_rt.service.websocket.framing import text_frame

_SUPERSEDED = frozenset({"frame", "feedback", "samples", "status"})


class Socket(Protocol):
    """One end of a WebSocket."""

    def write(self, data: bytes) -> None:
        """Send whole frames, without waiting."""

    def close(self, code: CloseCode, reason: str) -> None:
        """Send what was written, then close."""


class _Waiting(NamedTuple):
    number: int
    since: float
    data: bytes
    """Not framed yet, so that all clients that wait for it share it."""
    stream: str | None
    t: float


class SocketSubscriber:
    """Writes straight through while its socket keeps up, and queues while it does not.

    Old frames make way for new ones, and are counted in a `dropped` message. Alerts and the other
    events never are: a client that cannot take even those is disconnected.
    """

    def __init__(self, socket: Socket, types: frozenset[str], principal: Principal) -> None:
        self.types, self.principal = types, principal
        self._socket = socket
        self._paused = False
        self._events: deque[_Waiting] = deque()
        self._droppable: deque[_Waiting] = deque()
        self._n_queued = self._queued_bytes = 0
        self._latest_status: dict[str | None, int] = {}
        self._missed: dict[str | None, Dropped] = {}

    def offer(self, message: Message, data: bytes) -> None:
        """Send or queue a message, of which `data` is the JSON."""
        if not self._paused:
            self._socket.write(text_frame(data))
            return
        now = time.monotonic()
        queue = self._droppable if self._may_drop(message) else self._events
        queue.append(_Waiting(self._n_queued, now, data, message.stream, message.t))
        if isinstance(message, Status):
            self._latest_status[message.stream] = self._n_queued
        self._n_queued += 1
        self._queued_bytes += len(data)
        self._drop_excess(now)
        if self._queued_bytes > MAX_QUEUE_BYTES:
            self._events.clear()
            self._queued_bytes = 0
            self._socket.close(CloseCode.TRY_AGAIN_LATER, "This client reads too slowly.")

    def pause(self) -> None:
        """Start queueing, since the socket's buffer is full."""
        self._paused = True

    def resume(self) -> None:
        """The socket has room again. Writing may fill it, and so pause this client anew."""
        self._paused = False
        while not self._paused and (data := self._next()):
            self._socket.write(data)

    def close(self, reason: str) -> None:
        """Write all that is queued, and close."""
        while data := self._next():
            self._socket.write(data)
        self._socket.close(CloseCode.NORMAL_CLOSURE, reason)

    @staticmethod
    def _may_drop(message: Message) -> bool:
        if isinstance(message, Calibration):
            return message.state is CalibrationState.RUNNING
        return message.type in _SUPERSEDED

    def _drop_excess(self, now: float) -> None:
        while self._droppable and (
            self._queued_bytes > MAX_QUEUE_BYTES or now - self._droppable[0].since > MAX_WAIT_S
        ):
            number, _, data, stream, t = oldest = self._droppable.popleft()
            if self._latest_status.get(stream) == number:  # none may follow while all is well
                insort(self._events, oldest)
                continue
            self._queued_bytes -= len(data)
            earlier = self._missed.get(stream)
            count = earlier.count + 1 if earlier else 1
            self._missed[stream] = Dropped(t=t, stream=stream, timestamp=time.time(), count=count)
            metrics.DROPPED.inc()

    def _next(self) -> bytes | None:
        if self._missed:
            return text_frame(to_json(self._missed.popitem()[1]))
        queues = [queue for queue in (self._events, self._droppable) if queue]
        if not queues:
            self._latest_status.clear()
            return None
        data = min(queues, key=lambda queue: queue[0].number).popleft().data
        self._queued_bytes -= len(data)
        return text_frame(data)
