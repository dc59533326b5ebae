"""Units with weights or amounts, summed up in a size that a record can hold.

A unit is a row or a cluster. Its columns are its weight in each cell, and then its amount in each. Units
that are alike in every column form a pool, which keeps their exact means and covariances.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from numpy.typing import NDArray

from signoff.metrics.bounds.gaffke import Units
from signoff.metrics.core.cases import Cases, Floats, Ints, Mask, blocks

MOST_POOLS = 400
_CODE_BITS = 9  # eight codes an octave, for 64 octaves


@dataclass(frozen=True)
class Pool:
    units: int
    columns: tuple[int, ...]  # those that are not 0
    sums: tuple[int | float, ...]  # whole, unless amounts were scaled down to a cap
    products: tuple[float, ...]  # summed, for each pair of those columns

    def times(self, factors: Sequence[int]) -> "Pool":
        """Return the pool with each column multiplied by its factor."""
        own = [factors[column] for column in self.columns]
        pairs = combinations_with_replacement(own, 2)
        return replace(
            self,
            sums=tuple(each * factor for each, factor in zip(self.sums, own, strict=True)),
            products=tuple(each * a * b for each, (a, b) in zip(self.products, pairs, strict=True)),
        )


class Moments:
    """Pools as arrays."""

    def __init__(self, pools: Sequence[Pool], width: int) -> None:
        self.units = np.array([pool.units for pool in pools], np.float64)
        self.sums, self._products = (
            np.zeros((len(pools), 2 * width)),
            np.zeros((len(pools), *[2 * width] * 2)),
        )
        for at, pool in enumerate(pools):
            self.sums[at, list(pool.columns)] = pool.sums
            first, second = zip(*combinations_with_replacement(pool.columns, 2), strict=True)
            self._products[at, first, second] = self._products[at, second, first] = pool.products

    def as_units(self, total: Floats, size: Floats) -> Units:
        """Return the pools as units, whose totals and sizes are these multiples of their columns."""
        totals, sizes = self.sums @ total / self.units, self.sums @ size / self.units
        spread = (
            self._products @ total @ total / self.units - totals**2,
            self._products @ total @ size / self.units - totals * sizes,
            self._products @ size @ size / self.units - sizes**2,
        )
        counted = (totals != 0) | (sizes != 0)
        of_total, together, of_size = (part[counted] for part in spread)
        return Units(totals[counted], sizes[counted], self.units[counted], (of_total, together, of_size))


@dataclass(frozen=True)
class UnitTable:
    """Every unit's columns. Its value in `columns[j]` belongs in its column `names[j]` plus its offset."""

    columns: list[Any]
    names: list[int]
    offsets: NDArray[np.integer]
    width: int  # the number of cells
    counts: Ints | None = None  # of the rows that each entry stands for
    clusters: NDArray[np.integer] | None = None  # the unit of each entry, unless the entries are the units

    @classmethod
    def of(cls, cases: Cases, cells: NDArray[np.integer], width: int) -> "UnitTable":
        weights = np.broadcast_to(1, len(cells)) if cases.weights is None else cases.weights
        measured = [weights] if cases.amounts is None else [weights, cases.amounts]
        if cases.clusters is None or not len(cells):
            return cls(measured, [0, width][: len(measured)], cells, width, counts=cases.counts)
        clusters, size = _numbered([cases.clusters])
        used = np.flatnonzero(cells_in_use(cells, width))
        starts, columns = np.searchsorted(used, np.arange(width)) * size, []
        for values in measured:
            sums = np.zeros(len(used) * size)
            for block in blocks(len(cells)):
                each = values[block] if cases.counts is None else values[block] * cases.counts[block]
                np.add.at(sums, starts.take(cells[block]) + clusters[block], each.astype(np.float64))
            columns += list(sums.reshape(len(used), size))
        names = [first + cell for first in (0, width)[: len(measured)] for cell in used.tolist()]
        return cls(columns, names, np.zeros(size, np.int8), width, clusters=clusters)

    def with_amounts_times(self, factors: Floats, cells: Sequence[int]) -> "UnitTable":
        """Return the units with their amounts in these cells multiplied, and with no other amount."""
        offsets, kept = np.flatnonzero(np.bincount(self.offsets)), {}
        for name, column in zip(self.names, self.columns, strict=True):
            if name < self.width:
                kept[name] = column
            elif (is_in := np.isin(np.arange(offsets[-1] + 1) + name - self.width, cells))[offsets].any():
                kept[name] = column * factors * is_in[self.offsets]
        return replace(self, columns=list(kept.values()), names=list(kept))

    def largest_amounts(self) -> tuple[int, ...]:
        """Return the most that one unit has in each cell."""
        largest = np.zeros(self.width)
        for name, column in zip(self.names, self.columns, strict=True):
            if name >= self.width:
                np.maximum.at(
                    largest, self.offsets.astype(np.intp) + name - self.width, column.astype(np.float64)
                )
        return tuple(map(int, largest))

    def pools(self, without: Mask | None = None) -> tuple[Pool, ...]:
        if not len(self.offsets):
            return ()
        return _pooled(self.columns, self.names, offsets=self.offsets, counts=self.counts, without=without)


def cells_in_use(cells: NDArray[np.integer], width: int) -> Mask:
    """Mark the cells that some entry is in."""
    used = np.zeros(width, np.bool_)
    for block in blocks(len(cells)):
        used[cells[block]] = True
    return used


def _pooled(
    columns: list[Any],
    names: list[int],
    *,
    offsets: NDArray[np.integer],
    counts: Ints | None,
    without: Mask | None,
) -> tuple[Pool, ...]:
    place, size = _places(columns, offsets)
    if without is not None:  # they go to one more pool, which is not kept
        place[without] = size
    size += 1
    pairs = list(combinations_with_replacement(range(len(columns)), 2))
    units, sums, products = np.zeros(size), np.zeros((len(columns), size)), np.zeros((len(pairs), size))
    offset = np.zeros(size, np.int64)
    for block in blocks(len(place)):
        at, each = place[block].astype(np.intp), None if counts is None else counts[block]
        values = [column[block].astype(np.float64) for column in columns]
        counted = values if each is None else [value * each for value in values]
        offset[at] = offsets[block]
        units += np.bincount(at, each, size)
        sums += [np.bincount(at, value, size) for value in counted]
        filled = [np.flatnonzero(value != 0) for value in values]  # most clusters have nothing in most cells
        for pair, (first, second) in enumerate(pairs):
            some = min(filled[first], filled[second], key=len)
            both = some if 2 * len(some) < len(at) else slice(None)
            products[pair] += np.bincount(at[both], counted[first][both] * values[second][both], size)
    pools, row_of = [], {pair: at for at, pair in enumerate(pairs)}
    for pool in np.flatnonzero(units[:-1]).tolist():
        used = np.flatnonzero(sums[:, pool]).tolist()
        pools.append(
            Pool(
                int(units[pool]),
                tuple(names[column] + int(offset[pool]) for column in used),
                tuple(int(each) if each.is_integer() else each for each in sums[used, pool].tolist()),
                tuple(
                    products[[row_of[pair] for pair in combinations_with_replacement(used, 2)], pool].tolist()
                ),
            )
        )
    return tuple(pools)


def _places(columns: list[Any], offsets: NDArray[np.integer]) -> tuple[NDArray[np.integer], int]:
    """Return each unit's pool and the number of pools, at the finest division that gives few enough.

    A value of 0 is never pooled with a larger one.
    """
    codes = [_codes(column) for column in columns]

    def divided(coarser: int, units: slice) -> tuple[NDArray[np.integer], int]:
        return _numbered([offsets[units], *(code[units] + (1 << coarser) - 1 >> coarser for code in codes)])

    for coarser in range(_CODE_BITS):
        # If the first few units already need too many pools, so do all.
        if any(
            len(offsets) > 2 * few and divided(coarser, slice(few))[1] > MOST_POOLS for few in (2**12, 2**16)
        ):
            continue
        if (found := divided(coarser, slice(None)))[1] <= MOST_POOLS:
            return found
    return divided(_CODE_BITS, slice(None))


def _codes(column: Any) -> NDArray[np.int16]:
    codes = np.empty(len(column), np.int16)
    for block in blocks(len(column)):
        codes[block] = np.maximum((column[block].astype(np.float32).view(np.int32) >> 20) - 126 * 8, 0)
    return codes


def _numbered(columns: Sequence[NDArray[np.integer]]) -> tuple[NDArray[np.integer], int]:
    """Number the distinct rows of these columns in their order, and count them."""
    keys: NDArray[np.integer] = np.zeros(len(columns[0]), np.int32)
    space = 1
    for column in columns:
        radix = int(column.max()) + 1
        if space * radix >= 2**62:
            keys, space = _without_gaps(keys, space)
        space *= radix
        keys = keys.astype(np.int32 if space < 2**31 else np.int64, copy=False)
        keys *= radix
        keys += column
    return _without_gaps(keys, space)


def _without_gaps(keys: NDArray[np.integer], space: int) -> tuple[NDArray[np.integer], int]:
    if space > 4 * len(keys):
        distinct, place = np.unique(keys, return_inverse=True)
        return place, len(distinct)
    used = np.zeros(space, np.bool_)
    for block in blocks(len(keys)):
        used[keys[block]] = True
    numbers = np.cumsum(used, dtype=np.int32) - 1
    for block in blocks(len(keys)):
        keys[block] = numbers.take(keys[block])
    return keys, int(numbers[-1]) + 1
