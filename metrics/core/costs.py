"""What each cell costs, in exact arithmetic, so that equal costs are equal."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from signoff.metrics.core.cases import Floats, blocks
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.policy import (
    ABSTAIN,
    ABSTAINED_NEGATIVE,
    ABSTAINED_POSITIVE,
    CLEAR,
    FLAG,
    FN,
    FP,
    TN,
    TP,
    Kind,
    possible_cells,
)

Whole: TypeAlias = NDArray[Any]  # int64, or Python's integers where int64 could overflow
PriceName: TypeAlias = Literal["false_negative", "error", "abstain"]
CELLS_PRICED: dict[PriceName, tuple[int, ...]] = {
    "false_negative": (FN,),
    "error": (FP,),
    "abstain": (ABSTAINED_POSITIVE, ABSTAINED_NEGATIVE),
}


@dataclass(frozen=True)
class Prices:
    """The cost of a case in each of the six cells."""

    kind: Kind
    cells: tuple[Fraction, ...]

    @classmethod
    def of(
        cls,
        kind: Kind,
        false_positive: Decimal | int = 1,
        false_negative: Decimal | int = 1,
        abstain: Decimal | int = 0,
        true_positive: Decimal | int = 0,
        true_negative: Decimal | int = 0,
    ) -> "Prices":
        in_order = (true_positive, false_positive, abstain, abstain, false_negative, true_negative)
        return cls(kind, tuple(map(Fraction, in_order)))

    @property
    def by_cell(self) -> dict[int, Fraction]:
        """Only the cells that this kind of policy can fill."""
        return {cell: self.cells[cell] for cell in possible_cells(self.kind)}

    @property
    def varied(self) -> list[PriceName]:
        """The prices worth varying; the cost of a false positive, or of an error, sets the scale."""
        if self.kind == "selective":
            return ["abstain"]
        return ["false_negative", "abstain"] if self.kind == "band" else ["false_negative"]

    def price(self, name: PriceName) -> Fraction:
        return self.cells[CELLS_PRICED[name][0]]

    def with_price(self, name: PriceName, price: Fraction) -> "Prices":
        cells = (price if cell in CELLS_PRICED[name] else old for cell, old in enumerate(self.cells))
        return Prices(self.kind, tuple(cells))

    def weighted(self, positive: Fraction, negative: Fraction) -> "Prices":
        """The prices under which each class counts so many times over."""
        weights = (positive, negative) * 3
        return Prices(self.kind, tuple(p * w for p, w in zip(self.cells, weights, strict=True)))

    def total(self, counts: Sequence[int]) -> Fraction:
        return sum((price * count for price, count in zip(self.cells, counts, strict=True)), Fraction())

    @cached_property
    def scale(self) -> int:
        return math.lcm(*(price.denominator for price in self.cells))

    @cached_property
    def _whole(self) -> list[int]:
        return [int(price * self.scale) for price in self.cells]

    def beyond_reach(self, table: CountTable) -> int:
        """More than any scaled total on this table, or any sum of two."""
        return 8 * (max(map(abs, self._whole)) + 1) * table.rows

    def moving_cut(self, table: CountTable, above: int, below: int, at: Any = slice(None)) -> Whole:
        """The scaled total at each candidate, with one action above the cut and another below it."""
        fits = 4 * self.beyond_reach(table) < 2**63
        tp, fp = (np.asarray(column[at], np.int64 if fits else object) for column in (table.tp, table.fp))
        price = self._whole
        per_positive, per_negative = (price[2 * above + side] - price[2 * below + side] for side in (0, 1))
        total, all_below = np.empty_like(tp), self.all_one_way(table, below)
        for block in blocks(len(total)):
            total[block] = tp[block] * per_positive + fp[block] * per_negative + all_below
        return total

    def all_one_way(self, table: CountTable, action: int) -> int:
        """The scaled total if every case gets the same action."""
        return self._whole[2 * action] * table.positives + self._whole[2 * action + 1] * table.negatives

    def single_cut(self, table: CountTable, at: Any = slice(None)) -> Whole:
        """The scaled total of each candidate as the only threshold."""
        return self.moving_cut(table, FLAG, ABSTAIN if self.kind == "selective" else CLEAR, at)

    def unscaled(self, totals: Whole) -> Floats:
        return np.asarray(totals / (self.scale if totals.dtype == object else float(self.scale)), np.float64)

    def implied_threshold(self, above: int, below: int) -> float | None:
        """The true probability of a positive at which two actions cost the same."""
        saved = self.cells[2 * below] - self.cells[2 * above]
        lost = self.cells[2 * above + 1] - self.cells[2 * below + 1]
        return min(max(float(lost / (lost + saved)), 0.0), 1.0) if lost + saved > 0 else None

    @property
    def favours_ranking(self) -> bool:
        """Whether a likelier positive never makes a milder action cheaper, as all usual costs have it."""
        return self.kind != "band" or (self.cells[TP] <= self.cells[FP] and self.cells[TN] <= self.cells[FN])
