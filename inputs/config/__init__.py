"""The configuration: what it may say, reading it, and its rules."""
