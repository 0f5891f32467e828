"""PDF, office files, books, mail and notebooks, which are one document each. A library reads each format.

A form feed parts the pages of a PDF and the slides of a presentation.
"""

import re
import threading
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from searchstore.documents import PAGE_BREAK, Document
from searchstore.errors import InputError, SearchStoreError
from searchstore.extras import extra
from searchstore.readers.source import Source

_OFFICE = "application/vnd.openxmlformats-officedocument"
MEDIA_TYPES = {
    "docx": f"{_OFFICE}.wordprocessingml.document",
    "xlsx": f"{_OFFICE}.spreadsheetml.sheet",
    "odt": "application/vnd.oasis.opendocument.text",
    "rtf": "application/rtf",
    "epub": "application/epub+zip",
    "eml": "message/rfc822",
    "ipynb": "application/x-ipynb+json",
}
_WITH_HEADINGS = ("docx", "odt", "epub", "ipynb")
"""These are read as Markdown, so that their passages know their headings."""

_PLACEHOLDER_TITLE = re.compile(
    r"(microsoft \w+ - .*|untitled.*|document\d*|(powerpoint )?presentation\d*"
    r"|slide 1|word document|제목 없음|.*\.\w{3,4})?",
    re.IGNORECASE,
)
_OLE_FILE = b"\xd0\xcf\x11\xe0"
"""An Office file with a password is no ZIP archive, but this older kind of container."""
_PDFIUM = threading.Lock()
"""The library may be used by one thread at a time."""


def read_pdf(source: Source) -> Document:
    with extra("files"):
        import pypdfium2
    with _reading(source, "PDF"), _PDFIUM, pypdfium2.PdfDocument(source.archive().getvalue()) as pdf:
        title, pages = pdf.get_metadata_value("Title"), [page.get_textpage().get_text_range() for page in pdf]
    if not any(page.strip() for page in pages):
        raise InputError(f"{source.name}: the PDF holds no text; if it is a scan, run OCR on it first")
    return _document(source, title, (page.replace("\ufffe", "-\n") for page in pages))  # A hyphen at a line end.


def read_pptx(source: Source) -> Document:
    with extra("files"):
        import pptx
    with _reading(source, "pptx file"):
        deck = pptx.Presentation(source.archive())
        slides = []
        for slide in deck.slides:
            lines = [paragraph.text.replace("\v", "\n") for paragraph in slide.element.xpath(".//a:p")]
            notes = slide.notes_slide.notes_text_frame if slide.has_notes_slide else None
            slides.append("\n".join([*lines, notes.text if notes else ""]).strip())
    return _document(source, deck.core_properties.title, slides)


def read_hwpx(source: Source) -> Document:
    with extra("files"):
        import hwpx
    with _reading(source, "hwpx file"), hwpx.TextExtractor(zipfile.ZipFile(source.archive())) as extractor:
        return _document(source, None, [extractor.extract_text()])


def read_other(kind: str, source: Source) -> Document:
    with extra("files"):
        import kreuzberg
    form = "markdown" if kind in _WITH_HEADINGS else "plain"
    # The library takes `disable_ocr`, but its type stubs leave that out.
    config = kreuzberg.ExtractionConfig(use_cache=False, disable_ocr=True, output_format=form)  # type: ignore[call-arg]
    with _reading(source, f"{kind} file"):
        found = kreuzberg.extract_bytes_sync(source.archive().getvalue(), MEDIA_TYPES[kind], config)
    return _document(source, found.metadata.get("subject" if kind == "eml" else "title"), [found.content])


@contextmanager
def _reading(source: Source, kind: str) -> Iterator[None]:
    try:
        yield
    except SearchStoreError:
        raise
    except Exception as error:  # A damaged file can make a library fail in any way.
        is_locked = "password" in str(error).lower() or source.binary().read(4) == _OLE_FILE
        cause = "it is encrypted; save a copy without its password" if is_locked else error
        raise InputError(f"{source.name}: not a readable {kind}: {cause}") from error


def _document(source: Source, title: object, pages: Iterable[str]) -> Document:
    """Glyphs with no character behind them come out as NUL or as lone surrogates."""
    text = f"\n{PAGE_BREAK}\n".join(page.replace(PAGE_BREAK, "\n").replace("\r\n", "\n") for page in pages)
    title, text = (
        each.replace("\0", "").encode(errors="replace").decode() for each in (str(title or "").strip(), text)
    )
    return {"title": source.stem if _PLACEHOLDER_TITLE.fullmatch(title) else title, "text": text}
