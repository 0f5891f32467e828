"""Queries and relevance judgments, as test collections ship them."""

import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from searchstore.errors import InputError
from searchstore.readers.ids import id_key
from searchstore.readers.records import read_json_lines
from searchstore.readers.source import ReadOptions, Source, open_source

type Queries = str | Path | Mapping[Any, str]
type Qrels = str | Path | Mapping[Any, Mapping[Any, int] | Collection[Any]]

_TOPIC = re.compile(r"<top>.*?(?:</top>|\Z)", re.DOTALL | re.IGNORECASE)
_NUMBER = re.compile(r"<num>\s*(?:Number:)?\s*([^\s<]+)", re.IGNORECASE)
_TITLE = re.compile(r"<title>\s*(?:Topic:)?([^<]*)", re.IGNORECASE)
_HEADER = re.compile(r"(q(uery)?|topic)?[-_ ]?id", re.IGNORECASE)
_GRADE = re.compile(r"-?\d{1,9}([.,]0+)?")


def read_queries(given: Queries) -> dict[str, str]:
    """From TSV, BEIR's JSON Lines or TREC topics."""
    if isinstance(given, Mapping):
        return {str(id_): text for id_, text in given.items()}
    queries: dict[str, str] = {}
    with open_source(given, ReadOptions()) as source:
        first = next((line.strip() for line in source.lines() if line.strip()), "")
        reader = _json_queries if first.startswith("{") else _topics if first.startswith("<") else _tsv_queries
        for place, id_, text in reader(source):
            if queries.setdefault(id_, text) != text:
                raise InputError(f"{place}: the query id {id_!r} is used twice")
    return queries


def read_qrels(given: Qrels) -> dict[str, dict[str, int]]:
    """From TREC's four columns or BEIR's three."""
    if isinstance(given, Mapping):
        graded = {query: each if isinstance(each, Mapping) else dict.fromkeys(each, 1) for query, each in given.items()}
        return {str(query): {str(id_): grade for id_, grade in each.items()} for query, each in graded.items()}
    qrels: dict[str, dict[str, int]] = {}
    with open_source(given, ReadOptions()) as source:
        for n, (place, line) in enumerate(_filled_lines(source)):
            cells = [_unquoted(cell) for cell in (line.split("\t") if line.count("\t") >= 2 else line.split())]
            if len(cells) in (3, 4) and all(cells) and _GRADE.fullmatch(cells[-1]):
                qrels.setdefault(cells[0], {})[cells[-2]] = int(re.split("[.,]", cells[-1])[0])
            elif n or len(cells) not in (3, 4) or re.search(r"\d", cells[-1]):
                raise InputError(
                    f"{place}: expected a query id, a document id and a whole-number grade, not {line[:60]!r}"
                )
    return qrels


def _json_queries(source: Source) -> Iterator[tuple[str, str, str]]:
    for place, query in read_json_lines(source):
        if isinstance(query, InputError):
            raise query
        key = id_key(query, None)
        text = query.get("text", query.get("query"))
        if key is None or not isinstance(text, str):
            raise InputError(f'{place}: a query needs "_id" and "text"')
        yield place, str(query[key]), text


def _topics(source: Source) -> Iterator[tuple[str, str, str]]:
    text = "".join(source.lines())
    line = 1
    at = 0
    for topic in _TOPIC.finditer(text):
        line = line + text.count("\n", at, topic.start())
        at = topic.start()
        number = _NUMBER.search(topic[0])
        title = _TITLE.search(topic[0])
        if not number or not title:
            raise InputError(f"{source.name}:{line}: a topic needs <num> and <title>")
        # The early TREC topics pad their numbers with zeros, and their judgments do not.
        yield (
            f"{source.name}:{line}",
            str(int(number[1])) if number[1].isdecimal() else number[1],
            " ".join(title[1].split()),
        )


def _tsv_queries(source: Source) -> Iterator[tuple[str, str, str]]:
    for n, (place, line) in enumerate(_filled_lines(source)):
        id_, tab, text = line.partition("\t")
        if not tab:
            raise InputError(f"{place}: expected an id, a tab and the query, not {line[:60]!r}")
        if n or not _HEADER.fullmatch(_unquoted(id_)):
            yield place, _unquoted(id_), _unquoted(text.partition("\t")[0])


def _filled_lines(source: Source) -> Iterator[tuple[str, str]]:
    return ((place, line) for place, line in source.placed_lines() if line and not line.startswith(("#", "sep=")))


def _unquoted(cell: str) -> str:
    return cell.strip().strip('"')
