"""Format 2: a persistent stream keeps its state and outlives its wearer's erasure."""

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"


def upgrade() -> None:
    with op.batch_alter_table("requests") as requests:
        requests.alter_column("person", nullable=True)
        requests.add_column(sa.Column("baseline", sa.Text))
        requests.add_column(sa.Column("state", sa.LargeBinary))
        requests.add_column(sa.Column("saved_at", sa.Float))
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
