"""Lists the files of a folder that a sync looks at, and says why it passes over the others."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from searchstore.ingest.patterns import Patterns, Selection

_IGNORE_FILES = (".git/info/exclude", ".gitignore", ".ignore")
"""In one folder, a later one overrules an earlier one."""


class File(NamedTuple):
    path: str
    state: os.stat_result


class Skipped(NamedTuple):
    path: str
    reason: str


class Unreadable(NamedTuple):
    """A file, or a whole folder, that could not be looked at."""

    path: str
    error: OSError


class MountPoint(NamedTuple):
    path: str


class _IgnoreFile(NamedTuple):
    name: str
    folder: str
    patterns: Patterns


type _Rules = tuple[_IgnoreFile, ...]
"""The ignore files in force, the outermost first."""


def walk(
    root: Path, selection: Selection, own_files: Collection[str]
) -> Iterator[File | Skipped | Unreadable | MountPoint]:
    """Go through a folder. Links are not followed out of it, and only ignore files are opened."""
    pending = [(str(root), _inherited_rules(root))]
    while pending:
        folder, rules = pending.pop()
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
            rules += _rules_in(folder)
        except OSError as error:
            yield Unreadable(folder, error)
            continue
        for entry in entries:
            try:
                if entry.path in own_files or (entry.is_symlink() and os.path.realpath(entry.path) in own_files):
                    continue
                if reason := _reason_to_skip(entry, root, selection, rules):
                    yield Skipped(entry.path, reason)
                elif entry.is_dir():
                    pending.append((entry.path, rules))
                    if os.path.ismount(entry.path):
                        yield MountPoint(entry.path)
                else:
                    yield File(entry.path, os.stat(entry.path))  # noqa: PTH116  Windows lists stale sizes and times.
            except OSError as error:
                yield Unreadable(entry.path, error)


def _reason_to_skip(entry: os.DirEntry[str], root: Path, selection: Selection, rules: _Rules) -> str | None:
    is_folder = entry.is_dir(follow_symlinks=False)
    if entry.name.startswith((".", "~$")):  # Office marks a file that it has open with such a twin.
        return "hidden"
    if selection.excludes(_relative(entry.path, str(root)), is_folder):
        return "excluded"
    if name := _ignored_by(entry.path, is_folder, rules):
        return f"in {name}"
    is_link = entry.is_symlink() or entry.is_junction()
    if is_link and not Path(os.path.realpath(entry.path)).is_relative_to(root):
        return "linked from outside the folder"
    if is_link and entry.is_dir():
        return "linked from a folder that is synced anyway"
    return None if entry.is_dir() or entry.is_file() else "not a regular file"


def _inherited_rules(root: Path) -> _Rules:
    """The ignore files above the root, inside the same Git repository. Naming an ignored folder overrules them."""
    top = next((folder for folder in (root, *root.parents) if (folder / ".git").exists()), root)
    above = [folder for folder in reversed(root.parents) if folder.is_relative_to(top)]
    rules = tuple(rule for folder in above for rule in _rules_in(str(folder)))
    return () if _ignored_by(str(root), True, rules) else rules


def _rules_in(folder: str) -> _Rules:
    files = {name: Path(folder, name) for name in _IGNORE_FILES}
    return tuple(
        _IgnoreFile(name, folder, Patterns(file.read_text("utf-8-sig", "replace").splitlines()))
        for name, file in files.items()
        if file.is_file()
    )


def _ignored_by(path: str, is_folder: bool, rules: _Rules) -> str | None:
    """The name of the ignore file that leaves this path out, if one does."""
    for name, folder, patterns in reversed(rules):
        verdict = patterns.verdict(_relative(path, folder), is_folder)
        if verdict is not None:
            return name if verdict else None
    return None


def _relative(path: str, folder: str) -> str:
    return path[len(folder.rstrip(os.sep)) + 1 :].replace(os.sep, "/")
