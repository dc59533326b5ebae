"""The units that are drawn, which are rows or whole clusters, and the chance of each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np

from signoff.metrics.core.cases import Floats, Mask, blocks
from signoff.metrics.core.probes import Hashes

_SPARE = 2.6  # standard deviations between the expected labels and a ceiling
_TOP = 10  # rows at the head of a ranking, whose chances of a first sheet are about alike


def usual_cluster(clusters: Any) -> int:
    """Return the size of the cluster that the middle row is in, and at least 2."""
    return max(int(np.median(np.bincount(clusters)[clusters])), 2) if len(clusters) else 2


def totals_by_cluster(clusters: Any, amounts: Floats | None = None) -> Floats:
    """Return each cluster's total amount, or else its number of rows."""
    totals = np.zeros(int(clusters.max(initial=-1)) + 1)
    for block in blocks(len(clusters)):
        np.add.at(totals, clusters[block], 1.0 if amounts is None else amounts[block])
    return totals


class DrawUnits:
    """Some rows, with their strata for each target, and any clusters."""

    def __init__(self, strata: Sequence[Any], clusters: Any = None, usual_cluster: int = 1) -> None:
        self.strata, self.clusters = strata, clusters
        self.sizes = None if clusters is None else totals_by_cluster(clusters)
        self._usual_cluster = usual_cluster

    def chances(self, by_stratum: Sequence[Floats]) -> Callable[[Any], Floats]:
        """Return what gives the chance of any of the rows, from those that each target asks for.

        A unit gets the highest that any target asks for any of its rows. A cluster that is larger than usual
        gets more in proportion, so that it cannot stand for more cases than a usual one.
        """

        def asked(rows: Any) -> Floats:
            each = (chances[strata[rows]] for chances, strata in zip(by_stratum, self.strata, strict=True))
            return np.asarray(reduce(np.maximum, each))

        if self.sizes is None:
            return asked
        highest = np.zeros(len(self.sizes))
        for block in blocks(len(self.clusters)):
            np.maximum.at(highest, self.clusters[block], asked(block))
        highest *= np.maximum((self.sizes - 1) / (self._usual_cluster - 1), 1)
        np.minimum(highest, 1, out=highest)
        return lambda rows: highest[self.clusters[rows]]


def within_ceiling(units: Hashes, ranks: Any, ceiling: int) -> Mask:
    """Say which rows fit under a ceiling, if whole units are taken by rank, and otherwise at random."""
    distinct, first, places, sizes = np.unique(
        units, return_index=True, return_inverse=True, return_counts=True
    )
    order, fits = np.lexsort((distinct.astype(np.uint32), ranks[first])), np.zeros(len(distinct), np.bool_)
    order = order[sizes[order] <= ceiling]
    fits[order] = np.cumsum(sizes[order]) <= ceiling
    return fits[places]


def first_rows(units: Hashes, scores: Sequence[Floats], labels: int) -> Floats:
    """Draw whole units up to so many labels. Return each drawn row's chance, and 0 for the others.

    A row is drawn more often the nearer it is to the start of any of the orders that the scores give.
    """
    distinct, places = np.unique(units, return_inverse=True)
    favour = np.zeros(len(distinct)) if scores else np.ones(len(distinct))
    for each in scores:
        ordered = np.sort(each)
        ranks = (np.searchsorted(ordered, each, "left") + np.searchsorted(ordered, each, "right")) / 2
        np.maximum.at(favour, places, (ranks + _TOP) ** -0.75)
    priority = (distinct / 2.0**64 / favour)[places]
    drawn = within_ceiling(units, priority, labels)
    limit = priority[priority > priority.max(where=drawn, initial=0)].min(initial=np.inf)
    return np.asarray(np.round(np.clip(limit * favour[places], 1e-6, 1), 6) * drawn)


@dataclass(frozen=True, kw_only=True)
class PoolPreview:
    """Rows like those that can be drawn, from which to tell what a design will ask for."""

    units: DrawUnits
    alike: Floats  # the rows of the pool that each stands for
    scaled_by: float  # rows of the pool for each that was counted

    @cached_property
    def _together(self) -> Any:
        """Return the number of rows that are drawn with each."""
        return 1 if self.units.sizes is None else self.units.sizes[self.units.clusters]

    def chances(self, by_stratum: Sequence[Floats]) -> Floats:
        return self.units.chances(by_stratum)(slice(None))

    def labels(self, by_stratum: Sequence[Floats]) -> float:
        return float(self.alike @ self.chances(by_stratum))

    def most_labels(self, by_stratum: Sequence[Floats]) -> float:
        """Return a number of labels that about one draw in two hundred exceeds."""
        chances, weights = self.chances(by_stratum), self.alike * self._together
        expected = float(self.alike @ chances)
        # The pool holds other shares of the strata than these rows do, and may have some that they lack.
        departures = chances - expected / self.alike.sum()
        of_the_pool = weights @ departures**2 + self.scaled_by * np.abs(departures).max() ** 2
        variance = weights @ (chances * (1 - chances)) + (1 + self.scaled_by) * of_the_pool
        return float(expected + _SPARE * np.sqrt(variance))

    def usual_chances(self, by_stratum: Sequence[Floats]) -> list[Floats]:
        """Return, for each target's strata, the chance that goes with their rows' mean weight."""
        weights, found = 1 / self.chances(by_stratum), []
        for least, strata in zip(by_stratum, self.units.strata, strict=True):
            rows, total = (np.bincount(strata, each, len(least)) for each in (None, weights))
            found.append(np.where(rows > 0, rows / np.maximum(total, 1), least))
        return found
