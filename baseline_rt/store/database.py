"""One SQLite connection: its settings, its format, and its faults in plain words."""

import errno
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
from sqlalchemy import URL, Connection, StaticPool, create_engine, event, inspect
from sqlalchemy.exc import DBAPIError

from baseline_rt.errors import StoreError
from baseline_rt.files import PARTIAL, sync
from baseline_rt.store.errors import DamagedStoreError, DiskFullError, NewerStoreError
from baseline_rt.store.folder import PRIVATE_FILE
from baseline_rt.store.tables import FORMAT

_PRAGMAS = (
    "page_size = 16384",  # most of the file is baselines, each many pages long
    "synchronous = EXTRA",
    "fullfsync = ON",  # on macOS a plain fsync stops at the drive's cache
    "foreign_keys = ON",
    "secure_delete = ON",
    "temp_store = MEMORY",  # or SQLite would put rows in the system's temporary folder
)


class Database:
    """A checked and migrated store file, used by one thread at a time."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._lock = threading.RLock()
        self._closed = False
        self._engine = create_engine(
            URL.create("sqlite", database=str(file)),
            poolclass=StaticPool,
            connect_args={"check_same_thread": False, "isolation_level": None},
            hide_parameters=True,  # they hold names, and errors reach logs
        )
        event.listen(self._engine, "connect", _configure)

    def open(self) -> None:
        """Create or migrate the tables. A file that is refused is not written to."""
        if not self._file.exists():
            self._file.touch(PRIVATE_FILE)  # SQLite gives its journal the same mode
        with self.transaction() as connection:
            found = self._format(connection)
            if connection.exec_driver_sql("PRAGMA quick_check(1)").scalar() != "ok":
                raise DamagedStoreError(self._file, "its pages do not fit together")
            if found != FORMAT:
                _migrate(connection)
        with self._connection() as connection:
            # Unlike a write-ahead log, this journal writes new pages once, can be read on a full
            # disk, and leaves no copy of erased rows behind.
            connection.exec_driver_sql("PRAGMA journal_mode = DELETE")

    def close(self) -> None:
        """Wait for the transaction under way, and refuse any other."""
        with self._lock:
            self._closed = True
            self._engine.dispose()

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        """All or nothing, and on disk when the block ends."""
        with self._connection() as connection:
            # Left to itself, the driver would keep reads and new tables out of the transaction.
            connection.exec_driver_sql("BEGIN")
            yield connection
            connection.commit()

    def rebuild(self) -> None:
        """Write the file afresh: moving rows between pages leaves copies that deleting misses."""
        # A plain VACUUM would build its copy outside the data folder.
        file = self._file.resolve()
        copy = file.with_suffix(PARTIAL)
        with self._lock, plain_faults(self._file):
            try:
                copy.touch(PRIVATE_FILE)
                with self._connection() as connection:
                    connection.exec_driver_sql("VACUUM INTO ?", (str(copy),))
                sync(copy)
                self._engine.dispose()
                copy.replace(file)
                sync(file.parent)
            finally:
                copy.unlink(missing_ok=True)

    @contextmanager
    def _connection(self) -> Iterator[Connection]:
        with self._lock, plain_faults(self._file):
            if self._closed:
                raise StoreError("The store has been closed.")
            with self._engine.connect() as connection:
                yield connection

    def _format(self, connection: Connection) -> str | None:
        tables = inspect(connection).get_table_names()
        if not tables:
            return None
        found = ""
        if "alembic_version" in tables:
            query = "SELECT version_num FROM alembic_version"
            found = str(connection.exec_driver_sql(query).scalar())
        check_format(self._file, found)
        return found


def check_format(file: Path, found: str) -> None:
    """Refuse a store whose stated format this version does not know."""
    if not found.isdecimal():
        raise DamagedStoreError(file, "it does not state its format")
    if int(found) > int(FORMAT):
        raise NewerStoreError(file, found, FORMAT)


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


def _configure(connection: sqlite3.Connection, _record: object) -> None:
    for pragma in _PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")


def _migrate(connection: Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "baseline_rt.store:migrations")
    command.upgrade(config, "head")
