"""Uvicorn's HTTP connection, with a deadline for a request that never begins or never ends."""

import asyncio

import h11
from uvicorn.protocols.http.h11_impl import H11Protocol

from baseline_rt.service.auth.peer import Peer
from baseline_rt.service.limits import HEAD_TIMEOUT_S, SHUTDOWN_GRACE_S


class HttpConnection(H11Protocol):
    """On h11, because httptools puts no bound on the size of a request's head."""

    _head_timer: asyncio.TimerHandle

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.app_state = {"peer": Peer(*map(transport.get_extra_info, ("peername", "sockname")))}
        self._await_head()

    def on_response_complete(self) -> None:
        self._head_timer.cancel()
        self._await_head()
        super().on_response_complete()

    def handle_websocket_upgrade(self, event: h11.Request) -> None:
        self._head_timer.cancel()
        super().handle_websocket_upgrade(event)

    def connection_lost(self, exc: Exception | None) -> None:
        self._head_timer.cancel()
        super().connection_lost(exc)

    def shutdown(self) -> None:
        super().shutdown()
        self.loop.call_later(SHUTDOWN_GRACE_S, self.transport.abort)

    def send_400_response(self, msg: str) -> None:
        """A body can turn out malformed after its request has been answered."""
        if self.cycle:
            self.cycle.disconnected = True
        if self.conn.our_state in (h11.IDLE, h11.SEND_RESPONSE):
            super().send_400_response(msg)
        else:
            self.transport.close()

    def _await_head(self) -> None:
        self._head_timer = self.loop.call_later(HEAD_TIMEOUT_S, self._close_if_idle)

    def _close_if_idle(self) -> None:
        if self.cycle is None or self.cycle.response_complete:
            self.transport.close()
