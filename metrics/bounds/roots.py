"""Finds the point at which a bound's test changes its answer."""

import math
from collections.abc import Callable
from functools import cache

_CLOSE_ENOUGH = 1e-12  # to 0. Each step nearer can cost a numerical integral
_SMALLEST_STEP = 1e-100
_LAST_DIGITS = 1e-15  # as a share of the root
_MOST_GUESSES = 8


def falling_root(
    falling: Callable[[float], float], low: float, high: float, *, guess: float, slope: float
) -> float:
    """Return where a falling function crosses 0 between `low` and `high`, or the end beyond which it does.

    A `guess` at the root, and at the function's `slope` there, only shortens the search.
    """

    @cache
    def value(at: float) -> float:
        found = falling(at)
        return 0.0 if abs(found) < _CLOSE_ENOUGH else found

    # A good guess needs only a few corrections, which take far less time than importing SciPy's solver.
    for _ in range(_MOST_GUESSES):
        if not (low <= guess <= high and slope < 0):
            break
        if value(guess) == 0:
            return guess
        low, high = (guess, high) if value(guess) > 0 else (low, guess)
        step = max(abs(value(guess) / slope), _LAST_DIGITS * abs(guess))
        last, guess = guess, guess + math.copysign(step, value(guess))
        if low < guess < high:
            slope = (value(guess) - value(last)) / (guess - last)
    if value(high) > 0:
        return high
    if value(low) < 0:
        return low
    if high - low <= 2 * _LAST_DIGITS * abs(low):
        return min(low, high, key=lambda end: abs(value(end)))
    from scipy.optimize import brentq

    # No relative tolerance can be met at a root of 0, so there must be an absolute one.
    return brentq(value, low, high, xtol=_SMALLEST_STEP, maxiter=5000)
