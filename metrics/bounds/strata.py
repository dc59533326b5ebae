"""A pool of which some rows were drawn for labelling, each with the chance of its stratum.

Every row of the pool is a unit. Let g(y) be its gap at the label y, and f the gap that is expected at the
stratum's believed share of positives. A row that was not drawn counts f, and one that was drawn with chance π
counts f + (g(y) − f) / π. That is unbiased whatever the belief (Zrnic and Candès 2024), and bounded, so
Gaffke's test applies. A bad belief widens the bound, and cannot make it wrong.

With clusters, amounts or several targets, the rows of a stratum differ in their chance or their worth. Each
drawn unit then weighs one over its own chance, and the strata only say how much an unseen unit could count.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

import numpy as np

from signoff.metrics.bounds.gaffke import excess, root_of_test
from signoff.metrics.core.cases import Floats, Ints
from signoff.metrics.core.cells import Action
from signoff.metrics.core.measures import Measure


@dataclass(frozen=True, kw_only=True)
class Reach:
    """The most that a drawn unit with a row in some stratum can stand for: `cases` cases of this `weight`."""

    weight: float
    money: float | None = None  # its weight times its total amount, up to the cap
    cases: int = 1
    largest_cluster: int | None = None  # for which that holds


@dataclass(frozen=True, kw_only=True)
class Stratum:
    """A sample lists the empty ones too, since the worst possible row may lie in any."""

    cells: tuple[int, int]  # where a positive lands, and a negative
    actions: tuple[Action, Action]  # this model's and the baseline's
    chance: float  # with a `reach`, the least that any of its rows had
    belief: float | None  # None in a simple sample, where a row that was not drawn counts nothing
    rows: int
    positives: int
    negatives: int
    unanswered: int  # drawn, but with no label
    reach: Reach | None = None  # if each unit weighs one over its own chance

    @property
    def labelled(self) -> int:
        return self.positives + self.negatives


@lru_cache(maxsize=8)
def stand_for(strata: tuple[Stratum, ...]) -> Floats:
    """Return the pool's rows per label, in each stratum."""
    labels = np.array([stratum.labelled for stratum in strata])
    return np.asarray(np.where(labels > 0, _rows_covered(strata) / np.maximum(labels, 1), 0.0))


@lru_cache(maxsize=8)
def _rows_covered(strata: tuple[Stratum, ...]) -> Ints:
    """Return the rows that each stratum's labels speak for. One with no label goes with the most like it."""
    rows = np.array([stratum.rows for stratum in strata], np.int64)
    labels = np.array([stratum.labelled for stratum in strata])
    own, other = np.array([stratum.actions for stratum in strata]).T
    beliefs = np.array([stratum.belief or 0.5 for stratum in strata])
    odds = np.log(beliefs / (1 - beliefs))
    for at in np.flatnonzero((labels == 0) & (rows > 0)):
        if len(hosts := np.flatnonzero((labels > 0) & (own == own[at]))):
            nearest = np.lexsort((np.abs(odds[hosts] - odds[at]), other[hosts] != other[at]))[0]
            rows[hosts[nearest]] += rows[at]
    return rows


def terms(cells: Sequence[tuple[int, int]], measure: Measure) -> tuple[Floats, Floats]:
    """Return what a row adds to the measure's total, and to its size, by [positive or negative][stratum]."""
    worth = {cell: float(each) for cell, each in measure.worth.items()}
    totals = [[worth.get(cell, 0.0) for cell in pair] for pair in cells]
    return np.array(totals).T, np.array([[cell in worth for cell in pair] for pair in cells], np.float64).T


def mean(strata: tuple[Stratum, ...], measure: Measure) -> Fraction | None:
    total = size = Fraction()
    for stratum, rows in zip(strata, _rows_covered(strata).tolist(), strict=True):
        for cell, labels in zip(stratum.cells, (stratum.positives, stratum.negatives), strict=True):
            if labels and cell in measure.worth:
                cases = Fraction(rows * labels, stratum.labelled)
                total, size = total + cases * measure.worth[cell], size + cases
    return total / size if size else None


def bounds(
    strata: tuple[Stratum, ...], measure: Measure, delta: float, unknown: int = 0
) -> tuple[float, float]:
    """Bound a measure whose mean is defined. `unknown` rows are in no stratum, and count at their worst."""
    totals, sizes = terms([stratum.cells for stratum in strata], measure)
    least, most = float(min(measure.worth.values())), float(max(measure.worth.values()))
    lower = _upper_bound(strata, -totals, sizes, (-most, -least), delta, unknown=unknown)
    return 0.0 - lower, _upper_bound(strata, totals, sizes, (least, most), delta, unknown=unknown)


def _upper_bound(
    strata: tuple[Stratum, ...],
    totals: Floats,
    sizes: Floats,
    within: tuple[float, float],
    delta: float,
    *,
    unknown: int,
) -> float:
    least, worst = within
    chances = np.array([stratum.chance for stratum in strata])
    believed = np.array([(0, 0) if s.belief is None else (s.belief, 1 - s.belief) for s in strata]).T
    rows = np.array(
        [(s.positives, s.negatives, s.unanswered, s.rows - s.labelled - s.unanswered) for s in strata],
        np.float64,
    ).T

    def with_phantom(rate: float) -> tuple[Floats, Floats]:
        gaps = totals - rate * sizes
        expected = (believed * gaps).sum(axis=0)
        drawn = expected + (gaps - expected) / chances
        # A drawn row with no label counts as the worse of the two.
        units = np.stack([*drawn, drawn.max(axis=0), expected])
        counted = (rows > 0) & (units != 0)
        values, alike = units[counted], rows[counted]
        if unknown:
            values, alike = np.append(values, worst - rate), np.append(alike, unknown)
        return np.append(values, values.max(initial=units.max())), np.append(alike, 1)

    # Sizes may be negative, so the test can fail to reject at both ends. The far end then decides.
    if least == worst or excess(*with_phantom(worst), delta) > 0:
        return worst
    cases = rows[:2] * stand_for(strata)
    size = float((cases * sizes).sum())
    return root_of_test(with_phantom, within, float((cases * totals).sum()) / size, size, delta)
