"""Finds the point at which a bound's test changes its answer."""

from collections.abc import Callable
from functools import cache

_CLOSE_ENOUGH = 1e-12  # to 0. Each step nearer can cost a numerical integral
_SMALLEST_STEP = 1e-100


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

    if low < guess < high and value(guess) == 0:
        return guess
    from scipy.optimize import brentq

    # The second trial aims a little past the root, so that the two are likely to enclose it.
    past = guess - 1.2 * value(guess) / slope if low <= guess <= high else guess
    for trial in (guess, past):
        if low < trial < high:
            low, high = (trial, high) if value(trial) > 0 else (low, trial)
    if value(high) > 0:
        return high
    if value(low) < 0:
        return low
    # No relative tolerance can be met at a root of 0, so there must be an absolute one.
    return brentq(value, low, high, xtol=_SMALLEST_STEP, maxiter=5000)
