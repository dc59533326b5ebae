"""How well the scores rank: average precision, ROC AUC and the area under risk against coverage."""

import math
from dataclasses import dataclass, replace

from signoff.metrics.bounds import rank_blocks
from signoff.metrics.bounds.sample import CountedSample
from signoff.metrics.core.cases import Cases
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.estimate import Estimate, Standing
from signoff.metrics.core.scale import MOST_UNITS
from signoff.metrics.core.steps import Steps, aurc
from signoff.metrics.describe.influence import Spread, of_areas, two_sided_z


@dataclass(frozen=True, kw_only=True)
class Area(Estimate):
    """An area under a curve."""

    variance: float | None = None
    grid_range: tuple[float, float] | None = None  # where it lies for the scores before rounding
    blocks: rank_blocks.BlockTally = ()  # that a gate on the ROC AUC is judged on


@dataclass(frozen=True)
class Ranking:
    average_precision: Area
    roc_auc: Area
    aurc: Area
    backwards: bool = False  # the scores rank worse than chance, beyond doubt
    ks: float | None = None  # the Kolmogorov-Smirnov distance between the classes

    @property
    def gini(self) -> float | None:
        return None if self.roc_auc.value is None else 2 * self.roc_auc.value - 1


@dataclass(frozen=True, kw_only=True)
class Ranker:
    alpha: float  # of a two-sided interval
    intervals: bool  # the rows are plain, so the table alone gives them
    on_grid: bool = False
    with_aurc: bool = False
    may_be_backwards: bool = True  # not if the score decides nothing, or signoff worked out its direction
    with_blocks: bool = False

    def rank(
        self, table: CountTable, sample: CountedSample | None = None, cases: Cases | None = None
    ) -> Ranking:
        """Measure a table. Under clusters or weights, the intervals need its `cases`."""
        steps = table.steps
        ap, auc = steps.average_precision, steps.roc_auc
        # Boyd, Eng and Page 2013 treat AP as a proportion of the positives.
        precision = self._area(table, ap, None if ap is None else ap * (1 - ap) / steps.positives)
        variance = steps.delong_variance() if self.intervals else None
        roc = replace(
            self._area(table, auc, variance and _widened(steps, variance, self.alpha)), variance=variance
        )
        if cases and auc is not None and not self.intervals:
            precision, roc = map(self._with_spread, (precision, roc), of_areas(cases, table))
        if self.on_grid and ap is not None:
            precision = replace(precision, grid_range=steps.average_precision_range())
        if self.on_grid and auc is not None:
            roc = replace(roc, grid_range=steps.roc_auc_range())
        if self.with_blocks and not self.on_grid:
            roc = replace(roc, blocks=rank_blocks.of_table(table))
        risk = self._area(table, _aurc(table) if self.with_aurc and table.rows else None)
        is_backwards = self.may_be_backwards and self._is_backwards(table, sample)
        return Ranking(precision, roc, risk, backwards=is_backwards, ks=steps.ks())

    def _with_spread(self, area: Area, spread: Spread | None) -> Area:
        variance = spread and spread.widened(self.alpha)
        lower, upper = logit_interval(area.value, variance, self.alpha)
        if lower is None:
            return area
        return replace(area, lower=lower, upper=upper, formula="sandwich/1", standing=Standing.APPROXIMATE)

    def _is_backwards(self, table: CountTable, sample: CountedSample | None) -> bool:
        """Say whether the AUC lies clearly below one half.

        Units of m rows can multiply a variance by m at most, so they only ever add doubt.
        """
        auc = table.roc_auc
        if auc is None or auc >= 0.5 or (sample is None and not self.intervals):
            return False
        if table.weights is not None:  # how sure that is can be told only from the rows as counted
            return self._is_backwards(replace(table, weights=None), sample)
        inflation, variance = sample.largest_unit if sample else 1, table.steps.delong_variance()
        upper = logit_interval(
            auc, variance and _widened(table.steps, variance, self.alpha) * inflation, self.alpha
        )[1]
        if upper is None:
            by_chance = (table.rows + 1) / (12 * table.positives * table.negatives)
            upper = auc + two_sided_z(self.alpha) * math.sqrt(by_chance * inflation)
        return upper < 0.5

    def _area(self, table: CountTable, value: float | None, variance: float | None = None) -> Area:
        lower, upper = logit_interval(value, variance if self.intervals else None, self.alpha)
        return Area(
            n=table.rows,
            value=value,
            lower=lower,
            upper=upper,
            delta=self.alpha / 2,
            formula="logit/1",
            standing=Standing.DESCRIPTIVE if lower is None else Standing.APPROXIMATE,
        )


def _aurc(table: CountTable) -> float:
    """Return the area under the risk-coverage curve.

    Weighted rows stand for so many cases that their number makes no difference.
    """
    if table.weights is None:
        return aurc(table.tp, table.fp)
    finer = max(MOST_UNITS // table.weights.rows, 1)
    return aurc(table.weights.tp * finer, table.weights.fp * finer)


def _widened(steps: Steps, variance: float, alpha: float) -> float:
    of_positives, of_negatives = steps.placement_moments(4)
    fourth_powers = of_positives / float(steps.positives) ** 4 + of_negatives / float(steps.negatives) ** 4
    return Spread(variance, fourth_powers).widened(alpha)


def logit_interval(
    value: float | None, variance: float | None, alpha: float
) -> tuple[float | None, float | None]:
    if value is None or not variance or not 0 < value < 1:
        return None, None
    reach = two_sided_z(alpha) * math.sqrt(variance) / (value * (1 - value))
    shrink, odds = math.exp(-reach), value / (1 - value)
    return odds * shrink / (1 + odds * shrink), odds / (shrink + odds)
