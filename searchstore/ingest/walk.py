"""Lists the files of a folder that a sync looks at."""

import os
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, TypeAlias

from pathspec import GitIgnoreSpec

_Rules: TypeAlias = tuple[tuple[int, GitIgnoreSpec], ...]
"""Each .gitignore in force, the outermost first, with the length of its folder's path."""


class Found(NamedTuple):
    path: str
    state: os.stat_result | OSError
    """An error stands for a file or a whole folder that could not be looked at."""


def walk(root: Path, skipped: Collection[str]) -> Iterator[Found]:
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
            if entry.name.startswith(".") or entry.path in skipped:
                continue
            try:
                if entry.is_dir(follow_symlinks=False):
                    pending += [] if _is_ignored(entry.path + "/", rules) else [(entry.path, rules)]
                elif entry.is_file() and not _is_ignored(entry.path, rules) and _stays_inside(entry, root, skipped):
                    yield Found(entry.path, entry.stat())
            except OSError as error:
                yield Found(entry.path, error)


def glob_spec(globs: Sequence[str]) -> GitIgnoreSpec:
    return GitIgnoreSpec.from_lines(globs)


def _stays_inside(entry: os.DirEntry[str], root: Path, skipped: Collection[str]) -> bool:
    if not entry.is_symlink():
        return True
    target = Path(entry.path).resolve()
    return target.is_relative_to(root) and str(target) not in skipped


def _inherited_rules(root: Path) -> _Rules:
    """Those of the folders above, inside the same Git repository. Naming an ignored folder overrules them."""
    top = next((folder for folder in (root, *root.parents) if (folder / ".git").exists()), root)
    above = [folder for folder in reversed(root.parents) if folder.is_relative_to(top)]
    rules = tuple(rule for folder in above for rule in _rules_in(str(folder)))
    return () if _is_ignored(f"{root}/", rules) else rules


def _rules_in(folder: str) -> _Rules:
    file = Path(folder, ".gitignore")
    if not file.is_file():
        return ()
    lines = [line for line in file.read_text("utf-8-sig", "replace").splitlines() if _is_valid(line)]
    return ((len(folder.rstrip(os.sep)) + 1, GitIgnoreSpec.from_lines(lines)),)


def _is_valid(line: str) -> bool:
    """Git passes over a pattern that it cannot read."""
    try:
        GitIgnoreSpec.from_lines([line])
    except ValueError:
        return False
    return True


def _is_ignored(path: str, rules: _Rules) -> bool:
    verdicts = (spec.check_file(path[start:]).include for start, spec in reversed(rules))
    return next((verdict for verdict in verdicts if verdict is not None), False)
