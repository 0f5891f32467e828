"""Files to documents. Each reader is a thin layer over a library."""

from searchstore.readers.files import FORMATS, Row, read_documents, read_rows
from searchstore.readers.source import ReadOptions

__all__ = ["FORMATS", "ReadOptions", "Row", "read_documents", "read_rows"]
