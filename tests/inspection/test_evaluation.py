import random
from pathlib import Path

import ir_measures
import pytest
from ir_measures import AP, RR, P, R, nDCG
from support import fill

from searchstore import BM25, BM25F, InputError, QueryError, SearchStore, TfIdf
from searchstore.readers.judgments import read_qrels, read_queries

MEASURES = [RR @ 10, RR, P @ 10, P @ 3, R @ 100, R @ 5, AP, AP @ 5, nDCG @ 10, nDCG]


@pytest.fixture
def judged(file_store):
    rng, words = random.Random(0), [f"w{n}" for n in range(25)]
    fill(file_store, *(" ".join(rng.choices(words, k=rng.randint(1, 9))) for _ in range(150)))
    queries = {f"q{n}": " ".join(rng.sample(words, 2)) for n in range(30)} | {"nothing": "zeppelin"}
    qrels = {id_: {str(rng.randint(1, 160)): rng.choice([0, 1, 1, 3]) for _ in range(20)} for id_ in queries}
    return file_store, queries, qrels


def test_metrics_equal_ir_measures(judged, tmp_path):
    store, queries, qrels = judged
    evaluation = store.evaluate(queries, qrels, metrics=[*map(str, MEASURES)])
    evaluation.write_run(tmp_path / "run")
    run = [*ir_measures.read_trec_run(str(tmp_path / "run"))]
    assert evaluation.metrics == pytest.approx(
        {str(name): value for name, value in ir_measures.calc_aggregate(MEASURES, qrels, run).items()}
    )
    for each in ir_measures.iter_calc(MEASURES, qrels, run):
        assert evaluation.per_query[each.query_id][str(each.measure)] == pytest.approx(each.value)
    assert set(evaluation.per_query["nothing"].values()) == {0}


def test_ids_that_match_nothing_are_reported(file_store):
    evaluation = fill(file_store, "oak").evaluate(
        {"a": "oak", "b": "elm"}, {"a": {1: 1, 9: 1}, "c": {1: 1}}, metrics=["map", "mrr@1"]
    )
    assert evaluation.unknown_queries == ["c"]
    assert evaluation.unjudged_queries == ["b"]
    assert evaluation.unknown_documents == ["9"]
    assert evaluation.metrics == {"AP": 0.5, "RR@1": 1}
    assert evaluation.precision_at_recall == [1] * 6 + [0] * 5
    with pytest.raises(InputError, match="no query has judgments"):
        file_store.evaluate({"a": "oak"}, {"b": {1: 1}})
    with pytest.raises(QueryError, match="unknown metric"):
        file_store.evaluate({"a": "oak"}, {"a": {1: 1}}, metrics=["F1"])


def test_the_paired_test_tells_a_real_difference_from_none(file_store):
    # Only length normalization puts the short document first, and does so for each of eight queries: p = 2 / 2⁸.
    file_store.add_many(
        each for n in range(8) for each in ({"id": f"a{n}", "text": f"w{n} x x x"}, {"id": f"b{n}", "text": f"w{n}"})
    )
    judgments = ({n: f"w{n}" for n in range(8)}, {n: {f"b{n}": 1} for n in range(8)})
    usual, flat, tfidf = (file_store.evaluate(*judgments, model=model) for model in (BM25(), BM25(b=0), TfIdf()))
    assert usual.p_values(flat)["AP"] == pytest.approx(2 / 256, abs=0.003)
    assert usual.p_values(tfidf)["AP"] == 1


def test_tuning_reports_the_gain_on_unseen_queries_and_can_be_saved(judged):
    store, queries, qrels = judged
    tuning = store.tune(queries, qrels, b=[0, 0.75, 1])
    assert tuning.baseline == pytest.approx(store.evaluate(queries, qrels).metrics["nDCG@10"])
    assert tuning.grid[tuning.model.k1, tuning.model.b] == max(tuning.grid.values()) > tuning.cross_validated
    assert store.model == BM25F()
    worse = store.tune(queries, qrels, k1=[3], b=[0.1], save=True)
    assert not worse.is_better
    assert store.model == BM25F()
    saved = store.tune(queries, qrels, b=[0, 0.75, 1], save=True).model
    assert saved != BM25F()
    with SearchStore(store._unscoped.path) as again:
        assert again.search("w1 w2") == store.search("w1 w2", model=saved) != store.search("w1 w2", model=BM25())


@pytest.mark.parametrize(
    "content",
    [
        "51\tred oak\n",
        "\ufeffqid\tquery\r\n51\tred oak\r\n\r\n",
        '{"_id": 51, "text": "red oak"}',
        "<top>\n<num> Number: 051\n<title> Topic: red\noak\n<desc> more\n</top>",
    ],
)
def test_query_formats(tmp_path, content):
    (tmp_path / "q").write_text(content)
    assert read_queries(tmp_path / "q") == {"51": "red oak"}


@pytest.mark.parametrize(
    "content", ["51 0 d1 2\n51  Q0  d2 -1\n", "query-id\tcorpus-id\tscore\n51\td1\t2\n51\td2\t-1\n"]
)
def test_judgment_formats(tmp_path, content):
    (tmp_path / "q").write_text(content)
    assert read_qrels(tmp_path / "q") == {"51": {"d1": 2, "d2": -1}}
    (tmp_path / "q").write_text(content + "51 0 d3 high\n")
    with pytest.raises(InputError, match=f"q:{content.count(chr(10)) + 1}: expected"):
        read_qrels(tmp_path / "q")


@pytest.mark.slow
def test_the_commands_report_and_draw(cli):
    cli("add", "-", input='{"id": 1, "t": "oak"}\n{"id": 2, "t": "oak elm"}')
    Path("q.tsv").write_text("a\toak -elm\nb\telm\n")
    Path("r.txt").write_text("a 0 2 1\nb 0 2 1\n")
    answer = cli("evaluate", "q.tsv", "r.txt", "--model", "bm25", "--model", "tfidf", "--k1", 1, "--json")
    assert answer["metrics"] == {"RR@10": 1, "P@10": 0.1, "R@100": 1, "AP": 1, "nDCG@10": 1}
    assert answer["compared"][0]["p_values"]["AP"] == 1
    assert len(cli("tune", "q.tsv", "r.txt", "--json")["grid"]) == 25
    for plot in (["saturation"], ["length"], ["grid", "q.tsv", "r.txt"], ["precision-recall", "q.tsv", "r.txt"]):
        for name, magic in (("p.png", b"\x89PNG"), ("p.svg", b"<?xml")):
            cli("plot", *plot, "-o", name)
            assert Path(name).read_bytes().startswith(magic)
            Path(name).unlink()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "analyzer", "floor"),
    [
        ("scifact", "english", 0.697),
        ("cranfield", "english", 0.380),
        ("vaswani", "english", 0.440),
        ("autorag-ko", "english", 0.928),
        ("autorag-ko", "korean", 0.935),
        ("cmrc2018-zh", "english", 0.986),
    ],
)
def test_relevance_with_default_settings(collections, name, analyzer, floor):
    folder = collections / name
    with SearchStore(":memory:", analyzer=analyzer) as store:
        store.add_files(folder / "corpus.jsonl.gz")
        evaluation = store.evaluate(folder / "queries.jsonl", folder / "qrels/test.tsv", metrics=["nDCG@10"])
    assert evaluation.metrics["nDCG@10"] >= floor


@pytest.mark.slow
def test_few_correct_korean_questions_are_respelled(collections, file_store):
    file_store.add_files(collections / "autorag-ko/corpus.jsonl.gz")
    questions = read_queries(collections / "autorag-ko/queries.jsonl").values()
    assert sum(file_store.search(each).suggestion is not None for each in questions) <= 5


def test_trec_files_give_what_their_beir_copies_do(collections):
    original = collections / "vaswani/original"
    assert read_queries(original / "query-text.trec") == read_queries(collections / "vaswani/queries.jsonl")
    assert read_qrels(original / "qrels") == read_qrels(collections / "vaswani/qrels/test.tsv")


def test_a_judged_document_that_is_split_ranks_as_its_best_passage(file_store):
    texts = {"long": "Otters dive. Otters dive deep. Seals bask.", "short": "Otters nap all day.", "other": "Seals."}
    file_store.add_many(({"id": id_, "text": text} for id_, text in texts.items()), chunk=20)
    evaluation = file_store.evaluate({"q": "otters"}, {"q": {"long": 1, "short": 1}}, metrics=["AP"])
    assert [id_ for id_, _ in evaluation.run["q"]] == ["long", "short"]
    assert evaluation.metrics == {"AP": 1}
    assert evaluation.unknown_documents == []


def test_judgments_name_files_as_search_prints_them_and_another_store_can_be_compared(cli, tmp_path):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/my cats.md").write_text("Running cats")
    cli("sync", "notes")
    cli("sync", "notes", "--db", "plain.db", "--analyzer", "simple")
    (tmp_path / "queries").write_text("q\trun\n")
    (tmp_path / "qrels").write_text(f"q\t{cli('search', 'cat').stdout.split('\t')[0]}\t1\n")
    report = cli(
        "evaluate", "queries", "qrels", "--metric", "RR", "--run", "run", "--against", "--db plain.db", "--json"
    )
    assert report["metrics"] == {"RR": 1}
    assert report["compared"][0]["metrics"] == {"RR": 0}
    assert "my%20cats.md" in (tmp_path / "run").read_text()
