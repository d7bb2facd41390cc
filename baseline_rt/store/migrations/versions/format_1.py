"""Format 1. A migration that has been released never changes: add another."""

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def _owner() -> sa.Column[int]:
    person = sa.ForeignKey("people.row", ondelete="CASCADE")
    return sa.Column("person", sa.Integer, person, nullable=False)


def upgrade() -> None:
    op.create_table(
        "people",
        sa.Column("row", sa.Integer, primary_key=True),
        sa.Column("name", sa.Text, nullable=False, unique=True),
        sa.Column("folder", sa.Text, nullable=False),
    )
    op.create_table(
        "baselines",
        sa.Column("row", sa.Integer, primary_key=True),
        _owner(),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("device", sa.Text, nullable=False),
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("condition", sa.Text, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("pooled", sa.Boolean, nullable=False),
        sa.Column("rank", sa.Integer, nullable=False),
        sa.Column("info", sa.LargeBinary, nullable=False),
        sa.Column("screening", sa.LargeBinary),
        sa.UniqueConstraint("id", "person", "device"),
    )
    op.create_index("baselines_by_rank", "baselines", ["person", "rank"])
    op.create_table(
        "contents",
        sa.Column(
            "baseline",
            sa.Integer,
            sa.ForeignKey("baselines.row", ondelete="CASCADE"),
            primary_key=True,
        ),
        sa.Column("crc32", sa.Integer, nullable=False),
        sa.Column("data", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "summaries",
        sa.Column("row", sa.Integer, primary_key=True),
        _owner(),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("started_at", sa.Float, nullable=False),
        sa.Column("summary", sa.LargeBinary, nullable=False),
        sa.UniqueConstraint("person", "id"),
    )
    op.create_table(
        "requests",
        sa.Column("stream", sa.Text, primary_key=True),
        _owner(),
        sa.Column("request", sa.LargeBinary, nullable=False),
    )
    op.create_table("erasures", sa.Column("folder", sa.Text, primary_key=True))
