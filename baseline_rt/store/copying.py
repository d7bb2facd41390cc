"""Copies a data folder into a cluster's database."""

import shutil
from pathlib import Path

from sqlalchemy import Connection, Table, func, insert, select, update

from baseline_rt.errors import ConflictError
from baseline_rt.store.database import Database
from baseline_rt.store.folder import PRIVATE_FOLDER
from baseline_rt.store.store import Store
from baseline_rt.store.tables import metadata, people, requests

_ROWS_AT_ONCE = 200


def copy_store(source: Store, target: Database, recordings: Path | None, machine: str) -> None:
    """Copy every row, or none, into an empty PostgreSQL database. The source stays as it is.

    Persistent streams of headsets will come back on `machine`.
    """
    folders = [each for each in source.folder.recordings.glob("[!.]*") if any(each.iterdir())]
    if folders and recordings is None:
        raise ConflictError(
            "This folder holds recordings. Give the --recordings-dir that the replicas will share."
        )
    target.open()
    with target.transaction() as connection:
        if connection.scalar(select(func.count()).select_from(people)):
            raise ConflictError(
                "The database holds people already. Copy into an empty one, or add each person "
                "with `people export` and `people import`."
            )
    if recordings:  # first, since a copy that is cut short here can be repeated
        recordings.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
        for folder in folders:
            shutil.copytree(folder, recordings / folder.name, dirs_exist_ok=True)
    with source.database.transaction() as reading, target.transaction(is_slow=True) as writing:
        for table in metadata.sorted_tables:
            _copy_table(reading, writing, table)
        writing.execute(update(requests).values(machine=machine))


def _copy_table(reading: Connection, writing: Connection, table: Table) -> None:
    for rows in reading.execute(select(table)).partitions(_ROWS_AT_ONCE):
        writing.execute(insert(table), [row._asdict() for row in rows])
    if (key := table.autoincrement_column) is not None:
        sequence = func.pg_get_serial_sequence(table.name, key.name)
        writing.execute(select(func.setval(sequence, func.max(key))))
