"""Middleware: CORS, authentication, body limits and security headers."""

import asyncio

import msgspec
from starlette.datastructures import MutableHeaders
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from baseline_rt.errors import BaselineError, InvalidInputError
from baseline_rt.service.auth.access import Access
from baseline_rt.service.auth.principal import Principal
from baseline_rt.service.errors import TooLargeError, UnauthorizedError, refusal
from baseline_rt.service.limits import BODY_TIMEOUT_S, MAX_BODY_BYTES, MAX_NESTING

_NEEDS_TOKEN = ("/v1", "/metrics")
_SAFETY_HEADERS = {
    "content-security-policy": (
        "default-src 'self'; img-src 'self' data: blob:; object-src 'none'; base-uri 'none'; "
        "form-action 'self'; frame-ancestors 'none'"
    ),
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "no-referrer",
    "x-content-type-options": "nosniff",
    "cache-control": "no-store",
}


def refuse(error: BaselineError) -> Response:
    """The response that tells a client of `error`."""
    status, body = refusal(error)
    challenge = {"WWW-Authenticate": "Bearer"} if isinstance(error, UnauthorizedError) else None
    return Response(body, status, challenge, media_type="application/json")


class Cors(CORSMiddleware):
    """CORS for exactly the pages that `Access` lets ask."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        super().__init__(
            app,
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=["Content-Disposition", "Link"],
        )
        self._access = access

    def is_allowed_origin(self, origin: str) -> bool:
        return self._access.may_ask(origin)


class RequestChecks:
    """Checks the caller and the body, and adds the headers that keep a browser safe."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app = app
        self._access = access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_safely(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_SAFETY_HEADERS)
            await send(message)

        request = Request(scope, receive)
        try:
            self._access.check_route(request.headers.getlist)
            if scope["path"].startswith(_NEEDS_TOKEN):
                request.state.principal = await self._authenticate(request)
            if not _is_upload(scope):
                receive = _replaying(await _read_json(request), receive)
                # `curl -d` calls JSON a form. Forms from foreign pages were refused above.
                MutableHeaders(scope=scope)["content-type"] = "application/json"
        except BaselineError as error:
            await refuse(error)(scope, receive, send_safely)
        except ClientDisconnect:
            pass
        else:
            await self._app(scope, receive, send_safely)

    async def _authenticate(self, request: Request) -> Principal:
        if principal := self._access.by_token(request.headers.getlist):
            return principal
        answer = request.state.peer.is_own_account
        return self._access.by_account(await asyncio.shield(asyncio.wrap_future(answer)))


def _is_upload(scope: Scope) -> bool:
    """Uploads are read by their routes, under limits of their own."""
    path: str = scope["path"]
    return path.startswith("/v1/people/") and path.endswith("/import")


async def _read_json(request: Request) -> bytes:
    body = bytearray()
    try:
        async with asyncio.timeout(BODY_TIMEOUT_S):
            async for chunk in request.stream():
                body += chunk
                if len(body) > MAX_BODY_BYTES:
                    raise TooLargeError(f"A request's body has at most {MAX_BODY_BYTES} bytes.")
    except TimeoutError:
        raise InvalidInputError(f"The body did not arrive within {BODY_TIMEOUT_S:g} s.") from None
    try:
        too_deep = bool(body) and _is_deeper(msgspec.json.decode(body), MAX_NESTING)
    except RecursionError:
        too_deep = True
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InvalidInputError(f"The body must be JSON in UTF-8: {error}.") from None
    if too_deep:
        raise TooLargeError(f"A request's JSON is nested at most {MAX_NESTING} levels deep.")
    return bytes(body)


def _is_deeper(value: object, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    children = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(_is_deeper(child, levels - 1) for child in children)


def _replaying(body: bytes, receive: Receive) -> Receive:
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay
