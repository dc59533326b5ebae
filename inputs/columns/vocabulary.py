"""Codes for text whose values repeat, shared by every batch of both splits."""

from collections.abc import Callable

import polars as pl

from signoff.errors import DataError
from signoff.inputs.columns.column import Column
from signoff.inputs.columns.texts import numbers_or_text
from signoff.inputs.messages import shown
from signoff.metrics.core.cases import Mask

_FEW = 4


def new_dictionary() -> pl.Categorical:
    """Return codes that last from batch to batch, apart from the caller's own categories."""
    return pl.Categorical(pl.Categories.random())


def among(coded: pl.Series, values: tuple[str, ...]) -> Mask:
    codes, wanted = coded.to_physical(), pl.Series(values, dtype=pl.String).cast(coded.dtype).to_physical()
    found = codes == wanted if len(wanted) == 1 else codes.is_in(wanted.implode())
    return found.fill_null(False).to_numpy(writable=True)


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
        values = numbers_or_text(column.values)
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
    """Code a few values by comparing, ten times as fast as hashing. Return None if there are others."""
    if values.dtype != distinct.dtype:
        return None
    coded, matched = codes.new_from_index(0, len(values)), 0
    for at in range(len(distinct)):
        same = values.eq_missing(distinct[at : at + 1])
        matched += int(same.sum())
        coded = codes[at : at + 1].zip_with(same, coded) if at else coded
    return coded if matched == len(values) else None
