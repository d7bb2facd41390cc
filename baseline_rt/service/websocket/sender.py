"""The sending end of a `push` stream's WebSocket: its acks, and when it is closed."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from websockets.frames import CloseCode

from baseline_rt.errors import BaselineError
from baseline_rt.service.auth.principal import Principal
from baseline_rt.service.bus import to_json
from baseline_rt.service.streams.ingest import IndexedIngest, Ingest
from baseline_rt.service.streams.stream import Stream
from baseline_rt.service.websocket.framing import text_frame
from baseline_rt.service.websocket.subscriber import Socket

ACK_EVERY_S = 1.0
_SAVE_EVERY_S = 10.0
"""Of signal. It bounds what an indexed sender must keep, and send again after a kill."""


class SenderSocket(Socket, Protocol):
    """What a sender needs of its connection."""

    is_paused: bool

    def abort_if_dead(self) -> Iterator[float]:
        """Drop the peer if it does not answer, yielding the seconds to wait meanwhile."""


class SocketSender:
    """A stream's one sender."""

    ingest: Ingest
    is_indexed: bool

    def __init__(self, socket: SenderSocket, stream: Stream, principal: Principal) -> None:
        self._socket, self._stream, self._principal = socket, stream, principal
        self.abort_if_dead = socket.abort_if_dead
        self._timer: asyncio.TimerHandle | None = None

    @contextmanager
    def connected(self, is_indexed: bool, resumed_session: str | None) -> Iterator[None]:
        """Hold the stream's place for a sender; raises `ConflictError`."""
        stream, self.is_indexed = self._stream, is_indexed
        with stream.link.sender() as feed:
            if is_indexed:
                self.ingest = IndexedIngest(feed, stream, resumed_session, self.acknowledge)
            else:
                self.ingest = Ingest(feed, stream)
                stream.session.checkpoint.end_sequence()
            stream.sender = self
            try:
                yield
            finally:
                stream.sender, self.ingest.is_closed = None, True
                if self._timer:
                    self._timer.cancel()
                stream.session.save_state()

    def acknowledge(self) -> None:
        """Tell an indexed sender how far its samples have come, now and then every second."""
        if not self.is_indexed or self.ingest.is_closed:
            return
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(ACK_EVERY_S, self.acknowledge)
        self._stream.session.save_state(_SAVE_EVERY_S)
        if not self._socket.is_paused:
            self._socket.write(text_frame(to_json(self._stream.session.checkpoint.ack())))

    def on_stream_end(self, failure: BaselineError | None) -> None:
        """Close, since the stream has failed or been stopped."""
        if failure:
            self._socket.close(CloseCode.INTERNAL_ERROR, str(failure))
        else:
            self._socket.close(CloseCode.NORMAL_CLOSURE, "The stream has stopped.")

    def on_stream_move(self) -> None:
        """Close, so that the sender finds the stream again."""
        self._socket.close(CloseCode.SERVICE_RESTART, "The stream has moved. Connect again.")

    def on_new_wearer(self, person: str | None) -> None:
        """Close if samples that are still on their way could be the last wearer's backlog."""
        if not self._principal.may_see(person):
            self._socket.close(CloseCode.POLICY_VIOLATION, "The stream has another wearer.")
        elif self.is_indexed:
            self.acknowledge()
            self._socket.close(CloseCode.TRY_AGAIN_LATER, "The stream has another wearer.")
