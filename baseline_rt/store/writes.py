"""The changes that `Store.write` applies, any number to a transaction."""

import secrets
import time
import zlib
from dataclasses import dataclass
from typing import Protocol

import msgspec
from sqlalchemy import (
    Connection,
    bindparam,
    delete,
    func,
    insert,
    select,
    update,
)

from baseline_rt.engine.baseline.model import Baseline
from baseline_rt.errors import ConflictError
from baseline_rt.messages import Screening
from baseline_rt.store.errors import LeaseLostError
from baseline_rt.store.people import Person
from baseline_rt.store.records import BaselineInfo, Delivery, SavedStream, StreamSummary
from baseline_rt.store.tables import (
    baselines,
    contents,
    outbox,
    people,
    requests,
    summaries,
    tokens,
)
from baseline_rt.store.tokens import StoredToken
from baseline_rt.store.upsert import upsert

MAX_OUTBOX = 100_000

# Building a statement costs more than running it, and a batch may hold thousands of writes.
_FIND_PERSON = select(people.c.row).where(people.c.name == bindparam("name"))
_LOCK_PERSON = (
    select(people.c.row).where(people.c.row == bindparam("person")).with_for_update(key_share=True)
)
_LOCK_STREAM = (
    select(requests.c.holder).where(requests.c.stream == bindparam("stream")).with_for_update()
)
_NEXT_RANK = select(func.coalesce(func.max(baselines.c.rank), 0) + 1).where(
    baselines.c.person == bindparam("person"), baselines.c.rank > 0
)
_FIND_BASELINE = select(baselines.c.row).where(baselines.c.id == bindparam("id")).limit(1)
_COUNT_OUTBOX = select(func.count()).select_from(outbox)


@dataclass(frozen=True)
class SaveBaseline:
    """Store a baseline as its person's latest. `device` is the headset's profile."""

    person: Person
    device: str
    baseline: Baseline

    def apply(self, connection: Connection) -> None:
        owner = enrol(connection, self.person)
        connection.execute(_LOCK_PERSON, {"person": owner})  # or two replicas take the same rank
        rank = connection.execute(_NEXT_RANK, {"person": owner}).scalar_one()
        put_baseline(connection, owner, rank, self.baseline, self.info())

    def info(self) -> BaselineInfo:
        return describe(self.baseline, self.device, time.time())


@dataclass(frozen=True)
class SaveScreening:
    """Keep the verdicts beside the stored baseline that they were reached for."""

    person: Person
    screening: Screening

    def apply(self, connection: Connection) -> None:
        connection.execute(
            update(baselines)
            .where(baselines.c.person == enrol(connection, self.person))
            .where(baselines.c.id == self.screening.baseline_id)
            .values(screening=msgspec.json.encode(self.screening))
        )


@dataclass(frozen=True)
class SaveSummary:
    """Store a stream's summary, or bring it up to date."""

    person: Person
    summary: StreamSummary

    def apply(self, connection: Connection) -> None:
        values = summary_values(self.summary) | {"person": enrol(connection, self.person)}
        upsert(connection, summaries, ("person", "id"), values)


@dataclass(frozen=True)
class SaveStream:
    """Store a persistent stream. `person` is None once its wearer has been erased."""

    person: Person | None
    stream: SavedStream

    def apply(self, connection: Connection) -> None:
        stream, wanted = self.stream, {"id": self.stream.baseline_id}
        # The state holds a copy of its baseline's statistics, so it must not outlive that baseline.
        is_orphan = stream.baseline_id and connection.scalar(_FIND_BASELINE, wanted) is None
        upsert(
            connection,
            requests,
            ("stream",),
            {
                "stream": stream.id,
                "person": self.person and enrol(connection, self.person),
                "request": msgspec.json.encode(stream.request),
                "baseline": None if is_orphan else stream.baseline_id,
                "state": None if is_orphan else stream.state,
                "progress": stream.progress,
                "holder": stream.holder,
                "machine": stream.machine,
            },
        )


@dataclass(frozen=True)
class ForgetStream:
    """Stop opening a stream after a restart."""

    stream: str
    person: None = None

    def apply(self, connection: Connection) -> None:
        connection.execute(delete(requests).where(requests.c.stream == self.stream))


@dataclass(frozen=True)
class HoldStream:
    """Make a lease the only one under which a stream may be written."""

    stream: str
    holder: str | None
    person: None = None

    def apply(self, connection: Connection) -> None:
        its_row = requests.c.stream == self.stream
        connection.execute(update(requests).where(its_row).values(holder=self.holder))


@dataclass(frozen=True)
class CheckHolder:
    """Fail the transaction if the stream has another holder, who otherwise waits for its end."""

    stream: str
    holder: str
    has_row: bool
    person: None = None

    def apply(self, connection: Connection) -> None:
        row = connection.execute(_LOCK_STREAM, {"stream": self.stream}).first()
        if row.holder != self.holder if row else self.has_row:
            raise LeaseLostError


@dataclass(frozen=True)
class SaveToken:
    """Store a person's token, and drop those of theirs that have expired."""

    person: Person
    token: StoredToken

    def apply(self, connection: Connection) -> None:
        owner = enrol(connection, self.person)
        has_expired = tokens.c.expires_at < self.token.created_at
        connection.execute(delete(tokens).where(tokens.c.person == owner, has_expired))
        connection.execute(insert(tokens), self.token._asdict() | {"person": owner})


@dataclass(frozen=True)
class RevokeToken:
    """Delete a token."""

    id: str
    person: None = None

    def apply(self, connection: Connection) -> None:
        connection.execute(delete(tokens).where(tokens.c.id == self.id))


@dataclass(frozen=True)
class QueueDelivery:
    """Add to the webhook's outbox. Past `MAX_OUTBOX`, the oldest make way."""

    person: Person
    delivery: Delivery

    def apply(self, connection: Connection) -> None:
        values = msgspec.structs.asdict(self.delivery) | {"person": enrol(connection, self.person)}
        row = upsert(connection, outbox, ("id",), values)  # it may be a second try
        if (
            row > MAX_OUTBOX
            and (n_rows := connection.execute(_COUNT_OUTBOX).scalar_one()) > MAX_OUTBOX
        ):
            oldest = select(outbox.c.row).order_by(outbox.c.row).limit(n_rows - MAX_OUTBOX)
            connection.execute(delete(outbox).where(outbox.c.row.in_(oldest)))


@dataclass(frozen=True)
class DropDelivery:
    """Remove a delivery that has been made."""

    id: str
    person: None = None

    def apply(self, connection: Connection) -> None:
        connection.execute(delete(outbox).where(outbox.c.id == self.id))


@dataclass(frozen=True)
class PostponeDelivery:
    """Move a delivery to the end of the outbox."""

    id: str
    person: None = None

    def apply(self, connection: Connection) -> None:
        kept = outbox.c.person, outbox.c.id, outbox.c.body
        removal = delete(outbox).where(outbox.c.id == self.id).returning(*kept)
        if row := connection.execute(removal).first():
            connection.execute(insert(outbox), row._asdict())


class Write(Protocol):
    """One change. It is left out if its `person` has been erased."""

    @property
    def person(self) -> Person | None: ...

    def apply(self, connection: Connection) -> None: ...


def summary_values(summary: StreamSummary) -> dict[str, object]:
    """A summary's columns. One of format 1 has neither its end nor its usable seconds."""
    usable_s = summary.usable_s
    return {
        "id": summary.id,
        "started_at": summary.started_at,
        "ended_at": summary.ended_at or summary.started_at + summary.seconds,
        "usable_s": summary.seconds * summary.usable_share if usable_s is None else usable_s,
        "summary": msgspec.json.encode(summary),
    }


def enrol(connection: Connection, person: Person) -> int:
    """Find the person's row, or add it."""
    if person.erased:
        raise ConflictError("This person has just been erased, so nothing of them is stored.")
    row: int | None = connection.scalar(_FIND_PERSON, {"name": person.name})
    if row is None:
        values = {"name": person.name, "folder": secrets.token_hex(8)}
        # Another replica may be adding them too.
        row = int(upsert(connection, people, ("name",), values, ("name",)))
    return row


def put_baseline(
    connection: Connection, owner: int, rank: int, baseline: Baseline, info: BaselineInfo
) -> int:
    """Add a baseline, or move one that is already there to `rank`; gives its row."""
    values = {
        "person": owner,
        "id": baseline.id,
        "device": info.device,
        "key": baseline.key,
        "condition": baseline.condition,
        "kind": baseline.kind,
        "pooled": bool(baseline.pooled_from),
        "rank": rank,
        "info": msgspec.json.encode(info),
    }
    key = "id", "person", "device"
    row: int = upsert(connection, baselines, key, values, ("rank",))
    data = baseline.to_bytes()
    content = {"baseline": row, "crc32": zlib.crc32(data), "data": data}
    upsert(connection, contents, ("baseline",), content, ("baseline",))  # a stored file stays
    return row


def describe(baseline: Baseline, device: str, stored_at: float) -> BaselineInfo:
    """What lists and history show of a baseline."""
    by_band = baseline.mean.reshape(len(baseline.channels), -1).T.astype(float).round(3)
    return BaselineInfo(
        id=baseline.id,
        kind=baseline.kind,
        condition=baseline.condition,
        device=device,
        channels=list(baseline.channels),
        created_at=stored_at if baseline.created_at is None else baseline.created_at,
        seconds=float(baseline.seconds),
        pooled_from=list(baseline.pooled_from),
        band_means_db=dict(zip(baseline.settings.bands, by_band.tolist(), strict=True)),
    )
