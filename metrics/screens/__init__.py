"""Screens that look for what would make a bound wrong: copies, shared rows, uneven gaps and drift."""
