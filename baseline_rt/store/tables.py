"""The tables as the latest migration leaves them."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Dialect,
    Float,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    TypeDecorator,
    UniqueConstraint,
    types,
)

FORMAT = "3"
"""The revision of the latest migration."""

metadata = MetaData()

_Int64 = Integer().with_variant(BigInteger, "postgresql")


class Text(TypeDecorator[str]):
    """PostgreSQL refuses a NUL even in a search, and a path or an import may bring one."""

    impl = types.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value.replace("\0", "\ufffd") if value and dialect.name == "postgresql" else value


def _owner(nullable: bool = False) -> Column[int]:
    return Column("person", ForeignKey("people.row", ondelete="CASCADE"), nullable=nullable)


people = Table(
    "people",
    metadata,
    Column("row", Integer, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("folder", Text, nullable=False),  # random, so that no path holds a name
)

baselines = Table(
    "baselines",
    metadata,
    Column("row", Integer, primary_key=True),
    _owner(),
    Column("id", Text, nullable=False),
    Column("device", Text, nullable=False),
    Column("key", Text, nullable=False),
    Column("condition", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("pooled", Boolean, nullable=False),
    # Order of arrival, since clocks jump. Those that came in an export are at 0 and below.
    Column("rank", Integer, nullable=False),
    Column("info", LargeBinary, nullable=False),
    Column("screening", LargeBinary),
    UniqueConstraint("id", "person", "device"),
    Index("baselines_by_rank", "person", "rank"),
)

# Apart from `baselines`, so that listing them never has to page through their windows.
contents = Table(
    "contents",
    metadata,
    Column("baseline", ForeignKey("baselines.row", ondelete="CASCADE"), primary_key=True),
    Column("crc32", _Int64, nullable=False),  # SQLite checks its own structure, but no value
    Column("data", LargeBinary, nullable=False),
)

summaries = Table(
    "summaries",
    metadata,
    Column("row", _Int64, primary_key=True),
    _owner(),
    Column("id", Text, nullable=False),
    Column("started_at", Float, nullable=False),
    Column("summary", LargeBinary, nullable=False),
    Column("ended_at", Float),
    Column("usable_s", Float),
    UniqueConstraint("person", "id"),
)

# The persistent streams, and in a cluster all streams.
requests = Table(
    "requests",
    metadata,
    Column("stream", Text, primary_key=True),
    _owner(nullable=True),  # null once its wearer has been erased
    Column("request", LargeBinary, nullable=False),
    Column("baseline", Text),  # the id of the one in force
    Column("state", LargeBinary),  # the engine's, against that baseline
    Column("progress", LargeBinary),  # its clock, its sender's count and its latest events
    Column("holder", Text),  # in a cluster, the one lease under which it may be written
    Column("machine", Text),  # and where it last ran
    Index("requests_by_person", "person"),
)

tokens = Table(
    "tokens",
    metadata,
    Column("id", Text, primary_key=True),
    _owner(),
    Column("digest", LargeBinary, nullable=False),
    Column("created_at", Float, nullable=False),
    Column("expires_at", Float, nullable=False),
)

# What the webhook has not delivered yet, in order.
outbox = Table(
    "outbox",
    metadata,
    Column("row", _Int64, primary_key=True),
    _owner(),
    Column("id", Text, nullable=False, unique=True),
    Column("body", LargeBinary, nullable=False),
)

# Erasures that have begun. One that a kill cuts short is finished when the store next opens.
erasures = Table("erasures", metadata, Column("folder", Text, primary_key=True))
