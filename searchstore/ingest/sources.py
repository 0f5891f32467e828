"""The folders and files that a store mirrors, and how each was read."""

import json
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from searchstore.database import Schema, Select, Transaction
from searchstore.ingest.mirror import stamps


@dataclass
class Source:
    origin: str
    """Its absolute path."""
    is_folder: bool = True
    options: dict[str, Any] = field(default_factory=dict)
    inode: list[int] | None = None
    store_folder: str | None = None
    """Where the store's file was at the time, which tells where the source is if the two have moved together."""
    stamp: str | None = None
    """For a file, what it looked like, and how many documents it gave."""

    def place_beside(self, store: Path | None) -> Path | None:
        if not store or not self.store_folder or str(store.parent) == self.store_folder:
            return None
        return Path(os.path.normpath(store.parent / os.path.relpath(self.origin, self.store_folder)))


def inode_of(path: Path) -> list[int]:
    status = path.stat()
    return [status.st_dev, status.st_ino]


def read_sources(transaction: Transaction) -> dict[str, Source]:
    """A folder that came with an upgrade or a copy has no row. It is taken to hold the kinds of file that it gave."""
    sources = {origin: Source(origin, **json.loads(saved)) for origin, saved in transaction.rows(_select_sources)}
    after = ""
    while after := transaction.rows(_select_next_origin, after=after)[0][0]:
        if after not in sources and Path(after).is_absolute():
            kinds = sorted(
                {f"*{Path(key).suffix}" if Path(key).suffix else Path(key).name for key in stamps(transaction, after)}
            )
            sources[after] = Source(after, options={"glob": kinds})
    return dict(sorted(sources.items()))


def count_documents(transaction: Transaction, origin: str) -> int:
    count: int = transaction.rows(_select_count, origin=origin)[0][0]
    return count


def describe_sources(transaction: Transaction) -> list[Mapping[str, Any]]:
    return [
        {"path": origin, "documents": count_documents(transaction, origin), "missing": not os.path.exists(origin)}  # noqa: PTH110
        for origin in read_sources(transaction)
    ]


def save_source(transaction: Transaction, source: Source) -> None:
    forget_source(transaction, source.origin)
    saved = {name: value for name, value in asdict(source).items() if name != "origin"}
    transaction.run(transaction.schema.sources.insert().values(origin=source.origin, options=json.dumps(saved)))


def forget_source(transaction: Transaction, origin: str) -> None:
    table = transaction.schema.sources
    transaction.run(table.delete().where(table.c.origin == origin))


def _select_sources(schema: Schema) -> Select:
    return sa.select(schema.sources)


def _select_next_origin(schema: Schema) -> Select:
    origin = schema.documents.c.origin
    return sa.select(sa.func.min(origin)).where(origin > sa.bindparam("after"))


def _select_count(schema: Schema) -> Select:
    return sa.select(sa.func.count()).where(schema.documents.c.origin == sa.bindparam("origin"))
