"""Checks and stores what a user chooses: the fields, the analyzer, the default model and the synonyms."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from searchstore import limits
from searchstore.analysis import DEFAULT_ANALYZER, get_analyzer
from searchstore.analysis.folding import lowered
from searchstore.database import Database, Transaction
from searchstore.documents import is_storable
from searchstore.errors import SettingsError
from searchstore.index.state import State, begin_change, read_state
from searchstore.models import BUILT_IN, Model, as_json
from searchstore.query.syntax import ONE_WAY

type FieldChoice = Mapping[str, float] | Sequence[str] | None


class Settings(NamedTuple):
    """What decides the contents of the index. None stands for no choice, and empty `fields` for the default ones."""

    fields: Mapping[str, float] | None = None
    analyzer: str | None = None
    unindexed: tuple[str, ...] | None = None
    protected: tuple[str, ...] | None = None
    stop_words: tuple[str, ...] | None = None

    @classmethod
    def checked(
        cls,
        fields: FieldChoice,
        analyzer: str | None,
        unindexed: Sequence[str] | None,
        protected: Sequence[str] | None = None,
        stop_words: Sequence[str] | None = None,
    ) -> Settings:
        if analyzer is not None:
            get_analyzer(analyzer)
        keys = None if unindexed is None else [unindexed] if isinstance(unindexed, str) else unindexed
        checked_keys = None if keys is None else tuple(sorted(map(_checked_key, keys)))
        words = _checked_words("protected", protected), _checked_words("stop_words", stop_words)
        return cls(_checked_fields(fields), analyzer, checked_keys, *words)

    @classmethod
    def of(cls, state: State) -> Settings:
        return cls(
            state.rules.declared or {},
            state.analyzer_name or DEFAULT_ANALYZER,
            state.rules.unindexed,
            state.protected,
            state.stop_words,
        )

    def over(self, others: Settings) -> Settings:
        return others._replace(**{name: value for name, value in self._asdict().items() if value is not None})


def configure(database: Database, given: Settings) -> None:
    """Fix the settings of a store that has none yet, or make sure that they are these."""
    if given == Settings():
        return
    with database.reading() as transaction:
        state = read_state(transaction)
    if state.analyzer_name is None:
        if database.read_only:
            return
        with database.writing() as transaction:
            state = begin_change(transaction)
            if state.analyzer_name is None:
                write_settings(transaction, state, given)
                return
    for name, ours, stored in zip(Settings._fields, given, Settings.of(state), strict=True):
        if ours not in (None, stored):
            raise SettingsError(
                f"{database.name} has the {name} {stored or 'that are its default'!s}, not {ours}; "
                "change that with `searchstore reindex` or store.reindex()"
            )


def write_settings(transaction: Transaction, state: State, given: Settings) -> None:
    """The index must be empty."""
    schema = transaction.schema
    fields, analyzer, unindexed, protected, stop_words = given.over(Settings.of(state))
    for key in unindexed or ():
        if key == "id" or any(f"{field}.".startswith(f"{key}.") for field in fields or ()):
            raise SettingsError(f"{key!r} cannot be unindexed, since it is the id or a searched field")
    _write(
        transaction,
        analyzer=analyzer,
        fingerprint=state.fingerprint.replaced_by(get_analyzer(analyzer or DEFAULT_ANALYZER)),
        fields_declared=int(bool(fields)),
        unindexed=json.dumps(unindexed),
        vocabulary=json.dumps({"protected": protected, "stop_words": stop_words}),
    )
    transaction.run(schema.fields.delete())
    for id_, (name, weight) in enumerate((fields or {}).items()):  # SQLite stores the numbers 0 and 1 in no bytes.
        insert_field(transaction, id_, name, weight)


def insert_field(transaction: Transaction, id_: int, name: str, weight: float) -> None:
    row = {"id": id_, "name": name, "weight": weight, "doc_count": 0, "total_length": 0}
    transaction.insert(transaction.schema.fields, {column: [value] for column, value in row.items()})


def write_model(transaction: Transaction, model: Model) -> None:
    if type(model) not in BUILT_IN:
        raise SettingsError(
            f"a store can keep BM25F(…), BM25(…) or TfIdf(), not {model!r}; give a model of your own to each search"
        )
    _write(transaction, model=json.dumps(as_json(model)))


def write_tuned(transaction: Transaction, model: Model, weights: Mapping[str, float], meaning: float | None) -> None:
    """None of these is built into the index, so nothing is rebuilt."""
    state = begin_change(transaction)
    fields = transaction.schema.fields
    write_model(transaction, model)
    for name, weight in (_checked_fields(weights or None) or {}).items():
        transaction.run(fields.update().where(fields.c.name == name).values(weight=weight))
    if meaning is not None and state.embedder:
        _write(transaction, embedder=json.dumps({**state.embedder, "meaning": meaning}))


def write_synonyms(transaction: Transaction, groups: Iterable[Iterable[str]]) -> None:
    example = 'such as [["tv", "television"]]'
    if isinstance(groups, str | Mapping) or not isinstance(groups, Iterable):
        raise SettingsError(f"synonyms are a list of groups, {example}; not {groups!r:.80}")
    checked = []
    for group in groups:
        members = list(group) if isinstance(group, list | tuple | set | frozenset) else []
        if not 1 < len(members) <= limits.SYNONYMS or not all(map(_is_synonym, members)):
            raise SettingsError(
                f"a group of synonyms has 2 to {limits.SYNONYMS} words or short phrases, {example}; not {group!r:.80}"
            )
        if members.count(ONE_WAY) > 1 or ONE_WAY in (members[0], members[-1]):
            raise SettingsError(f'a one-way group has words on both sides of one "{ONE_WAY}"; not {group!r:.80}')
        checked.append(members)
    _write(transaction, synonyms=json.dumps(checked, ensure_ascii=False))


def _is_synonym(text: object) -> bool:
    return isinstance(text, str) and 0 < len(text.strip()) <= limits.KEY_CHARACTERS and is_storable(text)


def _write(transaction: Transaction, **columns: Any) -> None:
    transaction.run(transaction.schema.store.update().values(columns))


def _checked_words(name: str, given: object) -> tuple[str, ...] | None:
    if given is None:
        return None
    if not isinstance(given, list | tuple | set | frozenset):
        raise SettingsError(f'{name} takes a list of words, such as ["ios"]; not {given!r:.80}')
    for word in given:
        if not _is_synonym(word) or len(word.split()) > 1:
            raise SettingsError(f"each entry of {name} is one word, not {word!r:.80}")
    return tuple(sorted({lowered(word.strip()) for word in given}))


def _checked_key(name: object) -> str:
    if not isinstance(name, str) or not 0 < len(name) <= limits.KEY_CHARACTERS or not is_storable(name):
        raise SettingsError(f"{name!r} cannot be the name of a field")
    return name


def _checked_fields(fields: Any) -> dict[str, float] | None:
    """Weights by name, from such a mapping or from a list of names."""
    if fields is None:
        return None
    if isinstance(fields, list | tuple):
        fields = dict.fromkeys(fields, 1)
    if not isinstance(fields, Mapping) or not 0 < len(fields) <= limits.FIELDS:
        raise SettingsError(f'fields must give 1 to {limits.FIELDS:,} weights by name, such as {{"title": 2}}')
    for name, weight in fields.items():
        if not isinstance(weight, int | float) or not 1 / limits.WEIGHT <= weight <= limits.WEIGHT:
            raise SettingsError(f"the weight of {name!r} must be above 0 and at most {limits.WEIGHT:,}, not {weight!r}")
    return {_checked_key(name): float(weight) for name, weight in fields.items()}
