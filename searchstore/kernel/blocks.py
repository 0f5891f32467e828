"""The format of a posting list: a run of *entries*, one for each field of each document that holds the term.

    head       1 byte, with two bits each for: the size of the step, the size of a position, the field, the tf
    step       1 to 3 bytes for the gap from the last document, or 4 for a whole id
    lengths    2 bytes: the classes of the field's length and of the document's
    field      2 bytes, only if the head has 3 for it
    tf class   1 byte, only if the head has 0 for it
    tf         4 bytes, only if its class has several tfs
    positions  one for each occurrence: in 1 byte the position, in 2 or 4 the position << 3 | its width − 1

Numbers are little-endian. A run begins with a whole id, so two runs join by concatenation. That is how a document is
appended to a block, and how the blocks of a term are read as one list.

A *class* stands for a range of tfs or lengths. Small ones have a class each.
"""

from array import array
from bisect import bisect_left

import cython

from searchstore.kernel.documents import END, Documents

TF_CORNERS = [*range(1, 10), 11, 14, 19, 28, 48, 256, 2**26]
"""The highest tf of each class."""
LENGTH_CORNERS = [
    *range(128),
    *(n << shift for shift in (2, 3, 4) for n in range(32, 64)),
    *(n << shift for shift in range(8, 16) for n in range(4, 8)),
]
"""The lowest length of each class."""
LONGEST = 2**31

ITEM_GAP = 128
"""Positions left empty between the items of a list. No phrase or proximity reaches across so many."""

EXACT_TFS = cython.declare(cython.int, 9)
SMALLEST_ENTRY = cython.declare(cython.int, 5)
LARGEST_HEADER = cython.declare(cython.int, 14)
ARRAYS = cython.declare(cython.const[cython.int], 3)
"""A decoded list has this many arrays: `docs`, `codes` and `offsets`."""
_LIST_BYTES = 500
"""About how much memory a list takes apart from its entries."""
_ZERO = array("I", [0])
_NO_ITEMS = cython.declare(cython.uint[::1], array("I"))


class DamagedBlockError(ValueError):
    pass


@cython.final
@cython.no_gc
@cython.cclass
class PostingList(Documents):
    """A term's entries, decoded into arrays that have an item for each.

    A *code* holds, from the top: the field's id (10 bits), the size of a position as a power of two (2 bits), and the
    classes of the tf (4), of the document's length (8) and of the field's (8).
    """

    term_id = cython.declare(cython.longlong, visibility="readonly")
    doc_freq = cython.declare(cython.longlong, visibility="readonly")
    is_read = cython.declare(cython.bint, visibility="readonly")
    """False while only the id and the df are known."""
    data: bytes
    codes: cython.uint[::1]
    offsets: cython.uint[::1]
    """Where each entry's positions begin in `data`."""

    def __init__(self, term_id: cython.longlong, doc_freq: cython.longlong, data: bytes) -> None:
        """`data` is all of the list or some of its blocks."""
        self.read(term_id, doc_freq, data, _room_for(len(data) // SMALLEST_ENTRY))

    @cython.cfunc
    @cython.exceptval(-1)
    def read(
        self, term_id: cython.longlong, doc_freq: cython.longlong, data: bytes | None, room: cython.uint[::1]
    ) -> cython.int:
        self.term_id = term_id
        self.doc_freq = doc_freq
        self.is_read = data is not None
        self.data = data or b""
        self.divide(room)
        try:
            self.decode()
        except (IndexError, OverflowError) as error:
            raise DamagedBlockError from error

    @cython.cfunc
    @cython.exceptval(-1)
    def divide(self, room: cython.uint[::1]) -> cython.int:
        capacity: cython.Py_ssize_t = len(room) // ARRAYS
        self.docs = room[:capacity]
        self.codes = room[capacity : 2 * capacity]
        self.offsets = room[2 * capacity :]
        self.size = 0

    @cython.cfunc
    @cython.exceptval(-1)
    def decode(self) -> cython.int:
        source: bytes = self.data
        docs: cython.uint[::1] = self.docs
        codes: cython.uint[::1] = self.codes
        offsets: cython.uint[::1] = self.offsets
        end: cython.Py_ssize_t = len(source)
        at: cython.Py_ssize_t = 0
        size: cython.Py_ssize_t = 0
        doc: cython.longlong = 0
        one: cython.longlong = 1
        while at < end:
            head: cython.uint = _byte(source, at)
            step_bytes: cython.int = (head >> 6) + 1
            # Four bytes always follow the head. Reading them all and masking spares the processor a branch.
            step: cython.longlong = _four_bytes(source, at + 1) & ((one << 8 * step_bytes) - 1)
            if step_bytes == 4:
                step -= doc
                if step <= 0:
                    raise DamagedBlockError
            doc += step
            at += 1 + step_bytes
            lengths: cython.uint = _byte(source, at + 1) << 8 | _byte(source, at)
            at += 2

            field: cython.uint = head >> 2 & 3
            if field == 3:
                field = _byte(source, at + 1) << 8 | _byte(source, at)
                at += 2
            tf: cython.longlong = head & 3
            tf_class: cython.int = (head & 3) - 1
            if tf == 0:
                tf_class = _byte(source, at)
                tf = tf_class + 1
                at += 1
                if tf > EXACT_TFS:
                    tf = _four_bytes(source, at)
                    at += 4

            unit: cython.uint = head >> 4 & 3
            if field > 1023 or tf_class > 15 or unit == 3 or doc == 0:
                raise DamagedBlockError
            docs[size] = doc
            codes[size] = field << 22 | unit << 20 | tf_class << 16 | lengths
            offsets[size] = at
            size += 1
            at += tf << unit
        if at != end or doc >= END:
            raise DamagedBlockError
        self.size = size

    @cython.cfunc
    @cython.inline
    @cython.exceptval(-1)
    def tf_at(self, at: cython.Py_ssize_t) -> cython.longlong:
        tf: cython.longlong = (self.codes[at] >> 16 & 15) + 1
        return tf if tf <= EXACT_TFS else _four_bytes(self.data, self.offsets[at] - 4)

    def in_fields(self, fields: frozenset[int]) -> PostingList:
        """The entries of these fields."""
        kept = PostingList(self.term_id, self.doc_freq, b"")
        kept.data = self.data
        kept.divide(_room_for(self.size))
        wanted: cython.uchar[::1] = bytearray(1024)
        field: cython.int
        for field in fields:
            wanted[field] = True
        n: cython.Py_ssize_t
        for n in range(self.size):
            if wanted[self.codes[n] >> 22]:
                kept.docs[kept.size] = self.docs[n]
                kept.codes[kept.size] = self.codes[n]
                kept.offsets[kept.size] = self.offsets[n]
                kept.size += 1
        return kept


def decode_lists(rows: list[tuple[str, int, int, bytes | None]], lists: dict[str, PostingList]) -> int:
    """Decode rows of a term, its id, its df and its blocks into `lists`. Returns about how many bytes that takes.

    They share one array, since making an array costs more than decoding a short list does.
    """
    data: bytes | None
    size: cython.Py_ssize_t = 0
    for _, _, _, data in rows:
        size += len(data or b"")
    room: cython.uint[::1] = _room_for(size // SMALLEST_ENTRY)
    end: cython.Py_ssize_t = 0
    for term, term_id, doc_freq, data in rows:
        start: cython.Py_ssize_t = end
        end += ARRAYS * (len(data or b"") // SMALLEST_ENTRY)
        postings: PostingList = PostingList.__new__(PostingList)
        postings.read(term_id, doc_freq, data, room[start:end])
        if postings.is_read and postings.size < postings.doc_freq:
            raise DamagedBlockError
        lists[term] = postings
    return size + _ZERO.itemsize * end + _LIST_BYTES * len(rows)


@cython.cfunc
def _room_for(entries: cython.Py_ssize_t) -> cython.uint[::1]:
    if not entries:
        return _NO_ITEMS
    return _ZERO * (ARRAYS * entries)


@cython.cfunc
@cython.inline
@cython.exceptval(-1)
def _byte(source: bytes, at: cython.Py_ssize_t) -> cython.longlong:
    byte: cython.uchar = source[at]
    return byte


@cython.cfunc
@cython.inline
@cython.exceptval(-1)
def _four_bytes(source: bytes, at: cython.Py_ssize_t) -> cython.longlong:
    return _byte(source, at + 3) << 24 | _byte(source, at + 2) << 16 | _byte(source, at + 1) << 8 | _byte(source, at)


@cython.final
@cython.cclass
class Encoder:
    """Writes runs of entries."""

    buffer: bytearray
    out: cython.uchar[::1]
    at: cython.Py_ssize_t
    last_doc: cython.longlong
    """0 at the start of a run."""

    def __init__(self, entries: cython.Py_ssize_t, occurrences: cython.Py_ssize_t) -> None:
        """No run may have more entries or occurrences than these."""
        self.buffer = bytearray(LARGEST_HEADER * entries + 4 * occurrences)
        self.out = self.buffer
        self.at = 0
        self.last_doc = 0

    @cython.ccall
    def take(self) -> bytearray:
        """End the run, and return it."""
        run = self.buffer[: self.at]
        self.at = 0
        self.last_doc = 0
        return run

    @cython.cfunc
    @cython.exceptval(-1)
    def put(self, number: cython.longlong, size: cython.int) -> cython.int:
        n: cython.int
        for n in range(size):
            self.out[self.at + n] = number >> 8 * n & 255
        self.at += size

    @cython.cfunc
    @cython.exceptval(-1)
    def put_header(
        self, doc: cython.longlong, field: cython.int, tf: cython.longlong, lengths: cython.int, unit: cython.int
    ) -> cython.int:
        step: cython.longlong = doc - self.last_doc
        step_bytes: cython.int = 1 if step < 1 << 8 else 2 if step < 1 << 16 else 3
        if self.last_doc == 0 or step >= 1 << 24:
            step = doc
            step_bytes = 4
        self.last_doc = doc
        self.put((step_bytes - 1) << 6 | unit << 4 | min(field, 3) << 2 | (tf if tf < 4 else 0), 1)
        self.put(step, step_bytes)
        self.put(lengths, 2)
        if field >= 3:
            self.put(field, 2)
        if tf > EXACT_TFS:
            self.put(bisect_left(TF_CORNERS, tf), 1)
            self.put(tf, 4)
        elif tf >= 4:
            self.put(tf - 1, 1)

    @cython.cfunc
    @cython.exceptval(-1)
    def put_posting(
        self,
        doc: cython.longlong,
        field: cython.int,
        lengths: cython.int,
        occurrences: cython.int[::1],
        first: cython.Py_ssize_t,
        tf: cython.Py_ssize_t,
    ) -> cython.int:
        """Each occurrence is its position << 3 | its width − 1."""
        n: cython.Py_ssize_t
        bits: cython.int = 0
        for n in range(first, first + tf):
            bits |= occurrences[n]
        unit: cython.int = 0 if bits & ~(255 << 3) == 0 else 1 if bits < 1 << 16 else 2
        self.put_header(doc, field, tf, lengths, unit)
        for n in range(first, first + tf):
            self.put(occurrences[n] if unit else occurrences[n] >> 3, 1 << unit)


def encode(
    full_bytes: cython.Py_ssize_t,
    term_ids: cython.int[::1],
    sections: cython.int[::1],
    term_freqs: cython.int[::1],
    occurrences: cython.int[::1],
    docs: cython.longlong[::1],
    fields: cython.int[::1],
    lengths: cython.int[::1],
) -> tuple[list[int], list[bytearray]]:
    """Cut sorted postings into runs of about `full_bytes`. Returns their keys, term id << 32 | last document, and them.

    The first three arrays have an item for each posting, and `occurrences` one for each token. The next three have
    one for each *section*, a field of a document, with its two length classes in `lengths`.
    """
    count: cython.Py_ssize_t = len(term_ids)
    encoder = Encoder(min(count, full_bytes + 1024), len(occurrences))
    keys = []
    runs = []
    first: cython.Py_ssize_t = 0
    n: cython.Py_ssize_t
    for n in range(count):
        term: cython.longlong = term_ids[n]
        section: cython.Py_ssize_t = sections[n]
        doc: cython.longlong = docs[section]
        encoder.put_posting(doc, fields[section], lengths[section], occurrences, first, term_freqs[n])
        first += term_freqs[n]
        ends_term: cython.bint = n + 1 == count or term_ids[n + 1] != term
        if ends_term or (encoder.at >= full_bytes and docs[sections[n + 1]] != doc):
            keys.append(term << 32 | doc)
            runs.append(encoder.take())
    return keys, runs


def without(data: bytes, removed: set[int]) -> bytearray:
    """A run without the entries of some documents."""
    entries = PostingList(0, 0, data)
    encoder = Encoder(entries.size, len(data))
    n: cython.Py_ssize_t
    at: cython.Py_ssize_t
    for n in range(entries.size):
        if entries.docs[n] not in removed:
            code: cython.uint = entries.codes[n]
            unit: cython.int = code >> 20 & 3
            tf: cython.longlong = entries.tf_at(n)
            encoder.put_header(entries.docs[n], code >> 22, tf, code & 0xFFFF, unit)
            for at in range(entries.offsets[n], entries.offsets[n] + (tf << unit)):
                encoder.put(_byte(data, at), 1)
    return encoder.take()
