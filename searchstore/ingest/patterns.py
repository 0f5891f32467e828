"""Patterns as .gitignore has them."""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from wcmatch import glob

_UNESCAPED_SPACES = re.compile(r"(?<!\\) +$")
_FLAGS = glob.GLOBSTAR | glob.DOTGLOB | glob.CASE


class _Pattern(NamedTuple):
    matcher: Any
    negated: bool
    folders_only: bool


class Patterns:
    def __init__(self, lines: Iterable[str]) -> None:
        self._patterns = []
        for line in (_UNESCAPED_SPACES.sub("", each) for each in lines if not each.startswith("#")):
            if bare := line.removeprefix("!").removesuffix("/"):
                anchored = bare.lstrip("/") if "/" in bare else f"**/{bare}"
                matcher = glob.compile(anchored + "/*" * anchored.endswith("/**"), flags=_FLAGS)
                self._patterns.append(_Pattern(matcher, line.startswith("!"), line.endswith("/")))

    def verdict(self, path: str, is_folder: bool) -> bool | None:
        """What the last pattern that matches this very path says, or None if none does."""
        for matcher, negated, folders_only in reversed(self._patterns):
            if (is_folder or not folders_only) and matcher.match(path):
                return not negated
        return None

    def cover(self, file: str) -> bool:
        """Whether they take in a file, by its own path or else by the nearest folder around it that they name."""
        folders = (self.verdict(str(folder), True) for folder in PurePosixPath(file).parents if folder.name)
        own = self.verdict(file, False)
        return own if own is not None else next((each for each in folders if each is not None), False)
