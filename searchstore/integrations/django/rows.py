"""A Django model as a source of documents: how its rows are read, and which of them a change elsewhere concerns."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from django.core.exceptions import FieldDoesNotExist, ValidationError
from django.db import Error, connections, models

from searchstore.changes.triggers import Watch
from searchstore.database import Transaction
from searchstore.errors import SettingsError
from searchstore.integrations.rows import Builder, Key, Loaded, NotFollowedError, pages

_UNSTORABLE = (models.BinaryField, models.DurationField)
_TABLES_READ = re.compile(r'\b(?:FROM|JOIN) "([^"]+)"')


class Route(NamedTuple):
    """A watched table's noted field, and the lookup by which its values find the tracked rows."""

    noted: Any
    lookup: str
    typed_as: Any
    """The field whose type the noted values have."""


class Description:
    """What a model's documents are made of. A relation that triggers could not follow is refused."""

    def __init__(self, model: Any, columns: Sequence[str] | None, build: Builder | None, depends_on: Sequence[Any]):
        self.model = model
        self.build = build
        self.columns = [] if build else _checked_columns(model, columns)
        own = [Route(each._meta.pk, "pk", model._meta.pk) for each in _with_parents(model)]
        related: list[Route] = []
        self.prefetched: list[str] = []
        for lookup in (lookup for each in depends_on for lookup in _lookups_for(model, each)):
            owner = model
            steps = list[str]()
            attributes = list[str]()
            for step in lookup.split("__"):
                field = _relation(owner, step)
                related += _routes(field, "".join(f"{each}__" for each in steps))
                steps.append(step)
                attributes.append(field.get_accessor_name() if isinstance(field, models.ForeignObjectRel) else step)
                owner = field.related_model
            self.prefetched.append("__".join(attributes))
        self.routes = [*own, *dict.fromkeys(related)]
        self.related_tables = {route.noted.model._meta.db_table for route in related}
        self.watches = [*map(self._watch, self.routes)]

    def _watch(self, route: Route) -> Watch:
        meta = route.noted.model._meta
        fields = [each for each in meta.local_concrete_fields if {each.name, each.attname} & {*self.columns}]
        is_known = not (self.build or any(each.generated for each in fields))
        shown = tuple(each.column for each in fields) if is_known else None
        *namespace, table = meta.db_table.strip('"').split('"."')
        return Watch(next(iter(namespace), None), table, (route.noted.column,), shown)


class ModelRows:
    """The rows of a model in one of Django's databases, for a tracker. No manager narrows them."""

    database_errors: type[Exception] = Error

    def __init__(self, description: Description, alias: str) -> None:
        self._description = description
        self._alias = alias
        self.watches: Sequence[Watch] = description.watches

    def decoded(self, transaction: Transaction, watch: int, cells: Sequence[str]) -> list[Key]:
        field = self._description.routes[watch].typed_as
        return [(_as_python(field, value),) for (value,) in json.loads(f"[{','.join(cells)}]")]

    def concerned(self, transaction: Transaction, watch: int, values: set[Key]) -> set[Key]:
        lookup = self._description.routes[watch].lookup
        if lookup == "pk":
            return values
        return {key for some in pages(values) for key in self._among(lookup, some).values_list("pk")}

    def load(self, transaction: Transaction, keys: list[Key]) -> Loaded:
        rows = self._among("pk", keys)
        columns = self._description.columns
        if self._description.build:
            rows = rows.prefetch_related(*self._description.prefetched)
            return {(row.pk,): partial(self._built, row) for row in rows}
        return {
            (pk,): partial(dict, zip(columns, cells, strict=True)) for pk, *cells in rows.values_list("pk", *columns)
        }

    def hidden(self, transaction: Transaction, keys: list[Key]) -> set[Key]:
        return set()

    def _among(self, lookup: str, values: list[Key]) -> Any:
        rows = models.QuerySet(self._description.model, using=self._alias)
        return rows.filter(**{f"{lookup}__in": [value for (value,) in values]}).order_by()

    def _built(self, row: Any) -> Mapping[str, Any] | None:
        assert self._description.build
        with connections[self._alias].execute_wrapper(self._refuse_unwatched):
            return self._description.build(row)

    def _refuse_unwatched(self, execute: Any, sql: str, *others: Any) -> Any:
        for table in {*_TABLES_READ.findall(sql)} - self._description.related_tables:
            raise NotFollowedError(f"the table {table}")
        return execute(sql, *others)


def _as_python(field: Any, value: object) -> object:
    """A generic relation's table also holds the keys of other models, which may be of another type."""
    try:
        return field.to_python(value)
    except ValidationError:
        return None


def _routes(field: Any, before: str) -> Iterator[Route]:
    """The tables on the way along one relation. `before` is the lookup that leads to its start."""
    target = field.related_model
    through = f"{before}{field.name}__"
    if hasattr(field, "object_id_field_name"):  # A generic relation.
        yield Route(target._meta.get_field(field.object_id_field_name), f"{before}pk", field.model._meta.pk)
    elif field.concrete and not field.many_to_many:
        yield Route(field.target_field, before + field.name, field.target_field)
    else:
        link = next(each for each in field.path_infos if not each.direct).join_field.field
        yield Route(link, before + link.target_field.name, link.target_field)
    tables = _with_parents(target)
    for each in tables if field.many_to_many or tables[1:] else ():
        yield Route(each._meta.pk, f"{through}pk", target._meta.pk)


def _with_parents(model: Any) -> list[Any]:
    """The models whose tables hold a row of this one."""
    concrete = model._meta.concrete_model
    return [concrete, *concrete._meta.all_parents]


def _relation(model: Any, name: str) -> Any:
    try:
        field = model._meta.get_field(name)
    except FieldDoesNotExist:
        field = None
    if field is None or field.related_model is None:
        raise SettingsError(f"{name!r} is not a relation of {model._meta.label}")
    return field


def _checked_columns(model: Any, given: Sequence[str] | None) -> list[str]:
    known = {name: field for field in model._meta.concrete_fields for name in (field.name, field.attname)}
    for name in given or ():
        if name not in known or isinstance(known[name], _UNSTORABLE):
            raise SettingsError(f"{model._meta.label} has no column {name!r} that JSON can hold; use document=")
    return list(given or (each.attname for each in model._meta.concrete_fields if not isinstance(each, _UNSTORABLE)))


def _lookups_for(model: Any, given: Any) -> list[str]:
    """An entry of `depends_on` is a lookup such as `brand__country`, or a model that is directly related."""
    if isinstance(given, str):
        return [given]
    if lookups := [field.name for field in model._meta.get_fields() if field.related_model is given]:
        return lookups
    raise SettingsError(f"{model._meta.label} has no relation to {given!r}; give the lookup, such as 'brand__country'")
