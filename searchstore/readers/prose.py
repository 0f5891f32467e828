"""Text and HTML files, which are one document each. A line of `text` is that line of the file."""

from typing import Any

from searchstore import limits
from searchstore.documents import Document
from searchstore.errors import InputError
from searchstore.extras import extra
from searchstore.readers.source import Source

_INLINE_TAGS = frozenset(
    "a abbr b bdi cite code del em font i ins kbd mark q s small span strong sub sup u wbr".split()
)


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
    return {"title": source.stem, "text": text}


def read_html(source: Source) -> Document:
    with extra("files"):
        import bs4
        import webencodings
    declared = bs4.dammit.EncodingDetector.find_declared_encoding(source.binary().read(2048), is_html=True)
    as_browsers_do = webencodings.lookup(declared or "")
    if as_browsers_do and not as_browsers_do.name.startswith("utf") and not source.options.encoding:
        markup = webencodings.decode(source.all_bytes(limits.DOCUMENT_BYTES), as_browsers_do)[0]
    else:
        markup = read_text(source)["text"]
    page: Any = bs4.BeautifulSoup(markup, "html.parser")
    pieces = []
    line = 1
    block = page
    for node in page.descendants:
        if isinstance(node, bs4.Tag):
            ahead = max(0, (node.sourceline or 0) - line)
            pieces.append("\n" * ahead or ("" if node.name in _INLINE_TAGS else " "))
            line += ahead
        elif (
            type(node) is bs4.element.NavigableString and node.parent and node.parent.name not in ("title", "noscript")
        ):
            previous = block
            block = next(tag for tag in node.parents if tag.name not in _INLINE_TAGS)
            pieces.append(node if block is previous or not pieces or pieces[-1][-1:].isspace() else f" {node}")
            line += node.count("\n")
    titles = (" ".join(tag.get_text().split()) for tag in (page.title, page.h1) if tag)
    return {"title": next(filter(None, titles), source.stem), "text": "".join(pieces).rstrip()}
