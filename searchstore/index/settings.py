"""Checks and stores what a user chooses: the fields, the analyzer and the default model."""

import json
from collections.abc import Mapping
from typing import Any

from searchstore import limits
from searchstore.analysis import DEFAULT_ANALYZER, get_analyzer
from searchstore.database import Database, Transaction
from searchstore.documents import is_storable
from searchstore.errors import SettingsError
from searchstore.index.state import begin_change, read_state
from searchstore.models import Model


def configure(database: Database, fields: Mapping[str, float] | None, analyzer: str | None) -> None:
    if fields is None and analyzer is None:
        return
    with database.reading() as transaction:
        state = read_state(transaction)
    if state.analyzer_name is None:
        if database.read_only:
            return
        with database.writing() as transaction:
            if (state := begin_change(transaction)).analyzer_name is None:
                write_settings(transaction, fields, analyzer or DEFAULT_ANALYZER)
                return
    for name, given, stored in (("fields", fields, state.declared), ("analyzer", analyzer, state.analyzer_name)):
        if given not in (None, stored):
            raise SettingsError(
                f"{database.name} has the {name} {stored or 'that are its default'!s}, not {given}; "
                "change that with `searchstore reindex` or store.reindex()"
            )


def write_settings(transaction: Transaction, fields: Mapping[str, float] | None, analyzer: str) -> None:
    schema = transaction.schema
    fingerprint = get_analyzer(analyzer).fingerprint
    transaction.run(
        schema.store.update().values(analyzer=analyzer, fingerprint=fingerprint, fields_declared=int(bool(fields)))
    )
    transaction.run(schema.fields.delete())
    if fields:
        columns = {"id": range(1, len(fields) + 1), "name": list(fields), "weight": list(fields.values())}
        transaction.insert(schema.fields, columns)  # type: ignore[arg-type, unused-ignore]


def write_model(transaction: Transaction, model: Model) -> None:
    transaction.run(
        transaction.schema.store.update().values(model=json.dumps({"name": model.name, **model.parameters}))
    )


def checked_fields(fields: Any, analyzer: str | None) -> dict[str, float] | None:
    """Weights by name, from such a mapping or from a list of names. The analyzer must exist too."""
    if analyzer is not None:
        get_analyzer(analyzer)
    if fields is None:
        return None
    if isinstance(fields, list | tuple):
        fields = dict.fromkeys(fields, 1)
    if not isinstance(fields, Mapping) or not 0 < len(fields) <= limits.FIELDS:
        raise SettingsError(f'fields must give 1 to {limits.FIELDS:,} weights by name, such as {{"title": 2}}')
    for name, weight in fields.items():
        if not isinstance(name, str) or not 0 < len(name) <= limits.KEY_CHARACTERS or not is_storable(name):
            raise SettingsError(f"{name!r} cannot be the name of a field")
        if not isinstance(weight, int | float) or not 1 / limits.WEIGHT <= weight <= limits.WEIGHT:
            raise SettingsError(f"the weight of {name!r} must be above 0 and at most {limits.WEIGHT:,}, not {weight!r}")
    return {name: float(weight) for name, weight in fields.items()}
