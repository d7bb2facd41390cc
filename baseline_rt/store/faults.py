"""What SQLite and the file system raise, in plain words."""

import errno
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
from sqlalchemy.exc import DBAPIError

from baseline_rt.errors import StoreError
from baseline_rt.store.errors import DamagedStoreError, DiskFullError


@contextmanager
def plain_faults(file: Path) -> Iterator[None]:
    """Turn what SQLite and the file system raise about the store `file` into a `StoreError`."""
    try:
        yield
    except DBAPIError as error:
        raise _explain(file, error.orig) from None
    except (OSError, msgspec.DecodeError, UnicodeDecodeError) as error:
        raise _explain(file, error) from None


def _explain(file: Path, fault: BaseException | None) -> StoreError:
    code = getattr(fault, "sqlite_errorcode", sqlite3.SQLITE_ERROR) & 0xFF
    if code == sqlite3.SQLITE_FULL or getattr(fault, "errno", None) == errno.ENOSPC:
        return DiskFullError(file.parent)
    damage = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
    if code in damage and not isinstance(fault, OSError):
        return DamagedStoreError(file, f"{fault!s:.80}")
    return StoreError(
        f"The data folder {file.parent} cannot be used ({fault}). What was stored before is safe. "
        "Check that it is a folder of yours on a disk with free space, and that no other program "
        "has the store open."
    )
