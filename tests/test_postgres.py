"""What is particular to PostgreSQL. The behaviour tests elsewhere run on it too."""

import traceback
from contextlib import suppress

import pytest
import sqlalchemy as sa
from support import SHOP, ids

from searchstore import BusyError, DatabaseError, SearchStore, SearchStoreError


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
            assert (ids(replica.search("lamp")), replica.check().ok) == ([], True)


def test_a_transaction_that_an_error_doomed_does_not_seem_to_commit(postgres_url):
    with SearchStore(postgres_url) as store, pytest.raises(DatabaseError, match="rolled"), store.transaction():
        store.add({"text": "lost"})
        with suppress(DatabaseError), store.database.reading() as transaction:
            transaction.execute("SELECT 1 / 0")


def test_an_export_in_the_callers_transaction_never_misses_a_document_silently(postgres_url):
    engine = sa.create_engine(postgres_url.replace("postgresql:", "postgresql+psycopg:"))
    with SearchStore(engine) as store, engine.connect() as connection, pytest.raises(BusyError):
        store.add_many(SHOP)
        for document in store.using(connection).export():
            store.add(document)
    engine.dispose()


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


def test_a_search_reads_no_whole_table(postgres_url):
    with SearchStore(postgres_url) as store:
        store.add_many({"text": f"w{n} w{n % 100}"} for n in range(12_000))
        with store.database.writing() as transaction:
            scanned = (
                "SELECT sum(seq_tup_read) FROM pg_stat_xact_user_tables WHERE relname IN ('documents', 'postings')"
            )
            before = transaction.execute(scanned)
            assert len(store.search("w7 w107")) == 10
            assert transaction.execute(scanned) == before
