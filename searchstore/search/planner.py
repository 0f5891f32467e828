"""From a query to a plan: walks the clauses, and decides what each word stands for."""

from typing import Any

from searchstore import limits
from searchstore.analysis import Reading
from searchstore.arrays import Ints
from searchstore.errors import QueryError
from searchstore.index import Snapshot, State
from searchstore.query.logic import Not, all_of
from searchstore.query.syntax import DEFAULT, MUST, MUST_NOT, SHOULD, Clause, Occur, Phrase, Words, cleaned, parse
from searchstore.search.equivalents import synonyms_in
from searchstore.search.filtering import DocumentFilter
from searchstore.search.matching import longest_list, sample_holding
from searchstore.search.options import Options
from searchstore.search.parts import (
    Part,
    Scope,
    Share,
    all_parts,
    any_part,
    combined,
    literal,
    merged_slots,
    with_equivalents,
    with_expansions,
    word_part,
)
from searchstore.search.plan import (
    Fields,
    PhraseMatch,
    Plan,
    QueryWord,
    whole,
)
from searchstore.search.respacing import respaced
from searchstore.search.spelling.expansion import Wildness, expand, is_initials
from searchstore.search.spelling.pieces import MOST_APART, completed_apart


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


def _are_alternatives(clauses: list[Clause]) -> bool:
    """Whether any one of the words will do, in any field. Only then may a close meaning stand in for them."""
    return all(
        each.occur not in (MUST, MUST_NOT)
        and each.field is None
        and (_are_alternatives(each.body) if isinstance(each.body, list) else isinstance(each.body, Words))
        for each in clauses
    )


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
        self._expanded: dict[Any, Part] = {}
        self._position = 0
        self._capped = False

    def plan(self, clauses: list[Clause]) -> Plan:
        self._may_be_narrow |= len(clauses) > 1
        parts = self._parts(clauses, Scope(searched_fields(self._snapshot.state, self._options)))
        demands = [*(part.condition for part in parts[MUST]), *(Not(part.condition) for part in parts[MUST_NOT])]
        required, found = all_of(demands) if demands else None, combined(parts)
        condition, slots = (found.condition, merged_slots(found.slots)) if found else (required, [])
        if not _are_alternatives([each for each in clauses if each.occur is not MUST_NOT]):
            required = condition
        return Plan(
            condition,
            slots,
            words=self._words,
            texts=(self._query, " ".join(self._texts)),
            ignored=self._ignored,
            excluded=self._excluded,
            phrases=self._phrases,
            required=required,
            wordless=not slots,
            capped=self._capped,
        )

    def _parts(self, clauses: list[Clause], scope: Scope) -> dict[Occur, list[Part]]:
        """A group that only excludes has no part of its own, and hands its exclusions to the group around it."""
        parts: dict[Occur, list[Part]] = {MUST: [], SHOULD: [], MUST_NOT: []}
        for clause in clauses:
            occur = self._default if clause.occur is DEFAULT else clause.occur
            inner = self._narrowed(scope, clause)
            if isinstance(clause.body, Words):
                words = self._loose_words(clause, clause.body, occur, inner)
                parts[occur] += [all_parts(words)] if words and occur is MUST_NOT else words
            elif isinstance(clause.body, Phrase):
                parts[occur] += self._phrase(clause.body, inner)
            elif part := combined(group := self._parts(clause.body, inner)):
                parts[occur].append(part)
            elif group[MUST_NOT] and occur is MUST_NOT:
                parts[MUST].append(any_part(group[MUST_NOT]))
            else:
                parts[MUST_NOT] += group[MUST_NOT]
        return parts

    def _narrowed(self, scope: Scope, clause: Clause) -> Scope:
        if clause.occur is not MUST_NOT and clause.field is None and clause.boost == 1:
            return scope
        fields = scope.fields
        if clause.field is not None:
            named = frozenset([self._snapshot.state.fields[clause.field].id])
            fields = named if fields is None else named & fields
        boost = min(scope.boost * clause.boost, limits.WEIGHT)
        return Scope(fields, boost, scope.excluding != (clause.occur is MUST_NOT))

    def _phrase(self, phrase: Phrase, scope: Scope) -> list[Part]:
        paths, slots = [], []
        for match in self._analyzer.find(phrase.text):
            if (reading := literal(self._analyzer.known_reading(match[0]))).path:
                part = word_part(match[0], reading, scope, strict=True)
                paths.append(reading.path)
                slots += part.slots
                self._note(match[0], phrase.start + match.start(), False, part, reading, scope)
        if not paths:
            return []
        (self._excluded if scope.excluding else self._texts).append(
            f'"{phrase.text}"' if scope.excluding else phrase.text
        )
        if len(paths) == 1:
            return [Part(whole(paths[0], scope.fields), slots)]
        condition = PhraseMatch(paths, phrase.slop, scope.fields)
        if not scope.excluding:
            self._phrases.append(condition)
        return [Part(condition, slots)]

    def _loose_words(self, clause: Clause, words: Words, occur: Occur, scope: Scope) -> list[Part]:
        excluding, unmarked = scope.excluding, clause.occur is DEFAULT
        plain = (unmarked or clause.occur is SHOULD) and clause.field is None and clause.boost == 1
        edits = None if words.edits == 0 and self._options["fuzzy"] and not excluding else words.edits
        if not (found := [(match[0], words.start + match.start()) for match in self._analyzer.find(words.text)]):
            return []
        last = len(found) - 1
        typing = self._options["prefix"] and not excluding
        half_typed = typing and self._is_last(*found[last])
        # The 를 of +SQLite를 is not what was required.
        droppable = range(0 if plain else len(found) if unmarked else 1, len(found) - (words.prefix or half_typed))
        stopping = self._stopping and words.edits == 0
        stops = {
            n for n in droppable if stopping and self._analyzer.is_stop_word(self._query, found[n][1], found[n][0])
        }
        equivalents = {} if excluding or words.prefix else self._equivalents([w for w, _ in found], stops, half_typed)

        parts = []
        for n, (word, start) in enumerate(found):
            if n in stops:
                self._ignored.append(word)
                self._position += 1
            elif (reading := self._analyzer.known_reading(word)).path:
                reading = reading if plain and not excluding else literal(reading)
                starred = n == last and words.prefix
                part = word_part(word, reading, scope, strict=excluding or occur is not SHOULD or starred)
                prefix = starred or (n == last and half_typed) or (typing and is_initials(word))
                if prefix or edits != 0:
                    wildness = Wildness(prefix, edits, capped=prefix and not starred and self._capping)
                    part = self._with_expansions(part, word, scope, wildness)
                if n in equivalents:
                    part = with_equivalents(part, equivalents[n], word, scope)
                self._note(word, start, prefix, part, reading, scope)
                parts.append(part)
        if parts or not excluding:
            (self._excluded if excluding else self._texts).append(words.text + "*" * (words.prefix and excluding))
        return parts

    def _note(self, word: str, start: int, half_typed: bool, part: Part, reading: Reading, scope: Scope) -> None:
        if not scope.excluding:
            self._words.append(
                QueryWord(word, start, half_typed, part.held or part.condition, reading.path, self._position)
            )
            last = tuple(self._analyzer.known_tokens(word))[-1] if len(reading.path) > 1 else reading.path[0]
            self._position += last.position + last.width if len(reading.path) > 1 else 1

    def _is_last(self, word: str, start: int) -> bool:
        return not self._query[start + len(word) :].strip("-_.')")

    def _equivalents(self, words: list[str], stops: set[int], half_typed: bool) -> dict[int, list[Share]]:
        found = [*synonyms_in(self._snapshot, words)]
        if self._analyzer.respaces:
            found += respaced(self._snapshot, words, stops, longest_list(self._may_be_narrow), self._default is MUST)
        if half_typed:
            found += (apart := completed_apart(self._snapshot, words[-1], len(words) - 1, self._filter))
            self._capped |= len(apart) == MOST_APART
        shares: dict[int, list[Share]] = {}
        for equivalent in found:
            replaced = [n for n in equivalent.replaced if n not in stops]
            terms = [
                token.term for word in equivalent.words for token in word if token.word not in self._analyzer.stop_words
            ]
            terms = list(dict.fromkeys(terms or [equivalent.words[0][0].term]))
            for place, n in enumerate(replaced):
                shares.setdefault(n, []).append(Share(equivalent, terms[place :: len(replaced)] or terms[-1:]))
        return shares

    def _with_expansions(self, exact: Part, word: str, scope: Scope, wildness: Wildness) -> Part:
        """A word that the query repeats is expanded once."""
        key = (word, scope, wildness, type(exact.condition), len(exact.slots))
        if key not in self._expanded:
            expansions, capped = expand(self._snapshot, word, wildness, self._context)
            self._capped |= capped
            self._expanded[key] = with_expansions(exact, expansions, word, scope)
        return self._expanded[key]

    def _context(self) -> Ints | None:
        """Documents that hold the words so far and pass the filter. They show which completions are worth most."""
        return sample_holding(self._snapshot, [word.held for word in self._words], self._filter)
