"""Which rows of a pool to label: its strata, what is believed of them, and their chances."""
