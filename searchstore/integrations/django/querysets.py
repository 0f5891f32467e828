"""A search as a queryset, so that Django filters, counts and pages it in the database."""

from typing import Any, Unpack

from django.db.models import F, FloatField, Func
from django.db.models.expressions import RawSQL

from searchstore.errors import QueryError
from searchstore.integrations.django.tracking import store_for
from searchstore.search.options import SearchOptions


def search(queryset: Any, query: str = "", **options: Unpack[SearchOptions]) -> Any:
    """The rows that match, the best first, each with its `search_score`. A model or a manager stands for all rows."""
    queryset = getattr(queryset, "_default_manager", queryset).all()
    if unfit := sorted({"sort", "facets"} & options.keys()):
        raise QueryError(f"a queryset has no {unfit[0]}; use order_by(), or store_for(Model).search()")
    store, pk = store_for(queryset.model, queryset.db), queryset.model._meta.pk
    schema = store.database.schema
    found = schema.as_text(store.selectable(query, **options).element).removesuffix(";").replace("%", "%%")
    while pk.is_relation:
        pk = pk.target_field
    key = "key"
    if schema.namespace is None and pk.get_internal_type() == "UUIDField":
        key = "replace(key, '-', '')"  # Django keeps a UUID in SQLite without its hyphens.
    keys = _Keys(f"SELECT CAST({key} AS {{}}) FROM ({found}) AS found", pk)
    scored = queryset.filter(pk__in=keys).annotate(
        search_score=_Score(f"SELECT {key} AS key, score FROM ({found}) AS found")
    )
    return scored.order_by("-search_score", "pk")


class _Keys(RawSQL):  # type: ignore[misc]
    """The ids as the type of the primary key, so that its index finds them."""

    def __init__(self, sql: str, pk: Any) -> None:
        super().__init__(sql, (), pk)

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, tuple[Any, ...]]:
        return f"({self.sql.replace('{}', self.output_field.cast_db_type(connection), 1)})", ()


class _Score(Func):  # type: ignore[misc]
    """Each database is asked in the way that makes it run the search once, and not once for each row."""

    def __init__(self, found: str) -> None:
        super().__init__(F("pk"), output_field=FloatField())
        self.found = found

    def as_sqlite(self, compiler: Any, connection: Any) -> tuple[str, Any]:
        pk, values = compiler.compile(self.source_expressions[0])
        scores = f"WITH scores AS MATERIALIZED ({self.found})"
        return f"({scores} SELECT score FROM scores WHERE key = CAST({pk} AS TEXT))", values

    def as_postgresql(self, compiler: Any, connection: Any) -> tuple[str, Any]:
        pk, values = compiler.compile(self.source_expressions[0])
        return f"((SELECT jsonb_object_agg(key, score) FROM ({self.found}) AS scores) ->> {pk}::text)::float", values
