"""A store on an application's Engine."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from support import fill
from support.frozen import query, run_sql

from searchstore import DatabaseError, SearchStore


def test_a_utf_16_database_is_refused_with_a_remedy(tmp_path):
    run_sql(tmp_path / "x.db", "PRAGMA encoding = 'UTF-16'; CREATE TABLE orders (n)")
    engine = sa.create_engine(f"sqlite:///{tmp_path / 'x.db'}")
    for place in (tmp_path / "x.db", engine):
        with pytest.raises(DatabaseError, match=r"UTF-16.*\.dump"):
            SearchStore(place, table_prefix="search_")
    engine.dispose()


def recipe_engine(url, recipe, **options):
    """SQLAlchemy's manual gives two ways to get real transactions from the sqlite3 module."""
    if recipe == "autocommit=False":
        return sa.create_engine(url, connect_args={"autocommit": False}, **options)
    engine = sa.create_engine(url, **options)
    if recipe == "BEGIN on an event":
        sa.event.listen(engine, "connect", lambda driver, _: setattr(driver, "isolation_level", None))
        sa.event.listen(engine, "begin", lambda connection: connection.exec_driver_sql("BEGIN"))
    return engine


RECIPES = ["default", "autocommit=False", "BEGIN on an event"]


@pytest.mark.parametrize("pool", [sa.StaticPool, sa.SingletonThreadPool])
@pytest.mark.parametrize("recipe", RECIPES)
def test_documents_stay_on_an_engine_in_memory(recipe, pool):
    engine = recipe_engine("sqlite://", recipe, poolclass=pool)
    with SearchStore(engine) as store:
        for n in range(20):
            store.add({"id": n, "text": "oak"})
            with engine.connect() as connection:
                assert connection.scalar(sa.text("SELECT count(*) FROM documents")) == n + 1
        store.compact()
        assert store.sql("SELECT count(*) FROM documents") == [(20,)]
        assert store.check().problems == []
    engine.dispose()


@pytest.mark.parametrize("recipe", RECIPES)
def test_upkeep_works_on_an_engine_and_leaves_it_as_it_was(tmp_path, recipe):
    def authorize(action, table, *_):
        return sqlite3.SQLITE_DENY if (action, table) == (sqlite3.SQLITE_READ, "secrets") else sqlite3.SQLITE_OK

    def settings():
        with engine.connect() as connection:
            driver, names = connection.connection.driver_connection, ("journal_mode", "mmap_size", "secure_delete")
            pragmas = [connection.scalar(sa.text(f"PRAGMA {name}")) for name in names]
            return pragmas, driver.isolation_level, driver.autocommit

    run_sql(tmp_path / "x.db", "CREATE TABLE secrets (word)")
    engine = recipe_engine(f"sqlite:///file:{tmp_path / 'x.db'}?mode=rwc&uri=true", recipe)
    sa.event.listen(engine, "connect", lambda driver, _: driver.set_authorizer(authorize))
    before = settings()
    with SearchStore(engine, table_prefix="s_") as store:
        fill(store, "oak", "zanzibar").delete("2")
        store.compact()
        store.backup(tmp_path / "copy.db")
        assert store.sql("SELECT key FROM s_documents") == query(tmp_path / "copy.db", "SELECT key FROM s_documents")
    with engine.connect() as connection, pytest.raises(sa.exc.DatabaseError, match="prohibited"):
        connection.execute(sa.text("SELECT word FROM secrets"))
    assert settings() == before
    engine.dispose()
    assert b"zanzibar" not in (tmp_path / "x.db").read_bytes()


@pytest.mark.parametrize("recipe", RECIPES)
def test_threads_that_write_through_one_engine_take_turns(tmp_path, recipe):
    engine = recipe_engine(f"sqlite:///{tmp_path / 'x.db'}", recipe)
    with SearchStore(engine) as store, ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: store.add({"id": n, "text": "oak"}), range(24)))
        assert len(store) == 24
        assert store.check().problems == []
    engine.dispose()


def test_the_applications_migration_goes_on_after_it_creates_a_store(tmp_path):
    (tmp_path / "versions").mkdir()
    (tmp_path / "env.py").write_text(
        "from alembic import context\n"
        "with context.config.attributes['engine'].begin() as connection:\n"
        "    context.configure(connection=connection)\n"
        "    context.run_migrations()\n"
    )
    (tmp_path / "versions/first.py").write_text(
        "import searchstore\nfrom alembic import context, op\nrevision, down_revision = 'a', None\n"
        "def upgrade():\n"
        "    searchstore.SearchStore(op.get_bind().engine, table_prefix='search_').close()\n"
        "    op.execute('CREATE TABLE orders (n)')\n"
        "    assert context.get_context() is op.get_context()\n"
    )
    config = Config(attributes={"engine": (engine := sa.create_engine(f"sqlite:///{tmp_path / 'x.db'}"))})
    config.set_main_option("script_location", str(tmp_path))
    command.upgrade(config, "head")
    assert {"orders", "search_documents"} <= set(sa.inspect(engine).get_table_names())
    engine.dispose()


@pytest.mark.parametrize(
    ("pool", "in_file"), [(sa.StaticPool, True), (sa.StaticPool, False), (sa.SingletonThreadPool, False)]
)
@pytest.mark.parametrize("commits", [True, False])
def test_opening_a_store_on_the_only_connection_leaves_its_transaction_open(tmp_path, in_file, pool, commits):
    engine = sa.create_engine(f"sqlite:///{tmp_path / 'app.db'}" if in_file else "sqlite://", poolclass=pool)
    with engine.connect() as connection:
        connection.exec_driver_sql("CREATE TABLE notes (text)")
        connection.exec_driver_sql("INSERT INTO notes VALUES ('pending')")
        with SearchStore(engine, table_prefix="search_") as store:
            store.add({"id": "a", "text": "oak"})
            assert store.search("oak")[0].id == "a"
        connection.commit() if commits else connection.rollback()
        assert connection.exec_driver_sql("SELECT count(*) FROM notes").scalar() == commits
    engine.dispose()
