"""A store's settings and totals."""

import json
import random
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa

from searchstore import limits
from searchstore.analysis import DEFAULT_ANALYZER, Analyzer, get_analyzer
from searchstore.arrays import Floats
from searchstore.database import Schema, Select, Transaction
from searchstore.errors import DatabaseError, QueryError, SettingsError
from searchstore.models import BM25, Model, choose_model

_RANDOM = random.SystemRandom()


class Field(NamedTuple):
    id: int
    weight: float


@dataclass(frozen=True)
class State:
    version: int
    """Drawn at random by every write, so that not even a rollback or a restored backup repeats one."""
    doc_count: int
    total_length: int
    last_doc_id: int
    fields_declared: bool
    analyzer_name: str | None
    """None until the store's settings are fixed, which its first write does at the latest."""
    fingerprint: str | None
    model: Model
    fields: Mapping[str, Field]

    def __getstate__(self) -> dict[str, Any]:
        """Hits refer to the state, and an analyzer cannot be pickled."""
        return {name: value for name, value in vars(self).items() if name != "analyzer"}

    @property
    def average_length(self) -> float:
        return self.total_length / self.doc_count if self.doc_count else 0.0

    @cached_property
    def declared(self) -> dict[str, float] | None:
        return {name: field.weight for name, field in self.fields.items()} if self.fields_declared else None

    @cached_property
    def analyzer(self) -> Analyzer:
        analyzer = get_analyzer(self.analyzer_name or DEFAULT_ANALYZER)
        if self.fingerprint not in (None, analyzer.fingerprint):
            raise SettingsError(
                f"the {self.analyzer_name} analyzer has changed since this store was indexed, probably with an "
                "upgraded dependency, so searches would miss; run `searchstore reindex` or store.reindex()"
            )
        return analyzer


def weights_by_id(fields: Mapping[str, Field]) -> Floats:
    weights = np.zeros(limits.FIELDS + 1)
    for id_, weight in fields.values():
        weights[id_] = weight
    return weights


def read_state(transaction: Transaction) -> State:
    rows = transaction.rows(_select_store)
    if len(rows) != 1:
        raise DatabaseError(f"the settings of {transaction.name} are missing; run `searchstore check --repair`")
    version, doc_count, total_length, last_doc_id, declared, analyzer, fingerprint, model = rows[0]
    fields = {name: Field(id_, weight) for id_, name, weight in transaction.rows(_select_fields)}
    try:
        default = choose_model(BM25(), **json.loads(model)) if model else BM25()
        if not (min(doc_count, total_length, last_doc_id) >= 0 and all(weight > 0 for _, weight in fields.values())):
            raise ValueError
    except (ValueError, TypeError, QueryError):
        raise damaged(transaction) from None
    return State(version, doc_count, total_length, last_doc_id, bool(declared), analyzer, fingerprint, default, fields)


def damaged(transaction: Transaction) -> DatabaseError:
    return DatabaseError(f"the index of {transaction.name} is damaged; run `searchstore check --repair`")


def read_version(transaction: Transaction) -> int | None:
    rows = transaction.rows(_select_version)
    return rows[0][0] if rows else None


def begin_change(transaction: Transaction) -> State:
    """Every write starts here. Updating the row also makes other writers wait, where the database has not."""
    transaction.change(_update_version, drawn=_RANDOM.getrandbits(62))
    return read_state(transaction)


def _select_store(schema: Schema) -> Select:
    return sa.select(*list(schema.store.c)[1:])


def _select_version(schema: Schema) -> Select:
    return sa.select(schema.store.c.version)


def _select_fields(schema: Schema) -> Select:
    return sa.select(schema.fields).order_by(schema.fields.c.id)


def _update_version(schema: Schema) -> sa.Update:
    return schema.store.update().values(version=sa.bindparam("drawn"))
