"""Tells a command's flag, as in `rm -rf`, from a word that the query excludes, as in `tea -bags`."""

import re

_FLAG = re.compile(r"[A-Za-z0-9]|[a-z][a-z0-9]|[A-Z][0-9]|[b-df-hj-np-tv-xz]{3,6}|[a-z]+[A-Z][A-Za-z]?")
"""One or two characters, or a few letters that spell nothing."""
_LONG_OPTION = re.compile(r"(?<!\S)--[a-z]")
_COMMANDS = frozenset(
    """apt awk cargo chmod chown clang cp curl df docker du ffmpeg g++ gcc grep journalctl kill kubectl ln ls
    lsof mkdir mv netstat npm openssl pacman pip ps rm rsync scp sed ss ssh sudo systemctl tar uname unzip
    wget xargs""".split()
)
"""Programs whose names are not words that people search for with an exclusion, as `python` and `git` are."""
_FIND = re.compile(r"find [./~]")


def is_flag(query: str, word: str) -> bool:
    """`word` is what follows a dash in the query."""
    if not word.isascii():
        return False
    first = query.lstrip("$ ").partition(" ")[0]
    return bool(_FLAG.fullmatch(word) or first in _COMMANDS or _FIND.match(query) or _LONG_OPTION.search(query))
