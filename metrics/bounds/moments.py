"""Units with weights or amounts, summed up in a size that a record can hold.

A unit is a row or a cluster. Its columns are its weight in each cell, and then its amount in each. Units
that are alike in every column form a pool, which keeps their exact means and covariances.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from numpy.typing import NDArray

from signoff.metrics.bounds.gaffke import Units
from signoff.metrics.core.cases import Cases, Floats, Ints, blocks

MOST_POOLS = 400
_CODE_BITS = 9  # eight codes an octave, for 64 octaves


@dataclass(frozen=True)
class Pool:
    units: int
    columns: tuple[int, ...]  # those that are not 0
    sums: tuple[int, ...]
    products: tuple[float, ...]  # summed, for each pair of those columns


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
        """Each unit's total and size are these multiples of its columns."""
        totals, sizes = self.sums @ total / self.units, self.sums @ size / self.units
        spread = (
            self._products @ total @ total / self.units - totals**2,
            self._products @ total @ size / self.units - totals * sizes,
            self._products @ size @ size / self.units - sizes**2,
        )
        counted = (totals != 0) | (sizes != 0)
        of_total, together, of_size = (part[counted] for part in spread)
        return Units(totals[counted], sizes[counted], self.units[counted], (of_total, together, of_size))


def pools_of(cases: Cases, cells: NDArray[np.integer], width: int) -> tuple[Pool, ...]:
    if not len(cells):
        return ()
    weights = np.broadcast_to(1, len(cells)) if cases.weights is None else cases.weights
    measured = [weights] if cases.amounts is None else [weights, cases.amounts]
    if cases.clusters is None:
        return _pooled(measured, [0, width][: len(measured)], offsets=cells, counts=cases.counts)
    clusters = _numbered([cases.clusters])[0]
    size, columns = int(clusters.max()) + 1, {}
    for cell in np.flatnonzero(np.bincount(cells)).tolist():
        members = np.flatnonzero(cells == cell)
        for first, values in zip((0, width), measured, strict=False):
            each = values[members] if cases.counts is None else values[members] * cases.counts[members]
            columns[first + cell] = np.bincount(clusters[members], each, size)
    names = sorted(columns)
    return _pooled([columns[name] for name in names], names, offsets=np.zeros(size, np.int8), counts=None)


def _pooled(
    columns: list[Any], names: list[int], *, offsets: NDArray[np.integer], counts: Ints | None
) -> tuple[Pool, ...]:
    """A unit's value in `columns[j]` belongs in its column `names[j]` plus its offset."""
    place, size = _places(columns, offsets)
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
        products += [np.bincount(at, counted[first] * values[second], size) for first, second in pairs]
    pools = []
    for pool in range(size):
        used = np.flatnonzero(sums[:, pool]).tolist()
        pools.append(
            Pool(
                int(units[pool]),
                tuple(names[column] + int(offset[pool]) for column in used),
                tuple(int(sums[column, pool]) for column in used),
                tuple(float(products[at, pool]) for at, pair in enumerate(pairs) if set(pair) <= set(used)),
            )
        )
    return tuple(pools)


def _places(columns: list[Any], offsets: NDArray[np.integer]) -> tuple[NDArray[np.integer], int]:
    """Each unit's pool, at the finest division that gives few enough. 0 is never pooled with more."""
    codes = [_codes(column) for column in columns]

    def divided(coarser: int, units: slice) -> tuple[NDArray[np.integer], int]:
        return _numbered([offsets[units], *(code[units] + (1 << coarser) - 1 >> coarser for code in codes)])

    for coarser in range(_CODE_BITS):
        if len(offsets) > 2**17 and divided(coarser, slice(2**16))[1] > MOST_POOLS:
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
    """Numbers the distinct rows of these columns in their order, and counts them."""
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
        keys[block] = numbers[keys[block]]
    return keys, int(numbers[-1]) + 1
