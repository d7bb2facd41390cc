"""Runs the service until it is told to stop."""

import asyncio
import errno
import logging
import signal
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from types import FrameType
from typing import NamedTuple, cast

import uvicorn

from baseline_rt.api import StreamRequest
from baseline_rt.errors import ServiceError
from baseline_rt.extras import needing_extra
from baseline_rt.files import write_private
from baseline_rt.service import process
from baseline_rt.service.auth.access import Access
from baseline_rt.service.auth.peer import can_identify_peers
from baseline_rt.service.http.app import create_app
from baseline_rt.service.http.starting_page import StartingPage
from baseline_rt.service.http.uvicorn_adapter import HttpConnection
from baseline_rt.service.limits import HEAD_TIMEOUT_S, MAX_HEAD_BYTES
from baseline_rt.service.options import ServiceOptions
from baseline_rt.service.outputs.status_log import StatusLogger
from baseline_rt.service.repository import Repository
from baseline_rt.service.streams.manager import ReplayRequest, StreamManager
from baseline_rt.service.streams.requests import differences, has_same_source, normalised
from baseline_rt.service.streams.tasks import PeriodicTasks
from baseline_rt.service.webhook import Webhook, new_secret
from baseline_rt.service.websocket.connection import Connection
from baseline_rt.store.folder import DataFolder
from baseline_rt.store.store import Store

logger = logging.getLogger(__name__)

DEFAULT_STREAM = "default"
_SEND_BUFFER_BYTES = 128 * 1024
_BACKLOG = 2048
_OPTIONS_OF = {"settings": "--alignment or --set", "outputs": "--lsl-output or --osc-output"}


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, accepted: list[socket.socket]) -> None:
        super().__init__(config)
        self._accepted = accepted

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        """Also take over the connections that were accepted before the service was ready."""
        await super().startup(sockets)
        protocol = partial(HttpConnection, self.config, self.server_state, {})
        while self._accepted:
            with suppress(OSError):  # its caller has given up
                await asyncio.get_running_loop().connect_accepted_socket(
                    protocol, self._accepted.pop(0)
                )

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Uvicorn would raise the signal again, which ends the process before it has tidied up."""
        self.should_exit = True
        logging.getLogger("uvicorn.error").disabled = True  # it reports each request cut short


class Addresses(NamedTuple):
    """Where the service is."""

    url: str
    dashboard_link: str | None
    """A private page that leads to the dashboard, if the URL alone is not let in."""


def serve(
    options: ServiceOptions,
    first_stream: StreamRequest | None,
    replay: ReplayRequest | None,
    prepare: Callable[[Store, Callable[[], Addresses]], None],
    on_ready: Callable[[Addresses], None],
) -> None:
    """Serve until SIGINT or SIGTERM.

    Callers wait while `prepare` blocks. Before it compiles, it calls its second argument, from
    which time on a browser gets a page that says so.
    """
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.WARNING)
    logger.setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # until uvicorn takes over
    options = options.model_copy(update={"max_sockets": process.allow_sockets(options.max_sockets)})
    with _bind(options.host, options.port) as listener, _open_store(options) as store:
        manager = _new_manager(options, store)
        tasks, access = PeriodicTasks(manager), Access(options, manager.tokens)
        url = _url(listener)
        addresses = Addresses(url, _dashboard_link(url, access, store.folder))

        def show_starting_page() -> Addresses:
            starting_page.show()
            return addresses

        with StartingPage(listener) as starting_page:
            prepare(store, show_starting_page)
        config = uvicorn.Config(
            create_app(manager, tasks, access),
            http=HttpConnection,
            h11_max_incomplete_event_size=MAX_HEAD_BYTES,
            timeout_keep_alive=HEAD_TIMEOUT_S,
            ws=cast(type[asyncio.Protocol], partial(Connection, manager, access)),
            backlog=_BACKLOG,
            lifespan="off",
            log_config=None,
            log_level=logging.ERROR,  # its warnings are about callers' mistakes
            access_log=False,  # paths hold people's names
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=1,
        )
        server = _Server(config, starting_page.held)

        async def run() -> None:
            await manager.start()
            if first_stream:
                await _open_default(manager, first_stream, replay)
            await manager.restore_all()
            if stream := manager.streams.get(DEFAULT_STREAM) if first_stream else None:
                await stream.settle()
            process.favour_latency()
            store.folder.announce(url, access.local_token)
            on_ready(addresses)
            if stream:
                stream.announcer.outputs.append(status_log := StatusLogger(logger.info))
                status_log.send(stream.status())
            periodic = asyncio.create_task(tasks.run())
            try:
                await server.serve([listener])
            finally:
                periodic.cancel()

        with (
            server.capture_signals(),
            asyncio.Runner(loop_factory=config.get_loop_factory()) as runner,
        ):
            try:
                runner.run(run())
            finally:
                runner.run(manager.close())


@contextmanager
def _open_store(options: ServiceOptions) -> Iterator[Store]:
    """A replica keeps nothing in its data folder, so without --data-dir it has one to itself."""
    with ExitStack() as stack:
        folder, database = options.data_dir, None
        if options.database:
            with needing_extra("cluster", "A replica", ServiceError):
                from baseline_rt.store.postgres import PostgresDatabase
            database = PostgresDatabase(options.database.get_secret_value())
            folder = folder or Path(stack.enter_context(TemporaryDirectory(prefix="baseline-rt-")))
        yield stack.enter_context(Store(folder, database, options.recordings_dir))


def _new_manager(options: ServiceOptions, store: Store) -> StreamManager:
    repository = Repository(store)
    webhook = _webhook(options, repository, store.folder)
    if options.nats is None:
        return StreamManager(repository, options, webhook)
    with needing_extra("cluster", "A replica", ServiceError):
        from baseline_rt.service.cluster.replica import Replica
    return Replica(repository, options, webhook, options.nats.get_secret_value())


async def _open_default(
    manager: StreamManager, request: StreamRequest, replay: ReplayRequest | None
) -> None:
    """Open the command line's stream, unless a persistent one of that source is to come back."""
    if saved := await manager.repository.saved_stream(DEFAULT_STREAM):
        kept = StreamRequest.model_validate(saved.request)
        if kept.persistent and has_same_source(request, kept):
            given = request.model_dump(exclude_defaults=True)
            keys = [key for key in differences(normalised(request), kept) if key in given]
            if keys:
                logger.warning(
                    "The stream `default` is persistent, and comes back as it was, so %s was "
                    "overridden. Change the stream with PATCH, or DELETE it.",
                    ", ".join(_OPTIONS_OF.get(key, f"--{key}") for key in keys),
                )
            return
        if kept.persistent:
            logger.warning("The persistent stream `default` had another source, and is replaced.")
    await manager.open(DEFAULT_STREAM, request, replay=replay)


def _webhook(options: ServiceOptions, repository: Repository, folder: DataFolder) -> Webhook | None:
    """The operator's webhook. Without their secret, one is made and kept in the data folder."""
    if options.webhook is None:
        return None
    if options.webhook_secret:
        secret = options.webhook_secret.get_secret_value()
    else:
        if not (file := folder.webhook_secret_file).exists():
            write_private(file, [new_secret().encode()])
        logger.info("The webhook is signed with the secret in %s", file)
        secret = file.read_text(encoding="utf-8").strip()
    return Webhook(options.webhook.get_secret_value(), secret, repository)


def _dashboard_link(url: str, access: Access, folder: DataFolder) -> str | None:
    """A private page that leads on with the local token, which a command line would show to all."""
    if access.has_service_token or can_identify_peers():
        return None
    page = f'<meta http-equiv="refresh" content="0; url={url}/#token={access.local_token}">'
    write_private(folder.link_file, [page.encode()])
    return folder.link_file.as_uri()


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
