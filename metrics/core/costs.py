"""What each cell costs, in exact arithmetic, so that equal costs are equal."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from signoff.metrics.core.cases import Floats, blocks
from signoff.metrics.core.cells import ABSTAINED, Action, Cell
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.kinds import KINDS, Kind, PriceName

Whole: TypeAlias = NDArray[Any]  # int64, or Python's integers where int64 could overflow
CELLS_PRICED: dict[PriceName, tuple[Cell, ...]] = {
    "false_negative": (Cell.FN,),
    "error": (Cell.FP,),
    "abstain": ABSTAINED,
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
        return {cell: self.cells[cell] for cell in KINDS[self.kind].cells}

    def price(self, name: PriceName) -> Fraction:
        return self.cells[CELLS_PRICED[name][0]]

    def with_price(self, name: PriceName, price: Fraction) -> "Prices":
        cells = (price if cell in CELLS_PRICED[name] else old for cell, old in enumerate(self.cells))
        return Prices(self.kind, tuple(cells))

    def weighted(self, positive: Fraction, negative: Fraction) -> "Prices":
        """The prices under which each class counts so many times over."""
        weighted = (self.cells[cell] * (positive if cell.positive else negative) for cell in Cell)
        return Prices(self.kind, tuple(weighted))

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

    def moving_cut(self, table: CountTable, above: Action, below: Action, at: Any = slice(None)) -> Whole:
        """The scaled total at each candidate, with one action above the cut and another below it."""
        fits = 4 * self.beyond_reach(table) < 2**63
        tp, fp = (np.asarray(column[at], np.int64 if fits else object) for column in (table.tp, table.fp))
        per_positive, per_negative = (
            self._whole[cell] - self._whole[cell.under(below)] for cell in above.cells
        )
        total, all_below = np.empty_like(tp), self.all_one_way(table, below)
        for block in blocks(len(total)):
            total[block] = tp[block] * per_positive + fp[block] * per_negative + all_below
        return total

    def all_one_way(self, table: CountTable, action: Action) -> int:
        """The scaled total if every case gets the same action."""
        positive, negative = action.cells
        return self._whole[positive] * table.positives + self._whole[negative] * table.negatives

    def single_cut(self, table: CountTable, at: Any = slice(None)) -> Whole:
        """The scaled total of each candidate as the only threshold."""
        return self.moving_cut(table, Action.FLAG, KINDS[self.kind].actions[-1], at)

    def unscaled(self, totals: Whole) -> Floats:
        return np.asarray(totals / (self.scale if totals.dtype == object else float(self.scale)), np.float64)

    def implied_threshold(self, above: Action, below: Action) -> float | None:
        """The true probability of a positive at which two actions cost the same."""
        positive, negative = above.cells
        saved = self.cells[positive.under(below)] - self.cells[positive]
        lost = self.cells[negative] - self.cells[negative.under(below)]
        return min(max(float(lost / (lost + saved)), 0.0), 1.0) if lost + saved > 0 else None

    @property
    def favours_ranking(self) -> bool:
        """Whether a likelier positive never makes a milder action cheaper, as all usual costs have it."""
        return self.kind != "band" or (
            self.cells[Cell.TP] <= self.cells[Cell.FP] and self.cells[Cell.TN] <= self.cells[Cell.FN]
        )
