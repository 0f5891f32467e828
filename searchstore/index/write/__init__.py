"""Writing. `writer` gathers batches, `inversion` turns one into postings, and `apply` puts it into the tables.

`df_and_lengths` keeps the counts that scores are made from.
"""

from searchstore.index.stored import Origin
from searchstore.index.write.writer import Writer, Writing, open_writer

__all__ = ["Origin", "Writer", "Writing", "open_writer"]
