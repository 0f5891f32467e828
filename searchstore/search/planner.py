"""From a query to a plan."""

from dataclasses import dataclass

from searchstore import limits
from searchstore.analysis import Reading, Token
from searchstore.analysis.folding import lowered
from searchstore.errors import QueryError
from searchstore.index import Snapshot, State
from searchstore.query.logic import Not, Or, all_of, any_of
from searchstore.query.syntax import DEFAULT, MUST, MUST_NOT, SHOULD, Clause, Occur, Phrase, Words, cleaned, parse
from searchstore.search.options import Request
from searchstore.search.plan import AnyTerm, Condition, Fields, PhraseMatch, Plan, Slot, Typed, whole
from searchstore.search.spelling.lexicon import expansions

INEXACT = 0.5
"""What a completed or corrected word, or a Korean ending that may be a particle, is worth."""


@dataclass(slots=True)
class _Part:
    condition: Condition
    slots: list[Slot]


@dataclass(slots=True)
class _Scope:
    fields: Fields
    boost: float = 1.0
    excluding: bool = False


def make_plan(index: Snapshot, query: str, request: Request) -> Plan:
    query = cleaned(query)
    clauses = parse(query, index.state.fields) if request.syntax else [Clause(Words(query, 0))]
    plan = _Planner(index, query, request, index.state.analyzer.stop_words).plan(clauses)
    if plan.ignored and not plan.slots:
        plan = _Planner(index, query, request, frozenset()).plan(clauses)
    return plan


def searched_fields(state: State, request: Request) -> Fields:
    """A field that this search weighs at 0 is not searched."""
    if not (weights := request.weights):
        return None
    if (unknown := weights.keys() - state.fields.keys()) and (state.fields_declared or state.doc_count):
        raise QueryError(f"{min(map(repr, unknown))} is not a searched field; there are {', '.join(state.fields)}")
    searched = frozenset(field.id for name, field in state.fields.items() if weights.get(name) != 0)
    return None if len(searched) == len(state.fields) else searched


class _Planner:
    def __init__(self, index: Snapshot, query: str, request: Request, stop_words: frozenset[str]) -> None:
        self._index = index
        self._analyzer = index.state.analyzer
        self._query = query
        self._request = request
        self._stop_words = stop_words
        self._default = MUST if request.match == "all" else SHOULD
        self._typed: list[Typed] = []
        self._ignored: list[str] = []
        self._excluded: list[str] = []

    def plan(self, clauses: list[Clause]) -> Plan:
        found, unwanted = self._group(clauses, _Scope(searched_fields(self._index.state, self._request)))
        if found:
            return Plan(found.condition, found.slots, self._typed, self._ignored, self._excluded, not found.slots)
        condition = all_of([Not(part.condition) for part in unwanted]) if unwanted else None
        return Plan(condition, (), self._typed, self._ignored, self._excluded, wordless=True)

    def _group(self, clauses: list[Clause], scope: _Scope) -> tuple[_Part | None, list[_Part]]:
        """A group that only excludes has no part of its own, and hands its exclusions to the group around it."""
        parts: dict[Occur, list[_Part]] = {MUST: [], SHOULD: [], MUST_NOT: []}
        for clause in clauses:
            occur = self._default if clause.occur is DEFAULT else clause.occur
            inner = self._narrowed(scope, clause)
            if isinstance(clause.body, Words):
                words = self._words(clause, clause.body, occur, inner)
                parts[occur] += [_all(words)] if words and occur is MUST_NOT else words
            elif isinstance(clause.body, Phrase):
                parts[occur] += self._phrase(clause.body, inner)
            else:
                part, unwanted = self._group(clause.body, inner)
                if part:
                    parts[occur].append(part)
                elif unwanted and occur is MUST_NOT:
                    parts[MUST].append(_any(unwanted))
                else:
                    parts[MUST_NOT] += unwanted
        must, should, must_not = parts.values()
        if not must and not should:
            return None, must_not
        wanted = _all(must) if must else _any(should)
        if must_not or (must and should):
            condition = all_of([wanted.condition, *(Not(part.condition) for part in must_not)])
            wanted = _Part(condition, _slots(must + should))
        return wanted, []

    def _narrowed(self, scope: _Scope, clause: Clause) -> _Scope:
        if clause.occur is not MUST_NOT and clause.field is None and clause.boost == 1:
            return scope
        fields = scope.fields
        if clause.field is not None:
            named = frozenset([self._index.state.fields[clause.field].id])
            fields = named if fields is None else named & fields
        boost = min(scope.boost * clause.boost, limits.WEIGHT)
        return _Scope(fields, boost, scope.excluding != (clause.occur is MUST_NOT))

    def _phrase(self, phrase: Phrase, scope: _Scope) -> list[_Part]:
        paths, slots = [], []
        for match in self._analyzer.find(phrase.text):
            if (reading := _literal(self._analyzer.known_reading(word := match[0]))).path:
                paths.append(reading.path)
                slots += _word_slots(word, reading, scope, strict=True)
                if not scope.excluding:
                    self._typed.append((word, phrase.start + match.start(), False))
        if not paths:
            return []
        if scope.excluding:
            self._excluded.append(f'"{phrase.text}"')
        fields = scope.fields
        return [_Part(PhraseMatch(paths, phrase.slop, fields) if len(paths) > 1 else whole(paths[0], fields), slots)]

    def _words(self, clause: Clause, words: Words, occur: Occur, scope: _Scope) -> list[_Part]:
        parts, excluding, unmarked = [], scope.excluding, clause.occur is DEFAULT
        plain = (unmarked or clause.occur is SHOULD) and clause.field is None and clause.boost == 1
        strict = excluding or occur is not SHOULD
        edits = None if words.edits == 0 and self._request.fuzzy and not excluding else words.edits
        matches = [*self._analyzer.find(words.text)]
        for match in matches:
            word, start = match[0], words.start + match.start()
            prefix = match is matches[-1] and (words.prefix or (not excluding and self._half_typed(word, start)))
            # The 를 of +SQLite를 is not what was required.
            droppable = (plain or not (unmarked or match is matches[0])) and not prefix and words.edits == 0
            if droppable and lowered(word).removesuffix("'s") in self._stop_words and not self._is_meant(word, start):
                self._ignored.append(word)
            elif (reading := self._analyzer.known_reading(word)).path:
                reading = reading if plain and not excluding else _literal(reading)
                part = _word(word, reading, scope, strict or (prefix and words.prefix))
                parts.append(self._expanded(part, word, scope, prefix, edits) if prefix or edits != 0 else part)
                if not excluding:
                    self._typed.append((word, start, prefix))
        if parts and excluding:
            self._excluded.append(words.text + "*" * words.prefix)
        return parts

    def _half_typed(self, word: str, start: int) -> bool:
        return self._request.prefix and not self._query[start + len(word) :].strip("-_.')")

    def _is_meant(self, word: str, start: int) -> bool:
        """`IT support` and `vitamin A` mean their stop words. `A cat` and a query all in capitals do not."""
        stands_out = word.isupper() and word != "I" and not self._query.isupper()
        if len(word) > 1 or not word.isascii():
            return stands_out or word in ("May", "Will")
        before = self._query[:start].rstrip()
        return before[-1:] not in ".!?:" and (stands_out or not self._query[start + 1 :].strip(" .!?"))

    def _expanded(self, exact: _Part, word: str, scope: _Scope, prefix: bool, edits: int | None) -> _Part:
        """The nth term of each expansion is another way to fill the word's nth slot."""
        paths, fields = expansions(self._index, word, prefix, edits), scope.fields
        typed = [slot.terms[0] for slot in exact.slots]
        known = dict(typed)
        slots = []
        for n in range(max([len(typed), *map(len, paths)])):
            others = {path[n]: INEXACT for path in paths if n < len(path) and path[n] not in known}
            if terms := (*typed[n : n + 1], *others.items()):
                slots.append(Slot(terms, fields, scope.boost, word))
        single = AnyTerm(tuple([path[0] for path in paths if len(path) == 1]), fields)
        several = (
            PhraseMatch((tuple(Token(term, 0, 1, 0, 0, "") for term in path),), 0, fields)
            for path in paths
            if len(path) > 1
        )
        return _Part(_either([exact.condition, single, *several]), slots)


def _word(word: str, reading: Reading, scope: _Scope, strict: bool) -> _Part:
    """Any term of a word finds a document, unless `strict` asks for the whole word."""
    condition = whole(reading.path, scope.fields) if strict else AnyTerm(reading.terms, scope.fields)
    return _Part(condition, _word_slots(word, reading, scope, strict))


def _word_slots(word: str, reading: Reading, scope: _Scope, strict: bool) -> list[Slot]:
    terms, slots = reading.terms, []
    if strict and len(reading.path) > 1:
        terms += tuple({token.term: None for token in reading.path if token.term not in terms})
    for term in terms:
        slots.append(Slot(((term, 1.0),), scope.fields, scope.boost, word))
    if reading.ending and (term := reading.ending[0].term) not in terms:
        slots.append(Slot(((term, INEXACT),), scope.fields, scope.boost, word))
    return slots


def _literal(reading: Reading) -> Reading:
    return Reading(reading.terms, reading.path + reading.ending) if reading.ending else reading


def _slots(parts: list[_Part]) -> list[Slot]:
    return [slot for part in parts for slot in part.slots]


def _all(parts: list[_Part]) -> _Part:
    return parts[0] if len(parts) == 1 else _Part(all_of([part.condition for part in parts]), _slots(parts))


def _any(parts: list[_Part]) -> _Part:
    return parts[0] if len(parts) == 1 else _Part(_either([part.condition for part in parts]), _slots(parts))


def _either(conditions: list[Condition]) -> Condition:
    """`any_of`, with all the terms that are looked for in the same fields gathered in one leaf."""
    terms: dict[Fields, list[str]] = {}
    others: list[Condition] = []
    for condition in conditions:
        for operand in condition.operands if isinstance(condition, Or) else (condition,):
            if isinstance(operand, AnyTerm):
                terms.setdefault(operand.fields, []).extend(operand.terms)
            else:
                others.append(operand)
    return any_of([AnyTerm(tuple(dict.fromkeys(each)), fields) for fields, each in terms.items()] + others)
