"""Decides what each word of a query stands for: itself, its completions and typos, its synonyms and other spellings."""

from typing import Any

from searchstore.analysis import Reading
from searchstore.arrays import Ints
from searchstore.index import Snapshot
from searchstore.query.syntax import DEFAULT, SHOULD, Clause, Occur, Words
from searchstore.search.equivalents import synonyms_in
from searchstore.search.filtering import DocumentFilter
from searchstore.search.matching import sample_holding
from searchstore.search.numbers import regrouped
from searchstore.search.options import Options
from searchstore.search.parts import (
    Modifiers,
    Part,
    Share,
    literal,
    shares_of,
    with_equivalents,
    with_expansions,
    word_part,
)
from searchstore.search.plan import QueryWord
from searchstore.search.respacing import respaced
from searchstore.search.spelling.compounds import with_known_words
from searchstore.search.spelling.expansion import Leeway, expand, is_initials
from searchstore.search.spelling.pieces import MOST_APART, completed_apart


class WordPlanner:
    """Makes the parts for one query's words, and records those words in their order."""

    def __init__(
        self,
        snapshot: Snapshot,
        query: str,
        options: Options,
        filter_: DocumentFilter | None,
        longest: int,
        capping: bool,
        stopping: bool,
    ) -> None:
        """Lists up to the `longest` are read at once. Without `stopping`, stop words are searched for too."""
        self._snapshot = snapshot
        self._analyzer = snapshot.state.analyzer
        self._query = query
        self._options = options
        self._filter = filter_
        self._longest = longest
        self._capping = capping
        self._stopping = stopping
        self._expanded: dict[Any, Part] = {}
        self._position = 0
        self.words: list[QueryWord] = []
        self.ignored: list[str] = []
        self.capped = False

    def parts(self, clause: Clause, body: Words, occur: Occur, modifiers: Modifiers) -> list[Part]:
        """A part for each of some words that are not in a phrase."""
        found = [(match[0], body.start + match.start()) for match in self._analyzer.find(body.text)]
        if not found:
            return []
        last = len(found) - 1
        is_plain = clause.occur in (DEFAULT, SHOULD) and clause.field is None and clause.boost == 1
        is_typing = self._options["prefix"] and not modifiers.excluding
        is_half_typed = is_typing and self._ends_the_query(*found[last])
        droppable = self._droppable(clause, body, is_plain, last if body.prefix or is_half_typed else len(found))
        readings = {
            n: self._analyzer.known_reading(text)
            for n, (text, start) in enumerate(found)
            if not (n in droppable and self._analyzer.is_stop_word(self._query, start, text))
        }
        equivalents = {} if modifiers.excluding or body.prefix else self._equivalents(found, readings, is_half_typed)
        edits = None if body.edits == 0 and self._options["fuzzy"] and not modifiers.excluding else body.edits
        is_strict = modifiers.excluding or occur is not SHOULD

        parts = []
        for n, (text, start) in enumerate(found):
            reading = readings.get(n)
            if reading is None:
                self.ignored.append(text)
                self._position += 1
                continue
            if not reading.path:
                continue
            if modifiers.excluding or not is_plain:
                reading = literal(reading)
            if reading.weak:
                reading = with_known_words(self._snapshot, reading)
            is_starred = body.prefix and n == last
            is_prefix = is_starred or (is_typing and ((is_half_typed and n == last) or is_initials(text)))
            part = word_part(text, reading, modifiers, is_strict or is_starred)
            if is_prefix or edits != 0:
                leeway = Leeway(is_prefix, edits, capped=is_prefix and not is_starred and self._capping)
                part = self._with_expansions(part, text, modifiers, leeway)
            if n in equivalents:
                part = with_equivalents(part, equivalents[n], text, modifiers)
            self.record(text, start, reading, is_prefix, part, modifiers)
            parts.append(part)
        return parts

    def record(
        self, text: str, start: int, reading: Reading, is_prefix: bool, part: Part, modifiers: Modifiers
    ) -> None:
        """Note a word that is looked for, and count its positions as a document would."""
        if modifiers.excluding:
            return
        held = part.held or part.condition
        self.words.append(QueryWord(text, start, is_prefix, held, reading.path, self._position, modifiers.fields))
        if len(reading.path) == 1:
            self._position += 1
        else:
            *_, last = self._analyzer.known_tokens(text)
            self._position += last.position + last.width

    def _droppable(self, clause: Clause, body: Words, is_plain: bool, end: int) -> range:
        """Where a stop word is dropped. What a mark applies to is kept, but the 를 of +SQLite를 may go."""
        has_field_or_boost = clause.occur is DEFAULT and not is_plain
        if not self._stopping or body.edits != 0 or has_field_or_boost:
            return range(0)
        return range(0 if is_plain else 1, end)

    def _ends_the_query(self, text: str, start: int) -> bool:
        return not self._query[start + len(text) :].strip("-_.')")

    def _equivalents(
        self, found: list[tuple[str, int]], readings: dict[int, Reading], is_half_typed: bool
    ) -> dict[int, list[Share]]:
        """The synonyms and other spellings that stand for each word, by its index. Stop words have no `readings`."""
        snapshot = self._snapshot
        words = [text for text, _ in found]
        equivalents = [*synonyms_in(snapshot, words)] if snapshot.state.synonyms else []
        if self._analyzer.respaces:
            equivalents += respaced(snapshot, words, readings, self._longest, self._options["match"] == "all")
            if any(map(str.isdigit, words)):
                equivalents += regrouped(snapshot, words)
        if is_half_typed:
            apart = completed_apart(snapshot, words[-1], len(words) - 1, self._filter)
            equivalents += apart
            self.capped |= len(apart) == MOST_APART
        return shares_of(equivalents, readings, self._analyzer.stop_words) if equivalents else {}

    def _with_expansions(self, exact: Part, word: str, modifiers: Modifiers, leeway: Leeway) -> Part:
        """A word that the query repeats is expanded once."""
        key = (word, modifiers, leeway, type(exact.condition), len(exact.slots))
        if key not in self._expanded:
            expansions, capped = expand(self._snapshot, word, leeway, self._context)
            self.capped |= capped
            self._expanded[key] = with_expansions(exact, expansions, word, modifiers)
        return self._expanded[key]

    def _context(self) -> Ints | None:
        """Documents that hold the words so far and pass the filter. They show which completions are worth most."""
        return sample_holding(self._snapshot, [word.held for word in self.words], self._filter)
