"""Findings as HTML, PDF, charts and plain text. The words are in templates/."""
