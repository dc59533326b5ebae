"""Bounds on the difference between two models' ratios Σe / Σm on the same units, such as their precisions.

If the baseline's ratio is r and this model's is at least s, then e − s·m of this model and r·m − e of the
baseline both have a mean of at least 0, and so has any mix of them. Gaffke's test is put to the mix in
which the error in r cancels, which follows from the models' shares of the sizes. Both r and that mix are
unknown, so the test must reject over their confidence intervals (Berger and Boos 1994).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from statistics import NormalDist

import numpy as np

from signoff.metrics.bounds.gaffke import Units, excess, ratio_bound
from signoff.metrics.bounds.roots import falling_root
from signoff.metrics.bounds.sample import CountedSample, as_array, distinct_rows
from signoff.metrics.core.cases import Floats, Ints

END_SHARE = 0.02  # of δ, for each of the four ends of those two intervals
TEST_SHARE = 1 - 4 * END_SHARE
_OWN_EVENTS, _OWN_SIZE, _THEIR_EVENTS, _THEIR_SIZE = np.eye(4)


@dataclass(frozen=True)
class _Pairs:
    """The units. A total or a size is given as multiples of each model's events and size."""

    units: Callable[[Floats, Floats], Units]
    extremes: Floats  # the largest unit that could lie wholly in each cell

    def phantoms(self, total: Floats, size: Floats) -> list[tuple[float, float]]:
        return list(zip((self.extremes @ total).tolist(), (self.extremes @ size).tolist(), strict=True))

    def interval(self, total: Floats, size: Floats, delta: float) -> tuple[float, float]:
        lower, upper = (
            ratio_bound(self.units(signed, size), self.phantoms(signed, size), delta)
            for signed in (-total, total)
        )
        return -lower, upper

    def largest_ratio(self, total: Floats, size: Floats, within: tuple[float, float], delta: float) -> float:
        """Return the ratio in a range from which on the test rejects."""
        units, phantoms = self.units(total, size), self.phantoms(total, size)

        def tested(ratio: float) -> float:
            gaps, alike = units.gaps(ratio)
            worst = max(0.0, *(each - ratio * cases for each, cases in phantoms))
            return excess(np.append(gaps, worst), np.append(alike, 1), delta)

        if tested(within[0]) <= 0:
            return within[0]
        cases = float(units.alike @ units.sizes) or 1.0
        centre = float(units.alike @ units.totals) / cases
        gaps, alike = units.gaps(centre)
        spread = math.sqrt(alike @ gaps**2) / cases or 1.0
        guess = max(centre - NormalDist().inv_cdf(delta) * spread, within[0])
        return falling_root(tested, *within, guess=guess, slope=-1 / spread)


def bounds(joint: CountedSample, by_cell: Ints, largest_unit: int, delta: float) -> tuple[float, float]:
    """Return both bounds on this model's ratio minus the baseline's. Both ratios must be defined.

    `by_cell` has a row for each joint cell: a case's events and size under this model, then the baseline's.
    """
    pairs = _pairs(joint, by_cell, largest_unit)
    least, most = pairs.interval(_THEIR_EVENTS, _THEIR_SIZE, END_SHARE * delta)
    mixes = pairs.interval(_OWN_SIZE, _OWN_SIZE + _THEIR_SIZE, END_SHARE * delta)

    def upper(sign: int) -> float:
        """Return the upper bound on the difference times the sign."""
        found, top = -1.0, max(sign, 0)
        for theirs, mix in product((least, most, (least + most) / 2), mixes):
            total = (1 - mix) * _OWN_EVENTS + mix * (theirs * _THEIR_SIZE - _THEIR_EVENTS)
            start = max(sign * theirs + found, top - 1)
            if start < top:
                own = pairs.largest_ratio(
                    sign * total, (1 - mix) * _OWN_SIZE, (start, top), TEST_SHARE * delta
                )
                found = own - sign * theirs
        return found

    return 0.0 - upper(-1), upper(1)


def _pairs(joint: CountedSample, by_cell: Ints, largest_unit: int) -> _Pairs:
    extremes: Floats = by_cell.astype(np.float64) * largest_unit
    if sizes := joint.sizes:
        of_weights = by_cell[: len(sizes.weights)]
        columns = np.vstack([of_weights, np.zeros_like(of_weights)])  # amounts have no part
        return _Pairs(
            lambda total, size: sizes.moments.as_units(columns @ total, columns @ size),
            extremes[: len(sizes.weights)] * np.array(sizes.heaviest, np.float64)[:, None],
        )
    kinds, alike = by_cell, np.array(joint.cells)
    if joint.clusters:
        clusters = as_array(joint.clusters)
        kinds, alike = distinct_rows(clusters[:, :-1] @ by_cell, clusters[:, -1])
    seen = (alike > 0) & kinds.any(axis=1)
    kinds, counts = kinds[seen], alike[seen].astype(np.float64)
    return _Pairs(lambda total, size: Units(kinds @ total, kinds @ size, counts), extremes)
