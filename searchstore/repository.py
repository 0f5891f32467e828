"""The public object. Each method takes a transaction from access.py, and delegates the work."""

from __future__ import annotations  # So that `inspect.signature` needs none of the names that are imported late.

import json
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, Unpack

import sqlalchemy as sa

from searchstore import limits
from searchstore.access import Access
from searchstore.analysis import Token
from searchstore.arrays import as_ids
from searchstore.changes.log import tracking_problems
from searchstore.database import Select, Target, connect
from searchstore.database.dialect import Allowance, Table
from searchstore.documents import Document, as_key
from searchstore.errors import DatabaseError, InputError, MissingExtraError, SettingsError
from searchstore.evaluation.experiment import B_GRID, K1_GRID, Evaluation, Grid, Tuning
from searchstore.evaluation.metrics import DEFAULT_METRICS
from searchstore.index import Snapshot
from searchstore.index.cache import Cache
from searchstore.index.provenance import CHANGED, is_same_model
from searchstore.index.scope import visible
from searchstore.index.settings import FieldChoice, Settings, configure, write_model, write_synonyms, write_tuned
from searchstore.index.state import begin_change, read_state
from searchstore.index.stored import decoded, find, find_bodies, holders_of, parts_of, require, stored_pages
from searchstore.index.write import embedding, updates
from searchstore.index.write.staging import AHEAD_DOCUMENTS
from searchstore.inspection import statistics
from searchstore.inspection.explain import explain
from searchstore.inspection.measuring import experiment
from searchstore.maintenance import copies, rebuild, reindexing
from searchstore.models import Model
from searchstore.passages import check_chunk, prepare
from searchstore.query.filters import Where, checked_key, parse_filter, parse_narrowing_filter
from searchstore.reports import (
    CheckReport,
    ImportReport,
    Matrix,
    Progress,
    ScoreExplanation,
    SyncReport,
    Term,
    unwatched,
)
from searchstore.results import Results
from searchstore.search import execute
from searchstore.search.context import prepare_search
from searchstore.search.exhaustive import materialized, standalone
from searchstore.search.filtering import (
    count_in_scope,
    documents_to_delete,
    filter_for,
    has_key,
)
from searchstore.search.options import SearchOptions, checked_count, checked_options
from searchstore.search.printed import LEGEND, as_printed
from searchstore.search.similar import similar_to
from searchstore.search.spelling import suggestions
from searchstore.semantic.embedder import Embedder, EmbedderChoice

if TYPE_CHECKING:
    from searchstore.readers.judgments import Qrels, Queries
    from searchstore.readers.source import FileOptions

type Id = str | int


class SearchStore(Access):
    """A search store in a SQLite file, in memory, at a database URL or on a SQLAlchemy Engine.

    `fields` (weights by key) and `analyzer` are stored, so a later open needs neither. `timeout` is how many seconds
    a write waits for another. Threads may share one store, and processes one file.
    """

    def __init__(
        self,
        database: Target,
        fields: FieldChoice = None,
        analyzer: str | None = None,
        *,
        embedder: EmbedderChoice | None = None,
        unindexed: Sequence[str] | None = None,
        protected: Sequence[str] | None = None,
        stop_words: Sequence[str] | None = None,
        table_prefix: str = "",
        schema: str | None = None,
        read_only: bool = False,
        create: bool = True,
        timeout: float = 60,
    ) -> None:
        create = create and not read_only
        Settings.checked(fields, analyzer, unindexed, protected, stop_words)  # Bad ones must leave no empty store.
        chosen = Embedder(embedder)
        super().__init__(
            connect(database, table_prefix, schema, read_only=read_only, create=create, timeout=timeout), chosen
        )
        try:
            rebuild.upgrade(self._database, create)
            self.configure(fields, analyzer, unindexed, embedder, protected, stop_words)
        except BaseException:
            self.close()
            raise

    # Writing

    @contextmanager
    def transaction(self) -> Iterator[Self]:
        """Several writes by the code inside the block, and one commit."""
        with self._database.writing():
            yield self

    def configure(
        self,
        fields: FieldChoice = None,
        analyzer: str | None = None,
        unindexed: Sequence[str] | None = None,
        embedder: EmbedderChoice | None = None,
        protected: Sequence[str] | None = None,
        stop_words: Sequence[str] | None = None,
    ) -> None:
        """Fix the settings of a store that has none yet, or make sure that they are these."""
        configure(self._unscoped, Settings.checked(fields, analyzer, unindexed, protected, stop_words))
        if embedder is not None:
            chosen = Embedder(embedder)
            embedding.adopt(self._unscoped, chosen)
            self._embedder = chosen

    def add(self, document: Mapping[str, Any], *, chunk: int | None = None) -> str:
        """Add or replace a document, and return its id. `chunk` splits it into passages of this many characters."""
        check_chunk(chunk)
        key, records = prepare(document, chunk)
        with self._writing(records) as target:
            target.put(key, records)
        return key

    def add_many(self, documents: Iterable[Mapping[str, Any]], *, chunk: int | None = None) -> int:
        """Add all of them or none, in bounded memory. Returns how many there were."""
        check_chunk(chunk)
        count = 0
        prepared = (prepare(document, chunk) for document in documents)
        # An iterator may read the store to decide what to write, so none of it is read ahead of the writer.
        first = [*islice(prepared, AHEAD_DOCUMENTS)] if isinstance(documents, Sequence) else []
        with self._writing(record for _, records in first for record in records) as target:
            for count, (key, records) in enumerate(chain(first, prepared), 1):  # noqa: B007
                target.put(key, records)
        return count

    def add_files(
        self,
        /,
        *paths: str | Path,
        chunk: int | None = None,
        skip_bad: bool = False,
        id_prefix: str = "",
        progress: Progress = unwatched,
        **options: Unpack[FileOptions],
    ) -> ImportReport:
        """Add the documents of all the files or of none. `options` say how to read them."""
        from searchstore.ingest.files import Import

        check_chunk(chunk)
        return Import(
            self._database, self._writing, {**options, "id_prefix": id_prefix}, chunk, skip_bad, progress
        ).of_files(paths)

    def follow(
        self,
        /,
        path: str | Path,
        *,
        stop: threading.Event | None = None,
        chunk: int | None = None,
        skip_bad: bool = False,
        id_prefix: str = "",
        progress: Progress = unwatched,
        **options: Unpack[FileOptions],
    ) -> ImportReport:
        """Add the rows of a pipe or a growing file as they come, until the pipe closes or `stop` is set."""
        from searchstore.ingest.files import Import

        check_chunk(chunk)
        return Import(
            self._database, self._writing, {**options, "id_prefix": id_prefix}, chunk, skip_bad, progress
        ).of_feed(path, stop or threading.Event())

    def sync(
        self,
        /,
        folder: str | Path | None = None,
        *,
        glob: str | Sequence[str] | None = None,
        exclude: str | Sequence[str] | None = None,
        chunk: int | None = None,
        id_prefix: str | None = None,
        skip_bad: bool | None = None,
        moved_from: str | Path | None = None,
        force: bool = False,
        dry_run: bool = False,
        progress: Progress = unwatched,
        **options: Unpack[FileOptions],
    ) -> SyncReport:
        """Mirror a folder's files or a file's rows. With no path, every source is synced again.

        An option that is None stays as it was. `force` goes on with a sync that would remove most of a source.
        """
        from searchstore.ingest.sync import Sync

        check_chunk(chunk)
        chosen: dict[str, Any] = {**options, "chunk": chunk, "id_prefix": id_prefix, "skip_bad": skip_bad}
        for name, patterns in (("glob", glob), ("exclude", exclude)):
            chosen[name] = [patterns] if isinstance(patterns, str) else patterns
        given = {
            name: list(value) if isinstance(value, tuple | set) else value
            for name, value in chosen.items()
            if value not in (None, ())
        }
        sync = Sync(self._unscoped, self._writing, dry_run, force, progress)
        if folder is not None:
            return sync.one_source(folder, given, moved_from)
        if misplaced := ["moved_from"] if moved_from else sorted(given.keys() - {"skip_bad"}):
            raise InputError(f"every source is read as it was the last time; name the one that {misplaced[0]!r} is for")
        return sync.every_source(given)

    def update(self, id: Id, changes: Mapping[str, Any]) -> None:
        """Set some keys of a document, and keep the others."""
        key = as_key(id)
        state, parts = self._read(lambda snapshot: (snapshot.state, parts_of(snapshot.transaction, key, self._scope)))
        with self._stage(state) as stage:
            updates.update(stage, key, changes, parts)

    def delete(self, id: Id) -> bool:
        """Remove a document, or all the passages of one. Returns whether there was any."""
        return bool(self.delete_many([id]))

    def delete_many(self, ids: Iterable[Id]) -> set[str]:
        """Remove documents, and return those of the ids that were in the store."""
        keys = {as_key(id_) for id_ in ([ids] if isinstance(ids, str) else ids)}
        with self._deleting() as target:
            held = visible(target.transaction, self._scope, holders_of(target.transaction, keys))
            target.remove(each.id for each in held)
        return keys & {name for each in held for name in (each.key, each.source)}

    def delete_where(self, where: Where) -> int:
        """Remove the documents that pass a filter, and return how many there were."""
        tree = parse_narrowing_filter(where)
        with self._deleting() as target:
            ids = documents_to_delete(Snapshot(target.transaction, Cache(target.state), self._scope), tree)
            target.remove(ids)
        return len(ids)

    def delete_folder(self, folder: str | Path) -> int:
        """Remove the files that were synced from a folder, as after moving it, and return how many there were."""
        from searchstore.ingest.moving import forget

        return forget(self._unscoped, folder)

    # Reading

    def get(self, id: Id) -> Document | None:
        """The document with this id, or None."""
        stored = self._read(lambda snapshot: find(snapshot.transaction, id, self._scope))
        return decoded(stored.body) if stored else None

    def get_many(self, ids: Iterable[Id]) -> list[Document | None]:
        """The documents as of one moment, in the order of the ids, with None for each that is missing."""
        keys = [as_key(id_) for id_ in ([ids] if isinstance(ids, str) else ids)]
        bodies = self._read(lambda snapshot: find_bodies(snapshot.transaction, keys, self._scope))
        return [decoded(bodies[key]) if key in bodies else None for key in keys]

    def __getitem__(self, id: Id) -> Document:
        """Like `get`, but a missing document is a KeyError."""
        return decoded(self._read(lambda snapshot: require(snapshot.transaction, id, self._scope)).body)

    def __iter__(self) -> Iterator[Document]:
        return self.export()

    def __contains__(self, id: object) -> bool:
        return self._read(lambda snapshot: find(snapshot.transaction, id, self._scope)) is not None

    def __len__(self) -> int:
        return self._read(count_in_scope)

    def export(self) -> Iterator[Document]:
        """Every document as of one moment, the oldest first."""
        self._state()  # A scope that cannot be applied is refused here.
        with self._caught_up(), self._database.reading() as transaction:
            bodies: Iterable[str] = (stored.body for page in stored_pages(transaction, self._scope) for stored in page)
            if not (self._database.serial or transaction.provisional):
                yield from map(decoded, bodies)
                return
            bodies = list(bodies)
        yield from map(decoded, bodies)

    def search(self, query: str = "", **options: Unpack[SearchOptions]) -> Results:
        """Find the documents that match a query, the best first."""
        checked = checked_options(options)

        def run(snapshot: Snapshot) -> Results:
            results, search = execute.results(snapshot, query, checked, self._embedder)
            return self._completed(results, search, search.where)

        return self._read(run)

    def similar(self, id: Id, **options: Unpack[SearchOptions]) -> Results:
        """The documents most like this one. It takes the options of `search`."""
        checked = checked_options(options)
        where = None if checked["where"] is None else parse_filter(checked["where"])

        def run(snapshot: Snapshot) -> Results:
            search = similar_to(snapshot, require(snapshot.transaction, id, self._scope), checked)
            return self._completed(execute.results_of(search), search, where)

        return self._read(run)

    def suggest(self, prefix: str, limit: int = 10, *, where: Where | None = None) -> list[str]:
        """Real words that complete the prefix, the most frequent first."""
        checked_count("limit", limits.HITS, limit)
        tree = None if where is None else parse_filter(where)
        return self._read(lambda snapshot: suggestions.suggest(snapshot, prefix, limit, filter_for(snapshot, tree)))

    def selectable(self, query: str = "", **options: Unpack[SearchOptions]) -> sa.Subquery:
        """A search as a subquery of (key, score) to join with. It has all the matches unless `limit` is given."""
        checked = checked_options(options)

        def run(snapshot: Snapshot) -> Select:
            search = prepare_search(snapshot, query, checked, self._embedder, capping=False)
            statement = standalone(search, options.get("limit"))
            return materialized(snapshot.transaction, statement) if snapshot.transaction.provisional else statement

        return self._read(run).subquery()

    @property
    def synonyms(self) -> list[list[str]]:
        """Groups of words or phrases that find one another. Assigning saves them in the store."""
        return list(json.loads(self._read(lambda snapshot: snapshot.state.synonyms) or "[]"))

    @synonyms.setter
    def synonyms(self, groups: Iterable[Iterable[str]]) -> None:
        with self._unscoped.writing() as transaction:
            begin_change(transaction)
            write_synonyms(transaction, groups)

    # Looking inside

    def search_sql(self, query: str = "", **options: Unpack[SearchOptions]) -> str:
        """The statement that gives this ranking in any SQL shell, and stays right when it is edited."""
        checked = checked_options(options)
        statement = self._read_whole(
            lambda snapshot: as_printed(execute.begin(snapshot, query, checked, self._embedder))
        )
        return LEGEND + self._database.schema.as_text(statement)

    def explain(self, query: str, id: Id, **options: Unpack[SearchOptions]) -> ScoreExplanation:
        """Say why a document scores as it does for a query, or why it is no hit."""
        checked = checked_options(options)

        def run(snapshot: Snapshot) -> ScoreExplanation:
            stored = require(snapshot.transaction, id, self._scope)
            return explain(
                execute.search_finding(as_ids([stored.id]), snapshot, query, checked, self._embedder), stored
            )

        return self._read(run)

    def analyze(self, text: str) -> list[str]:
        """The terms under which the text would be indexed."""
        return [token.term for token in self.tokens(text)]

    def tokens(self, text: str) -> list[Token]:
        """The terms with their positions, and their offsets into the text."""
        return list(self._read(lambda snapshot: snapshot.state.analyzer).analyze(text))

    def term(self, word: str, limit: int = 100) -> Term:
        """A word's df and idf, and its `limit` postings of highest frequency."""
        checked_count("limit", limits.HITS, limit)
        return self._read_whole(lambda snapshot: statistics.term(snapshot, word, limit))

    def stats(self) -> dict[str, Any]:
        """The store's size, settings and synced sources."""
        from searchstore.ingest.sources import describe_sources

        def run(snapshot: Snapshot) -> dict[str, Any]:
            sources = [] if self._scope else describe_sources(snapshot.transaction)
            return statistics.stats(snapshot) | {"sources": sources}

        return self._read(run)

    def _has_key(self, key: str) -> bool:
        """Whether any document has this key, which tells a filter that passes nothing from a mistyped one."""
        return self._read(lambda snapshot: has_key(snapshot, checked_key(key)))

    def _facet_keys(self) -> list[str]:
        """Keys that look worth a facet."""
        return self._read(statistics.facet_keys)

    def matrix(self, model: Model | None = None) -> Matrix:
        """The term-document matrix, of counts or of a model's scores."""
        return self._read_whole(lambda snapshot: statistics.matrix(snapshot, model))

    def sql(
        self, select: str, *, seconds: float = 10, max_rows: int = limits.HITS, max_bytes: int = limits.FILE_BYTES
    ) -> Table:
        """Run one statement that can only read."""
        checked_count("max_rows", 2**31 - 2, max_rows)
        with self._caught_up():
            return self._unscoped.run_untrusted(select, Allowance(seconds, max_rows, max_bytes))

    # Measuring

    @property
    def model(self) -> Model:
        """What a search uses when it names none. Assigning saves it in the store."""
        return self._read(lambda snapshot: snapshot.state.model)

    @model.setter
    def model(self, model: Model) -> None:
        with self._unscoped.writing() as transaction:
            begin_change(transaction)
            write_model(transaction, model)

    def evaluate(
        self,
        queries: Queries,
        qrels: Qrels,
        *,
        metrics: Sequence[str] = DEFAULT_METRICS,
        **options: Unpack[SearchOptions],
    ) -> Evaluation:
        """Score the ranking against judgments. `queries` and `qrels` are files, or mappings by query id."""
        return experiment(self._read, self._embedder, queries, qrels).evaluate(
            self._with_model(options), metrics or DEFAULT_METRICS
        )

    def tune(
        self,
        /,
        queries: Queries,
        qrels: Qrels,
        *,
        metric: str = "nDCG@10",
        k1: Sequence[float] = K1_GRID,
        b: Sequence[float] = B_GRID,
        weights: Mapping[str, Sequence[float]] | None = None,
        meaning: Sequence[float] = (),
        save: bool = False,
        **options: Any,
    ) -> Tuning:
        """Try every combination of the values given. `save` keeps the best in the store, unless it is worse."""
        grid = Grid(k1, b, weights or {}, meaning)
        tuning = experiment(self._read, self._embedder, queries, qrels).tune(self._with_model(options), metric, grid)
        if save and tuning.is_better:
            with self._unscoped.writing() as transaction:
                write_tuned(transaction, tuning.model, tuning.weights, tuning.meaning)
        return tuning

    def _with_model(self, options: Mapping[str, Any]) -> dict[str, Any]:
        return {**options, "model": options.get("model") or self.model}

    # Upkeep

    def check(self, *, repair: bool = False) -> CheckReport:
        """Recount everything from the documents. `repair` rebuilds the index from them if anything is wrong."""
        from searchstore.maintenance.check import find_problems

        with self._unscoped.reading() as transaction:
            untracked = tracking_problems(transaction)
        problems = find_problems(self._unscoped) + self._model_problems()
        if not (problems and repair):
            return self._after_catching_up(problems, untracked) if repair else CheckReport(problems + untracked)
        with self._unscoped.writing() as transaction:
            problems += rebuild.repair(transaction)
        if self._model_problems() or any(problem.startswith("vectors") for problem in find_problems(self._unscoped)):
            self.reindex()
        return self._after_catching_up(find_problems(self._unscoped), problems + untracked)

    def _model_problems(self) -> list[str]:
        """An embedder that cannot be loaded here, or a store that cannot be read, is no problem of this kind."""
        with suppress(SettingsError, MissingExtraError, DatabaseError), self._unscoped.reading() as transaction:
            if not is_same_model(transaction, read_state(transaction), self._embedder):
                return [f"vectors: {CHANGED}"]
        return []

    def _after_catching_up(self, problems: list[str], before: list[str]) -> CheckReport:
        problems = problems + self._read_whole(lambda snapshot: tracking_problems(snapshot.transaction))
        return CheckReport(problems, repaired=[each for each in before if each not in problems])

    def reindex(
        self,
        fields: FieldChoice = None,
        analyzer: str | None = None,
        *,
        embedder: EmbedderChoice | Literal[False] | None = None,
        unindexed: Sequence[str] | None = None,
        protected: Sequence[str] | None = None,
        stop_words: Sequence[str] | None = None,
        progress: Progress = unwatched,
    ) -> None:
        """Rebuild the index in one transaction.

        None keeps a setting. `fields={}` goes back to the default fields, and `embedder=False` drops the vectors.
        """
        settings = Settings.checked(fields or None, analyzer, unindexed, protected, stop_words)
        settings = settings if fields is None or fields else settings._replace(fields={})
        chosen = self._embedder if embedder is None else Embedder(embedder) if embedder else None
        reindexing.reindex(self._unscoped, settings, chosen, embedder is not None, progress)
        self._embedder = chosen or Embedder()

    def compact(self) -> None:
        """Give unused space back, and with it every trace of deleted documents."""
        self._unscoped.refuse_inside_transaction("compact")
        with self._unscoped.writing() as transaction:
            rebuild.drop_unused_fields(transaction)
        self._unscoped.compact()

    def backup(self, path: str | Path) -> None:
        """Copy the SQLite file as of one moment, while others go on writing."""
        copies.backup(self._unscoped, path)

    def restore(self, path: str | Path, *, progress: Progress = unwatched) -> int:
        """Replace all the contents with a backup's in one step, while others have the store open."""
        return copies.restore(self._unscoped, path, progress)

    def copy(
        self,
        destination: Target,
        *,
        table_prefix: str | None = None,
        schema: str | None = None,
        progress: Progress = unwatched,
    ) -> int:
        """Copy the documents and settings into a new store. Returns how many documents there were."""
        database = self._unscoped
        prefix = database.schema.prefix if table_prefix is None else table_prefix
        with (
            SearchStore(destination, table_prefix=prefix, schema=schema) as target,
            target._unscoped.writing() as written,
            database.reading() as source,
        ):
            return copies.copy(source, written, progress)
