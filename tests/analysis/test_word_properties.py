"""Kinds of spelling that must match, or must not, tried on generated words."""

import unicodedata
from datetime import UTC, datetime, timedelta, timezone

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from support import fill, ids

from searchstore import SearchStore, SettingsError


def found(documents, query, store={}, **options):  # noqa: B006
    with SearchStore(":memory:", **store) as opened:
        results = fill(opened, *documents).search(query, **options)
        assert results == opened.search(query, exhaustive=True, **options)
        return ids(results)


WORDS = st.text("bcdfgklmnprstaeiou", min_size=4, max_size=9).map("z{}".format)
ACCENTED = st.builds("{}{}".format, WORDS, st.sampled_from(["ía", "ité", "ción", "ées", "ünler", "ões", "ière"]))


@given(ACCENTED, st.sampled_from(["spanish", "french", "turkish", "portuguese", "german", "english"]))
def test_accents_and_their_encoding_make_no_difference(word, language):
    apart = unicodedata.normalize("NFD", word)
    bare = apart.encode("ascii", "ignore").decode()
    for query in (word, apart, bare):
        assert sorted(found([word, apart, bare, "other"], query, {"analyzer": language})) == ["1", "2", "3"]


@given(st.lists(st.text("0123456789", min_size=2, max_size=4), min_size=4, max_size=4), st.sampled_from(" .-"))
def test_a_number_is_found_whatever_its_groups(groups, gap):
    documents = [f"call {gap.join(groups)} now", f"call {''.join(groups)} now", "call 7 now"]
    assert sorted(found(documents, "".join(groups))) == ["1", "2"]
    assert "2" in found(documents, " ".join(groups), match="all")


@given(st.sampled_from("❤☀✈☎⚠✔"), st.sampled_from(["", "\ufe0f"]), st.sampled_from(["", "\ufe0f"]))
def test_an_emoji_is_found_in_either_form(emoji, written, typed):
    assert found([f"so {emoji}{written} it", "so 👋"], emoji + typed) == ["1"]


@given(st.sampled_from(["코토포초호노소", "アカサタナハマ", "山川石木水火土"]).flatmap(st.permutations))
def test_one_shared_pair_inside_a_word_is_no_match(letters):
    word = "".join(letters[:5])
    assert found([word, f"{letters[5]}{word[1:3]}{letters[6]}"], word) == ["1"]


@given(WORDS, WORDS)
def test_each_document_decides_whether_a_dash_marks_a_flag(program, word):
    assume(program[:4] != word[:4])
    documents = [f"{program} -{word}", f"{program} {word}", program, f"{program} x-{word}", f"({program} --{word})"]
    hits = found(documents, f"{program} -{word}", syntax=True)
    assert hits[0] == "1"
    assert sorted(hits) == ["1", "3", "5"]


@given(st.lists(st.text("abc", min_size=1, max_size=6), min_size=1, max_size=8), st.text("abc", min_size=1, max_size=3))
def test_stars_find_the_ends_and_the_insides_of_words(words, part):
    for query, holds in ((f"*{part}", str.endswith), (f"*{part}*", str.__contains__)):
        expected = {str(n) for n, word in enumerate(words, 1) if holds(word, part)}
        assert {*found(words, query, {"analyzer": "simple"}, syntax=True)} == expected


TEXTS = st.text("ab%_\\/ 가\U0010ffff", max_size=4)


@given(st.lists(TEXTS | TEXTS.map(lambda text: text + " x" * 30), min_size=1, max_size=6), TEXTS)
def test_string_filters_take_their_text_literally(values, text):
    for operator, holds in (("$prefix", str.startswith), ("$contains", str.__contains__)):
        expected = {str(n) for n, value in enumerate(values, 1) if holds(value, text)}
        assert {*found([{"at": value} for value in values], "", where={"at": {operator: text}})} == expected


def test_string_filters_on_each_database_and_the_command_line(store, target, cli):
    fill(store, {"at": "code/50%.py"}, {"at": "docs/code/500.md"})
    for where in ("at^=code/", "at*=0%"):
        assert [hit["id"] for hit in cli("search", "--db", target, "--where", where, "--json")["hits"]] == ["1"]


INSTANTS = st.integers(0, 96).map(lambda hours: datetime(2026, 5, 1, tzinfo=UTC) + timedelta(hours=hours))
SPELLINGS = st.builds(
    lambda at, zone, gap: (at, at.astimezone(timezone(timedelta(hours=zone))).isoformat(gap).replace("+00:00", "Z")),
    INSTANTS,
    st.integers(-12, 14),
    st.sampled_from("T "),
)


@given(st.lists(SPELLINGS, min_size=1, max_size=6, unique_by=lambda each: each[0]), SPELLINGS)
def test_times_compare_and_sort_as_instants(times, bound):
    documents = [*({"at": text} for _, text in times), {"at": "12 June"}]
    in_order = sorted((at, str(n)) for n, (at, _) in enumerate(times, 1))
    for operator, holds in (("$gte", datetime.__ge__), ("$lt", datetime.__lt__), ("$eq", datetime.__eq__)):
        expected = [id_ for at, id_ in in_order if holds(at, bound[0])]
        assert found(documents, "", where={"at": {operator: bound[1]}}, sort="at") == expected


def test_protected_words_and_stop_words_are_saved_and_reindexed(target):
    with SearchStore(target, protected=["Running"], stop_words=["acme"]) as store:
        fill(store, "running acme", "runs acme")
    with SearchStore(target) as store:
        assert ids(store.search("acme running")) == ["1"]
        store.reindex(protected=[])
        assert len(store.search("running")) == 2
        assert store.search("acme run").ignored == ["acme"]
        assert store.check().ok
    with pytest.raises(SettingsError, match="reindex"):
        SearchStore(target, protected=["running"])


def test_a_one_way_synonym_is_not_found_in_reverse(cli, tmp_path):
    (tmp_path / "synonyms.txt").write_text("pet, animal => cat\n")
    with SearchStore("searchstore.db") as store:
        fill(store, "pet", "cat")
        cli("synonyms", "synonyms.txt")
        assert ids(store.search("pet")) == ["1", "2"]
        assert ids(store.search("animal")) == ["2"]
        assert ids(store.search("cat")) == ["2"]
    assert cli("synonyms").stdout == "pet, animal => cat\n"
