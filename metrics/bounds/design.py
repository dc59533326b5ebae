"""How the rows were drawn. A design bounds any measure of a sample."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, ClassVar, Literal, TypeAlias

from signoff.metrics.bounds import means, measured, melded, strata
from signoff.metrics.bounds.gaps import with_unknown_rows
from signoff.metrics.bounds.means import MeanBounds
from signoff.metrics.bounds.sample import ELSEWHERE, NOTHING, CountedSample, Gaps
from signoff.metrics.core.cells import UNLABELLED, Action, Cell
from signoff.metrics.core.estimate import Estimate, Standing, rounded
from signoff.metrics.core.measured import MeasuredRate
from signoff.metrics.core.measures import Measure

DesignName: TypeAlias = Literal["independent", "clustered", "weighted", "by-class", "stratified"]


class Design(ABC):
    """How rows were drawn. Nothing here has a default, so a new design cannot inherit a claim."""

    name: ClassVar[DesignName]
    # Certificates, McNemar's test and the intervals for AP and AUC hold for nothing else.
    plain_rows: ClassVar[bool]

    @abstractmethod
    def bounds(self, sample: CountedSample, measure: Measure, delta: float) -> MeanBounds:
        """Bound a measure whose mean is defined."""

    def counted_on(self, sample: CountedSample, measure: Measure) -> tuple["Design", CountedSample]:
        """Return the rows on which a measure is taken, and how those were drawn."""
        return self, sample

    def mean(self, sample: CountedSample, measure: Measure) -> Fraction | None:
        sample = self.counted_on(sample, measure)[1]
        is_by_stratum = sample.strata and not sample.strata[0].reach
        return strata.mean(sample.strata, measure) if is_by_stratum else sample.exact_mean(measure)

    def estimate(self, sample: CountedSample, measure: Measure, delta: float, *, supported: bool) -> Estimate:
        """Estimate a measure, with its bounds.

        `supported` says that no assumption of the bounds is known to be false.
        """
        design, sample = self.counted_on(sample, measure)
        measure, value = measure.within(range(len(sample.cells))), rounded(self.mean(sample, measure))
        events = [cell for cell, worth in measure.worth.items() if worth == 1]
        found = MeanBounds(
            None, None, "clopper-pearson/1" if design.plain_rows else "gaffke/1", design.plain_rows
        )
        if value is not None:
            found = design.bounds(sample, measure, delta)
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


@dataclass(frozen=True)
class IndependentRows(Design):
    name, plain_rows = "independent", True

    def bounds(self, sample: CountedSample, measure: Measure, delta: float) -> MeanBounds:
        return means.of_units(sample, measure, delta)


@dataclass(frozen=True)
class Clusters(Design):
    name, plain_rows = "clustered", False
    max_cluster: int | None = None

    def bounds(self, sample: CountedSample, measure: Measure, delta: float) -> MeanBounds:
        return means.of_units(sample, measure, delta, self.max_cluster)


@dataclass(frozen=True)
class Weighted(Design):
    """Each row, or each cluster, was drawn on its own with a known chance."""

    name, plain_rows = "weighted", False
    max_cluster: int | None = None

    def bounds(self, sample: CountedSample, measure: Measure, delta: float) -> MeanBounds:
        return means.of_units(sample, measure, delta, self.max_cluster)


@dataclass(frozen=True)
class ByClass(Design):
    """So many of each class were drawn, and the prevalence in service is known."""

    name, plain_rows = "by-class", False
    max_cluster: int | None = None
    prevalence: MeasuredRate | None = None  # if it is known only from these counts
    melds: bool = True  # 0.2.0 bounded each class apart for every measure

    def counted_on(self, sample: CountedSample, measure: Measure) -> tuple[Design, CountedSample]:
        """Return the design and the sample on which a measure is counted.

        A row with no label has no class, and so no weight. A measure that takes such rows in weighs no row.
        """
        weighed = len(sample.sizes.weights if sample.sizes else sample.cells)
        if weighed == len(sample.cells):
            return self, sample
        if max(measure.worth) < weighed:
            return self, sample.first_cells(weighed)
        design = Clusters(self.max_cluster) if sample.clusters else IndependentRows()
        return design, replace(sample, sizes=None, gaps=None)

    def bounds(self, sample: CountedSample, measure: Measure, delta: float) -> MeanBounds:
        assert sample.sizes
        classes = means.cells_by_class(sample)
        if any(measure.worth.keys() <= set(cells) for cells in classes):
            return means.of_units(sample, measure, delta, self.max_cluster)
        if self.prevalence:
            known, found = replace(self, prevalence=None), []
            for odds in measured.odds_at_limits(self.prevalence, delta / 2):
                cells = range(len(sample.cells))
                factors = [odds.numerator if cell in classes[0] else odds.denominator for cell in cells]
                found.append(
                    known.bounds(replace(sample, sizes=sample.sizes.reweighed(factors)), measure, delta / 2)
                )
            return means.widest(found)._replace(formula=measured.FORMULA)
        if sample.clusters or sum(sample.sizes.weights) < sample.sizes.scale.total:
            # Clusters and groups have no class sizes of their own, so the weights stand in for those.
            return means.of_units(sample, measure, delta, self.max_cluster)._replace(guaranteed=False)
        if self.melds and not sample.gaps and melded.suits(measure, classes):
            parts = melded.parts(sample, measure, classes)
            return MeanBounds(*melded.ratio_bounds(parts, delta), "melded/1", guaranteed=True)
        return means.by_class(sample, measure, delta)


@dataclass(frozen=True)
class Stratified(Design):
    """Rows were drawn from a pool for labelling. `others` is how the validation rows were drawn."""

    name, plain_rows = "stratified", False
    others: Design

    def counted_on(self, sample: CountedSample, measure: Measure) -> tuple[Design, CountedSample]:
        """Return the design and the sample for a measure.

        One that needs no label is counted on the whole pool.
        """
        needs_no_label = len(sample.cells) == len(Cell) and UNLABELLED[Action.FLAG] in measure.worth
        if not (sample.strata and needs_no_label) or measure.by_amount:
            return self, sample
        by_action = (sum(s.rows for s in sample.strata if s.cells[0] in action.cells) for action in Action)
        clusters = sample.pool_clusters and tuple((*NOTHING.cells, *kind) for kind in sample.pool_clusters)
        counted = CountedSample((*NOTHING.cells, *by_action), clusters)
        design = Clusters(self._max_cluster) if clusters else IndependentRows()
        unknown = sample.gaps.rows if sample.gaps else 0
        if sample.strata[0].reach:  # its gaps include the drawn rows with no label, which the strata hold
            unknown = max(unknown - sum(each.unanswered for each in sample.strata), 0)
        return design, with_unknown_rows(counted, unknown) if unknown else counted

    @property
    def _max_cluster(self) -> int | None:
        stated: int | None = getattr(self.others, "max_cluster", None)
        return stated

    def bounds(self, sample: CountedSample, measure: Measure, delta: float) -> MeanBounds:
        if not sample.strata:  # such as a true class, of which the pool's rows cannot be counted
            return self.others.bounds(sample, measure, delta)._replace(guaranteed=False)
        if reach := sample.strata[0].reach:
            found = means.of_units(_within_reach(sample), measure, delta, reach.cases)
            is_free_of_size = measure.by_amount and found.max_amount
            if reach.largest_cluster and not (self._max_cluster or is_free_of_size):
                return found._replace(guaranteed=False, largest_unit=reach.largest_cluster)
            return found
        unknown = sample.gaps.rows if sample.gaps else 0
        return MeanBounds(*strata.bounds(sample.strata, measure, delta, unknown), "gaffke/1", guaranteed=True)


def _within_reach(sample: CountedSample) -> CountedSample:
    """Return a sample of weighed units, whose strata say how heavy and how dear one in each cell could be."""
    assert sample.sizes and sample.sizes.scale.weight_unit
    # The margin covers the rounding of weights to whole units.
    per_weight = (1 + 1e-9) / sample.sizes.scale.weight_unit
    most: list[Any] = [(0.0, 0.0)] * len(sample.cells)

    def largest(pairs: list[tuple[float, float]]) -> tuple[float, ...]:
        return tuple(map(max, zip(*pairs, strict=True)))

    for each in sample.strata:
        assert each.reach
        own = each.reach.weight * per_weight, (each.reach.money or 0) * per_weight
        for cell in each.cells:
            most[cell] = largest([most[cell], own])

    def limited(counted: CountedSample) -> CountedSample:
        assert counted.sizes
        heaviest, money = zip(*most, strict=True)
        return replace(counted, sizes=replace(counted.sizes, heaviest=heaviest, most_money=money))

    if sample.gaps is None:
        return limited(sample)
    whole = limited(sample)
    most += [largest([most[at] for at in gap.cells if at != ELSEWHERE]) for gap in sample.gaps.kinds]
    return replace(whole, gaps=Gaps(limited(sample.gaps.sample), sample.gaps.kinds))


@dataclass(frozen=True)
class LevelByLevel(Design):
    """Independent rows or clusters, bounded by the methods of revision 0."""

    name, plain_rows = "independent", False

    def bounds(self, sample: CountedSample, measure: Measure, delta: float) -> MeanBounds:
        return means.level_by_level(sample, measure, delta)


def design_of(sample: CountedSample) -> Design:
    """Infer the design of a sample from another report, whose settings are not at hand."""
    scale = sample.sizes.scale if sample.sizes else None
    if sample.strata:
        return Stratified(Weighted())
    if scale and scale.weight_unit:
        return Weighted()
    if scale and scale.heaviest != ((1, 1),):
        return ByClass()
    return Clusters() if sample.clusters else IndependentRows()
