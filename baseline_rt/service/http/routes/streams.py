"""The routes under /streams."""

import secrets
import time

from fastapi import APIRouter, Response

from baseline_rt.api import (
    BaselineCloud,
    CalibrationRequest,
    MarkerRequest,
    StreamChange,
    StreamInfo,
    StreamRequest,
)
from baseline_rt.engine.engine import Engine
from baseline_rt.errors import InvalidInputError, NotFoundError
from baseline_rt.messages import Calibration, Marker
from baseline_rt.service.http.dependencies import ManagerDep, NewStreamId, PrincipalDep, StreamDep
from baseline_rt.service.http.responses import Reply, described
from baseline_rt.service.limits import MAX_MARKER_SKEW_S
from baseline_rt.service.streams.info import describe, describe_all
from baseline_rt.service.streams.stream import Stream
from baseline_rt.sources.simulator.faults import Fault

router = APIRouter(prefix="/streams", tags=["streams"])


@router.get("", responses={200: described(list[StreamInfo])})
async def list_streams(manager: ManagerDep, principal: PrincipalDep) -> Reply:
    """Every stream's state."""
    return Reply(await describe_all(manager.visible(principal), manager.repository.folder))


@router.post("", status_code=201, responses={201: described(StreamInfo)})
async def open_stream(
    request: StreamRequest, manager: ManagerDep, principal: PrincipalDep
) -> Reply:
    """Open a stream under a new id. A headset that another stream is using gives 409."""
    return await put_stream(secrets.token_hex(6), request, manager, principal)


@router.put(
    "/{stream_id}",
    responses={200: described(StreamInfo, "It was running."), 201: described(StreamInfo)},
)
async def put_stream(
    stream_id: NewStreamId, request: StreamRequest, manager: ManagerDep, principal: PrincipalDep
) -> Reply:
    """Open a stream under this id. Repeating the request changes nothing."""
    stream, is_new = await manager.open(stream_id, request)
    await stream.settle()
    if is_new and stream.failure:
        await manager.stop(stream_id, principal)
        raise stream.failure
    return Reply(
        describe(stream, manager.repository.folder),
        201 if is_new else 200,
        {"Location": f"/v1/streams/{stream_id}"},
    )


@router.get("/{stream_id}", responses={200: described(StreamInfo)})
async def get_stream(stream: StreamDep, manager: ManagerDep) -> Reply:
    """A stream's state."""
    return Reply(describe(stream, manager.repository.folder))


@router.patch("/{stream_id}", responses={200: described(StreamInfo)})
async def change_stream(change: StreamChange, stream: StreamDep, manager: ManagerDep) -> Reply:
    """Change the person, the baseline or the alignment, or freeze adaptation."""
    await _ready_for_change(stream)
    await manager.change(stream, change)
    return Reply(describe(stream, manager.repository.folder))


@router.delete("/{stream_id}", status_code=204)
async def stop_stream(stream_id: str, manager: ManagerDep, principal: PrincipalDep) -> None:
    """Stop a stream and release its headset."""
    await manager.stop(stream_id, principal)


@router.post("/{stream_id}/calibration", responses={200: described(Calibration)})
async def start_calibration(stream: StreamDep, request: CalibrationRequest | None = None) -> Reply:
    """Learn a baseline from the signal that follows."""
    await _ready_for_change(stream)
    await stream.session.calibrate(request or CalibrationRequest())
    return Reply(stream.announcer.calibration)


@router.get("/{stream_id}/calibration", responses={200: described(Calibration)})
async def get_calibration(stream: StreamDep) -> Reply:
    """The latest calibration's progress or outcome."""
    if stream.announcer.calibration is None:
        raise NotFoundError("No calibration has been started on this stream.")
    return Reply(stream.announcer.calibration)


@router.delete("/{stream_id}/calibration", responses={200: described(Calibration)})
async def cancel_calibration(stream: StreamDep) -> Reply:
    """Cancel the running calibration. The old baseline stays in force."""
    stream.running()
    await stream.session.cancel_calibration()
    return Reply(stream.announcer.calibration)


@router.get("/{stream_id}/baseline", responses={200: described(BaselineCloud)})
async def get_baseline_cloud(stream: StreamDep, manager: ManagerDep) -> Response:
    """The windows of the baseline in force, to draw today's signal against."""
    engine = stream.session.engine
    if engine is None or engine.baseline is None:
        raise NotFoundError("This stream has no baseline yet. Calibrate it.")
    cloud = await manager.clouds.json(engine.baseline, engine.settings)
    return Response(cloud, media_type=Reply.media_type)


@router.post("/{stream_id}/markers", responses={200: described(Marker)})
async def add_marker(request: MarkerRequest, stream: StreamDep) -> Reply:
    """Put an event on the signal's clock, for clients and the recording."""
    if request.timestamp is not None and abs(request.timestamp - time.time()) > MAX_MARKER_SKEW_S:
        raise InvalidInputError(
            f"Expected a timestamp in Unix seconds, within {MAX_MARKER_SKEW_S:g} s of "
            f"{time.time():.0f}, but got {request.timestamp:.0f}. Check its unit and its clock."
        )
    engine = await _ready_for_change(stream)
    stream.session.take(messages := engine.mark(request.label, request.timestamp))
    return Reply(messages[0])


@router.post("/{stream_id}/faults", responses={200: described(StreamInfo)})
async def switch_fault(fault: Fault, stream: StreamDep, manager: ManagerDep) -> Reply:
    """Switch one of the simulator's faults on or off."""
    stream.count_change()
    stream.link.simulator.apply(fault)
    return Reply(describe(stream, manager.repository.folder))


@router.delete("/{stream_id}/faults", responses={200: described(StreamInfo)})
async def clear_faults(stream: StreamDep, manager: ManagerDep) -> Reply:
    """Switch off all of the simulator's faults."""
    stream.link.simulator.stop()
    return Reply(describe(stream, manager.repository.folder))


async def _ready_for_change(stream: Stream) -> Engine:
    stream.count_change()
    await stream.settle()
    return stream.running()
