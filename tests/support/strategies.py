"""Random documents, queries and filters over a vocabulary small enough for much to match and to tie."""

import random

from hypothesis import strategies as st

from searchstore import BM25, BM25F, Popularity, Recency, TfIdf, arrays
from searchstore.database.sqlite import insertions
from searchstore.index import column_cache, edits
from searchstore.index.write import apply, packing, writer
from searchstore.search import filtering, lists, matching, pruning, sorted_pages

FIELDS = {"title": 2.5, "text": 1.0, "notes": 0.3}
WORDS = ["a", "ab", "abc", "b", "ba", "c", "d", "e", "책", "rare", "rate"]
LONG = "a long string with so many words in it that it is not copied "
VALUES = [0, 1, 2.5, -3, 2**60 + 1, 0.1 + 0.2, "x", "Y", "É", "1", "", LONG + 'é"', LONG + "z", None]


def shrink_thresholds(monkeypatch):
    """Makes a hundred documents cross every edge that a million do."""
    monkeypatch.setattr(packing, "FULL_BYTES", 20)
    monkeypatch.setattr(pruning, "WINDOW", 70)
    monkeypatch.setattr(pruning, "WIDEST_SLOT", 2)
    monkeypatch.setattr(lists, "PICKING_COST", 2)
    monkeypatch.setattr(writer, "FIRST_BATCH_BYTES", 3_000)
    monkeypatch.setattr(writer, "BATCH_BYTES", 9_000)
    monkeypatch.setattr(apply, "VOCABULARY_TOKENS", 8)
    monkeypatch.setattr(apply, "REMOVED_IDS", 50)
    monkeypatch.setattr(insertions, "_FEW_ROWS", 20)
    monkeypatch.setattr(filtering, "NARROW", 12)
    monkeypatch.setattr(matching, "SHORT_LIST", 30)
    monkeypatch.setattr(sorted_pages, "FEW_TO_SORT", 0)
    monkeypatch.setattr(sorted_pages, "_SORTING_COST", 2)
    monkeypatch.setattr(edits, "KEPT_EDITS", 30)
    monkeypatch.setattr(column_cache, "MOST_PATCHED", 4)
    monkeypatch.setattr(column_cache, "LOOKUP_SHARE", 2)
    monkeypatch.setattr(filtering, "CHECK_COST", 2)
    monkeypatch.setattr(arrays, "_MANY", 10)


def make_documents(seed, count):
    rng = random.Random(seed)

    def text(most):
        return " ".join(rng.choices(WORDS, [30, 12, 6, 20, 5, 10, 4, 2, 2, 0.3, 1], k=rng.randint(0, most)))

    documents = []
    for _ in range(count):
        document = {"id": str(rng.randrange(200)), "text": text(rng.choice([3, 10, 10, 10, 200])), "title": text(2)}
        optional = {
            "notes": [text(3), text(3)],
            "one": rng.choice(VALUES),
            "rank": rng.choice([rng.randrange(40), rng.random() * 40, [rng.randrange(40), 20], "text", None]),
            "name": rng.choice([*WORDS, rng.sample(WORDS, 2), LONG, "b " + LONG]),
            "at": rng.choice([f"2026-0{rng.randint(1, 9)}-15", "2026-03-01T12:30:00+09:00", "2026-13-01", "soon"]),
            "many": rng.choices(VALUES, k=rng.randrange(3)),
        }
        documents.append(document | {key: value for key, value in optional.items() if rng.random() < 0.7})
    return documents


batches_of_documents = st.builds(make_documents, st.integers(0, 10**6), st.sampled_from([1, 2, 20, 150]))
keys = st.integers(0, 199).map(str)
variants = st.sampled_from(["lucene", "atire", "robertson", "l", "plus"])
_k1, _b = st.sampled_from([1.2, 0, 0.5, 9]), st.sampled_from([0.75, 0, 1])
_rewarding = st.builds(BM25F, _k1, _b, st.sampled_from([0.2, 0, 3]), st.sampled_from([1, 0]))
models = st.one_of(st.just(BM25F()), _rewarding, st.just(TfIdf()), st.builds(BM25, _k1, _b, variants))
boosts = st.lists(
    st.builds(Popularity, st.sampled_from(["rank", "absent"]), st.sampled_from([1, 5]), st.sampled_from([None, 3]))
    | st.builds(Recency, st.just("at"), st.sampled_from([1, 90]), st.sampled_from([1, 5]), st.just("2026-06-01")),
    max_size=2,
)
weights = st.none() | st.dictionaries(st.sampled_from(list(FIELDS)), st.sampled_from([0, 0.1, 1, 7]))

words = st.sampled_from([*WORDS, "unknown"])
_plain = st.one_of(
    st.tuples(st.just("word"), words),
    st.tuples(st.just("typo"), st.sampled_from(["ab", "bac", "rake", "arre"])),
    st.tuples(st.just("prefix"), st.sampled_from(["a", "ab", "b", "r", "z"])),
    st.tuples(
        st.just("phrase"), st.lists(st.sampled_from(WORDS[:7]), min_size=2, max_size=3), st.sampled_from([0, 0, 1, 3])
    ),
)
_leaves = (
    _plain
    | st.tuples(st.just("field"), st.sampled_from(list(FIELDS)), _plain)
    | st.tuples(st.just("boost"), st.sampled_from([0.5, 3]), _plain)
)


def _group(children):
    wanted = st.lists(st.tuples(st.sampled_from(["", "", "+"]), children), min_size=1, max_size=3)
    unwanted = st.lists(st.tuples(st.just("-"), children), max_size=1)
    return st.builds(lambda first, second: ("group", first + second), wanted, unwanted)


trees = st.recursive(_leaves, _group, max_leaves=6)

_operands = st.sampled_from(VALUES)
_tests = st.one_of(
    st.dictionaries(st.sampled_from(["$eq", "$ne"]), _operands, min_size=1, max_size=1),
    st.dictionaries(
        st.sampled_from(["$gt", "$gte", "$lt", "$lte"]), st.sampled_from(VALUES[:-1]), min_size=1, max_size=2
    ),
    st.dictionaries(st.sampled_from(["$in", "$nin"]), st.lists(_operands, max_size=5), min_size=1, max_size=1),
    st.fixed_dictionaries({"$exists": st.booleans()}),
)
filters = st.recursive(
    st.dictionaries(st.sampled_from(["one", "many", "absent"]), _tests, min_size=1, max_size=2),
    lambda inner: (
        st.fixed_dictionaries({"$not": inner})
        | st.dictionaries(st.sampled_from(["$and", "$or"]), st.lists(inner, max_size=3), min_size=1, max_size=1)
    ),
    max_leaves=4,
)
