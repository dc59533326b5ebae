"""Weights and amounts as whole numbers of a common unit, so that sums and ties are exact."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Cap: TypeAlias = Literal["weight", "amount"]

MOST_UNITS = 2**50  # in all, so that a sum survives as a double, and two roundings after that
_NOISE = 2e-15
_BLOCK = 2**16


@dataclass(frozen=True, kw_only=True)
class Scale:
    """How one split's weights and amounts are counted, and how large either can be."""

    total: int  # the weight of all the rows
    weight_unit: float | None = None  # as the rows state weights; None if they state none
    edges: tuple[float, ...] = ()  # of the bands of score that were drawn apart, in the order of flagging
    heaviest: tuple[tuple[int, int], ...] = ((1, 1),)  # a positive and a negative, in each band
    by_class: bool = True  # each class has one weight
    amount_unit: Fraction = Fraction(0)  # of weight times amount
    largest_amount: float | None = None  # the stated cap, or else the largest in a row
    of_answers: bool | None = None  # amounts are the costs of answers, so the largest is that of one case
    shift: float | None = None  # if an amount is one model's cost less another's, plus this
    only_seen: tuple[Cap, ...] = ()  # the caps that are merely the largest seen

    @property
    def cap(self) -> float | None:
        """Return the most that a unit's amounts count for, if that was stated."""
        return None if "amount" in self.only_seen or self.of_answers else self.largest_amount

    def band(self, scores: Any, direction: str) -> Any:
        sign = -1.0 if direction == "higher" else 1.0
        return np.searchsorted(sign * np.array(self.edges), sign * scores)

    def heaviest_by_cell(self, flag_from: Any, abstain_from: Any, direction: str) -> list[Any]:
        """Return the most that a case in each of the six cells can weigh. The edges may be arrays."""
        last = len(self.edges)
        through = [self.band(edge, direction) for edge in (flag_from, abstain_from)]
        beyond = [
            band + np.isin(edge, self.edges)
            for band, edge in zip(through, (flag_from, abstain_from), strict=True)
        ]
        heaviest = np.array(self.heaviest)
        between = np.array(
            [
                [heaviest[min(i, j) : max(i, j) + 1].max(axis=0) for j in range(last + 1)]
                for i in range(last + 1)
            ]
        )
        spans = zip((0, *beyond), (*through, last), strict=True)
        return [between[first, final, of_class] for first, final in spans for of_class in (0, 1)]

    def without_bands(self) -> "Scale":
        """Return the scale for another score, on which any band's rows may lie anywhere."""
        positive, negative = (max(of_class) for of_class in zip(*self.heaviest, strict=True))
        return replace(self, edges=(), heaviest=((positive, negative),))

    def without_classes(self) -> "Scale":
        """Return the scale for other answers, of which any row's may be right or wrong."""
        return replace(self, heaviest=tuple((max(band),) * 2 for band in self.heaviest), by_class=False)


def in_units(values: NDArray[np.float64], total: float) -> tuple[NDArray[np.int64], Fraction]:
    """Express values from 0 as multiples of their common measure, or else of the finest unit that fits.

    `total` is their sum over all cases. Scaling the values changes only the unit.

    >>> units, unit = in_units(np.array([0.31, 0.78, 0.0]), 1.09)
    >>> units.tolist(), unit
    ([31, 78, 0], Fraction(1, 100))
    """
    if not total:
        return np.zeros(len(values), np.int64), Fraction(1)
    largest = float(values.max())
    unit = _common_measure(values, total) or Fraction(largest) / 2 ** math.floor(
        math.log2(MOST_UNITS / total * largest)
    )
    units = np.empty(len(values), np.int64)
    for start in range(0, len(values), _BLOCK):
        units[start : start + _BLOCK] = np.rint(values[start : start + _BLOCK] / float(unit))
    return units, unit


def _common_measure(values: NDArray[np.float64], total: float) -> Fraction | None:
    unit, start = Fraction(repr(float(values.min(where=values > 0, initial=np.inf)))), 0
    while total <= MOST_UNITS * unit:
        multiples = values[start : start + _BLOCK] / float(unit)
        if not len(multiples):
            return unit
        inexact = multiples[np.abs(multiples - np.rint(multiples)) > _NOISE * multiples]
        if not len(inexact):
            start += _BLOCK
            continue
        ratio = Fraction(inexact[0]).limit_denominator(10**7)
        if ratio.denominator == 1 or abs(ratio / Fraction(inexact[0]) - 1) > _NOISE:
            break
        unit /= ratio.denominator
    return None
