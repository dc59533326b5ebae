"""Shares and means over a sample of cells, each with its bounds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import pairwise
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from signoff.metrics.core.cases import Ints
from signoff.metrics.designs import binomial
from signoff.metrics.designs import gaffke as clustered

Method: TypeAlias = Literal["clopper-pearson", "gaffke"]
# Each distinct kind of cluster: its cases in each cell, then how many clusters are like that.
ClusterTally: TypeAlias = tuple[tuple[int, ...], ...]


@dataclass(frozen=True)
class Estimate:
    """A value that keeps its denominator, and bounds that keep their error level and method."""

    k: int | None
    n: int
    value: float | None
    lower: float | None
    upper: float | None
    delta: float  # the chance that one of the bounds, taken alone, is wrong
    method: Method

    def bound(self, side: Literal["min", "max"]) -> float | None:
        """The bound that has to clear a floor, or a ceiling."""
        return self.lower if side == "min" else self.upper

    def at_best(self, side: Literal["min", "max"]) -> float | None:
        """The other bound: if even this misses a limit, chance is no excuse."""
        return self.upper if side == "min" else self.lower


def tally_clusters(
    clusters: NDArray[np.integer], cells: NDArray[np.integer], counts: Ints | None, width: int
) -> ClusterTally:
    if int(clusters.max()) >= len(clusters):  # a group holds only some of the clusters
        clusters = np.unique(clusters, return_inverse=True)[1]
    size = (int(clusters.max()) + 1) * width
    matrix = np.bincount(clusters.astype(np.int64) * width + cells, counts, size).reshape(-1, width)
    kinds, alike = clustered.distinct_rows(matrix.astype(np.int64, copy=False))
    return tuple(map(tuple, np.column_stack([kinds, alike])[kinds.any(axis=1)].tolist()))


@dataclass(frozen=True)
class Sample:
    """How many cases fell in each cell: in all and, if rows are not independent, by cluster."""

    cells: Sequence[int]
    clusters: ClusterTally | None = None
    _known: dict[tuple[frozenset[int], frozenset[int], float], float] = field(default_factory=dict)

    @property
    def method(self) -> Method:
        return "gaffke" if self.clusters else "clopper-pearson"

    def count(self, cells: Sequence[int]) -> int:
        return sum(self.cells[cell] for cell in cells)

    def share(self, events: Sequence[int], among: Sequence[int], delta: float) -> Estimate:
        k, n = self.count(events), self.count(among)
        if not n:
            return Estimate(k, n, None, None, None, delta, self.method)
        if self.clusters:
            others = frozenset(among) - frozenset(events)
            lower = 1 - self._clustered_upper(others, frozenset(among), delta)
            upper = self._clustered_upper(frozenset(events), frozenset(among), delta)
        else:
            lower, upper = binomial.lower_bound(k, n, delta), binomial.upper_bound(k, n, delta)
        return Estimate(k, n, k / n, lower, upper, delta, self.method)

    def mean(self, values: Mapping[int, Fraction], delta: float) -> Estimate:
        """The mean of a value that each of these cells has, whether or not a case fell there.

        It is the least value plus each rise times the share of cases at or above it. The shares
        are bounded together, by dividing delta among them.
        """
        among = list(values)
        n = self.count(among)
        if not n:
            return Estimate(None, n, None, None, None, delta, self.method)
        levels = sorted(set(values.values()))
        lower = upper = float(levels[0])
        for below, level in pairwise(levels):
            share = self.share([c for c in among if values[c] >= level], among, delta / (len(levels) - 1))
            assert share.lower is not None and share.upper is not None
            lower += float(level - below) * share.lower
            upper += float(level - below) * share.upper
        value = float(sum(values[cell] * self.cells[cell] for cell in among) / n)
        return Estimate(None, n, value, min(lower, value), max(upper, value), delta, self.method)

    def _clustered_upper(self, events: frozenset[int], among: frozenset[int], delta: float) -> float:
        key = (events, among, delta)
        if key not in self._known:
            kinds = np.array(self.clusters)
            hits, sizes = (kinds[:, sorted(cells)].sum(axis=1) for cells in (events, among))
            self._known[key] = clustered.upper_bound(hits, sizes, kinds[:, -1], delta)
        return self._known[key]
