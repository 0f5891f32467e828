"""Optional: finds out which documents the scoring SQL need not look at. `exhaustive=True` skips all of it."""
