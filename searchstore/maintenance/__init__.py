"""Upkeep: checking a store, rebuilding it, and making copies."""
