import dataclasses
import itertools
import pickle
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import SHOP, fill, ids

from searchstore import BM25, QueryError, SearchStore, SettingsError, TfIdf, reciprocal_rank_fusion
from searchstore.query.filters import parse_expressions

PIECES = [
    '"',
    "“",
    "(",
    ")",
    "+",
    "-",
    "*",
    "~",
    "^",
    ":",
    " ",
    " ",
    "2",
    ".",
    "AND",
    "OR",
    "NOT",
    "title",
    "wireless",
    "the",
    "이어",
    "猫",
    "\0",
    "\ud800",
    "\\",
    "'",
]


@pytest.fixture(scope="module")
def shared():
    with SearchStore(":memory:") as store:
        store.add_many(SHOP)
        yield store


@pytest.mark.slow
@given(
    st.lists(st.sampled_from(PIECES), max_size=14).map("".join) | st.text(max_size=30),
    st.booleans(),
    st.sampled_from(["any", "all"]),
)
@settings(max_examples=600)
def test_nothing_typed_into_the_box_is_an_error(shared, query, loose, match):
    options = {"syntax": True, "prefix": loose, "fuzzy": loose, "match": match, "count": True}
    results = shared.search(query, **options)
    assert results == shared.search(query, exhaustive=True, **options)
    assert results.as_json()["total"] == len(results)
    assert shared.explain(query, "a1", **options).matches == ("a1" in ids(results))


def test_the_default_is_bm25_as_worked_out_by_hand(store):
    # N = 3, df = 1, tf = 2, length 3, average length 2: ln(8/3) × 4.4 / 3.65
    assert fill(store, "oak oak elm", "elm ash", "fir").search("oak")[0].score == pytest.approx(1.1823695, abs=1e-7)


def test_ties_go_by_id_so_pages_never_repeat_or_skip(store):
    store.add_many({"id": f"{n * 7 % 50:02}", "text": "same"} for n in range(50))
    for model in (BM25(), TfIdf()):
        paged = [
            hit.id for offset in range(0, 56, 7) for hit in store.search("same", limit=7, offset=offset, model=model)
        ]
        assert paged == [f"{n:02}" for n in range(50)]


def test_results_say_what_was_ignored_and_excluded(shop):
    results = shop.search('the headphones -wired NOT "desk lamp"', syntax=True)
    assert ids(results) == ["a1", "a3"]
    assert results.ignored == ["the"]
    assert results.excluded == ["wired", '"desk lamp"']


def test_results_can_be_pickled_and_hits_are_plain_data(shared):
    results = shared.search("lamp wirless")
    copied = pickle.loads(pickle.dumps(results))
    assert copied.as_json() == results.as_json()
    assert dataclasses.asdict(results[0]) == {"id": "b1", "score": results[0].score, "document": SHOP[3]}


def test_a_field_at_weight_0_is_not_searched_even_by_name(shop):
    options = {"syntax": True, "weights": {"title": 0}}
    assert list(shop.search("title:lamp", **options)) == shop.sql(shop.search_sql("title:lamp", **options)) == []


def test_a_query_with_no_words_lists_only_under_a_filter_or_a_sort(shop):
    assert not shop.search("")
    assert ids(shop.search(sort="-price", limit=2)) == ["a1", "k1"]
    assert ids(shop.search("-wired", syntax=True, where={"tags": "audio"})) == ["a1", "a3"]
    assert not shop.search("zeppelin", where={"tags": "audio"})


def test_filters_reach_nested_keys_ids_and_types(shop):
    shop.add_many(
        [{"id": 1, "flag": True, "gone": None}, {"id": 2, "flag": 1}, {"id": 3, "parts": [{"n": 1}, {"n": 5}]}]
    )
    for where, expected in [
        ({"size.cm": {"$gte": 40}}, ["b1"]),
        ({"size": {"$exists": True}}, ["b1"]),
        ({"parts.n": 5}, ["3"]),
        ({"flag": True}, ["1"]),
        ({"flag": 1}, ["2"]),
        ({"gone": None}, ["1"]),
        ({"id": {"$in": [1, "a2"]}}, ["1", "a2"]),
        ({"id": {"$gt": "b"}, "price": {"$not": {"$gt": 100}}}, ["b1"]),
        ({"id": {"$in": [f"x{n}" for n in range(40_000)] + ["k1"]}}, ["k1"]),
    ]:
        assert ids(shop.search(where=where)) == expected
    assert shop.search("lamp", facets=["id", "size.cm", "absent"]).facets == {
        "id": {"b1": 1},
        "size.cm": {40: 1},
        "absent": {},
    }


def test_facets_come_most_common_first(shop):
    assert list(shop.search("wireless headphones", facets=["tags"], limit=0).facets["tags"].items()) == [
        ("audio", 3),
        ("home", 2),
        ("travel", 1),
    ]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("price<=59", ["a2", "b1"]),
        ("tags=home", ["a3", "b1"]),
        ("tags != audio", ["b1", "k1"]),
        ("price=59", ["a2"]),
        ('price="59"', []),
        ("title=Desk lamp", ["b1"]),
        ('{"price": {"$gt": 150}}', ["a1"]),
    ],
)
def test_filter_expressions(shared, expression, expected):
    assert ids(shared.search(where=parse_expressions([expression]))) == expected


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"where": {"price": {"$near": 1}}}, "unknown operator"),
        ({"where": {"$xor": []}}, "unknown operator"),
        ({"where": {"size": {"cm": 40}}}, "a.b"),
        ({"where": {"tags": ["a", "b"]}}, r"use \$in"),
        ({"where": {"tags": {"$in": "audio"}}}, "takes a list"),
        ({"where": {"price": {"$lt": None}}}, "numbers or strings"),
        ({"where": {"price": {}}}, "empty"),
        ({"where": "price<3"}, "must be an object"),
        ({"limit": -1}, "limit"),
        ({"match": "some"}, "match"),
        ({"match": 1.5}, "match"),
        ({"boost": ["sold"]}, "Popularity"),
        ({"sort": "-"}, "sort takes keys"),
        ({"sort": ["a"] * 11}, "limit is 10"),
        ({"model": "bm25"}, "model"),
        ({"weights": {"titel": 2}}, "not a searched field"),
        ({"weights": {"title": -1}}, "weight"),
        ({"min_score": float("nan")}, "min_score"),
    ],
)
def test_a_bad_option_names_its_cause(shared, options, cause):
    with pytest.raises(QueryError, match=cause):
        shared.search("lamp", **options)


@pytest.mark.parametrize("arguments", [{"k1": -1}, {"b": 1.5}, {"k1": float("nan")}, {"variant": "okapi"}])
def test_a_bad_model_is_refused(arguments):
    with pytest.raises(QueryError):
        BM25(**arguments)


def test_thousands_of_expansions_still_match_exactly(store):
    fill(store, *(f"item code{n}" for n in range(3_000)), "item other")
    assert store.search("+code* item", syntax=True, count=True).total == 3_000
    assert ids(store.search("item -code*", syntax=True)) == ["3001"]


def test_suggest_offers_real_words_the_most_frequent_first(store):
    fill(store, "Running runners", "fresh running Brötchen", "a rune", "무선 이어폰", "北京大学")
    assert store.suggest("run") == ["running", "rune", "runners"]
    assert [store.suggest(each) for each in ("fresh brot", "이엎", "北京", "", "zz")] == [
        ["fresh brötchen"],
        ["이어폰"],
        ["北京大学"],
        [],
        [],
    ]
    store.delete(3)
    assert store.suggest("run", limit=5) == ["running", "runners"]


def test_a_respelling_changes_only_unknown_words(shop):
    assert shop.search('"wirless headphnes" -lamb', syntax=True).suggestion == '"wireless headphones" -lamb'
    assert shop.search("이어펀").suggestion == "이어폰"
    assert [
        shop.search(query, prefix=True).suggestion for query in ("wireless", "xylophone", "headphone", "studi")
    ] == [None] * 4


def test_one_user_never_sees_anothers_words(store):
    fill(
        store,
        {"text": "organization merger", "user": "a"},
        {"text": "organized merges", "user": "b"},
        {"text": "merger", "user": "a"},
    )
    mine = {"user": "b"}
    assert store.suggest("organ", where=mine) == ["organized"]
    assert store.search("organizatoin", where=mine).suggestion is None
    assert store.search("mergerr", where=mine).suggestion is None
    assert store.search("mergerr").suggestion == "merger"
    assert not store.similar(1, where=mine, count=True, facets=["user"]).facets["user"].get("a")


def test_similar_finds_the_alike_but_not_the_document_itself(shop):
    assert ids(shop.similar("a2")) == ["a3", "a1"]
    assert ids(shop.similar("a2", where={"tags": "home"})) == ["a3"]
    assert not shop.similar("k1", where={"tags": "home"})
    with pytest.raises(QueryError, match="no document"):
        shop.similar("missing")


def marked(snippet):
    return [snippet.text[start:end] for start, end in snippet.spans]


def test_a_snippet_is_the_best_passage_of_the_original(file_store):
    text = (
        "Otters are here.\n"
        + "Filler words go on. " * 40
        + "\nSea otters <b>eat</b> urchins & crabs. "
        + "More filler. " * 40
    )
    snippet = fill(file_store, text).search("otter eating urchins")[0].snippet(80)
    assert snippet.text == text[snippet.start :][: len(snippet.text)]
    assert marked(snippet) == ["otters", "eat", "urchins"]
    assert snippet.line == 3
    assert snippet.cut == (True, True)
    assert len(snippet.text) <= 80
    assert snippet.html.startswith(
        "Sea <mark>otters</mark> &lt;b&gt;<mark>eat</mark>&lt;/b&gt; <mark>urchins</mark> &amp; crabs."
    )


@pytest.mark.parametrize(
    ("text", "query", "expected"),
    [
        ("ﬁﬁ İİ Straße ＡＰＩ", "strasse api", ["Straße", "ＡＰＩ"]),
        ("어제 도서관에서 책을 빌렸다", "도서관 책", ["도서관에서", "책을"]),
        (unicodedata.normalize("NFD", "가족 사진"), "사진", [unicodedata.normalize("NFD", "사진")]),
        ("我喜欢猫和狗", "喜欢", ["喜欢"]),
        ("🎉 a Wi-Fi router", "wifi", ["Wi-Fi"]),
        ("running late", "runni", ["running"]),
    ],
)
def test_marks_fall_on_the_words_as_written(file_store, text, query, expected):
    assert marked(fill(file_store, text).search(query, prefix=True)[0].snippet()) == expected


@pytest.mark.slow
@given(st.text("ab 가.\n", max_size=300), st.integers(1, 100))
@settings(max_examples=200)
def test_any_snippet_is_cut_from_the_text_and_shows_a_match(text, size):
    with SearchStore(":memory:") as store:
        for hit in fill(store, text).search("ab 가"):
            snippet = hit.snippet(size)
            assert snippet.text == text[snippet.start :][: len(snippet.text)]
            assert snippet.spans and "".join(part for part, _ in snippet.parts()) == snippet.text


def test_a_snippet_keeps_to_the_field_that_was_asked_for(shop):
    (hit,) = shop.search("title:speaker title:sound", syntax=True)
    assert hit.snippet().field == "title"
    assert marked(hit.snippet()) == ["Speaker"]
    assert marked(hit.snippet(field="text")) == []


def test_fusion_favours_what_both_rankings_like(shared):
    fused = reciprocal_rank_fusion([shared.search("wired lamp"), ["k1", "b1"]], k=1)
    assert fused[0][0] == "b1"
    assert dict(fused)["k1"] == 0.5


def test_a_users_own_model_ranks_alike_pruned_and_exhaustive_and_cannot_be_saved(file_store):
    class Root:
        power = 1

        def idf(self, doc_freq, doc_count):
            return doc_count / doc_freq

        def gain(self, tf, length, average_length):
            return self.power * tf / (tf + length)

    class Mine(BM25):
        pass

    model = Root()
    fill(file_store, *(f"{'oak ' * (n % 7)} {'elm ' * (n % 5)}" for n in range(300)))
    best = file_store.search("oak elm", model=model)
    assert best == file_store.search("oak elm", model=model, exhaustive=True)
    model.power = 2
    assert file_store.search("oak elm", model=model)[0].score == pytest.approx(2 * best[0].score)
    for own in (model, Mine()):
        with pytest.raises(SettingsError, match="each search"):
            file_store.model = own


def test_the_last_word_of_a_long_text_is_marked(file_store):
    file_store.add({"text": "elm ash " * 5000 + "heron"})
    assert "<mark>heron</mark>" in file_store.search("heron")[0].snippet().html


def test_a_half_typed_word_is_completed_after_a_word_that_thousands_hold(file_store):
    file_store.add_many(
        {"text": f"oak {word}"} for word in map("".join, itertools.product("s", *["aeioubcdfghklm"] * 3))
    )
    assert len(file_store.search("oak s", prefix=True)) == 10


def test_typing_after_writes_finds_what_a_newly_opened_store_does(store, target):
    store.add_many({"id": word, "text": word} for word in ("lantern", "lanterns", "lattern", "landing", "강남역"))
    for change in (
        lambda: store.add({"id": "new", "text": "lanturn lantana 강남약"}),
        lambda: store.delete_many(["lattern", "강남역"]),
        lambda: store.add({"id": "new", "text": "lamtern"}),
        lambda: None,
    ):
        with SearchStore(target) as fresh:
            for typed, prefix in itertools.product(("lantern", "lanter", "lantrn", "강남역"), (True, False)):
                found, expected = (each.search(typed, prefix=prefix, fuzzy=True) for each in (store, fresh))
                assert found == expected
                assert found.suggestion == expected.suggestion
        change()


@pytest.mark.parametrize("sort", [["kind"], ["kind", "-id"]])
def test_ties_that_lie_far_along_the_ids_are_sorted_by_id(store, sort):
    store.add_many({"id": n * 7919 % 1000, "kind": "a" if 400 <= n * 7919 % 1000 < 500 else "b"} for n in range(1000))
    for offset in (0, 20):
        assert store.search(sort=sort, offset=offset) == store.search(sort=sort, offset=offset, exhaustive=True)


@pytest.mark.parametrize(
    ("texts", "query", "coverages"),
    [(["red water"], "+red sea", [0.5]), (["좋은 방법이 있을까요 방법", "많이 방법"], "방법이^2 많이", [0.5, 0.5])],
)
def test_coverage_may_need_a_term_that_neither_scores_nor_matches(store, texts, query, coverages):
    store.add_many({"text": text} for text in texts)
    store.synonyms = [["sea", "body of water"]]
    assert [hit.coverage for hit in store.search(query, syntax=True)] == coverages


def test_a_sorted_page_is_collapsed_by_the_empty_key_too(store):
    store.add_many({"id": n, "text": "water", "": n % 3 if n > 250 else 0, "price": n} for n in range(300))
    assert ids(store.search("water", collapse="", sort="price", limit=3)) == ["0", "251", "253"]


def test_each_long_hit_gets_the_section_that_holds_the_words(file_store):
    filler = "plain words go here. " * 1_500
    file_store.add_many({"id": n, "text": f"{filler * n}Grey herons, Wi-Fi. {filler}"} for n in range(1, 4))
    snippets = [hit.snippet() for hit in file_store.search("heron wifi")]
    assert [[each.text[start:end] for start, end in each.spans] for each in snippets] == [["herons", "Wi-Fi"]] * 3
