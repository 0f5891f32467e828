"""Commands that search."""

import shutil
import sys
from copy import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click
from click.core import ParameterSource

from searchstore.commands import options
from searchstore.commands.options import Location, QueryCommand, located
from searchstore.commands.output import counted, harmless, print_json, print_lines, tell
from searchstore.commands.writing import add_files, sync_source, tell_troubles
from searchstore.documents import FILE
from searchstore.fields import is_naming
from searchstore.highlight import Snippet
from searchstore.inspection.keys import key_warnings
from searchstore.query.filters import parse_expressions
from searchstore.query.written import parse_selection
from searchstore.repository import SearchStore
from searchstore.results import Hit, Results
from searchstore.search.options import SearchOptions, checked_options, written_options

_FACET_VALUES_SHOWN = 12
COUNTED: SearchOptions = {"count": True}


@click.command(cls=QueryCommand)
@located
@click.argument("query", nargs=-1)
@click.option(
    "--from",
    "source",
    type=click.Path(exists=True, allow_dash=True),
    help="Index this file or folder first: into a temporary store, unless --db is given.",
)
@options.settings
@options.embedder
@options.chunk
@options.matching
@options.scoring
@options.paging
@options.local
@options.select
@click.option(
    "--sql", is_flag=True, help="Print the exhaustive statement that gives this ranking, instead of the hits."
)
@click.option("--marks", is_flag=True, help="With --json, mark the query's words in every value of each hit.")
@options.as_json
def search(
    location: Location,
    query: tuple[str, ...],
    source: str | None,
    chunk: int | None,
    sql: bool,
    marks: bool,
    select: tuple[str, ...],
    as_json: bool,
    **given: Any,
) -> None:
    """Search, and print the best hits.

    A query can hold "a phrase", "near words"~3, +must, -not, pre*, typo~, title:word, word^2, AND, OR, NOT and
    parentheses.

    \b
      searchstore search '"noise cancelling" -wired' --where 'price<=200' --facet tags
      searchstore search --from ~/notes 회의록
    """
    if not query and not (given["where"] or given["sort"] or given["vector"]):
        raise click.UsageError("give a query, or list documents with --where or --sort")
    if chunk is not None and not source:
        raise click.UsageError("--chunk only applies with --from")
    if (marks or select) and not as_json:
        raise click.UsageError(f"--{'marks' if marks else 'select'} only applies with --json")
    settings = {name: given.pop(name) for name in ("fields", "analyzer", "embedder")}
    store = _indexed(location, source, settings, chunk) if source else location.open(**settings)
    chosen = written_options(lambda: store.model, given) | COUNTED
    if sql:
        statement = store.search_sql(" ".join(query), **chosen)
        store.close()  # Closing locks the file for a moment, and a shell may be reading this from a pipe.
        click.echo("\n".join(map(harmless, statement.split("\n"))))
    else:
        _print_results(store, store.search(" ".join(query), **chosen), chosen, as_json, select, marks)


def _indexed(location: Location, source: str, settings: dict[str, Any], chunk: int | None) -> SearchStore:
    context = click.get_current_context()
    if context.get_parameter_source("db") is not ParameterSource.COMMANDLINE:
        location = replace(location, schema=None, db=f"{context.with_resource(TemporaryDirectory())}/searchstore.db")
    store = location.open(create=True)
    if Path(source).is_dir():
        tell_troubles(sync_source(store, source, settings, chunk=chunk))
    else:
        add_files(store, (source,), settings, chunk=chunk)
    return store


@click.command()
@located
@click.argument("id")
@options.scoring
@options.paging
@options.select
@options.as_json
def similar(location: Location, id: str, as_json: bool, select: tuple[str, ...], **given: Any) -> None:
    """Find the documents most like one."""
    store = location.open()
    chosen = written_options(lambda: store.model, given) | COUNTED
    _print_results(store, store.similar(options.known_id(store, id), **chosen), chosen, as_json, select)


@click.command()
@located
@click.argument("prefix")
@click.option("--limit", metavar="N", default=10, help="How many words to show. Default: 10.")
@options.where
@options.as_json
def suggest(location: Location, prefix: str, limit: int, where: tuple[str, ...], as_json: bool) -> None:
    """Complete a prefix with words of the documents."""
    (print_json if as_json else print_lines)(location.open().suggest(prefix, limit, where=parse_expressions(where)))


@click.command()
@located
@click.argument("file", required=False, type=click.Path(exists=True, dir_okay=False, allow_dash=True))
@click.option("--clear", is_flag=True, help="Remove all the synonyms.")
@options.as_json
def synonyms(location: Location, file: str | None, clear: bool, as_json: bool) -> None:
    """Print the synonyms, or replace them with a file's.

    Both are in Solr's format: a line for each group, as in `tv, television`.
    """
    from searchstore.readers.synonyms import read_synonyms, synonym_line

    store = location.open()
    if file or clear:
        store.synonyms = read_synonyms(file) if file else []
        tell(f"The store has {counted(len(store.synonyms), 'group')} of synonyms.")
    elif as_json:
        print_json(store.synonyms)
    else:
        print_lines(map(synonym_line, store.synonyms))


def _print_results(
    store: SearchStore,
    results: Results,
    chosen: SearchOptions,
    as_json: bool,
    select: tuple[str, ...],
    marks: bool = False,
) -> None:
    checked = checked_options(chosen)
    sorts = [key.removeprefix("-") for key in checked["sort"]]
    keys = [*sorts, checked["collapse"], *(each.key for each in (*checked["facets"], *checked["boost"]))]
    for warning in store._read(lambda snapshot: key_warnings(snapshot, checked["where"], filter(None, keys))):
        tell(warning)
    if as_json:
        print_json(results.as_json(marks, parse_selection(select)))
        return
    if results.excluded:
        tell(f"Excluded: {', '.join(results.excluded)} (except as a flag; --plain reads these as words).")
    for rank, hit in enumerate(results, checked["offset"] + 1):
        _print_hit(rank, hit, sorts[0] if sorts else "")
    for key, counts in results.facets.items():
        values = [f"{value} ({count:,})" for value, count in counts.items()]
        print_lines(
            [f"{key}: {', '.join(values[:_FACET_VALUES_SHOWN])}{', …' if values[_FACET_VALUES_SHOWN:] else ''}"]
        )
    print_lines(f"{key}: from {low:,} to {high:,}" for key, (low, high) in results.extremes.items())
    if sys.stdout.isatty() or not results:
        total = f"{'' if results.total_is_exact else 'at least '}{counted(results.total or 0, 'result')}"
        tell(f"{len(results):,} of {total}." if results.total else "No results.")
    if results.suggestion:
        tell(f"Did you mean: {results.suggestion}")


def _print_hit(rank: int, hit: Hit, sort: str) -> None:
    snippet = hit.snippet()
    title = next((value for key, value in hit.document.items() if is_naming(key)), None)
    place = _place(hit, snippet)
    if not sys.stdout.isatty():
        click.echo("\t".join(map(harmless, (place, f"{hit.score:.4f}", " ".join(snippet.text.split())))))
        return
    heading = click.style(harmless(title[:100]), bold=True) + "  " if isinstance(title, str) and title else ""
    measure = f"{sort} {hit.document[sort]!s:.40}" if sort in hit.document else f"{hit.score:.3f}"
    click.echo(
        f"{rank:>2}. {heading}{click.style(harmless(place), fg='cyan')}  {click.style(harmless(measure), dim=True)}"
    )
    styled = "".join(
        click.style(harmless(text), fg="yellow", bold=True) if marked else harmless(text)
        for text, marked in snippet.parts()
    )
    _print_wrapped("…" * snippet.cut[0] + styled + "…" * snippet.cut[1])


def _print_wrapped(styled: str) -> None:
    from wcwidth import wcswidth

    room = min(shutil.get_terminal_size().columns, 110) - 4
    line = ""
    used = 0
    for word in styled.split():
        width = wcswidth(click.unstyle(word)) + 1
        if line and used + width > room:
            click.echo(f"   {line}")
            line = ""
            used = 0
        line = f"{line} {word}"
        used += width
    click.echo(f"   {line}\n")


def _place(hit: Hit, snippet: Snippet) -> str:
    """For a file `path:line`, as an editor takes it, or `path:page 3`. Otherwise the id."""
    if FILE not in hit.document:
        return hit.id
    path = Path(str(hit.document.get("path")))
    shown = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
    place = hit.place(snippet)
    return f"{shown}:{place}" if place else str(shown)


COMMANDS = [search, similar, suggest, synonyms]
