"""Choosing a policy: the search, and its certificates."""
