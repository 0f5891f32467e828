"""Finds out which documents the scoring SQL need not look at. No result depends on it: `exhaustive=True` skips it."""
