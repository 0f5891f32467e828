"""The JSON API. Each route calls one method of the store."""

from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import orjson
from fastapi import Body, FastAPI, HTTPException, Query, Response
from pydantic import BaseModel, Field

from searchstore.models import MODEL_NAMES, choose_model, gain
from searchstore.query.filters import parse_expressions
from searchstore.repository import SearchStore
from searchstore.search.options import SearchOptions, written_options

MOST_HITS = 1_000
CONSOLE_SECONDS, CONSOLE_ROWS, CONSOLE_BYTES = 3, 1_000, 8_000_000


class ModelChoice(BaseModel, extra="forbid"):
    model: str | None = Field(None, description=", ".join(MODEL_NAMES))
    k1: float | None = None
    b: float | None = None


class SearchParameters(ModelChoice):
    q: str = Field("", description="The query, with syntax unless `plain` is set")
    plain: bool = False
    match: Literal["any", "all"] = "any"
    prefix: bool = False
    fuzzy: bool = False
    where: list[str] = Field([], description="Filters, each like `price<=200` or in JSON")
    weight: list[str] = Field([], description="Field weights, each like `title=5`")
    facet: list[str] = []
    min_score: float | None = None
    sort: str | None = None
    collapse: str | None = None
    limit: int = Field(10, ge=0, le=MOST_HITS)
    offset: int = Field(0, ge=0)
    exhaustive: bool = False


class DocumentParameters(SearchParameters):
    id: str


def reply(value: Any, status: int = 200) -> Response:
    return Response(orjson.dumps(value, option=orjson.OPT_NON_STR_KEYS), status, media_type="application/json")


def add_routes(app: FastAPI, store: SearchStore) -> None:
    def options(given: SearchParameters) -> SearchOptions:
        rest = {name: value for name, value in vars(given).items() if name not in ("q", "id")}
        return written_options(lambda: store.model, count=True, **rest)

    def known(id_: str) -> dict[str, Any]:
        if (document := store.get(id_)) is None:
            raise HTTPException(404, f"there is no document with the id {id_!r}")
        return document

    @app.get("/api/search")
    def search(given: Annotated[SearchParameters, Query()]) -> Response:
        """Hits, total, facets and a respelling, as `searchstore search --json` prints them."""
        return reply(store.search(given.q, **options(given)).as_json())

    @app.get("/api/search/sql")
    def search_sql(given: Annotated[SearchParameters, Query()]) -> Response:
        """The statement that gives a search's ranking."""
        return reply({"sql": store.search_sql(given.q, **options(given))})

    @app.get("/api/explain")
    def explain(given: Annotated[DocumentParameters, Query()]) -> Response:
        """Why a document scores as it does."""
        known(given.id)
        return reply(store.explain(given.q, given.id, **options(given)).as_json())

    @app.get("/api/similar")
    def similar(given: Annotated[DocumentParameters, Query()]) -> Response:
        """The documents most like one."""
        known(given.id)
        return reply(store.similar(given.id, **options(given)).as_json())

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
        database, model = store.database, store.model
        return reply(
            {
                "name": Path(database.name).name,
                "documents": len(store),
                "model": {"name": model.name, **model.parameters},
                "models": MODEL_NAMES,
                "facets": store.facet_keys(),
                "table_prefix": database.schema.prefix,
                "console": database.holds_only_the_store(),
            }
        )

    @app.get("/api/curves")
    def curves(given: Annotated[ModelChoice, Query()]) -> Response:
        """A model's gain by tf and by length, relative to one occurrence in a document of average length."""
        model = choose_model(store.model, given.model, given.k1, given.b)
        tf, length, unit = np.linspace(0.1, 10, 100), np.linspace(0.1, 4, 79), gain(model, 1, 1, 1)
        points = {"saturation": (tf, gain(model, tf, 1, 1)), "length": (length, gain(model, 1, length, 1))}
        return reply({name: np.column_stack([x, y / unit]).tolist() for name, (x, y) in points.items()})

    @app.post("/api/sql")
    def sql(sql: Annotated[str, Body(embed=True)]) -> Response:
        """Run one statement that can only read, for 3 seconds and 1,000 rows at most."""
        if not store.database.holds_only_the_store():
            raise HTTPException(404, "there is no console, because it could read more than the store")
        table = store.sql(sql, seconds=CONSOLE_SECONDS, max_rows=CONSOLE_ROWS, max_bytes=CONSOLE_BYTES)
        return reply({"columns": table.columns, "rows": table.plain(), "truncated": table.truncated})
