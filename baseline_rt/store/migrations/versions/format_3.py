"""Format 3: which replica holds a stream, and integers as wide in PostgreSQL as in SQLite."""

import sqlalchemy as sa
from alembic import op

revision = "3"
down_revision = "2"


def upgrade() -> None:
    op.add_column("requests", sa.Column("holder", sa.Text))
    op.add_column("requests", sa.Column("machine", sa.Text))
    op.create_index("requests_by_person", "requests", ["person"])
    if op.get_bind().dialect.name == "postgresql":
        op.alter_column("contents", "crc32", type_=sa.BigInteger)
        for table in "summaries", "outbox":  # each write to these uses up a number
            op.alter_column(table, "row", type_=sa.BigInteger)
            op.execute(f"ALTER SEQUENCE {table}_row_seq AS bigint")
