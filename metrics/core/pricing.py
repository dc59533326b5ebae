"""What each candidate of one table costs. A total is for as many cases in service as the table has rows."""

import math
from fractions import Fraction
from operator import mul
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from signoff.metrics.core.cases import Floats, blocks
from signoff.metrics.core.cells import Action
from signoff.metrics.core.costs import Prices
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.kinds import KINDS
from signoff.metrics.core.policy import Policy

Scaled: TypeAlias = NDArray[Any]  # int64; where that could overflow, Python's integers or, if rough, doubles
_FEW = 4096  # candidates


class Pricing:
    def __init__(self, prices: Prices, table: CountTable, *, exact: bool = False) -> None:
        self.prices, self.table = prices, table
        parts = [(table.in_service, prices.cells)]
        if prices.follows_amounts:
            assert table.amounts is not None and table.scale
            parts.append(
                (table.amounts, tuple(price * table.scale.amount_unit for price in prices.per_amount))
            )
        scale = math.lcm(*(price.denominator for _, cells in parts for price in cells))
        self._exact = [
            (sums, [price.numerator * (scale // price.denominator) for price in cells])
            for sums, cells in parts
        ]
        self._exact_unit = Fraction(table.rows, table.in_service.rows * scale)
        reach = 8 * sum((max(map(abs, cells)) + 1) * max(sums.rows, 1) for sums, cells in self._exact)
        fits = 4 * reach < 2**63
        self.is_rough = not (fits or exact) and table.scale is not None and len(table) > _FEW
        self._type = np.int64 if fits else np.float64 if self.is_rough else object
        self._parts: list[tuple[CountTable, list[Any]]] = self._exact
        self._unit = self._exact_unit
        self.beyond_reach: Any = reach  # more than any scaled total, or any sum of two
        if self.is_rough:
            self._parts = [(sums, [price / reach for price in cells]) for sums, cells in self._exact]
            self._unit, self.beyond_reach = self._unit * reach, 1.0

    def moving_cut(self, above: Action, below: Action, at: Any = slice(None)) -> Scaled:
        """Return the scaled total at each candidate, with one action above the cut and another below it."""
        total = np.zeros(len(self.table.tp[at]), self._type)
        for sums, cells in self._parts:
            for running, cell in zip((sums.tp, sums.fp), above.cells, strict=True):
                taken, price, otherwise = running[at], cells[cell], cells[cell.under(below)]
                for block in blocks(len(total)):
                    for cases, each in ((taken[block], price), (running[-1] - taken[block], otherwise)):
                        if each:
                            total[block] += np.asarray(cases, self._type) * each
        return total

    def all_one_way(self, action: Action) -> Any:
        """Return the scaled total if every case gets the same action."""
        return _one_way(self._parts, action)

    def single_cut(self, at: Any = slice(None)) -> Scaled:
        """Return the scaled total of each candidate as the only threshold."""
        return self.moving_cut(Action.FLAG, KINDS[self.prices.kind].actions[-1], at)

    def unscaled(self, totals: Scaled) -> Floats:
        if totals.dtype == object:
            return np.asarray(totals * self._unit.numerator / self._unit.denominator, np.float64)
        return np.asarray(totals / float(1 / self._unit))

    def single_costs(self, at: Any = slice(None)) -> Floats:
        """Return the total of each candidate as the only threshold."""
        scaled = self.single_cut(at)
        costs = np.empty(len(scaled)) if scaled.dtype == object else scaled.view(np.float64)
        for block in blocks(len(costs)):  # in place, as a table may fill much of the memory
            costs[block] = self.unscaled(scaled[block])
        return costs

    def total(self, policy: Policy) -> Fraction:
        counted = ((policy.counts(sums), cells) for sums, cells in self._exact)
        return self._exact_unit * sum(sum(map(mul, counts, cells)) for counts, cells in counted)

    def mean(self, policy: Policy) -> Fraction:
        return self.total(policy) / self.table.rows

    def total_one_way(self, action: Action) -> float:
        return float(_one_way(self._exact, action) * self._exact_unit)


def _one_way(parts: list[tuple[CountTable, list[Any]]], action: Action) -> Any:
    hit, miss = action.cells
    return sum(cells[hit] * sums.positives + cells[miss] * sums.negatives for sums, cells in parts)
