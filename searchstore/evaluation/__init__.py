"""Measures rankings against relevance judgments. It knows a store only as a function from a query to ranked ids."""
