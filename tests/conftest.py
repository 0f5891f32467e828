import json
import os
import sqlite3
import uuid
from pathlib import Path

import psycopg
import pytest
import sqlalchemy as sa
from click.testing import CliRunner
from hypothesis import HealthCheck, settings
from support import SHOP
from support.postgres import Cluster

from searchstore import SearchStore
from searchstore.commands import main
from searchstore.database.sqlite import pool

settings.register_profile(
    "seeded",
    derandomize="EXAMPLES" not in os.environ,
    max_examples=int(os.environ.get("EXAMPLES", 40)),
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def few_variables(monkeypatch):
    """Builds of SQLite differ in how many parameters a statement may have. Debian's allows far more than most."""
    connect = pool._connect

    def limited(*arguments):
        connection = connect(*arguments)
        connection.setlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER, 32_766)
        return connection

    monkeypatch.setattr(pool, "_connect", limited)
    monkeypatch.delenv("SEARCHSTORE_DB", raising=False)


@pytest.fixture(autouse=True)
def engines_disposed():
    """An Engine that a test leaves behind would warn of its open connections during some later test."""
    engines = set()

    def note(connection):
        engines.add(connection.engine)

    sa.event.listen(sa.Engine, "engine_connect", note)
    yield
    sa.event.remove(sa.Engine, "engine_connect", note)
    for engine in engines:
        if not engine.dialect.is_async:
            engine.dispose()


@pytest.fixture(scope="session")
def cluster():
    if not Cluster.programs():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PostgreSQL is not installed")
    with Cluster() as running:
        yield running


@pytest.fixture
def postgres_url(request):
    """A new database, on the server that SEARCHSTORE_TEST_POSTGRES names or on a throwaway one."""
    name = f"test_{uuid.uuid4().hex}"
    if not (server := os.environ.get("SEARCHSTORE_TEST_POSTGRES")):
        yield request.getfixturevalue("cluster").new_database(name)
        return
    if "cluster" in request.fixturenames:
        pytest.skip("it needs a server that it may restart or replicate")
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
        yield sa.make_url(server).set(database=name).render_as_string(hide_password=False)
        connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def target(request, tmp_path):
    """Where a store can be created, on each kind of database."""
    return request.getfixturevalue("postgres_url") if request.param == "postgres" else str(tmp_path / "store.db")


@pytest.fixture
def store(target):
    with SearchStore(target) as opened:
        yield opened


@pytest.fixture
def shop(target):
    with SearchStore(target, fields={"title": 2, "text": 1}) as opened:
        opened.add_many(SHOP)
        yield opened


@pytest.fixture
def file_store(tmp_path):
    with SearchStore(tmp_path / "store.db") as opened:
        yield opened


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs a command in an empty folder. With --json it returns what was printed, parsed."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, input=None, status=0):
        result = CliRunner().invoke(main, list(map(str, arguments)), input=input, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return json.loads(result.stdout) if "--json" in arguments else result

    return run


@pytest.fixture(scope="session")
def collections():
    if "SEARCHSTORE_DATA" not in os.environ:
        pytest.skip("SEARCHSTORE_DATA does not name the folder of test collections")
    return Path(os.environ["SEARCHSTORE_DATA"], "collections")
