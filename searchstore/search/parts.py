"""The parts of a plan: what one word, with all that stands for it, matches and scores, and how parts combine."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from itertools import chain, cycle, zip_longest
from typing import Any, NamedTuple

from searchstore.analysis import Reading
from searchstore.analysis.paths import at_one_position
from searchstore.query.logic import AtLeast, Not, all_of
from searchstore.query.syntax import Occur
from searchstore.search.equivalents import Equivalent
from searchstore.search.plan import (
    AnyTerm,
    Choice,
    Condition,
    Fields,
    Kind,
    PhraseMatch,
    Slot,
    either,
    whole,
)
from searchstore.search.spelling.expansion import Expansions

INEXACT = 0.5
"""What a stand-in for a typed word is worth. Each further kind of completion or typo is worth that much of the last."""
VARIANT = 0.25
"""What a morpheme adds to the syllable pairs of the same word."""


@dataclass(slots=True)
class Part:
    condition: Condition
    slots: list[Slot]
    held: Condition | None = None
    """For one word, whether a document holds it, wherever its terms stand."""


@dataclass(slots=True, unsafe_hash=True)
class Modifiers:
    """What the clauses around a word make of it."""

    fields: Fields
    boost: float = 1.0
    excluding: bool = False


class Share(NamedTuple):
    """An equivalent, and those of its terms that score in the place of one word of the query."""

    equivalent: Equivalent
    terms: list[str]


def shares_of(
    equivalents: list[Equivalent], kept: Container[int], stop_words: frozenset[str]
) -> dict[int, list[Share]]:
    """Deal each equivalent's terms out to the words that it replaces, by their indexes. Only those `kept` count."""
    shares: dict[int, list[Share]] = {}
    for equivalent in equivalents:
        replaced = [n for n in equivalent.replaced if n in kept]
        terms = [token.term for word in equivalent.words for token in word if token.word not in stop_words]
        terms = list(dict.fromkeys(terms or [equivalent.words[0][0].term]))
        for place, n in enumerate(replaced):
            shares.setdefault(n, []).append(Share(equivalent, terms[place :: len(replaced)] or terms[-1:]))
    return shares


def word_part(word: str, reading: Reading, modifiers: Modifiers, strict: bool) -> Part:
    """What one word matches and scores. One sufficient term makes a match, unless `strict` asks for all of it."""
    terms = reading.terms
    fields = modifiers.fields
    boost = modifiers.boost
    if len(reading.path) == len(terms) == 1 and not (reading.ending or reading.variants or reading.minor):
        return Part(AnyTerm(terms, fields), [Slot((Choice(terms),), fields, boost, word)])
    routes = [reading.path, *map(at_one_position, reading.variants)]
    wholly = [whole(path, fields) for path in routes]
    loosely: list[Condition] = [AnyTerm(reading.sufficient, fields), *(wholly if reading.has_pieces else [])]
    if len(reading.weak) > 1:
        loosely.append(AtLeast(tuple(AnyTerm((pair,), fields) for pair in reading.weak), 2))
    condition = either(wholly if strict else loosely)
    if strict or reading.has_pieces:
        terms += tuple({token.term: None for token in reading.path if token.term not in terms + reading.minor})
    slots = [Slot((Choice((term,)),), fields, boost, word) for term in terms]
    slots += [
        Slot((Choice((term,), VARIANT, Kind.VARIANT),), fields, boost, word)
        for term in dict.fromkeys(chain(reading.minor, *reading.variants))
        if term not in terms
    ]
    if reading.ending and (term := reading.ending[0].term) not in terms:
        slots.append(Slot((Choice((term,), INEXACT, Kind.ENDING),), fields, boost, word))
    return Part(condition, slots, either([whole(path, fields, anywhere=True) for path in routes]))


def with_expansions(exact: Part, expansions: Expansions, word: str, modifiers: Modifiers) -> Part:
    """The nth term of each expansion is another way to fill the word's nth slot."""
    choices = [[slot.choices[0]] for slot in exact.slots]
    columns = [{slot.first_term: None} for slot in exact.slots]
    typed = {None, *chain(*columns)}
    discount = INEXACT
    for kind, found in expansions.items():
        is_used = False
        for n, terms in enumerate(zip_longest(*found)):
            if n == len(columns):
                choices.append([])
                columns.append({})
            column = columns[n]
            if new := {term: None for term in terms if term not in column and term not in typed}:
                choices[n].append(Choice(tuple(new), discount, kind))
                column |= new
                is_used = True
        if is_used:
            discount *= INEXACT
    slots = [
        Slot(tuple(each), modifiers.fields, modifiers.boost, word, tuple(column))
        for each, column in zip(choices, columns, strict=True)
        if column
    ]
    every = dict.fromkeys(chain(*expansions.values()))
    single = AnyTerm(tuple([terms[0] for terms in every if len(terms) == 1]), modifiers.fields)
    several = [at_one_position(terms) for terms in every if len(terms) > 1]
    condition = either([exact.condition, single, *(whole(path, modifiers.fields) for path in several)])
    if exact.held is None and not several:
        return Part(condition, slots)
    held = [exact.held or exact.condition, single, *(whole(path, modifiers.fields, anywhere=True) for path in several)]
    return Part(condition, slots, either(held))


def with_equivalents(own: Part, shares: Sequence[Share], word: str, modifiers: Modifiers) -> Part:
    """An equivalent's terms are spread over the word's slots, and together are worth half of what those are."""
    slots = [
        Slot(slot.choices, slot.fields, slot.boost, slot.word, slot.peers or (slot.first_term,)) for slot in own.slots
    ]
    typed = {slot.first_term for slot in slots}
    count = len(slots)
    conditions = []
    for equivalent, terms in shares:
        conditions.append(_holding(equivalent, modifiers.fields))
        discount = INEXACT * min(1, count / len(terms))
        slots += [Slot((), modifiers.fields, modifiers.boost, word, slots[0].peers) for _ in terms[len(slots) :]]
        for slot, term in zip(slots[: max(count, len(terms))], cycle(terms)):
            if term not in typed and term not in slot.terms:
                slot.choices += (Choice((term,), discount, equivalent.kind),)
    held = own.held and either([own.held, *conditions])
    return Part(either([own.condition, *conditions]), [slot for slot in slots if slot.choices], held)


def _holding(equivalent: Equivalent, fields: Fields) -> Condition:
    words = equivalent.words
    if equivalent.holders is not None and fields is None:
        return equivalent.holders
    return PhraseMatch(words, fields) if words[1:] else whole(words[0], fields)


def literal(reading: Reading) -> Reading:
    return reading._replace(path=reading.path + reading.ending, ending=()) if reading.ending else reading


def combined(parts: dict[Occur, list[Part]]) -> Part | None:
    must, should, must_not = parts.values()
    if not must and not should:
        return None
    wanted = all_parts(must) if must else any_part(should)
    if must_not or (must and should):
        return Part(all_of([wanted.condition, *(Not(part.condition) for part in must_not)]), _slots(must + should))
    return wanted


def _slots(parts: list[Part]) -> list[Slot]:
    return [slot for part in parts for slot in part.slots]


def all_parts(parts: list[Part]) -> Part:
    return Part(all_of([*{id(part): part.condition for part in parts}.values()]), _slots(parts))


def any_part(parts: list[Part]) -> Part:
    return Part(either([part.condition for part in parts]), _slots(parts))


def merged_slots(slots: list[Slot]) -> list[Slot]:
    """A term that the query repeats is looked up once and counts each time."""
    if len({slot.first_term for slot in slots}) == len(slots):
        return slots
    merged: dict[Any, Slot] = {}
    for slot in slots:
        first, *others = slot.choices
        has_one_term = not others and len(first.terms) == 1
        key = (first.terms, first.discount, first.kind, slot.fields, slot.peers[:1]) if has_one_term else id(slot)
        earlier = merged.get(key)
        merged[key] = replace(earlier, boost=earlier.boost + slot.boost) if earlier else slot
    return list(merged.values())
