"""Options that choose what part of a session is used."""

from typing import Annotated, TypeAlias

import typer

ChannelsOption: TypeAlias = Annotated[
    str, typer.Option(metavar="A,B", help="Use only these channels.", show_default="all")
]


def names_in(option: str) -> list[str]:
    """The names in a comma-separated option."""
    return [name.strip() for name in option.split(",") if name.strip()]
