"""Exact binomial tails and the Clopper-Pearson bounds that invert them."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from signoff.metrics.core.cases import Floats, Ints, Mask


def at_most(events: Any, trials: Any, rate: float) -> Any:
    """Return B(e; n, r), the chance of at most e events, for 0 <= e. The counts may be arrays."""
    from scipy.special import betaincc

    return np.where(events < trials, betaincc(events + 1, np.maximum(trials - events, 1), rate), 1.0)


def upper_bound(k: float, n: int, delta: float) -> float:
    """Return the rate u at which B(k; n, u) = delta (Clopper and Pearson 1934).

    >>> round(upper_bound(0, 149, 0.05), 6)
    0.019905
    """
    from scipy.special import betaincc, betainccinv

    if k == n:
        return 1.0
    guess = float(betainccinv(k + 1, n - k, delta))
    return _root(lambda rate: float(betaincc(k + 1, n - k, rate)) / delta - 1, guess, outward=1)


def lower_bound(k: int, n: int, delta: float) -> float:
    from scipy.special import betainc, betaincinv

    if k == 0:
        return 0.0
    guess = float(betaincinv(k, n - k + 1, delta))
    return _root(lambda rate: float(betainc(k, n - k + 1, rate)) / delta - 1, guess, outward=0)


def _root(excess: Callable[[float], float], guess: float, outward: int) -> float:
    """Return the rate at which a tail's excess over δ is 0, rounded towards `outward`.

    SciPy's beta quantile can be percents off at large n, so it only serves as a guess.
    """
    if math.isfinite(guess) and abs(excess(guess)) < 1e-11:
        return guess
    from scipy.optimize import brentq

    rate = brentq(excess, 0, 1, xtol=math.ulp(0), maxiter=5000)
    while excess(rate) > 0 and rate != outward:
        rate = math.nextafter(rate, outward)
    return rate


def first_true(holds: Callable[[Ints], Mask], low: Ints, high: Ints) -> Ints:
    """Return, for each pair, the least integer in [low, high] from which `holds` is true.

    It must be true at `high`.
    """
    while (low < high).any():
        middle = (low + high) // 2
        found = holds(middle) | (low == high)
        low, high = np.where(found, low, middle + 1), np.where(found, middle, high)
    return low


def most_events(trials: Any, rate: float, delta: Any) -> Ints:
    """Return the most events whose upper bound stays within `rate`, or -1 if none does.

    It takes arrays too.
    """
    from scipy.special import ndtri

    def too_many(events: Ints) -> Mask:
        return np.asarray(at_most(events, trials, rate) > delta)

    # The normal approximation narrows the search, wherever it is seen to enclose the answer.
    trials, z = np.asarray(trials, np.int64), np.clip(ndtri(delta), -40, 40)
    guess = trials * rate + z * np.sqrt(trials * rate * (1 - rate))
    low, high = (np.clip(guess + side * (z**2 / 3 + 3), 0, trials).astype(np.int64) for side in (-1, 1))
    return first_true(too_many, np.where(too_many(low), 0, low), np.where(too_many(high), high, trials)) - 1


def beta_exceeds(first: tuple[Any, Any], second: tuple[Any, Any]) -> Floats:
    """Return the chance that one beta variable exceeds another, to about four digits. Shapes may be arrays.

    With whole shapes this is both a beta-binomial tail and Fisher's exact test. The narrower of the two
    is integrated over, by Gauss-Hermite quadrature on its quantiles.
    """
    from scipy.special import betainc, betaincinv, ndtr

    a, b, c, d = (shape[..., None].astype(np.float64) for shape in np.broadcast_arrays(*first, *second))
    swapped = a * b / ((a + b) ** 2 * (a + b + 1)) > c * d / ((c + d) ** 2 * (c + d + 1))
    narrow, wide = np.where(swapped, [c, d], [a, b]), np.where(swapped, [a, b], [c, d])
    nodes, weights = np.polynomial.hermite_e.hermegauss(12)
    chance = betainc(wide[0], wide[1], betaincinv(narrow[0], narrow[1], ndtr(nodes))) @ (
        weights / weights.sum()
    )
    return np.asarray(np.where(swapped[..., 0], 1 - chance, chance))
