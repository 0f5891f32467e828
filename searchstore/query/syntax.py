"""The search box's grammar. It is lenient: what does not parse is read as words.

sequence    := alternative*
alternative := conjunction ("OR" conjunction)*
conjunction := clause ("AND" clause)*
clause      := ("NOT" | "+" | "-" | FIELD ":")* (WORD | PHRASE | "(" sequence ")") ("^" NUMBER)?
"""

import re
from collections.abc import Collection, Iterator
from enum import StrEnum
from typing import NamedTuple

from searchstore import limits
from searchstore.errors import QueryError


class Occur(StrEnum):
    DEFAULT = "as `match` says"
    SHOULD = "one is enough"
    MUST = "required"
    MUST_NOT = "excluded"


class Words(NamedTuple):
    text: str
    start: int
    """Where the text stands in the query."""
    prefix: bool = False
    edits: int | None = 0
    """How many typos are allowed. None leaves it to the word's length."""


class Phrase(NamedTuple):
    text: str
    start: int
    slop: int = 0


class Clause(NamedTuple):
    body: "Words | Phrase | tuple[Clause, ...]"
    occur: Occur = Occur.DEFAULT
    field: str | None = None
    boost: float = 1.0


_BOOST = r"(?:\^(?P<boost>\d{1,6}(?:\.\d{1,6})?|\.\d{1,6})(?![^\s()]))?"
_SIGN = re.compile(r"(?<![^\s(])[+-](?=[^\s+\-)])")
_FIELD = re.compile(r'([^\s():"]+):(?=[^\s):])')
_PHRASE = re.compile(rf'["“„](?P<text>[^"“”]*)["”“](?:~(?P<slop>\d{{1,9}}))?{_BOOST}')
_CLOSE = re.compile(rf"\){_BOOST}")
_WORD = re.compile(r"[^\s()]+")
_SUFFIXES = re.compile(rf"(?:(?P<star>\*)|(?P<tilde>~)(?P<edits>\d)?)?{_BOOST}$")
_SPACE = re.compile(r"\s*")
_OPERATORS = ("AND", "OR", "NOT")
_CONTROLS = re.compile(r"[\x00\ud800-\udfff]")

_Lexeme = str | Clause
"""An operator, or a clause that is already whole."""


def cleaned(query: str) -> str:
    """The query with nothing in it that a database would refuse, and every offset as it was."""
    if not isinstance(query, str):
        raise QueryError(f"a query must be a string, not {type(query).__name__}")
    if len(query) > limits.QUERY_CHARACTERS:
        raise QueryError(f"the query has {len(query):,} characters, and the limit is {limits.QUERY_CHARACTERS:,}")
    return _CONTROLS.sub(" ", query)


def parse(query: str, fields: Collection[str]) -> tuple[Clause, ...]:
    return _sequence(_Scanner(query, fields).lexemes(0))


class _Scanner:
    def __init__(self, query: str, fields: Collection[str]) -> None:
        self._query = query
        self._fields = fields
        self._at = 0
        self._boost = 1.0  # Of the group that has just closed.
        self._closes_left = query.count(")")

    def lexemes(self, depth: int) -> list[tuple[_Lexeme, int]]:
        """All up to the parenthesis that closes this depth, each with its place in the query."""
        if depth > limits.QUERY_DEPTH:
            raise QueryError(f"the query's parentheses nest deeper than the limit of {limits.QUERY_DEPTH}")
        found: list[tuple[_Lexeme, int]] = []
        while self._take(_SPACE) and self._at < len(self._query):
            start = self._at
            if close := self._take(_CLOSE):
                self._closes_left -= 1
                if depth:
                    self._boost = float(close["boost"] or 1)
                    return found
            elif (lexeme := self._lexeme(depth)) is not None:
                found.append((lexeme, start))
        self._boost = 1.0
        return found

    def _lexeme(self, depth: int) -> _Lexeme | None:
        start, occur, field = self._at, Occur.DEFAULT, None
        if sign := self._take(_SIGN):
            occur = Occur.MUST if sign[0] == "+" else Occur.MUST_NOT
        if (name := _FIELD.match(self._query, self._at)) and (field := self._field(name[1])):
            self._at = name.end()
        if self._query.startswith("(", self._at):
            self._at += 1
            if self._closes_left <= 0:
                return None
            return Clause(_sequence(self.lexemes(depth + 1)), occur, field, self._boost)
        if phrase := self._take(_PHRASE):
            slop = min(int(phrase["slop"] or 0), limits.PROXIMITY)
            return Clause(Phrase(phrase["text"], phrase.start("text"), slop), occur, field, float(phrase["boost"] or 1))
        word = self._take(_WORD)
        assert word, "a sign or a field is only taken when something follows it"
        if word[0] in _OPERATORS and word.start() == start:
            return word[0]
        suffix = _SUFFIXES.search(word[0], 1)
        assert suffix, "the pattern matches the empty end of any word"
        edits = min(int(suffix["edits"]), 2) if suffix["edits"] else None if suffix["tilde"] else 0
        words = Words(word[0][: suffix.start()], word.start(), bool(suffix["star"]), edits)
        return Clause(words, occur, field, float(suffix["boost"] or 1))

    def _field(self, typed: str) -> str | None:
        """`product_name` stands for `Product Name` too."""
        alike = (name for name in self._fields if name.lower().replace(" ", "_") == typed.lower())
        return typed if typed in self._fields else next(alike, None)

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := pattern.match(self._query, self._at):
            self._at = match.end()
        return match


def _sequence(lexemes: list[tuple[_Lexeme, int]]) -> tuple[Clause, ...]:
    items = list(_negated(lexemes))[::-1]
    for operator, occur in (("AND", Occur.MUST), ("OR", Occur.SHOULD)):
        items = _joined(items, operator, occur)
    return tuple(item if isinstance(item, Clause) else Clause(Words(item.lower(), start)) for item, start in items)


def _negated(lexemes: list[tuple[_Lexeme, int]]) -> Iterator[tuple[_Lexeme, int]]:
    """The lexemes in reverse, with each NOT folded into the clause after it."""
    pending = list(lexemes)
    while pending:
        item, start = pending.pop()
        while isinstance(item, Clause) and pending and pending[-1][0] == "NOT":
            pending.pop()
            item = item._replace(occur=Occur.MUST if item.occur is Occur.MUST_NOT else Occur.MUST_NOT)
        yield item, start


def _only_excludes(clause: Clause) -> bool:
    group = not isinstance(clause.body, Words | Phrase) and all(_only_excludes(each) for each in clause.body)
    return group != (clause.occur is Occur.MUST_NOT)


def _joined(items: list[tuple[_Lexeme, int]], operator: str, occur: Occur) -> list[tuple[_Lexeme, int]]:
    """Each run of clauses with `operator` between them, as one group."""
    result: list[tuple[_Lexeme, int]] = []
    at = 0
    while at < len(items):
        item, start = items[at]
        run = [item] if isinstance(item, Clause) else []
        while run and at + 2 < len(items) and items[at + 1][0] == operator:
            if not isinstance(operand := items[at + 2][0], Clause):
                break
            run.append(operand)
            at += 2
        if len(run) > 1:
            if occur is Occur.SHOULD:  # Nothing is found for lacking a word, so `a OR NOT b` finds what `a` does.
                run = [each for each in run if not _only_excludes(each)] or run
            item = Clause(tuple(each._replace(occur=occur) if each.occur is Occur.DEFAULT else each for each in run))
        result.append((item, start))
        at += 1
    return result
