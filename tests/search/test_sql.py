"""SQL that stands on its own: the views that score, the printed statement, and the `sql` command."""

import pytest
from sqlalchemy.dialects import postgresql
from support import fill

from searchstore import BM25, BM25F, TfIdf


@pytest.fixture
def pets(store):
    texts = ["cat dog", "dog cat cat", "cat bird dog", "Running dogs and a fish", "fish", "cat dog bird fish"]
    return fill(store, *({"title": text.split()[0], "text": text, "size": n} for n, text in enumerate(texts)))


def scored(results):
    return [(hit.id, pytest.approx(hit.score)) for hit in results]


@pytest.mark.parametrize(("column", "model"), [("bm25", BM25()), ("tfidf", TfIdf())])
def test_a_sum_over_term_scores_is_the_librarys_score(pets, column, model):
    rows = pets.sql(f"SELECT key, sum({column}) FROM term_scores WHERE term IN ('dog', 'fish') GROUP BY key")
    assert sorted(rows) == sorted(scored(pets.search("dog fish", model=model)), key=lambda row: row[0])


def test_term_words_gives_the_words_as_written(pets):
    assert sorted(pets.sql("SELECT word, doc_freq FROM term_words WHERE term = 'dog'")) == [("dog", 4), ("dogs", 1)]


def test_the_printed_statement_stays_right_when_it_is_edited(pets):
    statement = pets.search_sql("cat dog", where={"size": {"$gte": 5}}, limit=1)
    wider = statement.replace(">= 5", ">= 1").replace("LIMIT 1", "LIMIT 9")
    assert pets.sql(wider) == scored(pets.search("cat dog", where={"size": {"$gte": 1}}))
    unrewarded = BM25F(together=0, exact=0)
    assert pets.sql(wider.replace("'dog'", "'fish'")) == scored(
        pets.search("cat fish", where={"size": {"$gte": 1}}, model=unrewarded)
    )


def test_the_command_takes_comments_and_standard_input(cli):
    cli("add", "-", input='{"id": "a", "text": "oak"}')
    assert cli("sql", "-- why\nSELECT key FROM documents", "--json") == [{"key": "a"}]
    assert cli("sql", "--json", input=cli("search", "oak", "--sql").stdout)[0]["key"] == "a"


def test_printed_sql_keeps_a_backslash_as_it_is(store):
    """It fails on PostgreSQL if SQLAlchemy stops reading the private `_backslash_escapes` and doubles them."""
    fill(store, {"text": "oak", "folder": "C:\\trees"}, {"text": "oak", "folder": "C:\\\\trees"})
    printed = store.search_sql("oak", where={"folder": "C:\\trees"})
    assert [row[0] for row in store.sql(printed)] == ["1"]
    assert hasattr(postgresql.dialect(), "_backslash_escapes")


def test_a_required_term_is_edited_where_it_is_typed(pets):
    edited = pets.search_sql("cat bird", match="all").replace("'cat'", "'fish'")
    assert pets.sql(edited) == scored(pets.search("fish bird", match="all", model=BM25F(together=0, exact=0)))
