"""Brings the tables to the current format. Alembic is slow to import, so it is only imported to do that."""

from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace

import sqlalchemy as sa

from searchstore.database.base import Database, Migration
from searchstore.database.engine import explaining_errors
from searchstore.database.transaction import Transaction
from searchstore.errors import DatabaseError, NoStoreError
from searchstore.tables import VERSION_TABLE, VIEWS

_PACKAGE = Path(__file__).parents[1]
SCRIPTS = _PACKAGE / "_migrations" if (_PACKAGE / "_migrations").is_dir() else _PACKAGE.parent / "migrations"


def ensure_current(database: Database, create: bool, rebuild: Callable[[Transaction], None]) -> None:
    """Opening a current store writes nothing, and what is no store is left untouched.

    A revision may empty the index. `rebuild` fills it again, in the same transaction.
    """
    with database.reading() as transaction:
        if _revision(transaction, create) == _known_revisions()[-1]:
            return
    if database.read_only:
        raise DatabaseError(f"{database.name} has an older format; {UPGRADE_REMEDY}")
    with database.migrating() as migration:
        revision = _revision(migration.transaction, create)
        if revision != _known_revisions()[-1]:
            if revision is None:
                _create(migration.transaction)
                return
            with explaining_errors(database.schema, database.name):
                _upgrade(migration, revision)
            rebuild(migration.transaction)


UPGRADE_REMEDY = "run `searchstore upgrade` on it as a user who may write, or open it once without read_only"


def _create(transaction: Transaction) -> None:
    """Create a store in the current format. A test holds it to what the migrations make."""
    schema = transaction.schema
    for table in schema.metadata.sorted_tables:
        transaction.create(table)
    for name in VIEWS:
        transaction.execute(schema.view_definition(name))
    for statement in schema.dialect.after_creating(transaction):
        transaction.execute(statement)
    zeros = dict.fromkeys(("version", "doc_count", "total_length", "last_doc_id", "fields_declared"), 0)
    transaction.run(schema.store.insert().values(id=1, **zeros))
    name = schema.prefix + VERSION_TABLE
    revision = sa.Column("version_num", sa.String(32), nullable=False)
    key = sa.PrimaryKeyConstraint("version_num", name=f"{name}_pkc")
    revisions = sa.Table(name, sa.MetaData(schema.namespace), revision, key)
    transaction.create(revisions)
    transaction.run(revisions.insert().values(version_num=_known_revisions()[-1]))


def _upgrade(migration: Migration, revision: str) -> None:
    """Alembic's own runner keeps `op` and `context` in globals, which an application's migration may be using.

    So each revision, freshly loaded, is handed objects of its own under those names.
    """
    from alembic.migration import MigrationContext
    from alembic.operations import Operations
    from alembic.script import ScriptDirectory

    if migration.connection is None:
        raise DatabaseError(f"{migration.transaction.name} has an older format; commit, and then open it to upgrade it")
    prefix = migration.transaction.schema.prefix
    scripts = ScriptDirectory(SCRIPTS)
    context = MigrationContext.configure(migration.connection, opts={"version_table": prefix + VERSION_TABLE})
    environment = SimpleNamespace(config=SimpleNamespace(attributes={"table_prefix": prefix}))
    for script in reversed([*scripts.iterate_revisions("head", revision)]):
        vars(script.module).update(op=Operations(context), context=environment)
        script.module.upgrade()
    context.stamp(scripts, "head")


def _known_revisions() -> list[str]:
    return sorted(path.name.partition("_")[0] for path in (SCRIPTS / "versions").glob("[0-9]*.py"))


def _revision(transaction: Transaction, create: bool) -> str | None:
    """The store's format, or None where there is no store yet and one may be created."""
    schema = transaction.schema
    name = transaction.name
    if problem := schema.dialect.unsupported_encoding(transaction):
        raise DatabaseError(f"{name} {problem}")
    tables = transaction.table_names()
    version_table = schema.prefix + VERSION_TABLE
    if version_table in tables:
        for (revision,) in transaction.execute(f"SELECT version_num FROM {schema.quoted(version_table)}"):
            if revision not in _known_revisions():
                raise DatabaseError(f"{name} is from a newer searchstore (format {revision}); upgrade searchstore")
            return str(revision)
        tables.remove(version_table)
    if not create:
        prefixes = sorted(each.removesuffix(VERSION_TABLE) for each in tables if each.endswith(VERSION_TABLE))
        hint = f"; it has stores with the table prefixes {', '.join(map(repr, prefixes))}" if prefixes else ""
        raise NoStoreError(f"{name} holds no search store{hint}")
    if in_the_way := tables & schema.names if schema.prefix else tables:
        raise DatabaseError(
            f"{name} is not a search store: it holds other tables ({', '.join(sorted(in_the_way)[:3])}); "
            "give a table prefix of its own to keep a store beside them"
        )
    return None
