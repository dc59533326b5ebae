"""The configuration, the readers, their checks and the tally."""
