"""Lets SQLite write one batch on a second thread while Python prepares the next."""

import threading
import time
from _thread import start_new_thread
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from queue import SimpleQueue
from typing import Any, override

import sqlalchemy as sa

from searchstore.database.dialect import Job
from searchstore.database.transaction import Rows, Transaction

_SETTINGS = {"mmap_size": 0, "threads": 2, "cache_size": -8_000, "temp.cache_size": -30_000}
"""A mapped file would count as the process's memory. The threads sort for a new index. The caches are in KiB."""
_SORTING_CACHE = -2_000
"""SQLite sorts runs of the cache's size. Short ones stay in the processor's cache, and keep the threads busy."""


class _Pipeline:
    """Runs jobs in order until one fails. Ctrl-C can break the locks of futures and of Thread, so it uses neither."""

    def __init__(self) -> None:
        self._jobs: SimpleQueue[Job | SimpleQueue[None] | None] = SimpleQueue()
        self._running = threading.RLock()
        self._stopped = False
        self._error: BaseException | None = None
        start_new_thread(self._work, ())

    def submit(self, job: Job) -> None:
        self._jobs.put(job)

    def give_way(self) -> None:
        """The thread needs the GIL between two statements, and would wait five milliseconds for it each time.

        This takes a tenth off a bulk load.
        """
        if not self._jobs.empty():
            time.sleep(0)

    def wait(self) -> None:
        if not self._stopped:
            reached = SimpleQueue[None]()
            self._jobs.put(reached)
            reached.get()
        if self._error:
            raise self._error

    def stop(self) -> None:
        """A job that ran after the rollback would commit by itself, so not even Ctrl-C cuts this wait short."""
        self._stopped = True
        self._jobs.put(None)
        try:
            with self._running:
                pass
        except KeyboardInterrupt:
            self.stop()
            raise

    def _work(self) -> None:
        while job := self._jobs.get():
            if isinstance(job, SimpleQueue):
                job.put(None)
                continue
            with self._running:
                try:
                    if not self._stopped and not self._error:
                        job()
                except BaseException as error:
                    self._error = error
            del job  # It holds a batch.


class PipelinedTransaction(Transaction):
    """Only for the store's own connections: an Engine's may be tied to its thread, and its settings are not ours."""

    _pipeline: _Pipeline | None = None

    @override
    def execute(self, sql: str, values: dict[str, Any] | None = None) -> Rows:
        self._finish_pending()
        return super().execute(sql, values)

    @contextmanager
    @override
    def bulk(self, postponed: Sequence[sa.Index], fresh: Sequence[sa.Table]) -> Iterator[None]:
        usual = {name: rows[0][0] for name in _SETTINGS if (rows := self.execute(f"PRAGMA {name}"))}
        try:
            self._set(_SETTINGS)
            for index in postponed:  # Building it at the end takes half the time. Other connections go on seeing it.
                self.execute(f"DROP INDEX IF EXISTS {index.name}")
            drafted = [table.name for table in fresh if self._begin_draft(table)]
            self._pipeline = _Pipeline()
            yield
            for name in drafted:
                self.execute(f"INSERT INTO main.{name} SELECT * FROM temp.{name}")
                self.execute(f"DROP TABLE temp.{name}")
            self._set({"cache_size": _SORTING_CACHE})
            for index in postponed:
                self.define(sa.schema.CreateIndex(index))
        finally:
            self.drop_pending()
            self._set(usual)

    def _begin_draft(self, table: sa.Table) -> bool:
        """Hide a table behind a temporary one of its name, unless it has rows, or a user's trigger or index.

        Inserts leave a ninth of each page empty, but SQLite fills the pages when it copies a whole table.
        """
        definitions = self.execute("SELECT sql FROM sqlite_master WHERE tbl_name = :name", {"name": table.name})
        if len(definitions) > 1 or self.execute(f"SELECT 1 FROM {table.name} LIMIT 1"):
            return False
        self.execute(definitions[0][0].replace("TABLE", "TEMP TABLE", 1))
        return True

    def _set(self, settings: dict[str, int]) -> None:
        for name, value in settings.items():
            self.execute(f"PRAGMA {name} = {value}")

    @override
    def give_way(self) -> None:
        if self._pipeline:
            self._pipeline.give_way()

    @override
    def drop_pending(self) -> None:
        if self._pipeline:
            self._pipeline.stop()
            self._pipeline = None

    @override
    def _in_order(self, job: Job) -> None:
        run = super()._in_order
        if self._pipeline:
            self._pipeline.submit(lambda: run(job))
        else:
            run(job)

    def _finish_pending(self) -> None:
        if self._pipeline:
            self._pipeline.wait()
