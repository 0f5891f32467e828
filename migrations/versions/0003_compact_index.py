"""Compact blocks and term lists, 64-bit digests, a log of edits, and views that score.

The documents stay as they are. The index is emptied and its fingerprint withdrawn, so the store builds it again.
"""

from typing import Any

import sqlalchemy as sa
from alembic import context, op

revision = "0003"
down_revision = "0002"

BIG = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
INDEX = ("postings", "terms", "lengths", "words", "term_lists", "attributes", "blocks")
TERM_IDS = {
    "sqlite": "json_each('[' || replace(rtrim(hex(term_lists.term_ids), 'F'), 'A', ',') || ']')",
    "postgresql": (
        "LATERAL (SELECT unnest(string_to_array(rtrim(encode(term_lists.term_ids, 'hex'), 'f'), 'a')) AS value)"
    ),
}
VIEWS = {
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


def upgrade() -> None:
    prefix, backend = context.config.attributes["table_prefix"], op.get_bind().dialect.name
    on_sqlite = backend == "sqlite"
    for table in INDEX:
        op.execute(f"DELETE FROM {prefix}{table}" if on_sqlite else f"TRUNCATE {prefix}{table}")
    op.execute(f"UPDATE {prefix}store SET fingerprint = NULL")

    op.add_column(f"{prefix}documents", sa.Column("added_keys", sa.Text()))
    op.add_column(f"{prefix}store", sa.Column("text_version", BIG, nullable=False, server_default="0"))
    op.add_column(f"{prefix}store", sa.Column("vocabulary", sa.Text()))
    op.drop_column(f"{prefix}blocks", "positions")
    key = sa.Column("id", BIG, primary_key=True, autoincrement=False)
    op.create_table(f"{prefix}edits", key, sa.Column("doc_id", BIG, nullable=False))

    if on_sqlite:
        _recreate_tables(prefix)
    else:
        _change_types(prefix)
    for name, select in VIEWS.items():
        create = "CREATE VIEW" if on_sqlite else "CREATE OR REPLACE VIEW"
        op.execute(f"{create} {prefix}{name} AS" + select.format(prefix=prefix, elements=TERM_IDS[backend]))
    if not on_sqlite:
        _extend_grants(prefix, ["edits", "term_scores", "term_words"])


def _recreate_tables(prefix: str) -> None:
    """SQLite changes a column's type or a key only by creating the table again."""
    op.execute(f"DROP VIEW IF EXISTS {prefix}document_terms")
    parent = sa.ForeignKey(f"{prefix}documents.id", deferrable=True, initially="DEFERRED")
    _recreate(
        f"{prefix}term_lists",
        sa.Column("doc_id", BIG, parent, primary_key=True, autoincrement=False),
        sa.Column("term_ids", sa.LargeBinary(), nullable=False),
        sa.Column("word_ids", sa.LargeBinary(), nullable=False),
    )
    _recreate(
        f"{prefix}words",
        sa.Column("spelling", sa.Text(), primary_key=True),
        sa.Column("word", sa.Text(), nullable=False),
        sa.Column("doc_freq", sa.Integer(), nullable=False),
        sa.Column("id", sa.Integer(), primary_key=True, autoincrement=False),
        sa.Column("term_id", sa.Integer()),
        with_rowid=False,
    )


def _recreate(name: str, *columns: sa.Column[Any], with_rowid: bool = True) -> None:
    """The table keeps its indexes and triggers, which may be a user's."""
    attached = "SELECT sql FROM sqlite_master WHERE type IN ('index', 'trigger') AND tbl_name = :name AND sql NOT NULL"
    definitions = op.get_bind().scalars(sa.text(attached), {"name": name}).all()
    op.drop_table(name)
    op.create_table(name, *columns, sqlite_with_rowid=with_rowid)
    for sql in definitions:
        op.get_bind().exec_driver_sql(sql)


def _change_types(prefix: str) -> None:
    """The view `document_terms` is made to let go of its column, and not dropped, since a user's may depend on it."""
    columns = "documents.key, terms.term, CAST(0 AS bigint) AS term_freq, terms.doc_freq"
    tables = f"{prefix}documents AS documents, {prefix}terms AS terms"
    op.execute(f"CREATE OR REPLACE VIEW {prefix}document_terms AS SELECT {columns} FROM {tables}")
    op.drop_column(f"{prefix}term_lists", "term_ids")
    op.drop_column(f"{prefix}term_lists", "word_ids")
    for name in ("term_ids", "word_ids"):
        op.add_column(f"{prefix}term_lists", sa.Column(name, sa.LargeBinary(), nullable=False))
    op.add_column(f"{prefix}words", sa.Column("term_id", sa.Integer()))
    key = op.get_bind().scalar(
        sa.text(
            f"SELECT conname FROM pg_constraint WHERE conrelid = CAST('{prefix}words' AS regclass) AND contype = 'p'"
        )
    )
    op.drop_constraint(key, f"{prefix}words")
    op.create_primary_key(key, f"{prefix}words", ["spelling", "id"])
    # A user's view may read the old digest, as `SELECT *` does. Renaming the column leaves that view whole.
    depended_on = f"""SELECT 1 FROM pg_depend JOIN pg_attribute ON attrelid = refobjid AND attnum = refobjsubid
        WHERE classid = CAST('pg_rewrite' AS regclass) AND refobjid = CAST('{prefix}attributes' AS regclass)
        AND attname = 'digest'"""
    if not op.get_bind().scalar(sa.text(depended_on)):
        op.execute(f"ALTER TABLE {prefix}attributes ALTER digest TYPE bigint")
        return
    op.drop_index(f"{prefix}attributes_by_digest")
    op.execute(f"ALTER TABLE {prefix}attributes RENAME digest TO old_digest")
    op.add_column(f"{prefix}attributes", sa.Column("digest", BIG))
    present = sa.text("digest IS NOT NULL")
    op.create_index(f"{prefix}attributes_by_digest", f"{prefix}attributes", ["digest"], postgresql_where=present)


def _extend_grants(prefix: str, names: list[str]) -> None:
    """What is new gets the owner and the grants of `documents`, so that every role can go on as before."""
    bind, of_documents = op.get_bind(), f"WHERE oid = '{prefix}documents'::regclass"
    owner = bind.scalar(sa.text(f"SELECT relowner::regrole::text FROM pg_class {of_documents}"))
    grantee = "CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END"
    grants = bind.execute(sa.text(f"SELECT privilege_type, {grantee} FROM pg_class, aclexplode(relacl) {of_documents}"))
    actions = [f"GRANT {privilege} ON {{}} TO {role}" for privilege, role in grants]
    for name in names:
        for action in (f"ALTER TABLE {{}} OWNER TO {owner}", *actions):
            op.execute(action.replace("{}", prefix + name, 1).replace(":", r"\:"))
