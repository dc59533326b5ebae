"""Melded bounds on a figure that follows from two independent counts (Fay, Proschan and Brittain 2015).

Each rate gets the beta distribution whose quantiles are its Clopper-Pearson bounds, on the side that is
worse for the claim. The bound is a quantile of the figure. At a difference of 0 this is Fisher's exact test.
"""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from signoff.metrics.bounds import binomial
from signoff.metrics.bounds.roots import falling_root
from signoff.metrics.bounds.sample import CountedSample
from signoff.metrics.core.cases import Floats
from signoff.metrics.core.estimate import Estimate
from signoff.metrics.core.measures import Measure

_STEPS = np.arange(-560, 561) / 20  # in standard deviations of a rate's log odds


class Count(NamedTuple):
    events: int
    cases: int

    @classmethod
    def behind(cls, estimate: Estimate) -> "Count | None":
        """Return the count that an estimate's bounds follow from, or None if they allow for anything more."""
        k, n = estimate.k, estimate.n
        if k is None or not n or estimate.method != "clopper-pearson":
            return None
        plain = k / n, binomial.lower_bound(k, n, estimate.delta), binomial.upper_bound(k, n, estimate.delta)
        return cls(k, n) if (estimate.value, estimate.lower, estimate.upper) == plain else None


class ClassPart(NamedTuple):
    """One class's count, and what that class adds to a ratio's total and size at a rate of 0 and of 1."""

    counted: Count
    totals: tuple[float, float]
    sizes: tuple[float, float]


def suits(measure: Measure, classes: Sequence[Sequence[int]]) -> bool:
    """Say whether a measure is a rate that follows from one count in each class's cells."""
    has_two_outcomes = all(len({measure.worth.get(cell) for cell in cells}) <= 2 for cells in classes)
    return measure.is_rate and not measure.uses_amounts and has_two_outcomes


def parts(sample: CountedSample, measure: Measure, classes: Sequence[Sequence[int]]) -> tuple[ClassPart, ...]:
    """Return each class's part in a measure that `suits`, at that class's weight."""

    def part(cells: Sequence[int]) -> ClassPart:
        weight, first = float(sample.weight(cells)), measure.worth.get(cells[0])
        like_first = [cell for cell in cells if measure.worth.get(cell) == first]
        other = next((measure.worth.get(cell) for cell in cells if cell not in like_first), first)
        return ClassPart(
            Count(sample.count(like_first), sample.count(cells)),
            (weight * float(other or 0), weight * float(first or 0)),
            (weight * (other is not None), weight * (first is not None)),
        )

    return tuple(map(part, classes))


def upper_difference(first: Count, second: Count, delta: float, at_least: float = -1.0) -> float:
    """Return the upper bound on the first rate minus the second, or `at_least` if that is more.

    >>> round(upper_difference(Count(54, 500), Count(50, 500), 0.05), 4)
    0.0418
    """
    if _reaches([(1, first), (-1, second)], at_least) <= delta:
        return at_least
    return _root(lambda gap: _reaches([(1, first), (-1, second)], gap), at_least, 1.0, delta)


def lower_difference(first: Count, second: Count, delta: float, at_least: float = -1.0) -> float:
    """Return the lower bound on the first rate minus the second, or `at_least` if that is more."""
    return 0.0 - _root(lambda gap: _reaches([(1, second), (-1, first)], gap), -1.0, -at_least, delta)


def lower_quotient(first: Count, second: Count, delta: float) -> float:
    """Return the lower bound on the first rate over the second, or 1 if that is less."""
    return (
        0.0 - _root(lambda negated: _reaches([(-negated, second), (-1, first)], 0), -1.0, 0.0, delta)
        if first.events
        else 0.0
    )


def upper_quotient(first: Count, second: Count, delta: float) -> float:
    """Return the upper bound on the first rate over the second, or 1 if that is less."""
    return _root(lambda ratio: _reaches([(1, first), (-ratio, second)], 0), 0.0, 1.0, delta)


@lru_cache(maxsize=256)
def ratio_bounds(parts: tuple[ClassPart, ...], delta: float) -> tuple[float, float]:
    """Return both bounds on a share: the parts' totals over their sizes."""

    def reaches(share: float, sign: int) -> float:
        gaps = [
            [sign * (total - share * size) for total, size in zip(part.totals, part.sizes, strict=True)]
            for part in parts
        ]
        terms = [(at_1 - at_0, part.counted) for (at_0, at_1), part in zip(gaps, parts, strict=True)]
        return _reaches(terms, -sum(at_0 for at_0, _ in gaps))

    lower = 0.0 - _root(lambda negated: reaches(-negated, -1), -1.0, 0.0, delta)
    return lower, _root(lambda share: reaches(share, 1), 0.0, 1.0, delta)


def _root(chance: Callable[[float], float], low: float, high: float, delta: float) -> float:
    """Return where a falling chance reaches δ. On the probit scale that takes few steps."""
    probit = NormalDist().inv_cdf

    def excess(at: float) -> float:
        return probit(min(max(chance(at), delta * 1e-9), 1 - 1e-15)) - probit(delta)

    return falling_root(excess, low, high, guess=math.inf, slope=-1)


def _reaches(terms: Sequence[tuple[float, Count]], level: float) -> float:
    """Return the chance that the sum of two rates, each times its factor, is at least `level`."""
    from scipy.special import betainc, betaincc

    betas = [(factor, k + (factor > 0), n - k + (factor <= 0)) for factor, (k, n) in terms]
    narrow, (factor, a, b) = sorted(betas, key=lambda beta: _variance(*beta))
    rates, weights = _nodes(*narrow[1:])
    rest = level - narrow[0] * rates
    if not _variance(factor, a, b):
        return float(weights @ (factor * a / (a + b) >= rest))
    tail = betaincc if factor > 0 else betainc
    return float(weights @ tail(a, b, np.clip(rest / factor, 0, 1)))


def _variance(factor: float, a: int, b: int) -> float:
    return factor**2 * (a * b / ((a + b) ** 2 * (a + b + 1)))


@lru_cache(maxsize=1024)
def _nodes(a: int, b: int) -> tuple[Floats, Floats]:
    """Return the rates and weights of a trapezoid rule for a beta distribution, even in the log odds."""
    from scipy.special import expit

    mean = a / (a + b)
    if not (a and b):
        return np.array([mean]), np.ones(1)
    if a > b:
        rates, weights = _nodes(b, a)
        return 1 - rates, weights
    moves = _STEPS * math.sqrt(1 / a + 1 / b)
    weights = np.exp(a * moves - (a + b) * np.log1p(mean * np.expm1(moves)))
    matter = weights > 1e-17
    return expit(math.log(a / b) + moves[matter]), weights[matter] / weights.sum()
