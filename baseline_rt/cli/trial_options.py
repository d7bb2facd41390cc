"""Options that choose what part of a session is used."""

from typing import Annotated, TypeAlias

import typer

# Leaves out the wait before a person reacts to a cue, within a trial of the usual four seconds.
TRIAL_START_S, TRIAL_STOP_S = 0.25, 3.75

ChannelsOption: TypeAlias = Annotated[
    str, typer.Option(metavar="A,B", help="Use only these channels.", show_default="all")
]


def names_in(option: str) -> list[str]:
    """The names in a comma-separated option."""
    return [name.strip() for name in option.split(",") if name.strip()]
