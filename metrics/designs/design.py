"""How the rows were drawn. A design tallies cases into a sample, and bounds any measure of it."""

from abc import ABC, abstractmethod
from functools import lru_cache
from itertools import pairwise
from typing import ClassVar, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from signoff.metrics.core.cases import Cases
from signoff.metrics.core.cells import UNLABELLED, Cell
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.estimate import Estimate, Method, Standing
from signoff.metrics.core.measures import Measure
from signoff.metrics.core.policy import Policy
from signoff.metrics.designs import binomial, gaffke
from signoff.metrics.designs.sample import ClusterTally, Sample, tally_clusters

DesignName: TypeAlias = Literal["independent", "clustered"]


class Design(ABC):
    """Nothing here has a default, so a new design cannot inherit a claim."""

    name: ClassVar[DesignName]
    standing: ClassVar[Standing]
    method: ClassVar[Method]
    # Certificates, McNemar's test and the intervals for AP and AUC hold for nothing else.
    plain_rows: ClassVar[bool]

    @abstractmethod
    def tally(self, cases: Cases, cells: NDArray[np.int8], width: int) -> Sample:
        """`cells` gives each case's cell, from 0 to `width` - 1."""

    @abstractmethod
    def share_bounds(
        self, sample: Sample, events: set[int], among: set[int], delta: float
    ) -> tuple[float, float]:
        """The lower and the upper bound of a share of some cases."""

    def sample(self, cases: Cases, table: CountTable, policy: Policy) -> Sample:
        return self.tally(cases, policy.cells(cases.scores, cases.positive), len(Cell))

    def with_unlabelled(self, cases: Cases, unlabelled: Cases, policy: Policy) -> Sample:
        cells = (
            policy.cells(cases.scores, cases.positive),
            policy.actions(unlabelled.scores) + np.int8(len(Cell)),
        )
        return self.tally(cases.joined(unlabelled), np.concatenate(cells), len(Cell) + len(UNLABELLED))

    def estimate(self, sample: Sample, measure: Measure, delta: float, *, supported: bool) -> Estimate:
        """`supported` says that no assumption of the bounds is known to be false.

        A mean is the least worth plus each rise times the share of cases at or above it. The shares
        are bounded together, by dividing delta among them.
        """
        worth = {cell: each for cell, each in measure.worth.items() if cell < len(sample.cells)}
        n = sample.count(worth)
        value = lower = upper = sample.mean(measure)
        if value is not None:
            levels = sorted(set(worth.values()))
            lower = upper = float(levels[0])
            for below, level in pairwise(levels):
                events = {cell for cell in worth if worth[cell] >= level}
                least, most = self.share_bounds(sample, events, set(worth), delta / (len(levels) - 1))
                lower += float(level - below) * least
                upper += float(level - below) * most
            lower, upper = min(lower, value), max(upper, value)
        return Estimate(
            k=int(sample.total(measure)) if measure.is_rate else None,
            n=n,
            value=value,
            lower=lower,
            upper=upper,
            delta=delta,
            method=self.method,
            standing=self.standing if supported else Standing.NOMINAL,
        )


class IndependentRows(Design):
    name, standing, method, plain_rows = "independent", Standing.GUARANTEED, "clopper-pearson", True

    def tally(self, cases: Cases, cells: NDArray[np.int8], width: int) -> Sample:
        return Sample(tuple(cases.count_by(cells, width).tolist()))

    def sample(self, cases: Cases, table: CountTable, policy: Policy) -> Sample:
        return Sample(policy.counts(table))  # with no pass over the rows

    def share_bounds(
        self, sample: Sample, events: set[int], among: set[int], delta: float
    ) -> tuple[float, float]:
        k, n = sample.count(events), sample.count(among)
        return binomial.lower_bound(k, n, delta), binomial.upper_bound(k, n, delta)


class Clusters(Design):
    name, standing, method, plain_rows = "clustered", Standing.APPROXIMATE, "gaffke", False

    def tally(self, cases: Cases, cells: NDArray[np.int8], width: int) -> Sample:
        assert cases.clusters is not None
        totals = tuple(cases.count_by(cells, width).tolist())
        return Sample(totals, tally_clusters(cases.clusters, cells, cases.counts, width))

    def share_bounds(
        self, sample: Sample, events: set[int], among: set[int], delta: float
    ) -> tuple[float, float]:
        assert sample.clusters
        others, upper = (
            _clustered_upper(sample.clusters, frozenset(cells), frozenset(among), delta)
            for cells in (among - events, events)
        )
        return 1 - others, upper


@lru_cache(maxsize=64)
def _clustered_upper(
    clusters: ClusterTally, events: frozenset[int], among: frozenset[int], delta: float
) -> float:
    kinds = np.array(clusters)
    hits, sizes = (kinds[:, sorted(cells)].sum(axis=1) for cells in (events, among))
    return gaffke.upper_bound(hits, sizes, kinds[:, -1], delta)


DESIGNS: dict[DesignName, Design] = {design.name: design for design in (IndependentRows(), Clusters())}


def design_of(sample: Sample) -> Design:
    """For a sample from another report, whose settings are not at hand."""
    return DESIGNS["clustered" if sample.clusters else "independent"]
