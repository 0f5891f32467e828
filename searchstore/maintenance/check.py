"""Audits a store against its documents. It shares no code with the writer, so that one fault cannot hide in both.

What the documents imply is summed into a checksum for each term, so the postings are never all in memory.
"""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

import orjson
import sqlalchemy as sa

from searchstore import fields
from searchstore.analysis import spelling
from searchstore.database import Database, Transaction
from searchstore.documents import SOURCE, as_time, flatten, own_vector
from searchstore.errors import SearchStoreError
from searchstore.fields import digest
from searchstore.index.postings import OPEN
from searchstore.index.state import read_state
from searchstore.index.stored import Stored, stored_pages
from searchstore.kernel import blocks
from searchstore.maintenance.packed import entries_in, term_ids_in, word_ids_in
from searchstore.semantic.embedder import digest_of, embedded_as, text_of
from searchstore.tables import LOCATOR_BASE, SORTED_CHARACTERS, ValueType, is_long

_EXAMPLES = 3
_PAGE_ROWS = 50_000


def find_problems(database: Database) -> list[str]:
    found: dict[str, list[object]] = defaultdict(list)
    counts: Counter[str] = Counter()
    failure = []
    try:
        with database.reading() as transaction:
            if damage := transaction.schema.dialect.damage(transaction):
                return [f"the database file is damaged: {line}" for line in damage]
            for problem, example in _Audit(transaction).problems():
                counts[problem] += 1
                if counts[problem] <= _EXAMPLES:
                    found[problem].append(example)
    except (SearchStoreError, TypeError, ValueError, LookupError) as error:
        failure = [f"the store cannot be read to its end: {error}"]
    return [f"{problem} ({counts[problem]:,}): {', '.join(map(repr, found[problem]))}" for problem in found] + failure


class _Audit:
    def __init__(self, transaction: Transaction) -> None:
        self._transaction = transaction
        self._schema = transaction.schema
        self._state = read_state(transaction)
        self._lengths: dict[int, int] = {}
        self._field_lengths: dict[tuple[int, int], int] = {}
        self._listed_sums: dict[str, dict[int, int]] = {"terms": defaultdict(int), "words": defaultdict(int)}
        self._holder_sums: dict[str, dict[str, int]] = {"terms": defaultdict(int), "words": defaultdict(int)}
        self._doc_freqs: Counter[str] = Counter()
        self._word_freqs: Counter[str] = Counter()
        self._posting_sums: dict[str, int] = defaultdict(int)
        self._position_sums: dict[str, int] = defaultdict(int)

    def problems(self) -> Iterator[tuple[str, object]]:
        schema = self._schema
        present = self._transaction.table_names() | self._transaction.index_names()
        yield from (("a table, view or index is missing", name) for name in sorted(schema.definitions - present))
        tables = (schema.attributes, schema.lengths, schema.term_lists, schema.vectors)
        rows_seen = Counter[str]()
        for page in stored_pages(self._transaction):
            rows: dict[int, dict[sa.Table, list[Any]]] = defaultdict(lambda: defaultdict(list))
            for table in tables:
                within = table.c.doc_id.between(page[0].id, page[-1].id)
                for doc_id, *row in self._transaction.run(sa.select(table).where(within)):
                    rows[doc_id][table].append(row)
            for stored in page:
                rows_seen.update({table.name: len(each) for table, each in rows[stored.id].items()})
                yield from self._document(stored, rows[stored.id])
        for table in tables:
            if stray := self._count(table) - rows_seen[table.name]:
                yield f"{table.name} has rows of no document", stray
        yield from self._totals()
        yield from self._terms()
        yield from self._words()

    def _document(self, stored: Stored, rows: dict[sa.Table, list[Any]]) -> Iterator[tuple[str, object]]:
        self._lengths[stored.id] = 0
        try:
            document = orjson.loads(stored.body)
            values = flatten(document)
        except orjson.JSONDecodeError, AttributeError, SearchStoreError:
            yield "documents.body is not a valid document", stored.key
            return
        source = values.get(SOURCE)
        rules = self._state.rules
        texts = rules.texts(values)
        if values.pop("id", None) != [stored.key] or stored.source != (str(source[0]) if source else None):
            yield "documents.key or source differs from the body", stored.key
        saved = self._state.embedder
        own = own_vector(document)
        if saved or own or rows[self._schema.vectors]:
            text = text_of(rules, values) if saved else ""
            wanted = {(digest_of(text), saved["dimensions"])} if saved and text else set()
            wanted = {(embedded_as(own).digest, len(own))} if own else wanted
            if wanted != {(digest_, len(vector)) for _, digest_, vector in rows[self._schema.vectors]}:
                yield "vectors differ from the document", stored.key
        searched = {key for key, _ in texts}
        expected = {
            (key, n): _described(each, key in searched)
            for key, found in rules.indexed(values).items()
            for n, each in enumerate(found or [()])
        }
        if expected != {(key, n): _decoded(stored.body, *cells) for key, n, *cells in rows[self._schema.attributes]}:
            yield "attributes differ from the document", stored.key

        freqs: Counter[tuple[str, int]] = Counter()
        words: set[str] = set()
        next_position: Counter[str] = Counter()
        for key, text in texts:
            name = rules.field_of(key, self._state.fields)
            if name not in self._state.fields:
                yield "fields lacks a searched key", name
                continue
            field_id = self._state.fields[name].id
            origin = next_position[name]
            end = 0
            for term, position, width, _, _, word in self._state.analyzer.analyze(text):
                freqs[term, field_id] += 1
                words.add(word)
                self._position_sums[term] += hash((stored.id, field_id, origin + position, width))
                end = position + width
            next_position[name] = origin + end + blocks.ITEM_GAP
        for (term, field_id), freq in freqs.items():
            self._posting_sums[term] += hash((stored.id, field_id, freq))
        self._doc_freqs.update({term for term, _ in freqs})
        self._word_freqs.update(words - {""})
        self._lengths[stored.id] = freqs.total()
        if stored.length != freqs.total():
            yield "documents.length is wrong", stored.key
        lengths: Counter[int] = Counter()
        for (_, field_id), freq in freqs.items():
            lengths[field_id] += freq
        self._field_lengths |= {(stored.id, field_id): length for field_id, length in lengths.items()}
        if lengths != dict(rows[self._schema.lengths]):
            yield "lengths differ from the document", stored.key
        yield from self._lists(stored, rows[self._schema.term_lists], {term for term, _ in freqs}, words - {""})

    def _lists(self, stored: Stored, rows: list[Any], terms: set[str], words: set[str]) -> Iterator[tuple[str, object]]:
        if len(rows) != 1:
            yield "term_lists lacks a document", stored.key
            return
        ((term_ids, word_ids),) = rows
        listed = {"terms": term_ids_in(term_ids), "words": word_ids_in(word_ids)}
        for table, held in (("terms", terms), ("words", words)):
            for id_ in listed[table]:
                self._listed_sums[table][id_] += hash(stored.key)
            for text in held:
                self._holder_sums[table][text] += hash(stored.key)

    def _totals(self) -> Iterator[tuple[str, object]]:
        if self._state.doc_count != len(self._lengths):
            yield f"store.doc_count should be {len(self._lengths)}", self._state.doc_count
        if self._state.total_length != sum(self._lengths.values()):
            yield f"store.total_length should be {sum(self._lengths.values())}", self._state.total_length
        doc_counts = Counter[int]()
        totals = Counter[int]()
        for (_, field_id), length in self._field_lengths.items():
            doc_counts[field_id] += 1
            totals[field_id] += length
        for name, field in self._state.fields.items():
            if (field.doc_count, field.total_length) != (doc_counts[field.id], totals[field.id]):
                yield "a field's totals are wrong", name
        if self._state.last_doc_id < max(self._lengths, default=0):
            yield "store.last_doc_id is below a document's id", self._state.last_doc_id

    def _terms(self) -> Iterator[tuple[str, object]]:
        schema = self._schema
        run = self._transaction.run
        posting_rows = block_rows = 0
        for page in self._term_pages():
            first = page[0][0]
            last = page[-1][0]
            postings = defaultdict(list)
            packed = defaultdict(list)
            for term_id, *row in run(sa.select(schema.postings).where(schema.postings.c.term_id.between(first, last))):
                postings[term_id].append(tuple(row))
            for block in sorted(
                run(sa.select(schema.blocks).where(schema.blocks.c.id.between(first << 32, last << 32 | OPEN)))
            ):
                packed[block[0] >> 32].append(block)
            for term_id, term, doc_freq in page:
                posting_rows += len(postings[term_id])
                block_rows += len(packed[term_id])
                if doc_freq != self._doc_freqs.pop(term, None):
                    yield "terms.doc_freq is wrong", term
                elif self._listed_sums["terms"][term_id] != self._holder_sums["terms"][term]:
                    yield "term_lists differ from the documents", term
                if sum(map(hash, postings[term_id])) != self._posting_sums.get(term, 0):
                    yield "postings differ from the documents", term
                elif not self._blocks_agree(term, packed[term_id], postings[term_id]):
                    yield "blocks differ from the documents", term
        yield from (("terms lacks a term", term) for term in self._doc_freqs)
        for table, known in ((schema.postings, posting_rows), (schema.blocks, block_rows)):
            if stray := self._count(table) - known:
                yield f"{table.name} has rows of no term", stray

    def _term_pages(self) -> Iterator[list[tuple[Any, ...]]]:
        page = []
        size = 0
        for row in self._transaction.run(sa.select(self._schema.terms).order_by(self._schema.terms.c.id)):
            page.append(row)
            size += self._doc_freqs[row[1]] + 1
            if size >= _PAGE_ROWS:
                yield page
                page = []
                size = 0
        if page:
            yield page

    def _blocks_agree(self, term: str, rows: list[Any], postings: list[Any]) -> bool:
        expected = iter(sorted(postings))
        checksum = bound = 0
        for block_id, data in rows:
            try:
                entries = list(entries_in(data))
            except ValueError:
                return False
            for doc, field_id, tf_class, field_length, length, occurrences in entries:
                if (doc, field_id, len(occurrences)) != next(expected, None) or not bound < doc <= block_id & OPEN:
                    return False
                true_lengths = self._field_lengths[doc, field_id], self._lengths[doc]
                if [field_length, length] != [bisect_right(blocks.LENGTH_CORNERS, each) - 1 for each in true_lengths]:
                    return False
                if tf_class != bisect_left(blocks.TF_CORNERS, len(occurrences)):
                    return False
                checksum += sum(hash((doc, field_id, position, width)) for position, width in occurrences)
            if not entries:
                return False
            bound = block_id & OPEN
        return next(expected, None) is None and checksum == self._position_sums.get(term, 0)

    def _words(self) -> Iterator[tuple[str, object]]:
        words = self._schema.words
        terms = self._schema.terms
        with_terms = sa.select(words, terms.c.term).outerjoin(terms, terms.c.id == words.c.term_id)
        for spelled, word, doc_freq, id_, _, term in self._transaction.run(with_terms):
            if doc_freq != self._word_freqs.pop(word, None) or term is None or spelled != spelling(word):
                yield "words has a wrong row", word
            elif self._listed_sums["words"][id_] != self._holder_sums["words"][word]:
                yield "term_lists differ from the documents", word
        yield from (("words lacks a word", word) for word in self._word_freqs)

    def _count(self, table: sa.Table) -> int:
        count: int = self._transaction.run(sa.select(sa.func.count()).select_from(table))[0][0]
        return count


def _described(value: Any, searched: bool) -> tuple[object, ...]:
    """The value, whether it is a truth value, and the digest, sort key and time that its row should have."""
    if not isinstance(value, str):
        return value, isinstance(value, bool), digest(str(value)) if searched and type(value) in (int, float) else None
    return value, digest(value) if searched or is_long(value) else None, fields.sort_key(value), as_time(value)


def _decoded(body: str, type_: int, number: Any, string: str, *optional: Any) -> tuple[object, ...]:
    whole, sort_key, time, long_string = optional
    if type_ < ValueType.STRING:
        exact = int(number) if number == int(number) and -(2**63) <= number < 2**63 else float(number)
        values = {ValueType.NOTHING: (), ValueType.BOOLEAN: bool(number), ValueType.NUMBER: exact}
        return values.get(ValueType(type_)), type_ == ValueType.BOOLEAN, whole
    if type_ == ValueType.LONG_STRING:
        start, size = divmod(int(number), LOCATOR_BASE)
        try:
            string = long_string or str(orjson.loads(body[start - 1 : start - 1 + size]))
        except orjson.JSONDecodeError:
            return ()
    return string, whole, string[:SORTED_CHARACTERS].encode().lower().decode() if sort_key is None else sort_key, time
