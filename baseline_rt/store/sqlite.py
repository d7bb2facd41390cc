"""The store as one SQLite file."""

import sqlite3
from contextlib import AbstractContextManager
from pathlib import Path

from sqlalchemy import URL, Connection, StaticPool, create_engine, event

from baseline_rt.files import PARTIAL, sync
from baseline_rt.store.database import Database, migrate, stated_format
from baseline_rt.store.errors import DamagedStoreError, NewerStoreError
from baseline_rt.store.faults import plain_faults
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


class SqliteDatabase(Database):
    """A file that only this process uses."""

    def __init__(self, file: Path) -> None:
        engine = create_engine(
            URL.create("sqlite", database=str(file)),
            poolclass=StaticPool,
            connect_args={"check_same_thread": False, "isolation_level": None},
        )
        event.listen(engine, "connect", _configure)
        super().__init__(engine)
        self._file = file

    def open(self) -> None:
        if not self._file.exists():
            self._file.touch(PRIVATE_FILE)  # SQLite gives its journal the same mode
        with self.transaction() as connection:
            if (found := stated_format(connection)) is not None:
                check_format(self._file, found)
            if connection.exec_driver_sql("PRAGMA quick_check(1)").scalar() != "ok":
                raise DamagedStoreError(self._file, "its pages do not fit together")
            if found != FORMAT:
                migrate(connection)
        with self._connection() as connection:
            # Unlike a write-ahead log, this journal writes new pages once, can be read on a full
            # disk, and leaves no copy of erased rows behind.
            connection.exec_driver_sql("PRAGMA journal_mode = DELETE")

    def scrub(self) -> None:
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

    def _begin(self, connection: Connection, is_slow: bool) -> None:
        # Left to itself, the driver would keep reads and new tables out of the transaction.
        connection.exec_driver_sql("BEGIN")

    def _plain_faults(self) -> AbstractContextManager[None]:
        return plain_faults(self._file)


def check_format(file: Path, found: str) -> None:
    """Refuse a store whose stated format this version does not know."""
    if not found.isdecimal():
        raise DamagedStoreError(file, "it does not state its format")
    if int(found) > int(FORMAT):
        raise NewerStoreError(file, found, FORMAT)


def _configure(connection: sqlite3.Connection, _record: object) -> None:
    for pragma in _PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")
