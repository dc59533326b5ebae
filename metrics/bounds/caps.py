"""A stated cap on a unit's total amount: the evidence that a bound needs, and the phantom that it allows.

A unit is a row or a cluster. Its total is taken over the class whose amounts a measure uses, or over both.
So a customer's genuine payments take nothing from the share of its frauds that is counted.
"""

from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from signoff.metrics.bounds.moments import Pool, UnitTable
from signoff.metrics.core.cases import Cases, Floats, Mask, blocks
from signoff.metrics.core.measures import Measure

Phantoms: TypeAlias = list[tuple[float, float]]  # totals and sizes, among which the worst possible unit lies

_ROUNDING = 1e-9  # relative, in a sum of amounts


@dataclass(frozen=True)
class Scaled:
    """The large units again, with each one's amounts in these cells scaled down to the cap."""

    cells: tuple[int, ...]
    pools: tuple[Pool, ...]  # empty if no unit has more than the cap in these cells


@dataclass(frozen=True, kw_only=True)
class Capped:
    """What is known of the large units, whose total over all cells is above the cap."""

    small_pools: int  # so many of the sample's pools, from the first, hold the other units
    scaled: tuple[Scaled, ...]  # by the positives' cells, the negatives', and all
    largest: tuple[int, ...]  # the most that one large unit has in each cell, in the scale's units

    def scaled_for(self, measure: Measure) -> Scaled:
        return next(each for each in self.scaled if amount_cells(measure) <= set(each.cells))


@dataclass(frozen=True)
class Doubt:
    """What the gaps in a cluster leave open about the total by which it is scaled."""

    cells: Mapping[int, Set[int] | None]  # that each gap could be in; None if its amount may not count at all
    spare: Mapping[int, int]  # for a cell, another with no rows, whose amounts count only where that is worse


def amount_cells(measure: Measure) -> set[int]:
    """Return the cells whose amounts a measure uses."""
    if measure.by_amount:
        return set(measure.worth)
    return {cell for cell, price in measure.per_amount.items() if price}


def unit_totals(cases: Cases, table: UnitTable, among: Mask | None = None) -> Floats:
    """Return each unit's total amount as the rows state it, before any weight, over some of the entries."""
    assert cases.amounts is not None and cases.scale
    totals = np.zeros(len(table.offsets))
    for block in blocks(len(cases.amounts)):
        amounts = cases.amounts[block] * float(cases.scale.amount_unit)
        amounts /= 1 if cases.weights is None else cases.weights[block]
        amounts *= 1 if among is None else among[block]
        if table.clusters is None:
            totals[block] = amounts
        else:
            np.add.at(
                totals,
                table.clusters[block],
                amounts if cases.counts is None else amounts * cases.counts[block],
            )
    return totals


def capped_pools(
    cases: Cases,
    cells: NDArray[np.integer],
    width: int,
    classes: Sequence[Sequence[int]],
    doubt: Doubt | None = None,
) -> tuple[tuple[Pool, ...], Capped]:
    """Return the pools of all units in full, and what the cap does to the large ones."""
    assert cases.scale and cases.scale.cap
    cap, table = cases.scale.cap, UnitTable.of(cases, cells, width)
    is_large = unit_totals(cases, table) > cap * (1 + _ROUNDING)
    small_pools = table.pools(without=is_large)
    entries = np.flatnonzero(is_large if table.clusters is None else is_large[table.clusters])
    del table  # from here on only the large units matter, and they are few
    cases, cells = replace(cases, groups={}, baseline=None).take(entries), cells[entries]
    table, scaled = UnitTable.of(cases, cells, width), []

    def totals_in(scope: Sequence[int]) -> Floats:
        return unit_totals(cases, table, np.isin(range(width), scope)[cells])

    for scope in map(tuple, (*classes, range(width))):
        totals, pools = totals_in(scope), tuple[Pool, ...]()
        if (totals > cap * (1 + _ROUNDING)).any():
            down = table.with_amounts_times(cap / np.maximum(totals, cap), scope)
            pools = (
                _with_doubt(down, totals, totals_in, scope, cap=cap, doubt=doubt) if doubt else down
            ).pools()
        scaled.append(Scaled(scope, pools))
    capped = Capped(small_pools=len(small_pools), scaled=tuple(scaled), largest=table.largest_amounts())
    return small_pools + table.pools(), capped


def _with_doubt(
    down: UnitTable,
    totals: Floats,
    totals_in: Callable[[Sequence[int]], Floats],
    scope: Sequence[int],
    *,
    cap: float,
    doubt: Doubt,
) -> UnitTable:
    """Return clusters that were scaled as if every gap counted, with what they would have if some did not.

    A sure amount's further part goes to its spare cell. A doubtful gap is scaled as if it were the only one.
    """
    doubtful = [
        at for at, could in doubt.cells.items() if at in scope and not (could and could <= set(scope))
    ]
    sure, most = totals_in([at for at in scope if at not in doubtful]), np.maximum(totals, cap)
    columns = dict(zip(down.names, down.columns, strict=True))
    for name, column in list(columns.items()):
        if (cell := name - down.width) in doubtful:
            columns[name] = column * most / np.maximum(sure + totals_in([cell]), cap)
        elif cell in doubt.spare:
            columns[down.width + doubt.spare[cell]] = column * (most / np.maximum(sure, cap) - 1)
    return replace(down, names=sorted(columns), columns=[columns[name] for name in sorted(columns)])


def phantoms(
    measure: Measure, heaviest: Sequence[int], cases: int, money: Sequence[tuple[int, float, float]]
) -> Phantoms:
    """Return the extremes of a unit of up to so many cases.

    Each entry of `money` is a cell, and what a unit's amounts may add to its total and to its size there.
    """
    if measure.by_amount:
        return sorted({(total, size) for _, total, size in money})
    fixed = {cell: (heaviest[cell] * float(worth), heaviest[cell]) for cell, worth in measure.worth.items()}
    firsts = {*fixed.values(), *((fixed[cell][0] + total, fixed[cell][1]) for cell, total, _ in money)}
    others = {(0.0, 0), *(((cases - 1) * total, (cases - 1) * size) for total, size in fixed.values())}
    return sorted({(first[0] + rest[0], first[1] + rest[1]) for first in firsts for rest in others})


def money_in(measure: Measure, amounts: Sequence[float], together: bool) -> list[tuple[int, float, float]]:
    """Return what each cell's amount adds to a unit's total and size.

    With `together`, one unit may have several of these amounts at once, from the dearest or the cheapest.
    """
    prices = measure.worth if measure.by_amount else measure.per_amount
    cells = sorted(amount_cells(measure), key=prices.__getitem__)
    alone = [(cell, float(prices[cell]) * amounts[cell], amounts[cell]) for cell in cells if amounts[cell]]
    if not together:
        return alone
    return [
        running
        for order in (alone, alone[::-1])
        for running in accumulate(order, lambda a, b: (a[0], a[1] + b[1], a[2] + b[2]))
    ]
