"""The configuration's own spellings of a missing value, such as -999."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from signoff.inputs.columns.column import Batch
from signoff.inputs.columns.texts import as_text

NEVER_MISSING = ("id", "count")  # in which any number may be meant


def as_numbers(texts: pl.Series) -> pl.Series:
    return texts.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)


def blanked(batch: Batch, spellings: Sequence[str]) -> Batch:
    """A word matches in any letter case, and a number however it is written."""
    words = pl.Series(spellings, dtype=pl.String).str.strip_chars().str.to_lowercase()
    numbers = as_numbers(words).drop_nulls()

    def is_missing(values: pl.Series) -> pl.Series:
        if values.dtype.is_float():
            return values.is_in(numbers.cast(values.dtype).implode())
        texts = as_text(values)
        return texts.str.to_lowercase().is_in(words.implode()) | as_numbers(texts).is_in(numbers.implode())

    def without_them(values: pl.Series) -> pl.Series:
        found = is_missing(values).fill_null(False)
        return values.clear(len(values)).zip_with(found, values) if found.any() else values

    return {
        role: column if role in NEVER_MISSING else replace(column, values=without_them(column.values))
        for role, column in batch.items()
    }
