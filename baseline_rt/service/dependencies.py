"""How a route reaches the running service."""

from typing import Annotated, TypeAlias

from fastapi import Depends, Path, Request

from baseline_rt.service.schemas import STREAM_ID_PATTERN
from baseline_rt.service.service import Service
from baseline_rt.service.stream import Stream
from baseline_rt.service.upkeep import Upkeep

# These are coroutines because FastAPI would run a plain function on a thread.


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def _upkeep(request: Request) -> Upkeep:
    upkeep: Upkeep = request.app.state.upkeep
    return upkeep


ServiceDep: TypeAlias = Annotated[Service, Depends(_service)]
UpkeepDep: TypeAlias = Annotated[Upkeep, Depends(_upkeep)]
NewStreamId: TypeAlias = Annotated[str, Path(pattern=STREAM_ID_PATTERN)]


async def _stream(stream_id: str, service: ServiceDep) -> Stream:
    return service.stream(stream_id)


StreamDep: TypeAlias = Annotated[Stream, Depends(_stream)]
