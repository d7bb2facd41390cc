"""`baseline-rt watch`: a running stream, live in the terminal."""

import sys
from contextlib import suppress
from typing import Annotated

import typer

from baseline_rt.cli.connection import StreamArgument, UrlOption, choose_stream

app = typer.Typer()


@app.command()
def watch(
    stream: StreamArgument = None,
    url: UrlOption = None,
    as_json: Annotated[
        bool,
        typer.Option("--json", help="Print each message as a line of JSON, as it does in a pipe."),
    ] = False,
) -> None:
    """Show a stream's quality, bands and alerts as they come. Ctrl-C leaves it running."""
    import msgspec

    from baseline_rt.cli.stream_view import show
    from baseline_rt.client import Client

    with Client(url) as client, suppress(KeyboardInterrupt):
        messages = client.messages(stream or choose_stream(client))
        if as_json or not sys.stdout.isatty():
            for message in messages:
                typer.echo(msgspec.json.encode(message))
        else:
            show(messages)
