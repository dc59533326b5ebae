"""Columns that are text whatever their type: labels, ids, clusters, groups and the split."""

from collections.abc import Callable

import numpy as np
import polars as pl

from signoff.errors import DataError
from signoff.inputs.messages import shown
from signoff.inputs.table import Column
from signoff.metrics.cases import Mask

# How R, pandas, Excel and databases write "no value".
NO_VALUE = ("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "NULL", "null", "None", "\\N")
_FEW = 4


def as_text(values: pl.Series) -> pl.Series:
    """Unpadded, and null where empty. A whole float loses its .0, as pandas adds one to integers."""
    if values.dtype.is_float():
        return values.cast(pl.Float64).fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if values.dtype.is_integer():
        return values.cast(pl.String)
    return without(values.cast(pl.String).str.strip_chars(), ("",))


def without(texts: pl.Series, absent: tuple[str, ...]) -> pl.Series:
    found = texts == absent[0] if len(absent) == 1 else texts.is_in(absent)
    return texts.set(found.fill_null(False), None) if found.any() else texts


def as_key(values: pl.Series) -> pl.Series:
    """An id or a cluster: "007" is not "7"."""
    return as_text(values) if values.dtype.is_numeric() else without(as_text(values), NO_VALUE)


def as_name(values: pl.Series) -> pl.Series:
    """An accent is the same whether it was typed on macOS or elsewhere."""
    return as_text(values).str.normalize("NFC")


def as_class(values: pl.Series) -> pl.Series:
    """One spelling for each class: 1 for 1.0, +1 and 1.000e+00; true for TRUE."""
    texts = as_name(values)
    lower = texts.str.to_lowercase()
    texts = lower.zip_with(lower.is_in(("true", "false")).fill_null(False), texts)
    numeral = texts.str.contains(r"^[+-]?((0|[1-9][0-9]{0,14})(\.0*|,00?)?|[0-9]\.[0-9]+[eE][+-]0[0-9])$")
    numbers = texts.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    whole = (numeral & (numbers == numbers.floor())).fill_null(False)
    return numbers.cast(pl.Int64, strict=False).cast(pl.String).zip_with(whole, texts)


def as_split(values: pl.Series) -> pl.Series:
    return as_key(values).str.to_lowercase()


def is_test(values: pl.Series) -> pl.Series:
    return as_split(values).eq_missing("test")


def new_dictionary() -> pl.Categorical:
    """Codes that last from batch to batch, apart from the caller's own categories."""
    return pl.Categorical(pl.Categories.random())


def among(coded: pl.Series, values: tuple[str, ...]) -> Mask:
    codes, found = coded.to_physical(), np.zeros(len(coded), bool)
    for code in pl.Series(values, dtype=pl.String).cast(coded.dtype).to_physical():
        found |= codes.eq_missing(code).to_numpy()
    return found


class Vocabulary:
    """Codes a column whose values repeat, tidying each distinct value rather than each row."""

    def __init__(
        self,
        tidy: Callable[[pl.Series], pl.Series],
        dtype: pl.Categorical,
        limit: int | None = None,
        remedy: str = "",
    ) -> None:
        self.tidy, self.dtype, self.limit, self.remedy = tidy, dtype, limit, remedy
        self.seen: set[str] = set()
        self.known: tuple[pl.Series, pl.Series] | None = None  # a few raw values, and their codes

    def code(self, column: Column) -> pl.Series:
        values = column.values
        if values.dtype != pl.String and not values.dtype.is_numeric():
            values = values.cast(pl.String)
        if self.known and (codes := _by_comparison(values, *self.known)) is not None:
            return codes
        distinct = values.unique()
        tidied = self.tidy(distinct)
        if self.limit:
            self.seen.update(tidied.drop_nulls().unique().head(self.limit + 1))
            if len(self.seen) > self.limit:
                raise DataError(
                    f"{column.origins[0].name}: column {shown(column.name)} has more than {self.limit:,} "
                    f"different values. {self.remedy}"
                )
        if len(distinct) <= _FEW:
            self.known = distinct, tidied.cast(self.dtype)
            if (codes := _by_comparison(values, *self.known)) is not None:
                return codes
        if values.dtype == pl.String and tidied.equals(distinct):
            return values.cast(self.dtype)
        return values.replace_strict(distinct, tidied.cast(self.dtype), return_dtype=self.dtype)


def _by_comparison(values: pl.Series, distinct: pl.Series, codes: pl.Series) -> pl.Series | None:
    """For two or three values, comparing is ten times as fast as hashing. None if there are others."""
    if values.dtype != distinct.dtype:
        return None
    coded, matched = codes.new_from_index(0, len(values)), 0
    for at in range(len(distinct)):
        same = values.eq_missing(distinct[at : at + 1])
        matched += int(same.sum())
        coded = codes[at : at + 1].zip_with(same, coded) if at else coded
    return coded if matched == len(values) else None
