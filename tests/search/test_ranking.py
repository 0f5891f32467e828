"""Boosts, synonyms, coverage and half-typed words, through the library, the command line and HTTP."""

import datetime
import math
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from fastapi.testclient import TestClient
from support import fill, ids

from searchstore import BM25, BM25F, InputError, Popularity, QueryError, Recency, SearchStore
from searchstore.readers.synonyms import read_synonyms
from searchstore.web import create_app

NOW = "2026-03-01"
LAMPS = [
    {"title": "Desk lamp", "text": "warm light", "sold": 10, "updated": "2026-01-30"},
    {"title": "Desk lamp", "text": "cold light", "sold": 90, "updated": "2026-03-01T00:00:00Z"},
    {"title": "Floor lamp", "text": "a light for the desk", "sold": "many", "updated": "soon"},
    {"title": "Television", "text": "a light screen", "sold": 5000},
    {"title": "무선 이어폰", "text": "가벼운 휴대폰 액세서리", "sold": -3, "updated": "2030-01-01"},
]
BOOSTS = [Popularity("sold"), Recency("updated", days=30, now=NOW)]


@pytest.fixture
def lamps(tmp_path):
    with SearchStore(tmp_path / "searchstore.db") as store:
        store.synonyms = [["tv", "television"], ["핸드폰", "휴대폰"]]
        yield fill(store, *LAMPS)


def factors(store, query, boost):
    plain = {hit.id: hit.score for hit in store.search(query)}
    return {hit.id: hit.score / plain[hit.id] for hit in store.search(query, boost=boost)}


def test_bm25f_is_the_formula_of_the_manual(file_store):
    fill(file_store, {"title": "red cat", "text": "cat naps all day"}, {"title": "dog", "text": "red ball"})
    red, cat = math.log(1 + 0.5 / 2.5), math.log(1 + 1.5 / 1.5)
    title, text = 3 / (0.25 + 0.75 * 2 / 1.5), 1 / (0.25 + 0.75 * 4 / 3)
    terms = sum(idf * tf * 2.2 / (tf + 1.2) for idf, tf in ((red, title), (cat, title + text)))
    for model, expected in {
        BM25F(together=0, exact=0): terms,
        BM25F(exact=0): terms + 0.2 * red,
        BM25F(): terms + 0.2 * red + cat,
    }.items():
        assert file_store.search("red cat", model=model)[0].score == pytest.approx(expected)


def test_popularity_multiplies_by_its_formula_and_passes_over_what_is_no_amount(lamps):
    assert factors(lamps, "lamp 이어폰", Popularity("sold", weight=2, pivot=10)) == pytest.approx(
        {"1": 2, "2": 2.8, "3": 1, "5": 1}
    )
    assert factors(lamps, "lamp", Popularity("sold"))["2"] == pytest.approx(1.5)


@pytest.mark.parametrize("now", [NOW, datetime.date(2026, 3, 1), datetime.datetime(2026, 3, 1, tzinfo=datetime.UTC)])
def test_recency_halves_at_its_days_and_counts_the_future_as_now(lamps, now):
    assert factors(lamps, "light 이어폰", Recency("updated", days=30, now=now)) == pytest.approx(
        {"1": 1.5, "2": 2, "3": 1, "4": 1, "5": 2}
    )


def test_boosts_reorder_matches_and_add_none(lamps):
    assert ids(lamps.search("desk lamp")) == ["1", "2", "3"]
    assert ids(lamps.search("desk lamp", boost=BOOSTS)) == ["2", "1", "3"]
    assert lamps.search("desk lamp", boost=Popularity("absent")) == lamps.search("desk lamp")


@pytest.mark.parametrize(
    ("query", "id_", "named"),
    [
        ("desk lamp", "2", ["stand together", "exactly the query", "popularity boost", "recency boost"]),
        ("tv", "4", ["a synonym"]),
        ("핸드폰", "5", ["a synonym"]),
        ("desk lam", "1", ["completed", "stand together"]),
        ("telivision ", "4", ["one typo away"]),
        ("telivisoin ", "4", ["two typos away"]),
        ("floorlamp ", "3", ["other spaces"]),
    ],
)
def test_an_explanation_names_each_part_and_adds_up(lamps, query, id_, named):
    options = {"boost": BOOSTS, "prefix": True, "fuzzy": True}
    explanation = lamps.explain(query, id_, **options)
    score = next(hit.score for hit in lamps.search(query, **options) if hit.id == id_)
    assert sum(part.value for part in explanation.children) == pytest.approx(score)
    assert [name for name in named if name not in str(explanation)] == []


@pytest.mark.parametrize(
    ("query", "options"),
    [
        ("desk lamp", {}),
        ("desk lamp", {"boost": BOOSTS}),
        ("tv light", {"match": "most"}),
        ("desk light screen", {"match": 0.6, "sort": ["-sold", "title"]}),
        ('"desk lamp" warm -cold', {"syntax": True}),
        ("desk lam", {"prefix": True, "fuzzy": True}),
        ("핸드폰 무선이어폰", {"match": "all", "model": BM25()}),
    ],
)
def test_the_printed_sql_is_short_and_gives_the_same_scores(lamps, tmp_path, query, options):
    statement, hits = lamps.search_sql(query, **options), lamps.search(query, **options)
    with closing(sqlite3.connect(tmp_path / "searchstore.db")) as connection:
        rows = connection.execute(statement).fetchall()
    assert hits and rows == [(hit.id, pytest.approx(hit.score)) for hit in hits]
    assert len(statement.splitlines()) <= 110


def test_coverage_counts_words_and_no_other_document_affects_it(lamps):
    def coverages():
        return {hit.id: hit.coverage for hit in lamps.search("the warm desk tv zebra", where={"sold": {"$gt": 0}})}

    assert (before := coverages()) == {"1": 0.5, "2": 0.25, "4": 0.25}
    lamps.add({"text": "zebra"})
    assert coverages() == before


@pytest.mark.parametrize("match", [1.5, -0.1, "some", True, math.nan])
def test_a_bad_match_is_refused(lamps, match):
    with pytest.raises(QueryError, match="match must be"):
        lamps.search("lamp", match=match)


def test_the_command_and_http_take_the_same_ranking_options(lamps, cli):
    given = {"match": "most", "together": "0.5", "exact": "0", "boost": f"recency:updated,days=30,now={NOW}"}
    printed = cli("search", "desk lamp tv", *(f"--{name}={value}" for name, value in given.items()), "--json")
    client = TestClient(create_app(lamps), "http://localhost:8000")
    assert client.get("/api/search", params={"q": "desk lamp tv", **given}).json() == printed
    hits = lamps.search("desk lamp tv", match="most", model=BM25F(together=0.5, exact=0), boost=BOOSTS[1])
    assert [(hit["id"], hit["score"]) for hit in printed["hits"]] == [(hit.id, hit.score) for hit in hits]
    for bad in ({"boost": "recency:updated"}, {"boost": "fame:sold"}, {"match": "60"}, {"together": "-1"}):
        assert client.get("/api/search", params={"q": "lamp", **bad}).status_code == 400


def test_synonyms_apply_at_once_in_a_store_that_is_already_open(lamps, cli):
    Path("synonyms.txt").write_text("# Lights\nlamp, luminaire\n\n조명, desk lamp\n1\\,000, grand\n", "utf-8")
    assert not lamps.search("luminaire")
    cli("synonyms", "synonyms.txt")
    assert len(lamps.search("luminaire")) == 3
    assert ids(lamps.search("조명을")) == ["1", "2"]
    assert ids(lamps.search("tv")) == []
    assert cli("synonyms").stdout == "lamp, luminaire\n조명, desk lamp\n1\\,000, grand\n"
    cli("synonyms", "--clear")
    assert not lamps.search("luminaire")


@pytest.mark.parametrize("line", ["tv =>", "tv television", "tv;television"])
def test_a_line_that_is_no_group_is_refused_with_its_place(tmp_path, line):
    (path := tmp_path / "synonyms.txt").write_text(f"sofa, couch\n{line}\n")
    with pytest.raises(InputError, match=r"synonyms.txt:2"):
        read_synonyms(path)


def test_a_spreadsheets_quotes_and_spaces_are_no_part_of_a_member(tmp_path):
    (path := tmp_path / "synonyms.csv").write_text('"1,000"," grand",\r\nnyc,new\xa0york,\r\n', "utf-8-sig")
    assert read_synonyms(path) == [["1,000", "grand"], ["nyc", "new york"]]


def test_as_typed_beats_a_completion_which_beats_one_typo_which_beats_two(file_store):
    fill(file_store, "kaybourd", "keybourd", "keyboardist", "keyboard")
    hits = file_store.search("keyboard", prefix=True, fuzzy=True)
    assert ids(hits) == ["4", "3", "2", "1"]
    assert len({hit.score for hit in hits}) == 4


def test_capped_completions_leave_no_page_short_and_say_that_the_total_is_a_bound(file_store):
    words = [f"tea{first}{second}x" for first in "bcdfghjklm" for second in "bcdfghjklmnp"]
    fill(file_store, *({"text": word, "n": n} for n, word in enumerate(words)))
    first = file_store.search("tea", prefix=True, count=True)
    assert (len(first), first.total_is_exact) == (10, False) and first.total < len(words)
    for options, size in (({"offset": 100}, 10), ({"limit": 200}, 120), ({"where": {"n": {"$gte": 115}}}, 5)):
        assert len(file_store.search("tea", prefix=True, **options)) == size
    starred = file_store.search("tea*", syntax=True, count=True)
    assert starred.total == 120
    assert starred.total_is_exact


@pytest.mark.parametrize(
    ("text", "query", "marked"),
    [
        ("Tea is green. We drink green tea daily.", '"green tea"', ["green tea"]),
        ("Tea is green. We drink green tea daily.", '"green tea" daily', ["green tea daily"]),
        ("이어폰은 무선이다. 새 무선 이어폰을 샀다.", '"무선 이어폰"', ["무선 이어폰을"]),
    ],
)
def test_a_snippet_marks_the_phrase_and_not_its_words_elsewhere(file_store, text, query, marked):
    snippet = fill(file_store, text).search(query, syntax=True)[0].snippet()
    assert [snippet.text[snippet.spans[0][0] : snippet.spans[-1][1]]] == marked


def test_what_was_excluded_is_shown_above_the_hits_and_a_flag_is_not(lamps, cli):
    assert cli("search", "lamp -warm").output.startswith("Excluded: warm")
    assert "Excluded" not in cli("search", "lamp --force").output


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("desk l", ["desk lamp", "desk light"]),
        ("television l", ["television light"]),
        ("floor w", []),
        ("the cold l", ["the cold lamp", "the cold light"]),
        ("zebra l", []),
        ("무선 ㅇㅇㅍ", ["무선 이어폰"]),
        ("lamp 이", []),
    ],
)
def test_suggest_completes_the_last_word_only_to_what_finds_a_document(lamps, typed, offered):
    assert lamps.suggest(typed) == offered
    assert all(lamps.search(each, match="all") for each in offered)


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("dldjvhs", "이어폰"),
        ("antjs dldjvhsdmf", "무선 이어폰을"),
        ("ㅣ므ㅔ", "lamp"),
        ("ㅇㄷ나 lamp", "desk lamp"),
        ("이어퐅", "이어폰"),
        ("휴대펀을", "휴대폰을"),
        ("가벼운 무선 휴대폰 액세서ㄹ리", "가벼운 무선 휴대폰 액세서리"),
        ("warm desk lamp televsion", "warm desk lamp television"),
        ("warm desk lamp cord", None),
        ("이어폰을", None),
        ("tv", None),
        ("floorlamp", None),
    ],
)
def test_a_respelling_is_offered_where_it_helps(lamps, typed, offered):
    assert lamps.search(typed).suggestion == offered


def test_a_word_that_a_synonym_finds_is_not_respelled(file_store):
    file_store.synonyms = [["sofa", "couch"]]
    assert fill(file_store, "a couch", "a soda").search("sofa").suggestion is None


def test_evaluate_takes_any_option_and_compares_two_settings(lamps, cli):
    queries, qrels = {"q1": "desk lamp", "q2": "televsion"}, {"q1": {"2": 1}, "q2": {"4": 1}}
    Path("queries.tsv").write_text("q1\tdesk lamp\nq2\ttelevsion\n")
    Path("qrels.txt").write_text("q1 0 2 1\nq2 0 4 1\n")
    against = "--fuzzy --boost popularity:sold"
    printed = cli("evaluate", "queries.tsv", "qrels.txt", "--metric", "RR", "--against", against, "--json")
    assert printed["metrics"] == {"RR": 0.25}
    assert printed["compared"][0]["metrics"] == {"RR": 1}
    for options in (
        {"where": {"sold": 90}},
        {"sort": ["title", "-sold"]},
        {"boost": BOOSTS, "match": "most"},
    ):
        assert lamps.evaluate(queries, qrels, metrics=["RR"], **options).metrics == {"RR": 0.5}


def test_tune_varies_a_weight_and_says_when_the_best_is_at_the_edge(cli):
    with SearchStore("searchstore.db") as store:
        for word in ("otter", "seal"):
            store.add({"id": word, "title": f"{word} facts", "text": "plain words here"})
            store.add({"id": f"other-{word}", "title": "plain facts", "text": f"{word} {word} here"})
    Path("queries.tsv").write_text("q1\totter\nq2\tseal\n")
    Path("qrels.txt").write_text("q1 0 other-otter 1\nq2 0 other-seal 1\n")
    printed = cli("tune", "queries.tsv", "qrels.txt", "--k1", 1.2, "--b", 0.75, "--weight", "title=1,3,5", "--save")
    assert "title = 1 (saved)" in printed.stdout
    assert "the weight of title is at the grid's edge" in printed.stdout
    assert cli("search", "otter", "--json")["hits"][0]["id"] == "other-otter"


@pytest.mark.parametrize("options", [{}, {"match": "all"}, {"sort": "n"}, {"collapse": "n"}])
def test_pages_of_a_half_typed_word_never_repeat_or_skip(file_store, options):
    words = [f"ca{first}{second}x" for first in "bcdfghjklm" for second in "bcdfghjklm"]
    file_store.add_many(
        {"id": n, "text": "oak " + words[n * n % 197 % 100] + " elm" * (n % 5), "n": n} for n in range(300)
    )
    query = "oak ca" if options.get("match") else "ca"
    pages = [file_store.search(query, prefix=True, limit=25, offset=at, **options) for at in range(0, 325, 25)]
    hits = [hit for page in pages for hit in page]
    assert hits == list(file_store.search(query, prefix=True, limit=1_000, **options))
    assert len({hit.id for hit in hits}) == 300
    assert "sort" in options or hits == sorted(hits, key=lambda hit: -hit.score)
    assert file_store.explain(query, hits[-1].id, prefix=True, **options).score == hits[-1].score


@pytest.mark.slow
def test_unrelated_documents_do_not_change_what_a_joined_word_finds(file_store):
    file_store.add_many({"text": text} for text in ["icecream", "ice cream"] * 200)
    file_store.add_many({"text": "oak"} for _ in range(15_000))
    assert file_store.search("icecream", count=True).total == 400


def test_a_word_is_not_split_into_its_own_stem_and_an_ending(file_store):
    file_store.add_many([{"id": "a", "text": "clothing shop"}, {"id": "b", "text": "cloth ing"}])
    assert [each.term for each in file_store.explain("clothing", "b").terms] == ["cloth"]


@pytest.mark.parametrize("clauses", [("lamp", "title:lamp^3"), ("+lamp", "title:lamp")])
@pytest.mark.parametrize("match", ["any", 0.5])
def test_the_order_of_clauses_changes_nothing(shop, clauses, match):
    shop.add({"id": "c", "title": "Bulb", "text": "For a lamp"})
    answers = [
        [
            (hit.id, hit.score, hit.coverage)
            for hit in shop.search(query, syntax=True, match=match, exhaustive=exhaustive)
        ]
        for query in (" ".join(clauses), " ".join(reversed(clauses)))
        for exhaustive in (False, True)
    ]
    assert answers == answers[:1] * 4
    assert [coverage for _, _, coverage in answers[0]] == [1, 1]


def test_a_title_with_the_querys_crc32_earns_no_reward(file_store):
    fill(file_store, {"title": "buckeroo", "text": "a plumless tree"})
    assert file_store.explain("plumless", "1").signals == ()
