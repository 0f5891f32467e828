"""Does the slow part of a write before the writers' lock is taken: it analyzes the text, and computes the vectors."""

import pickle
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import batched
from tempfile import SpooledTemporaryFile
from typing import Self

from searchstore.database import Database
from searchstore.documents import Record, own_vector
from searchstore.errors import BusyError
from searchstore.index.scope import Scope
from searchstore.index.state import State
from searchstore.index.stored import Origin
from searchstore.index.write.embedding import AT_ONCE, IN_MEMORY_BYTES, Vectors
from searchstore.index.write.vocabulary import Vocabulary
from searchstore.index.write.writer import Sink, Writer, open_writer
from searchstore.semantic.embedder import Embedder, identity_of, text_of

AHEAD_DOCUMENTS, AHEAD_CHARACTERS = 1_000, 2_000_000
"""So much of a write is analyzed before the lock. Holding all of a longer one in memory would have no bound."""


class Stage:
    """What one write has worked out beforehand. `known` is the state of the store as it was last read."""

    def __init__(self, database: Database, embedder: Embedder, known: State, scope: Scope | None) -> None:
        self.database = database
        self.known = known
        self.scope = scope
        self.vectors = Vectors(database, embedder, known.embedder) if known.embedder else None
        self.vocabulary: Vocabulary | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self.vectors:
            self.vectors.close()

    def expect(self, records: Iterable[Record]) -> None:
        """Prepare for these documents. The write may turn out to have others, and is still right."""
        expected = []
        size = 0
        rules = self.known.rules
        for record in records:
            size = size + len(record.body)
            if size <= AHEAD_CHARACTERS:
                expected.append(record)
        if expected:
            self.vocabulary = self.vocabulary or Vocabulary(self.known.analyzer)
            self.vocabulary.number([text for record in expected for _, text in rules.texts(record.values)])
        if self.vectors:
            for some in batched(expected, AT_ONCE, strict=False):
                self.embed(some)

    def embed(self, records: Sequence[Record]) -> None:
        assert self.vectors, "only a store with an embedder has vectors"
        texts = ["" if own_vector(record.document) else text_of(self.known.rules, record.values) for record in records]
        for record, embedded in zip(records, self.vectors.of(texts), strict=True):
            record.embedded = embedded

    @contextmanager
    def writing(self) -> Iterator[Sink]:
        """A writer for a user's documents."""
        if self.vectors is None:
            with self.locked() as writer:
                yield writer
        else:
            with ExitStack() as stack:
                staged = _EmbeddingSink(self, stack)
                yield staged
                staged.locked()

    @contextmanager
    def locked(self) -> Iterator[Writer]:
        vocabulary = self.vocabulary
        self.vocabulary = None
        with self.database.writing() as transaction, open_writer(transaction, vocabulary, self.scope) as writer:
            now = writer.state
            then = self.known
            if identity_of(now.embedder) != identity_of(then.embedder) or (now.embedder and now.rules != then.rules):
                raise BusyError(
                    "the store's embedder or fields were changed during this write, which is undone; try again"
                )
            yield writer


class _EmbeddingSink:
    """Keeps documents with their vectors in a temporary file, so that no model runs under the lock."""

    def __init__(self, stage: Stage, stack: ExitStack) -> None:
        self.state = stage.known
        self._stage = stage
        self._stack = stack
        self._file = stack.enter_context(SpooledTemporaryFile(IN_MEMORY_BYTES))  # noqa: SIM115
        self._waiting: list[tuple[str, Sequence[Record], Origin | None, Origin | None]] = []
        self._pages = 0
        self._writer: Writer | None = None

    def put(
        self, key: str, records: Sequence[Record], origin: Origin | None = None, expected: Origin | None = None
    ) -> None:
        self._waiting.append((key, records, origin, expected))
        if len(self._waiting) >= AT_ONCE:
            self._embed()

    def locked(self) -> Writer:
        if self._waiting:
            self._embed()
        if self._writer is None:
            self._writer = self._stack.enter_context(self._stage.locked())
        if self._pages:
            self._file.seek(0)
            for put in (put for _ in range(self._pages) for put in pickle.load(self._file)):
                self._writer.put(*put)
            self._file.truncate(self._file.seek(0))
            self._pages = 0
        return self._writer

    def _embed(self) -> None:
        self._stage.embed([record for _, each, *_ in self._waiting for record in each])
        pickle.dump(self._waiting, self._file)
        self._waiting = []
        self._pages = self._pages + 1
