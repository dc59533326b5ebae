"""What each cell costs, in exact arithmetic, so that equal costs are equal."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from typing import TypeAlias

from signoff.metrics.core.cells import ABSTAINED, Action, Cell
from signoff.metrics.core.kinds import KINDS, Kind, PriceName
from signoff.metrics.core.measured import MeasuredRate

ByCell: TypeAlias = tuple[Fraction, ...]
CELLS_PRICED: dict[PriceName, tuple[Cell, ...]] = {
    "false_negative": (Cell.FN,),
    "error": (Cell.FP,),
    "abstain": ABSTAINED,
}


@dataclass(frozen=True)
class Prices:
    """The cost of a case in each of the six cells."""

    kind: Kind
    stated: ByCell
    stated_per_amount: ByCell = (Fraction(0),) * len(Cell)
    overlooked: Fraction = Fraction(0)  # the share of reviewed positives that reviewers miss
    misjudged: Fraction = Fraction(0)  # and of reviewed negatives that they flag
    measured_recall: MeasuredRate | None = None  # the counts that those two come from, if they were given
    measured_specificity: MeasuredRate | None = None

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

    @cached_property
    def cells(self) -> ByCell:
        return self._with_reviewers(self.stated)

    @cached_property
    def per_amount(self) -> ByCell:
        return self._with_reviewers(self.stated_per_amount)

    def _with_reviewers(self, stated: ByCell) -> ByCell:
        if not (self.overlooked or self.misjudged):
            return stated
        errors = {
            Cell.ABSTAINED_POSITIVE: self.overlooked * stated[Cell.FN],
            Cell.ABSTAINED_NEGATIVE: self.misjudged * stated[Cell.FP],
        }
        return tuple(stated[cell] + errors.get(cell, 0) for cell in Cell)

    @property
    def reviewers_miss(self) -> bool:
        """Say whether reviewers may miss a positive, even if they missed none of those that were counted."""
        return bool(self.overlooked or self.measured_recall)

    @property
    def follows_amounts(self) -> bool:
        return any(self.per_amount)

    @property
    def by_cell(self) -> dict[int, Fraction]:
        """Return the price of each cell that this kind of policy can fill."""
        return {cell: self.cells[cell] for cell in KINDS[self.kind].cells}

    def price(self, name: PriceName) -> Fraction:
        return self.stated[CELLS_PRICED[name][0]]

    def price_per_amount(self, name: PriceName) -> Fraction:
        return self.stated_per_amount[CELLS_PRICED[name][0]]

    def with_price(self, name: PriceName, price: Fraction, per_amount: Fraction = Fraction(0)) -> "Prices":
        stated, stated_per_amount = (
            tuple(new if cell in CELLS_PRICED[name] else old for cell, old in enumerate(part))
            for part, new in ((self.stated, price), (self.stated_per_amount, per_amount))
        )
        return replace(self, stated=stated, stated_per_amount=stated_per_amount)

    def times(self, name: PriceName, factor: Fraction) -> "Prices":
        return self.with_price(name, self.price(name) * factor, self.price_per_amount(name) * factor)

    def weighted(self, positive: Fraction, negative: Fraction) -> "Prices":
        """Return the prices under which each class counts so many times over."""
        cells, per_amount = (
            tuple(part[cell] * (positive if cell.positive else negative) for cell in Cell)
            for part in (self.cells, self.per_amount)
        )
        return Prices(self.kind, cells, per_amount)

    def total(self, counts: Sequence[int]) -> Fraction:
        """Return the total price of these counts, without the part that follows the amounts."""
        return sum((price * count for price, count in zip(self.cells, counts, strict=True)), Fraction())

    def implied_threshold(self, above: Action, below: Action) -> float | None:
        """Return the true probability of a positive at which two actions cost the same, if it is unique."""
        if self.follows_amounts:
            return None
        positive, negative = above.cells
        saved = self.cells[positive.under(below)] - self.cells[positive]
        lost = self.cells[negative] - self.cells[negative.under(below)]
        return min(max(float(lost / (lost + saved)), 0.0), 1.0) if lost + saved > 0 else None

    @property
    def favours_ranking(self) -> bool:
        """Say whether a likelier positive never makes a milder action cheaper, as all usual costs have it."""
        flag, review, clear = (self.cells[hit] - self.cells[miss] for hit, miss in (a.cells for a in Action))
        return not self.follows_amounts and (self.kind != "band" or flag <= review <= clear)
