"""How the rows were drawn. A design tallies cases into a sample, and bounds any measure of it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from signoff.metrics.core.cases import Cases
from signoff.metrics.core.cells import UNLABELLED, Action, Cell
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.estimate import Estimate, Standing
from signoff.metrics.core.exact import Exact, rounded, rounds_early
from signoff.metrics.core.measures import Measure
from signoff.metrics.core.policy import Policy
from signoff.metrics.designs import bounds, strata
from signoff.metrics.designs.bounds import Bounds
from signoff.metrics.designs.sample import NOTHING, Sample, Sizes, tally_clusters

DesignName: TypeAlias = Literal["independent", "clustered", "weighted", "by-class", "stratified"]


class Design(ABC):
    """Nothing here has a default, so a new design cannot inherit a claim."""

    name: ClassVar[DesignName]
    # Certificates, McNemar's test and the intervals for AP and AUC hold for nothing else.
    plain_rows: ClassVar[bool]

    @abstractmethod
    def bounds(self, sample: Sample, measure: Measure, delta: float) -> Bounds:
        """Of a measure whose mean is defined."""

    def tally(self, cases: Cases, cells: NDArray[np.int8], policy: Policy, parts: int = 1) -> Sample:
        """`cells` gives each case's cell, where each of the policy's six is divided into so many parts."""
        sample = _counted(cases, cells, len(Cell) * parts)
        if cases.scale is None:
            return sample
        heaviest = np.repeat(cases.scale.heaviest_by_cell(*policy.reach(), policy.direction), parts)
        return replace(sample, sizes=Sizes.of(cases, cells, tuple(heaviest.tolist())))

    def sample(self, cases: Cases, table: CountTable | None, policy: Policy) -> Sample:
        if table is not None and cases.clusters is None and cases.scale is None:
            return Sample(policy.counts(table))  # with no pass over the rows
        return self.tally(cases, policy.cells(cases.scores, cases.positive), policy)

    def with_unlabelled(self, cases: Cases, unlabelled: Cases, policy: Policy) -> Sample:
        assert cases.scale is None
        cells = (
            policy.cells(cases.scores, cases.positive),
            policy.actions(unlabelled.scores) + np.int8(len(Cell)),
        )
        return _counted(cases.joined(unlabelled), np.concatenate(cells), len(Cell) + len(UNLABELLED))

    def mean(self, sample: Sample, measure: Measure) -> Exact | None:
        return sample.mean(measure) if rounds_early() else sample.exact_mean(measure)

    def estimate(self, sample: Sample, measure: Measure, delta: float, *, supported: bool) -> Estimate:
        """`supported` says that no assumption of the bounds is known to be false."""
        measure, value = measure.within(range(len(sample.cells))), rounded(self.mean(sample, measure))
        events = [cell for cell, worth in measure.worth.items() if worth == 1]
        found = Bounds(None, None, "clopper-pearson" if self.plain_rows else "gaffke", self.plain_rows)
        if value is not None:
            found = self.bounds(sample, measure, delta)
            assert found.lower is not None and found.upper is not None
            found = found._replace(lower=min(found.lower, value), upper=max(found.upper, value))
        standing = Standing.GUARANTEED if found.guaranteed else Standing.APPROXIMATE
        return Estimate(
            k=sample.count(events) if measure.is_rate else None,
            n=sample.count(measure.worth),
            value=value,
            delta=delta,
            standing=standing if supported else Standing.NOMINAL,
            **{name: field for name, field in found._asdict().items() if name != "guaranteed"},
        )


def _counted(cases: Cases, cells: NDArray[np.int8], width: int) -> Sample:
    clusters = None if cases.clusters is None else tally_clusters(cases.clusters, cells, cases.counts, width)
    return Sample(tuple(cases.count_by(cells, width).tolist()), clusters)


@dataclass(frozen=True)
class IndependentRows(Design):
    name, plain_rows = "independent", True

    def bounds(self, sample: Sample, measure: Measure, delta: float) -> Bounds:
        return bounds.of_units(sample, measure, delta)


@dataclass(frozen=True)
class Clusters(Design):
    name, plain_rows = "clustered", False
    max_cluster: int | None = None

    def bounds(self, sample: Sample, measure: Measure, delta: float) -> Bounds:
        return bounds.of_units(sample, measure, delta, self.max_cluster)


@dataclass(frozen=True)
class Weighted(Design):
    """Each row, or each cluster, was drawn on its own with a known chance."""

    name, plain_rows = "weighted", False
    max_cluster: int | None = None

    def bounds(self, sample: Sample, measure: Measure, delta: float) -> Bounds:
        return bounds.of_units(sample, measure, delta, self.max_cluster)


@dataclass(frozen=True)
class ByClass(Design):
    """So many of each class were drawn, and the prevalence in service is known."""

    name, plain_rows = "by-class", False
    max_cluster: int | None = None

    def bounds(self, sample: Sample, measure: Measure, delta: float) -> Bounds:
        assert sample.sizes
        classes = bounds.cells_by_class(sample)
        if any(measure.worth.keys() <= set(cells) for cells in classes):
            return bounds.of_units(sample, measure, delta, self.max_cluster)
        if sample.clusters or sum(sample.sizes.weights) < sample.sizes.scale.total:
            # Clusters and groups have no class sizes of their own, so the weights stand in for those.
            return bounds.of_units(sample, measure, delta, self.max_cluster)._replace(guaranteed=False)
        return bounds.by_class(sample, measure, delta)


@dataclass(frozen=True)
class Stratified(Design):
    """Rows were drawn from a pool for labelling. `others` is how the validation rows were drawn."""

    name, plain_rows = "stratified", False
    others: Design

    def mean(self, sample: Sample, measure: Measure) -> Exact | None:
        sample = _whole_pool(sample, measure) or sample
        return strata.mean(sample.strata, measure) if sample.strata else super().mean(sample, measure)

    def bounds(self, sample: Sample, measure: Measure, delta: float) -> Bounds:
        if not sample.strata:  # such as a true class, of which the pool's rows cannot be counted
            return self.others.bounds(sample, measure, delta)._replace(guaranteed=False)
        return Bounds(*strata.bounds(sample.strata, measure, delta), "gaffke", guaranteed=True)

    def estimate(self, sample: Sample, measure: Measure, delta: float, *, supported: bool) -> Estimate:
        if pool := _whole_pool(sample, measure):
            return IndependentRows().estimate(pool, measure, delta, supported=supported)
        return super().estimate(sample, measure, delta, supported=supported)


def _whole_pool(sample: Sample, measure: Measure) -> Sample | None:
    """Return every row of the pool by its action, if the measure needs no label."""
    needs_no_label = len(sample.cells) == len(Cell) and UNLABELLED[Action.FLAG] in measure.worth
    if not (sample.strata and needs_no_label):
        return None
    by_action = (sum(s.rows for s in sample.strata if s.cells[0] in action.cells) for action in Action)
    return Sample((*NOTHING.cells, *by_action))


def design_of(sample: Sample) -> Design:
    """For a sample from another report, whose settings are not at hand."""
    scale = sample.sizes.scale if sample.sizes else None
    if sample.strata:
        return Stratified(Weighted())
    if scale and scale.weight_unit:
        return Weighted()
    if scale and scale.heaviest != ((1, 1),):
        return ByClass()
    return Clusters() if sample.clusters else IndependentRows()
