"""Observed over expected: the positives over the sum of the probabilities, with Gaffke's bound.

Each independent unit, a row or a cluster, has so many positives and so much probability. Units that are
about alike in both are pooled, and a pool keeps its means and variances.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from signoff.metrics.bounds.gaffke import Units, root_of_test
from signoff.metrics.core.cases import Cases, Floats, LeftOut, blocks, renumbered
from signoff.metrics.core.counts import CountTable

FORMULA = "expected/1"
# The units of each pool, and their sums of observed, expected, observed², observed × expected and expected².
Pools: TypeAlias = tuple[tuple[int, float, float, float, float, float], ...]
_Some: TypeAlias = tuple[Floats, Floats, Floats]  # units' observed and expected, and how many are like each

_SIZES = 128  # a pool spans a factor of two, from 2**-27 up
_SMALLEST = 0.93 * 2.0**-27  # no round number lies on the edge of a pool


@dataclass(frozen=True)
class Expected:
    """The pools as they were seen and, where values are missing or rounded, at each extreme of those."""

    pools: Pools
    at_least: Pools = ()
    at_most: Pools = ()

    @property
    def totals(self) -> tuple[int, float, float]:
        """Return the units, their positives and their probability. The last two are weighted."""
        units, observed, expected = (sum(pool[at] for pool in self.pools) for at in range(3))
        return int(units), observed, expected

    @property
    def value(self) -> float | None:
        _, observed, expected = self.totals
        return _rounded(observed / expected) if expected else None

    @property
    def error(self) -> float:
        """Return the ratio's standard error, with one more positive so that it is never 0."""
        if (value := self.value) is None:
            return 0.0
        squares = sum(oo - 2 * value * oe + value**2 * ee for *_, oo, oe, ee in self.pools)
        return math.sqrt(max(squares, 0) + 1) / self.totals[2]

    def bounds(self, largest: float, delta: float, unknown: int = 0) -> tuple[float, float]:
        """Return both bounds, if no unit weighs more than `largest`. `unknown` more could be anything."""
        lowest, highest = self.at_least or self.pools, self.at_most or self.pools
        if unknown and not self.at_most:
            lowest += ((unknown, 0, unknown * largest, 0, 0, unknown * largest**2),)
            highest += ((unknown, unknown * largest, 0, unknown * largest**2, 0, 0),)
        return _bound(lowest, largest, delta, -1), _bound(highest, largest, delta, 1)


def expected_of(cases: Cases, table: CountTable, left_out: LeftOut | None, grid: float = 0) -> Expected:
    """Pool the cases, whose `table` this is. Their probabilities were rounded down to any `grid`."""
    gaps = left_out.due if left_out and len(left_out.due.labelled) else None
    is_plain = cases.clusters is None and cases.weights is None

    def pools(end: int) -> Pools:
        """Take whatever is unknown so as to lower the ratio (-1) or raise it (1), or leave it out (0)."""
        rise = grid if end < 0 else 0
        more = [_filled_in(gaps, end, rise)] if gaps and end else []
        if cases.clusters is not None:
            clusters: list[Any] = [cases.clusters, *([gaps.cases.clusters] if gaps and end else [])]
            return _pooled(_by_cluster([_rows(cases, slice(None), rise), *more], np.concatenate(clusters)))
        rows = (
            _ties(table, rise) if is_plain else (_rows(cases, at, rise) for at in blocks(len(cases.scores)))
        )
        return _pooled(rows, more)

    return Expected(pools(0), pools(-1), pools(1)) if gaps or grid else Expected(pools(0))


def pools_of_table(table: CountTable) -> Pools:
    """Pool independent rows of one weight, which their table says all about."""
    return _pooled(_ties(table, 0))


def _rows(cases: Cases, block: slice, rise: float) -> _Some:
    chances = np.clip(cases.scores[block] + rise, 0, 1)
    weights: Any = 1.0 if cases.weights is None else cases.weights[block].astype(np.float64)
    alike = np.ones(len(chances)) if cases.counts is None else cases.counts[block].astype(np.float64)
    return cases.positive[block] * weights, chances * weights, alike


def _ties(table: CountTable, rise: float) -> Iterator[_Some]:
    for block in blocks(len(table)):
        for observed, running in ((1.0, table.tp), (0.0, table.fp)):
            alike = np.diff(running[block.start : block.stop + 1])
            held = np.flatnonzero(alike > 0)
            chances = np.clip(table.scores[block][held] + rise, 0, 1)
            yield np.full(len(held), observed), chances, alike[held].astype(np.float64)


def _filled_in(gaps: LeftOut, end: int, rise: float) -> _Some:
    """Return the rows that lack a value, each at the end of what it could be."""
    rows, scale = gaps.cases, gaps.cases.scale
    is_placed = gaps.placed
    is_placed &= True if gaps.may_be_elsewhere is None else ~gaps.may_be_elsewhere
    weights: Floats | float = 1.0
    if scale and scale.weight_unit and gaps.weights is not None:
        heaviest = max(map(max, scale.heaviest))
        weights = np.nan_to_num(gaps.weights / scale.weight_unit, nan=heaviest)
        is_placed &= ~np.isnan(gaps.weights)
    elif scale and gaps.weighs_by_class:
        positive, negative = scale.heaviest[0]
        weights = np.where(np.where(gaps.labelled, rows.positive, end > 0), positive, negative) * 1.0
    observed = np.where(gaps.labelled & is_placed, rows.positive, end > 0)
    chances = np.where(is_placed & ~np.isnan(rows.scores), np.clip(rows.scores + rise, 0, 1), end < 0)
    return observed * weights, chances * weights, rows.each.astype(np.float64)


def _by_cluster(parts: list[_Some], clusters: np.ndarray) -> Iterator[_Some]:
    observed, expected, alike = parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
    clusters = renumbered(clusters)
    totals = [np.asarray(np.bincount(clusters, each * alike), np.float64) for each in (observed, expected)]
    is_held = np.bincount(clusters) > 0
    for block in blocks(len(is_held)):
        yield totals[0][block], totals[1][block], is_held[block].astype(np.float64)


def _pooled(*sources: Iterable[_Some]) -> Pools:
    def size(values: Floats) -> np.ndarray:
        return np.clip(np.frexp(values / _SMALLEST)[1], 0, _SIZES - 1)

    def pool_of(observed: Any, expected: Any) -> np.ndarray:
        return np.asarray(size(observed) * _SIZES + size(expected))

    sums = np.zeros((6, _SIZES**2))
    for observed, expected, alike in (some for source in sources for some in source if len(some[0])):
        positives, chances = alike * observed, alike * expected
        first, last = (pool_of(end(observed), end(expected)) for end in (np.min, np.max))
        if first == last:  # as in nearly every block of a table, whose scores are in order
            products = positives @ observed, positives @ expected, chances @ expected
            sums[:, first] += alike.sum(), positives.sum(), chances.sum(), *products
            continue
        pools = pool_of(observed, expected)
        terms = alike, positives, chances, positives * observed, positives * expected, chances * expected
        for total, term in zip(sums, terms, strict=True):
            found = np.bincount(pools, term)
            total[: len(found)] += found
    return tuple(
        (int(units), _rounded(o), _rounded(e), _rounded(oo), _rounded(oe), _rounded(ee))
        for units, o, e, oo, oe, ee in sums[:, sums[0] > 0].T.tolist()
    )


def _rounded(total: float) -> float:
    """Drop the last digits of a sum, which depend on the order of the rows."""
    return float(f"{total:.10g}")


@lru_cache(maxsize=4096)
def _bound(pools: Pools, largest: float, delta: float, sign: int) -> float:
    """Return the upper bound (1) or the lower (-1).

    The phantom is a positive that was given no chance, or else a negative that was called certain.
    """
    alike, *sums = np.array(pools, np.float64).T
    observed, expected, squared, product, expected_squared = (total / alike for total in sums)
    spread = squared - observed**2, product - observed * expected, expected_squared - expected**2
    units = Units(observed, expected, alike, spread)
    positives, chances = float(sums[0].sum()), float(sums[1].sum())
    if sign < 0 and not positives:
        return 0.0
    units = units if sign > 0 else units.mirrored()

    def with_phantom(rate: float) -> tuple[Floats, Floats]:
        gaps, counts = units.gaps(rate)
        return np.append(gaps, largest if sign > 0 else -rate * largest), np.append(counts, 1)

    # Even if one unit held all of the probability, the bound would be far below this.
    beyond = 100 / delta * (positives + largest) / chances
    if sign > 0:
        return root_of_test(with_phantom, (0, beyond), (positives + largest) / chances, chances, delta)
    return 0.0 - root_of_test(
        with_phantom, (-beyond, 0), -positives / (chances + largest), chances + largest, delta
    )
