"""Format 2: persistent streams' state, people's tokens, and the webhook's outbox."""

import json
from contextlib import suppress

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"


def _owner() -> sa.Column[int]:
    person = sa.ForeignKey("people.row", ondelete="CASCADE")
    return sa.Column("person", sa.Integer, person, nullable=False)


def _add_totals_to_summaries() -> None:
    op.add_column("summaries", sa.Column("ended_at", sa.Float))
    op.add_column("summaries", sa.Column("usable_s", sa.Float))
    connection = op.get_bind()
    update = sa.text('UPDATE summaries SET ended_at = :end, usable_s = :usable WHERE "row" = :row')
    for row, data in connection.execute(sa.text('SELECT "row", summary FROM summaries')).all():
        with suppress(ValueError, KeyError):  # one damaged summary must not lock the store
            old = json.loads(data)
            end, usable = old["started_at"] + old["seconds"], old["seconds"] * old["usable_share"]
            connection.execute(update, {"end": end, "usable": usable, "row": row})


def upgrade() -> None:
    with op.batch_alter_table("requests") as requests:
        requests.alter_column("person", nullable=True)
        requests.add_column(sa.Column("baseline", sa.Text))
        requests.add_column(sa.Column("state", sa.LargeBinary))
        requests.add_column(sa.Column("progress", sa.LargeBinary))
    _add_totals_to_summaries()
    op.create_table(
        "tokens",
        sa.Column("id", sa.Text, primary_key=True),
        _owner(),
        sa.Column("digest", sa.LargeBinary, nullable=False),
        sa.Column("created_at", sa.Float, nullable=False),
        sa.Column("expires_at", sa.Float, nullable=False),
    )
    op.create_table(
        "outbox",
        sa.Column("row", sa.Integer, primary_key=True),
        _owner(),
        sa.Column("id", sa.Text, nullable=False, unique=True),
        sa.Column("body", sa.LargeBinary, nullable=False),
    )
    # A rank above 0 now means learned here. In format 1, the first baseline that was learned after
    # an import got 0, and so did the first import after a learned one.
    op.execute(
        """
        UPDATE baselines SET rank = rank + 1 WHERE rank >= 0 AND person IN (
            SELECT zero.person FROM baselines AS zero WHERE zero.rank = 0 AND NOT EXISTS (
                SELECT 1 FROM baselines AS other
                WHERE other.person = zero.person AND other.rank > 0 AND other."row" < zero."row"
            )
        )
        """
    )
