import datetime
import time
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest
import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column
from support import fill, ids
from support.engines import application_engine

from searchstore import DatabaseError, DocumentError, SearchStore, SettingsError
from searchstore.integrations.orm import track


class Base(DeclarativeBase):
    pass


class Shop(Base):
    __tablename__ = "shops"
    id: Mapped[int] = mapped_column(primary_key=True)


class Product(Base):
    __tablename__ = "products"
    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]
    price: Mapped[Decimal] = mapped_column(sa.Numeric(8, 2), server_default="5")
    since: Mapped[datetime.date | None]
    shop: Mapped[int | None] = mapped_column(sa.ForeignKey("shops.id", ondelete="CASCADE"))


@pytest.fixture
def engine(target):
    with application_engine(target, Base) as made:
        yield made


@pytest.fixture
def store(engine):
    with SearchStore(engine, table_prefix="search_") as opened:
        yield opened


def names(engine):
    with engine.connect() as connection:
        return {str(id_): name for id_, name in connection.execute(sa.select(Product.id, Product.name))}


def assert_in_step(store, engine):
    assert {each["id"]: each["name"] for each in store.export()} == names(engine)
    assert store.check().problems == []


@pytest.mark.parametrize("index_first", [False, True])
@pytest.mark.parametrize("opened", [sa.Engine.connect, Session])
def test_the_index_shares_the_fate_of_the_applications_rows(store, engine, opened, index_first):
    with opened(engine) as connection:
        inside = store.using(connection)

        def add(id_, name):
            steps = [
                lambda: connection.execute(sa.insert(Product).values(id=id_, name=name)),
                lambda: inside.add({"id": id_, "name": name}),
            ]
            for step in steps[:: -1 if index_first else 1]:
                step()

        add(1, "lost oak")
        assert ids(inside.search("oak")) == ["1"]
        assert ids(store.search("oak")) == []
        connection.rollback()
        add(2, "kept elm")
        with connection.begin_nested() as savepoint:
            add(3, "lost ash")
            savepoint.rollback()
        with pytest.raises(DocumentError):
            inside.add_many([{"name": "lost fir"}, 5])
        add(4, "kept yew")
        assert ids(inside.search("lost")) == []
        assert ids(inside.search("kept")) == ["2", "4"]
        inside.close()
        connection.commit()
    assert names(engine).keys() == {"2", "4"}
    assert_in_step(store, engine)


def test_the_callers_connection_is_left_as_it_was(store, engine):
    with engine.connect() as connection:
        driver = connection.connection.driver_connection
        before = driver.isolation_level
        store.using(connection).search("oak")
        assert not getattr(driver, "in_transaction", False)
        fill(store.using(connection), "oak")
        with pytest.raises(DatabaseError, match="caller's transaction"):
            store.using(connection).compact()
        assert connection.in_transaction()
        assert driver.isolation_level == before
    assert len(store) == 0
    with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        fill(store.using(connection), "oak")
        assert len(store) == 1


def test_a_store_beside_an_application_needs_a_prefix_and_keeps_its_own_history(engine, store):
    with pytest.raises(DatabaseError, match="prefix"):
        SearchStore(engine)
    assert {name for name in sa.inspect(engine).get_table_names() if not name.startswith("search_")} == {
        "products",
        "shops",
    }
    other = SearchStore(engine, table_prefix="tenant_", analyzer="simple")
    alone = fill(store, "oak", "elm").search("oak")
    fill(other, "oak oak", "oak", "oak").compact()
    assert store.search("oak") == alone


@pytest.mark.parametrize("options", [{}, {"poolclass": sa.StaticPool}])
def test_on_an_engine_in_memory_the_store_never_ends_the_applications_transaction(options):
    engine = sa.create_engine("sqlite://", **options)
    Base.metadata.create_all(engine)
    with SearchStore(engine, table_prefix="search_") as store, Session(engine) as session:
        fill(store, "oak")
        session.execute(sa.insert(Product).values(name="lamp"))
        assert ids(store.search("oak")) == ["1"]
        assert store.using(session).sql("SELECT name FROM products") == [("lamp",)]
        session.rollback()
        assert names(engine) == {}
        assert len(store) == 1


def test_using_works_inside_a_flush(store, engine):
    with Session(engine) as session:
        sa.event.listen(session, "after_flush", lambda *_: fill(store.using(session), "oak"))
        session.add(Product(name="lamp"))
        session.commit()
    assert len(store) == 1


def test_rows_that_commit_without_a_commit_are_indexed(store, engine):
    track(store, Product, ["name"])
    with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        connection.execute(sa.insert(Product).values(name="lamp"))
        connection.execute(sa.insert(Product).values(name="desk").returning(Product.id)).all()
    with Session(engine) as session:
        with session.begin_nested():
            session.add(Product(name="kept by sqlite3's default mode"))
        session.rollback()
    assert_in_step(store, engine)


def test_a_bulk_delete_that_waits_for_another_writer_misses_none_of_its_rows(store, engine):
    track(store, Product, ["name"])

    def delete():
        with engine.begin() as connection:
            connection.execute(sa.delete(Product).where(Product.name == "secret"))

    with ThreadPoolExecutor(1) as pool, engine.begin() as connection:
        connection.execute(sa.insert(Product).values(name="secret"))
        deleting = pool.submit(delete)
        time.sleep(0.2)
    deleting.result()
    assert_in_step(store, engine)


def test_searching_in_the_callers_transaction_is_consistent_while_others_write(store, engine):
    fill(store, "red oak", "red oak")

    def write():
        for n in range(40):
            store.add_many({"id": id_, "text": "red oak " + "x " * n} for id_ in (1, 2))

    with ThreadPoolExecutor(1) as pool, engine.connect() as connection:
        writing = pool.submit(write)
        while not writing.done():
            first, second = store.using(connection).search('"red oak"', syntax=True)
            assert first.score == second.score
            assert first.document["text"] == second.document["text"]
        writing.result()


def test_a_tracked_model_follows_inserts_updates_deletes_and_rollbacks(store, engine):
    track(store, Product)
    with Session(engine) as session:
        lamp, desk = Product(name="lamp", since=datetime.date(2026, 1, 2)), Product(name="desk")
        session.add_all([lamp, desk])
        assert ids(store.using(session).search("lamp", where={"price": 5, "since": {"$gte": "2026"}})) == ["1"]
        session.commit()
        lamp.name = "lantern"
        with session.begin_nested() as savepoint:
            session.add(Product(name="lost"))
            assert store.using(session).search("lost")
            savepoint.rollback()
        session.delete(desk)
        session.commit()
        lamp.name = "lost"
        session.flush()
        session.rollback()
    assert names(engine) == {"1": "lantern"}
    assert_in_step(store, engine)


def upsert(session):
    insert = (sqlite if session.bind.name == "sqlite" else postgresql).insert(Product).values(id=101, name="x")
    session.execute(insert.on_conflict_do_update(index_elements=["id"], set_={"name": "upserted"}))


@pytest.mark.parametrize(
    "change",
    [
        lambda session: session.execute(
            sa.update(Product).where(Product.name == "lamp").values(name=Product.name + "s")
        ),
        lambda session: session.execute(sa.update(Product).values(name="all").returning(Product)).all(),
        lambda session: session.execute(sa.update(Product), [{"id": 101, "name": "a"}, {"id": 102, "name": "b"}]),
        lambda session: session.execute(sa.update(Product).where(Product.id == 101).values(id=7)),
        lambda session: session.query(Product).filter_by(name="desk").update({"name": "table"}),
        lambda session: session.query(Product).filter_by(name="desk").delete(),
        lambda session: session.execute(sa.delete(Product)),
        lambda session: session.execute(sa.delete(Shop)),
        lambda session: session.execute(sa.insert(Product), [{"name": "a"}, {"name": "b"}]),
        lambda session: session.scalars(sa.insert(Product).returning(Product), [{"name": "a"}, {"name": "b"}]).all(),
        lambda session: session.execute(sa.insert(Product).values([{"name": "a"}, {"name": "b"}])),
        lambda session: session.bulk_update_mappings(Product, [{"id": 101, "name": "mapped"}]),
        lambda session: session.bulk_save_objects([Product(name="saved")]),
        lambda session: session.connection().execute(Product.__table__.update().values(name="core")),
        lambda session: session.execute(sa.update(Product.__table__.alias()).values(name="aliased")),
        upsert,
    ],
)
def test_bulk_statements_never_leave_the_index_stale(store, engine, change):
    track(store, Product, ["name"])
    with Session(engine) as session:
        if engine.name == "sqlite":
            session.execute(sa.text("PRAGMA foreign_keys = ON"))
        session.execute(sa.insert(Shop).values(id=1))
        session.add_all([Product(id=101, name="lamp", shop=1), Product(id=102, name="desk")])
        session.commit()
        before = names(engine)
        change(session)
        session.commit()
    assert names(engine) != before
    assert_in_step(store, engine)


def test_backfill_indexes_what_is_there_and_leaves_other_documents(store, engine):
    with engine.begin() as connection:
        connection.execute(sa.insert(Product), [{"name": f"lamp {n}"} for n in range(1_200)])
    store.add({"id": "by hand"})
    tracker = track(store, Product, ["name"], id_prefix="product:")
    assert tracker.backfill() == 1_200
    assert tracker.backfill() == 0
    tracker.stop()
    with engine.begin() as connection:
        connection.execute(sa.delete(Product).where(Product.id > 1))
    assert tracker.backfill() == 1_199
    assert ids(store.search(sort="id")) == ["by hand", "product:1"]
    with pytest.raises(SettingsError, match="no column 'nmae'"):
        track(store, Product, ["nmae"])
    track(store, Product, ["name"], id_prefix="product:")
    with pytest.raises(SettingsError, match="same ids"):
        track(store, Shop, id_prefix="product:")


def test_searches_join_into_the_applications_select(store, engine):
    track(store, Product, ["name"])
    with Session(engine) as session:
        session.add_all(
            Product(name=name, price=n) for n, name in enumerate(["lamp", "red desk lamp", "red lamp", "red rug"])
        )
        lamps, red = (store.using(session).selectable(query, syntax=True) for query in ("lamp", "red -rug"))
        key = sa.cast(Product.id, sa.Text)
        found = sa.select(Product.name, lamps.c.score).join(lamps, lamps.c.key == key).join(red, red.c.key == key)
        rows = session.execute(found.where(Product.price < 3).order_by(lamps.c.score.desc())).all()
        expected = store.using(session).search("lamp")[1:]
        assert rows == [(hit.document["name"], pytest.approx(hit.score)) for hit in expected]
        for query in ("zeppelin", ""):
            assert session.execute(sa.select(store.using(session).selectable(query))).all() == []


def test_the_documents_being_added_cannot_write_through_another_view(engine, store):
    with Session(engine) as session:
        with pytest.raises(DatabaseError, match="cannot themselves write"):
            store.using(session).add_many({"id": store.using(session).add({"text": "x"})} for _ in range(2))
        store.using(session).add({"text": "kept"})
        session.commit()
    assert len(store) == 1
    assert store.check().problems == []


def test_a_write_that_waits_for_the_callers_own_session_says_so(tmp_path):
    engine = sa.create_engine(f"sqlite:///{tmp_path}/app.db", connect_args={"timeout": 0.05})
    Base.metadata.create_all(engine)
    with SearchStore(engine, table_prefix="search_") as store, Session(engine) as session:
        session.add(Shop())
        session.flush()
        with pytest.raises(DatabaseError, match=r"timeout of the Engine.*using\(session\)"):
            store.add({"text": "x"})
    engine.dispose()
