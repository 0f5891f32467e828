"""From a query to a plan: walks the clauses, and decides what each word stands for."""

from typing import Any, NamedTuple

from searchstore import limits
from searchstore.analysis import Reading
from searchstore.arrays import Ints
from searchstore.errors import QueryError
from searchstore.index import Snapshot, State
from searchstore.query.logic import Not, Or, all_of
from searchstore.query.syntax import DEFAULT, MUST, MUST_NOT, SHOULD, Clause, Occur, Phrase, Words, cleaned, parse
from searchstore.search.equivalents import synonyms_in
from searchstore.search.filtering import DocumentFilter
from searchstore.search.matching import longest_list, sample_holding
from searchstore.search.numbers import regrouped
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
    shares_of,
    with_equivalents,
    with_expansions,
    word_part,
)
from searchstore.search.plan import (
    AnyTerm,
    Choice,
    Fields,
    PhraseMatch,
    Plan,
    QueryWord,
    Slot,
    whole,
)
from searchstore.search.respacing import respaced
from searchstore.search.spelling.compounds import with_known_words
from searchstore.search.spelling.expansion import Leeway, expand, is_initials
from searchstore.search.spelling.infixes import containing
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


class _Word(NamedTuple):
    text: str
    start: int
    """Where it stands in the query."""
    reading: Reading


def _is_plain(clause: Clause) -> bool:
    """Whether its words are mere words, with no sign, field or boost that asks for them as they stand."""
    return clause.occur in (DEFAULT, SHOULD) and clause.field is None and clause.boost == 1


class _Planner:
    """Gathers a plan from a query's clauses. Without `stopping`, stop words are searched for too."""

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
            query=self._query,
            text=" ".join(self._texts),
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
            if isinstance(clause.body, Words) and clause.body.suffix:
                parts[occur] += self._infix(clause.body, inner)
            elif isinstance(clause.body, Words):
                words = self._loose_words(clause, clause.body, occur, inner)
                if words and not scope.excluding and (flag := self._flag(clause, clause.body, scope)):
                    parts[SHOULD].append(flag)
                    words.append(Part(Not(flag.condition), []))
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

    def _flag(self, clause: Clause, body: Words, scope: Scope) -> Part | None:
        """What `-rf` finds and scores: the documents that write it as a flag. It excludes only the others."""
        if self._query[body.start - 1 : body.start] != "-" or clause.occur is not MUST_NOT or body.prefix:
            return None
        word = self._analyzer.words(body.text)[0]
        term = self._analyzer.flag_term(word)
        if term is None or not self._snapshot.lists[term].doc_freq:
            return None
        self._texts.append(body.text)
        return Part(AnyTerm((term,), scope.fields), [Slot((Choice(term),), scope.fields, scope.boost, f"-{word}")])

    def _infix(self, body: Words, scope: Scope) -> list[Part]:
        """A word with a star before it stands for every word that ends so or, with one after it too, contains it."""
        written = self._analyzer.words(body.text)
        text = written[0] if len(written) == 1 else body.text
        if not written or not (reading := self._analyzer.known_reading(written[0])).path:
            return []
        exact = word_part(text, reading, scope, strict=True) if len(written) == 1 else Part(Or(()), [])
        part = with_expansions(exact, containing(self._snapshot, text, at_end=not body.prefix), text, scope)
        if scope.excluding:
            self._excluded.append(f"*{text}" + "*" * body.prefix)
        else:
            self._texts.append(text)
            self._note(_Word(written[0], body.start, reading), True, part, scope)
        return [part]

    def _phrase(self, phrase: Phrase, scope: Scope) -> list[Part]:
        paths, slots = [], []
        for match in self._analyzer.find(phrase.text):
            if (reading := literal(self._analyzer.known_reading(match[0]))).path:
                part = word_part(match[0], reading, scope, strict=True)
                paths.append(reading.path)
                slots += part.slots
                self._note(_Word(match[0], phrase.start + match.start(), reading), False, part, scope)
        if not paths:
            return []
        if scope.excluding:
            self._excluded.append(f'"{phrase.text}"')
        else:
            self._texts.append(phrase.text)
        if len(paths) == 1:
            return [Part(whole(paths[0], scope.fields), slots)]
        condition = PhraseMatch(paths, scope.fields, phrase.slop)
        if not scope.excluding:
            self._phrases.append(condition)
        return [Part(condition, slots)]

    def _loose_words(self, clause: Clause, body: Words, occur: Occur, scope: Scope) -> list[Part]:
        """A part for each word that is not in a phrase."""
        reading_of = self._analyzer.known_reading
        found = [
            _Word(each[0], body.start + each.start(), reading_of(each[0])) for each in self._analyzer.find(body.text)
        ]
        if not found:
            return []
        last = len(found) - 1
        is_typing = self._options["prefix"] and not scope.excluding
        is_half_typed = is_typing and self._ends_the_query(found[last])
        stops = self._stop_words(clause, body, found, keeps_last=body.prefix or is_half_typed)
        equivalents = {} if scope.excluding or body.prefix else self._equivalents(found, stops, is_half_typed)
        edits = None if body.edits == 0 and self._options["fuzzy"] and not scope.excluding else body.edits
        is_literal = scope.excluding or not _is_plain(clause)

        parts = []
        for n, word in enumerate(found):
            if n in stops:
                self._ignored.append(word.text)
                self._position += 1
                continue
            if not word.reading.path:
                continue
            if is_literal:
                word = word._replace(reading=literal(word.reading))
            if word.reading.weak:
                word = word._replace(reading=with_known_words(self._snapshot, word.reading))
            is_starred = n == last and body.prefix
            is_prefix = is_starred or (n == last and is_half_typed) or (is_typing and is_initials(word.text))
            part = word_part(
                word.text, word.reading, scope, strict=scope.excluding or occur is not SHOULD or is_starred
            )
            if is_prefix or edits != 0:
                leeway = Leeway(is_prefix, edits, capped=is_prefix and not is_starred and self._capping)
                part = self._with_expansions(part, word.text, scope, leeway)
            if n in equivalents:
                part = with_equivalents(part, equivalents[n], word.text, scope)
            self._note(word, is_prefix, part, scope)
            parts.append(part)

        if not scope.excluding:
            self._texts.append(body.text)
        elif parts:
            self._excluded.append(body.text + "*" * body.prefix)
        return parts

    def _stop_words(self, clause: Clause, body: Words, found: list[_Word], keeps_last: bool) -> set[int]:
        """The indexes of the words to drop. What a mark applies to is kept, but the 를 of +SQLite를 may go."""
        has_field_or_boost = clause.occur is DEFAULT and not _is_plain(clause)
        if not self._stopping or body.edits != 0 or has_field_or_boost:
            return set()
        first = 0 if _is_plain(clause) else 1
        end = len(found) - 1 if keeps_last else len(found)
        is_stop_word = self._analyzer.is_stop_word
        return {n for n in range(first, end) if is_stop_word(self._query, found[n].start, found[n].text)}

    def _note(self, word: _Word, half_typed: bool, part: Part, scope: Scope) -> None:
        """Record a word that is looked for, and count its positions as a document would."""
        if scope.excluding:
            return
        text, start, reading = word
        held = part.held or part.condition
        self._words.append(QueryWord(text, start, half_typed, held, reading.path, self._position, scope.fields))
        if len(reading.path) == 1:
            self._position += 1
        else:
            *_, last = self._analyzer.known_tokens(text)
            self._position += last.position + last.width

    def _ends_the_query(self, word: _Word) -> bool:
        return not self._query[word.start + len(word.text) :].strip("-_.')")

    def _equivalents(self, found: list[_Word], stops: set[int], half_typed: bool) -> dict[int, list[Share]]:
        """The synonyms and other spellings that stand for each word, by its index."""
        snapshot, words = self._snapshot, [word.text for word in found]
        equivalents = [*synonyms_in(snapshot, words)] if snapshot.state.synonyms else []
        if self._analyzer.respaces:
            paths = {n: word.reading.path for n, word in enumerate(found) if n not in stops}
            equivalents += respaced(snapshot, words, paths, longest_list(self._may_be_narrow), self._default is MUST)
            if any(map(str.isdigit, words)):
                equivalents += regrouped(snapshot, words)
        if half_typed:
            apart = completed_apart(snapshot, words[-1], len(words) - 1, self._filter)
            equivalents += apart
            self._capped |= len(apart) == MOST_APART
        return shares_of(equivalents, stops, self._analyzer.stop_words) if equivalents else {}

    def _with_expansions(self, exact: Part, word: str, scope: Scope, leeway: Leeway) -> Part:
        """A word that the query repeats is expanded once."""
        key = (word, scope, leeway, type(exact.condition), len(exact.slots))
        if key not in self._expanded:
            expansions, capped = expand(self._snapshot, word, leeway, self._context)
            self._capped |= capped
            self._expanded[key] = with_expansions(exact, expansions, word, scope)
        return self._expanded[key]

    def _context(self) -> Ints | None:
        """Documents that hold the words so far and pass the filter. They show which completions are worth most."""
        return sample_holding(self._snapshot, [word.held for word in self._words], self._filter)
