"""The routes under /people."""

import asyncio
import math
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import IO, Annotated, Any, TypeAlias
from urllib.parse import quote, unquote

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import StreamingResponse
from fastapi.routing import APIRoute
from starlette.requests import ClientDisconnect
from starlette.routing import Match
from starlette.types import Scope, Send

from baseline_rt.engine.baseline import codec
from baseline_rt.engine.baseline.model import Baseline
from baseline_rt.errors import InvalidInputError, NotFoundError
from baseline_rt.profiles import GENERIC_DEVICES, find_profile
from baseline_rt.service.errors import TooLargeError
from baseline_rt.service.http.dependencies import ManagerDep
from baseline_rt.service.http.responses import Reply, described
from baseline_rt.service.limits import BODY_TIMEOUT_S
from baseline_rt.store.archive import MAX_ARCHIVE_BYTES, Archive, Imported, export_person
from baseline_rt.store.database import plain_faults
from baseline_rt.store.history import History, history, list_baselines
from baseline_rt.store.people import Person
from baseline_rt.store.records import BaselineInfo, PersonInfo
from baseline_rt.store.store import Store
from baseline_rt.store.writes import SaveBaseline

_ZIP = "application/zip"
_FILE = {"schema": {"type": "string", "format": "binary"}}
_UPLOAD = {"requestBody": {"content": {"application/octet-stream": _FILE}}}


class _SlashKeepingRoute(APIRoute):
    """Splits the path before decoding it, so that a name may hold a slash, sent as `%2F`."""

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        return super().matches({**scope, "path": scope["raw_path"].decode("latin-1")})


class _Download(StreamingResponse):
    """Breaks off if what it is sending is deleted, so that no client takes it for whole."""

    async def stream_response(self, send: Send) -> None:
        with suppress(NotFoundError, FileNotFoundError):
            await super().stream_response(send)


async def _person(name: str, service: ManagerDep) -> Person:
    return service.store.person(unquote(name, errors="surrogateescape"))


PersonDep: TypeAlias = Annotated[Person, Depends(_person)]

router = APIRouter(prefix="/people", tags=["people"], route_class=_SlashKeepingRoute)


@router.get("", responses={200: described(list[PersonInfo])})
async def list_people(service: ManagerDep) -> Reply:
    """Everyone of whom something is stored."""
    return Reply(await service.in_store(service.store.people))


@router.delete("/{name}", status_code=204)
async def erase_person(person: PersonDep, service: ManagerDep) -> None:
    """Remove every byte of a person. Their running streams go on with no person and no baseline."""
    await service.flush_history(person.name)  # someone whose first stream has just begun is known
    await service.erase_person(person.name)


@router.get("/{name}/history", responses={200: described(History)})
async def get_history(
    person: PersonDep,
    service: ManagerDep,
    since: Annotated[float | None, Query(allow_inf_nan=False, description="Unix time.")] = None,
) -> Reply:
    """Baselines over time, the distances between them, and each stream's summary."""
    await service.flush_history(person.name)
    start = -math.inf if since is None else since
    return Reply(await service.in_store(history, service.store, person, start))


@router.get("/{name}/baselines", responses={200: described(list[BaselineInfo])})
async def get_baselines(person: PersonDep, service: ManagerDep) -> Reply:
    """A person's baselines, in the order in which they were stored."""
    return Reply(await service.in_store(list_baselines, service.store, person))


@router.post(
    "/{name}/baselines/import",
    status_code=201,
    responses={201: described(BaselineInfo)},
    openapi_extra=_UPLOAD,
)
async def import_baseline(
    person: PersonDep,
    request: Request,
    service: ManagerDep,
    device: Annotated[str, Query(max_length=64, description="The headset that it was learned on.")],
) -> Reply:
    """Store a baseline's file as the person's latest. Running streams keep theirs."""
    store = service.store
    profile = device if device in (*GENERIC_DEVICES, "replay") else find_profile(device).id

    def save(file: IO[bytes]) -> BaselineInfo:
        write = SaveBaseline(person, profile, Baseline.from_bytes(file.read()))
        store.write([write])
        return write.info()

    async with _upload(request, store, codec.MAX_BYTES) as file:
        return Reply(await service.in_store(save, file), 201)


@router.get("/{name}/baselines/{baseline_id}", responses={200: described(dict[str, Any])})
async def get_baseline(person: PersonDep, baseline_id: str, service: ManagerDep) -> Response:
    """A baseline as the file that `Baseline.load` and `analyze --baseline` read."""
    data = await service.in_store(service.store.baseline_file, baseline_id, person)
    return Response(data, headers=_saved_as(f"{baseline_id}.json"), media_type="application/json")


@router.delete("/{name}/baselines/{baseline_id}", status_code=204)
async def delete_baseline(person: PersonDep, baseline_id: str, service: ManagerDep) -> None:
    """Delete one baseline. Streams that use it take the next in line, and announce it."""
    await service.in_store(service.store.delete_baseline, person, baseline_id)
    await service.release_baseline(baseline_id)


@router.get("/{name}/export", response_class=Response, responses={200: {"content": {_ZIP: _FILE}}})
async def export(person: PersonDep, service: ManagerDep) -> Response:
    """A zip file of a person's baselines, history and recordings."""
    await service.flush_history(person.name)
    chunks = await asyncio.to_thread(export_person, service.store, person)
    return _Download(chunks, headers=_saved_as("baseline-rt-export.zip"), media_type=_ZIP)


@router.post(
    "/{name}/import",
    responses={200: described(Imported)},
    openapi_extra=_UPLOAD,
)
async def import_export(person: PersonDep, request: Request, service: ManagerDep) -> Reply:
    """Add an export's contents under this name. Nothing that is stored already changes."""
    store = service.store
    async with _upload(request, store, MAX_ARCHIVE_BYTES) as file:
        # Not on the store's thread: copying recordings must not hold up a calibration's save.
        return Reply(await asyncio.to_thread(lambda: Archive(file).import_into(store, person)))


def _saved_as(file_name: str) -> dict[str, str]:
    return {"Content-Disposition": f'attachment; filename="{quote(file_name)}"'}


@asynccontextmanager
async def _upload(request: Request, store: Store, max_bytes: int) -> AsyncIterator[IO[bytes]]:
    """The body as a nameless file in the data folder, which even a kill does not leave behind."""
    with (
        plain_faults(store.folder.store_file),
        tempfile.TemporaryFile(dir=store.folder.path) as file,
    ):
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
