"""Writing: a batch of documents is analyzed, inverted, and added to or taken from every table at once."""

from searchstore.index.write.writer import Origin, Writer, open_writer

__all__ = ["Origin", "Writer", "open_writer"]
