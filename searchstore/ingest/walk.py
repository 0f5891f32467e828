"""Lists the files of a folder that a sync looks at, and says why it passes over the others."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from searchstore.ingest.patterns import Patterns

type _Rules = tuple[tuple[int, Patterns], ...]
"""Each .gitignore in force, the outermost first, with the length of its folder's path."""


class Found(NamedTuple):
    path: str
    state: os.stat_result | OSError | str
    """An error stands for a file or a whole folder that could not be looked at, and a string says why it is skipped."""


def walk(root: Path, own_files: Collection[str]) -> Iterator[Found]:
    """Links are not followed out of the folder, and files are not opened."""
    pending: list[tuple[str, _Rules]] = [(str(root), _inherited_rules(root))]
    while pending:
        folder, rules = pending.pop()
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
            rules += _rules_in(folder)
        except OSError as error:
            yield Found(folder, error)
            continue
        for entry in entries:
            try:
                if entry.path in own_files or (entry.is_symlink() and os.path.realpath(entry.path) in own_files):
                    continue
                if reason := _reason_to_skip(entry, root, rules):
                    yield Found(entry.path, reason)
                elif entry.is_dir():
                    pending.append((entry.path, rules))
                else:
                    yield Found(entry.path, entry.stat())
            except OSError as error:
                yield Found(entry.path, error)


def _reason_to_skip(entry: os.DirEntry[str], root: Path, rules: _Rules) -> str | None:
    if entry.name.startswith((".", "~$")):  # Office marks a file that it has open with such a twin.
        return "hidden"
    if _is_ignored(entry.path, entry.is_dir(follow_symlinks=False), rules):
        return "in .gitignore"
    if entry.is_symlink() and not Path(os.path.realpath(entry.path)).is_relative_to(root):
        return "linked from outside the folder"
    if entry.is_symlink() and entry.is_dir():
        return "linked from a folder that is synced anyway"
    return None if entry.is_dir() or entry.is_file() else "not a regular file"


def _inherited_rules(root: Path) -> _Rules:
    """Those of the folders above, inside the same Git repository. Naming an ignored folder overrules them."""
    top = next((folder for folder in (root, *root.parents) if (folder / ".git").exists()), root)
    above = [folder for folder in reversed(root.parents) if folder.is_relative_to(top)]
    rules = tuple(rule for folder in above for rule in _rules_in(str(folder)))
    return () if _is_ignored(str(root), True, rules) else rules


def _rules_in(folder: str) -> _Rules:
    file = Path(folder, ".gitignore")
    if not file.is_file():
        return ()
    return ((len(folder.rstrip(os.sep)) + 1, Patterns(file.read_text("utf-8-sig", "replace").splitlines())),)


def _is_ignored(path: str, is_folder: bool, rules: _Rules) -> bool:
    verdicts = (patterns.verdict(path[start:], is_folder) for start, patterns in reversed(rules))
    return next((verdict for verdict in verdicts if verdict is not None), False)
