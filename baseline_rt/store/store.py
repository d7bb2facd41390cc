"""People, their baselines and their persistent streams, in a data folder or a shared database."""

import shutil
import threading
import zlib
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self
from weakref import WeakValueDictionary

import msgspec
from sqlalchemy import Connection, Select, bindparam, delete, func, insert, select, update

from baseline_rt.engine.baseline.codec import MAX_STORED_BYTES
from baseline_rt.engine.baseline.model import Baseline
from baseline_rt.errors import ConflictError, NotFoundError, StoreError
from baseline_rt.store.database import Database
from baseline_rt.store.faults import plain_faults
from baseline_rt.store.folder import PRIVATE_FOLDER, DataFolder
from baseline_rt.store.people import ANONYMOUS, Person, clean_name
from baseline_rt.store.records import Delivery, PersonInfo, SavedStream
from baseline_rt.store.sqlite import SqliteDatabase
from baseline_rt.store.tables import (
    baselines,
    contents,
    erasures,
    outbox,
    people,
    requests,
    summaries,
    tokens,
)
from baseline_rt.store.tokens import StoredToken
from baseline_rt.store.writes import Write, enrol

_CONTENT = select(contents.c.crc32, contents.c.data).where(contents.c.baseline == bindparam("row"))


class Store:
    """Holds a data folder until it is closed.

    Any thread may call it. Every method but `person` waits for the disk, and raises `StoreError`
    if that fails. With a shared `database`, recordings are kept only in `shared_recordings`.
    """

    def __init__(
        self,
        folder: Path | None = None,
        database: Database | None = None,
        shared_recordings: Path | None = None,
    ) -> None:
        self.folder = DataFolder(folder, shared_recordings)
        self.database = database or SqliteDatabase(self.folder.store_file)
        self._keeps_recordings = database is None or self.folder.is_shared
        self._handles: WeakValueDictionary[str, Person] = WeakValueDictionary()
        self._handles_lock = threading.Lock()
        with ExitStack() as on_failure, plain_faults(self.folder.store_file):
            on_failure.callback(self.close)
            self.folder.acquire()
            self.folder.remove_partial_files()
            self.database.open()
            on_failure.pop_all()
        with suppress(StoreError):  # it stays on the list, and need not stop the service
            self.finish_erasures()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Let go of the folder."""
        self.database.close()
        self.folder.close()

    def person(self, name: str | None) -> Person:
        """Get the handle for writing a person's data. It neither waits nor stores anything."""
        name = ANONYMOUS if name is None else clean_name(name)
        with self._handles_lock:
            return self._handles.setdefault(name, Person(name))

    def write(self, writes: Iterable[Write]) -> None:
        """Apply all or none, leaving out those of erased people. They are on disk on return."""
        with self.database.transaction() as connection:
            for write in writes:
                if not (write.person and write.person.erased):
                    write.apply(connection)

    def baseline(self, baseline_id: str, person: Person | None = None) -> Baseline:
        """The baseline with this id, whoever it belongs to unless `person` is given."""
        return _loaded(self.baseline_file(baseline_id, person))

    def baseline_file(self, baseline_id: str, person: Person | None = None) -> bytes:
        """The same baseline as `Baseline.save` would write it."""
        query = _owned_by(person).where(baselines.c.id == baseline_id)
        if found := self._files(query.order_by(baselines.c.row).limit(1)):
            return found[0]
        raise NotFoundError(f"No stored baseline has the id {baseline_id!r:.80}.")

    def latest_baseline(
        self, person: Person, device: str, key: str, condition: str
    ) -> Baseline | None:
        """The explicit baseline that was stored last, or else the passive one."""
        query = _suitable(person, device, key, condition)
        query = query.order_by(baselines.c.kind != "explicit", baselines.c.rank.desc())
        return next(map(_loaded, self._files(query.limit(1))), None)

    def recent_baselines(
        self, person: Person, device: str, key: str, condition: str, limit: int
    ) -> list[Baseline]:
        """Baselines of both kinds to screen, the latest first. Pooled ones are left out."""
        query = _suitable(person, device, key, condition).where(~baselines.c.pooled)
        files = self._files(query.order_by(baselines.c.rank.desc()).limit(limit))
        return [_loaded(file) for file in files]

    def has_baseline(self, baseline_id: str, person: Person | None = None) -> bool:
        """Whether a baseline is stored, for anyone unless `person` is given."""
        with self.database.transaction() as connection:
            query = _owned_by(person).where(baselines.c.id == baseline_id).limit(1)
            return connection.scalar(query) is not None

    def holders(self) -> dict[str, str | None]:
        """Every saved stream's id, and in a cluster the lease that last held it."""
        with self.database.transaction() as connection:
            return dict(connection.execute(select(requests.c.stream, requests.c.holder)).all())

    def streams_of(self, person: Person, borrowers: bool = False) -> list[str]:
        """The ids of a person's saved streams, and if asked of those that use their baselines."""
        owner = select(people.c.row).where(people.c.name == person.name).scalar_subquery()
        is_theirs = requests.c.person == owner
        if borrowers:
            is_theirs |= requests.c.baseline.in_(
                _owned_by(person).with_only_columns(baselines.c.id)
            )
        with self.database.transaction() as connection:
            return list(connection.scalars(select(requests.c.stream).where(is_theirs)))

    def saved_stream(self, stream_id: str) -> SavedStream | None:
        """The persistent stream with this id, if there is one."""
        with self.database.transaction() as connection:
            row = connection.execute(select(requests).where(requests.c.stream == stream_id)).first()
            if row is None:
                return None
            request, is_erased = msgspec.json.decode(row.request, type=dict), row.person is None
        kept = row.baseline, row.state, row.progress, row.holder, row.machine
        return SavedStream(stream_id, request, is_erased, *kept)

    def recordings_folder(self, person: Person) -> Path:
        """Where this person's recordings go, so that export and erase find them."""
        with self.database.transaction() as connection:
            return self._make_recordings_folder(connection, person)

    def add_recording(self, person: Person, file: Path) -> None:
        """Move a file into the person's folder, in a transaction so that no erase can miss it."""
        with self.database.transaction() as connection:
            file.replace(self._make_recordings_folder(connection, person) / file.name)

    def recordings(self, person: Person) -> list[Path]:
        """A person's recordings, oldest first."""
        with self.database.transaction() as connection:
            query = select(people.c.folder).where(people.c.row == find(connection, person))
            return sorted((self.folder.recordings / str(connection.scalar(query))).glob("[!.]*"))

    def people(self) -> list[PersonInfo]:
        """Everyone of whom something is stored, by name."""
        totals = (
            select(total).where(table.c.person == people.c.row).scalar_subquery()
            for table, total in (
                (baselines, func.count()),
                (summaries, func.count()),
                (summaries, func.max(summaries.c.ended_at)),
                (summaries, func.coalesce(func.sum(summaries.c.usable_s), 0.0) / 60),
            )
        )
        with self.database.transaction() as connection:
            rows = connection.execute(select(people.c.name, *totals)).all()
        return [PersonInfo(*row) for row in sorted(rows)]  # each database has its own collation

    def tokens(self, person: Person | None = None) -> list[StoredToken]:
        """A person's tokens, or everyone's, oldest first."""
        query = select(tokens, people.c.name).join(people).order_by(tokens.c.created_at)
        query = query.where(people.c.name == person.name) if person else query
        with self.database.transaction() as connection:
            return [
                StoredToken(row.id, row.name, row.digest, row.created_at, row.expires_at)
                for row in connection.execute(query)
            ]

    def tally_tokens(self) -> tuple[int, float | None]:
        """How many tokens there are and when the last was made, which any change alters."""
        query = select(func.count(), func.max(tokens.c.created_at))
        with self.database.transaction() as connection:
            count, latest = connection.execute(query).one()
        return count, latest

    def oldest_delivery(self) -> Delivery | None:
        """The first in the webhook's outbox."""
        query = select(outbox.c.id, outbox.c.body).order_by(outbox.c.row).limit(1)
        with self.database.transaction() as connection:
            return next((Delivery(*row) for row in connection.execute(query).all()), None)

    def delete_baseline(self, person: Person, baseline_id: str) -> None:
        """Delete one baseline. One that was pooled from it stays."""
        with self.database.transaction() as connection:
            deleted = connection.execute(
                delete(baselines)
                .where(baselines.c.person == find(connection, person))
                .where(baselines.c.id == baseline_id)
            )
            _drop_orphaned_states(connection)
        if not deleted.rowcount:
            raise NotFoundError(f"This person has no baseline with the id {baseline_id!r:.80}.")

    def erase(self, person: Person) -> None:
        """Remove every byte of a person. Writes through handles given out so far are dropped.

        Their persistent streams stay, with no person, baseline or recording.
        """
        try:
            with self.database.transaction() as connection:
                row = find(connection, person)
                _detach_streams(connection, row)
                theirs = delete(people).where(people.c.row == row).returning(people.c.folder)
                connection.execute(insert(erasures).values(folder=connection.scalar(theirs)))
                _drop_orphaned_states(connection)
                with self._handles_lock:
                    self._handles.pop(person.name, person).erased = True
        finally:
            self.finish_erasures()

    def check_recordable(self) -> None:
        """Raise `ConflictError` if there is no folder for recordings."""
        if not self._keeps_recordings:
            raise ConflictError(
                "This replica keeps no recordings. Start every replica with a --recordings-dir "
                "that they all share."
            )

    def finish_erasures(self) -> None:
        """Delete the recordings of those who have been erased, if they can be reached from here."""
        if not self._keeps_recordings:
            return
        with self.database.transaction() as connection:
            folders = connection.scalars(select(erasures.c.folder)).all()
        if not folders:
            return
        with plain_faults(self.folder.store_file):
            self.folder.remove_abandoned_staging()
            for path in self.folder.recordings.glob("*"):
                if path.name in folders:
                    with suppress(FileNotFoundError):  # another replica is deleting it too
                        shutil.rmtree(path)
        self.database.scrub()
        with self.database.transaction() as connection:
            connection.execute(delete(erasures).where(erasures.c.folder.in_(folders)))

    def _make_recordings_folder(self, connection: Connection, person: Person) -> Path:
        self.check_recordable()
        query = select(people.c.folder).where(people.c.row == enrol(connection, person))
        folder = self.folder.recordings / str(connection.scalar(query))
        with plain_faults(self.folder.store_file):
            self.folder.recordings.mkdir(PRIVATE_FOLDER, exist_ok=True)
            folder.mkdir(PRIVATE_FOLDER, exist_ok=True)
        return folder

    def _files(self, query: Select[int, str]) -> list[bytes]:
        with self.database.transaction() as connection:
            # In two steps, or sorting would read the windows of every candidate.
            found = [
                (baseline_id, *connection.execute(_CONTENT, {"row": row}).one())
                for row, baseline_id in connection.execute(query).all()
            ]
        return [_checked(*each) for each in found]


def find(connection: Connection, person: Person) -> int:
    """The row of a person of whom something is stored; raises `NotFoundError`."""
    row: int | None = connection.scalar(select(people.c.row).where(people.c.name == person.name))
    if row is None:
        raise NotFoundError(
            "Nothing is stored under that name. `baseline-rt people list` shows who is known."
        )
    return row


def _detach_streams(connection: Connection, owner: int) -> None:
    theirs = select(requests.c.stream, requests.c.request).where(requests.c.person == owner)
    for stream_id, request in connection.execute(theirs).all():
        fields = msgspec.json.decode(request) | {"person": None, "baseline": None, "record": False}
        connection.execute(
            update(requests)
            .where(requests.c.stream == stream_id)
            .values(person=None, request=msgspec.json.encode(fields), baseline=None)
            .values(state=None, progress=None, holder=None)
        )


def _drop_orphaned_states(connection: Connection) -> None:
    is_orphan = requests.c.baseline.is_not(None) & requests.c.baseline.not_in(
        select(baselines.c.id)
    )
    connection.execute(update(requests).where(is_orphan).values(baseline=None, state=None))


def _loaded(file: bytes) -> Baseline:
    return Baseline.from_bytes(file, MAX_STORED_BYTES)


def _owned_by(person: Person | None) -> Select[int, str]:
    query = select(baselines.c.row, baselines.c.id)
    return query.join(people).where(people.c.name == person.name) if person else query


def _suitable(person: Person, device: str, key: str, condition: str) -> Select[int, str]:
    return _owned_by(person).where(
        people.c.name != ANONYMOUS,
        baselines.c.device == device,
        baselines.c.key == key,
        baselines.c.condition == condition,
    )


def _checked(baseline_id: str, crc32: int, data: bytes) -> bytes:
    if zlib.crc32(data) != crc32:
        raise StoreError(
            f"The stored baseline {baseline_id} is damaged. Delete it, then calibrate or import it."
        )
    return data
