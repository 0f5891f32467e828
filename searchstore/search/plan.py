"""From a query to a plan: the *condition* that a document must meet, and the *slots* that score it."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

from searchstore import limits
from searchstore.analysis import Token
from searchstore.analysis.folding import lowered
from searchstore.errors import QueryError
from searchstore.index import Index, State
from searchstore.query.logic import And, Not, Or, all_of, any_of
from searchstore.query.syntax import Clause, Occur, Phrase, Words, cleaned, parse
from searchstore.search.lexicon import expansions
from searchstore.search.request import Request

INEXACT = 0.5
"""What a completed or corrected word is worth beside the word as typed."""

Fields: TypeAlias = frozenset[int] | None
"""The ids of the fields to look in, or None for all."""
Path: TypeAlias = tuple[Token, ...]


class Holds(NamedTuple):
    """The document holds one of these terms."""

    terms: tuple[str, ...]
    fields: Fields


class Spells(NamedTuple):
    """The document has these words in a row or, with a slop, in any order among at most so many others."""

    words: tuple[Path, ...]
    slop: int
    fields: Fields


Condition: TypeAlias = And | Or | Not | Holds | Spells


class Slot(NamedTuple):
    """One addend of the score: the best of its terms, each at its discount."""

    terms: tuple[tuple[str, float], ...]
    fields: Fields
    boost: float
    word: str


class Typed(NamedTuple):
    """A word that the user is looking for, and its place in the query."""

    word: str
    start: int
    completed: bool


class Plan(NamedTuple):
    condition: Condition | None
    slots: Sequence[Slot]
    typed: Sequence[Typed] = ()
    ignored: Sequence[str] = ()
    excluded: Sequence[str] = ()
    wordless: bool = False
    """Whether the query asks for nothing, so that a filter or a sort lists documents."""


class _Part(NamedTuple):
    condition: Condition
    slots: list[Slot]


class _Scope(NamedTuple):
    fields: Fields
    boost: float = 1.0
    excluding: bool = False


def make_plan(index: Index, query: str, request: Request) -> Plan:
    query = cleaned(query)
    clauses = parse(query, index.state.fields) if request.syntax else (Clause(Words(query, 0)),)
    plan = _Planner(index, query, request, drop_stop_words=True).plan(clauses)
    if plan.ignored and not plan.slots:
        plan = _Planner(index, query, request, drop_stop_words=False).plan(clauses)
    return plan


def searched_fields(state: State, request: Request) -> Fields:
    """A field that this search weighs at 0 is not searched."""
    if not (weights := request.weights):
        return None
    if (unknown := weights.keys() - state.fields.keys()) and (state.fields_declared or state.doc_count):
        raise QueryError(f"{min(map(repr, unknown))} is not a searched field; there are {', '.join(state.fields)}")
    searched = frozenset(field.id for name, field in state.fields.items() if weights.get(name) != 0)
    return None if len(searched) == len(state.fields) else searched


def whole(path: Path, fields: Fields) -> Condition:
    """The document holds all of a word."""
    return Holds((path[0].term,), fields) if len(path) == 1 else Spells((path,), 0, fields)


class _Planner:
    def __init__(self, index: Index, query: str, request: Request, drop_stop_words: bool) -> None:
        self._index = index
        self._analyzer = index.state.analyzer
        self._query = query
        self._request = request
        self._stop_words = self._analyzer.stop_words if drop_stop_words else frozenset()
        self._default = Occur.MUST if request.match == "all" else Occur.SHOULD
        self._typed: list[Typed] = []
        self._ignored: list[str] = []
        self._excluded: list[str] = []

    def plan(self, clauses: tuple[Clause, ...]) -> Plan:
        found, unwanted = self._group(clauses, _Scope(searched_fields(self._index.state, self._request)))
        if found is None and unwanted:
            found = _Part(all_of(Not(part.condition) for part in unwanted), [])
        condition, slots = found or (None, [])
        return Plan(condition, slots, self._typed, self._ignored, self._excluded, not slots)

    def _group(self, clauses: tuple[Clause, ...], scope: _Scope) -> tuple[_Part | None, list[_Part]]:
        """A group that only excludes has no part of its own, and hands its exclusions to the group around it."""
        parts: dict[Occur, list[_Part]] = {Occur.MUST: [], Occur.SHOULD: [], Occur.MUST_NOT: []}
        for clause in clauses:
            occur = self._default if clause.occur is Occur.DEFAULT else clause.occur
            inner = self._narrowed(scope, clause)
            if isinstance(clause.body, Words):
                words = self._words(clause, clause.body, occur, inner)
                parts[occur] += [_all(words)] if words and occur is Occur.MUST_NOT else words
            elif isinstance(clause.body, Phrase):
                parts[occur] += self._phrase(clause.body, inner)
            else:
                part, unwanted = self._group(clause.body, inner)
                if part:
                    parts[occur].append(part)
                elif unwanted and occur is Occur.MUST_NOT:
                    parts[Occur.MUST].append(_any(unwanted))
                else:
                    parts[Occur.MUST_NOT] += unwanted
        must, should, must_not = parts.values()
        if not must and not should:
            return None, must_not
        wanted = _all(must) if must else _any(should)
        condition = all_of([wanted.condition, *(Not(part.condition) for part in must_not)])
        return _Part(condition, wanted.slots + _slots(should if must else [])), []

    def _narrowed(self, scope: _Scope, clause: Clause) -> _Scope:
        fields = scope.fields
        if clause.field is not None:
            named = frozenset([self._index.state.fields[clause.field].id])
            fields = named if fields is None else named & fields
        boost = min(scope.boost * clause.boost, limits.WEIGHT)
        return _Scope(fields, boost, scope.excluding != (clause.occur is Occur.MUST_NOT))

    def _phrase(self, phrase: Phrase, scope: _Scope) -> list[_Part]:
        parts, paths = [], []
        for match in self._analyzer.pattern.finditer(phrase.text):
            if path := self._analyzer.known_reading(match[0]).path:
                paths.append(path)
                parts.append(self._word(match[0], scope, strict=True))
                if not scope.excluding:
                    self._typed.append(Typed(match[0], phrase.start + match.start(), False))
        if paths and scope.excluding:
            self._excluded.append(f'"{phrase.text}"')
        return parts if len(parts) < 2 else [_Part(Spells(tuple(paths), phrase.slop, scope.fields), _slots(parts))]

    def _words(self, clause: Clause, words: Words, occur: Occur, scope: _Scope) -> list[_Part]:
        request, parts = self._request, []
        plain = clause.occur in (Occur.DEFAULT, Occur.SHOULD) and clause.field is None and clause.boost == 1
        strict = occur is not Occur.SHOULD or scope.excluding
        edits = None if words.edits == 0 and request.fuzzy and not scope.excluding else words.edits
        matches = list(self._analyzer.pattern.finditer(words.text))
        for match in matches:
            word, start = match[0], words.start + match.start()
            prefix = match is matches[-1] and (words.prefix or (not scope.excluding and self._half_typed(word, start)))
            attached = match is not matches[0] and clause.occur is not Occur.DEFAULT  # The 를 of +SQLite를.
            if (plain or attached) and not prefix and words.edits == 0 and self._is_stop_word(word, start):
                self._ignored.append(word)
            elif self._analyzer.known_reading(word).path:
                parts.append(self._word(word, scope, strict or (prefix and words.prefix), prefix, edits))
                if not scope.excluding:
                    self._typed.append(Typed(word, start, prefix))
        if parts and scope.excluding:
            self._excluded.append(words.text + "*" * words.prefix)
        return parts

    def _half_typed(self, word: str, start: int) -> bool:
        return self._request.prefix and not self._query[start + len(word) :].strip("-_.')")

    def _is_stop_word(self, word: str, start: int) -> bool:
        """`IT support` and `vitamin A` mean theirs. `A cat` and a query all in capitals do not."""
        if lowered(word).replace("'s", "") not in self._stop_words:
            return False
        if len(word) > 1 or not word.isascii():
            return not word.isupper() or self._query.isupper()
        before, after = self._query[:start].rstrip(), self._query[start + 1 :]
        if not before or before[-1] in ".!?:":
            return True
        return bool(after.strip(" .!?")) and not (word.isupper() and word != "I" and not self._query.isupper())

    def _word(self, word: str, scope: _Scope, strict: bool, prefix: bool = False, edits: int | None = 0) -> _Part:
        """Any term of a word finds a document, unless `strict` asks for the whole word."""
        reading, fields = self._analyzer.known_reading(word), scope.fields
        terms = reading.terms
        condition: Condition = Holds(terms, fields)
        if strict:
            terms += tuple(token.term for token in reading.path if token.term not in terms)
            condition = whole(reading.path, fields)
        choices = [{term: 1.0} for term in terms]
        if prefix or edits != 0:
            paths = expansions(self._index, word, prefix, edits)
            for path in paths:
                choices += [{} for _ in range(len(path) - len(choices))]
                for choice, token in zip(choices, path, strict=False):
                    if token.term not in terms and token.term not in reading.bonus:
                        choice[token.term] = INEXACT
            condition = _either([condition, *(whole(path, fields) for path in paths)])
        choices += [{term: 1.0} for term in reading.bonus]
        return _Part(condition, [Slot(tuple(each.items()), fields, scope.boost, word) for each in choices if each])


def _slots(parts: list[_Part]) -> list[Slot]:
    return [slot for part in parts for slot in part.slots]


def _all(parts: list[_Part]) -> _Part:
    return _Part(all_of(part.condition for part in parts), _slots(parts))


def _any(parts: list[_Part]) -> _Part:
    return _Part(_either(part.condition for part in parts), _slots(parts))


def _either(conditions: Iterable[Condition]) -> Condition:
    """`any_of`, with all the terms that are looked for in the same fields gathered in one leaf."""
    terms: dict[Fields, list[str]] = {}
    others: list[Condition] = []
    for condition in conditions:
        for operand in condition.operands if isinstance(condition, Or) else [condition]:
            if isinstance(operand, Holds):
                terms.setdefault(operand.fields, []).extend(operand.terms)
            else:
                others.append(operand)
    return any_of([*(Holds(tuple(dict.fromkeys(each)), fields) for fields, each in terms.items()), *others])
