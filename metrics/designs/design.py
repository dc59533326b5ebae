"""How the rows were drawn. A design tallies cases into a sample, and bounds any measure of it."""

from abc import ABC, abstractmethod
from collections import Counter
from dataclasses import replace
from fractions import Fraction
from functools import lru_cache
from typing import Any, ClassVar, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from signoff.metrics.core.cases import Cases
from signoff.metrics.core.cells import UNLABELLED, Cell
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.estimate import Estimate, Method, Standing
from signoff.metrics.core.measures import Measure
from signoff.metrics.core.policy import Policy
from signoff.metrics.designs import binomial, gaffke
from signoff.metrics.designs.sample import ClusterTally, Sample, as_array, tally_clusters

DesignName: TypeAlias = Literal["independent", "clustered"]
Worth: TypeAlias = tuple[tuple[int, Fraction], ...]  # each cell, and what a case in it is worth


class Bounds(NamedTuple):
    lower: float
    upper: float
    method: Method
    largest_unit: int | None = None


class Design(ABC):
    """Nothing here has a default, so a new design cannot inherit a claim."""

    name: ClassVar[DesignName]
    standing: ClassVar[Standing]
    # Certificates, McNemar's test and the intervals for AP and AUC hold for nothing else.
    plain_rows: ClassVar[bool]

    @abstractmethod
    def tally(self, cases: Cases, cells: NDArray[np.int8], width: int) -> Sample:
        """`cells` gives each case's cell, from 0 to `width` - 1."""

    @abstractmethod
    def bounds(self, sample: Sample, worth: Worth, delta: float) -> Bounds:
        """Of the mean worth of some cases, of which there is at least one."""

    def sample(self, cases: Cases, table: CountTable, policy: Policy) -> Sample:
        return self.tally(cases, policy.cells(cases.scores, cases.positive), len(Cell))

    def with_unlabelled(self, cases: Cases, unlabelled: Cases, policy: Policy) -> Sample:
        cells = (
            policy.cells(cases.scores, cases.positive),
            policy.actions(unlabelled.scores) + np.int8(len(Cell)),
        )
        return self.tally(cases.joined(unlabelled), np.concatenate(cells), len(Cell) + len(UNLABELLED))

    def estimate(self, sample: Sample, measure: Measure, delta: float, *, supported: bool) -> Estimate:
        """`supported` says that no assumption of the bounds is known to be false."""
        worth = tuple((cell, each) for cell, each in measure.worth.items() if cell < len(sample.cells))
        value = sample.mean(measure)
        found = Estimate(
            k=int(sample.total(measure)) if measure.is_rate else None,
            n=sample.count(measure.worth),
            value=value,
            delta=delta,
            method="clopper-pearson" if self.plain_rows else "gaffke",
            standing=self.standing if supported else Standing.NOMINAL,
        )
        if value is None:
            return found
        lower, upper, method, largest = self.bounds(sample, worth, delta)
        return replace(
            found, lower=min(lower, value), upper=max(upper, value), method=method, largest_unit=largest
        )


class IndependentRows(Design):
    name, standing, plain_rows = "independent", Standing.GUARANTEED, True

    def tally(self, cases: Cases, cells: NDArray[np.int8], width: int) -> Sample:
        return Sample(tuple(cases.count_by(cells, width).tolist()))

    def sample(self, cases: Cases, table: CountTable, policy: Policy) -> Sample:
        return Sample(policy.counts(table))  # with no pass over the rows

    def bounds(self, sample: Sample, worth: Worth, delta: float) -> Bounds:
        cases = Counter[Fraction]()
        for cell, each in worth:
            cases[each] += sample.cells[cell]
        return _of_rows(tuple(sorted(cases.items())), delta)


class Clusters(Design):
    name, standing, plain_rows = "clustered", Standing.APPROXIMATE, False

    def tally(self, cases: Cases, cells: NDArray[np.int8], width: int) -> Sample:
        assert cases.clusters is not None
        totals = tuple(cases.count_by(cells, width).tolist())
        return Sample(totals, tally_clusters(cases.clusters, cells, cases.counts, width))

    def bounds(self, sample: Sample, worth: Worth, delta: float) -> Bounds:
        assert sample.clusters
        return _of_clusters(sample.clusters, worth, delta)


@lru_cache(maxsize=1024)
def _of_rows(cases_by_worth: tuple[tuple[Fraction, int], ...], delta: float) -> Bounds:
    values, cases = (np.array(column, np.float64) for column in zip(*cases_by_worth, strict=True))
    least, most = float(values[0]), float(values[-1])
    if len(values) > 2:
        seen = cases > 0
        return Bounds(*_both(values[seen], np.ones(seen.sum()), cases[seen], (least, most), delta), "gaffke")
    k, n = int(cases[-1]), int(cases.sum())
    shares = binomial.lower_bound(k, n, delta), binomial.upper_bound(k, n, delta)
    lower, upper = (least + (most - least) * share for share in shares)
    return Bounds(lower, upper, "clopper-pearson")


@lru_cache(maxsize=64)
def _of_clusters(clusters: ClusterTally, worth: Worth, delta: float) -> Bounds:
    kinds, values = as_array(clusters), np.array([each for _, each in worth], np.float64)
    cases = kinds[:, [cell for cell, _ in worth]]
    totals, sizes = (cases * values).sum(axis=1), cases.sum(axis=1)
    ends = float(values.min()), float(values.max())
    return Bounds(*_both(totals, sizes, kinds[:, -1], ends, delta), "gaffke", int(sizes.max()))


def _both(
    totals: Any, sizes: Any, alike: Any, ends: tuple[float, float], delta: float
) -> tuple[float, float]:
    """`ends` are the least and the most that a case can be worth, whether or not one was seen."""
    mirrored = gaffke.upper_bound(-totals, sizes, alike, delta, worst=-ends[0])
    return 0.0 - mirrored, gaffke.upper_bound(totals, sizes, alike, delta, worst=ends[1])


DESIGNS: dict[DesignName, Design] = {design.name: design for design in (IndependentRows(), Clusters())}


def design_of(sample: Sample) -> Design:
    """For a sample from another report, whose settings are not at hand."""
    return DESIGNS["clustered" if sample.clusters else "independent"]
