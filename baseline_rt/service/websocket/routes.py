"""Lets a WebSocket's caller in, and makes it the subscriber or sender that its path asks for."""

import re
from collections.abc import Generator
from contextlib import AbstractContextManager, ExitStack, nullcontext
from functools import partial
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote

from websockets.frames import CloseCode
from websockets.http11 import Request

from baseline_rt.errors import InvalidInputError, NotFoundError
from baseline_rt.service.auth.access import Access
from baseline_rt.service.auth.peer import Peer
from baseline_rt.service.bus import wanted_types
from baseline_rt.service.streams.manager import StreamManager
from baseline_rt.service.websocket.sender import SenderSocket, SocketSender
from baseline_rt.service.websocket.subscriber import SocketSubscriber

PATHS = ("/v1/ws", "/v1/streams/{stream_id}/ws", "/v1/streams/{stream_id}/samples")
_ROUTE = re.compile(r"/v1(?:/ws|/streams/(?P<stream>[^/]+)/(?P<end>ws|samples))")
_POLL_S = 0.002


class Roles(NamedTuple):
    """What a socket has become. A sender that names `types` is a subscriber too."""

    sender: SocketSender | None
    subscriber: SocketSubscriber | None
    subscription: AbstractContextManager[None]
    """Messages flow while it is entered."""


def offered_subprotocols(request: Request) -> list[str]:
    """A browser cannot set a header on a WebSocket, so its token comes as one of these."""
    return re.findall(r"[^,\s]+", ",".join(request.headers.get_all("Sec-WebSocket-Protocol")))


def route(
    request: Request,
    socket: SenderSocket,
    peer: Peer,
    context: tuple[StreamManager, Access],
    held: ExitStack,
) -> Generator[float, None, Roles]:
    """Yield the seconds to wait, then return the roles. What they hold is put on `held`."""
    (manager, access), headers = context, request.headers.get_all
    access.check_route(headers)
    if (principal := access.by_token(headers, offered_subprotocols(request))) is None:
        while not peer.is_own_account.done():
            yield _POLL_S
        principal = access.by_account(peer.is_own_account.result())
    path, _, query_text = request.path.partition("?")
    if (found := _ROUTE.fullmatch(unquote(path))) is None:
        raise NotFoundError(f"The WebSockets are {', '.join(PATHS)}.")
    pairs = parse_qsl(query_text)
    query, stream_id, is_sender = dict(pairs), found["stream"], found["end"] == "samples"
    names = " ".join(value for key, value in pairs if key == "types").replace(",", " ").split()
    types, after, is_indexed = wanted_types(names), _cursor(query.get("after")), _is_indexed(query)

    stream = (yield from manager.stream_for_sender(stream_id, principal)) if is_sender else None
    if not principal.is_owner:
        held.enter_context(
            access.people.socket_of(
                principal, lambda: socket.close(CloseCode.POLICY_VIOLATION, "The token has ended.")
            )
        )
    held.enter_context(manager.capacity.sockets.taken())
    sender = None
    if stream:
        sender = SocketSender(socket, stream, principal)
        held.enter_context(sender.connected(is_indexed, query.get("resume")))
    if sender and not names:
        return Roles(sender, None, nullcontext())
    subscriber = SocketSubscriber(socket, types, principal)
    interrupt = partial(
        socket.close, CloseCode.SERVICE_RESTART, "A replica was lost. Connect again."
    )
    subscription = yield from manager.subscription(subscriber, stream_id, after, interrupt, held)
    if not principal.is_owner:
        access.people.check(principal)  # the token may have ended while the handshake waited
    return Roles(sender, subscriber, subscription)


def _cursor(text: str | None) -> int | None:
    if text is not None and not re.fullmatch(r"[0-9]{1,18}", text):
        raise InvalidInputError(f"Expected a message's `cursor` in `after`, but got {text!r:.40}.")
    return None if text is None else int(text)


def _is_indexed(query: dict[str, str]) -> bool:
    """A header that is taken for samples would shift every channel, so a typo is refused."""
    value = query.get("indexed", "false").lower()
    if value not in ("true", "1", "false", "0"):
        raise InvalidInputError(f"Expected indexed=true or false, but got {value!r:.40}.")
    return value in ("true", "1")
