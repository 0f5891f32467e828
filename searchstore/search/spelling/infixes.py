"""The words that end with some text, or contain it: `*storm` and `*4821*`."""

import sqlalchemy as sa

from searchstore import limits
from searchstore.analysis import spelling
from searchstore.database import Schema, Select
from searchstore.errors import QueryError
from searchstore.index import Snapshot
from searchstore.search.plan import Kind
from searchstore.search.spelling.expansion import Expansions


def containing(snapshot: Snapshot, text: str, at_end: bool) -> Expansions:
    """The whole vocabulary is kept as one string, with a line for each word, which a string search runs through."""
    lines = snapshot.remembered(("vocabulary",), lambda: _vocabulary(snapshot))
    sought = (spelling(text) + "\t" * at_end).encode()
    words: list[str] = []
    at = 0
    while sought.strip() and (at := lines.find(sought, at)) >= 0:
        start = lines.rfind(b"\n", 0, at) + 1
        end = lines.index(b"\n", at)
        spelled, _, word = lines[start:end].partition(b"\t")
        if at < start + len(spelled):
            words.append((word or spelled).decode())
        if len(words) > limits.EXPANDED_WORDS:
            raise QueryError(f"more than {limits.EXPANDED_WORDS:,} words hold {text!r}; give more letters")
        at = end
    return {Kind.COMPLETION: sorted(set(snapshot.state.analyzer.completions(words, None)))}


def _vocabulary(snapshot: Snapshot) -> tuple[bytes, int]:
    ((text,),) = snapshot.transaction.rows(_select_lines)
    lines = f"{text or ''}\n".encode()
    return lines, len(lines)


def _select_lines(schema: Schema) -> Select:
    """A word's spelling, a tab, and the word if it differs."""
    row = schema.words.c
    line = row.spelling + "\t" + sa.case((row.word == row.spelling, ""), else_=row.word)
    return sa.select(schema.dialect.concatenated(line, "\n"))
