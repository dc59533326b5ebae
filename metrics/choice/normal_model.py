"""A normal model of a test, for the gates that are no plain binomial: costs, clusters, weights and amounts.

A case's gap is how far it pushes a measure towards the wrong side of its limit. A test passes when the sum
of the gaps stays below 0 by the bound's reach.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from signoff.metrics.bounds.means import pooled_units
from signoff.metrics.bounds.sample import CountedSample, as_array
from signoff.metrics.core.cases import Floats, Ints
from signoff.metrics.core.cells import EVERY, NEGATIVES, POSITIVES, Cell
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.measures import Limit, Measure
from signoff.metrics.core.policy import cell_counts
from signoff.metrics.core.scale import Scale

_KNOTS = 2**14


class GapSums(NamedTuple):
    """The sums of one class's gaps, at each pair of cuts."""

    rows: int
    total: Any
    squares: Any
    cubes: Any  # roughly
    largest: Any  # that a case could have, apart from its amount
    per_amount: Any = 0.0  # the most that each unit of its amount could add

    def times(self, factor: float) -> "GapSums":
        powers = (1, 2, 3, 1, 1)
        return GapSums(
            self.rows, *(each * factor**power for each, power in zip(self[1:], powers, strict=True))
        )


def together(first: GapSums, second: GapSums) -> GapSums:
    rows, total, squares, cubes = (a + b for a, b in zip(first[:4], second[:4], strict=True))
    return GapSums(rows, total, squares, cubes, *map(np.maximum, first[4:], second[4:]))


class Part:
    """All the choosing rows, or a group of them."""

    def __init__(self, table: CountTable) -> None:
        self.table, self._scale = table, table.scale or Scale(total=table.rows)

    def gaps(self, measure: Measure, limit: Limit, flag_cuts: Ints, clear_cuts: Ints) -> list[GapSums]:
        """Return the gaps from a limit at these cuts, for the positives and for the negatives."""
        sign = 1 if limit.side == "max" else -1
        heaviest, found = self._heaviest(flag_cuts, clear_cuts), []
        for cells, rows in ((POSITIVES, self.table.positives), (NEGATIVES, self.table.negatives)):
            sums = GapSums(rows, 0.0, 0.0, 0.0, 0.0 if measure.is_rate else -np.inf)
            for cell in (cell for cell in cells if cell in measure.worth):
                each = sign * (float(measure.worth[cell]) - limit.value)
                per_amount = sign * float(measure.per_amount.get(cell, 0))
                each, per_amount = (0.0, each) if measure.by_amount else (each, per_amount)
                total, squares = self._sums(cell, each, per_amount, flag_cuts, clear_cuts)
                cubes = squares**2 / np.where(total == 0, np.inf, total)
                largest = heaviest[cell] * each, heaviest[cell] * per_amount
                sums = together(sums, GapSums(0, total, squares, cubes, *largest))
            found.append(sums)
        return found

    def as_own(self, cuts: Ints, whole: "Part") -> Ints:
        """Return this part's own candidates at the same thresholds as these cuts of all the rows."""
        edges, table = whole.table.scores[cuts - 1], self.table
        if table.direction == "higher":
            reached = len(table) - np.searchsorted(table.scores[::-1], edges)
        else:
            reached = np.searchsorted(table.scores, edges, "right")
        return np.where(cuts > 0, reached, 0)

    @cached_property
    def auc_variance(self) -> float:
        return replace(self.table, weights=None).steps.delong_variance() or 0.0

    def _sums(
        self, cell: Cell, each: float, per_amount: float, flag_cuts: Ints, clear_cuts: Ints
    ) -> tuple[Any, Any]:
        """Return the sum of the gaps in one cell, and the sum of their squares."""
        table, per_unit = self.table, per_amount * float(self._scale.amount_unit)
        total, factors = each * cell_counts(table.in_service, flag_cuts, clear_cuts, (cell,)), [each**2]
        if per_unit and table.amounts is not None:
            total = total + per_unit * cell_counts(table.amounts, flag_cuts, clear_cuts, (cell,))
            factors += [2 * each * per_unit, per_unit**2]
        squares = sum(
            factor * self._product(at, cell, flag_cuts, clear_cuts) for at, factor in enumerate(factors)
        )
        return total, np.maximum(squares, 0)

    def weights(self, cell: Cell, *cuts: Ints) -> tuple[Any, Any]:
        """Return the sum of the weights in one cell, and of their squares."""
        return self._sums(cell, 1.0, 0.0, *cuts)

    def _heaviest(self, *cuts: Ints) -> list[Any]:
        table = self.table
        first = np.inf if table.direction == "higher" else -np.inf
        flag_from, abstain_from = (np.where(cut > 0, table.scores[cut - 1], first) for cut in cuts)
        return self._scale.heaviest_by_cell(flag_from, abstain_from, table.direction)

    def _product(self, which: int, cell: Cell, *cuts: Ints) -> Any:
        knots, products = self._products
        running = products[not cell.positive][which]
        edges: tuple[Any, ...] = (0.0, *(np.interp(cut, knots, running) for cut in cuts), running[-1])
        return edges[cell.action + 1] - edges[cell.action]

    @cached_property
    def _products(self) -> tuple[Ints, list[list[Floats]]]:
        """Return knots, and each class's running sums of weight², weight × amount and amount² at them.

        The rows between two knots are taken to be alike.
        """
        table = self.table
        knots = np.arange(len(table) + 1) if len(table) <= _KNOTS else table.evenly(_KNOTS)
        thinned, products = table.take(knots), []
        for name in ("tp", "fp"):
            rows, weights, amounts = (
                np.diff(getattr(thinned if sums is None else sums, name), prepend=0).astype(np.float64)
                for sums in (thinned, thinned.weights, thinned.amounts)
            )
            pairs = (weights, weights), (weights, amounts), (amounts, amounts)
            products.append([np.cumsum(first * second / np.maximum(rows, 1)) for first, second in pairs])
        return knots, products


@dataclass(frozen=True)
class Clustering:
    """What a table cannot tell: how much rows move together, and differ from their neighbours."""

    inflation: float = 1.0  # of the variance
    largest: int = 1
    amount: float = 0.0  # the most that a unit counts for
    worst_seen: float = -np.inf  # of a unit's gap, if the gate is on amounts
    typical: float | None = None  # a unit's amount, weighted by itself, if the gate is on a share of money
    forgone: float = 0.0  # what the cap takes from a gain over the baseline, for each row

    @classmethod
    def of(
        cls, sample: CountedSample, measure: Measure, limit: Limit, whole: Part, pilot: tuple[int, int]
    ) -> "Clustering":
        """Measure the clustering once, at the `pilot` cuts that gave the sample."""
        measure, mean = measure.within(EVERY), sample.mean(measure)
        if mean is None:
            return cls()
        kinds, cells = as_array(sample.clusters) if sample.clusters else None, list(measure.worth)
        if sample.sizes:
            gaps, alike = pooled_units(sample.sizes, measure).gaps(mean)
        else:
            assert kinds is not None
            gaps = kinds[:, cells] @ [float(worth) - mean for worth in measure.worth.values()]
            alike = kinds[:, -1].astype(np.float64)
        cuts = map(np.array, pilot)
        apart = sum(float(each.squares) for each in whole.gaps(measure, replace(limit, value=mean), *cuts))
        inflation = max(float(alike @ gaps**2) / apart, 1.0) if apart else 1.0
        largest = 1 if kinds is None else int(kinds[:, cells].sum(axis=1).max())
        return cls(inflation, largest, (sample.sizes and sample.sizes.scale.largest_amount) or 0.0)


def _phantom(gaps: GapSums, mean: Any, clustering: Clustering) -> Any:
    """Return the gap of the worst unit that a bound allows for."""
    phantom = clustering.largest * (gaps.largest - mean) + clustering.amount * gaps.per_amount
    return np.where(gaps.per_amount > 0, np.maximum(phantom, clustering.worst_seen), phantom)


def _unseen(gaps: GapSums, mean: Any, clustering: Clustering) -> Any:
    """Return the gap of one more error than the choosing rows had."""
    if clustering.typical is None:
        return _phantom(gaps, mean, clustering)
    # In simulations a typical amount was too hopeful, and the cap too cautious.
    amount = math.sqrt(min(clustering.typical, clustering.amount) * clustering.amount)
    return gaps.largest - mean + amount * gaps.per_amount


def chance_of_mean(
    parts: list[GapSums],
    clustering: Clustering,
    *,
    melded: bool = False,
    growth: float,
    delta: float,
    doubt: float = 1.0,
) -> Floats:
    """Return the chance that the gaps' bound stays below 0, allowing for both samples' variances.

    Each of the parts has a fixed size. They share one bound if `melded`, and otherwise share δ. `doubt` is
    the variance of the choosing rows' total, over what their gaps alone would give.
    """
    from scipy.special import ndtr

    z, earlier = -NormalDist().inv_cdf(delta / (1 if melded else len(parts))), doubt * growth
    shortfall: Any = 0.0
    variance: Any = 0.0
    third: Any = 0.0
    with np.errstate(divide="ignore", invalid="ignore"):
        means = [each.total / max(each.rows, 1) for each in parts]
        spreads = [
            clustering.inflation * np.maximum(each.squares - each.total * mean, 0)
            for each, mean in zip(parts, means, strict=True)
        ]
        phantoms = [_phantom(each, mean, clustering) for each, mean in zip(parts, means, strict=True)]
        of_all = np.sqrt(growth * sum(spreads) + sum(phantom**2 for phantom in phantoms))
        for each, mean, spread, phantom in zip(parts, means, spreads, phantoms, strict=True):
            cubes = clustering.inflation**2 * np.maximum(
                each.cubes - 3 * mean * each.squares + 2 * mean**2 * each.total, 0
            )
            deviation = np.sqrt(growth * spread + phantom**2)
            quantile = z * np.nan_to_num(deviation / of_all) if melded else z
            unseen = _unseen(each, mean, clustering)  # what the choosing rows have not seen may still come
            total = each.total + clustering.forgone * each.rows
            shortfall = shortfall + growth * total + earlier * unseen + phantom + quantile * deviation
            # Where errors are rare, a test that has more of them also has a wider bound.
            steeper = 1 + np.nan_to_num(quantile * cubes / (2 * spread * deviation), posinf=0)
            variance = variance + steeper**2 * (spread + unseen**2) * growth * (1 + earlier)
            third = third + steeper**3 * cubes * growth * (1 + earlier) * (1 + 2 * earlier)
        room, skew = -shortfall / np.sqrt(variance), np.minimum(third / variance**1.5, 1)
        near = np.clip(room, -3, 3)
        return np.asarray(np.nan_to_num(ndtr(room - skew * (near**2 - 1) / 6)))
