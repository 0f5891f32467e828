"""Tiny searches, of kinds that users of other engines report as bugs."""

import json
from pathlib import Path

import pytest
from support import fill, ids

from searchstore import SearchStore

CASES = [
    json.loads(line)
    for path in sorted(Path(__file__).parents[1].glob("cases/*.jsonl"))
    for line in path.read_text("utf-8").splitlines()
]


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_case(case):
    with SearchStore(":memory:", **case.get("store", {})) as store:
        store.synonyms = case.get("synonyms", [])
        results = fill(store, *case["docs"]).search(case["query"], count=True, **case.get("options", {}))
        assert results == store.search(case["query"], exhaustive=True, **case.get("options", {}))
        assert results.total == len(results) or "limit" in case["options"]
        assert store.check().ok
    if "only" in case:
        assert sorted(ids(results)) == sorted(case["only"])
    else:
        assert results[0].id == case["first"]
        assert all(hit.score < results[0].score for hit in results[1:])
