"""The one reader: it validates rows, divides them by split, period and target, and merges them."""
