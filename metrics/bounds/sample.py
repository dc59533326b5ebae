"""A sample as the bounds need it: how many cases fell in each cell, and in which units."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from signoff.metrics.bounds.caps import Capped, Doubt, Scaled, capped_pools
from signoff.metrics.bounds.expected import Expected
from signoff.metrics.bounds.moments import Moments, Pool, UnitTable, cells_in_use
from signoff.metrics.bounds.rank_blocks import BlockTally
from signoff.metrics.bounds.strata import Stratum
from signoff.metrics.core.cases import Cases, Ints, blocks, renumbered
from signoff.metrics.core.cells import Cell
from signoff.metrics.core.measures import Measure
from signoff.metrics.core.scale import Scale

# Each distinct kind of cluster: its cases in each cell, then how many clusters are like that.
ClusterTally: TypeAlias = tuple[tuple[int, ...], ...]


@dataclass(frozen=True, kw_only=True)
class Sizes:
    """The weight and the amount in each cell, in the scale's units."""

    weights: tuple[int, ...]
    amounts: tuple[int, ...]  # empty if the rows have none
    heaviest: tuple[int, ...]  # that a case in each cell could be
    scale: Scale
    pools: tuple[Pool, ...]
    capped: Capped | None = None  # with a stated cap; 0.2.0 kept none, as its cap was on each row
    most_money: tuple[float, ...] = ()  # in each cell, if a draw keeps that below `heaviest` times the cap

    @classmethod
    def of(
        cls,
        cases: Cases,
        cells: NDArray[np.integer],
        heaviest: tuple[int, ...],
        classes: Sequence[Sequence[int]],
        doubt: Doubt | None = None,
    ) -> "Sizes":
        """Sum up the cases' units. `classes` has the positives' cells, and the negatives'."""
        assert cases.scale
        width, capped = len(heaviest), None
        if cases.scale.cap and cases.amounts is not None:
            pools, capped = capped_pools(cases, cells, width, classes, doubt)
        else:
            pools = UnitTable.of(cases, cells, width).pools()
        weights, amounts = _summed(pools, width)
        amounts = () if cases.amounts is None else amounts
        return cls(
            weights=weights, amounts=amounts, heaviest=heaviest, scale=cases.scale, pools=pools, capped=capped
        )

    @cached_property
    def moments(self) -> Moments:
        return Moments(self.pools, len(self.weights))

    def scaled_down(self, scaled: Scaled) -> "Sizes":
        """Return the units with their amounts in some cells scaled down to the cap."""
        if not (self.capped and scaled.pools):
            return self
        pools = self.pools[: self.capped.small_pools] + scaled.pools
        return replace(self, pools=pools, amounts=_summed(pools, len(self.weights))[1], capped=None)

    def reweighed(self, factors: Sequence[int]) -> "Sizes":
        """Return the units with each case counted so many times over, by its cell."""

        def times(by_cell: tuple[int, ...]) -> tuple[int, ...]:
            return tuple(each * factor for each, factor in zip(by_cell, factors, strict=False))

        def pools(given: tuple[Pool, ...]) -> tuple[Pool, ...]:
            return tuple(pool.times([*factors, *factors]) for pool in given)

        weights = times(self.weights)
        return Sizes(
            weights=weights,
            amounts=times(self.amounts),
            heaviest=times(self.heaviest),
            scale=replace(self.scale, total=self.scale.total - sum(self.weights) + sum(weights)),
            pools=pools(self.pools),
            capped=self.capped
            and replace(
                self.capped,
                scaled=tuple(replace(each, pools=pools(each.pools)) for each in self.capped.scaled),
                largest=times(self.capped.largest),
            ),
        )

    @property
    def adds_up(self) -> bool:
        weights, amounts = _summed(self.pools, len(self.weights))
        is_whole = weights == self.weights and amounts == (self.amounts or (0,) * len(weights))
        return is_whole and (self.capped is None or self._large_units_add_up(self.capped))

    def _large_units_add_up(self, capped: Capped) -> bool:
        """Say whether scaling kept the weights and added no amount, and no mean exceeds the largest."""
        width, large = len(self.weights), self.pools[capped.small_pools :]
        if len(capped.largest) != width or [each.cells for each in capped.scaled[-1:]] != [
            tuple(range(width))
        ]:
            return False
        weights, amounts = _summed(large, width)
        for scaled in (each.pools for each in capped.scaled if each.pools):
            kept_weights, kept = _summed(scaled, width)
            # A cell with no rows holds what a gap may displace from the others.
            each = zip(kept, amounts, weights, strict=True)
            if kept_weights != weights or any(weight and a > b * (1 + 1e-9) for a, b, weight in each):
                return False
        return all(
            total <= pool.units * capped.largest[column - width]
            for pool in large
            for column, total in zip(pool.columns, pool.sums, strict=True)
            if column >= width
        )


def _summed(pools: tuple[Pool, ...], width: int) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
    sums: list[Any] = [0] * (2 * width)
    for pool in pools:
        for column, total in zip(pool.columns, pool.sums, strict=True):
            sums[column] += total
    return tuple(sums[:width]), tuple(sums[width:])


@dataclass(frozen=True)
class CountedSample:
    cells: tuple[int, ...]
    clusters: ClusterTally | None = None
    sizes: Sizes | None = None
    strata: tuple[Stratum, ...] = ()  # of the pool, if the rows were drawn from one
    roc_auc: tuple[float, float, float] | None = None  # with the least and the most that a grid leaves open
    rival: "Rival | None" = None  # if a gate is against the baseline
    gaps: "Gaps | None" = None  # if rows that lack a value count as the worst case
    blocks: BlockTally = ()  # if a gate is on the ROC AUC
    expected: Expected | None = None  # if the scores are probabilities, and their sum is needed
    pool_clusters: ClusterTally | None = None  # if clusters were drawn: those of the whole pool, by action

    def count(self, cells: Iterable[int]) -> int:
        """Count the rows in these cells, without their weights."""
        return _among(self.cells, cells)

    def weight(self, cells: Iterable[int]) -> int:
        return _among(self.sizes.weights if self.sizes else self.cells, cells)

    def amount(self, cells: Iterable[int]) -> Fraction:
        """Return the total amount in these cells, with each row's amount multiplied by its weight."""
        return _among(self.sizes.amounts, cells) * self.sizes.scale.amount_unit if self.sizes else Fraction()

    def exact_mean(self, measure: Measure) -> Fraction | None:
        """Return a measure's mean in service.

        It is None if nothing is in the measure's cells, or if the measure takes amounts that these rows lack.
        """
        size = self.amount if measure.by_amount else self.weight
        if not size(measure.worth) or (measure.uses_amounts and not (self.sizes and self.sizes.amounts)):
            return None
        total = sum((worth * size([cell]) for cell, worth in measure.worth.items()), Fraction())
        total += sum(worth * self.amount([cell]) for cell, worth in measure.per_amount.items())
        return total / size(measure.worth)

    def mean(self, measure: Measure) -> float | None:
        mean = self.exact_mean(measure)
        return None if mean is None else float(mean)

    @property
    def cluster_count(self) -> int | None:
        return sum(kind[-1] for kind in self.clusters) if self.clusters else None

    @property
    def largest_unit(self) -> int:
        return max(sum(kind[:-1]) for kind in self.clusters) if self.clusters else 1

    @property
    def adds_up(self) -> bool:
        if self.sizes and not self.sizes.adds_up:
            return False
        if self.strata:
            labelled = Counter[int]()
            for each in self.strata:
                labelled.update(dict(zip(each.cells, (each.positives, each.negatives), strict=True)))
            kinds = as_array(self.pool_clusters) if self.pool_clusters else None
            pool_rows = sum(each.rows for each in self.strata)
            if kinds is not None and (kinds[:, -1] @ kinds[:, :-1]).sum() != pool_rows:
                return False
            if any(labelled[cell] != count for cell, count in enumerate(self.cells)):
                return False
        if not self.clusters:
            return self.clusters is None or not any(self.cells)
        kinds = as_array(self.clusters)
        return tuple((kinds[:, -1] @ kinds[:, :-1]).tolist()) == self.cells

    def first_cells(self, width: int) -> "CountedSample":
        """Return the cases in so many of the first cells."""
        kinds = as_array(self.clusters) if self.clusters else None
        clusters = None if kinds is None else _as_tally(kinds[:, :width], kinds[:, -1])
        return replace(self, cells=self.cells[:width], clusters=clusters)

    def merged(self, targets: list[int], width: int) -> "CountedSample":
        """Return the same cases, with those of cell i counted in cell `targets[i]`.

        Sizes keep only their totals.
        """
        moves = np.eye(width, dtype=np.int64)[targets]

        def moved(by_cell: tuple[int, ...]) -> tuple[int, ...]:
            return tuple((np.array(by_cell) @ moves[: len(by_cell)]).tolist()) if by_cell else ()

        sizes, kinds = self.sizes, as_array(self.clusters) if self.clusters else None
        return CountedSample(
            moved(self.cells),
            None if kinds is None else _as_tally(kinds[:, :-1] @ moves, kinds[:, -1]),
            sizes
            and replace(
                sizes,
                weights=moved(sizes.weights),
                amounts=moved(sizes.amounts),
                heaviest=(),
                pools=(),
                capped=None,
            ),
            tuple(
                replace(each, cells=(targets[each.cells[0]], targets[each.cells[1]])) for each in self.strata
            ),
        )


@dataclass(frozen=True)
class Rival:
    """The baseline on the same rows: its own cells, and those of both models together."""

    sample: CountedSample
    joint: CountedSample
    blocks: BlockTally = ()  # of the difference in ROC AUC, if a gate is on that


@dataclass(frozen=True)
class GapKind:
    """Rows that lack a value, and could each be in any of these cells."""

    cells: tuple[int, ...]
    lacks_amount: bool = False  # so it is counted with the largest, and may be as little as 0


@dataclass(frozen=True)
class Gaps:
    """A sample once more, with the rows that lack a value. Its last cells are one for each kind of those."""

    sample: CountedSample
    kinds: tuple[GapKind, ...]

    @property
    def by_cell(self) -> dict[int, GapKind]:
        return dict(enumerate(self.kinds, len(self.sample.cells) - len(self.kinds)))

    @property
    def rows(self) -> int:
        return self.sample.count(self.by_cell)


# In place of a cell: the row may be of another class, split or period, and so in none of these.
ELSEWHERE = -1
NOTHING = CountedSample((0,) * len(Cell))


def _among(by_cell: tuple[int, ...], cells: Iterable[int]) -> int:
    return sum(by_cell[cell] for cell in cells if cell < len(by_cell))


@lru_cache(maxsize=4)
def as_array(clusters: ClusterTally) -> Ints:
    return np.array(clusters, np.int64)


def tally_clusters(
    clusters: NDArray[np.integer], cells: NDArray[np.integer], counts: Ints | None, width: int
) -> ClusterTally:
    if not len(clusters):
        return ()
    clusters = renumbered(clusters)
    used = np.flatnonzero(cells_in_use(cells, width))
    column_of = np.searchsorted(used, np.arange(width))
    matrix = np.zeros((int(clusters.max()) + 1, len(used)), np.int32 if counts is None else np.int64)
    for block in blocks(len(cells)):
        places = clusters[block] * np.int64(len(used)) + column_of[cells[block]]
        np.add.at(matrix.reshape(-1), places, np.int32(1) if counts is None else counts[block])
    narrow, alike = distinct_rows(matrix)
    kinds = np.zeros((len(narrow), width), np.int64)
    kinds[:, used] = narrow
    return _as_tally(kinds, alike)


def _as_tally(matrix: Ints, weights: Ints | None = None) -> ClusterTally:
    kinds, alike = distinct_rows(matrix, weights)
    return tuple(map(tuple, np.column_stack([kinds, alike])[kinds.any(axis=1)].tolist()))


def distinct_rows(matrix: NDArray[np.integer], weights: Ints | None = None) -> tuple[Ints, Ints]:
    """Return the distinct rows of a matrix of counts, in order, and the weight of each."""
    shape = [int(top) + 1 for top in matrix.max(axis=0)]
    if math.prod(shape) < 2**62:  # one integer a row sorts far faster than whole rows
        keys, place = np.unique(np.ravel_multi_index(tuple(matrix.T), shape), return_inverse=True)
        rows = np.column_stack(np.unravel_index(keys, shape))
    else:
        rows, place = np.unique(matrix, axis=0, return_inverse=True)
    return rows, np.bincount(place, weights).astype(np.int64)
