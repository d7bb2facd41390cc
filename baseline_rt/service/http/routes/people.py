"""The routes under /people."""

import asyncio
import math
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import IO, Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse
from msgspec.structs import replace
from starlette.requests import ClientDisconnect
from starlette.types import Send

from baseline_rt.api import Imported
from baseline_rt.engine.baseline import codec
from baseline_rt.errors import InvalidInputError, NotFoundError
from baseline_rt.messages import Drift
from baseline_rt.profiles import GENERIC_DEVICES, find_profile
from baseline_rt.service.errors import TooLargeError
from baseline_rt.service.http.dependencies import (
    ManagerDep,
    PersonDep,
    PersonRoute,
    PrincipalDep,
    for_people,
)
from baseline_rt.service.http.paging import PageDep
from baseline_rt.service.http.responses import Reply, described
from baseline_rt.service.limits import BODY_TIMEOUT_S
from baseline_rt.service.repository import Repository
from baseline_rt.store.archive import MAX_ARCHIVE_BYTES
from baseline_rt.store.history import History
from baseline_rt.store.people import ANONYMOUS
from baseline_rt.store.records import BaselineInfo, PersonInfo

_ZIP = "application/zip"
_FILE = {"schema": {"type": "string", "format": "binary"}}
_UPLOAD = {"requestBody": {"content": {"application/octet-stream": _FILE}}}


class _Download(StreamingResponse):
    """Breaks off if what it is sending is deleted, so that no client takes it for whole."""

    async def stream_response(self, send: Send) -> None:
        with suppress(NotFoundError, FileNotFoundError):
            await super().stream_response(send)


router = APIRouter(prefix="/people", tags=["people"], route_class=PersonRoute)


@router.get("", responses={200: described(list[PersonInfo])})
@for_people
async def list_people(manager: ManagerDep, principal: PrincipalDep, page: PageDep) -> Reply:
    """Everyone of whom something is stored, by name, with when they were last seen."""
    await manager.people.flush_history(principal.person)
    people = [each for each in await manager.repository.people() if principal.may_see(each.name)]
    alerts: dict[str, list[Drift]] = defaultdict(list)
    for stream in await manager.describe(principal):
        alerts[stream.person or ANONYMOUS] += stream.alerts
    return page.reply([replace(each, alerts=alerts[each.name]) for each in page.of(people)])


@router.delete("/{name}", status_code=204)
@for_people
async def erase_person(person: PersonDep, manager: ManagerDep) -> None:
    """Remove every byte of a person. Their running streams go on with no person and no baseline."""
    await manager.people.erase(person)


@router.get("/{name}/history", responses={200: described(History)})
@for_people
async def get_history(
    person: PersonDep,
    manager: ManagerDep,
    since: Annotated[float | None, Query(allow_inf_nan=False, description="Unix time.")] = None,
) -> Reply:
    """Baselines over time, the distances between them, and each stream's summary."""
    await manager.people.flush_history(person)
    start = -math.inf if since is None else since
    return Reply(await manager.repository.history(person, start))


@router.get("/{name}/baselines", responses={200: described(list[BaselineInfo])})
@for_people
async def get_baselines(person: PersonDep, manager: ManagerDep, page: PageDep) -> Reply:
    """A person's baselines, in the order in which they were stored."""
    return page.reply(page.of(await manager.repository.baselines(person)))


@router.post(
    "/{name}/baselines/import",
    status_code=201,
    responses={201: described(BaselineInfo)},
    openapi_extra=_UPLOAD,
)
async def import_baseline(
    person: PersonDep,
    request: Request,
    manager: ManagerDep,
    device: Annotated[str, Query(max_length=64, description="The headset that it was learned on.")],
) -> Reply:
    """Store a baseline's file as the person's latest. Running streams keep theirs."""
    profile = device if device in (*GENERIC_DEVICES, "replay") else find_profile(device).id
    async with _upload(request, manager.repository, codec.MAX_BYTES) as file:
        return Reply(await manager.repository.import_baseline(person, profile, file), 201)


@router.get("/{name}/baselines/{baseline_id}", responses={200: described(dict[str, Any])})
@for_people
async def get_baseline(person: PersonDep, baseline_id: str, manager: ManagerDep) -> Response:
    """A baseline as the file that `Baseline.load` and `analyze --baseline` read."""
    data = await manager.repository.baseline_file(person, baseline_id)
    return Response(data, headers=_saved_as(f"{baseline_id}.json"), media_type="application/json")


@router.delete("/{name}/baselines/{baseline_id}", status_code=204)
@for_people
async def delete_baseline(person: PersonDep, baseline_id: str, manager: ManagerDep) -> None:
    """Delete one baseline. Streams that use it take the next in line, and announce it."""
    await manager.people.delete_baseline(person, baseline_id)


@router.get("/{name}/export", response_class=Response, responses={200: {"content": {_ZIP: _FILE}}})
@for_people
async def export(person: PersonDep, manager: ManagerDep) -> Response:
    """A zip file of a person's baselines, history and recordings."""
    await manager.people.flush_history(person)
    chunks = await manager.repository.export(person)
    return _Download(chunks, headers=_saved_as("baseline-rt-export.zip"), media_type=_ZIP)


@router.post(
    "/{name}/import",
    responses={200: described(Imported)},
    openapi_extra=_UPLOAD,
)
async def import_export(person: PersonDep, request: Request, manager: ManagerDep) -> Reply:
    """Add an export's contents under this name. The person's own baselines stay first."""
    async with _upload(request, manager.repository, MAX_ARCHIVE_BYTES) as file:
        return Reply(await manager.repository.import_archive(person, file))


def _saved_as(file_name: str) -> dict[str, str]:
    return {"Content-Disposition": f'attachment; filename="{quote(file_name)}"'}


@asynccontextmanager
async def _upload(
    request: Request, repository: Repository, max_bytes: int
) -> AsyncIterator[IO[bytes]]:
    """Receive the body into a temporary file."""
    with repository.scratch_file() as file:
        async for chunk in _body(request, max_bytes):
            await asyncio.to_thread(file.write, chunk)
        await asyncio.to_thread(file.seek, 0)
        yield file


async def _body(request: Request, max_bytes: int) -> AsyncIterator[bytes]:
    declared, received = int(request.headers.get("content-length", 0)), 0
    chunks = request.stream()
    try:
        while max(declared, received) <= max_bytes:
            if not (chunk := await asyncio.wait_for(anext(chunks), BODY_TIMEOUT_S)):
                return
            received += len(chunk)
            yield chunk
    except (TimeoutError, ClientDisconnect):
        raise InvalidInputError("The upload stopped before its end. Send it again.") from None
    raise TooLargeError(f"This upload may have at most {max_bytes >> 20:,} MB.")
