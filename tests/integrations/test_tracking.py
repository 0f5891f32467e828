"""Documents from related rows, and the mappings and statements that are hard to follow."""

import asyncio
import uuid

import pytest
import sqlalchemy as sa
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column, object_session
from support import ids
from support.catalogue import LINKS, Base, Brand, Country, Item, Tag, as_document
from support.engines import application_engine

from searchstore import SearchStore, SettingsError
from searchstore.integrations.mapped import MappedRows
from searchstore.integrations.orm import track

DEPENDENCIES = [(Item.brand, Brand.country), Tag]


class Odd(DeclarativeBase):
    pass


class Animal(Odd):
    __tablename__ = "animals"
    __mapper_args__ = {"polymorphic_on": "kind"}  # noqa: RUF012
    id: Mapped[uuid.UUID] = mapped_column(primary_key=True, default=uuid.uuid4)
    kind: Mapped[str]
    name: Mapped[str]
    photo: Mapped[bytes] = mapped_column(default=b"\xff")


class Cat(Animal):
    __mapper_args__ = {"polymorphic_identity": "cat"}  # noqa: RUF012


class Dog(Animal):
    __mapper_args__ = {"polymorphic_identity": "dog"}  # noqa: RUF012
    trick: Mapped[str | None]


class Bird(Animal):
    __tablename__ = "birds"
    __mapper_args__ = {"polymorphic_identity": "bird"}  # noqa: RUF012
    id: Mapped[uuid.UUID] = mapped_column(sa.ForeignKey("animals.id"), primary_key=True)
    song: Mapped[str]


class Shelf(Odd):
    __tablename__ = "Shelves 100%"
    __mapper_args__ = {"primary_key": ["aisle", "code"]}  # noqa: RUF012
    row: Mapped[int] = mapped_column(primary_key=True)
    aisle: Mapped[int]
    code: Mapped[str]


@pytest.fixture
def engine(target):
    with application_engine(target, Base, Odd) as made:
        yield made


@pytest.fixture
def store(engine):
    with SearchStore(engine, table_prefix="search_") as opened:
        yield opened


@pytest.fixture
def session(engine):
    with Session(engine) as opened:
        yield opened


def stock(session):
    oak = Brand(id=1, name="Oak", country=Country(id=1, name="Korea"))
    session.add_all([Item(id=1, name="lamp", brand=oak, tags=[Tag(id=1, name="red")]), Item(id=2, name="desk")])
    session.commit()


def assert_in_step(store, session):
    expected = [as_document(each) | {"id": str(each.id)} for each in session.scalars(sa.select(Item).order_by(Item.id))]
    assert sorted(store.export(), key=lambda each: each["id"]) == expected


def test_every_kind_of_change_is_followed_without_comparing_the_table(store, session, monkeypatch):
    track(store, Item, document=as_document, depends_on=DEPENDENCIES)
    stock(session)
    read, load = [], MappedRows.load
    monkeypatch.setattr(MappedRows, "load", lambda *given: read.append(given[2]) or load(*given))
    for statement in [
        sa.update(Brand).values(name="Elm"),
        sa.update(Country).ordered_values((Country.name, "Japan")),
        sa.lambda_stmt(lambda: sa.update(Tag).values(name="blue")),
        LINKS.insert().values(item_id=2, tag_id=1),
        sa.table("items", sa.column("id"), sa.column("name")).insert().values(id=3, name="rug"),
        sa.insert(Item).values(id=4, name="mat").returning(Item.name),
        sa.text("/* by hand */ update items set brand_id = 1 where id = 2"),
        sa.delete(Tag),
    ]:
        before = list(store)
        session.execute(statement).close()
        session.commit()
        assert list(store) != before
        assert_in_step(store, session)
    assert max(map(len, read)) == 2
    assert store.check().problems == []


def test_changes_by_another_program_are_indexed_at_the_next_commit(store, engine, session):
    tracker = track(store, Item, ["name"])
    stock(session)
    other = sa.create_engine(engine.url)
    with other.begin() as connection:
        connection.execute(sa.update(Item).values(name="changed"))
    session.add(Country(id=2, name="Peru"))
    session.commit()
    assert len(store.search("changed")) == 2
    tracker.uninstall()
    with other.begin() as connection:
        connection.execute(sa.update(Item).values(name="again"))
        assert connection.execute(sa.text("SELECT count(*) FROM search_changes")).scalar() == 0
    other.dispose()


def test_statements_that_run_no_row_trigger_are_followed(store, engine, session):
    track(store, Item, ["name"])
    stock(session)
    if engine.name == "sqlite":
        session.execute(sa.text("CREATE UNIQUE INDEX names ON items (name)"))
        session.execute(sa.text("INSERT OR REPLACE INTO items (id, name) VALUES (3, 'lamp'), (4, 'desk')"))
    else:
        session.execute(sa.text("TRUNCATE items CASCADE"))
        session.add_all([Item(id=3, name="lamp"), Item(id=4, name="desk")])
    session.commit()
    assert sorted(each["id"] for each in store) == ["3", "4"]


def test_tables_may_be_created_and_dropped_after_track(store, engine, session):
    track(store, Item, document=as_document, depends_on=DEPENDENCIES)
    for _ in range(2):
        Base.metadata.drop_all(engine)
        store.delete_many([1, 2])
        Base.metadata.create_all(engine)
        stock(session)
        assert_in_step(store, session)
        session.close()


def test_subclasses_and_unusual_keys(store, session):
    trackers = [
        track(store, Cat),
        track(store, Dog),
        track(store, Bird, id_prefix="bird:"),
        track(store, Shelf, id_prefix="s"),
    ]
    cat, bird = Cat(name="pet"), Bird(name="pet", song="trill")
    session.add_all([cat, Dog(name="pet"), bird, Shelf(aisle=7, code="b")])
    session.commit()
    cat.name, bird.song = "old pet", "chirp"
    session.commit()
    assert [each.backfill() for each in trackers] == [0] * 4
    assert len(store.search("pet")) == 3
    assert ids(store.search("chirp")) == [f"bird:{bird.id}"]
    assert "s7:b" in store
    assert store[cat.id].keys() == {"id", "kind", "name"}
    session.delete(cat)
    session.execute(sa.update(Shelf).values(code="c"))
    session.commit()
    assert len(store) == 3
    assert "s7:c" in store


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "brand_name reads other rows"),
        ({"columns": ["photo"]}, "JSON cannot"),
        ({"columns": "name"}, "takes a list"),
        ({"columns": [Item.photo]}, "JSON cannot"),
        ({"document": as_document, "depends_on": Item.brand}, "put Item.brand in brackets"),
        ({"document": asyncio.sleep}, "cannot be async"),
        ({"depends_on": [Brand]}, "document function"),
        ({"document": as_document, "depends_on": [Country]}, "no relationship to Country"),
        ({"document": as_document, "depends_on": [Brand.country]}, "not a relationship of Item"),
    ],
)
def test_what_cannot_be_followed_is_refused(options, message):
    with (
        SearchStore(sa.create_engine("sqlite://"), table_prefix="s_") as store,
        pytest.raises(SettingsError, match=message),
    ):
        track(store, Item, **options)


@pytest.mark.parametrize(
    ("build", "depends_on", "read"),
    [
        (as_document, [Brand, Tag], "Brand.country"),
        (lambda item: {"brand": item.brand_name}, [Brand], "Item.brand_name"),
        (lambda item: {"tags": [*item.tag_names]}, [], "Item.tags"),
        (lambda item: {key: str(getattr(item, key)) for key in ("name", "brand")}, [], "Item.brand"),
        (lambda item: {"brand": object_session(item).scalar(sa.select(Brand.name))}, [], "a query of its own"),
    ],
)
def test_a_read_that_is_not_followed_fails_the_search_and_not_the_commit(store, session, build, depends_on, read):
    track(store, Item, document=build, depends_on=depends_on)
    stock(session)
    with pytest.raises(SettingsError, match=f"{read}.*depends_on does not name"):
        store.search("lamp")


@pytest.mark.parametrize("target", ["postgres"], indirect=True)
def test_tenants_by_schema_translate_map_never_mix(engine):
    stores = {}
    for name in ("acme", "bolt"):
        tenant = engine.execution_options(schema_translate_map={None: name})
        stores[name] = SearchStore(tenant, table_prefix="search_", schema=name)
        Base.metadata.create_all(tenant)
        track(stores[name], Brand)
        with tenant.begin() as connection:
            connection.execute(sa.insert(Brand).values(id=1, name=name))
    assert {name: store[1]["name"] for name, store in stores.items()} == {"acme": "acme", "bolt": "bolt"}
    track(shared := SearchStore(engine, table_prefix="search_"), Brand)
    with engine.begin() as connection, pytest.raises(SettingsError, match="schema_translate_map"):
        shared.using(connection.execution_options(schema_translate_map={None: "acme"})).search("acme")


@pytest.mark.parametrize("target", ["postgres"], indirect=True)
def test_a_two_phase_commit_takes_the_index_with_it(store, engine):
    track(store, Brand)
    with Session(engine, twophase=True) as session:
        session.add(Brand(id=1, name="Oak"))
        session.commit()
        session.add(Brand(id=2, name="Elm"))
        session.prepare()
        session.rollback()
    assert [each["name"] for each in store] == ["Oak"]


def test_a_commit_is_one_change_of_the_store(store, session):
    track(store, Item, document=as_document, depends_on=DEPENDENCIES)
    changes = sa.text("SELECT changes FROM search_store")
    before = session.scalar(changes)
    stock(session)
    assert len(store) == 2
    assert session.scalar(changes) == before + 1


def test_a_document_may_read_a_subclass_only_in_a_watched_table(store, session):
    track(store, Animal, document=lambda each: {"does": each.song if each.kind == "bird" else each.trick})
    session.add(Dog(name="Rex", trick="sit"))
    session.commit()
    assert [each["does"] for each in store] == ["sit"]
    session.add(Bird(name="Pip", song="trill"))
    session.commit()
    with pytest.raises(SettingsError, match="subclass"):
        len(store)


def test_a_document_must_be_a_dict(store, session):
    tracker = track(store, Item, document=lambda item: item.name)
    stock(session)
    assert "must return a dict or None, not str" in tracker.set_aside()["1"]


def test_tracking_a_model_again_replaces_its_tracker(store, session):
    earlier = track(store, Brand, ["country_id"])
    session.add(Brand(id=2, name="Elm"))
    session.commit()
    later = track(store, Brand, [Brand.name])
    stock(session)
    assert {each["name"] for each in store} == {"Oak", "Elm"}
    earlier.stop()
    later.stop()
    later.uninstall()
    session.execute(sa.delete(Brand).where(Brand.id == 2))
    assert len(store.using(session)) == 2
