"""The tables. docs/schema.md describes them for people who query them.

`documents` is what users stored. `terms`, `fields` and `postings` are the index that the scoring SQL reads. The rest
serve filters, spelling, deletes and pruning. Everything is exact after every commit.
"""

from enum import IntEnum
from typing import Any

import sqlalchemy as sa

BIG = sa.BigInteger().with_variant(sa.Integer(), "sqlite")  # Only INTEGER makes a key SQLite's rowid.
TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")  # Code point order, as in SQLite and Python.

VERSION_TABLE = "store_revision"
VIEWS = {
    "named_postings": """
SELECT terms.term, documents.key, fields.name AS field, postings.term_freq, terms.doc_freq, documents.length
FROM {prefix}terms AS terms
JOIN {prefix}postings AS postings ON postings.term_id = terms.id
JOIN {prefix}documents AS documents ON documents.id = postings.doc_id
JOIN {prefix}fields AS fields ON fields.id = postings.field_id""",
    "document_terms": """
SELECT documents.key, terms.term, (
  SELECT sum(term_freq) FROM {prefix}postings WHERE term_id = terms.id AND doc_id = documents.id
) AS term_freq, terms.doc_freq
FROM {prefix}documents AS documents
JOIN {prefix}term_lists AS term_lists ON term_lists.doc_id = documents.id
CROSS JOIN {elements} AS listed
JOIN {prefix}terms AS terms ON terms.id = CAST(listed.value AS INTEGER)""",
    "term_scores": """
SELECT term, key, tf, ln(doc_count / doc_freq) AS idf, tf / length * ln(doc_count / doc_freq) AS tfidf,
  ln(1 + (doc_count - doc_freq + 0.5) / (doc_freq + 0.5))
    * tf * 2.2 / (tf + 1.2 * (0.25 + 0.75 * length * doc_count / total_length)) AS bm25
FROM (
  SELECT terms.term, documents.key, sum(postings.term_freq * fields.weight) AS tf, terms.doc_freq, documents.length,
    CAST(store.doc_count AS DOUBLE PRECISION) AS doc_count, store.total_length
  FROM {prefix}terms AS terms
  JOIN {prefix}postings AS postings ON postings.term_id = terms.id
  JOIN {prefix}documents AS documents ON documents.id = postings.doc_id
  JOIN {prefix}fields AS fields ON fields.id = postings.field_id
  CROSS JOIN {prefix}store AS store
  GROUP BY terms.term, documents.key, terms.doc_freq, documents.length, store.doc_count, store.total_length
) AS frequencies""",
    "term_words": """
SELECT terms.term, words.word, words.doc_freq
FROM {prefix}words AS words
JOIN {prefix}terms AS terms ON terms.id = words.term_id""",
}
_ELEMENTS = {
    "sqlite": "json_each('[' || replace(rtrim(hex(term_lists.term_ids), 'F'), 'A', ',') || ']')",
    "postgresql": (
        "LATERAL (SELECT unnest(string_to_array(rtrim(encode(term_lists.term_ids, 'hex'), 'f'), 'a')) AS value)"
    ),
}

LOCATOR_BASE = 100_000_000
SURELY_SHORT = 40
SORTED_CHARACTERS = 400
"""Strings are sorted by this many of their first characters."""


class ValueType(IntEnum):
    """What a row of `attributes` holds, in the order in which `sort` places them."""

    NOTHING = 0
    """The key is there, and holds an object or an empty list."""
    NULL = 1
    BOOLEAN = 2
    NUMBER = 3
    STRING = 4
    LONG_STRING = 5
    """It is in `long_string`, or else `number` locates it in `documents.body`, as start × LOCATOR_BASE + size."""

    @classmethod
    def of(cls, value: float | bool | None) -> ValueType:
        """The type of a value that is no string."""
        return cls.NULL if value is None else cls.BOOLEAN if isinstance(value, bool) else cls.NUMBER


class StoreColumn(sa.Column[Any]):
    """A column of the store. Its own class lets a dialect write it differently, also in an application's statement."""

    inherit_cache = True


def is_long(text: str) -> bool:
    """Prose is long, and is seldom filtered on. A name, a path or a URL of any usual size is not."""
    return len(text) > 400 or (len(text) > SURELY_SHORT and text.count(" ", 0, 200) > 5)


def _key(name: str, type_: Any, *references: sa.ForeignKey) -> sa.Column[Any]:
    return StoreColumn(name, type_, *references, primary_key=True, autoincrement=False)


def _required(name: str, type_: Any) -> sa.Column[Any]:
    return StoreColumn(name, type_, nullable=False)


class Tables:
    def __init__(self, prefix: str, backend: str, namespace: str | None = None) -> None:
        self.prefix = prefix
        self.backend = backend
        self.namespace = namespace
        self.metadata = sa.MetaData(schema=namespace)
        self.documents = self._table(
            "documents",
            _key("id", BIG),  # Internal, and never used again.
            _required("key", TEXT),  # The user's id.
            _required("length", sa.Integer),  # The sum of its postings' term_freq.
            StoreColumn("source", TEXT),  # For a passage, the id of the document that it was cut from.
            StoreColumn("origin", TEXT),  # The folder or table that it mirrors,
            StoreColumn("stamp", sa.Text),  # and what its file or row looked like then.
            _required("body", sa.Text),  # The JSON.
            StoreColumn("added_keys", sa.Text),  # For a synced document, the keys that `update` added, as a JSON array.
        )
        self.terms = self._table(
            "terms",
            _key("id", sa.Integer),
            _required("term", TEXT),
            _required("doc_freq", sa.Integer),  # How many documents hold it. No term is left with none.
        )
        self.fields = self._table(
            "fields",
            _key("id", sa.Integer),
            _required("name", TEXT),
            _required("weight", sa.Double),
            _required("doc_count", BIG),  # How many documents have a term in this field,
            _required("total_length", BIG),  # and the sum of their lengths in it.
        )
        # Enforcing the key from postings to documents takes a second index of every posting. An application may have
        # enforcement on, so a store beside its tables, which has a prefix, does not declare that key.
        self.postings = self._table(
            "postings",
            _key("term_id", sa.Integer, *self._refers_to(self.terms)),
            _key("doc_id", BIG, *(() if prefix else self._refers_to(self.documents))),
            _key("field_id", sa.Integer, *self._refers_to(self.fields)),
            _required("term_freq", sa.Integer),  # How often the term occurs in this field of this document.
        )
        self.lengths = self._table(
            "lengths",
            _key("doc_id", BIG, *self._refers_to(self.documents)),
            _key("field_id", sa.Integer, *self._refers_to(self.fields)),
            _required("length", sa.Integer),
        )
        self.store = self._table(
            "store",
            _key("id", sa.Integer),  # There is one row.
            _required("version", BIG),  # Drawn at random by every write, so that no rollback or backup repeats one.
            _required("doc_count", BIG),
            _required("total_length", BIG),
            _required("last_doc_id", BIG),
            _required("fields_declared", sa.Integer),
            StoreColumn("analyzer", sa.Text),
            StoreColumn("fingerprint", sa.Text),  # Which release of the analyzer made the terms.
            StoreColumn("model", sa.Text),
            StoreColumn("changes", BIG, nullable=False, server_default="0"),  # Counts the writes.
            StoreColumn("epoch", BIG, nullable=False, server_default="0"),  # Drawn anew by a rebuild or a restore.
            StoreColumn("synonyms", sa.Text),
            StoreColumn("unindexed", sa.Text),
            StoreColumn("embedder", sa.Text),
            StoreColumn(
                "text_version", BIG, nullable=False, server_default="0"
            ),  # The version when postings last changed.
            StoreColumn("vocabulary", sa.Text),  # The user's own protected words and stop words, as JSON.
        )
        self.edits = self._table(  # The latest deletes and updates, by which cached columns catch up.
            "edits", _key("id", BIG), _required("doc_id", BIG)
        )
        self.words = self._table(
            "words",
            _key("spelling", TEXT),  # The keystrokes, on which prefixes and typos are measured.
            _required("word", TEXT),  # As it is written, in lower case.
            _required("doc_freq", sa.Integer),
            _key("id", sa.Integer),  # In the key instead of `word`, which the index by id would then repeat.
            StoreColumn("term_id", sa.Integer),  # The term that the word gives. One that gives several has its first.
        )
        self.term_lists = self._table(
            "term_lists",
            _key("doc_id", BIG, *self._refers_to(self.documents)),
            _required("term_ids", sa.LargeBinary),  # A delete reads these two, and so needs no analyzer.
            _required("word_ids", sa.LargeBinary),  # kernel/term_lists.py gives their format.
        )
        self.attributes = self._table(
            "attributes",
            _key("doc_id", BIG, *self._refers_to(self.documents)),
            _key("key", TEXT),
            _key("item", sa.Integer),  # Counts the values under the key.
            _required("type", sa.SmallInteger),  # A ValueType.
            _required("number", sa.Numeric),
            _required("string", TEXT),
            StoreColumn("digest", BIG),  # A 64-bit hash by which a whole field or a long string is found.
            StoreColumn(
                "sort_key", TEXT
            ),  # The string without case or accents, where SQL's lower() does not give that.
            StoreColumn("time", sa.Double),  # For an ISO date or time, the seconds since 1970.
            StoreColumn("long_string", TEXT),
        )
        self.blocks = self._table(  # A packed copy of `postings`, with positions. kernel/blocks.py gives the format.
            "blocks", _key("id", BIG), _required("entries", sa.LargeBinary)
        )
        self.vectors = self._table(
            "vectors",
            _key("doc_id", BIG, *self._refers_to(self.documents)),
            _key("part", sa.Integer),  # A long document has a vector for each stretch that the model can read.
            _required("digest", BIG),  # Of the document's text, which is not embedded again while it stays the same.
            _required("vector", sa.LargeBinary),
            clustered=False,
        )
        self.sources = self._table(
            "sources",
            _key("origin", TEXT),  # The path of a synced folder or file.
            _required("options", sa.Text),  # How it was read, as JSON.
        )

        documents = self.documents.c
        attributes = self.attributes.c
        sa.Index(f"{prefix}fields_by_name", self.fields.c.name, unique=True)
        sa.Index(f"{prefix}terms_by_term", self.terms.c.term, unique=True)
        sa.Index(f"{prefix}vectors_by_digest", self.vectors.c.digest)
        sa.Index(f"{prefix}words_by_id", self.words.c.id, unique=True)
        sa.Index(f"{prefix}documents_by_key", documents.key, unique=True)
        sa.Index(f"{prefix}attributes_by_value", attributes.key, attributes.type, attributes.number, attributes.string)
        for column in (documents.source, documents.origin, attributes.digest):
            partial: dict[str, Any] = {f"{backend}_where": column.is_not(None)}  # Naming a backend imports it.
            sa.Index(f"{column.table.name}_by_{column.name}", column, **partial)

    @property
    def names(self) -> set[str]:
        """Every table and view of the store."""
        tables = (table.name for table in self.metadata.sorted_tables)
        return {*tables, *(self.prefix + name for name in (VERSION_TABLE, *VIEWS))}

    @property
    def definitions(self) -> set[str]:
        """Every table, view and index."""
        return self.names | {str(index.name) for table in self.metadata.sorted_tables for index in table.indexes}

    @property
    def derived(self) -> list[sa.Table]:
        """The tables that can be rebuilt from `documents`."""
        return [self.postings, self.terms, self.lengths, self.words, self.term_lists, self.attributes, self.blocks]

    def quoted(self, name: str) -> str:
        """The name of a table or a view as it stands in a statement."""
        return f'"{self.namespace}".{name}' if self.namespace else name

    def view_definition(self, name: str) -> str:
        prefix = self.quoted(self.prefix)
        return f"CREATE VIEW {prefix}{name} AS" + VIEWS[name].format(prefix=prefix, elements=_ELEMENTS[self.backend])

    def _table(self, name: str, *columns: sa.Column[Any], clustered: bool = True) -> sa.Table:
        clustered = clustered and sum(column.primary_key for column in columns) > 1
        return sa.Table(self.prefix + name, self.metadata, *columns, sqlite_with_rowid=not clustered)

    def _refers_to(self, table: sa.Table) -> list[sa.ForeignKey]:
        """Foreign keys tell SQL tools how to join. PostgreSQL gets none, since it would check each row of a load."""
        return [sa.ForeignKey(table.c.id, deferrable=True, initially="DEFERRED")] if self.backend == "sqlite" else []
