"""From a query to a plan."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Any, NamedTuple

from searchstore import limits
from searchstore.analysis import Reading
from searchstore.analysis.paths import at_one_position
from searchstore.arrays import Ints
from searchstore.errors import QueryError
from searchstore.index import Snapshot, State
from searchstore.query.logic import Not, all_of
from searchstore.query.syntax import DEFAULT, MUST, MUST_NOT, SHOULD, Clause, Occur, Phrase, Words, cleaned, parse
from searchstore.search.equivalents import Equivalent, respaced, synonyms_in
from searchstore.search.filtering import DocumentFilter
from searchstore.search.matching import longest_list, sample_holding
from searchstore.search.options import Options
from searchstore.search.plan import (
    AnyTerm,
    Choice,
    Condition,
    Fields,
    Kind,
    PhraseMatch,
    Plan,
    QueryWord,
    Slot,
    either,
    whole,
)
from searchstore.search.spelling.expansion import Expansion, Wildness, expand

INEXACT = 0.5
"""What a stand-in for a typed word is worth. Each further kind of completion or typo is worth that much of the last."""
VARIANT = 0.25
"""What a morpheme adds to the syllable pairs of the same word."""


@dataclass(slots=True)
class _Part:
    condition: Condition
    slots: list[Slot]
    held: Condition | None = None
    """For one word, whether a document holds it, wherever its terms stand."""


class _Scope(NamedTuple):
    fields: Fields
    boost: float = 1.0
    excluding: bool = False


def make_plan(
    snapshot: Snapshot, query: str, options: Options, filter_: DocumentFilter | None, capping: bool = True
) -> Plan:
    query = cleaned(query)
    clauses = parse(query, snapshot.state.fields) if options["syntax"] else [Clause(Words(query, 0))]
    plan = _Planner(snapshot, query, options, filter_, capping, stopping=True).plan(clauses)
    if plan.ignored and not plan.slots:
        plan = _Planner(snapshot, query, options, filter_, capping, stopping=False).plan(clauses)
    return plan


def searched_fields(state: State, options: Options) -> Fields:
    """A field that this search weighs at 0 is not searched."""
    if not (weights := options["weights"]):
        return None
    if (unknown := weights.keys() - state.fields.keys()) and (state.rules.declared or state.doc_count):
        raise QueryError(f"{min(map(repr, unknown))} is not a searched field; there are {', '.join(state.fields)}")
    searched = frozenset(field.id for name, field in state.fields.items() if weights.get(name) != 0)
    return None if len(searched) == len(state.fields) else searched


class _Planner:
    def __init__(
        self,
        snapshot: Snapshot,
        query: str,
        options: Options,
        filter_: DocumentFilter | None,
        capping: bool,
        stopping: bool,
    ) -> None:
        self._snapshot, self._query, self._options, self._filter = snapshot, query, options, filter_
        self._capping, self._stopping = capping, stopping
        self._analyzer = snapshot.state.analyzer
        self._default = MUST if options["match"] == "all" else SHOULD
        self._may_be_narrow = filter_ is not None or self._default is MUST
        self._words: list[QueryWord] = []
        self._texts: list[str] = []
        self._ignored: list[str] = []
        self._excluded: list[str] = []
        self._phrases: list[PhraseMatch] = []
        self._expanded: dict[Any, _Part] = {}
        self._position = 0
        self._capped = False

    def plan(self, clauses: list[Clause]) -> Plan:
        self._may_be_narrow |= len(clauses) > 1
        parts = self._parts(clauses, _Scope(searched_fields(self._snapshot.state, self._options)))
        demands = [*(part.condition for part in parts[MUST]), *(Not(part.condition) for part in parts[MUST_NOT])]
        required, found = all_of(demands) if demands else None, _combined(parts)
        condition, slots = (found.condition, _merged(found.slots)) if found else (required, [])
        texts = self._query, " ".join(self._texts)
        return Plan(
            condition, slots, self._words, texts, self._ignored, self._excluded, self._phrases, required, not slots,
            self._capped,
        )  # fmt: skip

    def _parts(self, clauses: list[Clause], scope: _Scope) -> dict[Occur, list[_Part]]:
        """A group that only excludes has no part of its own, and hands its exclusions to the group around it."""
        parts: dict[Occur, list[_Part]] = {MUST: [], SHOULD: [], MUST_NOT: []}
        for clause in clauses:
            occur = self._default if clause.occur is DEFAULT else clause.occur
            inner = self._narrowed(scope, clause)
            if isinstance(clause.body, Words):
                words = self._loose_words(clause, clause.body, occur, inner)
                parts[occur] += [_all(words)] if words and occur is MUST_NOT else words
            elif isinstance(clause.body, Phrase):
                parts[occur] += self._phrase(clause.body, inner)
            elif part := _combined(group := self._parts(clause.body, inner)):
                parts[occur].append(part)
            elif group[MUST_NOT] and occur is MUST_NOT:
                parts[MUST].append(_any(group[MUST_NOT]))
            else:
                parts[MUST_NOT] += group[MUST_NOT]
        return parts

    def _narrowed(self, scope: _Scope, clause: Clause) -> _Scope:
        if clause.occur is not MUST_NOT and clause.field is None and clause.boost == 1:
            return scope
        fields = scope.fields
        if clause.field is not None:
            named = frozenset([self._snapshot.state.fields[clause.field].id])
            fields = named if fields is None else named & fields
        boost = min(scope.boost * clause.boost, limits.WEIGHT)
        return _Scope(fields, boost, scope.excluding != (clause.occur is MUST_NOT))

    def _phrase(self, phrase: Phrase, scope: _Scope) -> list[_Part]:
        paths, slots = [], []
        for match in self._analyzer.find(phrase.text):
            if (reading := _literal(self._analyzer.known_reading(match[0]))).path:
                part = _word(match[0], reading, scope, strict=True)
                paths.append(reading.path)
                slots += part.slots
                self._note(match[0], phrase.start + match.start(), False, part, reading, scope)
        if not paths:
            return []
        (self._excluded if scope.excluding else self._texts).append(
            f'"{phrase.text}"' if scope.excluding else phrase.text
        )
        if len(paths) == 1:
            return [_Part(whole(paths[0], scope.fields), slots)]
        condition = PhraseMatch(paths, phrase.slop, scope.fields)
        if not scope.excluding:
            self._phrases.append(condition)
        return [_Part(condition, slots)]

    def _loose_words(self, clause: Clause, words: Words, occur: Occur, scope: _Scope) -> list[_Part]:
        excluding, unmarked = scope.excluding, clause.occur is DEFAULT
        plain = (unmarked or clause.occur is SHOULD) and clause.field is None and clause.boost == 1
        edits = None if words.edits == 0 and self._options["fuzzy"] and not excluding else words.edits
        if not (found := [(match[0], words.start + match.start()) for match in self._analyzer.find(words.text)]):
            return []
        last = len(found) - 1
        half_typed = not excluding and self._is_half_typed(*found[last])
        # The 를 of +SQLite를 is not what was required.
        droppable = range(0 if plain else len(found) if unmarked else 1, len(found) - (words.prefix or half_typed))
        stopping = self._stopping and words.edits == 0
        stops = {
            n for n in droppable if stopping and self._analyzer.is_stop_word(self._query, found[n][1], found[n][0])
        }
        equivalents = {} if excluding or words.prefix else self._equivalents([word for word, _ in found], stops)

        parts = []
        for n, (word, start) in enumerate(found):
            if n in stops:
                self._ignored.append(word)
                self._position += 1
            elif (reading := self._analyzer.known_reading(word)).path:
                reading = reading if plain and not excluding else _literal(reading)
                starred = n == last and words.prefix
                part = _word(word, reading, scope, strict=excluding or occur is not SHOULD or starred)
                if (prefix := starred or (n == last and half_typed)) or edits != 0:
                    wildness = Wildness(prefix, edits, capped=prefix and not starred and self._capping)
                    part = self._with_expansions(part, word, scope, wildness)
                if n in equivalents:
                    part = _with_equivalents(part, equivalents[n], word, scope)
                self._note(word, start, prefix, part, reading, scope)
                parts.append(part)
        if parts or not excluding:
            (self._excluded if excluding else self._texts).append(words.text + "*" * (words.prefix and excluding))
        return parts

    def _note(self, word: str, start: int, half_typed: bool, part: _Part, reading: Reading, scope: _Scope) -> None:
        if not scope.excluding:
            self._words.append(
                QueryWord(word, start, half_typed, part.held or part.condition, reading.path, self._position)
            )
            last = tuple(self._analyzer.known_tokens(word))[-1] if len(reading.path) > 1 else reading.path[0]
            self._position += last.position + last.width if len(reading.path) > 1 else 1

    def _is_half_typed(self, word: str, start: int) -> bool:
        return self._options["prefix"] and not self._query[start + len(word) :].strip("-_.')")

    def _equivalents(self, words: list[str], stops: set[int]) -> dict[int, list["_Share"]]:
        found = [*synonyms_in(self._snapshot, words)]
        if self._analyzer.respaces:
            found += respaced(self._snapshot, words, stops, longest_list(self._may_be_narrow))
        shares: dict[int, list[_Share]] = {}
        for equivalent in found:
            replaced = [n for n in equivalent.replaced if n not in stops]
            terms = [
                token.term for word in equivalent.words for token in word if token.word not in self._analyzer.stop_words
            ]
            terms = list(dict.fromkeys(terms or [equivalent.words[0][0].term]))
            for place, n in enumerate(replaced):
                shares.setdefault(n, []).append(_Share(equivalent, terms[place :: len(replaced)] or terms[-1:]))
        return shares

    def _with_expansions(self, exact: _Part, word: str, scope: _Scope, wildness: Wildness) -> _Part:
        """A word that the query repeats is expanded once."""
        key = (word, scope, wildness, type(exact.condition), len(exact.slots))
        if key not in self._expanded:
            expansions, capped = expand(self._snapshot, word, wildness, self._context)
            self._capped |= capped
            self._expanded[key] = _with_expansions(exact, expansions, word, scope)
        return self._expanded[key]

    def _context(self) -> Ints | None:
        """Documents that hold the words so far and pass the filter. They show which completions are worth most."""
        return sample_holding(self._snapshot, [word.held for word in self._words], self._filter)


class _Share(NamedTuple):
    """An equivalent, and those of its terms that score in the place of one word of the query."""

    equivalent: Equivalent
    terms: list[str]


def _word(word: str, reading: Reading, scope: _Scope, strict: bool) -> _Part:
    """Any of a word's finders makes a match, unless `strict` asks for the whole word."""
    terms, fields, boost = reading.terms, scope.fields, scope.boost
    if len(reading.path) == len(terms) == 1 and not reading.ending and not reading.variant:
        return _Part(AnyTerm(terms, fields), [Slot((Choice(terms[0]),), fields, boost, word)])
    routes = [reading.path, *([at_one_position(reading.variant)] if reading.variant else [])]
    wholly = [whole(path, fields) for path in routes]
    condition = either(wholly if strict else [AnyTerm(reading.finders, fields), *(wholly if reading.seams else [])])
    if strict or reading.seams:
        terms += tuple({token.term: None for token in reading.path if token.term not in terms})
    slots = [Slot((Choice(term),), fields, boost, word) for term in terms]
    slots += [
        Slot((Choice(term, VARIANT, Kind.VARIANT),), fields, boost, word)
        for term in reading.variant
        if term not in terms
    ]
    if reading.ending and (term := reading.ending[0].term) not in terms:
        slots.append(Slot((Choice(term, INEXACT, Kind.ENDING),), fields, boost, word))
    return _Part(condition, slots, either([whole(path, fields, slop=None) for path in routes]))


def _with_expansions(exact: _Part, expansions: Sequence[Expansion], word: str, scope: _Scope) -> _Part:
    """The nth term of each expansion is another way to fill the word's nth slot. They come the nearest kind first."""
    columns = [{slot.choices[0].term: slot.choices[0]} for slot in exact.slots]
    typed, discounts = {term for column in columns for term in column}, dict[Kind, float]()
    for terms, kind in expansions:
        columns += [{} for _ in terms[len(columns) :]]
        for column, term in zip(columns, terms, strict=False):
            if term not in typed and term not in column:
                column[term] = Choice(term, discounts.setdefault(kind, INEXACT ** (len(discounts) + 1)), kind)
    slots = [
        Slot(tuple(column.values()), scope.fields, scope.boost, word, tuple(column)) for column in columns if column
    ]
    single = AnyTerm(tuple([terms[0] for terms, _ in expansions if len(terms) == 1]), scope.fields)
    several = [at_one_position(terms) for terms, _ in expansions if len(terms) > 1]
    condition = either([exact.condition, single, *(whole(path, scope.fields) for path in several)])
    if exact.held is None and not several:
        return _Part(condition, slots)
    held = [exact.held or exact.condition, single, *(whole(path, scope.fields, None) for path in several)]
    return _Part(condition, slots, either(held))


def _with_equivalents(own: _Part, shares: Sequence[_Share], word: str, scope: _Scope) -> _Part:
    """An equivalent's terms are spread over the word's slots, and together are worth half of what those are."""
    slots = [slot._replace(peers=slot.peers or (slot.choices[0].term,)) for slot in own.slots]
    typed, count, conditions = {slot.choices[0].term for slot in slots}, len(slots), []
    for (_, words, kind), terms in shares:
        conditions.append(PhraseMatch(words, 0, scope.fields) if words[1:] else whole(words[0], scope.fields))
        discount = INEXACT * min(1, count / len(terms))
        slots += [Slot((), scope.fields, scope.boost, word, slots[0].peers) for _ in terms[len(slots) :]]
        for n, term in zip(range(max(count, len(terms))), cycle(terms)):
            if term not in typed and all(term != choice.term for choice in slots[n].choices):
                slots[n] = slots[n]._replace(choices=(*slots[n].choices, Choice(term, discount, kind)))
    held = own.held and either([own.held, *conditions])
    return _Part(either([own.condition, *conditions]), [slot for slot in slots if slot.choices], held)


def _literal(reading: Reading) -> Reading:
    return reading._replace(path=reading.path + reading.ending, ending=()) if reading.ending else reading


def _combined(parts: dict[Occur, list[_Part]]) -> _Part | None:
    must, should, must_not = parts.values()
    if not must and not should:
        return None
    wanted = _all(must) if must else _any(should)
    if must_not or (must and should):
        return _Part(all_of([wanted.condition, *(Not(part.condition) for part in must_not)]), _slots(must + should))
    return wanted


def _slots(parts: list[_Part]) -> list[Slot]:
    return [slot for part in parts for slot in part.slots]


def _all(parts: list[_Part]) -> _Part:
    return _Part(all_of([*{id(part): part.condition for part in parts}.values()]), _slots(parts))


def _any(parts: list[_Part]) -> _Part:
    return _Part(either([part.condition for part in parts]), _slots(parts))


def _merged(slots: Sequence[Slot]) -> list[Slot]:
    """A term that the query repeats is looked up once and counts each time."""
    merged: dict[Any, Slot] = {}
    for slot in slots:
        earlier = merged.get(key := (slot.choices if len(slot.choices) == 1 else id(slot), slot.fields, slot.peers[:1]))
        merged[key] = earlier._replace(boost=earlier.boost + slot.boost) if earlier else slot
    return list(merged.values())
