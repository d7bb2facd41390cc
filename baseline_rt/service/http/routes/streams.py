"""The routes under /streams."""

import asyncio
import secrets
import time

from fastapi import APIRouter

from baseline_rt.api import (
    BaselineCloud,
    CalibrationRequest,
    MarkerRequest,
    StreamChange,
    StreamInfo,
    StreamRequest,
)
from baseline_rt.errors import InvalidInputError, NotFoundError
from baseline_rt.messages import Calibration, Marker
from baseline_rt.service.http.dependencies import ManagerDep, NewStreamId, StreamDep
from baseline_rt.service.http.responses import Reply, described
from baseline_rt.service.limits import MAX_MARKER_SKEW_S
from baseline_rt.service.streams import selection
from baseline_rt.service.streams.changes import apply_change
from baseline_rt.service.streams.info import describe, describe_all
from baseline_rt.service.streams.session import Session
from baseline_rt.service.streams.stream import Stream
from baseline_rt.sources.simulator.faults import Fault

router = APIRouter(prefix="/streams", tags=["streams"])

FIND_SOURCE_S = 2.0
"""How long a request waits for a source that must be found before its channels are known."""


@router.get("", responses={200: described(list[StreamInfo])})
async def list_streams(service: ManagerDep) -> Reply:
    """Every stream's state."""
    return Reply(await describe_all(service.streams.values()))


@router.post("", status_code=201, responses={201: described(StreamInfo)})
async def open_stream(request: StreamRequest, service: ManagerDep) -> Reply:
    """Open a stream under a new id. A headset that another stream is using gives 409."""
    return await put_stream(secrets.token_hex(6), request, service)


@router.put(
    "/{stream_id}",
    responses={200: described(StreamInfo, "It was running."), 201: described(StreamInfo)},
)
async def put_stream(stream_id: NewStreamId, request: StreamRequest, service: ManagerDep) -> Reply:
    """Open a stream under this id. Repeating the request changes nothing."""
    stream, is_new = await service.open(stream_id, request)
    await stream.settle(FIND_SOURCE_S)
    if is_new and stream.failure:
        await service.stop(stream_id)
        raise stream.failure
    return Reply(describe(stream), 201 if is_new else 200, {"Location": f"/v1/streams/{stream_id}"})


@router.get("/{stream_id}", responses={200: described(StreamInfo)})
async def get_stream(stream: StreamDep) -> Reply:
    """A stream's state."""
    return Reply(describe(stream))


@router.patch("/{stream_id}", responses={200: described(StreamInfo)})
async def change_stream(change: StreamChange, stream: StreamDep, service: ManagerDep) -> Reply:
    """Change the person, the baseline or the alignment, or freeze adaptation."""
    await _ready_for_change(stream)
    await apply_change(stream, change, service.disk)
    return Reply(describe(stream))


@router.delete("/{stream_id}", status_code=204)
async def stop_stream(stream_id: str, service: ManagerDep) -> None:
    """Stop a stream and release its headset."""
    await service.stop(stream_id)


@router.post("/{stream_id}/calibration", responses={200: described(Calibration)})
async def start_calibration(stream: StreamDep, request: CalibrationRequest | None = None) -> Reply:
    """Learn a baseline from the signal that follows."""
    session = await _ready_for_change(stream)
    await session.calibrate(request or CalibrationRequest())
    return Reply(session.relay.calibration)


@router.get("/{stream_id}/calibration", responses={200: described(Calibration)})
async def get_calibration(stream: StreamDep) -> Reply:
    """The latest calibration's progress or outcome."""
    if stream.session is None or stream.session.relay.calibration is None:
        raise NotFoundError("No calibration has been started on this stream.")
    return Reply(stream.session.relay.calibration)


@router.delete("/{stream_id}/calibration", responses={200: described(Calibration)})
async def cancel_calibration(stream: StreamDep) -> Reply:
    """Cancel the running calibration. The old baseline stays in force."""
    session = stream.running()
    session.relay.pass_on(session.engine.cancel_calibration())
    return Reply(session.relay.calibration)


@router.get("/{stream_id}/baseline", responses={200: described(BaselineCloud)})
async def get_baseline_cloud(stream: StreamDep) -> Reply:
    """The windows of the baseline in force, to draw today's signal against."""
    engine = stream.session.engine if stream.session else None
    if engine is None or engine.baseline is None:
        raise NotFoundError("This stream has no baseline yet. Calibrate it.")
    return Reply(await asyncio.to_thread(selection.cloud, engine.baseline, engine.settings))


@router.post("/{stream_id}/markers", responses={200: described(Marker)})
async def add_marker(request: MarkerRequest, stream: StreamDep) -> Reply:
    """Put an event on the signal's clock, for clients and the recording."""
    if request.timestamp is not None and abs(request.timestamp - time.time()) > MAX_MARKER_SKEW_S:
        raise InvalidInputError(
            f"Expected a timestamp in Unix seconds, within {MAX_MARKER_SKEW_S:g} s of "
            f"{time.time():.0f}, but got {request.timestamp:.0f}. Check its unit and its clock."
        )
    session = await _ready_for_change(stream)
    messages = session.engine.mark(request.label, request.timestamp)
    session.relay.pass_on(messages)
    return Reply(messages[0])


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


async def _ready_for_change(stream: Stream) -> Session:
    stream.count_change()
    await stream.settle(FIND_SOURCE_S)
    return stream.running()
