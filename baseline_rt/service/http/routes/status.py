"""The routes that describe the service itself."""

from collections import Counter
from importlib.metadata import version
from typing import Any

import msgspec
from fastapi import APIRouter, Depends, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from baseline_rt.api import ProtocolInfo, ServiceStatus, StepInfo
from baseline_rt.engine.calibration.protocol import protocols
from baseline_rt.messages import Message, SourceState
from baseline_rt.profiles import profiles
from baseline_rt.service import metrics
from baseline_rt.service.http.dependencies import (
    ManagerDep,
    PrincipalDep,
    TasksDep,
    authorise,
    for_people,
)
from baseline_rt.service.http.responses import Reply, described
from baseline_rt.sources.discovery import Discovery

VERSION = version("baseline-rt")

router = APIRouter(tags=["service"])
unversioned_router = APIRouter(tags=["service"])


@router.get("/status", responses={200: described(ServiceStatus)})
@for_people
async def get_status(manager: ManagerDep, tasks: TasksDep, principal: PrincipalDep) -> Reply:
    """The service's health, and every stream's state."""
    problems = await tasks.problems() if principal.is_owner else []
    status = ServiceStatus(
        status="degraded" if problems else "ok",
        version=VERSION,
        uptime_s=round(tasks.uptime_s, 3),
        max_streams=manager.options.max_streams,
        caller=principal.person,
        problems=problems,
        streams=list(await manager.describe(principal)),
    )
    return Reply(status)


@router.get("/devices")
@for_people
async def list_devices(
    manager: ManagerDep, principal: PrincipalDep, scan: bool = True
) -> Discovery:
    """The headset profiles, and what is in reach. The search takes a second or more."""
    if scan and principal.is_owner:
        return await manager.discover()
    return Discovery(profiles=list(profiles().values()), found=[], notes=[])


@router.get("/protocols", responses={200: described(list[ProtocolInfo])})
@for_people
async def list_protocols() -> Reply:
    """The calibration protocols, the shortest first."""
    return Reply(
        [
            ProtocolInfo(
                protocol.name,
                protocol.title,
                protocol.seconds,
                [StepInfo(step.prompt, step.seconds, step.condition) for step in protocol.steps],
            )
            for protocol in protocols().values()
        ]
    )


@router.get("/schema")
@for_people
async def get_message_schema() -> dict[str, Any]:
    """The JSON Schema of the messages on a WebSocket."""
    dialect = "https://json-schema.org/draft/2020-12/schema"
    return {"$schema": dialect, "title": "baseline-rt message", **msgspec.json.schema(Message)}


@unversioned_router.get("/health")
async def get_health() -> dict[str, str]:
    """Answers for as long as the service runs. It needs no token, and tells nothing else."""
    return {"status": "ok"}


@unversioned_router.get(
    "/metrics",
    dependencies=[Depends(authorise)],
    response_class=Response,
    responses={200: {"content": {"text/plain": {}}}},
)
async def get_metrics(manager: ManagerDep) -> Response:
    """Latency, drops, reconnects and alerts, for Prometheus."""
    states = Counter(stream.state for stream in manager.streams.values())
    for state in SourceState:
        metrics.STREAMS.labels(state).set(states[state])
    metrics.SOCKETS.set(manager.capacity.sockets.n_taken)
    return Response(generate_latest(metrics.REGISTRY), media_type=CONTENT_TYPE_LATEST)
