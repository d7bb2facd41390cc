"""What `serve` and `demo` share: their options, and starting the service."""

import gc
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

import typer

from baseline_rt.errors import InvalidInputError

if TYPE_CHECKING:
    from baseline_rt.api import StreamRequest
    from baseline_rt.service.options import ServiceOptions
    from baseline_rt.service.server import Addresses
    from baseline_rt.service.streams.manager import ReplayRequest
    from baseline_rt.store.store import Store

HostOption: TypeAlias = Annotated[
    str | None,
    typer.Option(help="Address to listen on; any other needs a token.", show_default="127.0.0.1"),
]
PortOption: TypeAlias = Annotated[
    int | None, typer.Option(help="Port to listen on; 0 takes a free one.", show_default="8256")
]
DataDirOption: TypeAlias = Annotated[
    Path | None, typer.Option(help="Where baselines and history are kept.", show_default="yours")
]
PersonOption: TypeAlias = Annotated[str | None, typer.Option(help="Who wears the headset.")]


def stream_request(**fields: Any) -> "StreamRequest":
    """The request made of those fields that were given."""
    from pydantic import ValidationError

    from baseline_rt.api import StreamRequest
    from baseline_rt.settings import describe_faults

    try:
        return StreamRequest(**{name: value for name, value in fields.items() if value is not None})
    except ValidationError as error:
        raise InvalidInputError(f"Invalid option {describe_faults(error)}.") from None


def run_service(
    options: "ServiceOptions",
    request: "StreamRequest | None",
    replay: "ReplayRequest | None" = None,
    is_demo: bool = False,
    open_browser: bool = False,
) -> None:
    """Serve until stopped, saying where."""
    import threading
    import webbrowser
    from urllib.parse import quote

    gc.disable()  # imports make many objects and no garbage
    from baseline_rt.engine.warmup import warm_up
    from baseline_rt.service.demo_baseline import calibrate_ahead
    from baseline_rt.service.server import DEFAULT_STREAM, serve

    gc.freeze()
    gc.enable()

    def prepare(store: "Store", show_starting_page: Callable[[], "Addresses"]) -> None:
        def compile_kernels() -> None:
            addresses = show_starting_page()
            typer.echo(f"Starting at {addresses.url}", err=True)
            open_dashboard(addresses)
            _compile_in_child()

        warm_up(on_compile=compile_kernels)
        if is_demo and request:
            calibrate_ahead(store, request)

    def announce(addresses: "Addresses") -> None:
        typer.echo(f"Serving on {addresses.url} (Ctrl+C stops it)")
        if request:
            socket_url = addresses.url.replace("http", "ws", 1)
            typer.echo(f"Messages: {socket_url}/v1/streams/{DEFAULT_STREAM}/ws")
        if addresses.dashboard_link:
            typer.echo(f"Dashboard: {addresses.dashboard_link}")
        open_dashboard(addresses)

    @cache  # so that it is opened once
    def open_dashboard(addresses: "Addresses") -> None:
        if open_browser:
            url = addresses.dashboard_link or addresses.url
            if options.token:
                url += f"/#token={quote(options.token.get_secret_value(), safe='')}"
            # Some browsers keep the caller waiting for as long as they run.
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()

    serve(options, request, replay, prepare, announce)


def _compile_in_child() -> None:
    """Fill the kernels' cache. The compiler would keep 200 MB for as long as the service runs."""
    import subprocess

    program = (
        "import signal; signal.signal(signal.SIGINT, signal.SIG_DFL)\n"
        "from baseline_rt.cli.compiling import warm_up_aloud; warm_up_aloud()"
    )
    subprocess.run([sys.executable, "-P", "-c", program], check=False)
