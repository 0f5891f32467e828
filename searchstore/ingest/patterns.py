"""Patterns as .gitignore has them, and the choice of files that `glob` and `exclude` make with them."""

import re
import sys
import unicodedata
from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from wcmatch import glob

_UNESCAPED_SPACES = re.compile(r"(?<!\\) +$")


class _Pattern(NamedTuple):
    matcher: Any
    negated: bool
    folders_only: bool


class Patterns:
    """They match names in either Unicode form and, as Git does on Windows and macOS, there in either case."""

    def __init__(self, lines: Iterable[str]) -> None:
        case = glob.IGNORECASE if sys.platform in ("win32", "darwin") else glob.CASE
        flags = glob.GLOBSTAR | glob.DOTGLOB | glob.FORCEUNIX | case
        self._patterns = []
        for written in lines:
            line = unicodedata.normalize("NFC", _UNESCAPED_SPACES.sub("", written))
            bare = line.removeprefix("!").removesuffix("/")
            if bare and not line.startswith("#"):
                anchored = bare.lstrip("/") if "/" in bare else f"**/{bare}"
                if anchored.endswith("/**"):  # It matches what is inside a folder, and not the folder itself.
                    anchored += "/*"
                matcher = glob.compile(anchored, flags=flags)
                self._patterns.append(_Pattern(matcher, line.startswith("!"), line.endswith("/")))

    @property
    def only_negate(self) -> bool:
        return all(pattern.negated for pattern in self._patterns)

    def verdict(self, path: str, is_folder: bool) -> bool | None:
        """True if the last pattern that matches this very path is plain, False if it is negated, None if none does."""
        path = unicodedata.normalize("NFC", path)
        for matcher, negated, folders_only in reversed(self._patterns):
            if (is_folder or not folders_only) and matcher.match(path):
                return not negated
        return None


class Selection:
    """Which paths within a folder the user has asked for."""

    def __init__(self, globs: Iterable[str], exclusions: Iterable[str]) -> None:
        self._globs = Patterns(globs)
        self._exclusions = Patterns(exclusions)

    def excludes(self, path: str, is_folder: bool) -> bool:
        """Whether `exclude` or a negated glob names this very path. As in Git, that rules out all inside it too."""
        return self._exclusions.verdict(path, is_folder) is True or self._globs.verdict(path, is_folder) is False

    def takes(self, file: str) -> bool:
        """Whether the globs name a file, or a folder around it. With only negated globs, or none, they take all."""
        return self._globs.only_negate or any(self._globs.verdict(*each) for each in _with_folders(file))

    def passes_over(self, file: str) -> bool:
        """Whether a file is neither asked for nor excluded."""
        return not self.takes(file) and not any(self.excludes(*each) for each in _with_folders(file))


def _with_folders(file: str) -> list[tuple[str, bool]]:
    """A file and the folders around it, each with whether it is a folder."""
    return [(file, False), *((str(folder), True) for folder in PurePosixPath(file).parents if folder.name)]
