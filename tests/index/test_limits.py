import gzip

import pytest
from support import fill, ids, posix_only, python

from searchstore import DocumentError, QueryError, limits


def nested(depth, wrap, core):
    for _ in range(depth):
        core = wrap(core)
    return core


def circular():
    document = {}
    document["self"] = document
    return document


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: {"text": "x" * limits.DOCUMENT_BYTES}, "limit is"),
        (lambda: {"id": "x" * (limits.ID_BYTES + 1)}, "limit of"),
        (lambda: {"id": 10**5000}, "id must be"),
        (lambda: {"k" * 300: 1}, "limit of"),
        (lambda: {"deep": nested(100_000, lambda inner: [inner], 1)}, "nested deeper"),
        (circular, "limit of"),
        (lambda: {"many": [0] * (limits.DOCUMENT_VALUES + 1)}, "values"),
        (lambda: {"shared": nested(40, lambda inner: [inner, inner], 1)}, "values"),
        (lambda: {f"key{n}": "text" for n in range(limits.FIELDS + 1)}, "searched fields"),
        (lambda: {"text": "a\0b"}, "NUL"),
        (lambda: {"a\0b": 1}, "NUL"),
        (lambda: {"text": "\ud800"}, "surrogate"),
        (lambda: {"n": float("nan")}, "nan"),
        (lambda: {"n": [float("inf")]}, "inf"),
        (lambda: {"n": 2**63}, "64 bits"),
    ],
)
def test_a_document_past_a_limit_is_refused_and_nothing_is_lost(file_store, make, cause):
    with pytest.raises(DocumentError, match=cause):
        fill(file_store, "oak").add_many([{"text": "elm"}, make()])
    assert len(file_store) == 1
    assert file_store.check().ok


def test_a_text_with_too_many_paired_characters_is_refused_whole_but_is_still_rebuilt(store, tmp_path, monkeypatch):
    document = {"id": "novel", "title": "红楼梦", "text": "满纸荒唐言，一把辛酸泪。" * 10}
    store.add(document)
    monkeypatch.setattr(limits, "PAIRED_CHARACTERS", 102)
    with pytest.raises(DocumentError, match="'novel'.*limit of 102.*chunk"):
        store.add_many([{"text": "oak"}, document])
    store.reindex()
    assert store.copy(tmp_path / "copy.db") == len(store.search("荒唐")) == 1
    store.add(document, chunk=60)
    store.add({"text": "Ελληνικά " * 50})
    assert len(store) == 3
    assert store.check().problems == []


def test_what_is_just_inside_the_limits_works(store):
    longest = "".join(chr(0x4E00 + n * 7) for n in range(limits.ID_BYTES // 3))
    wide = "".join(chr(0x20000 + n * 11) for n in range(400))
    document = {
        "id": longest,
        "text": "a literal \\u0000",
        wide[:256]: wide,
        "n": 2**63 - 1,
        "deep": nested(60, lambda inner: [inner], 1),
    }
    store.add(document)
    assert store.get(longest) == document
    assert ids(store.search(where={"n": 2**63 - 1, "deep": 1, wide[:256]: wide})) == [longest]
    assert not store.search(where={"n": 2**63 - 2})


@pytest.mark.slow
def test_a_book_is_a_document_and_pages_are_a_query(store):
    words = [f"w{n * n % 30_011}" for n in range(600_000)]
    fill(store, " ".join(words), "w1 w4")
    query = " ".join(words[:4_000])
    for options in ({}, {"match": "all"}, {"match": "all", "exhaustive": True}):
        assert store.search(query, **options)[0].id == "1"
    (hit,) = store.search(f'"{query}"', syntax=True)
    assert hit.snippet().spans


def test_the_deepest_query_and_filter_work_together(store):
    query = nested(limits.QUERY_DEPTH, lambda inner: f"ash OR oak AND NOT ({inner})", "yew")
    where = nested(limits.QUERY_DEPTH - 1, lambda inner: {"$not": {"n": 5, **inner}}, {"text": {"$gt": "a"}})
    options = {"syntax": True, "where": where, "collapse": "text", "sort": "text", "count": True, "min_score": 0}
    results = fill(store, "oak", "ash elm", "oak yew").search(query, **options)
    assert results and results == store.search(query, exhaustive=True, **options)


@pytest.mark.parametrize(
    "options",
    [
        {"query": "x " * limits.QUERY_CHARACTERS},
        {"query": "(" * 5_000 + "x" + ")" * 5_000, "syntax": True},
        {"where": nested(5_000, lambda inner: {"$not": inner}, {"a": 1})},
        {"where": {"a": nested(5_000, lambda inner: {"$not": inner}, 1)}},
        {"where": {"$or": [{"a": n} for n in range(limits.FILTER_CONDITIONS + 1)]}},
        {"limit": limits.HITS + 1},
    ],
    ids=range(6),
)
def test_a_search_past_a_limit_is_refused(file_store, options):
    with pytest.raises(QueryError, match="limit"):
        file_store.search(**options)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "head", "body"),
    [
        ("x.jsonl", b'{"a": "', b"x"),
        ("x.json", b'[{"a": "', b"x"),
        ("x.csv", b'a,b\n1,"', b"x" * 999 + b"\n"),
        ("x.txt", b"", b"x\n"),
        ("x.trec", b"<DOC>", b"x" * 999 + b"\n"),
        ("x.pdf", b"", b"x"),
        ("x.jsonl", b"", b"["),
    ],
    ids=range(7),
)
@posix_only
def test_gigabytes_of_compressed_input_are_refused_in_little_time_and_memory(tmp_path, name, head, body):
    import resource

    def capped():
        resource.setrlimit(resource.RLIMIT_DATA, (1_200_000_000,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (15, 15))

    (tmp_path / f"{name}.gz").write_bytes(gzip.compress(head) + gzip.compress(body * (10**7 // len(body))) * 2_000)
    process = python(
        "from searchstore.commands import main; main()", "add", f"{name}.gz", cwd=tmp_path, preexec_fn=capped
    )
    errors = process.communicate()[1]
    assert (process.returncode, f"Error: {name}.gz" in errors, "limit" in errors) == (1, True, True), errors
