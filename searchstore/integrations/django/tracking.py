"""Keeps a Django model indexed, by the signals that its rows and their related rows send."""

import hashlib
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from django.core.exceptions import FieldDoesNotExist
from django.db import connections, models, router, transaction
from django.db.models import signals

from searchstore.errors import SettingsError
from searchstore.integrations.django.database import DjangoDatabase
from searchstore.integrations.reads import reads_of
from searchstore.integrations.rows import PAGE_ROWS, Key, Mirror, not_followed, pages, refuse_bad_arguments
from searchstore.repository import SearchStore

TRACKERS: dict[Any, Tracker] = {}

_PLAIN_TABLE = re.compile(r"[a-z0-9_]{1,32}")
"""A name that fits in a table prefix as it is."""
_UNSTORABLE = (models.BinaryField, models.DurationField)


def track(
    model: Any,
    columns: Sequence[str] | None = None,
    *,
    document: Callable[[Any], Mapping[str, Any]] | None = None,
    depends_on: Sequence[Any] = (),
    **settings: Any,
) -> Tracker:
    """Index `columns` of every row, or what `document` makes of it and of the relations that it `depends_on`.

    Call it in an AppConfig's `ready`. `settings`, such as `fields`, are those of SearchStore.
    """
    refuse_bad_arguments(columns, document, depends_on)
    if getattr(model._meta.pk, "column", None) is None:
        raise SettingsError(f"track() cannot follow {model._meta.label}, whose key has several columns")
    tracker = Tracker(model, None if document else _checked_columns(model, columns), document, depends_on, settings)
    if earlier := TRACKERS.get(model):
        earlier.stop()
    TRACKERS[model] = tracker
    return tracker


def store_for(model: Any, using: str | None = None) -> SearchStore:
    """The store of a tracked model, for facets, snippets and suggestions."""
    tracker = TRACKERS.get(model) or TRACKERS.get(model._meta.concrete_model)
    if tracker is None:
        raise SettingsError(f"{model._meta.label} is not tracked; call track({model.__name__}) in an AppConfig's ready")
    return tracker.store(using or router.db_for_write(model))


class Tracker:
    def __init__(
        self, model: Any, columns: list[str] | None, build: Any, depends_on: Sequence[Any], settings: Mapping[str, Any]
    ) -> None:
        self._model, self._columns, self._build, self._settings = model, columns, build, settings
        self._stores: dict[tuple[str, str], SearchStore] = {}
        self._mirror = Mirror(f"table:{model._meta.db_table}")
        self._lookups = {"pk": model}
        """Each way from the tracked model to a model whose rows its documents show."""
        self._receivers: list[tuple[Any, Any, Any]] = [(signals.post_migrate, self._after_migrate, None)]
        for lookup in (lookup for each in depends_on for lookup in _lookups_for(model, each)):
            self._follow(lookup.split("__"))
        if build:
            self._refuse_unfollowed()
        for sender in {each for related in self._lookups.values() for each in _sharing_rows(related)}:
            self._receivers += [(each, self._before, sender) for each in (signals.pre_save, signals.pre_delete)]
            self._receivers += [(each, self._after, sender) for each in (signals.post_save, signals.post_delete)]
        for signal, receiver, sender in self._receivers:
            signal.connect(receiver, sender, weak=False)

    def stop(self) -> None:
        for signal, receiver, sender in self._receivers:
            signal.disconnect(receiver, sender)
        if TRACKERS.get(self._model) is self:
            del TRACKERS[self._model]

    def store(self, alias: str) -> SearchStore:
        """It is created at first use. Until that is committed, it is looked for anew each time."""
        place = alias, str(connections[alias].settings_dict["NAME"])  # The test runner changes the name.
        if (store := self._stores.get(place)) is not None:
            return store
        table = self._model._meta.db_table
        name = table if _PLAIN_TABLE.fullmatch(table) else hashlib.blake2b(table.encode(), digest_size=8).hexdigest()
        opened = SearchStore(DjangoDatabase(alias, f"search_{name}_"), **self._settings)
        transaction.on_commit(lambda: self._stores.setdefault(place, opened), alias)
        return opened

    def backfill(self, using: str | None = None) -> int:
        """Make the index agree with the table. Returns how many documents that changed."""
        return self._refresh(using or router.db_for_write(self._model), None)

    def _follow(self, steps: list[str]) -> None:
        owner = self._model
        for n, step in enumerate(steps):
            try:
                field = owner._meta.get_field(step)
            except FieldDoesNotExist:
                field = None
            if field is None or field.related_model is None:
                raise SettingsError(f"{step!r} is not a relation of {owner._meta.label}")
            if field.many_to_many:
                through = getattr(field, "through", None) or field.remote_field.through
                self._receivers.append((signals.m2m_changed, self._around_links, through))
                for link in (each for each in owner._meta.related_objects if each.related_model is through):
                    self._lookups["__".join([*steps[:n], link.name])] = through
            owner = self._lookups["__".join(steps[: n + 1])] = field.related_model

    def _refuse_unfollowed(self) -> None:
        for (owner, path), name in reads_of(self._build, self._model, _related):
            if (field := _relations(owner).get(name)) is None:
                continue
            if field.related_model is None:
                raise SettingsError(f"track() cannot follow {owner.__name__}.{name}, which leads to any model")
            steps, model = [], self._model
            for each in (*path, name):
                steps.append(_relations(model)[each].name)
                model = _related(model, each)
            if (lookup := "__".join(steps)) not in self._lookups:
                raise not_followed(f"{owner.__name__}.{name}", repr(lookup))

    def _refresh(self, alias: str, keys: set[Key] | None) -> int:
        return self._mirror.refresh(self.store(alias), lambda _: keys, partial(self._documents, alias))

    def _documents(self, alias: str, keys: set[Key] | None) -> Iterator[tuple[Key, Mapping[str, Any]]]:
        rows = self._model._base_manager.using(alias).order_by("pk")
        for some in [rows] if keys is None else (rows.filter(pk__in=[pk for (pk,) in page]) for page in pages(keys)):
            if self._columns is None:
                yield from (((row.pk,), self._build(row)) for row in some.iterator(PAGE_ROWS))
            else:
                for pk, *cells in some.values_list("pk", *self._columns).iterator(PAGE_ROWS):
                    yield (pk,), dict(zip(self._columns, cells, strict=True))

    def _showing(self, instance: Any, alias: str) -> set[Key]:
        """The keys of the tracked rows whose documents show this row."""
        rows = self._model._base_manager.using(alias)
        lookups = [lookup for lookup, related in self._lookups.items() if type(instance) in _sharing_rows(related)]
        found = (rows.filter(**{lookup: instance.pk}).values_list("pk") for lookup in lookups)
        return set() if instance.pk is None else {key for keys in found for key in keys}

    # Receivers

    def _before(self, instance: Any, using: str, **_: Any) -> None:
        vars(instance).setdefault("_searchstore_shown", {})[self._mirror.origin] = self._showing(instance, using)

    def _after(self, instance: Any, using: str, **_: Any) -> None:
        before = vars(instance).get("_searchstore_shown", {}).pop(self._mirror.origin, set())
        if keys := before | self._showing(instance, using):
            self._refresh(using, keys)

    def _around_links(self, action: str, **change: Any) -> None:
        (self._before if action.startswith("pre") else self._after)(**change)

    def _after_migrate(self, app_config: Any, using: str, **given: Any) -> None:
        """`flush`, which ends a TransactionTestCase, also sends this signal. It has no plan."""
        meta = self._model._meta
        if app_config.label == meta.app_label and meta.db_table in connections[using].introspection.table_names():
            self._stores.clear()
            self.store(using) if "plan" in given else self.backfill(using)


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


def _relations(model: Any) -> dict[str, Any]:
    """By the attribute that reads each. That of the reverse relation `review` is `review_set`."""
    fields = (each for each in model._meta.get_fields() if each.is_relation)
    return {
        each.get_accessor_name() if isinstance(each, models.ForeignObjectRel) else each.name: each for each in fields
    }


def _related(model: Any, name: str) -> Any:
    return getattr(_relations(model).get(name), "related_model", None)


def _sharing_rows(model: Any) -> set[Any]:
    """The model with its parents, children and proxies, since a signal names only the class that was saved."""
    found, waiting = set(), [model._meta.concrete_model, *model._meta.get_parent_list()]
    while waiting:
        found.add(each := waiting.pop())
        waiting += each.__subclasses__()
    return found
