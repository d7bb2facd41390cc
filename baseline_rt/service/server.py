"""Runs the service until it is told to stop."""

import asyncio
import errno
import logging
import signal
import socket
import sys
from collections.abc import Callable
from functools import partial
from types import FrameType
from typing import cast

import uvicorn

from baseline_rt.api import StreamRequest
from baseline_rt.errors import ServiceError
from baseline_rt.service import process
from baseline_rt.service.auth import Access
from baseline_rt.service.http.app import create_app
from baseline_rt.service.http.routes.streams import FIND_SOURCE_S
from baseline_rt.service.http.uvicorn_adapter import HttpConnection
from baseline_rt.service.limits import HEAD_TIMEOUT_S, MAX_HEAD_BYTES
from baseline_rt.service.options import ServiceOptions
from baseline_rt.service.outputs.status_log import StatusLogger
from baseline_rt.service.streams.manager import ReplayRequest, StreamManager
from baseline_rt.service.streams.tasks import BackgroundTasks
from baseline_rt.service.websocket.connection import Connection
from baseline_rt.store.store import Store

logger = logging.getLogger(__name__)

DEFAULT_STREAM = "default"
_SEND_BUFFER_BYTES = 128 * 1024
_BACKLOG = 2048


class _Server(uvicorn.Server):
    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Uvicorn would raise the signal again, which ends the process before it has tidied up."""
        self.should_exit = True
        logging.getLogger("uvicorn.error").disabled = True  # it reports each request cut short


def serve(
    options: ServiceOptions,
    first_stream: StreamRequest | None,
    replay: ReplayRequest | None,
    prepare: Callable[[Store], None],
    on_ready: Callable[[str], None],
) -> None:
    """Serve until SIGINT or SIGTERM. `prepare` may block; `on_ready` is given the URL."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.WARNING)
    logger.setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # until uvicorn takes over
    options = options.model_copy(update={"max_sockets": process.allow_sockets(options.max_sockets)})
    with _bind(options.host, options.port) as listener, Store(options.data_dir) as store:
        prepare(store)
        service = StreamManager(store, options)
        tasks, access = BackgroundTasks(service), Access(options)
        config = uvicorn.Config(
            create_app(service, tasks, access),
            http=HttpConnection,
            h11_max_incomplete_event_size=MAX_HEAD_BYTES,
            timeout_keep_alive=HEAD_TIMEOUT_S,
            ws=cast(type[asyncio.Protocol], partial(Connection, service, access)),
            backlog=_BACKLOG,
            lifespan="off",
            log_config=None,
            log_level=logging.ERROR,  # its warnings are about callers' mistakes
            access_log=False,  # paths hold people's names
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=1,
        )
        server = _Server(config)

        async def run() -> None:
            stream = None
            if first_stream:
                stream, _ = await service.open(DEFAULT_STREAM, first_stream, replay)
                await stream.settle(FIND_SOURCE_S)
            await tasks.restore(first_time=True)
            process.favour_latency()
            store.folder.announce(url := _url(listener))
            on_ready(url)
            if stream:
                stream.outputs.append(status_log := StatusLogger(logger.info))
                status_log.send(stream.status())
            chores = asyncio.create_task(tasks.run())
            try:
                await server.serve([listener])
            finally:
                chores.cancel()

        with (
            server.capture_signals(),
            asyncio.Runner(loop_factory=config.get_loop_factory()) as runner,
        ):
            try:
                runner.run(run())
            finally:
                runner.run(service.close())


def _bind(host: str, port: int) -> socket.socket:
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    if sys.platform != "win32":  # where it would let a second service take the same port
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    # Connections inherit these. A larger buffer would hold minutes of stale frames.
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SEND_BUFFER_BYTES)
    try:
        listener.bind((host, port))
        listener.listen(_BACKLOG)
    except OSError as error:
        listener.close()
        if error.errno == errno.EADDRINUSE:
            raise ServiceError(
                f"Port {port} is in use, perhaps by another baseline-rt. "
                "Stop that program, or choose another port with --port."
            ) from None
        raise ServiceError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Check --host and --port."
        ) from None
    return listener


def _url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
