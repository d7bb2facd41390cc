"""Copies what can still be read of a damaged store into a new data folder."""

import shutil
import sqlite3
import time
import zlib
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import msgspec
from sqlalchemy import Connection, Table, insert, select, update
from sqlalchemy.exc import IntegrityError

from baseline_rt.engine.baseline.codec import MAX_STORED_BYTES
from baseline_rt.engine.baseline.model import Baseline
from baseline_rt.errors import ConflictError, StoreError
from baseline_rt.messages import Screening
from baseline_rt.store.folder import PRIVATE_FOLDER, STORE_NAME, DataFolder
from baseline_rt.store.records import PersonInfo, StreamSummary
from baseline_rt.store.sqlite import check_format
from baseline_rt.store.store import Store
from baseline_rt.store.tables import baselines, contents, people, requests, summaries
from baseline_rt.store.writes import describe, put_baseline, summary_values

_MAX_UNREADABLE_RUN = 20_000
# What is garbled, or belongs to a row that is lost, raises one of these and stays behind.
_GARBLED = (IntegrityError, msgspec.DecodeError, KeyError, TypeError, ValueError)


def rescue(damaged: Path | None, destination: Path) -> list[PersonInfo]:
    """Copy a damaged folder into a new one, and list who is in it. The first is only read.

    Tokens stay behind, since a damaged page could bring back one that was revoked.
    """
    if (destination.expanduser() / STORE_NAME).exists():
        raise ConflictError(f"{destination} holds a store already. Choose a new folder.")
    with closing(DataFolder(damaged)) as folder:
        folder.acquire()
        with closing(_open(folder.store_file)) as source, Store(destination) as store:
            with store.database.transaction() as connection:
                _copy(source, connection, people, {})
                _copy_summaries(source, connection)
                _copy(source, connection, requests, {"request": dict})
                _copy_baselines(source, connection)
                theirs = set(connection.scalars(select(people.c.folder)))
            for path in folder.recordings.glob("*"):
                if path.name in theirs:
                    store.folder.recordings.mkdir(PRIVATE_FOLDER, exist_ok=True)
                    shutil.copytree(path, store.folder.recordings / path.name)
            return store.people()


def _open(file: Path) -> sqlite3.Connection:
    try:
        source = sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True)
        source.execute("PRAGMA writable_schema = ON")  # lets SQLite read a file that is cut short
        (found,) = source.execute("SELECT max(version_num) FROM alembic_version").fetchone()
    except sqlite3.Error as error:
        raise StoreError(f"Nothing can be read from {file} ({error}). Restore a backup.") from None
    check_format(file, str(found))
    return source


def _copy(
    source: sqlite3.Connection, connection: Connection, table: Table, json_columns: dict[str, type]
) -> None:
    for row in _readable_rows(source, table):
        with suppress(*_GARBLED):
            for column, kind in json_columns.items():
                msgspec.json.decode(row[column], type=kind)
            connection.execute(insert(table), row)


def _copy_summaries(source: sqlite3.Connection, connection: Connection) -> None:
    for row in _readable_rows(source, summaries):
        with suppress(*_GARBLED):
            summary = msgspec.json.decode(row["summary"], type=StreamSummary)
            connection.execute(insert(summaries), row | summary_values(summary))


def _copy_baselines(source: sqlite3.Connection, connection: Connection) -> None:
    """Only the file has a checksum, so each is filed anew from its file."""
    filed = {row["row"]: row for row in _readable_rows(source, baselines)}
    for content in _readable_rows(source, contents):
        with suppress(*_GARBLED):
            if zlib.crc32(content["data"]) != content["crc32"]:
                continue
            row = filed[content["baseline"]]
            baseline = Baseline.from_bytes(content["data"], MAX_STORED_BYTES)
            info = describe(baseline, str(row["device"]), time.time())
            new_row = put_baseline(connection, row["person"], int(row["rank"]), baseline, info)
            if screening := row["screening"]:
                msgspec.json.decode(screening, type=Screening)
                its_row = baselines.c.row == new_row
                connection.execute(update(baselines).where(its_row).values(screening=screening))


def _readable_rows(source: sqlite3.Connection, table: Table) -> Iterator[dict[str, Any]]:
    """One query a row, so that a bad page costs only the rows that are on it."""
    query = f"SELECT rowid, * FROM {table.name} WHERE rowid >= ? ORDER BY rowid LIMIT 1"
    start = n_unreadable = 0
    while n_unreadable < _MAX_UNREADABLE_RUN:
        try:
            found = (cursor := source.execute(query, (start,))).fetchone()
        except sqlite3.Error:
            start, n_unreadable = start + 1, n_unreadable + 1
            continue
        if found is None:
            return
        start, n_unreadable = max(start, found[0]) + 1, 0
        names = [column[0] for column in cursor.description[1:]]  # fewer in an older format
        yield dict(zip(names, found[1:], strict=True))
