"""Send samples from your own driver, and read the frames. Run `baseline-rt serve` first."""

import asyncio

import numpy as np

from baseline_rt.client import AsyncClient
from baseline_rt.messages import Frame

CHANNELS, RATE_HZ, SECONDS = ["O1", "O2"], 250, 10


async def send(client: AsyncClient, stream: str) -> None:
    """Stands in for your driver: 10 Hz in noise, in µV, in chunks of (samples, channels)."""
    times = np.arange(SECONDS * RATE_HZ)[:, None] / RATE_HZ
    noise = np.random.default_rng(0).normal(0, 4, (len(times), len(CHANNELS)))
    for chunk in np.split(10 * np.sin(2 * np.pi * 10 * times) + noise, 10 * SECONDS):
        await client.push(chunk, stream=stream)
    await client.close_stream(stream)


async def main() -> None:
    async with AsyncClient() as client, asyncio.TaskGroup() as tasks:
        stream = await client.open_stream("push", channels=CHANNELS, rate_hz=RATE_HZ)
        messages = client.messages(stream.id)
        await anext(messages)  # listen before sending, so that no frame is missed
        tasks.create_task(send(client, stream.id))
        async for message in messages:
            if isinstance(message, Frame):
                print(f"{message.t:5.2f} s: alpha at O1 is {message.features[2]:.1f} dB")


asyncio.run(main())
