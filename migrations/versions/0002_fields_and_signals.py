"""Lengths by field, a list of terms for each document, vectors and sources.

The documents stay as they are. The index is emptied and its fingerprint withdrawn, so the store builds it again.
"""

from typing import Any

import sqlalchemy as sa
from alembic import context, op

revision = "0002"
down_revision = "0001"

BIG = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
INTEGER = sa.Integer()

# For each table: the columns of its primary key, the other required columns, and the optional ones.
TABLES: dict[str, tuple[dict[str, Any], ...]] = {
    "fields": ({"id": INTEGER}, {"name": TEXT, "weight": sa.Double(), "doc_count": BIG, "total_length": BIG}, {}),
    "postings": ({"term_id": INTEGER, "doc_id": BIG, "field_id": INTEGER}, {"term_freq": INTEGER}, {}),
    "lengths": ({"doc_id": BIG, "field_id": INTEGER}, {"length": INTEGER}, {}),
    "words": ({"spelling": TEXT, "word": TEXT}, {"doc_freq": INTEGER, "id": INTEGER}, {}),
    "term_lists": ({"doc_id": BIG}, {"term_ids": sa.Text(), "word_ids": sa.LargeBinary()}, {}),
    "attributes": (
        {"doc_id": BIG, "key": TEXT, "item": INTEGER},
        {"type": sa.SmallInteger(), "number": sa.Numeric(), "string": TEXT},
        {"digest": INTEGER, "sort_key": TEXT, "time": sa.Double(), "long_string": TEXT},
    ),
    "vectors": ({"doc_id": BIG, "part": INTEGER}, {"digest": BIG, "vector": sa.LargeBinary()}, {}),
    "sources": ({"origin": TEXT}, {"options": sa.Text()}, {}),
}
NEW_TABLES = ("lengths", "term_lists", "vectors", "sources")
PARENTS = {"term_id": "terms", "doc_id": "documents", "field_id": "fields"}
USERS_TEXT = {
    "documents": ("key", "source", "origin", "body"),
    "terms": ("term",),
    "words": ("spelling", "word"),
    "attributes": ("string", "sort_key", "long_string"),
}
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
}


def upgrade() -> None:
    prefix, on_sqlite = context.config.attributes["table_prefix"], op.get_bind().dialect.name == "sqlite"
    if on_sqlite:
        _recreate_tables(prefix)
    else:
        _alter_tables(prefix)
    for table in ("terms", "blocks"):
        op.execute(f"DELETE FROM {prefix}{table}" if on_sqlite else f"TRUNCATE {prefix}{table}")
    op.create_index(f"{prefix}vectors_by_digest", f"{prefix}vectors", ["digest"])
    op.create_index(f"{prefix}words_by_id", f"{prefix}words", ["id"], unique=True)
    present = sa.text("digest IS NOT NULL")
    name, table = f"{prefix}attributes_by_digest", f"{prefix}attributes"
    op.create_index(name, table, ["digest"], sqlite_where=present, postgresql_where=present)

    for name in ("changes", "epoch"):
        op.add_column(f"{prefix}store", sa.Column(name, BIG, nullable=False, server_default="0"))
    for name in ("synonyms", "unindexed", "embedder"):
        op.add_column(f"{prefix}store", sa.Column(name, sa.Text()))
    op.execute(f"UPDATE {prefix}store SET fingerprint = NULL")

    ids = "term_lists.term_ids"
    elements = f"json_each({ids})" if on_sqlite else f"json_array_elements_text(CAST({ids} AS json))"
    for name in VIEWS if on_sqlite else ["document_terms"]:
        op.execute(f"CREATE VIEW {prefix}{name} AS" + VIEWS[name].format(prefix=prefix, elements=elements))
    if not on_sqlite:
        _extend_grants(prefix)


def _recreate_tables(prefix: str) -> None:
    """SQLite can add a foreign key only by creating its table again. Its indexes and triggers may be a user's."""
    attached = sa.text("SELECT tbl_name, sql FROM sqlite_master WHERE type IN ('index', 'trigger') AND sql NOT NULL")
    dropped = {prefix + name for name in TABLES}
    definitions = [sql for table, sql in op.get_bind().execute(attached) if table.lower() in dropped]
    fields = op.get_bind().execute(sa.text(f"SELECT id, name, weight FROM {prefix}fields")).mappings().all()
    op.execute(f"DROP VIEW IF EXISTS {prefix}named_postings")
    for table in TABLES:
        op.execute(f"DROP TABLE IF EXISTS {prefix}{table}")
        created = _create(prefix, table, foreign_keys=True)
        if table == "fields":
            op.bulk_insert(created, [{**field, "doc_count": 0, "total_length": 0} for field in fields])
    for sql in definitions:
        op.get_bind().exec_driver_sql(sql)


def _alter_tables(prefix: str) -> None:
    """On PostgreSQL the tables stay, and with them the grants and the views that users have put on them."""
    op.execute(f"TRUNCATE {prefix}postings, {prefix}words, {prefix}attributes")
    for name in ("doc_count", "total_length"):
        op.add_column(f"{prefix}fields", sa.Column(name, BIG, nullable=False, server_default="0"))
    op.add_column(f"{prefix}words", sa.Column("id", INTEGER, nullable=False))
    for name, type_ in TABLES["attributes"][2].items():
        op.add_column(f"{prefix}attributes", sa.Column(name, type_))
    for table in NEW_TABLES:
        _create(prefix, table, foreign_keys=False)
    # The planner's samples would keep deleted text. Citus refuses this statement on a table that it has placed.
    placed = "SELECT 1 FROM pg_dist_partition WHERE logicalrelid = CAST(:documents AS regclass)"
    has_citus = op.get_bind().scalar(sa.text("SELECT to_regclass('pg_dist_partition') IS NOT NULL"))
    if has_citus and op.get_bind().scalar(sa.text(placed), {"documents": f"{prefix}documents"}):
        return
    for table, columns in USERS_TEXT.items():
        for name in columns:
            op.execute(f"ALTER TABLE {prefix}{table} ALTER {name} SET STATISTICS 0")


def _extend_grants(prefix: str) -> None:
    """The new tables get the owner and the grants of `documents`, so that every role can go on as before."""
    bind, of_documents = op.get_bind(), f"WHERE oid = '{prefix}documents'::regclass"
    owner = bind.scalar(sa.text(f"SELECT relowner::regrole::text FROM pg_class {of_documents}"))
    grantee = "CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END"
    grants = bind.execute(sa.text(f"SELECT privilege_type, {grantee} FROM pg_class, aclexplode(relacl) {of_documents}"))
    actions = [f"GRANT {privilege} ON {{}} TO {role}" for privilege, role in grants]
    for name in (*NEW_TABLES, "document_terms"):
        for action in (f"ALTER TABLE {{}} OWNER TO {owner}", *actions):
            op.execute(action.replace("{}", prefix + name, 1).replace(":", r"\:"))


def _create(prefix: str, table: str, foreign_keys: bool) -> sa.Table:
    keys, required, optional = TABLES[table]

    def references(name: str) -> list[sa.ForeignKey]:
        if not foreign_keys or name not in PARENTS or (prefix and (table, name) == ("postings", "doc_id")):
            return []
        return [sa.ForeignKey(f"{prefix}{PARENTS[name]}.id", deferrable=True, initially="DEFERRED")]

    columns = [
        sa.Column(
            name, type_, *references(name), primary_key=name in keys, autoincrement=False, nullable=name in optional
        )
        for name, type_ in (keys | required | optional).items()
    ]
    created: sa.Table = op.create_table(
        prefix + table, *columns, sqlite_with_rowid=len(keys) == 1 or table == "vectors"
    )
    return created
