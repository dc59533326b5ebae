"""`signoff init`: from a data file to a configuration."""
