"""The store in a PostgreSQL database, which any number of replicas share."""

from collections.abc import Iterator
from contextlib import contextmanager

import psycopg
from sqlalchemy import Connection, create_engine, func, make_url, select
from sqlalchemy.exc import ArgumentError, DBAPIError

from baseline_rt.errors import SettingsError, StoreError
from baseline_rt.store.database import Database, migrate, stated_format
from baseline_rt.store.errors import UnreachableStoreError
from baseline_rt.store.tables import FORMAT

_MIGRATION_LOCK = int.from_bytes(b"baseline")
# A server that has vanished is given up within seconds. The URL can set each of these otherwise.
_PATIENCE = {
    "connect_timeout": "3",
    "tcp_user_timeout": "5000",
    "keepalives_idle": "2",
    "keepalives_interval": "1",
    # A replica that is paused in a transaction would keep its streams' rows from its successor.
    "options": "-c idle_in_transaction_session_timeout=3s -c lock_timeout=10s",
}
_EXPECTED = (
    "Expected --database to be like postgresql://user:password@host:5432/name, with any "
    "@ : / or ? in the password percent-encoded."
)


class PostgresDatabase(Database):
    """Reconnects by itself. No error quotes the URL, which may hold a password."""

    def __init__(self, url: str) -> None:
        try:
            parsed = make_url(url)
        except (ArgumentError, ValueError):
            raise SettingsError(_EXPECTED) from None
        # After a second @, the rest of the password would be taken for the host, and quoted.
        if parsed.get_backend_name() not in ("postgresql", "postgres") or url.count("@") > 1:
            raise SettingsError(_EXPECTED)
        parsed = parsed.set(drivername="postgresql+psycopg", query=_PATIENCE | dict(parsed.query))
        super().__init__(create_engine(parsed, pool_size=1))

    def open(self) -> None:
        with self.transaction(is_slow=True) as connection:
            connection.execute(select(func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
            found = stated_format(connection)
            if found is not None and not found.isdecimal():
                raise StoreError(
                    "The database holds another program's tables, and has been left as it is. "
                    "Give --database one of its own."
                )
            if found and int(found) > int(FORMAT):
                raise StoreError(
                    f"The database comes from a newer version (format {found}; this one reads up "
                    f"to {FORMAT}) and has been left as it is. Upgrade baseline-rt."
                )
            if found != FORMAT:
                migrate(connection)

    def scrub(self) -> None:
        """Left to autovacuum, since rewriting the tables would stop every replica."""

    def _begin(self, connection: Connection, is_slow: bool) -> None:
        if is_slow:
            connection.exec_driver_sql(
                "SET LOCAL idle_in_transaction_session_timeout = '1min'; SET LOCAL lock_timeout = 0"
            )

    @contextmanager
    def _plain_faults(self) -> Iterator[None]:
        try:
            yield
        except DBAPIError as error:
            # Further lines quote the row, which may hold a name.
            cause = str(error.orig).partition("\n")[0]
            is_unsent = isinstance(error.orig, psycopg.OperationalError) and not error.statement
            if error.connection_invalidated or is_unsent:
                raise UnreachableStoreError(f"PostgreSQL cannot be reached ({cause}).") from None
            raise StoreError(f"PostgreSQL refused ({cause}). What was stored is safe.") from None
