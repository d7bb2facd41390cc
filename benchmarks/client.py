"""What a frame costs the app that reads it: the two clients beside `websockets` and `json`."""

import asyncio
import json
import tempfile
import time
from collections.abc import Callable
from contextlib import aclosing
from itertools import islice

from rich.console import Console
from rich.table import Table
from websockets.asyncio.client import connect

from baseline_rt.client import AsyncClient, Client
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
    Console().print(table)


if __name__ == "__main__":
    main()
