"""A store's settings and totals."""

import json
import random
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, override

import sqlalchemy as sa

from searchstore.analysis import DEFAULT_ANALYZER, Analyzer, get_analyzer
from searchstore.database import Schema, Select, Transaction
from searchstore.database.migrate import UPGRADE_REMEDY
from searchstore.errors import DatabaseError, QueryError, SettingsError
from searchstore.fields import FieldRules
from searchstore.index.fingerprint import Fingerprint
from searchstore.models import BM25F, CorpusStatistics, Model, choose_model

_RANDOM = random.SystemRandom()


class Field(NamedTuple):
    id: int
    weight: float
    doc_count: int = 0
    total_length: int = 0


@dataclass(frozen=True)
class State:
    """The row of `store`, whose columns tables.py explains, and the rows of `fields` by name."""

    version: int
    doc_count: int
    total_length: int
    last_doc_id: int
    changes: int
    epoch: int
    text_version: int
    analyzer_name: str | None
    """None until the store's settings are fixed, which its first write does at the latest."""
    fingerprint: Fingerprint
    model: Model
    rules: FieldRules
    synonyms: str | None
    protected: tuple[str, ...]
    stop_words: tuple[str, ...]
    embedder: Mapping[str, Any] | None
    fields: Mapping[str, Field]

    @override
    def __getstate__(self) -> dict[str, Any]:
        """Hits refer to the state, and an analyzer cannot be pickled."""
        return {name: value for name, value in vars(self).items() if name != "analyzer"}

    @cached_property
    def statistics(self) -> CorpusStatistics:
        averages = {each.id: each.total_length / each.doc_count for each in self.fields.values() if each.doc_count}
        return CorpusStatistics(self.doc_count, self.total_length / (self.doc_count or 1), averages)

    @cached_property
    def analyzer(self) -> Analyzer:
        name = self.analyzer_name or DEFAULT_ANALYZER
        analyzer = get_analyzer(name)
        if self.analyzer_name is None or self.fingerprint.probe == analyzer.probe:
            return get_analyzer(name, self.protected, self.stop_words)
        remedy = (
            UPGRADE_REMEDY
            if self.fingerprint.should_yield_to(analyzer)
            else "upgrade searchstore and its dependencies here, or run `searchstore reindex` to go back to these"
        )
        raise SettingsError(
            f"this store was indexed by another release of the {self.analyzer_name} analyzer, so searches would miss; "
            + remedy
        )


def read_state(transaction: Transaction) -> State:
    rows = transaction.rows(_select_store)
    if len(rows) != 1:
        raise DatabaseError(f"the settings of {transaction.name} are missing; run `searchstore check --repair`")
    row = dict(zip(transaction.schema.store.c.keys(), rows[0], strict=True))
    fields = {name: Field(id_, *rest) for id_, name, *rest in transaction.rows(_select_fields)}
    counts = {name: row[name] for name in ("doc_count", "total_length", "last_doc_id", "changes")}
    try:
        if min(counts.values()) < 0 or not all(field.weight > 0 for field in fields.values()):
            raise ValueError
        vocabulary = dict(json.loads(row["vocabulary"] or "{}"))
        declared = {name: field.weight for name, field in fields.items()} if row["fields_declared"] else None
        return State(
            version=row["version"],
            epoch=row["epoch"],
            text_version=row["text_version"],
            analyzer_name=row["analyzer"],
            fingerprint=Fingerprint.read(row["fingerprint"]),
            model=choose_model(BM25F(), **json.loads(row["model"])) if row["model"] else _DEFAULT_MODEL,
            rules=FieldRules(declared, tuple(json.loads(row["unindexed"] or "[]"))),
            synonyms=row["synonyms"],
            protected=tuple(vocabulary.get("protected") or ()),
            stop_words=tuple(vocabulary.get("stop_words") or ()),
            embedder=json.loads(row["embedder"] or "null"),
            fields=fields,
            **counts,
        )
    except ValueError, TypeError, QueryError:
        raise damaged(transaction) from None


_DEFAULT_MODEL = BM25F()


def damaged(transaction: Transaction) -> DatabaseError:
    return DatabaseError(f"the index of {transaction.name} is damaged; run `searchstore check --repair`")


def read_version(transaction: Transaction) -> int | None:
    rows = transaction.rows(_select_version)
    return rows[0][0] if rows else None


def begin_change(transaction: Transaction) -> State:
    """Every write starts here. Updating the row also makes other writers wait, where the database has not."""
    transaction.change(_update_version, drawn=_RANDOM.getrandbits(62))
    return read_state(transaction)


def begin_epoch(transaction: Transaction) -> None:
    """A write calls this if it changes the index of documents that keep their ids."""
    transaction.change(_update_epoch)


def _select_store(schema: Schema) -> Select:
    return sa.select(schema.store)


def _select_version(schema: Schema) -> Select:
    return sa.select(schema.store.c.version)


def _select_fields(schema: Schema) -> Select:
    return sa.select(schema.fields).order_by(schema.fields.c.id)


def _update_version(schema: Schema) -> sa.Update:
    return schema.store.update().values(version=sa.bindparam("drawn"), changes=schema.store.c.changes + 1)


def _update_epoch(schema: Schema) -> sa.Update:
    return schema.store.update().values(epoch=schema.store.c.version, text_version=schema.store.c.version)
