"""The one pipeline, its findings, and what was seen before."""
