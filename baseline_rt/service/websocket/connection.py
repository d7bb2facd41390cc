"""The WebSocket routes, as an asyncio protocol that uvicorn hands each upgraded connection.

Sockets set the service's ceiling. ASGI would add a queue, a task switch and two system calls to
every message, so these three routes drive the `websockets` state machine directly.
"""

import asyncio
import logging
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, cast

from websockets.frames import BINARY, CLOSE, CONT, PING, TEXT, CloseCode, Frame
from websockets.http11 import Request
from websockets.protocol import OPEN, Event
from websockets.server import ServerProtocol

from baseline_rt.errors import BaselineError, InvalidInputError
from baseline_rt.service.auth.access import Access
from baseline_rt.service.auth.peer import Peer
from baseline_rt.service.errors import refusal
from baseline_rt.service.limits import MAX_QUEUE_BYTES, MAX_SAMPLE_MESSAGE_BYTES, SHUTDOWN_GRACE_S
from baseline_rt.service.streams.ingest import Ingest
from baseline_rt.service.streams.manager import StreamManager
from baseline_rt.service.websocket.framing import lone_binary_message
from baseline_rt.service.websocket.routes import offered_subprotocols, route
from baseline_rt.service.websocket.sender import SocketSender
from baseline_rt.service.websocket.subscriber import SocketSubscriber

logger = logging.getLogger(__name__)

SUBPROTOCOL = "baseline-rt"
_SLICE_S = 0.002
_PARSE_BYTES, _BATCH_BYTES = 8192, 32_768
_CLOSE_TIMEOUT_S = 10.0
_MAX_REASON_BYTES = 123
_PROBE_TIMEOUT_S, _PROBE_POLL_S = 3.0, 0.01


class Connection(asyncio.Protocol):
    """One WebSocket: a client that listens, or the sender of a `push` stream's samples."""

    _transport: asyncio.Transport

    def __init__(
        self, manager: StreamManager, access: Access, *, server_state: Any, **_: object
    ) -> None:
        self._manager = manager
        self._access = access
        self._uvicorns_connections: set[Connection] = server_state.connections
        self._protocol = ServerProtocol(max_size=MAX_SAMPLE_MESSAGE_BYTES)
        self._held = ExitStack()
        self._subscriber: SocketSubscriber | None = None
        self._sender: SocketSender | None = None
        self._fragments = bytearray()
        self._batch: bytearray | None = None
        self._is_open = self._is_waiting = self._is_lost = self._has_answered = False
        self.is_paused = self._is_between_messages = False
        self._close_timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._uvicorns_connections.add(self)

    def data_received(self, data: bytes) -> None:
        self._has_answered = True
        if self._sender and self._is_between_messages and (message := lone_binary_message(data)):
            try:
                if work := self._sender.ingest.take(message):
                    self._run_slice(work)
            except Exception as error:
                self._fail(error)
        else:
            self._run_slice(self._read(data))

    def pause_writing(self) -> None:
        self.is_paused = True
        if self._subscriber:
            self._subscriber.pause()

    def resume_writing(self) -> None:
        self.is_paused = False
        if self._subscriber:
            with self._batched():
                self._subscriber.resume()

    def connection_lost(self, exc: Exception | None) -> None:
        self._is_open, self._is_lost = False, True
        self._uvicorns_connections.discard(self)
        if self._close_timer:
            self._close_timer.cancel()
        if not self._is_waiting:  # otherwise the samples that did arrive are used first
            self._release()

    def write(self, data: bytes) -> None:
        """Send whole frames, without waiting."""
        if self._batch is not None:
            self._batch += data
            if len(self._batch) >= _BATCH_BYTES:
                self._write_batch()
        elif self._is_open and not self._transport.is_closing():
            self._transport.write(data)

    def close(self, code: CloseCode, reason: str) -> None:
        """Send what was written, then close."""
        self._write_batch()
        self._is_open = False
        self._release()  # another sender need not wait for this one's answer
        if self._protocol.state is OPEN:
            short = reason.encode()[:_MAX_REASON_BYTES].decode(errors="ignore")
            self._protocol.send_close(code, short)
        self._flush()
        self._abort_later()

    def abort_if_dead(self) -> Iterator[float]:
        """Ping the peer, and drop it unless it sends anything. A link can die without a FIN."""
        self.write(Frame(PING, b"").serialize(mask=False))
        self._has_answered = False
        deadline = time.monotonic() + _PROBE_TIMEOUT_S
        # One that is being slowed down is not read from, but has sent plenty.
        while self._sender and not (self._has_answered or self._is_waiting):
            if time.monotonic() > deadline:
                self._release()
                self._transport.abort()
            else:
                yield _PROBE_POLL_S

    def retire(self, within: float) -> None:
        """Uvicorn's notice of a shutdown to come, which a WebSocket cannot pass on."""

    def shutdown(self) -> None:
        """Close, since uvicorn is stopping."""
        self.close(CloseCode.SERVICE_RESTART, "The service is stopping.")
        self._transport.close()
        self._abort_later(SHUTDOWN_GRACE_S)

    def _run_slice(self, work: Iterator[float]) -> None:
        """Run `work` until it asks to wait or its time is up. Reading pauses until it is done."""
        ends_at = time.monotonic() + _SLICE_S
        try:
            for wait_s in work:
                if wait_s or time.monotonic() > ends_at:
                    if not self._is_waiting and not self._transport.is_closing():
                        self._transport.pause_reading()
                    self._is_waiting = True
                    asyncio.get_running_loop().call_later(wait_s, self._run_slice, work)
                    return
        except Exception as error:
            self._fail(error)
        if self._is_waiting:
            self._is_waiting = False
            if self._is_lost:
                self._release()
            elif not self._transport.is_closing():
                self._transport.resume_reading()

    def _fail(self, error: Exception) -> None:
        if isinstance(error, InvalidInputError):
            self.close(CloseCode.INVALID_DATA, str(error))
        else:
            logger.error("A WebSocket failed", exc_info=error)
            self._transport.abort()

    def _read(self, data: bytes) -> Iterator[float]:
        for start in range(0, len(data), _PARSE_BYTES):
            if start:
                yield 0.0
            for event in self._parse(data[start : start + _PARSE_BYTES]):
                if isinstance(event, Request):
                    yield from self._handshake(event)
                elif self._sender and isinstance(event, Frame):
                    try:
                        yield from self._take(self._sender.ingest, event) or ()
                    except InvalidInputError as error:  # the peer's close may follow in `data`
                        self._fail(error)
            # Only now, so that a pong or a close tells a sender that its samples were used.
            self._flush()

    def _parse(self, data: bytes) -> list[Event]:
        """The last byte goes in alone: if that ends an event, the parser holds no part of one."""
        protocol = self._protocol
        protocol.receive_data(data[:-1])
        events = protocol.events_received()
        protocol.receive_data(data[-1:])
        last = protocol.events_received()
        self._is_between_messages = bool(last) and protocol.current_size is None
        return events + last

    def _whole_message(self, frame: Frame) -> bytes | None:
        """The message that this frame completes, if any."""
        if frame.opcode is TEXT:
            raise InvalidInputError("Expected a binary message of float32 samples, but text came.")
        if frame.opcode is BINARY or frame.opcode is CONT:
            self._fragments += frame.data
            if frame.fin:
                whole, self._fragments = bytes(self._fragments), bytearray()
                return whole
        return None

    def _handshake(self, request: Request) -> Iterator[float]:
        response, roles = self._protocol.accept(request), None
        try:
            if response.status_code == 101:
                peer = Peer(*map(self._transport.get_extra_info, ("peername", "sockname")))
                roles = yield from route(
                    request, self, peer, (self._manager, self._access), self._held
                )
        except BaselineError as error:
            status, body = refusal(error)
            response = self._protocol.reject(status, body.decode())
            del response.headers["Content-Type"]
            response.headers["Content-Type"] = "application/json"
        if roles and (offered := offered_subprotocols(request)):  # a browser insists on one
            chosen = SUBPROTOCOL if SUBPROTOCOL in offered else offered[0]
            response.headers["Sec-WebSocket-Protocol"] = chosen
        self._protocol.send_response(response)
        self._flush()
        self._is_open = self._protocol.state is OPEN
        if roles and self._is_open:
            self._sender, self._subscriber, subscription = roles
            if self._sender:
                self._sender.acknowledge()
            with self._batched():
                self._held.enter_context(subscription)

    def _take(self, ingest: Ingest, frame: Frame) -> Iterator[float] | None:
        """Handle one of a sender's frames."""
        if frame.opcode is PING or frame.opcode is CLOSE:
            return ingest.drain()
        message = self._whole_message(frame)
        return None if message is None else ingest.take(message)

    @contextmanager
    def _batched(self) -> Iterator[None]:
        """Join what is written meanwhile, since a system call for each small message is slow."""
        self._batch = bytearray()
        try:
            yield
        finally:
            self._write_batch()
            self._batch = None

    def _write_batch(self) -> None:
        if batch := self._batch:
            self._batch = None
            self.write(bytes(batch))
            self._batch = bytearray()

    def _flush(self) -> None:
        for data in self._protocol.data_to_send():
            if self._transport.is_closing():
                return
            if not data:
                self._is_open = False
                self._release()
                self._transport.close()
                self._abort_later()
            elif self._transport.get_write_buffer_size() > 2 * MAX_QUEUE_BYTES:
                self._transport.abort()  # it sends pings, but never reads their pongs
            else:
                self._transport.write(data)

    def _abort_later(self, timeout_s: float = _CLOSE_TIMEOUT_S) -> None:
        """A peer that neither reads nor answers would otherwise hold the connection for ever."""
        if self._close_timer:
            self._close_timer.cancel()
        if not self._is_lost:
            loop = asyncio.get_running_loop()
            self._close_timer = loop.call_later(timeout_s, self._transport.abort)

    def _release(self) -> None:
        self._subscriber = self._sender = None
        self._held.close()
        if self._is_lost and not self._is_waiting:  # or the parser has yet to get the rest
            self._protocol.receive_eof()  # frees half a message, which may be large
