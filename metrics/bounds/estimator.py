"""The settings under which every measure of a report is estimated."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction

from signoff.metrics.bounds import binomial, expected, hoeffding, measured, rank_blocks
from signoff.metrics.bounds.design import Design
from signoff.metrics.bounds.rank_blocks import BlockTally
from signoff.metrics.bounds.sample import CountedSample
from signoff.metrics.core.cells import NEGATIVES, POSITIVES, Cell
from signoff.metrics.core.costs import Prices
from signoff.metrics.core.estimate import Estimate, Standing, rounded
from signoff.metrics.core.kinds import KINDS, MeasureName
from signoff.metrics.core.measures import Measure, f1_at, measure


@dataclass(frozen=True, kw_only=True)
class Estimator:
    design: Design
    prices: Prices
    delta: float
    supported: frozenset[MeasureName]  # the measures whose bounds rest on no assumption known to be false
    gated: tuple[MeasureName, ...] = ()  # measures that are shown only if a gate names them
    superseded: bool = False  # bound the AUC and differences as 0.2.0 did, to verify what it stored
    can_guarantee: bool = True  # false where a stated reason excuses a broken assumption

    def named(self, name: MeasureName, sample: CountedSample, by_amount: bool = False) -> Estimate:
        if name == "roc_auc":
            return self._qualified(self._roc_auc(sample))
        if name == "observed_to_expected":
            return self._qualified(self._observed_to_expected(sample))
        found = self.priced(name, lambda prices: measure(name, prices, by_amount), sample)
        if name == "f1" and (value := rounded(self.exact(name, sample, by_amount))) is not None:
            lower, upper = min(f1_at(found.lower), value), max(f1_at(found.upper), value)
            return replace(found, value=value, lower=lower, upper=upper)
        return found

    def exact(self, name: MeasureName, sample: CountedSample, by_amount: bool = False) -> Fraction | None:
        """Return the measure's value before it is rounded, or None if it is undefined."""
        if name == "roc_auc":
            return _exact_area(sample)
        mean = self.design.mean(sample, measure(name, self.prices, by_amount))
        return f1_at(mean) if name == "f1" and mean is not None else mean

    def like(self, name: MeasureName, other: Measure, sample: CountedSample) -> Estimate:
        """Estimate another measure, which rests on the same assumptions as the named one."""
        return self._qualified(
            self.design.estimate(sample, other, self.delta, supported=name in self.supported)
        )

    def _qualified(self, found: Estimate) -> Estimate:
        is_overstated = found.standing is Standing.GUARANTEED and not self.can_guarantee
        return replace(found, standing=Standing.APPROXIMATE) if is_overstated else found

    def priced(self, name: MeasureName, at: Callable[[Prices], Measure], sample: CountedSample) -> Estimate:
        """Estimate a measure that follows from the prices, and allow for reviewers' measured rates."""
        found, half = self.like(name, at(self.prices), sample), self.divided(2)
        limits = measured.prices_at_limits(self.prices, name, half.delta)
        if found.value is None or not limits:
            return found
        others = [half.like(name, at(prices), sample) for prices in limits]
        lower, upper = min(each.lower or 0.0 for each in others), max(each.upper or 0.0 for each in others)
        return replace(found, lower=lower, upper=upper, formula=measured.FORMULA)

    def every_measure(self, sample: CountedSample) -> dict[str, Estimate]:
        return {name: self.named(name, sample) for name in (*KINDS[self.prices.kind].measures, *self.gated)}

    def divided(self, ways: int) -> "Estimator":
        """Return an estimator whose δ is shared among so many bounds that must hold together."""
        return replace(self, delta=self.delta / ways)

    def unsupported(self) -> "Estimator":
        """Return an estimator that claims nothing, for rows that had a part in choosing the policy."""
        return replace(self, supported=frozenset())

    def _observed_to_expected(self, sample: CountedSample) -> Estimate:
        """Estimate the positives over the sum of the probabilities, with the caps of any rate."""
        value, counted = (
            sample.expected.value if sample.expected else None,
            sample.gaps.sample if sample.gaps else sample,
        )
        sizes, stated = counted.sizes, getattr(self.design, "max_cluster", None)
        cases, heaviest = stated or counted.largest_unit, max(sizes.heaviest) if sizes else 1
        found = Estimate(
            n=sample.count(Cell),
            value=value,
            delta=self.delta,
            formula=expected.FORMULA,
            standing=Standing.GUARANTEED,
            largest_unit=cases if counted.clusters and not stated else None,
        )
        if sizes and "weight" in sizes.scale.only_seen:
            found = replace(found, largest_weight=float(f"{heaviest * (sizes.scale.weight_unit or 1):.12g}"))
        # Classes of a fixed size are not quite independent rows.
        if found.largest_unit or found.largest_weight or self.design.name == "by-class":
            found = replace(found, standing=Standing.APPROXIMATE)
        if "observed_to_expected" not in self.supported:
            found = replace(found, standing=Standing.NOMINAL)
        if sample.expected is None or value is None:
            return found
        lower, upper = sample.expected.bounds(
            cases * heaviest, self.delta, sample.gaps.rows if sample.gaps else 0
        )
        return replace(found, lower=min(lower, value), upper=max(upper, value))

    def of_blocks(self, blocks: BlockTally, sample: CountedSample, *, paired: bool) -> tuple[float, float]:
        """Bound the ROC AUC, or its difference from a baseline's, from the complete rows' blocks.

        With gaps, a tenth of δ bounds the share of pairs in service that are complete. The rest are at worst.
        """
        if not sample.gaps:
            return rank_blocks.bounds(blocks, self.delta, paired=paired)
        lower, upper = rank_blocks.bounds(blocks, 0.9 * self.delta, paired=paired)
        fewer = min(sample.count(POSITIVES), sample.count(NEGATIVES))
        kept = binomial.lower_bound(fewer, fewer + sample.gaps.rows, 0.1 * self.delta)
        complete = (2 * kept / (1 + kept)) ** 2  # the least, however the gaps divide between the classes
        return complete * lower - (1 - complete) * paired, complete * upper + 1 - complete

    def _roc_auc(self, sample: CountedSample) -> Estimate:
        """Estimate ROC AUC. The configuration allows this only where each class is a simple random sample."""
        standing = Standing.GUARANTEED if "roc_auc" in self.supported else Standing.NOMINAL
        found = Estimate(
            n=sample.count(Cell), value=None, delta=self.delta, formula="hoeffding/1", standing=standing
        )
        if sample.roc_auc is None:
            return found
        if sample.blocks and not self.superseded:
            value = float(_exact_area(sample) or 0)
            lower, upper = self.of_blocks(sample.blocks, sample, paired=False)
            return replace(
                found, value=value, lower=min(lower, value), upper=max(upper, value), formula="blocks/1"
            )
        # Scores on a grid hide how some pairs rank, which blocks cannot allow for.
        (_, least, most), pairs = sample.roc_auc, min(sample.count(POSITIVES), sample.count(NEGATIVES))
        if sample.gaps:  # every pair that a gap could add is ranked wrongly, or else rightly
            known = sample.count(POSITIVES) * sample.count(NEGATIVES)
            rows = sample.count(Cell) + sample.gaps.rows
            fewer = min(pairs + sample.gaps.rows, rows // 2)
            share = known / (fewer * (rows - fewer))
            least, most = least * share, 1 - (1 - most) * share
        lower, upper = (
            hoeffding.lower_bound(least, pairs, self.delta),
            hoeffding.upper_bound(most, pairs, self.delta),
        )
        return replace(found, value=rounded(_exact_area(sample)), lower=lower, upper=upper)


def _exact_area(sample: CountedSample) -> Fraction | None:
    """Return the AUC as a share of the pairs of a positive and a negative, where a tie counts as half."""
    if sample.roc_auc is None:
        return None
    area, halves = sample.roc_auc[0], 2 * sample.count(POSITIVES) * sample.count(NEGATIVES)
    return Fraction(round(Fraction(area) * halves), halves)
