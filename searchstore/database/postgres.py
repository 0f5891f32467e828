"""PostgreSQL's side of the dialect."""

import time
from collections.abc import Sequence
from decimal import Decimal
from functools import partial
from typing import Any, cast, override

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql
from sqlalchemy.dialects.postgresql.psycopg import PGDialect_psycopg
from sqlalchemy.ext.compiler import compiles

from searchstore.database.dialect import (
    OWN_STATEMENT,
    WRONG_ENCODING,
    Allowance,
    Columns,
    Dialect,
    Expression,
    Job,
    Merge,
    Select,
    Table,
    as_list,
    first_rows,
    join_parts,
    on_conflict,
)
from searchstore.database.engine import EngineTransaction
from searchstore.database.statements import json_array
from searchstore.database.transaction import Transaction
from searchstore.errors import BusyError, DatabaseError, QueryError
from searchstore.tables import StoreColumn

_MIGRATION_LOCK = 0x5EA2C45702E
_POLL_SECONDS = 0.05
_LOCK_NOT_AVAILABLE = "55P03"
_CANCELLED = "57014"
_CONFLICTS = ("40001", "40P01")
_BEHIND_POOLER = '; behind PgBouncer, create the Engine with connect_args={"prepare_threshold": None}'
_REMEDIES = {
    "42P05": _BEHIND_POOLER,  # A prepared statement exists already,
    "26000": _BEHIND_POOLER,  # or does not exist.
    "42501": "; grant that right or, to upgrade the store, run `searchstore upgrade` as the role that owns it",
}
_USERS_TEXT = {
    "documents": ("key", "source", "origin", "body"),
    "terms": ("term",),
    "words": ("spelling", "word"),
    "attributes": ("string", "sort_key", "long_string"),
}
_NOT_OWNED = """
    SELECT relname FROM pg_class WHERE oid = ANY(%(tables)s::text[]::regclass[])
    AND NOT pg_has_role(relowner, 'USAGE')"""
_OLDER_READERS = """
    SELECT count(*) FROM (
        SELECT backend_xid FROM pg_stat_activity
        UNION ALL SELECT backend_xmin FROM pg_stat_activity
            WHERE pid != pg_backend_pid() AND coalesce(datname, current_database()) = current_database()
        UNION ALL SELECT xmin FROM pg_replication_slots
        UNION ALL SELECT transaction FROM pg_prepared_xacts
    ) AS held (id) WHERE age(id) > age(%(now)s::text::xid8::xid)"""


class ConflictError(BusyError, sa.exc.OperationalError):
    """A deadlock or a serialization failure. An application's retry loop knows it as SQLAlchemy's own."""

    def __init__(self, message: str, cause: BaseException) -> None:
        super().__init__(None, None, cause)
        self.args = (message,)


class _LateralJoin(sa.Join):
    """The planner takes any JSON array for a hundred rows, and would read a whole table to join two of them."""

    inherit_cache = True


@compiles(_LateralJoin)
def _compile_lateral_join(join: _LateralJoin, compiler: Any, **options: Any) -> str:
    left, table, on = join_parts(join, compiler, options)
    name = join.right.description
    return f"{left}\nCROSS JOIN LATERAL (SELECT * FROM {table} WHERE {on} OFFSET 0) AS {name}"


@compiles(StoreColumn, "postgresql")
def _compile_column(column: StoreColumn, compiler: Any, **options: Any) -> str:
    """A column goes by its table's bare name, which a lateral join can stand in for. FROM names the schema."""
    sql: str = compiler.visit_column(column, **options)
    namespace = getattr(column.table, "schema", None)
    return sql.removeprefix(f"{compiler.preparer.quote_schema(namespace)}.") if namespace else sql


class PostgreSQL(Dialect):
    compiler = PGDialect_psycopg(paramstyle="pyformat")  # type: ignore[no-untyped-call]
    list_tables = "SELECT table_name FROM information_schema.tables WHERE table_schema = %(namespace)s"
    list_indexes = "SELECT indexname FROM pg_indexes WHERE schemaname = %(namespace)s"
    begin_read = begin_write = "BEGIN"
    begins_lazily = False
    is_self_contained = False

    @override
    def elements(self, array: Expression, type_: Any, name: str | None = None) -> tuple[sa.FromClause, Expression]:
        function = sa.func.json_array_elements_text(sa.cast(array, postgresql.JSON))
        table = function.table_valued("value", name=name, joins_implicitly=True)
        return table, sa.cast(table.c.value, type_)

    @override
    def records(self, array: Expression, **types: Any) -> Select:
        table = sa.func.json_array_elements(sa.cast(array, postgresql.JSON)).table_valued("value")
        return sa.select(
            *(
                sa.cast(table.c.value.op("->>")(sa.literal_column(str(n))), type_).label(name)
                for n, (name, type_) in enumerate(types.items())
            )
        )

    @override
    def json_string(self, literal: Expression) -> Expression:
        text = sa.cast(literal, postgresql.JSON).op("#>>", return_type=sa.Text)(sa.literal_column("'{}'"))
        return sa.cast(text, sa.Text).collate("C")

    @override
    def concatenated(self, column: Expression, separator: str) -> Expression:
        return sa.func.string_agg(sa.cast(column, sa.Text), separator)

    @override
    def joined_bytes(self, column: Expression, key: Expression) -> Expression:
        return sa.func.string_agg(column, postgresql.aggregate_order_by(sa.literal_column("''::bytea"), key))

    @override
    def join_in_order(self, left: sa.FromClause, right: sa.FromClause, on: Expression) -> sa.Join:
        return _LateralJoin(left, right, on) if isinstance(right, sa.Table) else left.join(right, on)

    @override
    def inserting(self, transaction: Transaction, table: sa.Table, columns: Columns, merge: Merge) -> Job:
        """Each column goes as one JSON array, which every driver can send."""
        cells = []
        arrays = []
        values = {}
        for name, column in columns.items():
            if isinstance(table.c[name].type, sa.LargeBinary):
                cells.append(f"decode({name}, 'hex')")
                column = [each.hex() for each in as_list(column)]
            else:
                cells.append(f"{name}::{table.c[name].type.compile(self.compiler).partition(' COLLATE')[0]}")
            arrays.append(f"json_array_elements_text(%({name})s::text::json)")
            values[name] = json_array(column)
        target = self.compiler.identifier_preparer.format_table(table)
        names = ", ".join(columns)
        rows = f"SELECT {', '.join(cells)} FROM ROWS FROM ({', '.join(arrays)}) AS given ({names})"
        sql = f"INSERT INTO {target} ({names}) {rows}{on_conflict(table, merge, '{} || {}'.format)}"
        return partial(transaction.send, sql, values)

    @override
    def explain_error(self, error: BaseException, name: str) -> DatabaseError:
        code = getattr(error, "sqlstate", None) or ""
        if code == _LOCK_NOT_AVAILABLE:
            return BusyError(f"{name} is held by another writer; try again, or raise the timeout")
        if code in _CONFLICTS:
            return ConflictError(f"{name}: {_first_line(error)}; run the transaction again", error)
        return DatabaseError(f"{name}: {_first_line(error)}{_REMEDIES.get(code, '')}")

    @override
    def unsupported_encoding(self, transaction: Transaction) -> str | None:
        (names,) = transaction.execute("SELECT current_setting('server_encoding'), current_setting('client_encoding')")
        # psycopg gives bytes under SQL_ASCII.
        found = {name.decode() if isinstance(name, bytes) else name for name in names} - {"UTF8", "UNICODE"}
        return WRONG_ENCODING.format(found.pop()) if found else None

    @override
    def run_untrusted(self, transaction: Transaction, sql: str, allowance: Allowance) -> Table:
        connection = cast(EngineTransaction, transaction).connection
        options = {**OWN_STATEMENT, "no_parameters": True}
        transaction.execute("SAVEPOINT searchstore_confined")
        try:
            transaction.execute("SET LOCAL transaction_read_only = on")
            transaction.execute(f"SET LOCAL statement_timeout = {_ms(allowance.seconds)}")
            transaction.execute(f'SET LOCAL search_path = "{transaction.schema.namespace}"')
            # A cursor is declared for one query and nothing else. psycopg declares one to stream, and asyncpg does not.
            if connection.dialect.driver == "asyncpg":
                connection.exec_driver_sql(f"DECLARE searchstore CURSOR FOR {sql}", None, options)
            with connection.exec_driver_sql(sql, None, options | {"stream_results": True}) as result:
                return first_rows([*result.keys()], map(tuple, result), allowance)
        except (sa.exc.DBAPIError, self.errors) as failure:
            error = getattr(failure, "orig", failure)
            if getattr(error, "sqlstate", None) == _CANCELLED:
                raise QueryError(f"the statement ran past the time limit of {allowance.seconds:g} s") from None
            raise QueryError(f"{_first_line(error)} (one SELECT is allowed)") from None
        finally:
            transaction.execute("ROLLBACK TO SAVEPOINT searchstore_confined")

    @override
    def number(self, value: float) -> Any:
        return Decimal(repr(value))

    @override
    def settings_for(self, write: bool, timeout: float) -> list[str]:
        if write:  # Writers queue on the row of `store`, and each must then see what the last one committed.
            return self.in_one_trip(
                "SET TRANSACTION ISOLATION LEVEL READ COMMITTED", f"SET LOCAL lock_timeout = {_ms(timeout)}"
            )
        return self.in_one_trip("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY", "SET LOCAL jit = off")

    def in_one_trip(self, *statements: str) -> list[str]:
        return ["; ".join(statements)]

    @override
    def before_migrating(self, namespace: str | None) -> list[str]:
        # CREATE SCHEMA IF NOT EXISTS would ask for a right that a role may lack and not need.
        create = f"""IF to_regnamespace('"{namespace}"') IS NULL THEN CREATE SCHEMA "{namespace}"; END IF"""
        return [
            f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})",
            f"DO $$ BEGIN {create}; END $$",
            f'SET LOCAL search_path = "{namespace}"',
        ]

    @override
    def after_creating(self, transaction: Transaction) -> list[str]:
        """The planner's samples would keep deleted text. Citus refuses to turn them off for a table it has placed."""
        prefix = transaction.schema.quoted(transaction.schema.prefix)
        ((has_citus,),) = transaction.execute("SELECT to_regclass('pg_dist_partition') IS NOT NULL")
        placed = f"SELECT 1 FROM pg_dist_partition WHERE logicalrelid = '{prefix}documents'::regclass"
        if has_citus and transaction.execute(placed):
            return []
        return [
            f"ALTER TABLE {prefix}{table} {', '.join(f'ALTER {name} SET STATISTICS 0' for name in columns)}"
            for table, columns in _USERS_TEXT.items()
        ]

    @override
    def after_bulk_load(self, tables: Sequence[str]) -> list[str]:
        return [f"ANALYZE {', '.join(tables)}"]

    @override
    def compact(self, transaction: Transaction, tables: Sequence[str], timeout: float) -> None:
        """VACUUM succeeds without a word where it skips a table, or keeps rows that an older transaction can see."""
        if foreign := transaction.execute(_NOT_OWNED, {"tables": list(tables)}):
            raise DatabaseError(f"only the role that owns the table {foreign[0][0]} can compact the store")
        ((now,),) = transaction.execute("SELECT pg_current_xact_id()::text")
        deadline = time.monotonic() + timeout
        while transaction.execute(_OLDER_READERS, {"now": now})[0][0]:
            if time.monotonic() > deadline:
                raise BusyError("an open transaction or a standby can still see deleted rows; compact again later")
            time.sleep(_POLL_SECONDS)
        try:
            transaction.execute(f"SET lock_timeout = {_ms(timeout)}")
            transaction.execute(f"VACUUM (FULL, ANALYZE) {', '.join(tables)}")
        finally:
            transaction.execute("RESET lock_timeout")


def default_namespace(transaction: Transaction) -> str:
    """The first schema of the search path. PostgreSQL passes over one that is missing, to what may be another's."""
    ((current, path),) = transaction.execute("SELECT current_schema(), current_setting('search_path')")
    first = path.partition(",")[0].strip()
    first = first.strip('"') if first.startswith('"') else first.lower()
    if current is None or first not in (current, "$user"):
        raise DatabaseError(f"the search path begins with {first!r}, which is no schema that this role can use")
    return str(current)


def _first_line(error: BaseException) -> str:
    """SQLAlchemy wraps an error of asyncpg's in one of its own."""
    return str(error.__cause__ or error).strip().partition("\n")[0]


def _ms(seconds: float) -> int:
    return max(1, min(round(seconds * 1000), 2**31 - 1))
