"""The keys that `update` added to a synced document."""

import sqlalchemy as sa
from alembic import context, op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    prefix = context.config.attributes["table_prefix"]
    op.add_column(f"{prefix}documents", sa.Column("added_keys", sa.Text()))
    op.execute(f"DELETE FROM {prefix}blocks")
    op.drop_column(f"{prefix}blocks", "positions")
    op.execute(f"UPDATE {prefix}store SET fingerprint = NULL")
