"""A search as a queryset, so that Django filters, counts and pages it in the database."""

from functools import cached_property
from typing import Any, Unpack

from django.db.models import F, FloatField, Func
from django.db.models.expressions import RawSQL

from searchstore.errors import QueryError
from searchstore.integrations.django.tracking import store_for, tracker_of
from searchstore.search.options import SearchOptions, checked_options


def search(queryset: Any, query: str = "", **options: Unpack[SearchOptions]) -> Any:
    """The rows that match, the best first, each with its `search_score`. A model or a manager stands for all rows.

    Like any queryset it reads nothing until it is evaluated, so an async view can call it.
    """
    queryset = getattr(queryset, "_default_manager", queryset).all()
    if unfit := sorted({"sort", "facets"} & options.keys()):
        raise QueryError(f"a queryset has no {unfit[0]}; use order_by(), or store_for(queryset).search()")
    tracker_of(queryset.model)
    offset = checked_options(options)["offset"]
    options.pop("offset", None)
    limit = options.pop("limit", None)
    found = _Found(queryset, query, options)
    scored = queryset.filter(pk__in=_Keys(found)).annotate(search_score=_Score(found)).order_by("-search_score", "pk")
    if limit is None and not offset:
        return scored
    return scored.filter(pk__in=scored.values("pk")[offset : None if limit is None else offset + limit])


class _Found:
    """A search, which is planned when a queryset first needs its SQL."""

    def __init__(self, queryset: Any, query: str, options: SearchOptions) -> None:
        self._queryset = queryset
        self._query = query
        self._options = options
        self.pk = queryset.model._meta.pk
        while self.pk.is_relation:
            self.pk = self.pk.target_field

    @cached_property
    def sql(self) -> str:
        """A statement of (key, score)."""
        rows = self._queryset
        store = store_for(rows if self._options.get("collapse") else rows.model, rows.db)
        schema = store._database.schema
        found = schema.as_text(store.selectable(self._query, **self._options).element)
        # Django keeps a UUID in SQLite without its hyphens.
        is_bare = schema.backend == "sqlite" and self.pk.get_internal_type() == "UUIDField"
        key = "replace(key, '-', '')" if is_bare else "key"
        return f"SELECT {key} AS key, score FROM ({found.removesuffix(';').replace('%', '%%')}) AS found"


class _Keys(RawSQL):  # type: ignore[misc]
    """The ids as the type of the primary key, so that its index finds them."""

    def __init__(self, found: _Found) -> None:
        super().__init__("", (), found.pk)
        self.found = found

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, tuple[Any, ...]]:
        return f"(SELECT CAST(key AS {self.output_field.cast_db_type(connection)}) FROM ({self.found.sql}) AS keys)", ()


class _Score(Func):  # type: ignore[misc]
    """Each database is asked in the way that makes it run the search once, and not once for each row."""

    def __init__(self, found: _Found) -> None:
        super().__init__(F("pk"), output_field=FloatField())
        self.found = found

    def as_sqlite(self, compiler: Any, connection: Any) -> tuple[str, Any]:
        pk, values = compiler.compile(self.source_expressions[0])
        scores = f"WITH scores AS MATERIALIZED ({self.found.sql})"
        return f"({scores} SELECT score FROM scores WHERE key = CAST({pk} AS TEXT))", values

    def as_postgresql(self, compiler: Any, connection: Any) -> tuple[str, Any]:
        pk, values = compiler.compile(self.source_expressions[0])
        scores = f"SELECT jsonb_object_agg(key, score) FROM ({self.found.sql}) AS scores"
        return f"(({scores}) ->> {pk}::text)::float", values
