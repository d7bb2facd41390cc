"""The peer: FastAPI on uvicorn, tuned, with the same routes and no signal processing at all.

It counts samples, and for every hop queues a frame of the real size for each client. A sender that
names `types` is answered on its own socket, with no queue.
"""

import asyncio
import gc
import json
import socket
from collections import defaultdict
from contextlib import suppress

import numpy as np
import uvicorn
from fastapi import FastAPI, WebSocket, WebSocketDisconnect

from baseline_rt.service.process import allow_sockets
from benchmarks.load.fleet import HOP, RATE_HZ, ROW_BYTES, WINDOW

app = FastAPI()
_queues: defaultdict[str, set[asyncio.Queue[str]]] = defaultdict(set)
_VALUES = json.dumps(np.random.default_rng(0).normal(size=96).tolist(), separators=(",", ":"))


@app.websocket("/v1/streams/{stream}/samples")
async def take_samples(websocket: WebSocket, stream: str, types: str | None = None) -> None:
    await websocket.accept()
    n_rows, next_frame = 0, WINDOW
    async for data in websocket.iter_bytes():
        n_rows += len(data) // ROW_BYTES
        while n_rows >= next_frame:
            frame = f'{{"type":"frame","t":{next_frame / RATE_HZ},"values":{_VALUES}}}'
            next_frame += HOP
            if types:
                await websocket.send_text(frame)
                continue
            for queue in _queues[stream]:
                with suppress(asyncio.QueueFull):
                    queue.put_nowait(frame)


@app.websocket("/v1/streams/{stream}/ws")
async def send_frames(websocket: WebSocket, stream: str) -> None:
    queue: asyncio.Queue[str] = asyncio.Queue(1000)
    _queues[stream].add(queue)
    await websocket.accept()
    with suppress(WebSocketDisconnect):
        while True:
            await websocket.send_text(await queue.get())


if __name__ == "__main__":
    allow_sockets(20_000)
    listener = socket.create_server(("127.0.0.1", 0), backlog=2048)
    print(listener.getsockname()[1], flush=True)
    config = uvicorn.Config(
        app,
        ws="websockets-sansio",
        ws_per_message_deflate=False,
        ws_ping_interval=None,
        log_level="error",
    )
    gc.freeze()
    uvicorn.Server(config).run([listener])
