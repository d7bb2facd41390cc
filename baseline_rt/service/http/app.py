"""The HTTP application: the routes, the dashboard's files, and the guards around them."""

import mimetypes
from http import HTTPStatus
from pathlib import Path
from typing import Any

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.routing import Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from baseline_rt.api import ErrorReply
from baseline_rt.errors import BaselineError, InvalidInputError
from baseline_rt.service.auth.access import Access
from baseline_rt.service.http.dependencies import authorise
from baseline_rt.service.http.middleware import Cors, RequestChecks, refuse
from baseline_rt.service.http.responses import COMPONENTS, Reply, described
from baseline_rt.service.http.routes import people, status, streams, tokens
from baseline_rt.service.streams.manager import StreamManager
from baseline_rt.service.streams.tasks import PeriodicTasks

_DASHBOARD, _JAVASCRIPT = (Path(__file__).parents[1] / name for name in ("dashboard", "javascript"))
_MAX_FAULTS_SHOWN = 5
_DESCRIPTION = """Wearable EEG features aligned to a personal baseline.

Messages flow over WebSockets, which OpenAPI cannot describe: `/v1/streams/{id}/ws` for one stream,
`/v1/ws` for all, and `/v1/streams/{id}/samples` to push samples. `/v1/schema` describes them."""


class _Api(FastAPI):
    def openapi(self) -> dict[str, Any]:
        document = super().openapi()
        components = document["components"]
        components["schemas"] = COMPONENTS | components["schemas"]
        components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{}, {"token": []}]
        return document


def create_app(manager: StreamManager, tasks: PeriodicTasks, access: Access) -> ASGIApp:
    """Everything but the WebSockets, which `websocket.connection` serves."""
    refused = described(ErrorReply, "Refused; `detail` names the cause.")
    app = _Api(
        title="baseline-rt",
        version=status.VERSION,
        description=_DESCRIPTION,
        responses={"4XX": refused, 503: refused},
        docs_url=None,  # FastAPI's own pages load scripts from another host
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        exception_handlers={
            BaselineError: _on_error,
            RequestValidationError: _on_invalid_request,
            HTTPException: _on_http_error,
        },
    )
    app.state.manager, app.state.tasks, app.state.access = manager, tasks, access
    for router in (status.router, streams.router, people.router, tokens.router):
        app.include_router(router, prefix="/v1", dependencies=[Depends(authorise)])
    app.include_router(status.unversioned_router)
    _add_dashboard(app)
    return Cors(RequestChecks(manager.wrap_routes(app), access), access)


def _add_dashboard(app: FastAPI) -> None:
    """One route a file. A mount at / would turn the API's 405 replies into 404."""
    # Windows takes types from its registry, where they are often wrong.
    mimetypes.add_type("text/javascript", ".js")
    mimetypes.add_type("text/css", ".css")
    mimetypes.add_type("image/svg+xml", ".svg")
    mimetypes.add_type("text/plain", ".ts")
    files = StaticFiles(directory=_DASHBOARD, html=True, check_dir=False)
    paths = [path.relative_to(_DASHBOARD).as_posix() for path in _DASHBOARD.rglob("*.*")]
    app.router.routes.extend(Route(f"/{path}", files, methods=["GET"]) for path in ["", *paths])
    client = StaticFiles(directory=_JAVASCRIPT)
    app.router.routes.extend(
        Route(f"/client.{end}", client, methods=["GET"]) for end in ("js", "d.ts")
    )


async def _on_error(_: Request, error: BaselineError) -> Response:
    return refuse(error)


async def _on_invalid_request(_: Request, error: RequestValidationError) -> Response:
    faults = "; ".join(map(_describe, error.errors()[:_MAX_FAULTS_SHOWN]))
    return refuse(InvalidInputError(f"Invalid request: {faults}."))


def _describe(fault: dict[str, Any]) -> str:
    place = ".".join(map(str, fault["loc"][1:] or fault["loc"]))
    rule = fault["msg"].removeprefix("Value error, ")
    if fault["type"] == "extra_forbidden":
        return f"{place:.100}: unknown key; /openapi.json lists the keys"
    is_whole = isinstance(fault["input"], dict) or fault["type"] == "missing"
    return f"{place:.100}: {rule}" + ("" if is_whole else f" (got {fault['input']!r:.60})")


async def _on_http_error(request: Request, error: HTTPException) -> Response:
    code = HTTPStatus(error.status_code)
    detail = f"{error.detail}: {request.method} {request.scope['path']!r:.100}."
    reply = ErrorReply(code.name.lower(), f"{detail} /openapi.json lists the routes.")
    return Reply(reply, code, error.headers)
