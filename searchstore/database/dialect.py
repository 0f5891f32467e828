"""What differs between one kind of database and another."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from decimal import Decimal
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import sqlalchemy as sa

from searchstore.arrays import Ints
from searchstore.documents import as_number
from searchstore.errors import DatabaseError

if TYPE_CHECKING:
    from searchstore.database.transaction import Transaction

type Expression = sa.ColumnElement[Any]
type Select = "sa.Select[*tuple[Any, ...]]"
type Columns = Mapping[str, Sequence[Any] | Ints]
type Driver = Any
"""A connection of sqlite3, aiosqlite, psycopg or asyncpg."""
type Job = Callable[[], object]

OWN_STATEMENT = {"searchstore": True}
"""The execution options by which a listener on the application's Engine tells the store's statements from others."""

WRONG_ENCODING = "uses the encoding {}, and a store needs a database with ENCODING 'UTF8'"


class Table(list[tuple[Any, ...]]):
    """The rows of a statement that a user wrote."""

    def __init__(self, columns: list[str], rows: Iterable[tuple[Any, ...]], truncated: bool = False) -> None:
        super().__init__(rows)
        self.columns = columns
        self.truncated = truncated

    def plain(self) -> list[list[Any]]:
        """The rows with nothing but JSON's types. Bytes are given in hexadecimal."""
        return [[_plain(value) for value in row] for row in self]


def _plain(value: Any) -> Any:
    if isinstance(value, Decimal | float) and not math.isfinite(value):
        return str(value)
    if isinstance(value, Decimal):
        return as_number(value)
    if isinstance(value, bytes):
        return value.hex()
    return value if value is None or isinstance(value, str | int | float | list | dict) else str(value)


class Allowance(NamedTuple):
    """What a statement that a user wrote may take."""

    seconds: float
    rows: int
    bytes: int


class Merge(NamedTuple):
    """What an insert does to the columns of a row that exists already."""

    added_to: tuple[str, ...]
    """These are summed or concatenated."""
    replaced: tuple[str, ...]


class Dialect(ABC):
    compiler: sa.Dialect
    list_tables: str
    list_indexes: str
    """Both list the names in the namespace that the parameter `namespace` gives."""
    begin_read: str
    begin_write: str
    begins_lazily: bool
    """Whether the driver waits for the first write before it begins a transaction."""
    is_self_contained: bool
    """Whether the tables that `list_tables` names are all that a statement can reach."""

    @property
    @abstractmethod
    def errors(self) -> type[Exception]:
        """The base of the driver's exceptions."""

    def for_driver(self, sql: str, values: dict[str, Any] | None) -> tuple[str, Any]:
        """A statement and its named values, in the form that the driver takes."""
        return sql, values or None

    # Lists reach a statement as one JSON parameter, so its text does not depend on their lengths.

    @abstractmethod
    def elements(self, array: Expression, type_: Any, name: str | None = None) -> tuple[sa.FromClause, Expression]:
        """A table of the scalars in a JSON array, and its one column."""

    @abstractmethod
    def records(self, array: Expression, **types: Any) -> Select:
        """A JSON array of arrays as rows with these columns."""

    @abstractmethod
    def json_string(self, literal: Expression) -> Expression:
        """The string that a JSON string literal stands for."""

    @abstractmethod
    def concatenated(self, column: Expression, separator: str) -> Expression:
        """All of a column in one string, which reaches Python five times as fast as rows do."""

    def in_key_order(self, rows: Select, *key: Expression) -> Select:
        """A range of a table's primary key, in that order, to be aggregated."""
        return rows.order_by(*key)

    @abstractmethod
    def joined_bytes(self, column: Expression, key: Expression) -> Expression:
        """The blobs of a range of the table's primary key, end to end in the key's order."""

    @abstractmethod
    def join_in_order(self, left: sa.FromClause, right: sa.FromClause, on: Expression) -> sa.Join:
        """An inner join that looks `right` up for each row of `left`."""

    @abstractmethod
    def inserting(self, transaction: Transaction, table: sa.Table, columns: Columns, merge: Merge) -> Job:
        """Prepare to insert many rows."""

    @abstractmethod
    def in_transaction(self, driver: Driver) -> bool: ...

    @abstractmethod
    def has_failed(self, transaction: Transaction) -> bool:
        """Whether an error has ended or doomed the transaction that we began."""

    @abstractmethod
    def autocommits(self, transaction: Transaction) -> bool: ...

    @abstractmethod
    def interrupt(self, driver: Driver) -> None:
        """Make the statement that another thread is running fail."""

    @abstractmethod
    def explain_error(self, error: BaseException, name: str) -> DatabaseError: ...

    @abstractmethod
    def unsupported_encoding(self, transaction: Transaction) -> str | None:
        """What to tell the user if the database does not keep its text as UTF-8."""

    @abstractmethod
    def run_untrusted(self, transaction: Transaction, sql: str, allowance: Allowance) -> Table:
        """Run a user's statement so that it can only read."""

    def fractions(self, array: Expression) -> Select:
        """The numbers in a JSON array of what `fraction` gives."""
        table, value = self.elements(array, sa.Numeric)
        return sa.select(value).select_from(table)

    def fraction(self, value: float) -> Any:
        """A float in a form that reaches the database exactly through JSON, or None if it has none."""
        return value

    def number(self, value: float) -> Any:
        """A number as a parameter that compares exactly with `attributes.number`."""
        return value

    def settings_for(self, write: bool, timeout: float) -> list[str]:
        """Statements that open a transaction of the store's own."""
        return []

    def before_migrating(self, namespace: str | None) -> list[str]:
        """Statements that keep other migrations out, and make this one's tables appear in the namespace."""
        return []

    def after_creating(self, transaction: Transaction) -> list[str]:
        """Statements that finish a new store's tables."""
        return []

    def after_bulk_load(self, tables: Sequence[str]) -> list[str]:
        return []

    @abstractmethod
    def compact(self, transaction: Transaction, tables: Sequence[str], timeout: float) -> None:
        """Give space back and leave no trace of deleted rows, or raise. No transaction is open."""

    def enforces_foreign_keys(self, transaction: Transaction) -> bool:
        """Whether this connection enforces those that the store's tables declare."""
        return False

    def damage(self, transaction: Transaction) -> list[str]:
        """What the database's own integrity check finds."""
        return []


def join_parts(join: sa.Join, compiler: Any, options: dict[str, Any]) -> tuple[str, str, str]:
    """The two sides of a join and its condition, as SQL."""
    as_table = options | {"asfrom": True, "from_linter": None}
    left, right = (compiler.process(side, **as_table) for side in (join.left, join.right))
    return left, right, compiler.process(join.onclause, **as_table | {"asfrom": False})


def as_list(column: Sequence[Any] | Ints) -> Sequence[Any]:
    return column.tolist() if isinstance(column, np.ndarray) else column


def on_conflict(table: sa.Table, merge: Merge, concatenate: Callable[[str, str], str]) -> str:
    if not any(merge):
        return ""
    changes = [f"{name} = excluded.{name}" for name in merge.replaced]
    for name in merge.added_to:
        old = f"{table.name}.{name}"
        new = f"excluded.{name}"
        binary = isinstance(table.c[name].type, sa.LargeBinary)
        changes.append(f"{name} = {concatenate(old, new) if binary else f'{old} + {new}'}")
    return f" ON CONFLICT ({', '.join(table.primary_key.columns.keys())}) DO UPDATE SET {', '.join(changes)}"


def first_rows(columns: list[str], cursor: Iterable[tuple[Any, ...]], allowance: Allowance) -> Table:
    rows: list[tuple[Any, ...]] = []
    size = 0
    for row in cursor:
        size += sum(len(value) for value in row if isinstance(value, str | bytes))
        if len(rows) == allowance.rows or size > allowance.bytes:
            return Table(columns, rows, truncated=True)
        rows.append(tuple(row))
    return Table(columns, rows)
