"""Freezes a small store in the current format, beside what it holds and answers. Released ones never change."""

import gzip
import json
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent))

from support import SHOP  # noqa: E402

from searchstore import BM25, SearchStore  # noqa: E402

with tempfile.TemporaryDirectory() as folder:
    with SearchStore(Path(folder, "x.db"), {"title": 2, "text": 1}, "simple") as store:
        store.add_many(SHOP)
        store.add({"id": "long", "text": "Wi-Fi sound check. " * 120}, chunk=20)
        store.model = BM25(0.9, 0.4)
        ((revision,),) = store.sql("SELECT version_num FROM store_revision")
        queries = ["wireless headphones", '"wifi sound"', "이어폰 hea*"]
        scores = {query: {hit.id: hit.score for hit in store.search(query, syntax=True)} for query in queries}
        facts = {"documents": list(store.export()), "stats": store.stats(), "scores": scores}
    (HERE / f"{revision}.db.gz").write_bytes(gzip.compress(Path(folder, "x.db").read_bytes(), mtime=0))
    (HERE / f"{revision}.json").write_text(json.dumps(facts, ensure_ascii=False) + "\n", "utf-8")
