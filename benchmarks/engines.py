"""Each engine behind one interface, with its best settings. Every search returns ten stored documents."""

import shutil
import sqlite3
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from benchmarks.workload import Query

Document = dict[str, Any]


def right_words(query: Query) -> list[str]:
    return [word.rpartition("/")[2] for word in query.words]


class Engine:
    name: str
    kinds = frozenset(["any", "all", "phrase", "prefix", "fuzzy", "facet", "sorted", "snippets", "filter"])

    def __init__(self, folder: Path) -> None:
        self.folder = folder / self.name

    def clear(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir(parents=True)

    def files(self) -> list[Path]:
        return [path for path in self.folder.rglob("*") if path.is_file()]

    def size(self) -> int:
        return sum(file.stat().st_size for file in self.files())

    def warm(self) -> None:
        """Read the files once, so that no engine is timed on the disk."""
        for path in self.files():
            with path.open("rb") as file:
                while file.read(1 << 24):
                    pass

    def can(self, query: Query) -> bool:
        return ("filter" if query.where else query.kind) in self.kinds

    def tidy(self) -> None:
        """Upkeep that makes searches faster. It is left out of the load time."""

    def close(self) -> None:
        pass


class SearchStoreEngine(Engine):
    name = "searchstore"

    def __init__(self, folder: Path, target: str | None = None) -> None:
        super().__init__(folder)
        self.options: dict[str, Any] = {}
        self.target = target or str(self.folder / "store.db")

    def open(self) -> None:
        from searchstore import SearchStore

        self.store = SearchStore(self.target, fields=["title", "text"])

    def close(self) -> None:
        self.store.close()

    def load(self, documents: Iterable[Document]) -> None:
        self.store.add_many(documents)

    def add(self, document: Document) -> None:
        self.store.add(document)

    def delete(self, document: Document) -> None:
        self.store.delete(document["id"])

    def search(self, query: Query, depth: int = 10, **options: Any) -> Any:
        text = " ".join(query.words)
        if query.kind in ("phrase", "prefix"):
            text, options["syntax"] = f'"{text}"' if query.kind == "phrase" else f"{text}*", True
        elif query.kind == "all":
            options["match"] = "all"
        elif query.kind == "fuzzy":
            text, options["fuzzy"] = " ".join(word.partition("/")[0] for word in query.words), True
        elif query.kind == "typing":
            options |= {"prefix": True, "fuzzy": True}
        elif query.kind == "facet":
            options |= {"count": True, "facets": ["source"]}
        elif query.kind == "sorted":
            options["sort"] = "-price"
        if query.where:
            key, operator, value = query.where
            options["where"] = {key: value if operator == "=" else {"$lt": value}}
        results = self.store.search(text, limit=depth, **self.options | options)
        if query.kind == "snippets":
            for hit in results:
                hit.snippet().html  # noqa: B018
        return results

    def ids(self, query: Query) -> list[str]:
        return [hit.id for hit in self.search(query)]


class Fts5Engine(Engine):
    """Ranks on row ids alone, and fetches the text of the ten best afterwards. Filters join a narrow table."""

    name = "FTS5"

    def open(self) -> None:
        self.db = sqlite3.connect(self.folder / "fts5.db")
        self.db.executescript(
            """PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA mmap_size = 2000000000;
            PRAGMA cache_size = -65536;
            CREATE VIRTUAL TABLE IF NOT EXISTS docs USING fts5(title, text, tokenize = porter);
            CREATE TABLE IF NOT EXISTS meta (id INTEGER PRIMARY KEY, source, owner, price)"""
        )

    def close(self) -> None:
        self.db.close()

    def load(self, documents: Iterable[Document], verb: str = "INSERT") -> None:
        meta = []

        def rows() -> Iterable[tuple[Any, ...]]:
            for each in documents:
                meta.append((int(each["id"]), each.get("source"), each.get("owner"), each.get("price")))
                yield meta[-1][0], each["title"], each["text"]

        with self.db:
            self.db.executemany(f"{verb} INTO docs (rowid, title, text) VALUES (?, ?, ?)", rows())
            self.db.executemany(f"{verb} INTO meta VALUES (?, ?, ?, ?)", meta)

    def tidy(self) -> None:
        with self.db:
            self.db.execute("INSERT INTO docs (docs) VALUES ('optimize')")

    def add(self, document: Document) -> None:
        self.load([document], "REPLACE")

    def delete(self, document: Document) -> None:
        with self.db:
            self.db.execute("DELETE FROM docs WHERE rowid = ?", [int(document["id"])])
            self.db.execute("DELETE FROM meta WHERE id = ?", [int(document["id"])])

    def search(self, query: Query) -> Any:
        quoted = [f'"{word}"' for word in right_words(query)]
        match = {"all": " AND ", "phrase": " + "}.get(query.kind, " OR ").join(quoted) + "*" * (query.kind == "prefix")
        if query.kind == "snippets":
            marked = "snippet(docs, -1, '<mark>', '</mark>', '…', 32)"
            sql = f"SELECT rowid, title, text, {marked} FROM docs WHERE docs MATCH ? ORDER BY rank LIMIT 10"
            return self.db.execute(sql, [match]).fetchall()
        joined = "docs CROSS JOIN meta ON meta.id = docs.rowid WHERE docs MATCH ?"
        source = "{} AND {} {} {}".format(joined, *query.where) if query.where else "docs WHERE docs MATCH ?"
        if query.kind == "facet":  # The count is the sum of the facet's.
            self.db.execute(f"SELECT source, count(*) FROM {joined} GROUP BY source", [match]).fetchall()
        best = f"SELECT docs.rowid AS id, bm25(docs) AS score FROM {source} ORDER BY score LIMIT 10"
        if query.kind == "sorted":
            best = f"SELECT id, -price AS score FROM {joined} ORDER BY score LIMIT 10"
        sql = f"SELECT id, title, text FROM ({best}) CROSS JOIN docs ON docs.rowid = id ORDER BY score"
        return self.db.execute(sql, [match]).fetchall()

    def ids(self, query: Query) -> list[str]:
        return [str(row[0]) for row in self.search(query)]


class TantivyEngine(Engine):
    name = "Tantivy"
    kinds = frozenset(["any", "all", "phrase", "facet", "sorted", "snippets", "filter"])

    def open(self) -> None:
        import tantivy

        schema = tantivy.SchemaBuilder()
        schema.add_text_field("id", stored=True, tokenizer_name="raw", index_option="basic")
        schema.add_text_field("text", stored=True, tokenizer_name="en_stem")
        schema.add_text_field("source", stored=True, fast=True, tokenizer_name="raw", index_option="basic")
        schema.add_integer_field("owner", stored=True, indexed=True)
        schema.add_float_field("price", stored=True, indexed=True, fast=True)
        self.tantivy, self.schema = tantivy, schema.build()
        self.index = tantivy.Index(self.schema, str(self.folder))
        self.index.config_reader("manual")
        self.searcher, self.writer = self.index.searcher(), None

    def close(self) -> None:
        if self.writer:
            self.writer.wait_merging_threads()
        self.writer = None

    def load(self, documents: Iterable[Document]) -> None:
        self.writer = self.writer or self.index.writer(256_000_000, 1)  # One thread leaves one segment to search.
        for each in documents:
            # Title and text share a field, which halves the lists that a search reads.
            document = self.tantivy.Document(
                id=each["id"], text=[each["title"], each["text"]], source=each.get("source", "")
            )
            document.add_integer("owner", each.get("owner", 0))
            document.add_float("price", each.get("price", 0))
            self.writer.add_document(document)
        self.writer.commit()
        self.index.reload()
        self.searcher = self.index.searcher()

    def add(self, document: Document) -> None:
        self._remove(document)
        self.load([document])

    def delete(self, document: Document) -> None:
        self._remove(document)
        self.load([])

    def _remove(self, document: Document) -> None:
        self.writer = self.writer or self.index.writer(50_000_000, 1)
        self.writer.delete_documents_by_term("id", document["id"])

    def search(self, query: Query) -> Any:
        text = " ".join(f"+{word}" if query.kind == "all" else word for word in query.words)
        text = f'"{text}"' if query.kind == "phrase" else text
        if query.where:
            key, operator, value = query.where
            text = f"+({text}) +{key}:{value if operator == '=' else f'[0 TO {value}}}'}^0"
        parsed = self.index.parse_query(text, ["text"])
        if query.kind == "facet":
            self.searcher.aggregate(parsed, {"source": {"terms": {"field": "source"}}})
        found = self.searcher.search(
            parsed, 10, count=False, order_by_field="price" if query.kind == "sorted" else None
        )
        documents = [self.searcher.doc(address) for _, address in found.hits]
        if query.kind == "snippets":
            snippets = self.tantivy.SnippetGenerator.create(self.searcher, parsed, self.schema, "text")
            return [snippets.snippet_from_doc(document).to_html() for document in documents]
        return [document.to_dict() for document in documents]

    def ids(self, query: Query) -> list[str]:
        words = [word for word in query.words if len(word.encode()) < 40]  # Its tokenizer drops longer ones.
        return [document["id"][0] for document in self.search(Query(words))] if words else []


class Bm25sEngine(Engine):
    """It cannot update, and keeps its index and all the documents in memory."""

    name = "bm25s"
    kinds = frozenset(["any"])
    model: Any = None

    def open(self) -> None:
        import bm25s
        import Stemmer

        self.bm25s, self.stemmer = bm25s, Stemmer.Stemmer("english")
        if self.model is None and any(self.folder.iterdir()):
            self.model = bm25s.BM25.load(self.folder, load_corpus=True, show_progress=False)

    def load(self, documents: Iterable[Document]) -> None:
        documents = list(documents)
        texts = [f"{each['title']} {each['text']}" for each in documents]
        model = self.bm25s.BM25(k1=1.2, b=0.75, backend="auto")  # It takes numba where that is installed.
        model.index(self.bm25s.tokenize(texts, stemmer=self.stemmer, show_progress=False), show_progress=False)
        model.save(self.folder, corpus=documents, show_progress=False)

    def search(self, query: Query) -> Any:
        tokens = [term for term in self.stemmer.stemWords(query.words) if term in self.model.vocab_dict]
        return self.model.retrieve([tokens], k=10, show_progress=False, n_threads=1).documents[0] if tokens else []

    def ids(self, query: Query) -> list[str]:
        return [document["id"] for document in self.search(query)]


ENGINES: dict[str, Any] = {each.name: each for each in (SearchStoreEngine, Fts5Engine, TantivyEngine, Bm25sEngine)}
