"""How a route reaches the running service."""

from typing import Annotated, TypeAlias

from fastapi import Depends, Path, Request

from baseline_rt.api import STREAM_ID_PATTERN
from baseline_rt.service.principal import Principal
from baseline_rt.service.streams.manager import StreamManager
from baseline_rt.service.streams.stream import Stream
from baseline_rt.service.streams.tasks import PeriodicTasks

# These are coroutines because FastAPI would run a plain function on a thread.


async def _manager(request: Request) -> StreamManager:
    manager: StreamManager = request.app.state.manager
    return manager


async def _tasks(request: Request) -> PeriodicTasks:
    tasks: PeriodicTasks = request.app.state.tasks
    return tasks


async def _principal(request: Request) -> Principal:
    principal: Principal = request.state.principal
    return principal


ManagerDep: TypeAlias = Annotated[StreamManager, Depends(_manager)]
TasksDep: TypeAlias = Annotated[PeriodicTasks, Depends(_tasks)]
PrincipalDep: TypeAlias = Annotated[Principal, Depends(_principal)]
NewStreamId: TypeAlias = Annotated[str, Path(pattern=STREAM_ID_PATTERN)]


async def _stream(stream_id: str, manager: ManagerDep, principal: PrincipalDep) -> Stream:
    return manager.stream(stream_id, principal)


StreamDep: TypeAlias = Annotated[Stream, Depends(_stream)]
