"""Commands that show the index and the ranking from inside."""

import re
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from searchstore import limits
from searchstore.commands import options
from searchstore.commands.options import Location, QueryCommand, located
from searchstore.commands.output import print_csv, print_json, print_lines, print_table, tell
from searchstore.documents import SOURCE
from searchstore.models import describe
from searchstore.repository import SearchStore
from searchstore.search.options import SearchOptions, written_model, written_options

_MATRIX_DOCUMENTS = 50
_PLACED = re.compile(r"(.+):((?:page |slide |message )?\d+)")


@click.command()
@located
@options.as_json
def stats(location: Location, as_json: bool) -> None:
    """Show the store's size and settings."""
    store = location.open()
    found = store.stats()
    if as_json:
        print_json(found)
        return
    shown = found | {
        "average_length": round(found["average_length"], 2),
        "fields": ", ".join(f"{name}={weight:g}" for name, weight in found["fields"].items()),
        "model": describe(store.model),
        "embedder": found["embedder"] or "none",
        "kernel": found["kernel"],
        "sources": ", ".join(each["path"] + " (missing)" * each["missing"] for each in found["sources"]) or "none",
    }
    print_lines(f"{name.replace('_', ' '):16}{value}" for name, value in shown.items())


@click.command(cls=QueryCommand)
@located
@click.argument("query")
@click.argument("id")
@options.matching
@options.scoring
@options.as_json
def explain(location: Location, query: str, id: str, as_json: bool, **given: Any) -> None:
    """Show why a document scores as it does, or does not match.

    ID may be a file's hit as `search` prints it, such as notes.md:12. For a document that is stored as passages, the
    best one there is explained.
    """
    store = location.open()
    chosen = written_options(lambda: store.model, given)
    explanation = store.explain(query, _meant_id(store, query, id, chosen), **chosen)
    if as_json:
        print_json(explanation.as_json())
    else:
        print_lines(explanation.lines())


def _meant_id(store: SearchStore, query: str, typed: str, chosen: SearchOptions) -> str:
    id_ = options.known_id(store, typed)
    place = None
    if id_ not in store and (match := _PLACED.fullmatch(typed)):
        id_ = options.known_id(store, match[1])
        place = match[2]
        if not Path(id_).is_absolute():
            return typed
    if id_ in store:
        return id_
    among: SearchOptions = {"where": {SOURCE: id_}, "limit": limits.HITS if place else 1}
    passages = store.search(query, **chosen | among)
    there = (hit for hit in passages if str(hit.place()) == place)
    return next(there, passages[0]).id if passages else id_


@click.command(cls=QueryCommand)
@located
@click.argument("text")
@click.option("--analyzer", metavar="NAME", help="Default: the store's, or english if there is no store.")
@options.as_json
def analyze(location: Location, text: str, analyzer: str | None, as_json: bool) -> None:
    """Show the terms that a text is indexed under."""
    store = Location(":memory:", "", 0).open(create=True, analyzer=analyzer) if analyzer else location.preview()
    columns = ("term", "position", "start", "end")
    rows = [[getattr(token, name) for name in columns] for token in store.tokens(text)]
    if as_json:
        print_json([dict(zip(columns, row, strict=True)) for row in rows])
    else:
        print_table(columns, rows)


@click.command()
@located
@click.argument("word")
@click.option("--limit", metavar="N", default=20, help="How many postings to show. Default: 20.")
@options.as_json
def term(location: Location, word: str, limit: int, as_json: bool) -> None:
    """Show a word's df, idf and postings."""
    found = location.open().term(word, limit)
    if as_json:
        print_json(asdict(found))
        return
    for each in (found, *found.others):
        print_lines([f"term {each.term!r}: df {each.doc_freq:,}, idf {each.idf:.4f}"])
        if each.postings:
            print_table(
                ("id", "field", "term_freq", "length"), (list(vars(posting).values()) for posting in each.postings)
            )


@click.command(cls=QueryCommand)
@located
@click.argument("select", default="-")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
@click.option("--seconds", default=10.0, help="The time limit. Default: 10.")
@click.option("--max-rows", default=limits.HITS, help=f"The row limit. Default: {limits.HITS:,}.")
@options.as_json
def sql(location: Location, select: str, as_csv: bool, as_json: bool, **limit: Any) -> None:
    """Run one statement that can only read. Without SELECT, it is read from standard input.

    Start with the tables documents, terms and attributes, and the views term_scores, named_postings and
    document_terms. A term is a stem, and `analyze` shows a word's.

    \b
      searchstore sql "PRAGMA table_info(documents)"
      searchstore sql "SELECT key, term_freq FROM named_postings WHERE term = 'cat'"
    """
    table = location.open().sql(click.open_file("-", encoding="utf-8-sig").read() if select == "-" else select, **limit)
    if as_json:
        print_json([dict(zip(_unique(table.columns), row, strict=True)) for row in table.plain()])
    else:
        (print_csv if as_csv else print_table)(table.columns, table.plain())
    if table.truncated:
        tell(f"Stopped after {len(table):,} rows; --max-rows raises the limit.")


def _unique(names: list[str]) -> list[str]:
    return [f"{name}:{n}" if name in names[:n] else name for n, name in enumerate(names)]


@click.command()
@located
@options.model
@options.as_json
def matrix(location: Location, as_json: bool, **given: Any) -> None:
    """Show the term-document matrix of a small store: counts, or a model's scores."""
    store = location.open()
    if len(store) > _MATRIX_DOCUMENTS:
        raise click.ClickException(f"a table shows at most {_MATRIX_DOCUMENTS} documents; use store.matrix() in Python")
    found = store.matrix(written_model(lambda: store.model, given))
    values = found.values.toarray().tolist()
    if as_json:
        print_json({"terms": found.terms, "ids": found.ids, "values": values})
    else:
        rows = (
            [name, *(round(value, 3) or None for value in row)] for name, row in zip(found.terms, values, strict=True)
        )
        print_table(["term", *found.ids], rows)


COMMANDS = [stats, explain, analyze, term, sql, matrix]
