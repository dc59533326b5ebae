"""The chance of passing the gates that compare, and those on F1 and the AUC. A normal model."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import reduce
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from signoff.metrics.bounds import hoeffding
from signoff.metrics.choice.normal_model import Clustering, Gaps, Part, together
from signoff.metrics.core.cases import Floats, Ints
from signoff.metrics.core.cells import Cell
from signoff.metrics.core.costs import Prices
from signoff.metrics.core.measures import Limit, Measure, f1_at, measure


@dataclass(frozen=True, kw_only=True)
class Incumbent:
    """The baseline on the choosing rows."""

    own: Part  # its scores
    cuts: tuple[int, int]
    # This model's scores, divided by where the baseline puts a positive of this model and a negative.
    parts: Mapping[tuple[Cell, Cell], Part]

    def paired_gaps(self, of: Measure, gate: Limit, whole: Part, *cuts: Ints) -> list[Gaps]:
        """The positives', and the negatives'."""
        found = []
        for theirs, part in self.parts.items():
            worth, per_amount = (
                {cell: each - prices[theirs[cell % 2]] for cell, each in prices.items() if cell < len(Cell)}
                for prices in (of.worth, of.per_amount)
            )
            difference = Measure(worth, per_amount=per_amount, by_amount=of.by_amount)
            found.append(part.gaps(difference, gate, *(part.as_own(cut, whole) for cut in cuts)))
        return [reduce(together, of_class) for of_class in zip(*found, strict=True)]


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

    def figure(self, part: Part, flag_cuts: Ints, clear_cuts: Ints) -> Figure:
        if self.gate.measure == "roc_auc":
            return self._area(part)
        of = measure(self.gate.measure, self.prices, self.gate.by_amount)
        # A case's gap is its total less the limit times its size, so three limits give every moment.
        under, at, over = (
            together(*part.gaps(of, replace(self.gate, side="max", value=limit), flag_cuts, clear_cuts))
            for limit in (-1, 0, 1)
        )
        with np.errstate(divide="ignore", invalid="ignore"):
            size = np.asarray(at.total - over.total, np.float64)
            mean, of_size = at.total / size, (under.squares + over.squares) / 2 - at.squares
            spread = at.squares - mean * (under.squares - over.squares) / 2 + mean**2 * of_size
            variance = self.clustering.inflation * np.maximum(spread, 0) / size**2 / self.growth
            one_case = self.clustering.largest * of_size / size**2 / self.growth
            least, most = _range(of)
            below, above = (self._reach(variance, one_case * abs(end - mean)) for end in (least, most))
            found = Figure(mean, variance * (1 + self.growth), below, above)
            return _as_f1(found) if self.gate.measure == "f1" else found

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

    def chance_of_small_gaps(self, groups: Sequence[Figure]) -> Floats:
        """Each group against the one with the lowest bound, which in turn meets the highest."""
        if len(groups) < 2:
            return np.zeros(1)
        each = Figure(*(np.stack(np.broadcast_arrays(*column)) for column in zip(*groups, strict=True)))
        order = np.argsort(each.mean - each.below, axis=0)
        ranked = Figure(*(np.take_along_axis(column, order, axis=0) for column in each))
        other = Figure(*(column[[1] + [0] * (len(groups) - 1)] for column in ranked))
        return np.asarray(self.chance(minus(ranked, other)).prod(axis=0))


def minus(first: Figure, second: Figure) -> Figure:
    return Figure(
        first.mean - second.mean,
        first.variance + second.variance,
        first.below + second.above,
        first.above + second.below,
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
