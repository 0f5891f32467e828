"""Sets up an experiment on a store."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from searchstore.documents import SOURCE
from searchstore.evaluation.experiment import Experiment, Ranked
from searchstore.index import Snapshot
from searchstore.index.stored import find, is_split
from searchstore.search import execute
from searchstore.search.options import checked_options
from searchstore.semantic.embedder import Embedder

if TYPE_CHECKING:
    from searchstore.readers.judgments import Qrels, Queries


def experiment(
    read: Callable[[Callable[[Snapshot], Any]], Any], embedder: Embedder, queries: Queries, qrels: Qrels
) -> Experiment:
    """Where judged documents are stored as passages, each ranks as its best passage."""
    from searchstore.readers.judgments import read_qrels, read_queries

    texts, judgments = read_queries(queries), read_qrels(qrels)
    judged = {id_ for each in judgments.values() for id_ in each}
    split = read(lambda snapshot: {id_ for id_ in judged if is_split(snapshot.transaction, id_, snapshot.scope)})
    stored = read(
        lambda snapshot: {id_ for id_ in judged if id_ in split or find(snapshot.transaction, id_, snapshot.scope)}
    )

    def rank(query: str, given: Mapping[str, Any], depth: int) -> Ranked:
        options = checked_options({"collapse": SOURCE if split else None, "limit": depth, **given})
        return list(read(lambda snapshot: execute.ranked_ids(execute.begin(snapshot, query, options, embedder))))

    return Experiment(rank, stored.__contains__, texts, judgments)
