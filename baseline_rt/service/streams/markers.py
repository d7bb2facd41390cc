"""Places a client's marker on a stream's clock."""

import asyncio
import time

from baseline_rt.api import MarkerRequest
from baseline_rt.engine.commands import Mark
from baseline_rt.errors import ConflictError, InvalidInputError
from baseline_rt.messages import Message
from baseline_rt.service.limits import MAX_MARKER_SKEW_S
from baseline_rt.service.streams.stream import Stream

_ORIGIN_WAIT_S, _POLL_S = 2.0, 0.02


async def await_origin(stream: Stream, request: MarkerRequest) -> None:
    """Wait briefly for an indexed sender's first samples, which its marker can overtake."""
    deadline, checkpoint = time.monotonic() + _ORIGIN_WAIT_S, stream.session.checkpoint
    is_indexed = request.sample is not None or (stream.sender and stream.sender.is_indexed)
    while is_indexed and checkpoint.sequence.next_time is None and time.monotonic() < deadline:  # noqa: ASYNC110
        await asyncio.sleep(_POLL_S)


def place_marker(stream: Stream, request: MarkerRequest) -> Message:
    """Mark and announce the event. An indexed sender's lands on a whole sample."""
    engine, sequence = stream.running(), stream.session.checkpoint.sequence
    label, timestamp, rate_hz = request.label, request.timestamp, engine.rate_hz
    if sequence.next_time is not None and (request.sample, timestamp) != (None, None):
        if timestamp is not None:
            _check_time(timestamp, sequence.next_time, "the sender's clock")
            n_ahead = round((timestamp - sequence.next_time) * rate_hz)
        else:
            n_ahead = sequence.sample_of(request.sample or 0) - sequence.sample_of(sequence.next)
            if abs(n_ahead) > MAX_MARKER_SKEW_S * rate_hz:
                raise InvalidInputError(
                    f"Expected a sample within {MAX_MARKER_SKEW_S:g} s of the sender's index "
                    f"{sequence.next}, but got {request.sample}."
                )
        t = (sequence.sample_of(sequence.next) + n_ahead) / rate_hz
        messages = engine.apply(Mark(label, timestamp, t))
    elif request.sample is not None:
        raise ConflictError("`sample` counts an indexed sender's samples, but none has come yet.")
    else:
        if timestamp is not None:
            _check_time(timestamp, time.time(), "the service's clock")
        messages = engine.mark(label, timestamp)
    stream.session.take(messages)
    return stream.topic.markers[-1]


def _check_time(timestamp: float, now: float, clock: str) -> None:
    if abs(timestamp - now) > MAX_MARKER_SKEW_S:
        raise InvalidInputError(
            f"Expected a timestamp in Unix seconds, within {MAX_MARKER_SKEW_S:g} s of {now:.0f} on "
            f"{clock}, but got {timestamp:.0f}. Check its unit and its clock."
        )
