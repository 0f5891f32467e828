"""Sets up an experiment on a store."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from searchstore.documents import SOURCE
from searchstore.evaluation.experiment import Experiment, Ranked
from searchstore.index import Snapshot
from searchstore.index.stored import find, is_split
from searchstore.search import execute
from searchstore.search.options import checked_options
from searchstore.semantic.embedder import Embedder

if TYPE_CHECKING:
    from searchstore.readers.judgments import Qrels, Queries

_PLACE = re.compile(r":(?:page |slide |message )?\d+$")


def experiment(
    read: Callable[[Callable[[Snapshot], Any]], Any], embedder: Embedder, queries: Queries, qrels: Qrels
) -> Experiment:
    """Where judged documents are stored as passages, each ranks as its best passage."""
    from searchstore.readers.judgments import read_qrels, read_queries

    texts = read_queries(queries)
    judgments = read_qrels(qrels)
    judgments = read(
        lambda snapshot: {
            query: {_meant(snapshot, id_): grade for id_, grade in each.items()} for query, each in judgments.items()
        }
    )
    judged = {id_ for each in judgments.values() for id_ in each}
    split = read(lambda snapshot: {id_ for id_ in judged if is_split(snapshot.transaction, id_, snapshot.scope)})
    stored = read(
        lambda snapshot: {id_ for id_ in judged if id_ in split or find(snapshot.transaction, id_, snapshot.scope)}
    )

    def rank(query: str, given: Mapping[str, Any], depth: int) -> Ranked:
        options = checked_options({"collapse": SOURCE if split else None, "limit": depth, **given})
        return list(read(lambda snapshot: execute.ranked_ids(execute.begin(snapshot, query, options, embedder))))

    return Experiment(rank, stored.__contains__, texts, judgments)


def _meant(snapshot: Snapshot, judged: str) -> str:
    """A judgment may name a file as `search` prints it, or as a TREC run does."""
    from searchstore.readers.files import file_id

    def spellings() -> Iterator[str]:
        for written in dict.fromkeys([judged, unquote(judged)]):
            yield written
            if "\0" not in written:
                yield file_id(os.path.realpath(_PLACE.sub("", written)))

    transaction = snapshot.transaction
    scope = snapshot.scope
    return next(
        (id_ for id_ in spellings() if find(transaction, id_, scope) or is_split(transaction, id_, scope)), judged
    )
