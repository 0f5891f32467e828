"""Synonyms in Solr's format: a line for each group, with commas between its members."""

import re
from collections.abc import Iterable
from pathlib import Path

from searchstore.errors import InputError
from searchstore.query.syntax import ONE_WAY
from searchstore.readers.source import ReadOptions, open_source

_MEMBER = re.compile(r'\s*"([^"]*)"\s*(?=,|$)|((?:\\.|[^,\\])+)')
"""A spreadsheet puts quotes around a member, where Solr puts a backslash before a comma."""
_ESCAPED = re.compile(r"\\(.)")
_SPECIAL = re.compile(r'[,\\]|^[#"]|=(?=>)')
_ONE_WAY = re.compile(r"(?<!\\)=>")


def read_synonyms(path: str | Path) -> list[list[str]]:
    groups = []
    with open_source(path, ReadOptions()) as source:
        for place, line in source.placed_lines():
            if line.startswith("#") or not line.strip(",; \t\x1a"):
                continue
            sides = [_members(side) for side in _ONE_WAY.split(line)]
            if len(sides) > 2 or not all(sides):
                raise InputError(f"{place}: a one-way group has words on both sides of one =>, unlike {line[:60]!r}")
            members = [*sides[0], ONE_WAY, *sides[1]] if sides[1:] else sides[0]
            if len(members) < 2:
                raise InputError(
                    f"{place}: a group needs two or more members with commas between them, not {line[:60]!r}"
                )
            groups.append(members)
    return groups


def _members(text: str) -> list[str]:
    written = (quoted or _ESCAPED.sub(r"\1", bare) for quoted, bare in _MEMBER.findall(text))
    return [" ".join(each.split()) for each in written if each.strip()]


def synonym_line(group: Iterable[str]) -> str:
    line = ", ".join(member if member == ONE_WAY else _SPECIAL.sub(r"\\\g<0>", member) for member in group)
    return line.replace(f", {ONE_WAY},", f" {ONE_WAY}")
