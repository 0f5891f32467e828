"""The search box's grammar. It is lenient: what does not parse is read as words.

sequence    := alternative*
alternative := conjunction ("OR" conjunction)*
conjunction := clause ("AND" clause)*
clause      := ("NOT" | "+" | "-" | FIELD ":")* (WORD | PHRASE | "(" sequence ")") ("^" NUMBER)?
"""

import re
from collections.abc import Collection
from copy import replace
from dataclasses import dataclass
from enum import StrEnum
from itertools import groupby
from typing import NamedTuple

from searchstore import limits
from searchstore.errors import QueryError


class Occur(StrEnum):
    DEFAULT = "as `match` says"
    SHOULD = "one is enough"
    MUST = "required"
    MUST_NOT = "excluded"


DEFAULT, SHOULD, MUST, MUST_NOT = Occur

ONE_WAY = "=>"
"""In a group of synonyms, the words before this find those after it, and not the reverse."""


@dataclass(slots=True)
class Words:
    text: str
    start: int
    """Where the text stands in the query."""
    prefix: bool = False
    edits: int | None = 0
    """How many typos are allowed. None leaves it to the word's length."""
    suffix: bool = False
    """Whether a star stands before it. With one after it too, it may be anywhere in a word."""


@dataclass(slots=True)
class Phrase:
    text: str
    start: int
    slop: int = 0


@dataclass(slots=True)
class Clause:
    body: Words | Phrase | list[Clause]
    occur: Occur = DEFAULT
    field: str | None = None
    boost: float = 1.0


class _Operator(NamedTuple):
    name: str
    start: int


type _Lexeme = Clause | _Operator

_BOOST = r"(?:\^(?P<boost>\d{1,6}(?:\.\d{1,6})?|\.\d{1,6})(?![^\s()]))?"
_LEAD = re.compile(r'(?P<sign>(?<![^\s(])[+-](?=[^\s+\-)]))?(?:(?P<field>[^\s():"]+):(?=[^\s):]))?')
_PHRASE = re.compile(rf'["“„](?P<text>[^"“”]*)["”“](?:~(?P<slop>\d{{1,9}}))?{_BOOST}')
_CLOSE = re.compile(rf"\){_BOOST}")
_WORD = re.compile(r"[^\s()]+")
_SUFFIXES = re.compile(rf"(?:(?P<star>\*)|(?P<tilde>~)(?P<edits>\d)?)?{_BOOST}$")
_LEADING_STAR = re.compile(r"\*[^\s*]*\w")
_VISIBLE = re.compile(r"\S")
_SIGNS = {None: DEFAULT, "+": MUST, "-": MUST_NOT}
_OPERATORS = ("AND", "OR", "NOT")
_CONTROLS = re.compile(r"[\x00\ud800-\udfff]")


def cleaned(query: str) -> str:
    """The query with nothing in it that a database would refuse, and every offset as it was."""
    if not isinstance(query, str):
        raise QueryError(f"a query must be a string, not {type(query).__name__}")
    if len(query) > limits.QUERY_CHARACTERS:
        raise QueryError(f"the query has {len(query):,} characters, and the limit is {limits.QUERY_CHARACTERS:,}")
    return query if query.isprintable() else _CONTROLS.sub(" ", query)


def parse(query: str, fields: Collection[str]) -> list[Clause]:
    return _Scanner(query, fields).sequence(0)[0]


class _Scanner:
    def __init__(self, query: str, fields: Collection[str]) -> None:
        self._query = query
        self._fields = fields
        self._at = 0
        self._closes_left = query.count(")")

    def sequence(self, depth: int) -> tuple[list[Clause], float]:
        """The clauses up to the parenthesis that closes this depth, and the boost that follows it."""
        if depth > limits.QUERY_DEPTH:
            raise QueryError(f"the query's parentheses nest deeper than the limit of {limits.QUERY_DEPTH}")
        lexemes: list[_Lexeme] = []
        while visible := _VISIBLE.search(self._query, self._at):
            self._at = visible.start()
            if visible[0] == ")" and (close := self._take(_CLOSE)):
                self._closes_left -= 1
                if depth:
                    return _clauses(lexemes), float(close["boost"] or 1)
            elif lexeme := self._lexeme(depth):
                lexemes.append(lexeme)
        return _clauses(lexemes), 1.0

    def _lexeme(self, depth: int) -> _Lexeme | None:
        start = self._at
        lead = self._take(_LEAD)
        assert lead, "both of its parts are optional"
        occur = _SIGNS[lead["sign"]]
        field = lead["field"]
        if field and not (field := self._field(field)):
            self._at = lead.start("field")
        if self._query[self._at] == "(":
            self._at += 1
            if self._closes_left <= 0:
                return None
            group, boost = self.sequence(depth + 1)
            return Clause(group, occur, field, boost)
        if phrase := self._take(_PHRASE):
            slop = min(int(phrase["slop"]), limits.PROXIMITY) if phrase["slop"] else 0
            return Clause(Phrase(phrase["text"], phrase.start("text"), slop), occur, field, float(phrase["boost"] or 1))
        word = self._take(_WORD)
        assert word, "a sign or a field is only taken when something follows it"
        if word[0] in _OPERATORS and word.start() == start:
            return _Operator(word[0], start)
        suffix = _SUFFIXES.search(word[0], 1)
        assert suffix, "the pattern matches the empty end of any word"
        edits = min(int(suffix["edits"]), 2) if suffix["edits"] else None if suffix["tilde"] else 0
        words = Words(word[0][: suffix.start()], word.start(), bool(suffix["star"]), edits)
        if _LEADING_STAR.fullmatch(words.text):
            words = replace(words, text=words.text[1:], start=words.start + 1, suffix=True)
        return Clause(words, occur, field, float(suffix["boost"] or 1))

    def _field(self, typed: str) -> str | None:
        """`product_name` stands for `Product Name` too."""
        alike = (name for name in self._fields if name.lower().replace(" ", "_") == typed.lower())
        return typed if typed in self._fields else next(alike, None)

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := pattern.match(self._query, self._at):
            self._at = match.end()
        return match


def _clauses(lexemes: list[_Lexeme]) -> list[Clause]:
    """Apply the operators, the tightest first. One without an operand is a word, and a phrase is required."""
    if _Operator in map(type, lexemes):
        lexemes = _joined(_joined(_negated(lexemes), "AND", MUST), "OR", SHOULD)
    clauses = [each if isinstance(each, Clause) else Clause(Words(each.name.lower(), each.start)) for each in lexemes]
    for clause in clauses:
        if isinstance(clause.body, Phrase) and clause.occur is DEFAULT:
            clause.occur = MUST
    return _merged(clauses)


def _merged(clauses: list[Clause]) -> list[Clause]:
    """Plain words in a row become one clause, as they are without syntax, so that a synonym can span them."""
    merged: list[Clause] = []
    for is_plain, grouped in groupby(clauses, lambda clause: clause == Clause(clause.body) and _is_plain(clause.body)):
        run = [*grouped]
        if not is_plain:
            merged += run
            continue
        words = [each.body for each in run if isinstance(each.body, Words)]
        ends = [words[0].start, *(each.start + len(each.text) for each in words)]
        text = "".join(" " * (each.start - end) + each.text for each, end in zip(words, ends, strict=False))
        merged.append(Clause(Words(text, words[0].start)))
    return merged


def _is_plain(body: object) -> bool:
    return isinstance(body, Words) and not (body.prefix or body.suffix) and body.edits == 0


def _is(lexeme: _Lexeme, operator: str) -> bool:
    return isinstance(lexeme, _Operator) and lexeme.name == operator


def _negated(lexemes: list[_Lexeme]) -> list[_Lexeme]:
    """Each NOT folded into the clause after it."""
    result: list[_Lexeme] = []
    for lexeme in lexemes:
        while isinstance(lexeme, Clause) and result and _is(result[-1], "NOT"):
            result.pop()
            lexeme.occur = MUST if lexeme.occur is MUST_NOT else MUST_NOT
        result.append(lexeme)
    return result


def _only_excludes(clause: Clause) -> bool:
    group = isinstance(clause.body, list) and all(_only_excludes(each) for each in clause.body)
    return group != (clause.occur is MUST_NOT)


def _joined(lexemes: list[_Lexeme], operator: str, occur: Occur) -> list[_Lexeme]:
    """Each run of clauses with `operator` between them, as one group."""
    result: list[_Lexeme] = []
    at = 0
    while at < len(lexemes):
        lexeme = lexemes[at]
        run = [lexeme] if isinstance(lexeme, Clause) else []
        while run and at + 2 < len(lexemes) and _is(lexemes[at + 1], operator):
            operand = lexemes[at + 2]
            if not isinstance(operand, Clause):
                break
            run.append(operand)
            at += 2
        if len(run) > 1:
            if occur is SHOULD:  # Nothing is found for lacking a word, so `a OR NOT b` finds what `a` does.
                run = [each for each in run if not _only_excludes(each)] or run
            lexeme = Clause([replace(each, occur=occur) if each.occur is DEFAULT else each for each in run])
        result.append(lexeme)
        at += 1
    return result
