"""Reads a column as doubles, exactly or not at all."""

import re
from decimal import Decimal
from typing import Literal, TypeAlias

import numpy as np
import polars as pl

from signoff.errors import DataError
from signoff.inputs.columns.column import Column
from signoff.inputs.columns.texts import NO_VALUE, as_text
from signoff.inputs.messages import SHOWN, shown
from signoff.metrics.core.cases import Floats

ScoreType: TypeAlias = Literal["float64", "float32", "float16", "integer"]
EXACT_INTEGERS = 2**53
PROBABILITY_SLACK = 1e-3  # how far outside 0 to 1 rounding may take a probability
_NO_NUMBER = sorted({*map(str.lower, NO_VALUE), "-", "–", "—", ".", "?"})


def score_type(dtype: pl.DataType) -> ScoreType:
    if dtype.is_integer() or dtype == pl.Boolean:
        return "integer"
    return "float32" if dtype == pl.Float32 else "float16" if dtype == pl.Float16 else "float64"


def needs_its_text(numbers: pl.Series) -> bool:
    """Only the text tells 1e400 from inf, and 2**53 + 1 from 2**53."""
    return bool((np.abs(numbers.to_numpy()) >= EXACT_INTEGERS).any())


class Numbers:
    """One column of one source. Its decimal mark is settled by all of its rows, in any order."""

    def __init__(self, whole: bool = False, *, doubts_percent: bool = True) -> None:
        self.whole = whole  # in a count, 1.000 is as doubtful as 1,000
        self.marks: dict[str, str] = {}  # each decimal mark that was met, and a value that has it
        self.certain = False  # some value's mark cannot be a thousands separator
        self.doubt: DataError | None = None
        self._doubts_percent, self._has_percent = doubts_percent, False
        self._bare: Column | None = None  # the first values above 1 that have no percent sign

    def read(self, column: Column) -> Floats:
        """NaN where the value is missing."""
        numbers = self._numbers(column)
        if self._doubts_percent:
            self._check_percent(column, numbers)
        return numbers

    def _check_percent(self, column: Column, numbers: Floats) -> None:
        """Beside 97%, 0.77 is a share that a spreadsheet did not format, but 77 may have lost its sign."""
        if self._bare is None and (large := (numbers > 1) | (numbers < -1)).any():
            large &= np.isfinite(numbers)
            if self._has_percent and not column.values.dtype.is_numeric():
                large &= ~as_text(column.values).str.contains("%", literal=True).fill_null(False).to_numpy()
            self._bare = column.take(np.flatnonzero(large)[:SHOWN]) if large.any() else None
        if self._bare and self._has_percent:
            raise self._bare.fault(
                np.ones(len(self._bare.places), bool),
                "has percentages, but also numbers with no % sign, such as",
                "Write them all alike: 77% or 0.77.",
            )

    def _numbers(self, column: Column) -> Floats:
        values = column.values
        if values.dtype.is_float() or values.dtype in (pl.Boolean, pl.Null):
            numbers = values.cast(pl.Float64).to_numpy()
            if "." not in self.marks and (fraction := np.floor(numbers) < numbers).any():
                self._meet(column, ".", pl.Series(fraction))
                self.certain = True
            return numbers
        if values.dtype.is_integer():
            numbers = values.cast(pl.Float64).to_numpy()
        else:
            values = as_text(values)
            numbers = self._parse(column, values)
        _check_large(column, values, numbers)
        return numbers

    def finish(self) -> None:
        if self.doubt and not self.certain:
            raise self.doubt

    def _parse(self, column: Column, texts: pl.Series) -> Floats:
        numbers = texts.cast(pl.Float64, strict=False)
        marks = "."
        if numbers.null_count() > texts.null_count():
            marks, plain = ".,", texts.str.replace(",", ".", literal=True)
            numbers = plain.cast(pl.Float64, strict=False)
            if numbers.null_count() > texts.null_count():
                self._has_percent |= plain.str.ends_with("%").any()
                plain = plain.str.replace("−", "-", literal=True).str.replace(r"\s*%$", "e-2")
                numbers = plain.cast(pl.Float64, strict=False)
                bad = numbers.is_null() & ~texts.str.to_lowercase().is_in(_NO_NUMBER)
                if bad.any():
                    raise column.fault(bad, "is not a number", _remedy(column.name, texts.filter(bad)[0]))
        for mark in marks:
            marked = texts.str.contains(mark, literal=True) & numbers.is_not_null()
            if marked.any():
                self._meet(column, mark, marked)
                self._weigh(column, texts, mark, marked)
        return numbers.to_numpy()

    def _meet(self, column: Column, mark: str, marked: pl.Series) -> None:
        self.marks.setdefault(mark, shown(column.values.filter(marked)[0]))
        if other := self.marks.get("," if mark == "." else "."):
            raise column.fault(
                marked,
                f"mixes decimal marks, having {other} but also",
                "Use one decimal mark throughout, and no thousands separator.",
            )

    def _weigh(self, column: Column, texts: pl.Series, mark: str, marked: pl.Series) -> None:
        in_doubt = mark == "," or self.whole or any(origin.semicolons for origin in column.origins)
        if self.certain or not in_doubt or column.values.dtype.is_decimal():
            self.certain = True
            return
        grouped = texts.str.contains(rf"^[+−-]?[1-9][0-9]{{0,2}}[{mark}][0-9]{{3}}$")
        self.certain = (marked & ~grouped).any()
        if not self.certain and not self.doubt:
            self.doubt = column.fault(
                grouped,
                f"is ambiguous, as {mark!r} may mark decimals or thousands",
                "Save it with no thousands separator, or with another number of decimals.",
            )


def _remedy(name: str, example: str) -> str:
    if re.match(r"\w*\(?[\[{]", example):
        return (
            f"If it is a list or an object, name the part that is meant, in the form {shown(name + '[1]')}."
        )
    return "Write it like 1234.5, or leave it empty if missing. Remove any row that is not a case."


def _check_large(column: Column, exact: pl.Series, numbers: Floats) -> None:
    """From 2**53 on, different integers can become one double; and 1e400 becomes infinity."""
    rows = np.flatnonzero(np.abs(numbers) >= EXACT_INTEGERS)
    if not len(rows):
        return
    texts = exact.gather(rows).cast(pl.String)
    distinct = pl.DataFrame({"text": texts, "number": numbers[rows]}).unique("text")
    suspects = distinct.filter(
        pl.col("text").str.contains(r"^[+-]?[0-9]+([.,]0*)?$")
        | (pl.col("number").is_infinite() & pl.col("text").str.contains("[0-9]"))
    )
    inexact = [
        text
        for text, number in suspects.iter_rows()
        if np.isinf(number) or Decimal(text.replace(",", ".")) != Decimal(number)
    ]
    column.take(rows).refuse(
        texts.is_in(inexact),
        "is too large for a double to hold exactly",
        "Rescale the values, or use their ranks.",
    )
