"""Searching flows one way: request, plan, matches and candidates, SQL, hits."""
