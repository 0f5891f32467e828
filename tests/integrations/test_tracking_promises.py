"""The promises of tracking on SQLAlchemy, and those that only PostgreSQL can break."""

import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
import sqlalchemy as sa
from sqlalchemy.orm import Session, with_loader_criteria
from support.catalogue import Base, Brand, Item, Tag, as_document
from support.engines import application_engine
from support.tracking import STOCK, Promises, shown

from searchstore import SearchStore, SettingsError
from searchstore.integrations.orm import track

on_postgres = pytest.mark.parametrize("target", ["postgres"], indirect=True)


class Catalogue:
    def __init__(self, engine, store):
        self.engine, self.store, self.is_sqlite = engine, store, engine.name == "sqlite"
        self.other, self.inside = sa.create_engine(engine.url), None
        self.tracker = track(
            store, Item, document=lambda item: shown(as_document(item)), depends_on=["brand.country", Tag]
        )

    def run(self, sql):
        with self.transaction() as (run, _):
            run(sql)

    def elsewhere(self, sql):
        with self.other.begin() as connection:
            connection.exec_driver_sql(sql)

    @contextmanager
    def transaction(self):
        with self.engine.begin() as self.inside:
            yield self.inside.exec_driver_sql, self.store.using(self.inside)

    def expected(self):
        with Session(self.engine if self.inside.closed else self.inside) as session:
            items = [item for item in session.scalars(sa.select(Item)) if item.name != "draft"]
            return {str(item.id): as_document(item) | {"id": str(item.id)} for item in items}


@pytest.fixture
def engine(target):
    with application_engine(target, Base) as made:
        yield made


@pytest.fixture
def catalogue(engine):
    with SearchStore(engine, table_prefix="search_") as store:
        yield Catalogue(engine, store)


@pytest.fixture
def stocked(catalogue):
    for sql in STOCK:
        catalogue.run(sql)
    return catalogue


class TestOnSQLAlchemy(Promises):
    pass


def test_a_row_that_loader_criteria_hide_is_not_deleted(stocked):
    def narrow(state):
        if state.is_select:
            state.statement = state.statement.options(with_loader_criteria(Item, Item.id != 1))

    sa.event.listen(Session, "do_orm_execute", narrow)
    try:
        stocked.run("UPDATE items SET name = 'new'")
        stocked.tracker.backfill()
        assert {each["name"] for each in stocked.store} == {"lamp", "new"}
    finally:
        sa.event.remove(Session, "do_orm_execute", narrow)
    assert {each["name"] for each in stocked.store} == {"new"}


@on_postgres
def test_a_row_that_row_level_security_hides_is_not_deleted(stocked):
    role = f"tenant_{uuid.uuid4().hex}"
    stocked.elsewhere(
        f"""CREATE ROLE {role}; GRANT ALL ON ALL TABLES IN SCHEMA public TO {role};
        GRANT ALL ON ALL SEQUENCES IN SCHEMA public TO {role};
        ALTER TABLE items ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON items USING (id = 2);
        UPDATE items SET name = 'new'"""
    )
    with stocked.engine.begin() as connection:
        connection.exec_driver_sql(f"SET LOCAL ROLE {role}")
        stocked.tracker.backfill(connection)
        assert {each["name"] for each in stocked.store.using(connection)} >= {"new"}
        assert len(stocked.store.using(connection)) == 2
    assert [each["name"] for each in stocked.store] == ["new", "new"]


@on_postgres
def test_tenants_by_search_path_never_share_an_index(engine):
    stores = {}
    for name in ("acme", "bolt"):
        stores[name] = SearchStore(engine, table_prefix="search_", schema=name)
        Base.metadata.create_all(engine.execution_options(schema_translate_map={None: name}))
        track(stores[name], Brand)
    for name in stores:
        with engine.begin() as connection:
            connection.exec_driver_sql(f"SET LOCAL search_path = {name}")
            connection.execute(sa.insert(Brand).values(id=1, name=name))
    assert {name: store[1]["name"] for name, store in stores.items()} == {"acme": "acme", "bolt": "bolt"}
    with engine.begin() as connection, pytest.raises(SettingsError, match="search path"):
        connection.exec_driver_sql("SET LOCAL search_path = bolt")
        stores["acme"].using(connection).search("acme")


@on_postgres
def test_no_commit_waits_for_the_store(stocked):
    def rename_brands():
        with stocked.engine.begin() as connection:
            connection.execute(sa.update(Brand).values(name="Yew"))

    with stocked.transaction() as (run, store), ThreadPoolExecutor(1) as pool:
        run("UPDATE items SET name = 'lantern' WHERE id = 1")
        assert store.search("lantern")
        assert len(stocked.inside.execute(sa.select(store.selectable("lantern"))).all()) == 1
        store.add({"id": "import", "text": "this holds the store's lock"})
        pool.submit(rename_brands).result(30)
    assert len(stocked.store.search("yew")) == 2


@on_postgres
def test_a_publication_of_all_tables_and_a_dropped_column_break_nothing(stocked):
    stocked.elsewhere("CREATE PUBLICATION everything FOR ALL TABLES")
    stocked.run("UPDATE items SET name = 'new'")
    assert {each["name"] for each in stocked.store} == {"new"}
    track(stocked.store, Item, ["name"])
    stocked.elsewhere("ALTER TABLE links DROP COLUMN item_id; INSERT INTO links VALUES (1)")
    assert stocked.store[1] == {"id": "1", "name": "new"}


@on_postgres
def test_a_serialization_failure_is_an_operational_error(stocked):
    with stocked.engine.connect().execution_options(isolation_level="REPEATABLE READ") as connection:
        len(stocked.store.using(connection))
        stocked.store.add({"id": "later"})
        with pytest.raises(sa.exc.OperationalError, match="run the transaction again"):
            stocked.store.using(connection).add({"id": "mine"})


def test_a_change_to_a_column_that_is_not_indexed_leaves_no_note(stocked):
    track(stocked.store, Item, ["name"]).backfill()
    with stocked.transaction() as (run, _):
        run("UPDATE items SET brand_id = NULL")
        assert run("SELECT count(*) FROM search_changes").scalar() == 0
