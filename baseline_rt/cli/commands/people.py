"""`baseline-rt people`: list, export, import and erase what is stored of each person."""

import os
import time
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeAlias

import typer

from baseline_rt.cli.reporting import JsonOption
from baseline_rt.errors import ConflictError, InvalidInputError, NotFoundError, StoreError
from baseline_rt.extras import needing_extra

if TYPE_CHECKING:
    from baseline_rt.cli.people_backend import FolderBackend, ServiceBackend
    from baseline_rt.store.records import PersonInfo

app = typer.Typer()
people = typer.Typer(
    no_args_is_help=True,
    help="List, export, import and erase people and issue tokens, with or without a service.",
)
app.add_typer(people, name="people")

Name: TypeAlias = Annotated[str, typer.Argument(help="The person's name.")]
DataDir: TypeAlias = Annotated[
    Path | None,
    typer.Option(
        envvar="BASELINE_RT_DATA_DIR", help="The data folder, if it is not the usual one."
    ),
]
# No BASELINE_RT_URL here: set for `watch`, it must not send an erase to another service.
UrlOption: TypeAlias = Annotated[
    str | None, typer.Option(help="Ask the service or replica there, not a data folder.")
]


@people.command("list")
def list_people(
    data_dir: DataDir = None, url: UrlOption = None, as_json: JsonOption = False
) -> None:
    """Show everyone of whom something is stored."""
    with open_people(data_dir, url) as backend:
        found = backend.people()
    _print_people(found, as_json)


@people.command()
def export(
    name: Name,
    file: Annotated[Path, typer.Argument(help="The zip file to write.")],
    data_dir: DataDir = None,
    url: UrlOption = None,
) -> None:
    """Write a person's baselines, history and recordings to a zip file."""
    if file.exists():
        raise ConflictError(f"{file} exists already. Choose another name, or delete it first.")
    if not file.parent.is_dir():
        raise NotFoundError(f"The folder {file.parent} does not exist.")
    with open_people(data_dir, url) as backend:
        backend.export(name, file)
    typer.echo(f"Wrote {file}")


@people.command("import")
def import_person(
    file: Annotated[Path, typer.Argument(help="A zip file that `export` wrote.")],
    name: Annotated[
        str | None, typer.Option("--as", help="A name to use instead of the one in the file.")
    ] = None,
    data_dir: DataDir = None,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    """Add an export to the store. The person's own baselines stay first."""
    from baseline_rt.store.archive import Archive
    from baseline_rt.store.people import clean_name

    with file.open("rb") as opened:
        name = clean_name(Archive(opened).name if name is None else name)
    with _backend(data_dir, url) as backend:
        added = backend.import_archive(name, file)
    if as_json:
        _print_json(added)
    else:
        typer.echo(
            f"Added to {name}: baselines {added.n_baselines}, streams {added.n_streams}, "
            f"recordings {added.n_recordings}."
        )


@people.command()
def erase(
    name: Name,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
    data_dir: DataDir = None,
    url: UrlOption = None,
) -> None:
    """Remove a person's baselines, history and recordings for good."""
    if not yes:
        typer.confirm(f"Erase everything stored of {name}? It cannot be undone.", abort=True)
    with open_people(data_dir, url) as backend:
        backend.erase(name)
    typer.echo("Erased.")


@people.command()
def token(
    name: Name,
    expires_in_s: Annotated[
        float | None, typer.Option(help="How long it lasts.", show_default="90 days")
    ] = None,
    list_them: Annotated[bool, typer.Option("--list", help="List their tokens instead.")] = False,
    revoke: Annotated[str | None, typer.Option(metavar="ID", help="Revoke one instead.")] = None,
    data_dir: DataDir = None,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    """Print a new token that reaches only this person's streams and data."""
    from baseline_rt.api import DEFAULT_TOKEN_LIFE_S, MAX_TOKEN_LIFE_S

    life_s = DEFAULT_TOKEN_LIFE_S if expires_in_s is None else expires_in_s
    if not 0 < life_s <= MAX_TOKEN_LIFE_S:
        raise InvalidInputError(f"Expected --expires-in-s of up to ten years, but got {life_s:g}.")
    with open_people(data_dir, url) as backend:
        if revoke is not None:
            backend.revoke_token(name, revoke)
            typer.echo("Revoked.")
        elif as_json:
            _print_json(backend.tokens(name) if list_them else backend.issue_token(name, life_s))
        elif list_them:
            for each in backend.tokens(name):
                typer.echo(f"{each.id}  expires {time.ctime(each.expires_at)}")
        else:
            typer.echo(backend.issue_token(name, life_s).token)


@people.command()
def copy(
    database: Annotated[
        str,
        typer.Option(envvar="BASELINE_RT_DATABASE", metavar="URL", help="An empty PostgreSQL one."),
    ],
    recordings_dir: Annotated[
        Path | None,
        typer.Option(envvar="BASELINE_RT_RECORDINGS_DIR", help="The folder that replicas share."),
    ] = None,
    machine: Annotated[
        str | None,
        typer.Option(
            envvar="BASELINE_RT_MACHINE",
            help="Where the persistent streams' headsets are plugged in.",
            show_default="the host name",
        ),
    ] = None,
    data_dir: DataDir = None,
    as_json: JsonOption = False,
) -> None:
    """Copy a data folder into a cluster's database, and show who was copied."""
    import socket
    from contextlib import closing

    from baseline_rt.store.copying import copy_store
    from baseline_rt.store.store import Store

    with needing_extra("cluster", "Copying to PostgreSQL", StoreError):
        from baseline_rt.store.postgres import PostgresDatabase
    with closing(PostgresDatabase(database)) as target, Store(_checked(data_dir)) as source:
        copy_store(source, target, recordings_dir, machine or socket.gethostname())
        _print_people(source.people(), as_json)


@people.command()
def rescue(
    folder: Annotated[Path, typer.Argument(help="A new data folder.")],
    data_dir: DataDir = None,
    as_json: JsonOption = False,
) -> None:
    """Copy all that can be read of a damaged store to a new folder, and show what was saved."""
    from baseline_rt.store import rescue

    _print_people(rescue.rescue(_checked(data_dir), folder), as_json)


def open_people(
    data_dir: Path | None, url: str | None = None
) -> "AbstractContextManager[FolderBackend | ServiceBackend]":
    """The people of the service at `url`, or else of a data folder that exists already."""
    return _backend(data_dir if url else _checked(data_dir), url)


def _backend(
    data_dir: Path | None, url: str | None
) -> "AbstractContextManager[FolderBackend | ServiceBackend]":
    from baseline_rt.cli.people_backend import open_backend

    if url is None and os.environ.get("BASELINE_RT_DATABASE"):
        raise InvalidInputError(
            "BASELINE_RT_DATABASE is set, so people are not in a data folder. Give a replica's "
            "address with --url."
        )
    return open_backend(data_dir, url, os.environ.get("BASELINE_RT_TOKEN"))


def _checked(data_dir: Path | None) -> Path | None:
    """A mistyped folder must not pass for one from which a person is already gone."""
    from baseline_rt.store.folder import STORE_NAME

    if data_dir is not None and not (data_dir.expanduser() / STORE_NAME).exists():
        raise NotFoundError(f"{data_dir} is not a data folder: it holds no {STORE_NAME}.")
    return data_dir


def _print_people(found: "list[PersonInfo]", as_json: bool) -> None:
    if as_json:
        _print_json(found)
    elif not found:
        typer.echo("Nothing is stored of anyone.")
    else:
        typer.echo("Baselines  Streams  Name")
        for person in found:
            typer.echo(f"{person.n_baselines:9}  {person.n_streams:7}  {person.name}")


def _print_json(result: object) -> None:
    import msgspec

    typer.echo(msgspec.json.encode(result))
