"""The chance of passing the gates that compare, and those on F1 and the AUC. A normal model."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import reduce
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from signoff.metrics.bounds import hoeffding, paired_ratio, rank_blocks
from signoff.metrics.choice.normal_model import Clustering, GapSums, Part, chance_of_mean, together
from signoff.metrics.core.cases import Floats, Ints
from signoff.metrics.core.cells import Cell
from signoff.metrics.core.costs import Prices
from signoff.metrics.core.measures import Limit, Measure, events_and_size, f1_at, measure


@dataclass(frozen=True, kw_only=True)
class Incumbent:
    """The baseline on the choosing rows."""

    own: Part  # its scores
    cuts: tuple[int, int]
    # This model's scores, divided by where the baseline puts a positive of this model and a negative.
    parts: Mapping[tuple[Cell, Cell], Part]

    def paired_gaps(self, of: Measure, gate: Limit, whole: Part, *cuts: Ints) -> list[GapSums]:
        """Return the gaps of the difference from the baseline, for the positives and for the negatives."""
        found = []
        for theirs, part in self.parts.items():
            worth, per_amount = (
                {cell: each - prices[theirs[cell % 2]] for cell, each in prices.items() if cell < len(Cell)}
                for prices in (of.worth, of.per_amount)
            )
            difference = Measure(worth, per_amount=per_amount, by_amount=of.by_amount)
            found.append(part.gaps(difference, gate, *(part.as_own(cut, whole) for cut in cuts)))
        return [reduce(together, of_class) for of_class in zip(*found, strict=True)]


class ChoosingArea(NamedTuple):
    """The ROC AUC of the choosing rows, or its difference from the baseline's."""

    value: float
    variance: float
    blocks: rank_blocks.BlockTally

    def chance(self, gate: Limit, growth: float, delta: float) -> Floats:
        if not self.blocks:
            return np.zeros(1)
        shares, alike = rank_blocks.shares(self.blocks)
        sign, blocks = 1 if gate.side == "max" else -1, int(alike.sum())
        moves = sign * (shares - np.average(shares, weights=alike))
        gaps, spread = moves + sign * (self.value - gate.value), float(alike @ moves**2)
        worst = 1 if gate.side == "max" or gate.against else 0
        total, squares, cubes = (alike @ gaps**power for power in (1, 2, 3))
        return chance_of_mean(
            [GapSums(blocks, total, squares, cubes, worst - sign * gate.value)],
            Clustering(),
            growth=min(growth, rank_blocks.MOST_CASES / blocks),
            delta=delta,
            doubt=min(self.variance * blocks**2 / spread, 1) if spread else 1,
        )


class Figure(NamedTuple):
    """A measure as the test will find it, and how far its bounds will lie from that."""

    mean: Any
    variance: Any
    below: Any
    above: Any


@dataclass(frozen=True, kw_only=True)
class Coming:
    """The test, for one gate."""

    gate: Limit
    prices: Prices
    clustering: Clustering
    growth: float
    delta: float  # of each bound
    fixed_classes: bool = False

    def figure(self, part: Part, flag_cuts: Ints, clear_cuts: Ints) -> Figure:
        if self.gate.measure == "roc_auc":
            return self._area(part)
        of = measure(self.gate.measure, self.prices, self.gate.by_amount)
        # A case's gap is its total less the limit times its size, so three limits give every moment.
        by_class = [
            part.gaps(of, replace(self.gate, side="max", value=limit), flag_cuts, clear_cuts)
            for limit in (-1, 0, 1)
        ]
        under, at, over = (together(*classes) for classes in by_class)
        with np.errstate(divide="ignore", invalid="ignore"):
            size = np.asarray(at.total - over.total, np.float64)
            mean, of_size = at.total / size, (under.squares + over.squares) / 2 - at.squares
            spread = at.squares - mean * (under.squares - over.squares) / 2 + mean**2 * of_size
            for at_0, at_1 in zip(*by_class[1:], strict=True) if self.fixed_classes else ():
                spread = spread - (at_0.total + mean * (at_1.total - at_0.total)) ** 2 / max(at_0.rows, 1)
            variance = self.clustering.inflation * np.maximum(spread, 0) / size**2 / self.growth
            one_case = self.clustering.largest * of_size / size**2 / self.growth
            least, most = _range(of)
            below, above = (self._reach(variance, one_case * abs(end - mean)) for end in (least, most))
            found = Figure(mean, variance * (1 + self.growth), below, above)
            return _as_f1(found) if self.gate.measure == "f1" else found

    def paired_ratio(self, whole: Part, incumbent: Incumbent, *cuts: Ints) -> Figure:
        """Return this model's rate less the baseline's, from each case's influence on both."""
        of, cells = events_and_size(self.gate.measure, self.prices.kind), []
        for theirs, part in incumbent.parts.items():
            own_cuts = [part.as_own(cut, whole) for cut in cuts]
            for cell in Cell:
                adds = (*of.get(cell, (0, 0)), *of.get(theirs[cell % 2], (0, 0)))
                cells += [(adds, *part.weights(cell, *own_cuts))] if any(adds) else []
        with np.errstate(divide="ignore", invalid="ignore"):
            events, size, their_events, their_size = (
                np.asarray(sum(adds[at] * weight for adds, weight, _ in cells), np.float64) for at in range(4)
            )
            own, other = events / size, their_events / their_size

            def variance(*factors: Any) -> Any:
                squares = sum(
                    sum(add * factor for add, factor in zip(adds, factors, strict=True)) ** 2 * squared
                    for adds, _, squared in cells
                )
                return self.clustering.inflation * squares / self.growth

            paired = variance(1 / size, -own / size, -1 / their_size, other / their_size)
            of_other = variance(0, 0, 1 / their_size, -other / their_size)
            of_mix = variance(0, 1 / size, 0, -1 / their_size)
            end = NormalDist().inv_cdf(paired_ratio.END_SHARE * self.delta)
            unknowns = end**2 * np.sqrt(of_other * of_mix)
            weight = sum(squared for _, _, squared in cells) / sum(each for _, each, _ in cells)
            one_case = self.clustering.largest * weight / np.minimum(size, their_size) / self.growth
            # A case that the two models treat differently moves one rate, or with answers of their own both.
            test = replace(self, delta=paired_ratio.TEST_SHARE * self.delta)
            reach = test._reach(paired, one_case * np.maximum(other, 1 - other)) + unknowns
            return Figure(own - other, paired * (1 + self.growth), reach, reach)

    def _reach(self, variance: Any, phantom: Any) -> Any:
        return phantom - NormalDist().inv_cdf(self.delta) * np.sqrt(variance + phantom**2)

    def _area(self, part: Part) -> Figure:
        table = part.table
        if (area := table.roc_auc) is None:
            return Figure(math.nan, math.nan, math.nan, math.nan)
        pairs = self.growth * min(table.positives, table.negatives)
        return Figure(
            area,
            part.auc_variance * (1 + 1 / self.growth),
            area - hoeffding.lower_bound(area, pairs, self.delta),
            hoeffding.upper_bound(area, pairs, self.delta) - area,
        )

    def chance(self, found: Figure) -> Floats:
        from scipy.special import ndtr

        limit = self.gate.value
        room = (
            found.mean - found.below - limit if self.gate.side == "min" else limit - found.mean - found.above
        )
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.asarray(np.nan_to_num(ndtr(room / np.sqrt(found.variance))))

    def chance_of_small_gaps(self, groups: Sequence[Figure], melded: bool) -> Floats:
        """Hold each group against the one with the lowest bound, and that against the next."""
        if len(groups) < 2:
            return np.zeros(1)
        each = Figure(*(np.stack(np.broadcast_arrays(*column)) for column in zip(*groups, strict=True)))
        order = np.argsort(each.mean - each.below, axis=0)
        ranked = Figure(*(np.take_along_axis(column, order, axis=0) for column in each))
        other = Figure(*(column[[1] + [0] * (len(groups) - 1)] for column in ranked))
        chances = self.chance(minus(ranked, other, melded))
        # The first two are one gap from either side, and it can hardly be too wide on both.
        return np.asarray(np.maximum(chances[0] + chances[1] - 1, 0) * chances[2:].prod(axis=0))


def minus(first: Figure, second: Figure, melded: bool = False) -> Figure:
    join = np.hypot if melded else np.add
    return Figure(
        first.mean - second.mean,
        first.variance + second.variance,
        join(first.below, second.above),
        join(first.above, second.below),
    )


def _range(of: Measure) -> tuple[float, float]:
    values = list(of.worth.values()) or [Fraction()]
    return float(min(values)), float(max(values))


def _as_f1(jaccard: Figure) -> Figure:
    mean = f1_at(jaccard.mean)
    return Figure(
        mean,
        jaccard.variance * 4 / (1 + jaccard.mean) ** 4,
        mean - f1_at(np.maximum(jaccard.mean - jaccard.below, 0)),
        f1_at(jaccard.mean + jaccard.above) - mean,
    )


def in_logs(rate: Figure) -> Figure:
    """Return the figure of a rate's logarithm, in which a ratio is a gap. That of 0 is undefined."""
    mean = np.where(rate.mean > 0, rate.mean, np.nan)
    below, above = -np.log1p(-np.minimum(rate.below / mean, 0.999)), np.log1p(rate.above / mean)
    return Figure(np.log(mean), rate.variance / mean**2, below, above)


class ChoosingLevel(NamedTuple):
    """Observed over expected on the choosing rows, with its standard error there."""

    value: float
    error: float

    def chance(self, gate: Limit, growth: float, delta: float) -> float:
        if not self.error:
            return 0.0
        room = self.value - gate.value if gate.side == "min" else gate.value - self.value
        reach = -NormalDist().inv_cdf(delta) * self.error / math.sqrt(growth)
        return NormalDist().cdf((room - reach) / (self.error * math.sqrt(1 + 1 / growth)))
