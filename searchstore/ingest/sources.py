"""The folders and files that a store mirrors, and how each was last read."""

import json
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from searchstore.database import Schema, Select, Transaction
from searchstore.ingest.owned import count_owned, owned_by

PIPE = "-"
"""The origin of a table that comes through standard input is this, followed by its id prefix."""


@dataclass
class TableMemory:
    """What the last sync found in a table."""

    format: str | None = None
    id_key: str | None = None
    """The column that held every row's id, if one did."""
    home: str | None = None
    """What rows with no id take theirs from, beside their content. It is the table's first path, also after a move."""
    columns: list[str] = field(default_factory=list)
    types: dict[str, str] = field(default_factory=dict)
    size: int = 0
    ends_with_line_break: bool = False


@dataclass
class SyncedSource:
    origin: str
    """Its absolute path, which each of its documents has in `documents.origin`."""
    is_folder: bool = True
    options: dict[str, Any] = field(default_factory=dict)
    mounts: list[str] = field(default_factory=list)
    """The mount points of the drives that it lies on."""
    stamp: str | None = None
    """For a file, what it looked like, and how many documents it gave."""
    table: TableMemory = field(default_factory=TableMemory)

    @property
    def is_pipe(self) -> bool:
        return self.origin.startswith(PIPE)

    @property
    def name(self) -> str:
        return "<stdin>" if self.is_pipe else self.origin


def read_source(transaction: Transaction, origin: str) -> SyncedSource | None:
    rows = transaction.rows(_select_source, origin=origin)
    return _decoded(*rows[0]) if rows else None


def read_sources(transaction: Transaction) -> dict[str, SyncedSource]:
    """Every source, by its origin. A folder that 0.1.0 synced has no row, and takes the kinds of file that it gave."""
    sources = {origin: _decoded(origin, saved) for origin, saved in transaction.rows(_select_sources)}
    origin = ""
    while origin := transaction.rows(_select_next_origin, after=origin)[0][0]:
        if origin not in sources and Path(origin).is_absolute():
            files = map(Path, owned_by(transaction, origin))
            kinds = {f"*{file.suffix}" if file.suffix else file.name for file in files}
            sources[origin] = SyncedSource(origin, options={"glob": sorted(kinds)})
    return dict(sorted(sources.items()))


def describe_sources(transaction: Transaction) -> list[Mapping[str, Any]]:
    return [
        {
            "path": origin,
            "documents": count_owned(transaction, origin),
            "missing": not (source.is_pipe or os.path.exists(origin)),  # noqa: PTH110
        }
        for origin, source in read_sources(transaction).items()
    ]


def save_source(transaction: Transaction, source: SyncedSource) -> None:
    forget_source(transaction, source.origin)
    saved = {name: value for name, value in asdict(source).items() if name != "origin"}
    transaction.run(transaction.schema.sources.insert().values(origin=source.origin, options=json.dumps(saved)))


def forget_source(transaction: Transaction, origin: str) -> None:
    table = transaction.schema.sources
    transaction.run(table.delete().where(table.c.origin == origin))


def is_within(path: str, folder: str) -> bool:
    """Whether a path is the folder, or lies inside it. Both are written as ids are."""
    return f"{path}/".startswith(folder.rstrip("/") + "/")


def _decoded(origin: str, saved: str) -> SyncedSource:
    known = {each.name for each in fields(SyncedSource)}
    values = {name: value for name, value in json.loads(saved).items() if name in known}
    values["table"] = TableMemory(**values.get("table", {}))
    return SyncedSource(origin, **values)


def _select_sources(schema: Schema) -> Select:
    return sa.select(schema.sources)


def _select_source(schema: Schema) -> Select:
    return _select_sources(schema).where(schema.sources.c.origin == sa.bindparam("origin"))


def _select_next_origin(schema: Schema) -> Select:
    origin = schema.documents.c.origin
    return sa.select(sa.func.min(origin)).where(origin > sa.bindparam("after"))
