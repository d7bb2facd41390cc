"""Adding or replacing a row, which each database spells in its own way."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from sqlalchemy import Connection, Executable, Table
from sqlalchemy.dialects import postgresql, sqlite


def upsert(
    connection: Connection,
    table: Table,
    key: tuple[str, ...],
    values: Mapping[str, object],
    replaced: tuple[str, ...] = (),
) -> Any:
    """Add a row, or update the one with this `key` (only its `replaced` columns, if given).

    Gives its primary key.
    """
    replaced = replaced or tuple(name for name in values if name not in key)
    statement = _statement(connection.dialect.name, table, key, replaced)
    return connection.execute(statement, values).scalar_one()


@cache
def _statement(
    dialect: str, table: Table, key: tuple[str, ...], replaced: tuple[str, ...]
) -> Executable:
    addition = (postgresql if dialect == "postgresql" else sqlite).insert(table)
    changes = {name: addition.excluded[name] for name in replaced}
    statement: Executable = addition.on_conflict_do_update(
        index_elements=key, set_=changes
    ).returning(*table.primary_key)
    return statement
