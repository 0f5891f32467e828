"""A mapped class as a source of documents: how its rows are read, and which of them a change elsewhere concerns."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple, cast

import sqlalchemy as sa
from sqlalchemy import orm
from sqlalchemy.sql import operators, visitors

from searchstore.changes.triggers import Watch
from searchstore.database import Transaction
from searchstore.database.dialect import OWN_STATEMENT
from searchstore.database.engine import EngineTransaction
from searchstore.errors import SettingsError
from searchstore.integrations.rows import Builder, Key, Loaded, NotFollowedError, pages, refuse_bad_arguments

type Path = tuple[orm.RelationshipProperty[Any], ...]

_UNSTORABLE = (sa.LargeBinary, sa.BINARY, sa.VARBINARY, sa.Interval, sa.PickleType)


class Hop(NamedTuple):
    """One join on the way from the tracked rows to a related table."""

    source: sa.FromClause
    near: Sequence[Any]
    far: Sequence[Any]


class Route(NamedTuple):
    """The noted columns of a watched table, and the joins that lead there from the tracked rows."""

    columns: Sequence[Any]
    hops: list[Hop]


class MappedRows:
    """The rows of a mapped class, for a tracker. A mapping that triggers could not follow is refused."""

    database_errors: type[Exception] = sa.exc.DBAPIError

    def __init__(
        self,
        model: type,
        columns: Sequence[str] | None,
        build: Builder | None,
        depends_on: Sequence[Any],
        engine: sa.Engine,
    ) -> None:
        mapper: orm.Mapper[Any] = sa.inspect(model)
        self.mapper = mapper
        refuse_bad_arguments(columns, build, depends_on)
        self._build = build
        self._key = [mapper.get_property_by_column(column).class_attribute for column in mapper.primary_key]
        self._names = [] if build else _checked_names(mapper, columns)
        paths = {path[: n + 1] for each in depends_on for path in _paths(mapper, each) for n in range(len(path))}
        self._select = sa.select(*self._key, *(getattr(model, name) for name in self._names))
        if build:
            self._select = self._select.add_columns(model).options(*_loading(mapper, paths, ()))

        self._routes = [Route(_key_in(mapper, table), []) for table in _tables(mapper)]
        for path in sorted(paths, key=lambda each: [*map(str, each)]):
            hops = [hop for relation in path for hop in _hops(relation)]
            own = len(_hops(path[-1]))
            self._routes += [Route(hop.far, hops[: n + 1]) for n, hop in enumerate(hops) if n >= len(hops) - own]
        for column in (column for route in self._routes for column in route.columns if not _is_storable(column)):
            raise SettingsError(f"track() cannot follow {column}, which is a binary key")
        self._translated = engine.get_execution_options().get("schema_translate_map") or {}
        self.watches: Sequence[Watch] = [*map(self._watch, self._routes)]

    def leads_elsewhere(self, connection: sa.Connection) -> bool:
        """Whether the connection's `schema_translate_map` leads to other tables than those with the triggers."""
        translated = connection.get_execution_options().get("schema_translate_map") or {}
        schemas = {route.columns[0].table.schema for route in self._routes}
        return any(translated.get(each, each) != self._translated.get(each, each) for each in schemas)

    def decoded(self, transaction: Transaction, watch: int, cells: Sequence[str]) -> list[Key]:
        types = {f"cell{n}": column.type for n, column in enumerate(self._routes[watch].columns)}
        array = sa.literal(f"[{','.join(cells)}]", sa.Text)
        return self._execute(transaction, transaction.schema.dialect.records(array, **types))

    def concerned(self, transaction: Transaction, watch: int, values: set[Key]) -> set[Key]:
        hops = self._routes[watch].hops
        if not hops:
            return values
        keys: set[Key] = set()
        for some in pages(values):
            test = _among(hops[-1].near, some)
            for later, hop in pairwise(reversed(hops)):
                test = _among(hop.near, sa.select(*hop.far).select_from(later.source).where(test).correlate(None))
            found = sa.select(*self.mapper.primary_key).select_from(hops[0].source).where(test)
            keys.update(self._execute(transaction, found))
        return keys

    def load(self, transaction: Transaction, keys: list[Key]) -> Loaded:
        session = orm.Session(_connection(transaction), autoflush=False, join_transaction_mode="rollback_only")
        rows = session.execute(self._select.where(_among(self._key, keys)), execution_options=OWN_STATEMENT).all()
        if self._build:
            sa.event.listen(session, "do_orm_execute", self._refuse_query)
        width = len(self._key)
        return {tuple(row[:width]): partial(self._document, session, row[width:]) for row in rows}

    def hidden(self, transaction: Transaction, keys: list[Key]) -> set[Key]:
        """A statement that goes past the Session is not narrowed by `with_loader_criteria`."""
        return {*self._execute(transaction, sa.select(*self._key).where(_among(self._key, keys)))}

    def _execute(self, transaction: Transaction, select: Any) -> list[Key]:
        return [*map(tuple, _connection(transaction).execute(select, execution_options=OWN_STATEMENT))]

    def _watch(self, route: Route) -> Watch:
        table = route.columns[0].table
        shown = None
        if not self._build:
            expressions = [
                self.mapper.polymorphic_on,
                *(each for name in self._names for each in self.mapper.column_attrs[name].columns),
            ]
            read = [
                each for expression in expressions if expression is not None for each in visitors.iterate(expression)
            ]
            own = {each for each in read if isinstance(each, sa.Column) and each.table is table}
            # SQLite's UPDATE OF does not see a generated column change.
            shown = None if any(each.computed is not None for each in own) else tuple(sorted(each.name for each in own))
        namespace = self._translated.get(table.schema, table.schema)
        return Watch(namespace, table.name, tuple(column.name for column in route.columns), shown)

    def _refuse_query(self, query: orm.ORMExecuteState) -> None:
        """All that is followed has been loaded, but for the columns that a subclass adds to a watched table."""
        watched = {route.columns[0].table for route in self._routes}
        if not (query.is_column_load and query.bind_mapper and query.bind_mapper.local_table in watched):
            raise NotFollowedError("rows by a query of its own, or a subclass that must be tracked by itself")

    def _document(self, session: orm.Session, cells: Sequence[Any]) -> Mapping[str, Any] | None:
        """The row's objects can load more only for as long as something holds their `session`."""
        try:
            return self._build(cells[0]) if self._build else dict(zip(self._names, cells, strict=True))
        except sa.exc.InvalidRequestError as error:
            raise NotFollowedError(str(error).partition(" is not available")[0]) from error


def _connection(transaction: Transaction) -> sa.Connection:
    return cast(EngineTransaction, transaction).connection


def _among(columns: Sequence[Any], values: Any) -> Any:
    if columns[1:]:
        return sa.tuple_(*columns).in_(values)
    return columns[0].in_([value for (value,) in values] if isinstance(values, list) else values)


def _is_storable(column: Any) -> bool:
    return not isinstance(column.type, _UNSTORABLE) and not isinstance(getattr(column.type, "impl", None), _UNSTORABLE)


def _reads_other_rows(attribute: orm.ColumnProperty[Any]) -> bool:
    return any(isinstance(each, sa.ScalarSelect | sa.TextClause) for each in visitors.iterate(attribute.columns[0]))


def _checked_names(mapper: orm.Mapper[Any], given: Sequence[Any] | None) -> list[str]:
    known = mapper.column_attrs
    model = mapper.class_.__name__
    named = [each.key if isinstance(each, orm.QueryableAttribute) else each for each in given or ()]
    names = list(named or (each.key for each in known if _is_storable(each.expression)))
    for name in names:
        if name not in known:
            raise SettingsError(f"{model} has no column {name!r}; it has {', '.join(known.keys())}")
        if not _is_storable(known[name].expression):
            raise SettingsError(f"{model}.{name} holds values that JSON cannot; leave it out, or use document=")
        if _reads_other_rows(known[name]):
            raise SettingsError(f"{model}.{name} reads other rows; leave it out, or use document= and depends_on=")
    return names


def _tables(mapper: orm.Mapper[Any]) -> list[sa.Table]:
    levels = [each.local_table for each in mapper.iterate_to_root()]
    if not all(isinstance(each, sa.Table) for each in levels) or mapper.concrete:
        raise SettingsError(f"{mapper.class_.__name__} is not mapped to plain tables, so track() cannot follow it")
    return list(dict.fromkeys(each for each in levels if isinstance(each, sa.Table)))


def _key_in(mapper: orm.Mapper[Any], table: sa.Table) -> list[Any]:
    """The columns of one of the model's tables that hold its key."""

    def holder(key: Any) -> Any:
        for column in table.columns:
            if column is key or any(column is each for each in mapper.get_property_by_column(key).columns):
                return column
        raise SettingsError(f"{table.name} does not hold the key of {mapper.class_.__name__} under the same attribute")

    return [*map(holder, mapper.primary_key)]


def _paths(mapper: orm.Mapper[Any], given: Any) -> list[Path]:
    """An entry of `depends_on` is a related class, or a relationship, a dotted name or a tuple of relationships."""
    if isinstance(given, type):
        paths: list[Path] = [(each,) for each in mapper.relationships if issubclass(each.mapper.class_, given)]
        if not paths:
            raise SettingsError(f"{mapper.class_.__name__} has no relationship to {given.__name__}; give the path")
        return paths
    path: Path = ()
    for step in given.split(".") if isinstance(given, str) else given if isinstance(given, tuple) else [given]:
        owner = path[-1].mapper if path else mapper
        relation = owner.relationships.get(getattr(step, "key", step))
        if relation is None or getattr(step, "property", relation) is not relation:
            raise SettingsError(f"{step} is not a relationship of {owner.class_.__name__}")
        path += (relation,)
    return [path]


def _hops(relation: Any) -> list[Hop]:
    if relation.secondary is None:
        joins = [(relation.parent.persist_selectable, relation.local_remote_pairs, relation.primaryjoin)]
    else:
        backward = [(link, target) for target, link in relation.secondary_synchronize_pairs]
        joins = [
            (relation.parent.persist_selectable, relation.synchronize_pairs, relation.primaryjoin),
            (relation.secondary, backward, relation.secondaryjoin),
        ]
    is_plain = not _tables(relation.mapper)[1:] and not relation.entity.is_aliased_class
    for _, pairs, condition in joins:
        compared = [each for each in visitors.iterate(condition) if isinstance(each, sa.BinaryExpression)]
        equal = [each for each in compared if each.operator is operators.eq]
        joined = sum(isinstance(each.left, sa.Column) and isinstance(each.right, sa.Column) for each in equal)
        is_plain &= 0 < len(pairs) == joined and all(isinstance(far.table, sa.Table) for _, far in pairs)
    if not is_plain:
        raise SettingsError(f"track() cannot follow {relation}, which is not a join of equal columns to one table")
    return [Hop(source, *zip(*pairs, strict=True)) for source, pairs, _ in joins]


def _loading(mapper: orm.Mapper[Any], paths: set[Path], here: Path) -> list[Any]:
    """Loader options under which whatever no trigger watches is an error to read."""
    options: list[Any] = [
        orm.defer(each.class_attribute, raiseload=True)
        if _reads_other_rows(each)
        else orm.undefer(each.class_attribute)
        for each in mapper.column_attrs
    ]
    for relation in mapper.relationships:
        attribute = relation.class_attribute
        path = (*here, relation)
        if path in paths:
            options.append(orm.selectinload(attribute).options(*_loading(relation.mapper, paths, path)))
        else:
            options.append(orm.raiseload(attribute))
    return options
