"""The result, its wording and figures, the files it is written to, and the command."""
