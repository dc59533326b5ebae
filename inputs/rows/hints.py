"""A cheap guess at the label, as one of a few hints. It only decides where labels are spent."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from signoff.inputs.columns.texts import as_class, as_text
from signoff.inputs.rows.pooled import PoolRows
from signoff.metrics.core.cases import Ints

_MOST_VALUES = 6
_QUANTILES = (0.02, 0.1, 0.5, 0.9, 0.98)


@dataclass(frozen=True, kw_only=True)
class Hints:
    """How a guess becomes a hint, in one of three ways. The last hint is for a missing or odd guess."""

    values: tuple[str, ...] = ()
    cuts: tuple[float, ...] = ()  # between ranges of a number
    by_agreement: bool = False  # whether the guess is the model's own answer

    @classmethod
    def of(cls, validation: PoolRows) -> "Hints":
        guesses = validation.column("proxy")
        counts = as_class(guesses).drop_nulls().rename("guess").value_counts()
        common = counts.sort("count", "guess", descending=[True, False])["guess"]
        if "prediction" in validation.rows:
            answers = validation.rows["prediction"].cast(pl.String).drop_nulls().unique()
            if 2 * common.is_in(answers.implode()).sum() > max(len(common), len(answers)):
                return cls(by_agreement=True)
        numbers = _as_numbers(guesses)
        if len(common) > _MOST_VALUES and np.isfinite(numbers).mean() > 0.5:
            found = np.quantile(numbers[np.isfinite(numbers)], _QUANTILES, method="higher")
            return cls(cuts=tuple(np.unique(found).tolist()))
        return cls(values=tuple(sorted(common.head(_MOST_VALUES))))

    @property
    def levels(self) -> int:
        return 1 + (2 if self.by_agreement else len(self.cuts) + 1 if self.cuts else len(self.values))

    def for_rows(self, pool: PoolRows) -> Ints:
        guesses, other = pool.column("proxy"), self.levels - 1
        if self.cuts:
            numbers = _as_numbers(guesses)
            return np.where(np.isnan(numbers), other, np.searchsorted(self.cuts, numbers, "right")).astype(
                np.int8
            )
        guesses = guesses if guesses.dtype.is_numeric() else guesses.cast(pl.String)
        distinct = guesses.unique()
        if self.by_agreement:
            guessed = guesses.replace_strict(distinct, as_class(distinct), return_dtype=pl.String)
            hints = (guessed != pool.rows["prediction"].cast(pl.String)).cast(pl.Int8)
        else:
            places = as_class(distinct).cast(pl.Enum(self.values), strict=False).to_physical()
            hints = guesses.replace_strict(distinct, places, return_dtype=pl.Int8)
        return hints.fill_null(other).to_numpy()


def _as_numbers(guesses: pl.Series) -> np.ndarray:
    plain = guesses if guesses.dtype.is_numeric() else as_text(guesses).str.replace(",", ".", literal=True)
    return plain.cast(pl.Float64, strict=False).to_numpy()
