import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import fill, ids

from searchstore import SearchStore, SettingsError
from searchstore.analysis import folding, get_analyzer

AWKWARD = "aZé09 .,-_'’&+#/ \n가책을ㄱ猫のーｶﾞก้İßﬁ①㈜\u0301\u00ad\u200d\u3164\u1100\u1161🎉"
texts = st.text(AWKWARD, max_size=40) | st.text(
    st.characters(exclude_categories=["Cs"], exclude_characters="\0"), max_size=20
)


@pytest.mark.parametrize("name", ["english", "simple", "french", "whitespace"])
@given(texts)
@settings(max_examples=300)
def test_the_quick_first_cut_changes_no_term(name, text):
    analyzer = get_analyzer(name)
    words = [word[0] for chunk in analyzer.lexemes(text).split() for word in analyzer.find_indexed(chunk.decode())]
    tokens = list(analyzer.analyze(text))
    assert [token.term for word in words for token in analyzer.tokens(word)] == [token.term for token in tokens]
    assert all(token.term and 0 <= token.start < token.end <= len(text) for token in tokens)


@pytest.mark.slow
@given(st.lists(texts, min_size=1, max_size=5))
@settings(max_examples=100)
def test_any_text_finds_itself_as_a_phrase_and_leaves_nothing_behind(documents):
    with SearchStore(":memory:") as store:
        fill(store, *documents)
        assert store.check().problems == []
        for n, text in enumerate(documents, 1):
            if store.analyze(text) and not set(text) & set('"“”'):
                assert str(n) in ids(store.search(f'"{text}"', syntax=True))
                assert str(n) in ids(store.search(text, match="all", prefix=True, fuzzy=True))
        store.delete_where({"id": {"$exists": True}})
        assert store.sql(
            "SELECT (SELECT count(*) FROM terms) + (SELECT count(*) FROM words) + count(*) FROM blocks"
        ) == [(0,)]


def test_an_item_without_words_keeps_its_neighbours_apart():
    with SearchStore(":memory:") as store:
        store.add({"tags": ["red", "--", "", "wine"]})
        assert store.check().problems == []
        assert not store.search('"red wine"~100', syntax=True)


@given(st.text([chr(code) for code in range(1, 128)] + list("aB1'-.,+#st") * 20, max_size=30))
@settings(max_examples=300)
def test_ascii_text_is_cut_as_it_would_be_beside_other_text(text):
    analyzer = get_analyzer("english")
    assert list(analyzer.analyze(text)) == list(analyzer.analyze(text + " ¡"))


@given(texts)
def test_whitespace_is_exactly_lower_and_split(text):
    assert [token.term for token in get_analyzer("whitespace").analyze(text)] == text.lower().split()


def test_offsets_point_into_the_original_text():
    text = "İzmir ﬁne " + unicodedata.normalize("NFD", "사진을") + " Wi-Fi"
    cut = [(token.term, text[token.start : token.end]) for token in get_analyzer("english").analyze(text)]
    korean = unicodedata.normalize("NFD", "사진을")
    assert cut == [
        ("izmir", "İzmir"),
        ("fine", "ﬁne"),
        ("사진", korean),
        ("진을", korean),
        ("wifi", "Wi-Fi"),
        ("wi", "Wi"),
        ("fi", "Fi"),
    ]


def test_simple_has_no_stems_and_no_stop_words():
    with SearchStore(":memory:", analyzer="simple") as store:
        assert store.analyze("The Paintings") == ["the", "paintings"]
        assert sorted(ids(fill(store, "the end", "cat").search("the cat"))) == ["1", "2"]


def test_another_snowball_language_stems_its_own_way():
    with SearchStore(":memory:", analyzer="german") as store:
        assert ids(fill(store, "die Häuser", "die Bäume").search("die haus")) == ["1"]


@pytest.mark.slow
def test_korean_uses_morphemes():
    with SearchStore(":memory:", analyzer="korean") as store:
        assert {"도서", "서관", "걷·"} <= {*store.analyze("도서관에서 걷는다")}
        fill(store, "어제 김밥을 먹었다", "무선 이어폰을 샀다 with cables")
        assert ids(store.search("먹는다")) == ["1"]
        assert ids(store.search("이어포", prefix=True)) == ids(store.search("cable")) == ["2"]


@pytest.mark.parametrize("analyzer", ["english", "whitespace"])
def test_an_absurdly_long_token_finds_only_itself(analyzer):
    with SearchStore(":memory:", analyzer=analyzer) as store:
        fill(store, "x" * 5000 + "1 kept", "x" * 5000 + "2", "y" * 1_000_000)
        assert ids(store.search("x" * 5000 + "1")) == ids(store.search("kept")) == ["1"]


def test_an_unknown_analyzer_lists_the_known_and_creates_nothing(tmp_path):
    with pytest.raises(SettingsError, match="klingon.*korean"):
        SearchStore(tmp_path / "x.db", analyzer="klingon")
    assert not list(tmp_path.iterdir())


def test_the_characters_that_folding_passes_over_would_not_have_changed():
    passed_over = "".join(each for each in map(chr, range(0x10000)) if not folding._FOLDABLE.match(each))
    assert {"가", "猫", "「"} <= set(passed_over)
    assert folding.folded(passed_over) + "e" == folding.folded(passed_over + "É")
