"""Atomic writing of private files."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

PARTIAL = ".partial"
"""The suffix of a file that is not whole yet."""


@contextmanager
def open_private(path: Path) -> Iterator[BinaryIO]:
    """A new file that only its owner can read, and that takes its name once it is whole."""
    descriptor, partial = tempfile.mkstemp(dir=path.parent, prefix=".", suffix=PARTIAL)
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(descriptor)
        Path(partial).replace(path)
    finally:
        Path(partial).unlink(missing_ok=True)


def write_private(path: Path, chunks: Iterable[bytes]) -> None:
    """Write the chunks through `open_private`."""
    with open_private(path) as file:
        file.writelines(chunks)


def sync(path: Path) -> None:
    """Wait until a file, or a folder's list of names, is on disk. Windows cannot sync a folder."""
    if os.name == "nt" and path.is_dir():
        return
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
