"""Writes a command's files without ever harming the ones that it reads."""

import os
import sys
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

import typer

from baseline_rt.errors import InvalidInputError


def check_outputs(inputs: Sequence[Path | None], outputs: Sequence[Path | None]) -> None:
    """Refuse, before any work, a path that is used twice or cannot be written."""
    used = [path for path in inputs if path is not None]
    for path in filter(None, outputs):
        if any(_same(path, other) for other in used):
            raise InvalidInputError(
                f"{path} would be overwritten, as this command also reads or writes it. "
                "Choose another name."
            )
        if path.is_dir() or not path.parent.is_dir():
            raise InvalidInputError(f"Expected a file in a folder that exists, but got {path}.")
        used.append(path)


def check_extension(path: Path | None, known: Collection[str]) -> None:
    """Refuse a name that promises a format which the command does not write."""
    if path and path.suffix and path.suffix.lower() not in known:
        raise InvalidInputError(
            f"Expected an output that ends in one of {', '.join(known)}, but got {path.name}."
        )


def write_output(path: Path | None, chunks: Iterable[bytes]) -> None:
    """Write to standard output, or to a private file that appears only once it is whole."""
    from baseline_rt.files import write_private

    if path is None:
        _write_to_stdout(chunks)
    elif path.exists() and not path.is_file():  # a pipe or a device
        with path.open("wb") as file:
            file.writelines(chunks)
    else:
        write_private(path.resolve(), chunks)


def _write_to_stdout(chunks: Iterable[bytes]) -> None:
    try:
        sys.stdout.buffer.writelines(chunks)
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would complain again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise typer.Exit from None


def _same(path: Path, other: Path) -> bool:
    if path.exists() and other.exists():
        return path.samefile(other)
    return path.resolve() == other.resolve()
