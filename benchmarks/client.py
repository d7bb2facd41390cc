"""What the two clients cost an app that reads frames or sends samples, beside bare `websockets`."""

import asyncio
import json
import math
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import aclosing
from itertools import islice

import numpy as np
from rich.console import Console
from rich.table import Table
from websockets.asyncio.client import connect

from baseline_rt.api import INDEXED_HEADER
from baseline_rt.client import AsyncClient, Client
from baseline_rt.sources.simulator import Simulator
from tests.servers import Server

N_FRAMES = 3000
ROUNDS = 3
SPEED = 500
"""Of the simulator: 2,000 frames a second, as from 500 headsets."""


def bare_blocking(server: Server, stream: str) -> None:
    with server.connect(f"/streams/{stream}/ws?types=frame") as socket:
        for data in islice(socket, N_FRAMES):
            json.loads(data)


def bare_async(server: Server, stream: str) -> None:
    async def read() -> None:
        url = f"ws{server.url.removeprefix('http')}/v1/streams/{stream}/ws?types=frame"
        async with connect(url, proxy=None, close_timeout=1) as socket:
            for _ in range(N_FRAMES):
                json.loads(await socket.recv())

    asyncio.run(read())


def blocking_client(server: Server, stream: str) -> None:
    with Client(server.url) as client:
        for _ in islice(client.frames(stream), N_FRAMES):
            pass


def async_client(server: Server, stream: str) -> None:
    async def read() -> None:
        async with AsyncClient(server.url) as client, aclosing(client.frames(stream)) as frames:
            for _ in range(N_FRAMES):
                await anext(frames)

    asyncio.run(read())


def stamped(samples: np.ndarray, chunk: int) -> Iterator[tuple[int, np.ndarray, float]]:
    """Each chunk's index, rows and last time."""
    for index in range(0, len(samples), chunk):
        yield index, samples[index : index + chunk], 1.7e9 + (index + chunk - 1) / 256


def bare_sender(server: Server, stream: str, chunks: list) -> None:
    async def send() -> None:
        url = f"ws{server.url.removeprefix('http')}/v1/streams/{stream}/samples?indexed=true"
        async with connect(url, proxy=None, compression=None, max_queue=None) as socket:
            for index, rows, _ in chunks:
                header = INDEXED_HEADER.pack(index, 1.7e9 + index / 256)
                await socket.send(header + rows.astype("<f4").tobytes())
            await (await socket.ping())

    asyncio.run(send())


def async_sender(server: Server, stream: str, chunks: list) -> None:
    async def send() -> None:
        async with AsyncClient(server.url) as client, await client.open_sender(stream) as sender:
            for _, rows, timestamp in chunks:
                await sender.push(rows, timestamp)

    asyncio.run(send())


def blocking_sender(server: Server, stream: str, chunks: list) -> None:
    with Client(server.url) as client, client.open_sender(stream) as sender:
        for _, rows, timestamp in chunks:
            sender.push(rows, timestamp)


def sending(server: Server) -> Table:
    """Indexed push of 4 channels, as fast as it is taken: the best of the rounds."""
    senders = {"websockets": bare_sender, "AsyncClient": async_sender, "Client": blocking_sender}
    table = Table("Minutes", "Chunk", *senders, title="CPU µs a chunk, and times real time")
    for minutes, chunk in ((1, 12), (10, 12), (10, 256)):
        chunks, spent = list(stamped(Simulator().read(minutes * 60 * 256), chunk)), {}
        for name, send in [*senders.items()] * ROUNDS:
            stream = server.open()
            cpu_s, wall_s = time.process_time(), time.perf_counter()
            send(server, stream, chunks)
            cpu_s, wall_s = time.process_time() - cpu_s, time.perf_counter() - wall_s
            spent[name] = min(spent.get(name, (math.inf, 0)), (cpu_s, wall_s))
            server.http.delete(f"/streams/{stream}")
        cells = (f"{1e6 * c / len(chunks):.0f}, {60 * minutes / w:.0f}×" for c, w in spent.values())
        table.add_row(str(minutes), str(chunk), *cells)
    return table


def cpu_us(read: Callable[[Server, str], None], server: Server, stream: str) -> float:
    """This process's CPU for a frame, connecting included, in the best round."""
    spent = []
    for _ in range(ROUNDS):
        started = time.process_time()
        read(server, stream)
        spent.append(time.process_time() - started)
    return 1e6 * min(spent) / N_FRAMES


def main() -> None:
    table = Table("Channels", "Client", "µs a frame", "websockets + json", "Ratio")
    pairs = {"AsyncClient": (async_client, bare_async), "Client": (blocking_client, bare_blocking)}
    with tempfile.TemporaryDirectory() as folder, Server(folder) as server:
        for n_channels, profile in ((4, "muse-2"), (16, "cyton-daisy")):
            stream = server.open(profile, via="simulator", speed=SPEED)
            for name, readers in pairs.items():
                ours, bare = (cpu_us(read, server, stream) for read in readers)
                table.add_row(
                    str(n_channels), name, f"{ours:.0f}", f"{bare:.0f}", f"{bare / ours:.1f}×"
                )
            server.http.delete(f"/streams/{stream}")
        Console().print(table, sending(server))


if __name__ == "__main__":
    main()
