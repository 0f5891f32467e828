import datetime
import enum
import sqlite3

import pytest
import sqlalchemy as sa
from hypothesis import given
from hypothesis import strategies as st
from support import SHOP, fill, ids

from searchstore import (
    BM25,
    DatabaseError,
    DocumentError,
    NoStoreError,
    QueryError,
    SearchStore,
    SettingsError,
)

text = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"), max_size=60)
scalars = (
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**63 - 1)
    | st.floats(allow_nan=False, allow_infinity=False)
    | text
)
json_values = st.recursive(
    scalars, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(text, inner, max_size=3)
)


@pytest.mark.slow
@given(json_values, scalars)
def test_a_document_comes_back_exactly_and_is_found_by_its_values(store, value, scalar):
    document = {"id": "x", "value": value, "scalar": scalar}
    store.add(document)
    assert repr(store.get("x")) == repr(document)
    assert ids(store.search(where={"scalar": scalar})) == ["x"]
    assert store.search(where={}, facets=["scalar"]).facets == {"scalar": {scalar: 1}}
    assert store.check().problems == []


def test_ids_are_strings_and_are_made_when_missing(store):
    given = {"text": "no id"}
    made = store.add(given)
    assert store.get(made) == {"text": "no id", "id": made}
    assert given == {"text": "no id"}
    assert store.add({"id": 7}) == "7"
    assert store.get(7) == store.get("7") == {"id": "7"}
    assert len(store) == 2
    assert 7 in store
    assert "8" not in store
    assert None not in store
    assert store.get("") is None


def test_a_known_id_is_replaced_and_a_deleted_one_is_gone(shop):
    shop.add({"id": "a1", "title": "Kettle"})
    assert ids(shop.search("kettle")) == ["a1"]
    assert ids(shop.search("travel")) == []
    assert len(shop) == len(SHOP)
    assert shop.delete("a1")
    assert not shop.delete("a1")
    assert shop.get("a1") is None
    assert shop.term("kettle").doc_freq == 0


def test_internal_ids_are_never_reused(store):
    fill(store, "one", "two").delete(2)
    store.add({"id": 3})
    assert store.sql("SELECT id, key FROM documents ORDER BY id") == [(1, "1"), (3, "3")]


def test_a_transaction_sees_its_own_writes_and_commits_them_together(store, target):
    with SearchStore(target) as other:
        with store.transaction():
            fill(store, "oak", "elm")
            assert ids(store.search("oak")) == ["1"]
            assert len(other) == 0
        assert ids(other.search("oak")) == ["1"]


def test_a_failed_add_inside_a_transaction_undoes_only_itself(store):
    with store.transaction():
        store.add({"id": "kept", "text": "oak"})
        with pytest.raises(DocumentError):
            store.add_many([{"id": "lost", "text": "elm"}, "no document"])
    assert [each["id"] for each in store.export()] == ["kept"]


@pytest.mark.parametrize("in_memory", [False, True])
def test_a_store_can_be_fed_from_its_own_export(tmp_path, in_memory):
    with SearchStore(":memory:" if in_memory else tmp_path / "x.db") as store:
        fill(store, "oak", "elm").add_many(each | {"text": each["text"] + " tree"} for each in store.export())
        for each in store.export():
            store.add(each | {"seen": True})
        assert ids(store.search("tree", where={"seen": True})) == ["1", "2"]


def test_the_documents_being_added_cannot_write_or_search(store):
    with pytest.raises(DatabaseError, match="cannot themselves write"):
        store.add_many({"id": store.add({"text": "x"})} for _ in range(2))
    with pytest.raises(DatabaseError, match="cannot themselves search"):
        store.add_many({"n": len(store.search("x"))} for _ in range(2))
    assert len(store) == 0


def test_by_default_every_string_at_any_depth_is_searched(store):
    store.add({"id": "oak", "name": "elm", "tags": ["ash"], "nested": {"tree": "fir"}, "year": 1999})
    assert [word for word in ("oak", "elm", "ash", "fir", "1999") if store.search(word)] == ["elm", "ash", "fir"]


def test_a_declared_field_may_be_nested_or_a_number(target):
    with SearchStore(target, ["nested.tree", "year"]) as store:
        store.add({"name": "elm", "nested": {"tree": "fir"}, "year": 1999})
        assert [word for word in ("elm", "fir", "1999") if store.search(word)] == ["fir", "1999"]


def test_positions_survive_many_fields_and_long_texts(store):
    store.add(
        {"id": 1, **{f"field{n}": f"word{n} next" for n in range(20)}, "text": "filler " * 70_000 + "the very end"}
    )
    assert ids(store.search('field19:"word19 next" AND "very end"', syntax=True)) == ["1"]
    assert not store.search('field3:"word19 next" "end very"', syntax=True)
    assert store.check().ok


def test_settings_are_stored_and_cannot_be_contradicted(shop, target):
    with SearchStore(target, analyzer="english") as again:
        assert again.stats()["fields"] == {"title": 2, "text": 1}
    for settings in ({"analyzer": "simple"}, {"fields": {"title": 1}}):
        with pytest.raises(SettingsError, match="reindex"):
            SearchStore(target, **settings)


@pytest.mark.parametrize("fields", [{}, "text", {"text": 0}, {"text": float("nan")}, {"": 1}, {"text": "2"}])
def test_bad_fields_are_refused(fields):
    with pytest.raises(SettingsError):
        SearchStore(":memory:", fields)


@pytest.mark.parametrize(
    "document",
    [["list"], {"id": 1.5}, {"id": True}, {"id": ""}, {1: "key"}, {"at": datetime.timedelta(1)}, {"x": b"bytes"}],
)
def test_what_is_no_json_document_is_refused(file_store, document):
    with pytest.raises(DocumentError):
        file_store.add(document)


@pytest.mark.parametrize(
    "where", [{}, None, {"$and": []}, {"$or": [{}]}, {"owner": {"$nin": []}}, {"$not": {"$or": []}}]
)
def test_delete_where_refuses_an_empty_filter(file_store, where):
    with pytest.raises(QueryError):
        fill(file_store, "oak").delete_where(where)
    assert len(file_store) == 1


def test_delete_where_removes_what_passes(shop):
    assert shop.delete_where({"tags": "audio", "price": {"$lt": 100}}) == 2
    assert ids(shop.search(sort="id")) == ["a1", "b1", "k1"]


@pytest.mark.parametrize("name", ["what?.db", "100%25.db", "a#b c.db", "검색.db"])
def test_any_file_name_is_taken_as_it_is(tmp_path, name):
    with SearchStore(tmp_path / name) as store:
        fill(store, "oak")
    assert {path.name for path in tmp_path.iterdir()} <= {name, name + "-lock"}
    assert (tmp_path / name).stat().st_size


@pytest.mark.parametrize("content", [b"x", b"not a database, but a long enough note " * 10, None])
def test_what_is_no_store_is_refused_untouched(tmp_path, content):
    path = tmp_path / "other.db"
    if content:
        path.write_bytes(content)
    else:
        sqlite3.connect(path).executescript("CREATE TABLE documents (x)").connection.close()
    before = path.read_bytes()
    with pytest.raises(DatabaseError, match="not a search store"):
        SearchStore(path)
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]


def test_read_only_neither_creates_nor_writes(tmp_path, shop, target):
    with pytest.raises(NoStoreError):
        SearchStore(tmp_path / "missing.db", read_only=True)
    with SearchStore(target, read_only=True) as reader:
        assert ids(reader.search("lamp")) == ["b1"]
        for write in (lambda: reader.add({}), reader.compact, reader.reindex):
            with pytest.raises(DatabaseError, match="read-only"):
                write()


@pytest.mark.parametrize("in_memory", [False, True])
def test_a_closed_store_says_so(tmp_path, in_memory):
    store = SearchStore(":memory:" if in_memory else tmp_path / "x.db")
    store.close()
    store.close()
    with pytest.raises(DatabaseError, match="closed"):
        store.search("oak")


@pytest.mark.slow
def test_a_single_write_reads_no_table_from_end_to_end(file_store):
    """Its cost must not grow with the store, so count SQLite's steps beside 50 documents and beside 5,000."""

    def steps():
        counted = []
        with file_store._unscoped.writing() as transaction:
            transaction.driver.set_progress_handler(lambda: counted.append(1), 10)
            for text in ("common words here", "common words again"):
                file_store.add({"id": "x", "text": text, "n": 1})
            file_store.delete("x")
            transaction.driver.set_progress_handler(None, 0)
        return len(counted)

    few = fill(file_store, *({"text": f"common words w{n}", "n": n} for n in range(50))) and steps()
    many = fill(file_store, *({"text": f"common words w{n}", "n": n} for n in range(5_000))) and steps()
    assert many < 1.5 * few


def test_an_enum_is_indexed_as_it_is_stored():
    animal, legs = enum.Enum("Animal", {"PET": "cat"}, type=str), enum.Enum("Legs", {"MANY": 4}, type=int)
    with SearchStore(":memory:", ["text"]) as store:
        store.add({"id": animal.PET, "text": [animal.PET, legs.MANY]})
        assert ids(store.search("cat 4", match="all", where={"text": animal.PET})) == ["cat"]
        assert store.check().problems == []
        assert store.delete("cat")


def test_a_delete_refuses_to_differ_from_a_key_that_no_document_has(store):
    assert store.delete_where({"usr": {"$ne": "kim"}}) == 0
    store.add_many([{"user": "kim"}, {"user": "lee"}])
    with pytest.raises(QueryError, match="no document has the key 'usr'"):
        store.delete_where({"usr": {"$ne": "kim"}})
    assert store.delete_where({"user": {"$ne": "kim"}}) == 1
    assert len(store) == 1


def test_a_missing_document_is_a_key_error(store):
    with pytest.raises(KeyError, match=r"^there is no document"):
        store["x"]


def test_what_cannot_be_done_as_asked_is_an_error_and_the_rest_is_done(store):
    class Mine(BM25):
        pass

    with pytest.raises(SettingsError, match="each search"):
        store.model = Mine()
    fill(store, *({"text": "oak", "flag": flag} for flag in (True, 1, 1, False, 2)))
    with store._unscoped.reading() as transaction:
        assert sorted(transaction.run(sa.select(store.selectable("oak", offset=3).c.key))) == [("4",), ("5",)]
    assert store.search("oak", facets=["flag"]).facets["flag"] == {1: 2, 2: 1, "true": 1, "false": 1}
