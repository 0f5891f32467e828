"""What is stored, as writers and readers both see it: the settings and totals, and the packed posting lists."""

from searchstore.index.reader import Index, Memory, PostingList
from searchstore.index.state import Field, State

__all__ = ["Field", "Index", "Memory", "PostingList", "State"]
