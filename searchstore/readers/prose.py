"""Files that are one document each: text, Markdown, HTML and PDF. A line of `text` is that line of the file."""

import io
import logging
import re
from pathlib import Path
from typing import Any, ClassVar

import yaml

from searchstore import limits
from searchstore.documents import Document
from searchstore.errors import InputError
from searchstore.extras import extra
from searchstore.readers.source import Source

_FRONT_MATTER = re.compile(r"---[ \t]*\n(.*?\n)??(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.DOTALL)
_HEADING_OR_CODE = re.compile(
    r"^```(?s:.*?)(?:^```|\Z)|^ {0,3}#{1,6}[ \t]+(?P<hashed>\S.*)|^(?P<underlined>\w.*)\n(?:={3,}|-{3,})[ \t]*$",
    re.MULTILINE,
)
_INLINE_TAGS = frozenset(
    [
        "a",
        "abbr",
        "b",
        "bdi",
        "cite",
        "code",
        "del",
        "em",
        "font",
        "i",
        "ins",
        "kbd",
        "mark",
        "q",
        "s",
        "small",
        "span",
        "strong",
        "sub",
        "sup",
        "u",
        "wbr",
    ]
)
_OWN_KEYS = ("id", "path", "text")


class _JsonLoader(yaml.BaseLoader):
    """YAML with JSON's types only. A date stays as written, `no` is a word, 010 is not 8 and 1.10 not 1.1."""

    _LITERAL = re.compile(r"-?(0|[1-9]\d{0,17})(\.\d{1,15})?")
    _WORDS: ClassVar[dict[str, Any]] = {"true": True, "false": False, "null": None, "~": None, "": None}

    def construct_scalar(self, node: Any) -> Any:
        text = node.value
        if node.style is None and (match := self._LITERAL.fullmatch(text)):
            return int(text) if not match[2] else float(text) if repr(float(text)) == text else text
        return self._WORDS.get(text.lower(), text) if node.style is None else text

    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
        if not all(isinstance(key, yaml.ScalarNode) for key, _ in node.value):  # As in a template's {{title}}.
            raise yaml.YAMLError("a key must be plain text")
        return {key.value: self.construct_object(value, deep=True) for key, value in node.value}

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):  # type: ignore[no-untyped-call, unused-ignore]
            raise yaml.YAMLError("aliases are not supported")
        return super().compose_node(parent, index)


def read_text(source: Source) -> Document:
    with source.text() as stream:
        text = stream.read(limits.DOCUMENT_BYTES + 1)
    if len(text) > limits.DOCUMENT_BYTES:
        raise InputError(f"{source.name}: the file is larger than the limit of {limits.DOCUMENT_BYTES:,} bytes")
    if "\0" in text:
        raise InputError(f"{source.name}: this is not a text file")
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if source.undecodable(text, source.name):
        raise next(
            filter(None, (source.undecodable(line, f"{source.name}:{n}") for n, line in enumerate(text.split("\n"), 1)))
        )
    return {"title": _name(source), "text": text}


def read_markdown(source: Source) -> Document:
    text, keys = read_text(source)["text"], {}
    if match := _FRONT_MATTER.match(text):
        try:
            loaded = yaml.load(match[1] or "{}", _JsonLoader)
        except (yaml.YAMLError, RecursionError) as error:
            line = getattr(getattr(error, "problem_mark", None), "line", 0) + 2
            source.options.note(
                f"{source.name}:{line}: the front matter is read as text: {getattr(error, 'problem', error)}"
            )
        else:
            if isinstance(loaded, dict):
                keys = {f"original_{key}" if key in _OWN_KEYS else key: value for key, value in loaded.items()}
                text = "\n" * match[0].count("\n") + text[match.end() :]
    headings = (
        each["hashed"] or each["underlined"]
        for each in _HEADING_OR_CODE.finditer(text, match.end() if match and text.startswith("---") else 0)
    )
    title = keys.pop("title", None) or next(filter(None, headings), "").rstrip().removesuffix(" #").strip()
    return {"title": str(title or _name(source)), "text": text, **keys}


def read_html(source: Source) -> Document:
    with extra("files"):
        import bs4
    declared = bs4.dammit.EncodingDetector.find_declared_encoding(source.binary().read(2048), is_html=True)
    if declared and not declared.startswith("utf") and not source.options.encoding:
        markup = bs4.UnicodeDammit(source.all_bytes(limits.DOCUMENT_BYTES), ["utf-8", declared]).unicode_markup or ""
    else:
        markup = read_text(source)["text"]
    page: Any = bs4.BeautifulSoup(markup, "html.parser")
    pieces, line, block = [], 1, page
    for node in page.descendants:
        if isinstance(node, bs4.Tag):
            ahead = max(0, (node.sourceline or 0) - line)
            pieces.append("\n" * ahead or ("" if node.name in _INLINE_TAGS else " "))
            line += ahead
        elif (
            type(node) is bs4.element.NavigableString and node.parent and node.parent.name not in ("title", "noscript")
        ):
            previous, block = block, next(tag for tag in node.parents if tag.name not in _INLINE_TAGS)
            pieces.append(node if block is previous or not pieces or pieces[-1][-1:].isspace() else f" {node}")
            line += node.count("\n")
    titles = (" ".join(tag.get_text().split()) for tag in (page.title, page.h1) if tag)
    return {"title": next(filter(None, titles), _name(source)), "text": "".join(pieces).rstrip()}


def read_pdf(source: Source) -> Document:
    with extra("files"):
        import pypdf
    logging.getLogger("pypdf").addHandler(_QUIET)
    data = io.BytesIO(source.all_bytes(limits.FILE_BYTES))
    try:
        pdf = pypdf.PdfReader(data)
        title = str((pdf.metadata and pdf.metadata.title) or _name(source))
        text = "\n\f\n".join(page.extract_text() for page in pdf.pages)
    except Exception as error:  # A damaged PDF can make the library fail in any way.
        raise InputError(f"{source.name}: not a readable PDF: {error}") from error
    if not text.strip():
        raise InputError(f"{source.name}: the PDF holds no text; if it is a scan, run OCR on it first")
    # Glyphs with no character behind them come out as NUL or as lone surrogates.
    title, text = (each.replace("\0", "").encode(errors="replace").decode() for each in (title, text))
    return {"title": title, "text": text}


def _name(source: Source) -> str:
    return Path(source.name.removesuffix(".gz")).stem


_QUIET = logging.NullHandler()
