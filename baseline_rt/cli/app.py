"""The `baseline-rt` program: gathers the commands, and turns errors into one plain line."""

import io
import pkgutil
import sys
from importlib import import_module
from typing import Annotated

import typer

import baseline_rt
from baseline_rt.cli import commands
from baseline_rt.errors import BaselineError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for module in pkgutil.iter_modules(commands.__path__):
    app.add_typer(import_module(f"{commands.__name__}.{module.name}").app)


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(baseline_rt.__version__)
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Wearable EEG features aligned to a personal baseline, with reliability and drift alerts."""


def main() -> None:
    """Run the command line."""
    # Windows encodes redirected output in a code page, many of which lack µ or ².
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        app(prog_name="baseline-rt")
    except (BaselineError, OSError) as error:
        sys.exit(f"error: {error}")
