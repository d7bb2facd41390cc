"""The routes under /streams."""

import secrets
from typing import Annotated

from fastapi import APIRouter, Query, Response

from baseline_rt.api import (
    BaselineCloud,
    CalibrationRequest,
    MarkerRequest,
    StreamChange,
    StreamInfo,
    StreamRequest,
)
from baseline_rt.engine.engine import Engine
from baseline_rt.errors import NotFoundError
from baseline_rt.messages import Calibration, LoggedEvent, Marker
from baseline_rt.service.auth.policy import check_baseline
from baseline_rt.service.auth.principal import Principal
from baseline_rt.service.http.dependencies import (
    ManagerDep,
    NewStreamId,
    PrincipalDep,
    StreamDep,
    for_people,
)
from baseline_rt.service.http.paging import PageDep
from baseline_rt.service.http.responses import Reply, described
from baseline_rt.service.streams.info import describe
from baseline_rt.service.streams.markers import await_origin, place_marker
from baseline_rt.service.streams.stream import Stream
from baseline_rt.sources.simulator.faults import Fault

router = APIRouter(prefix="/streams", tags=["streams"])


@router.get("", responses={200: described(list[StreamInfo])})
@for_people
async def list_streams(manager: ManagerDep, principal: PrincipalDep, page: PageDep) -> Reply:
    """Every stream's state, in the order in which they were opened."""
    return page.reply(await manager.describe(principal, page.of))


@router.post("", status_code=201, responses={201: described(StreamInfo)})
@for_people
async def open_stream(
    request: StreamRequest, manager: ManagerDep, principal: PrincipalDep
) -> Reply:
    """Open a stream under a new id. A headset that another stream is using gives 409."""
    return await put_stream(secrets.token_hex(6), request, manager, principal)


@router.put(
    "/{stream_id}",
    responses={200: described(StreamInfo, "It was running."), 201: described(StreamInfo)},
)
@for_people
async def put_stream(
    stream_id: NewStreamId, request: StreamRequest, manager: ManagerDep, principal: PrincipalDep
) -> Reply:
    """Open a stream under this id. Repeating the request changes nothing."""
    stream, is_new = await manager.open(stream_id, request, principal)
    await stream.settle()
    _still_visible(stream, principal)
    if is_new and stream.failure:
        await manager.stop(stream_id, principal)
        raise stream.failure
    return Reply(
        describe(stream),
        201 if is_new else 200,
        {"Location": f"/v1/streams/{stream_id}"},
    )


@router.get("/{stream_id}", responses={200: described(StreamInfo)})
@for_people
async def get_stream(stream: StreamDep) -> Reply:
    """A stream's state."""
    return Reply(describe(stream))


@router.patch("/{stream_id}", responses={200: described(StreamInfo)})
@for_people
async def change_stream(
    change: StreamChange, stream: StreamDep, manager: ManagerDep, principal: PrincipalDep
) -> Reply:
    """Change the person, the baseline or the alignment, or freeze adaptation."""
    await _ready_for_change(stream)
    await manager.change(stream, change, principal)
    return Reply(describe(stream))


@router.delete("/{stream_id}", status_code=204)
@for_people
async def stop_stream(stream_id: str, manager: ManagerDep, principal: PrincipalDep) -> None:
    """Stop a stream and release its headset."""
    await manager.stop(stream_id, principal)


@router.post("/{stream_id}/calibration", responses={200: described(Calibration)})
@for_people
async def start_calibration(
    stream: StreamDep, principal: PrincipalDep, request: CalibrationRequest | None = None
) -> Reply:
    """Learn a baseline from the signal that follows."""
    await _ready_for_change(stream)
    await stream.session.calibrate(request or CalibrationRequest(), principal)
    return Reply(stream.announcer.calibration)


@router.get("/{stream_id}/calibration", responses={200: described(Calibration)})
@for_people
async def get_calibration(stream: StreamDep) -> Reply:
    """The latest calibration's progress or outcome."""
    if stream.announcer.calibration is None:
        raise NotFoundError("No calibration has been started on this stream.")
    return Reply(stream.announcer.calibration)


@router.delete("/{stream_id}/calibration", responses={200: described(Calibration)})
@for_people
async def cancel_calibration(stream: StreamDep, principal: PrincipalDep) -> Reply:
    """Cancel the running calibration. The old baseline stays in force."""
    stream.running()
    await stream.session.cancel_calibration(principal)
    return Reply(stream.announcer.calibration)


@router.get("/{stream_id}/baseline", responses={200: described(BaselineCloud)})
@for_people
async def get_baseline_cloud(
    stream: StreamDep, manager: ManagerDep, principal: PrincipalDep
) -> Response:
    """The windows of the baseline in force, to draw today's signal against."""
    engine = stream.session.engine
    if engine is None or engine.baseline is None:
        raise NotFoundError("This stream has no baseline yet. Calibrate it.")
    baseline, settings = engine.baseline, engine.settings
    await check_baseline(baseline.id, principal, manager.repository)  # it may be borrowed
    cloud = await manager.clouds.json(baseline, settings)
    return Response(cloud, media_type=Reply.media_type)


@router.post("/{stream_id}/markers", responses={200: described(Marker)})
@for_people
async def add_marker(request: MarkerRequest, stream: StreamDep, principal: PrincipalDep) -> Reply:
    """Put an event on the signal's clock, for clients and the recording."""
    await _ready_for_change(stream)
    if request.sample is not None or request.timestamp is not None:
        await await_origin(stream, request)
    return Reply(place_marker(_still_visible(stream, principal), request))


@router.get("/{stream_id}/events", responses={200: described(list[LoggedEvent])})
@for_people
async def list_events(
    stream: StreamDep,
    after: Annotated[int, Query(ge=0, description="The `cursor` of the last one seen.")] = 0,
    limit: Annotated[int | None, Query(ge=1, description="Left out, all that are kept.")] = None,
) -> Reply:
    """This wearer's alerts, shifts, calibration outcomes and markers, in order."""
    return Reply(stream.topic.events_after(after)[:limit])


@router.post("/{stream_id}/faults", responses={200: described(StreamInfo)})
async def switch_fault(fault: Fault, stream: StreamDep) -> Reply:
    """Switch one of the simulator's faults on or off."""
    stream.count_change()
    stream.link.simulator.apply(fault)
    return Reply(describe(stream))


@router.delete("/{stream_id}/faults", responses={200: described(StreamInfo)})
async def clear_faults(stream: StreamDep) -> Reply:
    """Switch off all of the simulator's faults."""
    stream.link.simulator.stop()
    return Reply(describe(stream))


async def _ready_for_change(stream: Stream) -> Engine:
    stream.count_change()
    await stream.settle()
    return stream.running()


def _still_visible(stream: Stream, principal: Principal) -> Stream:
    """The stream may have been given to someone else while the request waited."""
    stream.session.check_wearer(principal)
    return stream
