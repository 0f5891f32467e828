"""The public object. It owns every transaction, and delegates the work."""

import copy
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar, Unpack

import sqlalchemy as sa

from searchstore import limits
from searchstore.analysis import Token
from searchstore.database import Target, open_database
from searchstore.database.dialect import Allowance, Table
from searchstore.database.engine import BorrowedDatabase
from searchstore.documents import SOURCE, Document, as_key
from searchstore.errors import SettingsError
from searchstore.evaluation.experiment import B_GRID, K1_GRID, Evaluation, Experiment, Tuning
from searchstore.evaluation.metrics import DEFAULT_METRICS
from searchstore.index import Snapshot
from searchstore.index.settings import checked_fields, configure, write_model
from searchstore.index.snapshot import Reader
from searchstore.index.state import begin_change
from searchstore.index.stored import decoded, find, is_split, require, stored_pages
from searchstore.index.write import Writer, open_writer
from searchstore.inspection import statistics as inspection
from searchstore.inspection.explain import explain
from searchstore.maintenance import rebuild
from searchstore.models import Model
from searchstore.passages import check_chunk, prepare
from searchstore.query.filters import Where, checked_key, parse_filter, parse_narrowing_filter
from searchstore.results import CheckReport, ImportReport, Matrix, Progress, Results, ScoreExplanation, SyncReport, Term
from searchstore.search import execute as answers
from searchstore.search.context import Search
from searchstore.search.exhaustive import standalone
from searchstore.search.filtering import DocumentFilter, has_key, refuse_mistyped
from searchstore.search.options import Request, SearchOptions, checked_count
from searchstore.search.planner import make_plan
from searchstore.search.scoring_sql import LEGEND
from searchstore.search.similar import search_similar
from searchstore.search.spelling import suggestions

if TYPE_CHECKING:
    from sqlalchemy.orm import Session

    from searchstore.readers.judgments import Qrels, Queries

T = TypeVar("T")
Id = str | int


def _unwatched(count: int) -> None:
    pass


class SearchStore:
    """A search store in a SQLite file, in memory, at a database URL or on a SQLAlchemy Engine.

    `fields` (weights by key) and `analyzer` are stored, so a later open needs neither. `timeout` is how many seconds
    a write waits for another. Threads may share one store, and processes one file.
    """

    def __init__(
        self,
        database: Target,
        fields: Mapping[str, float] | Sequence[str] | None = None,
        analyzer: str | None = None,
        *,
        table_prefix: str = "",
        read_only: bool = False,
        create: bool = True,
        timeout: float = 60,
    ) -> None:
        checked = checked_fields(fields, analyzer)
        self.database = open_database(database, table_prefix, read_only=read_only, create=create, timeout=timeout)
        self._read = Reader(self.database)
        try:
            configure(self.database, checked, analyzer)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"SearchStore({self.database.name!r})"

    def using(self, connection: "sa.Connection | Session") -> Self:
        """The same store inside the caller's transaction, which it shares the fate of."""
        view = copy.copy(self)
        view.database = BorrowedDatabase(self.database, connection)
        view._read = Reader(view.database)
        return view

    # Writing

    @contextmanager
    def transaction(self) -> Iterator[Self]:
        """Several writes by this thread, and one commit."""
        with self.database.writing():
            yield self

    def configure(self, fields: Mapping[str, float] | Sequence[str] | None = None, analyzer: str | None = None) -> None:
        """Fix the settings of a store that has none yet, or make sure that they are these."""
        configure(self.database, checked_fields(fields, analyzer), analyzer)

    def add(self, document: Mapping[str, Any], *, chunk: int | None = None) -> str:
        """Add or replace a document, and return its id. `chunk` splits it into passages of so many characters."""
        check_chunk(chunk)
        key, records = prepare(document, chunk)
        with self._writer() as target:
            target.put(key, records)
        return key

    def add_many(self, documents: Iterable[Mapping[str, Any]], *, chunk: int | None = None) -> int:
        """Add all of them or none, in bounded memory. Returns how many there were."""
        check_chunk(chunk)
        count = 0
        with self._writer() as target:
            for count, document in enumerate(documents, 1):  # noqa: B007
                target.put(*prepare(document, chunk))
        return count

    def add_files(
        self,
        *paths: str | Path,
        chunk: int | None = None,
        skip_bad: bool = False,
        progress: Progress = _unwatched,
        **options: Any,
    ) -> ImportReport:
        """Add the documents of all the files or of none. `options` are those of `readers.ReadOptions`."""
        from searchstore.ingest.files import import_files

        check_chunk(chunk)
        return import_files(self.database, paths, options, chunk, skip_bad, progress)

    def sync(
        self,
        folder: str | Path,
        *,
        glob: str | Sequence[str] = (),
        chunk: int | None = None,
        dry_run: bool = False,
        progress: Progress = _unwatched,
    ) -> SyncReport:
        """Add a folder's new files, replace the changed ones, and remove those that are gone."""
        from searchstore.ingest.folders import sync

        check_chunk(chunk)
        return sync(
            self.database,
            Path(folder).expanduser(),
            [glob] if isinstance(glob, str) else glob,
            chunk,
            dry_run,
            progress,
        )

    def delete(self, id: Id) -> bool:
        """Remove a document, or all the passages of one. Returns whether there was any."""
        return bool(self.delete_many([id]))

    def delete_many(self, ids: Iterable[Id]) -> set[str]:
        """Returns those of the ids that were in the store."""
        keys = {as_key(id_) for id_ in ([ids] if isinstance(ids, str) else ids)}
        with self._writer() as target:
            held = target.holders(keys)
            target.remove(row[0] for row in held)
        return keys & {name for row in held for name in row[1:]}

    def delete_where(self, where: Where) -> int:
        """Remove the documents that pass a filter, and return how many there were."""
        tree = parse_narrowing_filter(where)
        with self._writer() as target:
            if target.state.doc_count:
                refuse_mistyped(target.transaction, tree)
            ids = DocumentFilter(target.transaction, tree).everything().tolist()
            target.remove(ids)
        return len(ids)

    def delete_folder(self, folder: str | Path) -> int:
        """Remove the files that were synced from a folder, as after moving it, and return how many there were."""
        from searchstore.ingest.folders import forget

        return forget(self.database, Path(folder).expanduser())

    @contextmanager
    def _writer(self) -> Iterator[Writer]:
        with self.database.writing() as transaction, open_writer(transaction) as target:
            yield target

    # Reading

    def get(self, id: Id) -> Document | None:
        stored = self._read(lambda index: find(index.transaction, id))
        return decoded(stored.body) if stored else None

    def __getitem__(self, id: Id) -> Document:
        """Like `get`, but a missing document is an error."""
        return decoded(self._read(lambda index: require(index.transaction, id)).body)

    def __iter__(self) -> Iterator[Document]:
        return self.export()

    def __contains__(self, id: object) -> bool:
        return self._read(lambda index: find(index.transaction, id)) is not None

    def __len__(self) -> int:
        return self._read(lambda index: index.state.doc_count)

    def export(self) -> Iterator[Document]:
        """Every document as of one moment, the oldest first."""
        with self.database.reading() as transaction:
            bodies: Iterable[str] = (stored.body for page in stored_pages(transaction) for stored in page)
            if not self.database.serial:
                yield from map(decoded, bodies)
                return
            bodies = list(bodies)
        yield from map(decoded, bodies)

    def search(self, query: str = "", **options: Unpack[SearchOptions]) -> Results:
        request = Request.of(options)

        def run(index: Snapshot) -> Results:
            plan = make_plan(index, query, request)
            results = answers.results(Search(index, plan, request))
            results.respell = lambda: self._read(
                lambda later: suggestions.respell(later, query, plan.typed, request.filter)
            )
            return results

        return self._read(run)

    def similar(self, id: Id, **options: Unpack[SearchOptions]) -> Results:
        """The documents most like this one. It takes the options of `search`."""
        return self._read(lambda index: search_similar(index, require(index.transaction, id), Request.of(options)))

    def suggest(self, prefix: str, limit: int = 10, *, where: Where | None = None) -> list[str]:
        """Real words that complete the prefix, the most frequent first."""
        checked_count("limit", limits.HITS, limit)
        tree = None if where is None else parse_filter(where)
        return self._read(lambda index: suggestions.suggest(index, prefix, limit, tree))

    def selectable(self, query: str = "", **options: Unpack[SearchOptions]) -> sa.Subquery:
        """A search as a subquery of (key, score) to join with. It has all the matches unless `limit` is given."""
        return self._search(query, options, lambda search: standalone(search, paged="limit" in options)).subquery()

    # Looking inside

    def search_sql(self, query: str = "", **options: Unpack[SearchOptions]) -> str:
        """A statement that gives the same ranking in any SQL shell."""
        statement = self._search(query, options, lambda search: standalone(search, paged=True))
        return LEGEND + self.database.schema.as_text(statement)

    def explain(self, query: str, id: Id, **options: Unpack[SearchOptions]) -> ScoreExplanation:
        return self._search(query, options, lambda search: explain(search, require(search.index.transaction, id)))

    def analyze(self, text: str) -> list[str]:
        """The terms under which the text would be indexed."""
        return [token.term for token in self.tokens(text)]

    def tokens(self, text: str) -> list[Token]:
        """The terms with their positions, and their offsets into the text."""
        return list(self._read(lambda index: index.state.analyzer).analyze(text))

    def term(self, word: str, limit: int = 100) -> Term:
        """A word's df and idf, and its `limit` postings of highest frequency."""
        checked_count("limit", limits.HITS, limit)
        return self._read(lambda index: inspection.term(index, word, limit))

    def stats(self) -> dict[str, Any]:
        return self._read(inspection.stats)

    def has_key(self, key: str) -> bool:
        """Whether any document has this key, which tells a filter that passes nothing from a mistyped one."""
        return self._read(lambda index: has_key(index.transaction, checked_key(key)))

    def facet_keys(self) -> list[str]:
        """Keys that look worth a facet."""
        return self._read(inspection.facet_keys)

    def matrix(self, model: Model | None = None) -> Matrix:
        """The term-document matrix, of counts or of a model's scores."""
        return self._read(lambda index: inspection.matrix(index, model))

    def sql(
        self, select: str, *, seconds: float = 10, max_rows: int = limits.HITS, max_bytes: int = limits.FILE_BYTES
    ) -> Table:
        """Run one statement that can only read."""
        checked_count("max_rows", 2**31 - 2, max_rows)
        return self.database.run_untrusted(select, Allowance(seconds, max_rows, max_bytes))

    def _search(self, query: str, options: SearchOptions, use: Callable[[Search], T]) -> T:
        request = Request.of(options)
        return self._read(lambda index: use(Search(index, make_plan(index, query, request), request)))

    # Measuring

    @property
    def model(self) -> Model:
        """What a search uses when it names none. Assigning saves it in the store."""
        return self._read(lambda index: index.state.model)

    @model.setter
    def model(self, model: Model) -> None:
        if not isinstance(model, Model):
            raise SettingsError(f"the model must be BM25(…) or TfIdf(), not {model!r}")
        with self.database.writing() as transaction:
            begin_change(transaction)
            write_model(transaction, model)

    def evaluate(
        self,
        queries: "Queries",
        qrels: "Qrels",
        *,
        model: Model | None = None,
        metrics: Sequence[str] = DEFAULT_METRICS,
    ) -> Evaluation:
        """`queries` and `qrels` are files, or mappings by query id."""
        return self._experiment(queries, qrels).evaluate(model or self.model, metrics or DEFAULT_METRICS)

    def tune(
        self,
        queries: "Queries",
        qrels: "Qrels",
        *,
        metric: str = "nDCG@10",
        k1: Sequence[float] = K1_GRID,
        b: Sequence[float] = B_GRID,
        save: bool = False,
    ) -> Tuning:
        tuning = self._experiment(queries, qrels).tune(self.model, metric, k1, b)
        if save:
            self.model = tuning.model
        return tuning

    def _experiment(self, queries: "Queries", qrels: "Qrels") -> Experiment:
        from searchstore.readers.judgments import read_qrels, read_queries

        texts, judgments = read_queries(queries), read_qrels(qrels)
        judged = {id_ for each in judgments.values() for id_ in each}
        split = self._read(lambda index: {id_ for id_ in judged if is_split(index.transaction, id_)})

        def rank(query: str, model: Model, depth: int) -> list[tuple[str, float]]:
            options: SearchOptions = {"model": model, "limit": depth, "collapse": SOURCE if split else None}
            return self._search(query, options, answers.ranked_ids)

        return Experiment(rank, lambda id_: id_ in split or id_ in self, texts, judgments)

    # Upkeep

    def check(self, *, repair: bool = False) -> CheckReport:
        """Recount everything from the documents. `repair` rebuilds the index from them if anything is wrong."""
        from searchstore.maintenance.check import find_problems

        problems = find_problems(self.database)
        if not (problems and repair):
            return CheckReport(problems)
        with self.database.writing() as transaction:
            problems += rebuild.repair(transaction)
        return CheckReport(find_problems(self.database), repaired=problems)

    def reindex(
        self,
        fields: Mapping[str, float] | Sequence[str] | None = None,
        analyzer: str | None = None,
        *,
        progress: Progress = _unwatched,
    ) -> None:
        """Rebuild the index in one transaction. None keeps a setting, and `fields={}` searches every key again."""
        checked = checked_fields(fields or None, analyzer)
        with self.database.writing() as transaction:
            rebuild.reindex(transaction, None if fields is None else checked or {}, analyzer, progress)

    def compact(self) -> None:
        """Give unused space back, and with it every trace of deleted documents."""
        self.database.refuse_inside_transaction("compact")
        with self.database.writing() as transaction:
            rebuild.drop_unused_fields(transaction)
        self.database.compact()

    def backup(self, path: str | Path) -> None:
        """Copy the SQLite file as of one moment, while others go on writing."""
        rebuild.backup(self.database, path)

    def copy(self, destination: Target, *, table_prefix: str | None = None, progress: Progress = _unwatched) -> int:
        """Copy the documents and settings into a new store. Returns how many documents there were."""
        prefix = self.database.schema.prefix if table_prefix is None else table_prefix
        with (
            SearchStore(destination, table_prefix=prefix) as target,
            target.database.writing() as written,
            self.database.reading() as source,
        ):
            return rebuild.copy(source, written, progress)
