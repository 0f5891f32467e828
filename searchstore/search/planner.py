"""From a query to a plan: walks the clauses, and combines the parts of their words and phrases."""

from searchstore import limits
from searchstore.errors import QueryError
from searchstore.index import Snapshot, State
from searchstore.query.logic import Not, Or, all_of
from searchstore.query.syntax import DEFAULT, MUST, MUST_NOT, SHOULD, Clause, Occur, Phrase, Words, cleaned, parse
from searchstore.search.filtering import DocumentFilter
from searchstore.search.matching import longest_list
from searchstore.search.options import Options
from searchstore.search.parts import (
    Modifiers,
    Part,
    all_parts,
    any_part,
    combined,
    literal,
    merged_slots,
    with_expansions,
    word_part,
)
from searchstore.search.plan import AnyTerm, Choice, Fields, PhraseMatch, Plan, Slot, whole
from searchstore.search.spelling.infixes import containing
from searchstore.search.words import WordPlanner


def make_plan(snapshot: Snapshot, query: str, options: Options, filter_: DocumentFilter | None, capping: bool) -> Plan:
    """Plan a query. One that has only stop words is planned again, with those."""
    query = cleaned(query)
    clauses = parse(query, snapshot.state.fields) if options["syntax"] else [Clause(Words(query, 0))]
    longest = longest_list(filter_ is not None or options["match"] == "all" or len(clauses) > 1)
    for stopping in (True, False):
        words = WordPlanner(snapshot, query, options, filter_, longest, capping, stopping)
        plan = _Planner(snapshot, query, options, words).plan(clauses)
        if plan.slots or not plan.ignored:
            break
    return plan


def searched_fields(state: State, options: Options) -> Fields:
    """A field that this search weighs at 0 is not searched."""
    weights = options["weights"]
    if not weights:
        return None
    unknown = weights.keys() - state.fields.keys()
    if unknown and (state.rules.declared or state.doc_count):
        raise QueryError(f"{min(map(repr, unknown))} is not a searched field; there are {', '.join(state.fields)}")
    searched = frozenset(field.id for name, field in state.fields.items() if weights.get(name) != 0)
    return None if len(searched) == len(state.fields) else searched


def _are_alternatives(clauses: list[Clause]) -> bool:
    """Whether any one of the words will do, in any field. Only then may a close meaning stand in for them."""
    for clause in clauses:
        is_words = _are_alternatives(clause.body) if isinstance(clause.body, list) else isinstance(clause.body, Words)
        if clause.occur in (MUST, MUST_NOT) or clause.field is not None or not is_words:
            return False
    return True


def _add_group(parts: dict[Occur, list[Part]], group: dict[Occur, list[Part]], occur: Occur) -> None:
    """Add a group in parentheses. One that only excludes has no part of its own, and hands on its exclusions."""
    if part := combined(group):
        parts[occur].append(part)
    elif group[MUST_NOT] and occur is MUST_NOT:
        parts[MUST].append(any_part(group[MUST_NOT]))
    else:
        parts[MUST_NOT] += group[MUST_NOT]


class _Planner:
    """Gathers a plan from a query's clauses."""

    def __init__(self, snapshot: Snapshot, query: str, options: Options, words: WordPlanner) -> None:
        self._snapshot = snapshot
        self._analyzer = snapshot.state.analyzer
        self._query = query
        self._options = options
        self._words = words
        self._default = MUST if options["match"] == "all" else SHOULD
        self._texts: list[str] = []
        self._excluded: list[str] = []
        self._phrases: list[PhraseMatch] = []

    def plan(self, clauses: list[Clause]) -> Plan:
        parts = self._parts(clauses, Modifiers(searched_fields(self._snapshot.state, self._options)))
        demands = [part.condition for part in parts[MUST]] + [Not(part.condition) for part in parts[MUST_NOT]]
        required = all_of(demands) if demands else None
        found = combined(parts)
        condition = found.condition if found else required
        slots = merged_slots(found.slots) if found else []
        if not _are_alternatives([each for each in clauses if each.occur is not MUST_NOT]):
            required = condition
        return Plan(
            condition,
            slots,
            words=self._words.words,
            query=self._query,
            text=" ".join(self._texts),
            ignored=self._words.ignored,
            excluded=self._excluded,
            phrases=self._phrases,
            required=required,
            wordless=not slots,
            capped=self._words.capped,
        )

    def _parts(self, clauses: list[Clause], modifiers: Modifiers) -> dict[Occur, list[Part]]:
        """The parts of some clauses, by whether each is required, optional or excluded."""
        parts: dict[Occur, list[Part]] = {MUST: [], SHOULD: [], MUST_NOT: []}
        for clause in clauses:
            occur = self._default if clause.occur is DEFAULT else clause.occur
            inner = self._narrowed(modifiers, clause)
            if isinstance(clause.body, Words) and clause.body.suffix:
                parts[occur] += self._infix(clause.body, inner)
            elif isinstance(clause.body, Words):
                words = self._words.parts(clause, clause.body, occur, inner)
                flag = self._flag(clause.body, modifiers) if words and clause.occur is MUST_NOT else None
                if flag:
                    parts[SHOULD].append(flag)
                    words.append(Part(Not(flag.condition), []))
                self._note_words(clause.body, inner, bool(words))
                parts[occur] += [all_parts(words)] if words and occur is MUST_NOT else words
            elif isinstance(clause.body, Phrase):
                parts[occur] += self._phrase(clause.body, inner)
            else:
                _add_group(parts, self._parts(clause.body, inner), occur)
        return parts

    def _narrowed(self, modifiers: Modifiers, clause: Clause) -> Modifiers:
        if clause.occur is not MUST_NOT and clause.field is None and clause.boost == 1:
            return modifiers
        fields = modifiers.fields
        if clause.field is not None:
            named = frozenset([self._snapshot.state.fields[clause.field].id])
            fields = named if fields is None else named & fields
        boost = min(modifiers.boost * clause.boost, limits.WEIGHT)
        return Modifiers(fields, boost, modifiers.excluding != (clause.occur is MUST_NOT))

    def _note_words(self, body: Words, modifiers: Modifiers, has_parts: bool) -> None:
        """Add some words to the plan's text, or to what it reports as excluded."""
        if not modifiers.excluding:
            self._texts.append(body.text)
        elif has_parts:
            self._excluded.append(body.text + "*" * body.prefix)

    def _flag(self, body: Words, modifiers: Modifiers) -> Part | None:
        """What `-rf` finds and scores: the documents that write it as a flag. It excludes only the others."""
        if self._query[body.start - 1 : body.start] != "-" or modifiers.excluding or body.prefix:
            return None
        word = self._analyzer.words(body.text)[0]
        term = self._analyzer.flag_term(word)
        if term is None or not self._snapshot.lists[term].doc_freq:
            return None
        self._texts.append(body.text)
        return Part(
            AnyTerm((term,), modifiers.fields),
            [Slot((Choice((term,)),), modifiers.fields, modifiers.boost, f"-{word}")],
        )

    def _infix(self, body: Words, modifiers: Modifiers) -> list[Part]:
        """A word with a star before it stands for every word that ends so or, with one after it too, contains it."""
        written = self._analyzer.words(body.text)
        text = written[0] if len(written) == 1 else body.text
        if not written or not (reading := self._analyzer.known_reading(written[0])).path:
            return []
        exact = word_part(text, reading, modifiers, strict=True) if len(written) == 1 else Part(Or(()), [])
        part = with_expansions(exact, containing(self._snapshot, text, at_end=not body.prefix), text, modifiers)
        if modifiers.excluding:
            self._excluded.append(f"*{text}" + "*" * body.prefix)
        else:
            self._texts.append(text)
            self._words.record(written[0], body.start, reading, True, part, modifiers)
        return [part]

    def _phrase(self, phrase: Phrase, modifiers: Modifiers) -> list[Part]:
        paths = []
        slots = []
        for match in self._analyzer.find(phrase.text):
            reading = literal(self._analyzer.known_reading(match[0]))
            if reading.path:
                part = word_part(match[0], reading, modifiers, strict=True)
                paths.append(reading.path)
                slots += part.slots
                self._words.record(match[0], phrase.start + match.start(), reading, False, part, modifiers)
        if not paths:
            return []
        if modifiers.excluding:
            self._excluded.append(f'"{phrase.text}"')
        else:
            self._texts.append(phrase.text)
        if len(paths) == 1:
            return [Part(whole(paths[0], modifiers.fields), slots)]
        condition = PhraseMatch(tuple(paths), modifiers.fields, phrase.slop)
        if not modifiers.excluding:
            self._phrases.append(condition)
        return [Part(condition, slots)]
