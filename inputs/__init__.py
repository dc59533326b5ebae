"""The configuration, the formats, what each column means, and the reader of rows."""
