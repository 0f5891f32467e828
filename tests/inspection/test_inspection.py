import shutil
import subprocess
from pathlib import Path

import pytest
from support import SHOP, fill

from searchstore import BM25, QueryError, SearchStore, TfIdf


@pytest.mark.parametrize("model", [BM25(), BM25(0.9, 0.4, "l"), TfIdf()])
def test_an_explanation_adds_up_to_the_score(shop, model):
    query, options = "wireless^2 headphnes sound sound", {"syntax": True, "fuzzy": True, "model": model}
    for hit in shop.search(query, **options):
        verdict = shop.explain(query, hit.id, **options)
        assert verdict.score == hit.score == sum(term.value for term in verdict.children)
        for term in verdict.children:
            product = 1
            for factor in term.children:
                product *= factor.value
            assert product == pytest.approx(term.value)


def test_an_explanation_has_the_numbers_behind_each_term(shop):
    verdict = shop.explain("the wireless lamp", "a1")
    (term,) = verdict.terms
    assert term.term == "wireless"
    assert term.field_freqs == {"title": 1}
    assert term.tf == 2
    assert term.doc_freq == 3
    assert verdict.length == 6
    assert verdict.missing == ("lamp",)
    assert verdict.ignored == ("the",)


@pytest.mark.parametrize(
    ("query", "options", "reason"),
    [
        ("lamp", {}, "does not hold 'lamp'"),
        ("wireless -travel", {}, "holds 'travel', which is excluded"),
        ("", {}, "no words"),
        ('"headphones wireless"', {}, 'does not hold "headphon wireless"'),
        ("wireless", {"where": {"price": 1}}, "filter"),
        ("wireless", {"min_score": 9}, "below min_score"),
    ],
)
def test_an_explanation_says_why_a_document_is_no_hit(shop, query, options, reason):
    verdict = shop.explain(query, "a1", syntax=True, **options)
    assert not verdict.matches
    assert verdict.score == 0
    assert reason in str(verdict)


def test_term_takes_a_word_as_typed(shop):
    term = shop.term("Headphones")
    assert term.term == "headphon"
    assert term.doc_freq == 3
    assert [(each.id, each.field) for each in term.postings] == [("a1", "title"), ("a2", "title"), ("a3", "text")]
    assert [each.term for each in shop.term("이어폰").others] == ["어폰"]


@pytest.mark.skipif(not shutil.which("sqlite3"), reason="there is no sqlite3 shell")
@pytest.mark.parametrize(
    "arguments",
    [
        ["wireless headphones"],
        ["이어폰 o'clock", "--model", "tfidf"],
        ['"wireless sound" OR (title:lamp -desk) hea*', "--model", "bm25l"],
        ["wireless", "--where", "price<100", "--where", "title!=it's", "--sort", "-price", "--collapse", "tags"],
        ["zeppelin"],
    ],
)
def test_the_printed_sql_ranks_the_same_in_the_stock_shell(cli, arguments):
    with SearchStore("searchstore.db", {"title": 2, "text": 1}) as store:
        store.add_many(SHOP)
    sql = cli("search", *arguments, "--sql").stdout
    shown = subprocess.run(
        ["sqlite3", "-bail", "searchstore.db"], input=sql, capture_output=True, text=True, check=True
    ).stdout
    hits = cli("search", *arguments, "--json")["hits"]
    assert [(key, float(score)) for key, score in (line.split("|") for line in shown.splitlines())] == [
        (hit["id"], pytest.approx(hit["score"])) for hit in hits
    ]


def test_the_view_finds_a_term_by_index(file_store):
    select = "SELECT key, field, term_freq FROM named_postings WHERE term = 'cat'"
    assert fill(file_store, "cat cat", "dog").sql(select) == [("1", "text", 2)]
    assert not [row for row in file_store.sql(f"EXPLAIN QUERY PLAN {select}") if "SCAN" in row[3]]


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM documents",
        "DROP TABLE terms",
        "CREATE TEMP TABLE t (x int)",
        "ATTACH 'new.db' AS other",
        "VACUUM INTO 'new.db'",
        "COMMIT",
        "PRAGMA user_version = 3",
        "SELECT 1; DELETE FROM documents",
        "WITH gone AS (DELETE FROM documents RETURNING id) SELECT * FROM gone",
    ],
)
def test_sql_can_neither_write_nor_create_files(shop, statement, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(QueryError):
        shop.sql(statement)
    assert shop.check().problems == []
    assert len(shop) == 5
    assert not Path("new.db").exists()
    shop.add({"text": "the connection is as it was"})


def test_sql_has_a_time_limit_and_a_row_limit(shop):
    endless = "WITH RECURSIVE n(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM n) SELECT {} FROM n"
    with pytest.raises(QueryError, match="time limit"):
        shop.sql(endless.format("count(*)"), seconds=0.1)
    table = shop.sql(endless.format("x"), max_rows=2)
    assert table == [(1,), (2,)]
    assert table.columns == ["x"]
    assert table.truncated


def test_sql_output_stays_text(cli):
    cli("init")
    select = "SELECT '=1+1' AS a, -2 AS a, x'00ff' AS b"
    assert cli("sql", select, "--csv").stdout.splitlines() == ["a,a,b", "'=1+1,-2,00ff"]
    assert cli("sql", select, "--json") == [{"a": "=1+1", "a:1": -2, "b": "00ff"}]


def test_the_matrix_holds_counts_or_scores(shop):
    counts = shop.matrix()
    assert counts.values.sum() == shop.stats()["average_length"] * 5
    for model in (BM25(), TfIdf()):
        matrix = shop.matrix(model)
        row = matrix.values.toarray()[matrix.terms.index("wireless")]
        assert {id_: score for id_, score in zip(matrix.ids, row, strict=True) if score} == pytest.approx(
            {hit.id: hit.score for hit in shop.search("wireless", model=model)}
        )
    shop.delete_where({"price": {"$gt": 0}})
    assert shop.matrix(BM25()).values.shape == (0, 0)
