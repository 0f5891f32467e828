"""PostgreSQL's side of the dialect."""

import time
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from functools import partial
from typing import Any, override

import psycopg
import sqlalchemy as sa
from sqlalchemy.dialects import postgresql
from sqlalchemy.dialects.postgresql.psycopg import PGDialect_psycopg
from sqlalchemy.ext.compiler import compiles

from searchstore.database.dialect import (
    WRONG_ENCODING,
    Allowance,
    Columns,
    Dialect,
    Driver,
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
from searchstore.errors import BusyError, DatabaseError, QueryError
from searchstore.tables import Column

_MIGRATION_LOCK = 0x5EA2C45702E
_POLL_SECONDS = 0.05
_NOT_OWNED = "SELECT relname FROM pg_class WHERE oid = ANY(%s::regclass[]) AND NOT pg_has_role(relowner, 'USAGE')"
_OLDER_READERS = """
    SELECT count(*) FROM (
        SELECT backend_xid FROM pg_stat_activity
        UNION ALL SELECT backend_xmin FROM pg_stat_activity
            WHERE pid != pg_backend_pid() AND coalesce(datname, current_database()) = current_database()
        UNION ALL SELECT xmin FROM pg_replication_slots
        UNION ALL SELECT transaction FROM pg_prepared_xacts
    ) AS held (id) WHERE age(id) > age(%s::text::xid8::xid)"""


class _LateralJoin(sa.Join):
    """The planner takes any JSON array for a hundred rows, and would read a whole table to join two of them."""

    inherit_cache = True


@compiles(_LateralJoin)
def _compile_lateral_join(join: _LateralJoin, compiler: Any, **options: Any) -> str:
    left, table, on = join_parts(join, compiler, options)
    name = join.right.description
    return f"{left}\nCROSS JOIN LATERAL (SELECT * FROM {table} WHERE {on} OFFSET 0) AS {name}"


@compiles(Column, "postgresql")
def _compile_column(column: Column, compiler: Any, **options: Any) -> str:
    """A column goes by its table's bare name, which a lateral join can stand in for. FROM names the schema."""
    sql: str = compiler.visit_column(column, **options)
    namespace = getattr(column.table, "schema", None)
    return sql.removeprefix(f"{compiler.preparer.quote_schema(namespace)}.") if namespace else sql


class PostgreSQL(Dialect):
    compiler = PGDialect_psycopg(paramstyle="pyformat")  # type: ignore[no-untyped-call]
    errors = psycopg.Error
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
    def inserting(self, driver: Driver, table: sa.Table, columns: Columns, merge: Merge) -> Job:
        return partial(self._insert, driver, table, columns, merge)

    def _insert(self, driver: Driver, table: sa.Table, columns: Columns, merge: Merge) -> None:
        target = f"{self.compiler.identifier_preparer.format_table(table)} ({', '.join(columns)})"
        values = [as_list(column) for column in columns.values()]
        with driver.cursor() as cursor:
            if any(merge):  # COPY cannot update.
                types = [table.c[name].type.compile(self.compiler).split()[0] for name in columns]
                arrays = ", ".join(f"%b::{type_}[]" for type_ in types)
                tail = on_conflict(table, merge, "{} || {}".format)
                cursor.execute(f"INSERT INTO {target} SELECT * FROM unnest({arrays}){tail}", [*map(list, values)])
                return
            with cursor.copy(f"COPY {target} FROM STDIN") as copy:
                for row in zip(*values, strict=True):
                    copy.write_row(row)

    @override
    def in_transaction(self, driver: Driver) -> bool:
        return not driver.closed and driver.info.transaction_status != psycopg.pq.TransactionStatus.IDLE

    @override
    def has_failed(self, driver: Driver) -> bool:
        return bool(driver.closed or driver.info.transaction_status == psycopg.pq.TransactionStatus.INERROR)

    @override
    def autocommits(self, driver: Driver) -> bool:
        return bool(driver.autocommit)

    @override
    def interrupt(self, driver: Driver) -> None:
        with suppress(psycopg.Error):  # A statement on a server that cannot be reached fails by itself.
            driver.cancel_safe()

    @override
    def explain_error(self, error: BaseException, name: str) -> DatabaseError:
        if isinstance(error, psycopg.errors.LockNotAvailable):
            return BusyError(f"{name} is held by another writer; try again, or raise the timeout")
        pooled = isinstance(error, psycopg.errors.DuplicatePreparedStatement | psycopg.errors.InvalidSqlStatementName)
        hint = '; behind PgBouncer, create the Engine with connect_args={"prepare_threshold": None}' if pooled else ""
        if isinstance(error, psycopg.errors.InsufficientPrivilege):
            hint = "; grant that right or, to upgrade the store, run `searchstore upgrade` as the role that owns it"
        return DatabaseError(f"{name}: {str(error).strip().splitlines()[0]}{hint}")

    @override
    def unsupported_encoding(self, driver: Driver) -> str | None:
        names = (driver.info.parameter_status(name) for name in ("server_encoding", "client_encoding"))
        found = {name.upper().replace("-", "") for name in names} - {"UTF8"}  # A pooler repeats the client's spelling.
        return WRONG_ENCODING.format(found.pop()) if found else None

    @override
    def run_untrusted(self, driver: Driver, namespace: str | None, sql: str, allowance: Allowance) -> Table:
        try:
            with driver.transaction(force_rollback=True), driver.cursor("searchstore") as cursor:
                driver.execute(
                    f"SET LOCAL transaction_read_only = on; SET LOCAL statement_timeout = {_ms(allowance.seconds)};"
                    f'SET LOCAL search_path = "{namespace}"'
                )
                cursor.execute(sql)  # A named cursor takes one query and nothing else.
                names = [column.name for column in cursor.description or ()]
                return first_rows(names, cursor.fetchmany(allowance.rows + 1), allowance)
        except psycopg.errors.QueryCanceled:
            raise QueryError(f"the statement ran past the time limit of {allowance.seconds:g} s") from None
        except psycopg.Error as error:
            raise QueryError(f"{error.diag.message_primary or error} (one SELECT is allowed)") from None

    @override
    def number(self, value: float) -> Any:
        return Decimal(repr(value))

    @override
    def settings_for(self, write: bool, timeout: float) -> list[str]:
        if write:  # Writers queue on the row of `store`, and each must then see what the last one committed.
            return [f"SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = {_ms(timeout)}"]
        return ["SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY; SET LOCAL jit = off"]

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
    def after_bulk_load(self, tables: Sequence[str]) -> list[str]:
        return [f"ANALYZE {', '.join(tables)}"]

    @override
    def compact(self, driver: Driver, tables: Sequence[str], timeout: float) -> None:
        """VACUUM succeeds without a word where it skips a table, or keeps rows that an older transaction can see."""
        if foreign := driver.execute(_NOT_OWNED, [list(tables)]).fetchone():
            raise DatabaseError(f"only the role that owns the table {foreign[0]} can compact the store")
        (now,), deadline = driver.execute("SELECT pg_current_xact_id()::text").fetchone(), time.monotonic() + timeout
        while driver.execute(_OLDER_READERS, [now]).fetchone()[0]:
            if time.monotonic() > deadline:
                raise BusyError("an open transaction or a standby can still see deleted rows; compact again later")
            time.sleep(_POLL_SECONDS)
        try:
            driver.execute(f"SET lock_timeout = {_ms(timeout)}")
            driver.execute(f"VACUUM (FULL, ANALYZE) {', '.join(tables)}")
        finally:
            driver.execute("RESET lock_timeout")


def own_engine(url: sa.URL, read_only: bool, timeout: float) -> sa.Engine:
    """Of several hosts, a store that may write takes the one that is the primary at the time."""
    several_hosts = "," in (url.host or "") + ",".join(url.normalized_query.get("host", ()))
    if several_hosts and not read_only and "target_session_attrs" not in url.query:
        url = url.update_query_dict({"target_session_attrs": "read-write"})
    try:
        engine = sa.create_engine(url, max_overflow=40, pool_timeout=timeout, client_encoding="utf8")
    except sa.exc.ArgumentError:
        raise DatabaseError("cannot read the database URL's host or port") from None
    sa.event.listen(engine, "connect", _prepare_only_if_direct, insert=True)
    return engine


def _prepare_only_if_direct(driver: Driver, _: object) -> None:
    """A pooler gives a process id of its own, and may run each transaction where our statements are not prepared."""
    if driver.execute("SELECT pg_backend_pid()").fetchone()[0] != driver.info.backend_pid:
        driver.prepare_threshold = None
    driver.rollback()


def default_namespace(driver: Driver) -> str:
    """The first schema of the search path. PostgreSQL passes over one that is missing, to what may be another's."""
    current, path = driver.execute("SELECT current_schema(), current_setting('search_path')").fetchone()
    first = path.partition(",")[0].strip()
    first = first.strip('"') if first.startswith('"') else first.lower()
    if current is None or first not in (current, "$user"):
        raise DatabaseError(f"the search path begins with {first!r}, which is no schema that this role can use")
    return str(current)


def _ms(seconds: float) -> int:
    return max(1, min(round(seconds * 1000), 2**31 - 1))


POSTGRESQL = PostgreSQL()
