"""Jinja templates, styles and the script of the HTML report."""
