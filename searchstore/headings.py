"""The headings of a Markdown text, as a Markdown parser sees them: a comment in a code fence is none."""

import re
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

_CANDIDATE = re.compile(r"^ {0,3}(?:#|==|--)", re.MULTILINE)
_LINE_END = re.compile(r"\r\n?|\n")


class Heading(NamedTuple):
    start: int
    end: int
    """The offsets of its lines in the text."""
    level: int
    text: str


def headings_of(text: str) -> list[Heading]:
    if not _CANDIDATE.search(text):
        return []
    starts = [0, *(match.end() for match in _LINE_END.finditer(text)), len(text)]
    return [
        Heading(starts[token.map[0]], starts[token.map[1]], int(token.tag[1]), " ".join(content.content.split()))
        for token, content in pairwise(_parser().parse(text))
        if token.type == "heading_open" and token.level == 0
    ]


@cache
def _parser() -> Any:
    from markdown_it import MarkdownIt

    return MarkdownIt().disable("inline")
