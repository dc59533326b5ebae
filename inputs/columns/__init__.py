"""What a column means: numbers, labels, ids and other text."""
