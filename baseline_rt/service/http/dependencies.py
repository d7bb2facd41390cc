"""How a route reaches the running service."""

from typing import Annotated, TypeAlias

from fastapi import Depends, Path, Request

from baseline_rt.api import STREAM_ID_PATTERN
from baseline_rt.service.streams.manager import StreamManager
from baseline_rt.service.streams.stream import Stream
from baseline_rt.service.streams.tasks import BackgroundTasks

# These are coroutines because FastAPI would run a plain function on a thread.


async def _service(request: Request) -> StreamManager:
    service: StreamManager = request.app.state.service
    return service


async def _tasks(request: Request) -> BackgroundTasks:
    tasks: BackgroundTasks = request.app.state.tasks
    return tasks


ManagerDep: TypeAlias = Annotated[StreamManager, Depends(_service)]
TasksDep: TypeAlias = Annotated[BackgroundTasks, Depends(_tasks)]
NewStreamId: TypeAlias = Annotated[str, Path(pattern=STREAM_ID_PATTERN)]


async def _stream(stream_id: str, service: ManagerDep) -> Stream:
    return service.stream(stream_id)


StreamDep: TypeAlias = Annotated[Stream, Depends(_stream)]
