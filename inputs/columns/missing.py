"""The configuration's own spellings of a missing value, such as -999."""

from dataclasses import replace

import polars as pl

from signoff.inputs.columns.column import Batch
from signoff.inputs.columns.labels import blank_is_a_class
from signoff.inputs.columns.roles import TAG
from signoff.inputs.columns.texts import as_numbers, as_text
from signoff.inputs.config.data import Data

NEVER_MISSING = ("id", "count")  # in which any number may be meant
NO_LABEL = "\\N"  # marks a missing label where a blank one is a class


def is_listed(values: pl.Series, missing_values: tuple[str, ...]) -> pl.Series:
    words = pl.Series(missing_values, dtype=pl.String).str.strip_chars().str.to_lowercase()
    numbers = as_numbers(words).drop_nulls()
    if values.dtype.is_float():
        return values.is_in(numbers.cast(values.dtype).implode()).fill_null(False)
    texts = as_text(values)
    found = texts.str.to_lowercase().is_in(words.implode()) | as_numbers(texts).is_in(numbers.implode())
    return found.fill_null(False)


def blanked(batch: Batch, data: Data) -> Batch:
    """Empty the cells in `missing_values`. A word matches in any letter case, a number however written."""
    if not data.missing_values:
        return batch

    def without_them(role: str, values: pl.Series) -> pl.Series:
        found = is_listed(values, data.missing_values or ())
        # Read for several targets at once, a label may be that of one whose blank is a class.
        if role.startswith("label:") or (role == "label" and blank_is_a_class(data)):
            return as_text(values).set(found, NO_LABEL)
        return values.clear(len(values)).zip_with(found, values) if found.any() else values

    return batch | {
        role: replace(column, values=without_them(role, column.values))
        for role, column in batch.items()
        if role not in NEVER_MISSING and not role.startswith(TAG)
    }
