"""Compares a table, or another file of many documents, with what the store holds of it."""

from pathlib import Path

from searchstore.errors import InputError
from searchstore.ingest.mirror import Mirror
from searchstore.ingest.mounts import mount_point_of
from searchstore.ingest.sources import TableMemory
from searchstore.ingest.stamps import let_the_clock_tick
from searchstore.readers import ReadOptions, Row, read_rows
from searchstore.readers.ids import content_id
from searchstore.readers.source import BadRow, Layout

_NOT_FOR_THE_READER = ("chunk", "skip_bad")


class TableSync:
    def __init__(self, mirror: Mirror, path: Path) -> None:
        source = mirror.source
        before = mirror.source.table
        self._mirror = mirror
        self._path = path
        self._before = before
        self._layout = Layout(
            format=before.format or ("csv" if source.is_pipe else None),
            home=before.home or (source.origin if source.is_pipe else str(path)),
            types=dict(before.types),
        )
        self._last_key: str | None = None
        self._has_nameless_bad_row = False

    def run(self) -> None:
        mirror = self._mirror
        source = self._mirror.source
        earlier_mounts = source.mounts
        if not source.is_pipe:
            source.mounts = [mount_point_of(self._path)]
            let_the_clock_tick(self._path.stat())
        for row in read_rows(self._path, self._read_options()):
            self._compare(row)
            mirror.progress(1)
        if mirror.known:
            self._refuse_if_empty()
            self._refuse_if_ids_are_lost()
            self._refuse_if_cut()
        if self._has_nameless_bad_row and (gone := mirror.gone()):
            mirror.tell_dropped(f"{source.name}: any of {len(gone):,} missing rows may be a bad one, so they stay")
            for key in gone:
                mirror.keep(key)
        mirror.finish(earlier_mounts)
        source.table = self._memory()

    def _read_options(self) -> ReadOptions:
        mirror = self._mirror
        options = {name: value for name, value in mirror.source.options.items() if name not in _NOT_FOR_THE_READER}
        if misplaced := options.keys() & {"glob", "exclude"}:
            raise InputError(f"{mirror.source.name} is no folder, and the option {min(misplaced)!r} is for one")
        telling = {"note": mirror.report.notes.append, "dropped": mirror.tell_dropped}
        return ReadOptions.of({"id": self._before.id_key, **options, **telling, "layout": self._layout})

    def _compare(self, row: Row) -> None:
        mirror = self._mirror
        source = self._mirror.source
        if isinstance(row.document, InputError):
            self._keep_bad(row.document.id if isinstance(row.document, BadRow) else None, str(row.document))
            return
        key = self._last_key = str(row.document["id"])
        stamp = f"{content_id('', {**row.document, 'id': None})}:{source.options.get('chunk', 0)}"
        if mirror.is_current(key, stamp):
            return
        if key == source.origin and (owner := mirror.owners_of([key]).get(key)):  # The file is one of a folder's.
            mirror.skip(f"synced with {owner}", key)
        elif fault := mirror.put(key, row.document, stamp):
            self._keep_bad(key or None, f"{row.place}: {fault}")

    def _keep_bad(self, key: str | None, message: str) -> None:
        """A bad row keeps its document. If its id cannot be read, that may be any document."""
        mirror = self._mirror
        if not mirror.source.options.get("skip_bad"):
            raise InputError(f"{message}; nothing was changed")
        mirror.skip("bad", message)
        mirror.tell_dropped(f"Skipped {message}")
        if key is None:
            self._has_nameless_bad_row = True
        else:
            mirror.keep(key)

    def _refuse_if_empty(self) -> None:
        if not self._layout.size and not self._mirror.force:
            raise self._refusal("it is empty, as if it were being saved")

    def _refuse_if_ids_are_lost(self) -> None:
        """Rows that have no id are told apart by all their columns, so then each column counts as the id's."""
        mirror = self._mirror
        columns = self._layout.columns
        id_key = mirror.source.options.get("id") or self._before.id_key
        if not columns:
            if self._has_nameless_bad_row and self._last_key is None:
                raise self._refusal("none of its rows can be read", "check its format")
        elif id_key:
            if id_key.lower() not in map(str.lower, columns):
                raise self._refusal(f"it has lost its id column {id_key!r}", "--id names another")
        elif not mirror.force and (lost := [name for name in self._before.columns if name not in columns]):
            raise self._refusal(f"it has lost its column {lost[0]!r}, and its rows have no id")

    def _refuse_if_cut(self) -> None:
        """A table is cut in a row if it ends with no line break, in a row that differs from the stored one.

        Since people type tables so too, the row must also lack cells, or the file have lost rows or bytes
        together with its last line break.
        """
        mirror = self._mirror
        layout = self._layout
        before = self._before
        if mirror.force or not layout.open_row or (self._last_key and not mirror.has_changed(self._last_key)):
            return
        has_shrunk = layout.size < before.size or bool(mirror.gone())
        if layout.is_last_row_short or (before.ends_with_line_break and has_shrunk):
            raise self._refusal(f"it is cut in the row at {layout.open_row}")

    def _refusal(self, cause: str, remedy: str = "if that is right, give --force") -> InputError:
        return InputError(f"{self._mirror.source.name}: {cause}, so nothing was changed; {remedy}")

    def _memory(self) -> TableMemory:
        layout = self._layout
        id_key = self._before.id_key
        if layout.id_keys:
            id_key = next(iter(layout.id_keys)) if len(layout.id_keys) == 1 else None
        return TableMemory(
            format=layout.format,
            id_key=id_key,
            home=layout.home,
            columns=layout.columns,
            types=layout.types,
            size=layout.size,
            ends_with_line_break=not layout.open_row,
        )
