"""How a route reaches the running service, and who may call it."""

from typing import Annotated, TypeAlias, TypeVar
from urllib.parse import unquote

from fastapi import Depends, Path, Request
from fastapi.routing import APIRoute
from starlette.routing import Match
from starlette.types import Scope

from baseline_rt.api import STREAM_ID_PATTERN
from baseline_rt.errors import InvalidInputError
from baseline_rt.service.auth.access import Access
from baseline_rt.service.auth.policy import check_person
from baseline_rt.service.auth.principal import Principal
from baseline_rt.service.errors import ForbiddenError
from baseline_rt.service.streams.manager import StreamManager
from baseline_rt.service.streams.stream import Stream
from baseline_rt.service.streams.tasks import PeriodicTasks
from baseline_rt.store.people import clean_name

# These are coroutines because FastAPI would run a plain function on a thread.


async def _manager(request: Request) -> StreamManager:
    manager: StreamManager = request.app.state.manager
    return manager


async def _tasks(request: Request) -> PeriodicTasks:
    tasks: PeriodicTasks = request.app.state.tasks
    return tasks


async def _access(request: Request) -> Access:
    access: Access = request.app.state.access
    return access


async def _principal(request: Request) -> Principal:
    principal: Principal = request.state.principal
    return principal


ManagerDep: TypeAlias = Annotated[StreamManager, Depends(_manager)]
TasksDep: TypeAlias = Annotated[PeriodicTasks, Depends(_tasks)]
AccessDep: TypeAlias = Annotated[Access, Depends(_access)]
PrincipalDep: TypeAlias = Annotated[Principal, Depends(_principal)]
NewStreamId: TypeAlias = Annotated[str, Path(pattern=STREAM_ID_PATTERN)]


async def _stream(stream_id: str, manager: ManagerDep, principal: PrincipalDep) -> Stream:
    return manager.stream(stream_id, principal)


StreamDep: TypeAlias = Annotated[Stream, Depends(_stream)]


class PersonRoute(APIRoute):
    """Splits the path before decoding it, so that a name may hold a slash, sent as `%2F`."""

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        return super().matches({**scope, "path": scope["raw_path"].decode("latin-1")})


async def _person(name: str, principal: PrincipalDep) -> str:
    try:
        person = clean_name(unquote(name, errors="strict"))
    except UnicodeDecodeError:
        raise InvalidInputError("A person's name in a path is percent-encoded UTF-8.") from None
    check_person(person, principal)
    return person


PersonDep: TypeAlias = Annotated[str, Depends(_person)]

Endpoint = TypeVar("Endpoint")
_for_people: set[object] = set()


def for_people(endpoint: Endpoint) -> Endpoint:
    """Let a person's token call this route, which must then show them nothing of anyone else."""
    _for_people.add(endpoint)
    return endpoint


async def authorise(request: Request, principal: PrincipalDep) -> None:
    """Keep every route for the owner, unless it is marked `for_people`."""
    if not principal.is_owner and request.scope["endpoint"] not in _for_people:
        raise ForbiddenError("Only the service's own token may do this.")
