"""Create the store."""

from typing import Any

import sqlalchemy as sa
from alembic import context, op

revision = "0001"
down_revision = None

BIG = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
INTEGER = sa.Integer()

# For each table: the columns of its primary key, the other required columns, and the optional ones.
TABLES: dict[str, tuple[dict[str, Any], ...]] = {
    "store": (
        {"id": INTEGER},
        {"version": BIG, "doc_count": BIG, "total_length": BIG, "last_doc_id": BIG, "fields_declared": INTEGER},
        {"analyzer": sa.Text(), "fingerprint": sa.Text(), "model": sa.Text()},
    ),
    "fields": ({"id": INTEGER}, {"name": TEXT, "weight": sa.Double()}, {}),
    "documents": (
        {"id": BIG},
        {"key": TEXT, "length": INTEGER, "body": sa.Text()},
        {"source": TEXT, "origin": TEXT, "stamp": sa.Text()},
    ),
    "terms": ({"id": INTEGER}, {"term": TEXT, "doc_freq": INTEGER}, {}),
    "postings": ({"term_id": INTEGER, "doc_id": BIG, "field_id": INTEGER}, {"term_freq": INTEGER}, {}),
    "words": ({"spelling": TEXT, "word": TEXT}, {"doc_freq": INTEGER}, {}),
    "attributes": (
        {"doc_id": BIG, "key": TEXT, "item": INTEGER},
        {"type": sa.SmallInteger(), "number": sa.Numeric(), "string": TEXT},
        {},
    ),
    "blocks": ({"id": BIG}, {"entries": sa.LargeBinary(), "positions": sa.LargeBinary()}, {}),
}


def upgrade() -> None:
    prefix = context.config.attributes["table_prefix"]
    for table, (keys, required, optional) in TABLES.items():
        columns = [
            sa.Column(name, type_, primary_key=name in keys, autoincrement=False, nullable=name in optional)
            for name, type_ in (keys | required | optional).items()
        ]
        columns.sort(key=lambda column: column.name == "body")  # SQLite reads a row from its first column on.
        op.create_table(prefix + table, *columns, sqlite_with_rowid=len(keys) == 1)

    for table, column in (("fields", "name"), ("terms", "term"), ("documents", "key")):
        op.create_index(f"{prefix}{table}_by_{column}", prefix + table, [column], unique=True)
    for column in ("source", "origin"):
        present = sa.text(f"{column} IS NOT NULL")
        name = f"{prefix}documents_by_{column}"
        op.create_index(name, f"{prefix}documents", [column], sqlite_where=present, postgresql_where=present)
    op.create_index(f"{prefix}attributes_by_value", f"{prefix}attributes", ["key", "type", "number", "string"])

    op.execute(
        f"""CREATE VIEW {prefix}named_postings AS
SELECT terms.term, documents.key, fields.name AS field, postings.term_freq, terms.doc_freq, documents.length
FROM {prefix}terms AS terms
JOIN {prefix}postings AS postings ON postings.term_id = terms.id
JOIN {prefix}documents AS documents ON documents.id = postings.doc_id
JOIN {prefix}fields AS fields ON fields.id = postings.field_id"""
    )
    op.execute(
        f"INSERT INTO {prefix}store (id, version, doc_count, total_length, last_doc_id, fields_declared) "
        "VALUES (1, 0, 0, 0, 0, 0)"
    )
