"""Stores on Citus, each in a schema of its own. SEARCHSTORE_CITUS_URL names a coordinator that has workers."""

import os
import uuid

import pytest
from support.frozen import run_sql

from searchstore import SearchStore

URL = os.environ.get("SEARCHSTORE_CITUS_URL")
pytestmark = pytest.mark.skipif(not URL, reason="SEARCHSTORE_CITUS_URL is not set")
DOCUMENTS = [{"id": n, "text": f"oak {'lamp ' * (n % 4)} 책상 w{n % 7}", "price": n} for n in range(60)]


@pytest.fixture
def schema():
    name = f"tenant_{uuid.uuid4().hex}"
    yield name
    run_sql(URL, f"DROP SCHEMA IF EXISTS {name} CASCADE")


def test_a_store_that_citus_places_ranks_as_a_file_does(schema):
    sharding = f"{URL}{'&' if '?' in URL else '?'}options=-c%20citus.enable_schema_based_sharding%3Don"
    with SearchStore(sharding, schema=schema) as placed, SearchStore(":memory:") as file:
        assert placed.sql(f"SELECT count(*) FROM public.citus_schemas WHERE schema_name::text = '{schema}'") == [(1,)]
        for store in (placed, file):
            store.add_many(DOCUMENTS)
            store.update(3, {"text": "walnut lamp"})
            store.delete(4)
        for query in ("lamp", "oak w3", "책상", "walnut"):
            theirs, ours = (each.search(query, where={"price": {"$lt": 50}}) for each in (placed, file))
            assert [(hit.id, hit.score) for hit in theirs] == [(hit.id, pytest.approx(hit.score)) for hit in ours]
        placed.reindex()
        placed.compact()
        assert placed.check().problems == []
