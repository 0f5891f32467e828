"""Kills a writer at a random moment, and checks what is left. The tests do it dozens of times, the soak 1,000.

A writer takes numbered steps and prints each number when the step has returned. After a kill the store must be as
it was after the last step printed, or after the one that followed.
"""

import os
import random
import shutil
import signal
import sqlite3
import time
from contextlib import closing
from pathlib import Path

from searchstore import SearchStore
from searchstore.database import migrate
from searchstore.index.write import writer

KINDS = ("add", "bulk", "delete", "reindex", "migrate")
SECOND_REVISION = """
from alembic import context, op

revision, down_revision = "9000", "{head}"


def upgrade():
    prefix = context.config.attributes["table_prefix"]
    op.execute(f"CREATE TABLE {{prefix}}upgraded (n BIGINT)")
    for _ in range(30):
        op.execute(f"INSERT INTO {{prefix}}upgraded SELECT count(*) FROM {{prefix}}postings")
    {last}
"""


def with_second_revision(folder, last="pass"):
    """A copy of the migrations, with one more that exists only here."""
    scripts = shutil.copytree(migrate.SCRIPTS, Path(folder, "migrations"), ignore=shutil.ignore_patterns("__pycache__"))
    head = max(path.name[:4] for path in scripts.glob("versions/*.py"))
    (scripts / "versions/9000_second.py").write_text(SECOND_REVISION.format(head=head, last=last))
    return scripts


def documents(step, count):
    rng = random.Random(step)
    return [
        {"id": str(rng.randrange(600)), "text": " ".join(f"w{rng.randrange(300)}s" for _ in range(20)), "step": step}
        for _ in range(count)
    ]


def take_step(store, kind, step):
    if kind == "reindex":
        store.reindex(analyzer="simple" if step % 2 else "english")
    elif kind == "delete":
        store.delete_many(each["id"] for each in documents(step, 5))
    else:
        store.add_many(documents(step, 1 if kind == "add" else 300))


def expected_after(kind, steps):
    held = {each["id"]: each for each in documents(0, 500)}
    for step in range(1, steps + 1):
        for each in documents(step, {"add": 1, "bulk": 300, "delete": 5}.get(kind, 0)):
            held.pop(each["id"], None) if kind == "delete" else held.update({each["id"]: each})
    return held, "simple" if kind == "reindex" and steps % 2 else "english"


def crash_once(folder, kind, rng):
    """Returns whether the kill came while the writer was still at work."""
    path = Path(folder, "crash.db")
    with SearchStore(path) as store:
        store.add_many(documents(0, 500))
    scripts = with_second_revision(folder) if kind == "migrate" else migrate.SCRIPTS
    reading, writing_end = os.pipe()
    if not (child := os.fork()):
        _write_until_killed(path, kind, scripts, writing_end)
    os.close(writing_end)
    with os.fdopen(reading) as acknowledged:
        acknowledged.readline()
        time.sleep(rng.uniform(0, 0.04 if kind == "migrate" else 0.25))
        os.kill(child, signal.SIGKILL)
        assert os.waitpid(child, 0)[1] == signal.SIGKILL, "the writer failed by itself"
        steps = len(acknowledged.readlines())

    if kind == "migrate":
        with closing(sqlite3.connect(path)) as connection:
            upgraded = connection.execute("SELECT version_num FROM store_revision").fetchone() == ("9000",)
            assert upgraded >= steps
            assert upgraded == bool(
                connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'upgraded'").fetchall()
            )
    usual, migrate.SCRIPTS = migrate.SCRIPTS, scripts
    try:
        with SearchStore(path) as store:
            found = {each["id"]: each for each in store.export()}, store.stats()["analyzer"]
            assert found in (expected_after(kind, steps), expected_after(kind, steps + 1))
            assert store.check().problems == []
            store.add({"text": "the lock has gone with the process"})
    finally:
        migrate.SCRIPTS = usual
    return kind != "migrate" or not steps


def _write_until_killed(path, kind, scripts, pipe):
    try:
        migrate.SCRIPTS, writer.FIRST_BATCH_BYTES = scripts, 10_000
        os.write(pipe, b"started\n")
        store = SearchStore(path)
        for step in range(1, 10**6):
            if kind != "migrate":
                take_step(store, kind, step)
            os.write(pipe, b"done\n")
            time.sleep(60 if kind == "migrate" else 0)
    finally:
        os._exit(1)
