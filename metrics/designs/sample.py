"""A sample as the bounds need it: how many cases fell in each cell, and in which units."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from signoff.metrics.core.cases import Ints
from signoff.metrics.core.measures import Measure

# Each distinct kind of cluster: its cases in each cell, then how many clusters are like that.
ClusterTally: TypeAlias = tuple[tuple[int, ...], ...]


@dataclass(frozen=True)
class Sample:
    cells: tuple[int, ...]
    clusters: ClusterTally | None = None

    def count(self, cells: Iterable[int]) -> int:
        return sum(self.cells[cell] for cell in cells if cell < len(self.cells))

    def total(self, measure: Measure) -> Fraction:
        return sum((worth * self.count([cell]) for cell, worth in measure.worth.items()), Fraction())

    def mean(self, measure: Measure) -> float | None:
        """None if no case is in the measure's cells."""
        cases = self.count(measure.worth)
        return float(self.total(measure) / cases) if cases else None

    @property
    def cluster_count(self) -> int | None:
        return sum(kind[-1] for kind in self.clusters) if self.clusters else None

    @property
    def largest_unit(self) -> int:
        return max(sum(kind[:-1]) for kind in self.clusters) if self.clusters else 1

    @property
    def adds_up(self) -> bool:
        if self.clusters is None:
            return True
        kinds = as_array(self.clusters)
        return tuple((kinds[:, -1] @ kinds[:, :-1]).tolist()) == self.cells

    def merged(self, targets: list[int], width: int) -> "Sample":
        """The same cases, with those of cell i counted in cell `targets[i]`."""
        moves = np.eye(width, dtype=np.int64)[targets]
        cells = tuple((np.array(self.cells) @ moves).tolist())
        if self.clusters is None:
            return Sample(cells)
        kinds = as_array(self.clusters)
        return Sample(cells, _as_tally(kinds[:, :-1] @ moves, kinds[:, -1]))


@lru_cache(maxsize=4)
def as_array(clusters: ClusterTally) -> Ints:
    return np.array(clusters, np.int64)


def tally_clusters(
    clusters: NDArray[np.integer], cells: NDArray[np.integer], counts: Ints | None, width: int
) -> ClusterTally:
    if int(clusters.max()) >= len(clusters):  # a group holds only some of the clusters
        clusters = np.unique(clusters, return_inverse=True)[1]
    size = (int(clusters.max()) + 1) * width
    matrix = np.bincount(clusters.astype(np.int64) * width + cells, counts, size).reshape(-1, width)
    return _as_tally(matrix.astype(np.int64, copy=False))


def _as_tally(matrix: Ints, weights: Ints | None = None) -> ClusterTally:
    kinds, alike = distinct_rows(matrix, weights)
    return tuple(map(tuple, np.column_stack([kinds, alike])[kinds.any(axis=1)].tolist()))


def distinct_rows(matrix: Ints, weights: Ints | None = None) -> tuple[Ints, Ints]:
    """The distinct rows of a matrix of counts, in order, and the weight of each."""
    shape = [int(top) + 1 for top in matrix.max(axis=0)]
    if math.prod(shape) < 2**62:  # one integer a row sorts far faster than whole rows
        keys, place = np.unique(np.ravel_multi_index(tuple(matrix.T), shape), return_inverse=True)
        rows = np.column_stack(np.unravel_index(keys, shape))
    else:
        rows, place = np.unique(matrix, axis=0, return_inverse=True)
    return rows, np.bincount(place, weights).astype(np.int64)
