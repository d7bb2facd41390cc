"""Options that several commands share."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

import typer

from baseline_rt.errors import InvalidInputError, SettingsError

if TYPE_CHECKING:
    from baseline_rt.engine.recording import Recording

_SETTINGS, _READING = "Settings", "Reading the file"

AlignmentOption: TypeAlias = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="none, zscore, whiten, ema (the default) or riemann.",
        rich_help_panel=_SETTINGS,
    ),
]
SetOption: TypeAlias = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="NAME=VALUE",
        help="Any setting, with a word or JSON as its value, such as hop_s=0.5. Can be repeated.",
        rich_help_panel=_SETTINGS,
    ),
]

RecordingArgument: TypeAlias = Annotated[
    Path, typer.Argument(metavar="FILE", help="A recording. Its format is known by its content.")
]
RateOption: TypeAlias = Annotated[
    float | None,
    typer.Option(
        help="The sampling rate, if the file does not state it.", rich_help_panel=_READING
    ),
]
ChannelsOption: TypeAlias = Annotated[
    str | None,
    typer.Option(metavar="A,B,...", help="The channels to take.", rich_help_panel=_READING),
]
RenameOption: TypeAlias = Annotated[
    str | None,
    typer.Option(
        metavar="OLD=NEW,...",
        help="New names for some channels, or a list of names for all of them.",
        rich_help_panel=_READING,
    ),
]
BoardOption: TypeAlias = Annotated[
    int | None,
    typer.Option(metavar="ID", help="The board of a BrainFlow file.", rich_help_panel=_READING),
]
XdfStreamOption: TypeAlias = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="The stream of an XDF file.", rich_help_panel=_READING),
]


def settings_changes(alignment: str | None, pairs: list[str] | None) -> dict[str, Any]:
    """What `--alignment` and `--set` ask for, to be given to `Settings.changed`."""
    changes: dict[str, Any] = {} if alignment is None else {"alignment": alignment}
    for pair in pairs or []:
        name, equals, value = pair.partition("=")
        if not equals:
            raise SettingsError(f"Expected --set NAME=VALUE, such as hop_s=0.5, but got {pair!r}.")
        try:
            changes[name.strip()] = json.loads(value)
        except (ValueError, RecursionError):
            changes[name.strip()] = value
    return changes


def read_with_options(
    path: Path,
    rate_hz: float | None,
    channels: str | None,
    rename: str | None,
    board: int | None,
    stream: str | None,
) -> "Recording":
    """`read_recording`, with its lists as the command line spells them."""
    from baseline_rt.recordings.reading import read_recording

    names = _split(rename)
    pairs = [name.partition("=") for name in names or [] if "=" in name]
    if pairs and len(pairs) != len(names or []):
        raise InvalidInputError(f"Expected --rename OLD=NEW,... or A,B,..., but got {rename!r}.")
    return read_recording(
        path,
        rate_hz=rate_hz,
        channels=_split(channels),
        rename={old.strip(): new.strip() for old, _, new in pairs} or names,
        board=board,
        stream=stream,
    )


def _split(names: str | None) -> list[str] | None:
    return None if names is None else [name.strip() for name in names.split(",")]
