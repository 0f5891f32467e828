"""The entry point of Alembic's own command. A store that is being opened runs the revisions itself.

`alembic upgrade head` in a checkout migrates
`-x db=PATH_OR_URL`, else $SEARCHSTORE_DB, else searchstore.db, and takes `-x table_prefix=PREFIX` and
`-x schema=NAME`.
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


arguments = context.get_x_argument(as_dictionary=True)
attributes["table_prefix"] = arguments.get("table_prefix", "")
target = arguments.get("db") or os.environ.get("SEARCHSTORE_DB") or "searchstore.db"
database = connect(
    target, attributes["table_prefix"], arguments.get("schema"), read_only=False, create=True, timeout=60
)
try:
    with database.migrating() as migration:
        assert migration.connection, "a database that the store has opened itself has one"
        migrate(migration.connection)
finally:
    database.close()
