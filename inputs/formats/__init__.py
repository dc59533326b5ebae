"""One reader for each format, and for frames and Spark."""
