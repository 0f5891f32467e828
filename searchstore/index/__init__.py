"""What is stored, as writers and readers both see it: the settings and totals, and the packed posting lists."""

from searchstore.index.snapshot import Snapshot
from searchstore.index.state import Field, State

__all__ = ["Field", "Snapshot", "State"]
