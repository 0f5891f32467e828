"""The tables. docs/schema.md describes them for people who query them."""

from enum import IntEnum
from typing import Any

import sqlalchemy as sa

BIG = sa.BigInteger().with_variant(sa.Integer(), "sqlite")  # Only INTEGER makes a key SQLite's rowid.
TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")  # Code point order, as in SQLite and Python.

VERSION_TABLE = "store_revision"
VIEWS = ("named_postings",)
_NAMED_POSTINGS = """CREATE VIEW {prefix}named_postings AS
SELECT terms.term, documents.key, fields.name AS field, postings.term_freq, terms.doc_freq, documents.length
FROM {prefix}terms AS terms
JOIN {prefix}postings AS postings ON postings.term_id = terms.id
JOIN {prefix}documents AS documents ON documents.id = postings.doc_id
JOIN {prefix}fields AS fields ON fields.id = postings.field_id"""

LOCATOR_BASE = 100_000_000


class ValueType(IntEnum):
    """What a row of `attributes` holds, in the order in which `sort` places them."""

    NOTHING = 0
    """The key is there, and holds an object or an empty list."""
    NULL = 1
    BOOLEAN = 2
    NUMBER = 3
    STRING = 4
    LONG_STRING = 5
    """Not copied. `number` locates its JSON literal in `documents.body`, as start × LOCATOR_BASE + size."""


def is_long(text: str) -> bool:
    """Prose is long, and is seldom filtered on. A name, a path or a URL of any usual size is not."""
    return len(text) > 400 or (len(text) > 40 and text.count(" ", 0, 200) > 5)


def _key(name: str, type_: Any) -> sa.Column[Any]:
    return sa.Column(name, type_, primary_key=True, autoincrement=False)


def _required(name: str, type_: Any) -> sa.Column[Any]:
    return sa.Column(name, type_, nullable=False)


class Tables:
    def __init__(self, prefix: str, backend: str) -> None:
        self.prefix = prefix
        self.metadata = sa.MetaData()
        self.store = self._table(
            "store",
            _key("id", sa.Integer),
            _required("version", BIG),
            _required("doc_count", BIG),
            _required("total_length", BIG),
            _required("last_doc_id", BIG),
            _required("fields_declared", sa.Integer),
            sa.Column("analyzer", sa.Text),
            sa.Column("fingerprint", sa.Text),
            sa.Column("model", sa.Text),
        )
        self.fields = self._table(
            "fields", _key("id", sa.Integer), _required("name", TEXT), _required("weight", sa.Double)
        )
        self.documents = self._table(
            "documents",
            _key("id", BIG),
            _required("key", TEXT),
            _required("length", sa.Integer),
            sa.Column("source", TEXT),
            sa.Column("origin", TEXT),
            sa.Column("stamp", sa.Text),
            _required("body", sa.Text),
        )
        self.terms = self._table(
            "terms", _key("id", sa.Integer), _required("term", TEXT), _required("doc_freq", sa.Integer)
        )
        self.postings = self._table(
            "postings",
            _key("term_id", sa.Integer),
            _key("doc_id", BIG),
            _key("field_id", sa.Integer),
            _required("term_freq", sa.Integer),
        )
        self.words = self._table("words", _key("spelling", TEXT), _key("word", TEXT), _required("doc_freq", sa.Integer))
        self.attributes = self._table(
            "attributes",
            _key("doc_id", BIG),
            _key("key", TEXT),
            _key("item", sa.Integer),
            _required("type", sa.SmallInteger),
            _required("number", sa.Numeric),
            _required("string", TEXT),
        )
        self.blocks = self._table(
            "blocks", _key("id", BIG), _required("entries", sa.LargeBinary), _required("positions", sa.LargeBinary)
        )

        documents, attributes = self.documents.c, self.attributes.c
        sa.Index(f"{prefix}fields_by_name", self.fields.c.name, unique=True)
        sa.Index(f"{prefix}terms_by_term", self.terms.c.term, unique=True)
        sa.Index(f"{prefix}documents_by_key", documents.key, unique=True)
        for column in (documents.source, documents.origin):
            partial: dict[str, Any] = {f"{backend}_where": column.is_not(None)}  # Naming a backend imports it.
            sa.Index(f"{prefix}documents_by_{column.name}", column, **partial)
        sa.Index(f"{prefix}attributes_by_value", attributes.key, attributes.type, attributes.number, attributes.string)

    @property
    def names(self) -> set[str]:
        """Every table and view of the store."""
        return {*self.metadata.tables, *(self.prefix + name for name in (VERSION_TABLE, *VIEWS))}

    @property
    def view_definition(self) -> str:
        return _NAMED_POSTINGS.format(prefix=self.prefix)

    @property
    def derived(self) -> list[sa.Table]:
        """The tables that can be rebuilt from `documents`."""
        return [self.terms, self.postings, self.words, self.attributes, self.blocks]

    def _table(self, name: str, *columns: sa.Column[Any]) -> sa.Table:
        clustered = sum(column.primary_key for column in columns) > 1
        return sa.Table(self.prefix + name, self.metadata, *columns, sqlite_with_rowid=not clustered)
