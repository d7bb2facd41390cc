"""Has a request about one stream answered by the replica that runs it."""

import re
from functools import partial

import msgspec
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from baseline_rt.api import STREAM_ID_PATTERN, ErrorReply
from baseline_rt.errors import BaselineError, ConflictError, NotFoundError
from baseline_rt.service.cluster.channel import Channel
from baseline_rt.service.cluster.placement import Placement
from baseline_rt.service.cluster.wire import HttpReply, HttpRequest
from baseline_rt.service.http.middleware import refuse

_OF_A_STREAM = re.compile(rf"/v1/streams/({STREAM_ID_PATTERN.strip('^$')})(/.*[^/])?", re.DOTALL)
_OF_A_STREAM_THAT_LEFT = {404: NotFoundError, 409: ConflictError}


class Forwarding:
    """Middleware between the checks of a request and its route."""

    def __init__(self, app: ASGIApp, placement: Placement, channel: Channel) -> None:
        self._app, self._placement, self._channel = app, placement, channel
        channel.handle(HttpRequest, self._answer)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if (found := _OF_A_STREAM.fullmatch(scope["path"])) is None:
            await self._app(scope, receive, send)
            return
        incoming = Request(scope, receive)
        target = scope["method"], scope["path"], scope["query_string"]
        request = HttpRequest(found[1], incoming.state.principal, *target, await incoming.body())
        ask, placement = partial(self._ask, request), self._placement
        try:
            if request.method == "GET" and not found[2]:  # as a browser does before each socket
                reply = await placement.at_saved(request.stream, request.principal, ask)
            else:
                reply = await placement.at_holder(request.stream, ask, request.method != "POST")
        except BaselineError as error:
            await refuse(error)(scope, receive, send)
        else:
            start = {"status": reply.status, "headers": reply.headers}
            await send({"type": "http.response.start", **start})
            await send({"type": "http.response.body", "body": reply.body})

    async def _ask(self, request: HttpRequest, replica: str) -> HttpReply:
        reply = await self._channel.ask(replica, request, HttpReply)
        if refusal := _OF_A_STREAM_THAT_LEFT.get(reply.status):
            raise refusal(msgspec.json.decode(reply.body, type=ErrorReply).detail)
        return reply

    async def _answer(self, _: str, request: HttpRequest) -> HttpReply:
        await self._placement.locate(request.stream)  # it may still be arriving
        reply = HttpReply()

        async def receive() -> Message:
            return {"type": "http.request", "body": request.body}

        async def send(message: Message) -> None:
            if message["type"] == "http.response.start":
                reply.status, reply.headers = message["status"], message["headers"]
            else:
                reply.body += message.get("body", b"")

        scope = {
            "type": "http",
            "method": request.method,
            "path": request.path,
            "query_string": request.query,
            "headers": [(b"content-type", b"application/json")],
            "state": {"principal": request.principal},
        }
        await self._app(scope, receive, send)
        return reply
