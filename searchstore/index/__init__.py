"""What is stored, as writers and readers both see it: the settings and totals, and the packed posting lists."""

from searchstore.index.lists import PostingList
from searchstore.index.reader import Index
from searchstore.index.state import Field, State

__all__ = ["Field", "Index", "PostingList", "State"]
