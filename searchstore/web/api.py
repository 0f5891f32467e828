"""The JSON API: a route for each of the store's methods, and under /api/page/ those that the page draws from."""

from collections.abc import Iterable
from copy import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import orjson
from fastapi import Body, FastAPI, HTTPException, Query, Response
from pydantic import BaseModel, ConfigDict, Field, create_model

from searchstore.inspection.keys import describe_keys, key_warnings
from searchstore.models import MODEL_NAMES, as_json
from searchstore.query.filters import Where, parse_expressions
from searchstore.query.written import parse_selection
from searchstore.repository import SearchStore
from searchstore.search.options import (
    MODEL_PARAMETERS,
    Parameter,
    SearchOptions,
    parameters_of,
    written_model,
    written_options,
)
from searchstore.web.cards import card
from searchstore.web.reading import reading

MOST_HITS = 1_000
CONSOLE_SECONDS = 3
CONSOLE_ROWS = 1_000
CONSOLE_BYTES = 8_000_000


def _described(name: str, parameters: Iterable[Parameter], **others: Any) -> Any:
    """The query string of a route, from the one declaration of each search option."""
    fields: dict[str, Any] = {
        each.name: (
            list[str] if each.repeatable else each.type | None,
            Field(False if each.type is bool else None, description=each.help),
        )
        for each in parameters
    }
    return create_model(name, __config__=ConfigDict(extra="forbid"), **fields | others)


_SEARCH = parameters_of("matching", "scoring", "paging")
_OWN = {
    "q": (str, Field("", description="The query, with syntax unless `plain` is set")),
    "limit": (int, Field(10, ge=0, le=MOST_HITS)),
    "offset": (int, Field(0, ge=0)),
    "marks": (bool, Field(False, description="Mark the query's words in every value of each hit")),
    "select": (list[str], Field([], description="Only these keys of each document, as in title,price")),
}
ModelChoice: Any = Annotated[_described("ModelChoice", MODEL_PARAMETERS), Query()]
SearchParameters: Any = Annotated[_described("SearchParameters", _SEARCH, **_OWN), Query()]
DocumentParameters: Any = Annotated[_described("DocumentParameters", _SEARCH, **_OWN, id=(str, ...)), Query()]
ReadingParameters: Any = Annotated[
    _described("ReadingParameters", parameters_of("matching"), q=_OWN["q"], id=(str, ...), whole=(bool, False)), Query()
]


def reply(value: Any, status: int = 200) -> Response:
    return Response(orjson.dumps(value, option=orjson.OPT_NON_STR_KEYS), status, media_type="application/json")


def add_routes(app: FastAPI, store: SearchStore) -> None:
    def options(given: BaseModel) -> SearchOptions:
        chosen = written_options(lambda: store.model, vars(given))
        chosen["count"] = True
        return chosen

    def known(id_: str) -> dict[str, Any]:
        document = store.get(id_)
        if document is None:
            raise HTTPException(404, f"there is no document with the id {id_!r}")
        return document

    def warnings(where: Where | None) -> list[str]:
        return store._read(lambda snapshot: key_warnings(snapshot, where))

    @app.get("/api/search")
    def search(given: SearchParameters) -> Response:
        """Hits, total, facets and a respelling, as `searchstore search --json` prints them."""
        return reply(store.search(given.q, **options(given)).as_json(given.marks, parse_selection(given.select)))

    @app.get("/api/search/sql")
    def search_sql(given: SearchParameters) -> Response:
        """The statement that gives a search's ranking."""
        return reply({"sql": store.search_sql(given.q, **options(given))})

    @app.get("/api/explain")
    def explain(given: DocumentParameters) -> Response:
        """Why a document scores as it does."""
        known(given.id)
        return reply(store.explain(given.q, given.id, **options(given)).as_json())

    @app.get("/api/similar")
    def similar(given: DocumentParameters) -> Response:
        """The documents most like one."""
        known(given.id)
        return reply(store.similar(given.id, **options(given)).as_json(given.marks, parse_selection(given.select)))

    @app.get("/api/suggest")
    def suggest(prefix: str, limit: int = 10, where: Annotated[list[str] | None, Query()] = None) -> Response:
        """Words that complete a prefix."""
        return reply(store.suggest(prefix, limit, where=parse_expressions(where or ())))

    @app.get("/api/document")
    def document(id: str) -> Response:
        """One document."""
        return reply(known(id))

    @app.get("/api/term")
    def term(word: str, limit: int = 100) -> Response:
        """A word's df, idf and postings."""
        return reply(store.term(word, limit))

    @app.get("/api/stats")
    def stats() -> Response:
        """The store's size and settings."""
        return reply(store.stats())

    @app.get("/api/setup")
    def setup() -> Response:
        """What the page needs before its first search."""
        database = store._database
        state, keys = store._read(lambda snapshot: (snapshot.state, describe_keys(snapshot)))
        return reply(
            {
                "name": Path(database.name).name,
                "version": str(state.version),
                "documents": len(store),
                "model": as_json(state.model),
                "has_embedder": state.embedder is not None,
                "keys": keys,
                "models": MODEL_NAMES,
                "facets": store._facet_keys(),
                "table_prefix": database.schema.prefix,
                "console": store._has_console(),
                "scoped": store._scope is not None,
            }
        )

    @app.get("/api/page/version")
    def version() -> Response:
        """A string that changes with every commit."""
        return reply(str(store._read(lambda snapshot: snapshot.state.version)))

    @app.get("/api/page/results")
    def page_results(given: SearchParameters) -> Response:
        """A search with its hits as cards. A facet is a list of pairs here, so that its values keep their types."""
        chosen = options(given)
        results = store.search(given.q, **chosen)
        return reply(
            {
                **replace(results, hits=[]).as_json(),
                "hits": [card(hit, given.sort or ()) for hit in results],
                "facets": {key: [*counts.items()] for key, counts in results.facets.items()},
                "warnings": warnings(chosen.get("where")),
            }
        )

    @app.get("/api/page/reading")
    def page_reading(given: ReadingParameters) -> Response:
        """A document's text with the query's words marked. `whole` adds the other passages of its source."""
        chosen = written_options(lambda: store.model, vars(given))
        return reply(reading(store, given.q, given.id, known(given.id), given.whole, chosen))

    @app.get("/api/page/warnings")
    def page_warnings(where: Annotated[list[str], Query()]) -> Response:
        """Why these filters cannot mean what was intended."""
        return reply(warnings(parse_expressions(where)))

    @app.get("/api/curves")
    def curves(given: ModelChoice) -> Response:
        """A model's gain by tf and by length, relative to one occurrence in a document of average length."""
        model: Any = written_model(lambda: store.model, vars(given)) or store.model

        def gain(tf: Any, length: Any) -> Any:
            return model.gain(model.normalized(tf, length, 1) if hasattr(model, "normalized") else tf, length, 1)

        tf = np.linspace(0.1, 10, 100)
        length = np.linspace(0.1, 4, 79)
        unit = gain(1, 1)
        points = {"saturation": (tf, gain(tf, 1)), "length": (length, gain(1, length))}
        return reply({name: np.column_stack([x, y / unit]).tolist() for name, (x, y) in points.items()})

    @app.post("/api/sql")
    def sql(sql: Annotated[str, Body(embed=True)]) -> Response:
        """Run one statement that can only read, for 3 seconds and 1,000 rows at most."""
        if not store._has_console():
            raise HTTPException(404, "there is no console, because it could read more than the store")
        table = store.sql(sql, seconds=CONSOLE_SECONDS, max_rows=CONSOLE_ROWS, max_bytes=CONSOLE_BYTES)
        return reply({"columns": table.columns, "rows": table.plain(), "truncated": table.truncated})
