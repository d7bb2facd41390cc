"""How a command finds a running stream, and shows text that came from it."""

from typing import TYPE_CHECKING, Annotated, TypeAlias

import typer

from baseline_rt.errors import NotFoundError

if TYPE_CHECKING:
    from baseline_rt.client import Client

StreamArgument: TypeAlias = Annotated[
    str | None,
    typer.Argument(help="The stream's id. Left out: the only one, or else `default`."),
]
UrlOption: TypeAlias = Annotated[
    str | None,
    typer.Option(
        envvar="BASELINE_RT_URL",
        help="The service's address, if not the usual. A token comes from BASELINE_RT_TOKEN.",
    ),
]
_MAX_LISTED = 12


def choose_stream(client: "Client") -> str:
    """The stream that the user must mean when they name none."""
    ids = [stream.id for stream in client.status().streams]
    if "default" in ids:
        return "default"
    if len(ids) == 1:
        return ids[0]
    if not ids:
        raise NotFoundError("No stream is open. Use the dashboard, or `serve --device`.")
    raise NotFoundError(f"{len(ids)} streams are open. Name one: {', '.join(ids[:_MAX_LISTED])}.")


def printable(text: str) -> str:
    """Without the control characters by which a name could command the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)
