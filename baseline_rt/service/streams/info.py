"""A stream's state, as the API shows it."""

import asyncio
from collections.abc import Iterable

from baseline_rt.api import StreamInfo
from baseline_rt.messages import SourceState
from baseline_rt.service.streams.stream import Stream
from baseline_rt.settings import DEFAULT_CONDITION
from baseline_rt.sources.simulator.source import SimulatedSource

_STREAMS_PER_TURN = 100


def describe(stream: Stream) -> StreamInfo:
    """How a stream stands now."""
    request, status, session = stream.setup.request, stream.status(), stream.session
    engine, relay = (session.engine, session.relay) if session else (None, None)
    baseline = engine.baseline if engine else None
    live = relay if status.state is SourceState.STREAMING else None
    source = stream.link.source
    faults = source.simulator.faults if isinstance(source, SimulatedSource) else None
    failures = [output.failure for output in stream.outputs if output.failure]
    info = StreamInfo(
        id=stream.setup.id,
        device=request.device,
        address=request.address,
        person=None if request.person is None else stream.setup.person.name,
        state=status.state,
        advice=status.advice,
        channels=engine.channels if engine else None,
        rate_hz=engine.rate_hz if engine else None,
        measured_rate_hz=status.measured_rate_hz,
        reconnects=status.reconnects,
        t=status.t,
        settings=dict(request.settings),
        condition=request.condition or DEFAULT_CONDITION,
        baseline_id=baseline.id if baseline else None,
        baseline_kind=baseline.kind if baseline else None,
        calibration=relay.calibration if relay else None,
        alerts=engine.standing_alerts if engine else [],
        reliability=live.reliability if live else None,
        usable=live.usable if live else False,
        clients=len(stream.topic.clients),
        persistent=request.persistent,
        recording=session.recording_info() if session else None,
        outputs={**request.outputs.model_dump(), "failure": " ".join(failures) or None},
        faults=None if faults is None else [fault.model_dump(mode="json") for fault in faults],
    )
    for alert in info.alerts:
        alert.stream = info.id
    return info


async def describe_all(streams: Iterable[Stream]) -> list[StreamInfo]:
    """The same for many, letting frames through in between."""
    described: list[StreamInfo] = []
    for stream in list(streams):
        described.append(describe(stream))
        if len(described) % _STREAMS_PER_TURN == 0:
            await asyncio.sleep(0)
    return described
