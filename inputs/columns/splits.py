"""The words of a column that divides one file."""

import polars as pl

from signoff.inputs.columns.texts import as_key

WORDS = {
    "validation": ("validation", "val", "valid", "dev"),
    "test": ("test", "testing"),
    "holdout": ("holdout", "hold-out", "hold_out", "heldout", "held-out", "held_out"),
    "train": ("train", "training"),
}
JUDGED = ("test", "holdout")
_MEANINGS = {word: meaning for meaning, words in WORDS.items() for word in words}


def as_split(values: pl.Series) -> pl.Series:
    """Return each value as one of the keys of WORDS, or else in lower case."""
    return as_key(values).str.to_lowercase().replace(_MEANINGS)


def is_test(values: pl.Series) -> pl.Series:
    return as_split(values).is_in(JUDGED).fill_null(False)
