"""Reads a column as doubles, exactly or not at all."""

import re
from collections.abc import Callable, Iterable
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl

from signoff.inputs.columns import printed
from signoff.inputs.columns.column import Column
from signoff.inputs.columns.printed import OTHER_MARK
from signoff.inputs.columns.texts import NO_VALUE, as_text
from signoff.inputs.dataset import ScoreType
from signoff.inputs.messages import SHOWN, shown
from signoff.metrics.core.cases import Floats

EXACT_INTEGERS = 2**53
PROBABILITY_SLACK = 1e-3  # how far outside 0 to 1 rounding may take a probability
_NO_NUMBER = sorted({*map(str.lower, NO_VALUE), "-", "–", "—", ".", "?"})


def score_type(dtype: pl.DataType) -> ScoreType:
    if dtype.is_integer() or dtype == pl.Boolean:
        return "integer"
    return "float32" if dtype == pl.Float32 else "float16" if dtype == pl.Float16 else "float64"


def needs_its_text(numbers: pl.Series) -> bool:
    """Say whether a number is so large that only its text tells 1e400 from inf, or 2**53 + 1 from 2**53."""
    ends: Any = numbers.min(), numbers.max()  # which pass over NaN
    return any(end is not None and abs(end) >= EXACT_INTEGERS for end in ends)


class Numbers:
    """One column of one source. What its points and commas mean is settled by all of its rows."""

    def __init__(self, role: str, whole_column: Callable[[], Iterable[Column]]) -> None:
        self._role, self._whole_column = role, whole_column
        self._decimals: dict[str, str] = {}  # each mark that is known to be decimal, and a value to show it
        self._has_thousands = False  # some value shows that the other mark divides the thousands
        self._currency: str | None = None
        self._has_percent = False
        self._bare: Column | None = None  # the first values above 1 that have no percent sign

    def read(self, column: Column) -> Floats:
        """Return a column's numbers, with NaN where one is missing."""
        numbers = self._numbers(column)
        self._check_percent(column, numbers)
        return numbers

    def _check_percent(self, column: Column, numbers: Floats) -> None:
        """Refuse 77 beside 97%, as it may have lost its sign. 0.77 is only a share left unformatted."""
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
            if "." not in self._decimals and (fraction := np.floor(numbers) < numbers).any():
                self._meet(column, ".", pl.Series(fraction))
            return numbers
        if values.dtype.is_integer():
            numbers = values.cast(pl.Float64).to_numpy()
        else:
            values, numbers = self._parse(column, as_text(values))
        _check_large(column, values, numbers)
        return numbers

    def _parse(self, column: Column, texts: pl.Series) -> tuple[pl.Series, Floats]:
        """Return the values as plain text, and as numbers."""
        numbers = texts.cast(pl.Float64, strict=False)
        is_plain = numbers.null_count() == texts.null_count()
        if is_plain and ("." in self._decimals or not texts.str.contains(".", literal=True).any()):
            return texts, numbers.to_numpy()
        plain = self._with_decimal_point(column, texts if is_plain else self._digits(column, texts))
        numbers = plain.cast(pl.Float64, strict=False)
        if numbers.null_count() > texts.null_count():
            bad = numbers.is_null() & ~texts.str.to_lowercase().is_in(_NO_NUMBER)
            if bad.any():
                raise column.fault(bad, "is not a number", _remedy(column.name, texts.filter(bad)[0]))
        return plain, numbers.to_numpy()

    def _digits(self, column: Column, texts: pl.Series) -> pl.Series:
        """Remove all that a number was printed with, except its points and commas."""
        if not texts.str.contains("[^0-9.,+-]|[.,]-").any():
            return texts
        self._has_percent |= texts.str.ends_with("%").any()
        texts = texts.str.replace("−", "-", literal=True).str.replace(r"\s*%$", "e-2")
        if self._role == "amount":
            texts, currencies = printed.without_currency(texts)
            self._currency = self._currency or currencies.drop_nulls().first()  # type: ignore[assignment]
            column.refuse(
                (currencies != pl.Series([self._currency], dtype=pl.String)).fill_null(False),
                f"mixes currencies, having {shown(self._currency)} but also",
                "Convert all amounts to one currency.",
            )
        return printed.without_spaces(texts)

    def _with_decimal_point(self, column: Column, digits: pl.Series) -> pl.Series:
        marks = [mark for mark in OTHER_MARK if digits.str.contains(mark, literal=True).any()]
        is_as_before = self._decimals.keys() >= set(marks)
        for mark in () if is_as_before else marks:
            for decimal, rows in self._evidence(digits, mark):
                self._meet(column, decimal, rows)
        for mark in marks:
            if mark not in self._decimals and not self._has_thousands:
                self._settle(column, mark, printed.could_be_either(digits, mark))
        for mark in marks:
            if mark not in self._decimals and self._has_thousands:
                ungrouped = digits.str.replace_all(mark, "", literal=True)
                digits = ungrouped.zip_with(printed.is_grouped(digits, mark), digits)
        return digits.str.replace(",", ".", literal=True) if "," in self._decimals else digits

    def _evidence(self, digits: pl.Series, mark: str) -> list[tuple[str, pl.Series]]:
        """Return each decimal mark that values with `mark` prove, with the rows that prove it."""
        grouped = printed.is_grouped(digits, mark) & ~printed.could_be_either(digits, mark)
        self._has_thousands |= grouped.any()
        proofs = (mark, printed.has_decimals(digits, mark)), (OTHER_MARK[mark], grouped)
        return [(decimal, rows) for decimal, rows in proofs if rows.any()]

    def _meet(self, column: Column, mark: str, marked: pl.Series) -> None:
        self._decimals.setdefault(mark, shown(column.values.filter(marked)[0]))
        if other := self._decimals.get(OTHER_MARK[mark]):
            raise column.fault(
                marked, f"mixes decimal marks, having {other} but also", "Use one decimal mark throughout."
            )

    def _settle(self, column: Column, mark: str, in_doubt: pl.Series) -> None:
        """Decide what the mark means in values such as 1.794, or refuse them."""
        if not in_doubt.any():
            return
        if self._may_divide_thousands(column, mark):
            self._look_ahead(column, mark, in_doubt)
        if not self._has_thousands:
            self._meet(column, mark, in_doubt)

    def _may_divide_thousands(self, column: Column, mark: str) -> bool:
        if column.values.dtype.is_decimal():
            return False
        separators = {origin.separator for origin in column.origins} - {None}
        is_printed_amount = self._role == "amount" and bool(separators or self._currency)
        return mark == "," or self._role == "count" or ";" in separators or is_printed_amount

    def _look_ahead(self, column: Column, mark: str, in_doubt: pl.Series) -> None:
        """Search the whole column for a value that shows what the mark means."""
        other, has_whole_money, has_other = OTHER_MARK[mark], False, False
        for part in self._whole_column():
            texts = as_text(part.values)
            digits, currencies = printed.without_currency(texts)
            digits = printed.without_spaces(digits)
            proofs = [decimal for each in OTHER_MARK for decimal, _ in self._evidence(digits, each)]
            if self._has_thousands:
                self._decimals = self._decimals or {proofs[-1]: "thousands separators"}
            if self._has_thousands or mark in proofs:
                return
            has_other |= digits.str.contains(other, literal=True).any()
            has_whole_money |= (currencies.is_not_null() & digits.str.contains("^[1-9][0-9]{0,2}$")).any()
        if has_whole_money and not has_other:  # a format that prints $603 prints no decimals
            self._decimals[other], self._has_thousands = "thousands separators", True
        elif other not in self._decimals:
            raise column.fault(
                in_doubt,
                f"is ambiguous, as {shown(mark)} may mark decimals or thousands",
                "Save it with no thousands separator, or with another number of decimals.",
            )


def _remedy(name: str, example: str) -> str:
    if re.match(r"\w*\(?[\[{]", example):
        return (
            f"If it is a list or an object, name the part that is meant, in the form {shown(name + '[1]')}."
        )
    return "Write it like 1234.5, or leave it empty if missing. Remove any row that is not a case."


def _check_large(column: Column, exact: pl.Series, numbers: Floats) -> None:
    """Refuse numbers that a double cannot tell apart: integers from 2**53 on, and such as 1e400."""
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
