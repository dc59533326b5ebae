"""Chooses a policy, counts the rows, judges the gates and describes the result."""
