"""What the store needs of a database, whether SQLite or PostgreSQL."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from sqlalchemy import Connection, Engine, inspect

from baseline_rt.errors import StoreError


class Database(ABC):
    """One connection, used by one thread at a time. Its faults come as `StoreError`."""

    def __init__(self, engine: Engine) -> None:
        engine.hide_parameters = True  # they hold names, and errors reach logs
        self._engine = engine
        self._lock = threading.RLock()
        self._closed = False

    @abstractmethod
    def open(self) -> None:
        """Create or migrate the tables. A database that is refused is not written to."""

    @abstractmethod
    def scrub(self) -> None:
        """Remove what deleted rows have left behind, as far as that can be done."""

    def close(self) -> None:
        """Wait for the transaction under way, and refuse any other."""
        with self._lock:
            self._closed = True
            self._engine.dispose()

    @contextmanager
    def transaction(self, is_slow: bool = False) -> Iterator[Connection]:
        """All or nothing, and on disk when the block ends.

        One that `is_slow` may take seconds between its statements.
        """
        with self._connection() as connection:
            self._begin(connection, is_slow)
            yield connection
            connection.commit()

    @abstractmethod
    def _begin(self, connection: Connection, is_slow: bool) -> None: ...

    @abstractmethod
    def _plain_faults(self) -> AbstractContextManager[None]: ...

    @contextmanager
    def _connection(self) -> Iterator[Connection]:
        with self._lock, self._plain_faults():
            if self._closed:
                raise StoreError("The store has been closed.")
            with self._engine.connect() as connection:
                yield connection


def stated_format(connection: Connection) -> str | None:
    """The revision of the tables: None if there are no tables, and empty if they state none."""
    tables = inspect(connection).get_table_names()
    if "alembic_version" not in tables:
        return "" if tables else None
    return str(connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar())


def migrate(connection: Connection) -> None:
    """Bring the tables to the latest format, within the caller's transaction."""
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "baseline_rt.store:migrations")
    command.upgrade(config, "head")
