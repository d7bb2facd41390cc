"""A stream's state, as the API shows it."""

import asyncio
from collections.abc import Iterable, Sequence
from typing import Protocol, TypeVar

from baseline_rt.api import RecordingInfo, StreamInfo
from baseline_rt.messages import SourceState
from baseline_rt.service.streams.stream import Stream
from baseline_rt.settings import DEFAULT_CONDITION
from baseline_rt.sources.simulator.source import SimulatedSource

Item = TypeVar("Item")

_STREAMS_PER_TURN = 100


class PageOf(Protocol):
    """Cuts the part that was asked for out of a list."""

    def __call__(self, items: Sequence[Item], /) -> Sequence[Item]: ...


def describe(stream: Stream) -> StreamInfo:
    """A stream's present state."""
    request, engine, recorder = (
        stream.session.request,
        stream.session.engine,
        stream.session.recorder,
    )
    status, announcer, summary = stream.status(), stream.announcer, stream.announcer.summary
    baseline = engine.baseline if engine else None
    live = announcer if status.state is SourceState.STREAMING else None
    source = stream.link.source
    faults = source.simulator.faults if isinstance(source, SimulatedSource) else None
    failures = [output.failure for output in announcer.outputs if output.failure]
    return StreamInfo(
        id=stream.id,
        device=request.device,
        address=request.address,
        person=request.person,
        wearer_session=stream.topic.wearer_session,
        state=status.state,
        advice=status.advice,
        channels=engine.channels if engine else None,
        rate_hz=engine.rate_hz if engine else None,
        measured_rate_hz=status.measured_rate_hz,
        reconnects=status.reconnects,
        t=status.t,
        settings=request.settings.model_dump(mode="json"),
        condition=request.condition or DEFAULT_CONDITION,
        baseline_id=baseline.id if baseline else None,
        baseline_kind=baseline.kind if baseline else None,
        calibration=announcer.calibration,
        alerts=announcer.alerts,
        reliability=live.reliability if live else None,
        usable=live.usable if live else False,
        usable_share=summary.usable_share if summary else None,
        feedback=summary.latest_feedback if summary else None,
        clients=len(stream.topic.subscribers),
        persistent=request.persistent,
        recording=RecordingInfo(
            "/".join(["recordings", *recorder.path.parts[-2:]]), recorder.failure
        )
        if recorder
        else None,
        outputs={**request.outputs.model_dump(), "failure": " ".join(failures) or None},
        faults=None if faults is None else [fault.model_dump(mode="json") for fault in faults],
    )


async def describe_all(streams: Iterable[Stream]) -> list[StreamInfo]:
    """Describe many streams, yielding to the event loop in between."""
    described: list[StreamInfo] = []
    for stream in list(streams):
        described.append(describe(stream))
        if len(described) % _STREAMS_PER_TURN == 0:
            await asyncio.sleep(0)
    return described
