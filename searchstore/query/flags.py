"""Tells a command's flag, as in `rm -rf`, from a word that the query excludes, as in `tea -bags`."""

import re

_FLAG = re.compile(r"[A-Za-z0-9]|[a-z][a-z0-9]|[A-Z][0-9]|[b-df-hj-np-tv-xz]{3,6}|[a-z]+[A-Z][A-Za-z]?")
"""One or two characters, or a few letters that spell nothing."""
_SETTING = re.compile(r"[A-Za-z][\w.:-]*=|X(?:m[xsn]|ss)\d|XX:|W(?:all|error|extra|no-)\b|[IL]\.{0,2}/")
"""How a flag begins that carries its value, as `-Dkey=value`, `-Xmx512m` and `-I/usr/include` do."""
_ABBREVIATIONS = frozenset(
    "ai css csv dvd eu hdd html jpg js lcd nft pc pdf php png sms sql ssd svg tv uk vpn vr xls xml".split()
)
"""These look like flags, but are far more often excluded."""
_WORDY_FLAGS = frozenset("classpath exec help jar verbose version".split())
_LONG_OPTION = re.compile(r"(?<!\S)--[a-z]")
_COMMANDS = frozenset(
    """apt awk cargo chmod chown clang cp curl df docker du ffmpeg g++ gcc grep journalctl kill kubectl ln ls
    lsof mkdir mv netstat npm openssl pacman pip ps rm rsync scp sed ss ssh sudo systemctl tar uname unzip
    wget xargs javac keytool mvn nmap psql tcpdump terraform xcodebuild
    conda gzip helm mysql mysqldump pg_dump podman pytest redis-cli rustc sqlite3 yum""".split()
)
"""Programs whose names are not words that people search for with an exclusion, as `python` and `git` are."""
_COMMAND_LINE = re.compile(
    r"find [./~]|set -[euxo]+\b|(?:head|tail) -\d|make -j\d|python[\d.]* -m\w"
    r"|(?:go|git) (?:add|branch|build|checkout|clean|commit|diff|get|log|mod|push|run|stash|test|vet) "
    r"|(?:Add|Get|Invoke|New|Remove|Set|Start|Stop)-[A-Z]|\.{0,2}/\w"
)
"""How a command begins whose program has an everyday name, is one of PowerShell's, or is given by its path."""


def is_flag(query: str, word: str) -> bool:
    """`word` is what follows a dash in the query."""
    if not word.isascii():
        return False
    if word in _WORDY_FLAGS or _SETTING.match(word) or (_FLAG.fullmatch(word) and word not in _ABBREVIATIONS):
        return True
    line = query.lstrip("$ ")
    return bool(line.partition(" ")[0] in _COMMANDS or _COMMAND_LINE.match(line) or _LONG_OPTION.search(line))
