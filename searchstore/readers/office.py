"""PDF, office files, books and notebooks, which are one document each. A library reads each format.

A form feed parts the pages of a PDF and the slides of a presentation.
"""

import asyncio
import re
import threading
import zipfile
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from searchstore.documents import PAGE_BREAK, Document
from searchstore.errors import InputError, SearchStoreError
from searchstore.extras import extra
from searchstore.readers.source import Source

_OFFICE = "application/vnd.openxmlformats-officedocument"
_OPEN = "application/vnd.oasis.opendocument"
MEDIA_TYPES = {
    "docx": f"{_OFFICE}.wordprocessingml.document",
    "xlsx": f"{_OFFICE}.spreadsheetml.sheet",
    "doc": "application/msword",
    "xls": "application/vnd.ms-excel",
    "ppt": "application/vnd.ms-powerpoint",
    "odt": f"{_OPEN}.text",
    "ods": f"{_OPEN}.spreadsheet",
    "odp": f"{_OPEN}.presentation",
    "rtf": "application/rtf",
    "epub": "application/epub+zip",
    "hwp": "application/x-hwp",
    "msg": "application/vnd.ms-outlook",
    "ipynb": "application/x-ipynb+json",
}
_WITH_HEADINGS = ("docx", "odt", "epub", "ipynb")
"""These are read as Markdown, so that their passages know their headings."""
_ZIPPED = ("docx", "xlsx", "pptx")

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
        title = pdf.get_metadata_value("Title")
        pages = [page.get_textpage().get_text_range() for page in pdf]
    if not any(page.strip() for page in pages):
        raise InputError(f"{source.name}: the PDF holds no text; if it is a scan, run OCR on it first")
    return as_document(source, title, (page.replace("\ufffe", "-\n") for page in pages))  # A hyphen at a line end.


def read_pptx(source: Source) -> Document:
    with extra("files"):
        import pptx
    with _reading(source, "pptx"):
        deck = pptx.Presentation(source.archive())
        slides = []
        for slide in deck.slides:
            lines = [paragraph.text.replace("\v", "\n") for paragraph in slide.element.xpath(".//a:p")]
            notes = slide.notes_slide.notes_text_frame if slide.has_notes_slide else None
            slides.append("\n".join([*lines, notes.text if notes else ""]).strip())
    return as_document(source, deck.core_properties.title, slides)


def read_hwpx(source: Source) -> Document:
    with extra("files"):
        import hwpx
    with _reading(source, "hwpx"), hwpx.TextExtractor(zipfile.ZipFile(source.archive())) as extractor:
        return as_document(source, None, [extractor.extract_text()])


def read_other(kind: str, source: Source) -> Document:
    with extra("files"):
        import xberg
    everything = xberg.ContentFilterConfig(
        include_headers=True,
        include_footers=True,
        include_footnotes=True,
        include_comments=True,
        strip_repeating_text=False,
    )
    config = xberg.ExtractionConfig(
        use_cache=False,
        disable_ocr=True,
        enable_quality_processing=False,
        escape_markdown=False,
        content_filter=everything,
        output_format="markdown" if kind in _WITH_HEADINGS else "plain",
    )
    given = xberg.ExtractInput(kind="bytes", bytes=source.archive().getvalue(), mime_type=MEDIA_TYPES[kind])
    # The library is async only, and this thread may be running an event loop already.
    with _reading(source, kind), ThreadPoolExecutor(1) as thread:
        outcome = thread.submit(asyncio.run, xberg.extract(given, config)).result()
        if not outcome.results:
            raise ValueError(outcome.errors[0].message)
        found = outcome.results[0]
    return as_document(source, found.metadata.subject if kind == "msg" else found.metadata.title, [found.content])


@contextmanager
def _reading(source: Source, kind: str) -> Iterator[None]:
    try:
        yield
    except SearchStoreError:
        raise
    except Exception as error:  # A damaged file can make a library fail in any way.
        is_locked = "password" in str(error).lower() or (kind in _ZIPPED and source.binary().read(4) == _OLE_FILE)
        cause = "it is encrypted; save a copy without its password" if is_locked else error
        raise InputError(f"{source.name}: not a readable {kind} file: {cause}") from error


def as_document(source: Source, title: object, pages: Iterable[str]) -> Document:
    """Glyphs with no character behind them come out as NUL or as lone surrogates."""
    text = f"\n{PAGE_BREAK}\n".join(page.replace(PAGE_BREAK, "\n").replace("\r\n", "\n") for page in pages)
    title, text = (
        each.replace("\0", "").encode(errors="replace").decode() for each in (str(title or "").strip(), text)
    )
    return {"title": source.stem if _PLACEHOLDER_TITLE.fullmatch(title) else title, "text": text}
