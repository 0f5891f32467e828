"""Puts the best hits in the order of a reranker."""

from searchstore.documents import flatten
from searchstore.index.stored import decoded, read_bodies
from searchstore.search.context import Search
from searchstore.search.pages import first_rows
from searchstore.search.scoring_sql import ScoredRow
from searchstore.semantic.embedder import text_of
from searchstore.semantic.reranker import scores_of

DEPTH = 30


def reranked_page(search: Search) -> list[ScoredRow]:
    """Each run of DEPTH hits, or of `limit` if that is more, is reordered by itself. So pages never repeat or skip."""
    offset = search.options["offset"]
    limit = search.options["limit"]
    depth = max(DEPTH, limit)
    first = offset - offset % depth
    rows = first_rows(search, -(-(offset + limit) // depth) * depth)[first:]
    if not rows:
        return []
    bodies = read_bodies(search.snapshot.transaction, [row[0] for row in rows])
    texts = [text_of(search.snapshot.state.rules, flatten(decoded(bodies[row[0]]))) for row in rows]
    scores = scores_of(search.options["rerank"], search.plan.text, texts)
    order = sorted(range(len(rows)), key=lambda n: (n // depth, -scores[n]))
    return [(*rows[n][:2], scores[n]) for n in order[offset - first :][:limit]]
