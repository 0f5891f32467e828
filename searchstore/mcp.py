"""An MCP server, by which a language model searches and reads a store. It never writes."""

import json
from collections.abc import Callable
from functools import wraps
from importlib.metadata import version
from itertools import count
from typing import Annotated, Any

from searchstore.documents import FILE, PASSAGE, VECTOR, Document
from searchstore.errors import QueryError, SearchStoreError
from searchstore.extras import extra
from searchstore.fields import is_naming
from searchstore.inspection.keys import describe_keys, key_warnings
from searchstore.passages import cut_key
from searchstore.repository import SearchStore
from searchstore.results import Hit

with extra("mcp"):
    from mcp.server import MCPServer
    from mcp.server.mcpserver.exceptions import ToolError
    from mcp.types import ToolAnnotations
    from pydantic import Field

SNIPPET_CHARACTERS = 400
PAGE_CHARACTERS = 6_000
_MOST_HITS = 50
_SQL_SECONDS = 3
_SQL_ROWS = 50
_PASSAGES_AT_ONCE = 200

_SEARCH = """Search {count:,} documents, the best hit first. Each hit has an id to `read`, its source, and an excerpt.

The query is words or a question; stems and Korean particles match. It may hold "a phrase", +required, -excluded,
prefix*, typo~, field:word, AND, OR and parentheses. The searched fields are: {fields}.

`where` filters by a document's keys, as in {{"key": "value"}} or {{"key": {{"$gte": 5}}}}. Its operators are $eq $ne
$gt $gte $lt $lte $in $nin $exists $prefix $contains $and $or $not. The keys are: {keys}."""
_SQL = """Run one SQLite SELECT, for up to {rows} rows. The tables are {p}documents(id, key, body), where key is the
document's id and body its JSON, and {p}attributes(doc_id, key, number, string), with a row for each value. The view
{p}term_scores(term, key, tf, idf, tfidf, bm25) has a row for each stem in each document."""


def create_server(store: SearchStore) -> MCPServer:
    """An MCP server on a store, which may be scoped."""
    server = MCPServer("searchstore", version=version("searchstore"), log_level="WARNING")
    tools = _Tools(store)
    fields, keys = store._read(lambda snapshot: ([*snapshot.state.fields], describe_keys(snapshot)))
    named = [f"{each['key']} ({each['kind']})" for each in keys] + ["path (label)"] * store._has_key(FILE)
    searching = _SEARCH.format(count=len(store), fields=", ".join(fields[:30]), keys=", ".join(["id", *named]))
    offered: list[tuple[Callable[..., str], str | None]] = [
        (tools.search, searching),
        (tools.read, None),
        (tools.stats, None),
    ]
    if store._has_console():
        offered.append((tools.sql, _SQL.format(p=store._unscoped.schema.prefix, rows=_SQL_ROWS)))
    harmless = ToolAnnotations(read_only_hint=True, open_world_hint=False)
    for tool, description in offered:
        server.tool(description=description, annotations=harmless, structured_output=False)(_telling_errors(tool))
    return server


def _telling_errors[**P](tool: Callable[P, str]) -> Callable[P, str]:
    """The SDK passes on the message of a ToolError alone. Ours say how to correct the call."""

    @wraps(tool)
    def call(*arguments: P.args, **options: P.kwargs) -> str:
        try:
            return tool(*arguments, **options)
        except SearchStoreError as error:
            raise ToolError(str(error)) from error

    return call


class _Tools:
    def __init__(self, store: SearchStore) -> None:
        self._store = store

    def search(
        self,
        query: str,
        where: dict[str, Any] | None = None,
        limit: Annotated[int, Field(ge=1, le=_MOST_HITS)] = 5,
        offset: Annotated[int, Field(ge=0, description="How many hits to skip")] = 0,
        sort: Annotated[str | None, Field(description="A key to order by, or -key for the highest first")] = None,
    ) -> str:
        results = self._store.search(query, syntax=True, where=where, limit=limit + 1, offset=offset, sort=sort)
        lines = [_described(hit, sort) for hit in results[:limit]]
        if len(results) > limit:
            lines.append(f"There are more hits from offset={offset + limit}.")
        if sort or not results:
            keys = [sort.removeprefix("-")] if sort else []
            lines += self._store._read(lambda snapshot: key_warnings(snapshot, where, keys))
        if not results:
            lines.append(
                f"No hits. Did you mean: {results.suggestion}" if results.suggestion else "No hits; try other words."
            )
        return "\n\n".join(lines)

    def read(self, id: str | int, page: Annotated[int, Field(ge=1)] = 1) -> str:
        """Read a document or a passage by the id that `search` gave. A long one has pages."""
        found = self._store.get(id)
        documents = [found] if found else self._passages(str(id))
        if not documents:
            raise QueryError(f"there is no document with the id {id!r}; give an id exactly as `search` shows it")
        first = documents[0]
        key = cut_key(documents[0])
        others = {name: value for name, value in first.items() if name not in (key, "id", VECTOR, FILE, PASSAGE)}
        text = "\n\n".join([_as_json(others), *(str(each.get(key or "", "")) for each in documents)])
        pages = -(-len(text) // PAGE_CHARACTERS)
        if page > pages:
            raise QueryError(f"{id!r} has {pages} pages; give a page from 1 to {pages}")
        lines = [f"[{id}] page {page} of {pages}", text[(page - 1) * PAGE_CHARACTERS : page * PAGE_CHARACTERS]]
        if page < pages:
            lines.append(f"It goes on at page={page + 1}.")
        elif isinstance(passage := first.get(PASSAGE), dict) and passage.get("source") != str(id):
            lines.append(
                f"This is a passage of {passage.get('source')!r}. Its neighbours' ids end in the next numbers."
            )
        return "\n".join(lines)

    def stats(self) -> str:
        """The number of documents, the searched fields with their weights, and the synced sources."""
        stats = self._store.stats()
        return _as_json({name: stats[name] for name in ("documents", "fields", "analyzer", "embedder", "sources")})

    def sql(self, sql: str) -> str:
        table = self._store.sql(sql, seconds=_SQL_SECONDS, max_rows=_SQL_ROWS, max_bytes=8_000_000)
        text = "\n".join(map(_as_json, [table.columns, *table.plain()]))
        is_cut = table.truncated or len(text) > PAGE_CHARACTERS
        return text[:PAGE_CHARACTERS] + "\nThere is more; select less, or use LIMIT and OFFSET." * is_cut

    def _passages(self, source: str) -> list[Document]:
        passages: list[Document] = []
        for start in count(1, _PASSAGES_AT_ONCE):
            found = self._store.get_many(f"{source}#{n}" for n in range(start, start + _PASSAGES_AT_ONCE))
            if not any(found):
                break
            passages += filter(None, found)
        return passages


def _described(hit: Hit, sort: str | None) -> str:
    snippet = hit.snippet(SNIPPET_CHARACTERS)
    place = hit.place(snippet)
    key = (sort or "").removeprefix("-")
    titles = [value[:100] for name, value in hit.document.items() if is_naming(name) and isinstance(value, str)]
    facts = [
        *titles[:1],
        place and f"{place.unit} {place.number}",
        f"{key} {hit.document[key]!s:.40}" if key in hit.document else None,
    ]
    return f"[{hit.id}] {', '.join(filter(None, facts))}\n{' '.join(snippet.text.split())}"


def _as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
