"""Reads all that a run is given: the configuration, the files that it names, and the rows."""
