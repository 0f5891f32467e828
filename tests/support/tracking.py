"""What a tracker promises, whichever ORM it serves. Each ORM's tests run this with a `catalogue` fixture of its own.

That has `store`, `tracker`, `is_sqlite`, `expected()` for the documents that the tables call for, `run(sql)` for the
application, `elsewhere(sql)` for another program, and `transaction()`, which gives a `run` and a store inside one.
"""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

STOCK = [
    "INSERT INTO brands (id, name) VALUES (1, 'Oak'), (2, 'Elm')",
    "INSERT INTO tags (id, name) VALUES (1, 'red'), (2, 'blue')",
    "INSERT INTO items (id, name, brand_id) VALUES (1, 'lamp', 1), (2, 'desk', 2)",
]
WRITES = [
    "INSERT INTO items (id, name) SELECT {n}, '{word}' WHERE NOT EXISTS (SELECT 1 FROM items WHERE id = {n})",
    "UPDATE items SET name = '{word}' WHERE id >= {n}",
    "UPDATE items SET brand_id = {one} WHERE id = {n}",
    "UPDATE brands SET name = '{word}' WHERE id = {one}",
    "UPDATE tags SET name = '{word}' WHERE id = {one}",
    "DELETE FROM items WHERE id = {n} AND id NOT IN (SELECT item_id FROM links)",
    "INSERT INTO links (item_id, tag_id) SELECT id, {one} FROM items WHERE id NOT IN (SELECT item_id FROM links)",
    "DELETE FROM links WHERE item_id <= {n}",
]
WRITE = st.builds(
    lambda sql, n, one, word: sql.format(n=n, one=one, word=word),
    st.sampled_from(WRITES),
    st.integers(1, 4),
    st.integers(1, 2),
    st.sampled_from(["ash", "fir", "draft"]),
)


def shown(document):
    """A document function for both ORMs: a draft is not indexed, and one name cannot be."""
    if document["name"] == "broken":
        raise ValueError("no such price")
    return None if document["name"] == "draft" else document


def held(store):
    return {each["id"]: each for each in store}


class Promises:
    @pytest.fixture(autouse=True)
    def stocked(self, catalogue):
        for sql in STOCK:
            catalogue.run(sql)
        assert held(catalogue.store) == catalogue.expected()

    def test_random_writes_by_anyone_are_followed(self, catalogue):
        @settings(max_examples=25)
        @given(st.lists(st.tuples(WRITE, st.sampled_from(["run", "elsewhere", "undone"])), max_size=5))
        def followed(writes):
            for sql, how in writes:
                if how != "undone":
                    getattr(catalogue, how)(sql)
                    continue
                with pytest.raises(ZeroDivisionError), catalogue.transaction() as (run, store):
                    run(sql)
                    assert held(store) == catalogue.expected()
                    raise ZeroDivisionError
            assert held(catalogue.store) == catalogue.expected()

        followed()
        assert catalogue.store.check().problems == []

    def test_a_commit_indexes_its_rows_for_readers_that_track_nothing(self, catalogue):
        with catalogue.transaction() as (run, _):
            run("UPDATE items SET name = 'lantern' WHERE id = 1")
        with catalogue.store._unscoped.reading() as reading:
            assert ("lantern",) in reading.run(
                reading.schema.terms.select().with_only_columns(reading.schema.terms.c.term)
            )

    def test_a_row_that_cannot_be_indexed_is_set_aside(self, catalogue, caplog):
        catalogue.elsewhere("UPDATE items SET name = 'broken' WHERE id = 1")
        catalogue.run("UPDATE items SET name = 'table' WHERE id = 2")
        assert [each["name"] for each in catalogue.store] == ["table"]
        assert catalogue.tracker.set_aside() == {"1": "ValueError: no such price"}
        assert "the row '1'" in caplog.text
        assert "the row '1' is set aside" in catalogue.store.check().problems[0]
        catalogue.run("UPDATE items SET name = 'mended' WHERE id = 1")
        assert len(catalogue.store) == 2
        assert catalogue.tracker.set_aside() == {}

    def test_what_only_sqlite_allows_is_followed(self, catalogue):
        if not catalogue.is_sqlite:
            pytest.skip("PostgreSQL has no rowid, and refuses such text")
        catalogue.elsewhere("UPDATE items SET name = CAST(x'636166e9' AS TEXT) WHERE id = 1")
        catalogue.elsewhere("INSERT INTO items (id, name) VALUES (7, 'stool')")
        assert [hit.id for hit in catalogue.store.search("stool")] == ["7"]
        assert [*catalogue.tracker.set_aside()] == ["1"]
        catalogue.elsewhere("UPDATE items SET rowid = 50 WHERE id = 7")
        assert [hit.id for hit in catalogue.store.search("stool")] == ["50"]

    def test_a_table_that_loses_its_triggers_is_reported_and_repaired(self, catalogue):
        if catalogue.is_sqlite:
            with catalogue.store._unscoped.reading() as reading:
                names = reading.execute("SELECT name FROM sqlite_master WHERE type = 'trigger' AND tbl_name = 'items'")
            for (name,) in names:
                catalogue.elsewhere(f"DROP TRIGGER {name}")
        else:
            catalogue.elsewhere("ALTER TABLE items DISABLE TRIGGER USER")
        catalogue.elsewhere("DELETE FROM items WHERE id = 1")
        catalogue.elsewhere("UPDATE items SET name = 'table'")
        assert "lost its triggers" in catalogue.store.check().problems[0]
        assert held(catalogue.store) == catalogue.expected()
        assert catalogue.store.check().problems == []

    def test_rows_that_go_without_a_row_trigger_are_removed(self, catalogue):
        if not catalogue.is_sqlite:
            catalogue.elsewhere("TRUNCATE items CASCADE")
            assert len(catalogue.store) == 0
            return
        catalogue.elsewhere("CREATE UNIQUE INDEX names ON items (name COLLATE NOCASE)")
        assert len(catalogue.store) == 2
        catalogue.elsewhere("/* by hand */ REPLACE INTO items (id, name) VALUES (3, 'LAMP')")
        assert held(catalogue.store).keys() == {"2", "3"}
        catalogue.elsewhere("DROP INDEX names")
