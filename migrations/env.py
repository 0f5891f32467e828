"""Alembic's entry point.

A store that is being opened hands over its own connection. `alembic upgrade head` in a checkout migrates
`-x db=PATH_OR_URL`, else $SEARCHSTORE_DB, else searchstore.db, and takes `-x table_prefix=PREFIX`.
"""

import os

import sqlalchemy as sa
from alembic import context

from searchstore.database.opening import connect
from searchstore.tables import VERSION_TABLE, Tables

attributes = context.config.attributes


def migrate(connection: sa.Connection) -> None:
    tables = Tables(attributes["table_prefix"], connection.dialect.name)
    context.configure(
        connection=connection,
        target_metadata=tables.metadata,
        version_table=tables.prefix + VERSION_TABLE,
        include_name=lambda name, kind, _: kind != "table" or name in tables.names,
    )
    context.run_migrations()


if "connection" in attributes:
    migrate(attributes["connection"])
else:
    arguments = context.get_x_argument(as_dictionary=True)
    attributes["table_prefix"] = arguments.get("table_prefix", "")
    target = arguments.get("db") or os.environ.get("SEARCHSTORE_DB") or "searchstore.db"
    database = connect(target, attributes["table_prefix"], read_only=False, create=True, timeout=60)
    try:
        with database.migrating() as own:
            migrate(own)
    finally:
        database.close()
