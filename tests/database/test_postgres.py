"""What is particular to PostgreSQL. The behaviour tests elsewhere run on it too."""

import traceback
from contextlib import suppress

import psycopg
import pytest
import sqlalchemy as sa
from support import SHOP, fill, ids
from support.frozen import query, run_sql, thaw_released
from support.postgres import PGBOUNCER, Cluster

from searchstore import BusyError, DatabaseError, SearchStore, SearchStoreError, SettingsError


@pytest.mark.slow
def test_a_read_only_store_searches_on_a_hot_standby(cluster, postgres_url):
    options = {"syntax": True, "count": True, "facets": ["tags"], "fuzzy": True, "where": {"price": {"$lt": 200}}}
    with SearchStore(postgres_url) as primary:
        primary.add_many(SHOP)
        with SearchStore(cluster.standby_of(postgres_url), read_only=True) as replica:
            assert (
                replica.search('"desk lamp" wirless', **options).as_json()
                == primary.search('"desk lamp" wirless', **options).as_json()
            )
            primary.delete("b1")
            cluster.standby_of(postgres_url)
            assert ids(replica.search("lamp")) == []
            assert replica.check().ok


def test_a_transaction_that_an_error_doomed_does_not_seem_to_commit(postgres_url):
    with SearchStore(postgres_url) as store, pytest.raises(DatabaseError, match="rolled"), store.transaction():
        store.add({"text": "lost"})
        with suppress(DatabaseError), store._unscoped.reading() as transaction:
            transaction.execute("SELECT 1 / 0")


def test_an_export_in_the_callers_transaction_never_misses_a_document_silently(postgres_url):
    engine = sa.create_engine(postgres_url.replace("postgresql:", "postgresql+psycopg:"))
    with SearchStore(engine) as store, engine.connect() as connection, pytest.raises(BusyError):
        store.add_many(SHOP)
        for document in store.using(connection).export():
            store.add(document)
    engine.dispose()


@pytest.mark.slow
def test_the_commands_work_on_a_url_and_backup_says_what_to_use(cli, postgres_url):
    cli("add", "-", "--db", postgres_url, input='{"id": 1, "text": "100% 도서관"}')
    assert cli("search", "도서관", "--db", postgres_url, "--json")["total"] == 1
    assert cli("sql", "SELECT key FROM documents WHERE body LIKE '%100%'", "--db", postgres_url, "--json") == [
        {"key": "1"}
    ]
    assert "pg_dump" in cli("backup", "x.db", "--db", postgres_url, status=1).stderr
    cli("copy", "x.db", "--db", postgres_url)
    assert cli("get", "1", "--db", "x.db", "--json")["text"] == "100% 도서관"


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://tester:hunter2@/missing?host={}",
        "postgresql://tester@/missing?host={}&password=hunter2",
        "postgresql://tester:a@hunter2@/missing?host={}",
        "postgresql://tester:hunter2@:port/x?host={}",
        "mysql://tester:hunter2@/x?unix_socket={}",
        "postgresql:/tester:hunter2@/x?host={}",
        "host={} password=hunter2 dbname=x",
    ],
)
def test_a_password_appears_in_no_error(cluster, cli, url):
    url = url.format(cluster.folder)
    with pytest.raises(SearchStoreError) as raised:
        SearchStore(url)
    assert (
        "hunter2" not in "".join(traceback.format_exception(raised.value)) + cli("stats", "--db", url, status=1).output
    )


def test_a_password_appears_in_no_output(cli, postgres_url):
    url = postgres_url.replace("tester@", "tester:hunter2@")
    with (
        SearchStore(url, read_only=False) as store,
        SearchStore(url, read_only=True) as reader,
        pytest.raises(DatabaseError) as raised,
    ):
        shown = repr(store) + cli("init", "--db", url).output + cli("stats", "--db", url).output
        shown += cli("backup", url, "--db", url, status=1).output
        reader.add({})
    assert "hunter2" not in shown + str(raised.value)


@pytest.mark.slow
def test_a_search_reads_no_whole_table(postgres_url):
    with SearchStore(postgres_url) as store:
        store.add_many({"text": f"w{n} w{n % 100}"} for n in range(12_000))
        with store._unscoped.writing() as transaction:
            scanned = (
                "SELECT sum(seq_tup_read) FROM pg_stat_xact_user_tables WHERE relname IN ('documents', 'postings')"
            )
            before = transaction.execute(scanned)
            assert len(store.search("w7 w107")) == 10
            assert transaction.execute(scanned) == before


def engine_for(url, **options):
    return sa.create_engine(url.replace("postgresql:", "postgresql+psycopg:"), **options)


def test_a_store_further_along_the_search_path_is_not_the_tenants(postgres_url):
    url = f"{postgres_url}&options=-csearch_path%3Dtenant,public"
    with SearchStore(postgres_url) as public:
        fill(public, "oak")
        with pytest.raises(DatabaseError, match="'tenant'"):
            SearchStore(url)
        run_sql(postgres_url, "CREATE SCHEMA tenant")
        with SearchStore(url) as tenant:
            assert not tenant.search("oak")
            fill(tenant, "elm", "oak")
            run_sql(postgres_url, "DROP TABLE tenant.words CASCADE")
            assert tenant.check(repair=True).ok
            assert tenant.sql("SELECT count(*) FROM documents") == [(2,)]
            assert ids(tenant.search("oak elm")) == ["1", "2"]
            assert ids(public.search("oak elm")) == ["1"]
        assert public.check().ok


@pytest.mark.parametrize("name", ["acme", "Acme-Corp", "user", "상점"])
def test_each_schema_on_one_engine_has_a_store_of_its_own(postgres_url, cli, name):
    engine = engine_for(postgres_url)
    with SearchStore(engine) as public, SearchStore(engine, schema=name) as tenant, engine.begin() as connection:
        fill(public, "oak")
        fill(tenant.using(connection), "elm", {"text": "oak", "n": 1})
        assert connection.scalars(sa.select(tenant.using(connection).selectable("oak").c.key)).all() == ["2"]
        assert connection.scalar(sa.text("SELECT current_schema()")) == "public"
    with SearchStore(engine, schema=name) as tenant:
        assert ids(tenant.search("oak", sort="n", facets=["n"], where={"n": 1}, collapse="n")) == ["2"]
        assert query(postgres_url, tenant.search_sql("oak"))[0][0] == "2"
        tenant.reindex(analyzer="simple")
        tenant.compact()
        assert tenant.check().problems == []
        assert tenant.sql("SELECT count(*) FROM document_terms") == [(2,)]
    engine.dispose()
    assert cli("stats", "--db", postgres_url, "--schema", name, "--json")["documents"] == 2
    assert cli("stats", "--db", postgres_url, "--json")["documents"] == 1


def test_a_schema_is_refused_where_it_cannot_be_meant(postgres_url, tmp_path):
    for place, name in [(postgres_url, 'a"b'), (postgres_url, ""), (postgres_url, "x" * 64), (tmp_path / "x.db", "a")]:
        with pytest.raises(SettingsError, match="schema"):
            SearchStore(place, schema=name)
    with pytest.raises(DatabaseError, match="no search store"):
        SearchStore(postgres_url, schema="missing", read_only=True)


def stored_bytes(url):
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("CHECKPOINT")
        folder = "'base/' || (SELECT oid FROM pg_database WHERE datname = current_database())"
        files = f"SELECT pg_read_binary_file({folder} || '/' || name) FROM pg_ls_dir({folder}) AS name"
        return b"".join(data for (data,) in connection.execute(files, binary=True))


@pytest.mark.slow
def test_compact_removes_deleted_words_or_says_why_it_cannot(postgres_url):
    with SearchStore(postgres_url, timeout=0.1) as store:
        fill(store, "oak", {"text": "zanzibar", "tag": "quokka"})
        run_sql(postgres_url, "ANALYZE; CREATE ROLE clerk LOGIN; GRANT ALL ON ALL TABLES IN SCHEMA public TO clerk")
        with psycopg.connect(postgres_url) as other:
            other.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT 1")
            store.delete("2")
            with pytest.raises(BusyError, match="open transaction"):
                store.compact()
        with SearchStore(postgres_url.replace("tester@", "clerk@")) as clerk, pytest.raises(DatabaseError, match="own"):
            clerk.compact()
        assert b"zanzibar" in stored_bytes(postgres_url)
    with SearchStore(postgres_url) as store:
        store.compact()
    assert not [word for word in (b"zanzibar", b"quokka") if word in stored_bytes(postgres_url)]


def test_a_role_that_does_not_own_the_tables_is_told_who_can_upgrade_and_then_writes(postgres_url):
    thaw_released(postgres_url)
    run_sql(
        postgres_url,
        "CREATE ROLE app LOGIN; GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO app",
    )
    url = postgres_url.replace("tester@", "app@")
    with pytest.raises(DatabaseError, match="role that owns"):
        SearchStore(url)
    SearchStore(postgres_url).close()
    with SearchStore(url) as store:
        store.add({"id": "new", "text": "lamp"})
        assert len(store.search("lamp")) == 2
        assert store.delete("b1")
        assert store.check().problems == []


@pytest.mark.skipif(not PGBOUNCER, reason="PgBouncer is not installed")
def test_stores_share_a_server_connection_through_pgbouncer(cluster, postgres_url):
    with cluster.pgbouncer(postgres_url) as url, SearchStore(url) as one, SearchStore(url, schema="two") as two:
        for n in range(8):
            for store in (one, two):
                store.add({"id": n, "text": "oak"})
                assert len(store.search("oak")) == store.sql("SELECT count(*) FROM documents")[0][0] == n + 1
        one.compact()
        assert one.check().ok and two.check().ok


@pytest.mark.parametrize("encoding", ["LATIN1", "SQL_ASCII"])
def test_a_database_that_is_not_utf_8_is_refused_with_the_reason(cluster, encoding):
    cluster.new_database(f"{encoding} ENCODING '{encoding}' LOCALE 'C' TEMPLATE template0")
    engine = engine_for(url := cluster.url(encoding.lower()))
    for place in (url, engine):
        for schema in (None, "acme"):
            with pytest.raises(DatabaseError, match="UTF8"):
                SearchStore(place, schema=schema)
    engine.dispose()


@pytest.mark.parametrize("then", ["add", "search", "commit"])
def test_a_connection_that_is_lost_inside_a_transaction_is_an_error_and_the_store_goes_on(postgres_url, then):
    others = "FROM pg_stat_activity WHERE datname = current_database() AND pid != pg_backend_pid()"
    with SearchStore(postgres_url) as store:
        with pytest.raises(DatabaseError), store.transaction():
            store.add({"id": "lost", "text": "oak"})
            query(postgres_url, f"SELECT pg_terminate_backend(pid, 10000) {others}")
            {"add": lambda: store.add({}), "search": lambda: store.search("oak"), "commit": list}[then]()
        assert ids(fill(store, "oak").search("oak")) == ["1"]


@pytest.mark.slow
@pytest.mark.usefixtures("cluster")
def test_open_stores_go_on_after_a_restart_and_after_the_standby_is_promoted():
    with Cluster() as own:
        own.standby_of(single := own.new_database("shop"))
        url = f"postgresql://tester@/shop?host={own.folder}:5433&host={own.folder}:5432"
        engine = engine_for(single)
        SearchStore(url).close()
        own.standby_of(single)
        with SearchStore(url) as store, SearchStore(url, read_only=True) as reader, SearchStore(engine) as shared:
            assert len(fill(store, "oak").search("oak")) == len(shared.search("oak")) == 1
            own.restart()
            assert len(store.search("oak")) == len(shared.search("oak")) == 1
            own.standby_of(single)
            own.fail_over()
            store.add({"id": "2", "text": "oak"})
            assert ids(store.search("oak")) == ids(reader.search("oak")) == ["1", "2"]
            with pytest.raises(DatabaseError, match="connection"):
                shared.search("oak")
        engine.dispose()
