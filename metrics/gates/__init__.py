"""Judges gates on their bounds, and says what would settle one that is open."""
