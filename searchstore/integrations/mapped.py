"""A mapped class as a source of documents: how its rows are read, and which of them a change elsewhere concerns."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy import orm
from sqlalchemy.sql import operators, visitors

from searchstore.database.dialect import OWN_STATEMENT
from searchstore.errors import SettingsError
from searchstore.integrations.reads import reads_of
from searchstore.integrations.rows import PAGE_ROWS, Key, not_followed, pages, refuse_bad_arguments
from searchstore.integrations.triggers import Watch

type Builder = Callable[[Any], Mapping[str, Any]]
type Path = tuple[orm.RelationshipProperty[Any], ...]

_UNSTORABLE = (sa.LargeBinary, sa.BINARY, sa.VARBINARY, sa.Interval, sa.PickleType)


class Hop(NamedTuple):
    """One join on the way from the tracked rows to a related table."""

    source: sa.FromClause
    near: Sequence[Any]
    far: Sequence[Any]


class MappedRows:
    """What it could not follow, it refuses when it is made."""

    def __init__(self, model: type, columns: Sequence[str] | None, build: Builder | None, depends_on: Sequence[Any]):
        mapper: orm.Mapper[Any] = sa.inspect(model)
        self.mapper = mapper
        refuse_bad_arguments(columns, build, depends_on)
        self._build = build
        self._key = [mapper.get_property_by_column(column).class_attribute for column in mapper.primary_key]
        self._names = [] if build else _checked_names(mapper, columns)
        paths = {path[: n + 1] for each in depends_on for path in _paths(mapper, each) for n in range(len(path))}
        self._select = sa.select(*self._key, *(getattr(model, name) for name in self._names))
        if build:
            _refuse_unfollowed(model, build, {tuple(relation.key for relation in path) for path in paths})
            self._select = self._select.add_columns(model).options(*_loading(mapper, paths, ()))
        self.routes: list[tuple[Watch, list[Hop]]] = [
            (Watch(table, _key_in(mapper, table)), []) for table in _tables(mapper)
        ]
        """Each watch, with the joins that lead from the tracked rows to its table."""
        for path in paths:
            hops = [hop for relation in path for hop in _hops(relation)]
            self.routes += [(Watch(hop.far[0].table, hop.far), hops[: n + 1]) for n, hop in enumerate(hops)]
        for column in (column for watch, _ in self.routes for column in watch.columns if not _is_storable(column)):
            raise SettingsError(f"track() cannot follow {column}, which is a binary key")

    def concerned(self, connection: sa.Connection, watch: Watch, values: set[Key]) -> set[Key]:
        """The keys of the tracked rows whose documents may change with the watched rows that hold these values."""
        keys: set[Key] = set()
        for hops in (hops for each, hops in self.routes if _same(each, watch)):
            for some in pages(values) if hops else ():
                test = _among(hops[-1].near, some)
                for later, hop in pairwise(reversed(hops)):
                    test = _among(hop.near, sa.select(*hop.far).select_from(later.source).where(test).correlate(None))
                found = sa.select(*self.mapper.primary_key).select_from(hops[0].source).where(test)
                keys.update(map(tuple, connection.execute(found, execution_options=OWN_STATEMENT)))
            keys |= set() if hops else values
        return keys

    def documents(self, connection: sa.Connection, keys: set[Key] | None) -> Iterator[tuple[Key, Mapping[str, Any]]]:
        """Those of the rows with these keys, or of all rows."""
        for some in pages(keys or ()):
            yield from self._read(connection, self._select.where(_among(self._key, some)))
        following = first = self._select.order_by(*self._key).limit(PAGE_ROWS)
        while keys is None and (page := self._read(connection, following)):
            yield from page
            following = first.where(sa.tuple_(*self._key) > page[-1][0])

    def _read(self, connection: sa.Connection, select: Any) -> list[tuple[Key, Mapping[str, Any]]]:
        width = len(self._key)
        with orm.Session(connection, autoflush=False, join_transaction_mode="rollback_only") as session:
            rows = session.execute(select, execution_options=OWN_STATEMENT).all()
            if self._build:
                sa.event.listen(session, "do_orm_execute", self._refuse_query)
            return [(tuple(row[:width]), self._document(row[width:])) for row in rows]

    def _refuse_query(self, query: orm.ORMExecuteState) -> None:
        """All that is followed has been loaded, but for the columns that a subclass adds to a watched table."""
        watched = {watch.table for watch, _ in self.routes}
        if not (query.is_column_load and query.bind_mapper and query.bind_mapper.local_table in watched):
            raise SettingsError(
                "the document function loads rows that are not followed; read only the row and what it depends_on, "
                "and track a subclass that has a table or relationships of its own by itself"
            )

    def _document(self, cells: Sequence[Any]) -> Mapping[str, Any]:
        """What `reads_of` could not see in the function is caught here."""
        try:
            return self._build(cells[0]) if self._build else dict(zip(self._names, cells, strict=True))
        except sa.exc.InvalidRequestError as error:
            unwatched, is_unloaded, _ = str(error).partition(" is not available")
            if not is_unloaded:
                raise
            raise not_followed(unwatched, "the relationship that leads there") from error


def _among(columns: Sequence[Any], values: Any) -> Any:
    if columns[1:]:
        return sa.tuple_(*columns).in_(values)
    return columns[0].in_([value for (value,) in values] if isinstance(values, list) else values)


def _same(one: Watch, other: Watch) -> bool:
    return one.table is other.table and [each.name for each in one.columns] == [each.name for each in other.columns]


def _is_storable(column: Any) -> bool:
    return not isinstance(column.type, _UNSTORABLE) and not isinstance(getattr(column.type, "impl", None), _UNSTORABLE)


def _reads_other_rows(attribute: orm.ColumnProperty[Any]) -> bool:
    return any(isinstance(each, sa.ScalarSelect | sa.TextClause) for each in visitors.iterate(attribute.columns[0]))


def _checked_names(mapper: orm.Mapper[Any], given: Sequence[Any] | None) -> list[str]:
    known, model = mapper.column_attrs, mapper.class_.__name__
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


def _refuse_unfollowed(model: type, build: Builder, followed: set[tuple[str, ...]]) -> None:
    for (owner, path), name in reads_of(build, model, _related):
        mapper: orm.Mapper[Any] = sa.inspect(owner)
        if name in mapper.column_attrs and _reads_other_rows(mapper.column_attrs[name]):
            raise not_followed(f"{owner.__name__}.{name}", "a relationship to those rows, and read that instead")
        name = getattr(mapper.all_orm_descriptors.get(name), "target_collection", name)  # An association proxy has one.
        if name in mapper.relationships and (*path, name) not in followed:
            raise not_followed(f"{owner.__name__}.{name}", repr(".".join([*path, name])))


def _related(model: type, name: str) -> type | None:
    relation = orm.class_mapper(model).relationships.get(name)
    return relation.mapper.class_ if relation else None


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
        attribute, path = relation.class_attribute, (*here, relation)
        if path in paths:
            options.append(orm.selectinload(attribute).options(*_loading(relation.mapper, paths, path)))
        else:
            options.append(orm.raiseload(attribute))
    return options
