"""Shared by the decoder examples: reads runs, and plays them through the service as a headset."""

import asyncio
import sys
import time
from collections.abc import Callable
from glob import glob
from typing import Any

from baseline_rt import BaselineError, Recording, read_recording
from baseline_rt.client import AsyncClient
from baseline_rt.engine.recording import RecordedContact, RecordedGap, RecordedMarker
from baseline_rt.messages import Message


def run_example(usage: str, main: Callable[[list[Recording], list[Recording]], None]) -> None:
    """Call `main` with the training and the test runs that the command line names."""
    if len(sys.argv) != 3:
        sys.exit(usage)
    try:
        train, test = (read_runs(pattern) for pattern in sys.argv[1:])
        if len({(*run.channels, run.rate_hz) for run in train + test}) > 1:
            sys.exit("error: Expected the same channels and rate in every run.")
        main(train, test)
    except BaselineError as error:
        sys.exit(f"error: {error}")


def read_runs(pattern: str) -> list[Recording]:
    paths = sorted(glob(pattern))  # noqa: PTH207 (the pattern may be absolute)
    return [read_recording(path) for path in paths or [pattern]]


def through_service(recording: Recording, settings: dict[str, Any]) -> list[Message]:
    """All that a live stream of this recording sends. Run `baseline-rt serve` first."""

    async def listen() -> list[Message]:
        async with AsyncClient() as client:
            stream = await client.open_stream(
                "push", channels=recording.channels, rate_hz=recording.rate_hz, settings=settings
            )
            messages = client.messages(stream.id)
            await anext(messages)  # listen before sending, so that nothing is missed
            sending = asyncio.create_task(send(client, stream.id, recording))
            received = [message async for message in messages]
            await sending
            return received

    return asyncio.run(listen())


async def send(client: AsyncClient, stream: str, recording: Recording) -> None:
    """Stands in for your driver and your stimulus program, only faster."""
    began = time.time()
    try:
        async with await client.open_sender(stream) as sender:
            for item in recording.play(round(recording.rate_hz)):
                match item:
                    case RecordedMarker() if sender.index:
                        await client.mark(item.label, stream=stream, sample=sender.index)
                    case RecordedGap():
                        await sender.skip(item.n_lost)
                    case RecordedMarker() | RecordedContact():
                        pass
                    case _:
                        last = sender.index + len(item) - 1
                        await sender.push(item, began + last / recording.rate_hz)
    finally:
        await client.close_stream(stream)
