"""PostgreSQL's side of the dialect."""

from collections.abc import Sequence
from decimal import Decimal
from functools import partial
from typing import Any

import psycopg
import sqlalchemy as sa
from sqlalchemy.dialects import postgresql
from sqlalchemy.dialects.postgresql.psycopg import PGDialect_psycopg
from sqlalchemy.ext.compiler import compiles

from searchstore.database.dialect import (
    Allowance,
    Columns,
    Dialect,
    Driver,
    Expression,
    Job,
    Select,
    Table,
    as_list,
    first_rows,
    on_conflict,
)
from searchstore.errors import BusyError, DatabaseError, QueryError

_MIGRATION_LOCK = 0x5EA2C45702E


class _LateralJoin(sa.Join):
    """The planner takes any JSON array for a hundred rows, and would read a whole table to join two of them."""

    inherit_cache = True


@compiles(_LateralJoin)
def _compile_lateral_join(join: _LateralJoin, compiler: Any, **options: Any) -> str:
    left, _, right = compiler.visit_join(join, **options).rpartition(" JOIN ")
    table, _, on = right.partition(" ON ")
    return f"{left}\nCROSS JOIN LATERAL (SELECT * FROM {table} WHERE {on} OFFSET 0) AS {table}"


class PostgreSQL(Dialect):
    compiler = PGDialect_psycopg(paramstyle="pyformat")  # type: ignore[no-untyped-call, unused-ignore]
    errors = psycopg.Error
    list_tables = "SELECT table_name FROM information_schema.tables WHERE table_schema = current_schema()"
    list_indexes = "SELECT indexname FROM pg_indexes WHERE schemaname = current_schema()"
    begin_read = begin_write = "BEGIN"
    begins_lazily = False
    is_self_contained = False

    def elements(self, array: Expression, type_: Any, name: str | None = None) -> tuple[sa.FromClause, Expression]:
        function = sa.func.json_array_elements_text(sa.cast(array, postgresql.JSON))
        table = function.table_valued("value", name=name, joins_implicitly=True)
        return table, sa.cast(table.c.value, type_)

    def records(self, array: Expression, **types: Any) -> Select:
        table = sa.func.json_array_elements(sa.cast(array, postgresql.JSON)).table_valued("value")
        return sa.select(
            *(
                sa.cast(table.c.value.op("->>")(sa.literal_column(str(n))), type_).label(name)
                for n, (name, type_) in enumerate(types.items())
            )
        )

    def json_string(self, literal: Expression) -> Expression:
        text = sa.cast(literal, postgresql.JSON).op("#>>", return_type=sa.Text)(sa.literal_column("'{}'"))
        return sa.cast(text, sa.Text).collate("C")

    def concatenated(self, column: Expression, separator: str) -> Expression:
        return sa.func.string_agg(sa.cast(column, sa.Text), separator)

    def joined_bytes(self, column: Expression, key: Expression) -> Expression:
        return sa.func.string_agg(column, postgresql.aggregate_order_by(sa.literal_column("''::bytea"), key))

    def join_in_order(self, left: sa.FromClause, right: sa.FromClause, on: Expression) -> sa.Join:
        return _LateralJoin(left, right, on) if isinstance(right, sa.Table) else left.join(right, on)

    def inserting(self, driver: Driver, table: sa.Table, columns: Columns, add_to: tuple[str, ...]) -> Job:
        return partial(self._insert, driver, table, columns, add_to)

    def _insert(self, driver: Driver, table: sa.Table, columns: Columns, add_to: tuple[str, ...]) -> None:
        target = f"{table.name} ({', '.join(columns)})"
        values = [as_list(column) for column in columns.values()]
        with driver.cursor() as cursor:
            if add_to:  # COPY cannot update.
                types = [table.c[name].type.compile(self.compiler).split()[0] for name in columns]
                arrays = ", ".join(f"%b::{type_}[]" for type_ in types)
                tail = on_conflict(table, add_to, "{} || {}".format)
                cursor.execute(f"INSERT INTO {target} SELECT * FROM unnest({arrays}){tail}", [*map(list, values)])
                return
            with cursor.copy(f"COPY {target} FROM STDIN") as copy:
                for row in zip(*values, strict=True):
                    copy.write_row(row)

    def in_transaction(self, driver: Driver) -> bool:
        return bool(driver.info.transaction_status != psycopg.pq.TransactionStatus.IDLE)

    def has_failed(self, driver: Driver) -> bool:
        return bool(driver.info.transaction_status == psycopg.pq.TransactionStatus.INERROR)

    def autocommits(self, driver: Driver) -> bool:
        return bool(driver.autocommit)

    def explain_error(self, error: BaseException, name: str) -> DatabaseError:
        if isinstance(error, psycopg.errors.LockNotAvailable):
            return BusyError(f"{name} is held by another writer; try again, or raise the timeout")
        return DatabaseError(f"{name}: {str(error).strip().splitlines()[0]}")

    def run_untrusted(self, driver: Driver, sql: str, allowance: Allowance) -> Table:
        try:
            with driver.transaction(force_rollback=True), driver.cursor("searchstore") as cursor:
                driver.execute(
                    f"SET LOCAL transaction_read_only = on; SET LOCAL statement_timeout = {_ms(allowance.seconds)}"
                )
                cursor.execute(sql)  # A named cursor takes one query and nothing else.
                names = [column.name for column in cursor.description or ()]
                return first_rows(names, cursor.fetchmany(allowance.rows + 1), allowance)
        except psycopg.errors.QueryCanceled:
            raise QueryError(f"the statement ran past the time limit of {allowance.seconds:g} s") from None
        except psycopg.Error as error:
            raise QueryError(f"{error.diag.message_primary or error} (one SELECT is allowed)") from None

    def number(self, value: float) -> Any:
        return Decimal(repr(value))

    def settings_for(self, write: bool, timeout: float) -> list[str]:
        if write:  # Writers queue on the row of `store`, and each must then see what the last one committed.
            return [f"SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = {_ms(timeout)}"]
        return ["SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY; SET LOCAL jit = off"]

    def migration_lock(self) -> list[str]:
        return [f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})"]

    def after_bulk_load(self, tables: Sequence[sa.Table]) -> list[str]:
        return [f"ANALYZE {', '.join(table.name for table in tables)}"]

    def compaction(self, tables: Sequence[sa.Table], timeout: float) -> list[str]:
        return [
            f"SET lock_timeout = {_ms(timeout)}",
            f"VACUUM (FULL, ANALYZE) {', '.join(table.name for table in tables)}",
            "RESET lock_timeout",
        ]


def _ms(seconds: float) -> int:
    return max(1, min(round(seconds * 1000), 2**31 - 1))


POSTGRESQL = PostgreSQL()
