"""Freezes one small store of each kind as SQL, with whichever release of searchstore is on the path.

A store's documents must outlive every later format, so the files of a released format never change.
"""

import gzip
import json
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent))

from support import SHOP  # noqa: E402
from support.postgres import Cluster  # noqa: E402

from searchstore import SearchStore  # noqa: E402

NOTES = {"bread.md": "# Sourdough\n\nFeed the starter.\n\n# Baking\n\nUse a hot oven.\n", "tea.txt": "Brew it briefly."}
LONG = {"id": "faq", "title": "Returns", "text": "Send the parcel back. A refund takes a week. Keep the receipt."}


def fill(store, kind, folder):
    store.add_many(SHOP)
    store.delete("a2")
    if kind in ("passages", "postgres"):
        store.add(LONG, chunk=25)
    if kind == "synced":
        for name, text in NOTES.items():
            (folder / name).write_text(text)
        store.sync(folder, chunk=40)


def dumped(target):
    if "://" in target:
        command = [Cluster.programs() / "pg_dump", "--inserts", "--no-owner", target]
        lines = subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()
        # The settings differ between releases of PostgreSQL, and only psql reads the lines with a backslash.
        return "\n".join(line for line in lines if not line.startswith(("--", "\\", "SET ", "SELECT ")))
    with closing(sqlite3.connect(target)) as connection:
        return "\n".join(["PRAGMA journal_mode = WAL;", *connection.iterdump()])


for kind in ("plain", "korean", "passages", "synced", "postgres"):
    with tempfile.TemporaryDirectory() as temporary, Cluster() as cluster:
        (folder := Path(temporary, "notes").resolve()).mkdir()
        target = cluster.new_database("frozen") if kind == "postgres" else str(Path(temporary, "x.db"))
        with SearchStore(target, analyzer="korean" if kind == "korean" else None) as store:
            fill(store, kind, folder)
            ((revision,),) = store.sql("SELECT version_num FROM store_revision")
            documents = list(store.export())
        frozen = json.dumps({"sql": dumped(target), "documents": documents, "notes": NOTES}, ensure_ascii=False)
        frozen = frozen.replace(str(folder), "{FOLDER}")
        (HERE / f"{revision}-{kind}.json.gz").write_bytes(gzip.compress(frozen.encode(), mtime=0))
