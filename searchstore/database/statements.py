"""The tables of one store in one dialect: all that it takes to build a statement."""

import re
from collections.abc import Callable, Hashable, Mapping
from functools import lru_cache
from typing import Any, cast

import orjson
import sqlalchemy as sa
from sqlalchemy.sql import visitors

from searchstore.database.dialect import Dialect, Expression
from searchstore.tables import Tables

type Builder = Callable[..., sa.ClauseElement]
"""Takes a Schema and a hashable *shape*, and returns a statement with named parameters."""


_SQL_PIECES = re.compile(r"('[^']*'|\((?:SELECT|WITH|VALUES)?|\)| *\n *| GROUP BY| ORDER BY)")


class Schema(Tables):
    def __init__(self, prefix: str, dialect: Dialect, namespace: str | None) -> None:
        super().__init__(prefix, dialect.compiler.name, namespace)
        self.dialect = dialect
        self.compiled = lru_cache(512)(self._compiled)

    def among(self, column: Expression, name: str) -> Expression:
        """`column IN (…)`, with the values in the JSON parameter `name`."""
        table, value = self._elements(column, name)
        return column.in_(sa.select(value).select_from(table))

    def looked_up(self, column: sa.Column[Any], name: str) -> sa.Join:
        """The column's table, probed for each value in the JSON parameter `name`. It is quicker than `among`."""
        table, value = self._elements(column, name)
        return self.dialect.join_in_order(table, column.table, column == value)

    def _elements(self, column: Expression, name: str) -> tuple[sa.FromClause, Expression]:
        type_ = sa.Text() if isinstance(column.type, sa.String) else column.type
        return self.dialect.elements(sa.bindparam(name, type_=sa.Text), type_)

    def compile(self, statement: sa.ClauseElement) -> tuple[str, dict[str, Any]]:
        """The SQL, and the values of the constants in it."""
        compiled: Any = statement.compile(dialect=self.dialect.compiler)
        return compiled.string, {name: value for name, value in compiled.params.items() if value is not None}

    def as_text(self, statement: sa.ClauseElement) -> str:
        """The statement with its values written out, indented for reading."""
        compiler = type(self.dialect.compiler)(paramstyle="named")  # type: ignore[call-arg]
        # SQLAlchemy has no public way to say that backslashes are plain characters. A test fails if this one goes.
        compiler._backslash_escapes = False  # type: ignore[attr-defined]
        return _indented(str(statement.compile(dialect=compiler, compile_kwargs={"literal_binds": True}))) + ";"

    def _compiled(self, builder: Builder, *shape: Hashable) -> tuple[str, dict[str, Any]]:
        # Building and compiling costs thirty times what running a small statement does.
        return self.compile(builder(self, *shape))


def _indented(sql: str) -> str:
    """Each clause on a line of its own, indented by how deep its subquery is."""
    pieces = []
    opened = []
    for piece in _SQL_PIECES.split(sql):
        if piece in ("(", "(SELECT", "(WITH", "(VALUES"):
            opened.append(piece != "(")
            piece = "(\n" + "  " * sum(opened) + piece[1:] if opened[-1] else piece
        elif piece == ")":
            piece = "\n" + "  " * sum(opened) + ")" if opened.pop() else piece
        elif piece.strip(" ") == "\n" or piece in (" GROUP BY", " ORDER BY"):
            piece = "\n" + "  " * sum(opened) + piece.strip()
        pieces.append(piece)
    return "".join(pieces)


get_schema = lru_cache(64)(Schema)
"""Stores with the same names share their compiled statements."""


def constant(value: int) -> Expression:
    """A number in the statement's text, where the planner can see it."""
    return sa.literal_column(str(int(value)), sa.Integer)


def json_array(values: Any) -> str:
    """A list or an array as a parameter for `Schema.among`."""
    return orjson.dumps(values, _listed, orjson.OPT_SERIALIZE_NUMPY).decode()


def _listed(values: Any) -> Any:
    """orjson takes neither a range nor an array with a stride."""
    return list(values) if isinstance(values, range) else values.tolist()


def with_values[Statement: sa.ClauseElement](statement: Statement, values: Mapping[str, Any]) -> Statement:
    """The statement with its named parameters filled in, so that it can stand alone or inside another."""

    def replace(element: Any, **_: Any) -> Any:
        if isinstance(element, sa.BindParameter) and element.key in values:
            return sa.literal(values[element.key], element.type)
        return None

    return cast(Statement, visitors.replacement_traverse(statement, {}, replace))
