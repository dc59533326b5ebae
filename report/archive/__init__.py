"""The archive: its folders, the revisions of each version, and their signatures."""
