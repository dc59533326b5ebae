"""Checks a stored record against itself: its files, its evidence and its claims. It replays no run."""
