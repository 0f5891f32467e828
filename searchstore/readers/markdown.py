"""Markdown, with its front matter in YAML or TOML."""

import re
import tomllib
from collections.abc import Collection
from typing import Any, ClassVar, override

import yaml

from searchstore.documents import FILE, Document
from searchstore.headings import headings_of
from searchstore.readers.prose import read_text
from searchstore.readers.source import Source

_FRONT_MATTER = re.compile(r"(---|\+\+\+)[ \t]*\n(.*?\n)??(?:\1|\.\.\.)[ \t]*(?:\n|\Z)", re.DOTALL)
_EMBEDDED_DATA = re.compile(r"(?<=data:)[\w.+/-]{0,80};base64,[A-Za-z0-9+/=]+")
_KEY = re.compile(r"""["'\[]?([^\s"':=\]][^"':=\]]*?)["']?\s*[:=\]]""")
_OWN_KEYS = ("id", "path", "text", "_file")


class _JsonLoader(yaml.BaseLoader):
    """YAML with JSON's types only. A date stays as written, `no` is a word, 010 is not 8 and 1.10 not 1.1."""

    _LITERAL = re.compile(r"-?(0|[1-9]\d{0,17})(\.\d{1,15})?")
    _WORDS: ClassVar[dict[str, Any]] = {"true": True, "false": False, "null": None, "~": None, "": None}

    @override
    def construct_scalar(self, node: Any) -> Any:
        text = node.value
        if node.style is None and (match := self._LITERAL.fullmatch(text)):
            return int(text) if not match[2] else float(text) if repr(float(text)) == text else text
        return self._WORDS.get(text.lower(), text) if node.style is None else text

    @override
    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
        if not all(isinstance(key, yaml.ScalarNode) for key, _ in node.value):  # As in a template's {{title}}.
            raise yaml.YAMLError("a key must be plain text")
        return {key.value: self.construct_object(value, deep=True) for key, value in node.value}

    @override
    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):
            raise yaml.YAMLError("aliases are not supported")
        return super().compose_node(parent, index)


def read_markdown(source: Source) -> Document:
    text = _EMBEDDED_DATA.sub("", read_text(source)["text"])
    keys = {}
    lines: dict[str, int] = {}
    if match := _FRONT_MATTER.match(text):
        try:
            loaded = tomllib.loads(match[2] or "") if match[1] == "+++" else yaml.load(match[2] or "{}", _JsonLoader)
        except (yaml.YAMLError, tomllib.TOMLDecodeError, RecursionError) as error:
            line = getattr(getattr(error, "problem_mark", None), "line", 0) + 2
            cause = getattr(error, "problem", error)
            source.options.note(f"{source.name}:{line}: the front matter is read as text: {cause}")
        else:
            if isinstance(loaded, dict):
                keys = {f"original_{key}" if key in _OWN_KEYS else key: value for key, value in loaded.items()}
                lines = _lines_of(match[0], keys)
                text = "\n" * match[0].count("\n") + text[match.end() :]
    body = text[match.end() :] if match and text.startswith(match[1]) else text
    first = next((each for each in headings_of(body) if each.text), None)
    title = keys.pop("title", None) or (first.text if first and first.level == 1 else source.stem)
    return {"title": str(title), "text": text, **keys, **({FILE: {"lines": lines}} if lines else {})}


def _lines_of(front_matter: str, keys: Collection[str]) -> dict[str, int]:
    """The line of the file on which each key of its front matter stands."""
    named = (_KEY.match(line) for line in front_matter.split("\n"))
    return {key[1]: number for number, key in enumerate(named, 1) if key and key[1] in keys}
