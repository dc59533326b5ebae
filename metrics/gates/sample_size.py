"""How many cases a bound needs."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from statistics import NormalDist

import numpy as np

from signoff.metrics.bounds.binomial import at_most, first_true
from signoff.metrics.choice.certify import staircase
from signoff.metrics.core.cases import Ints

PLANNED_POWER = 0.8
MAX_EXPECTED_ERRORS = 200_000  # a true risk this close to the limit needs no sample that anyone labels


@dataclass(frozen=True)
class PowerPlan:
    rows: int  # the power holds at this size and at every larger one
    errors: int  # the most errors that pass at that size
    first_reached: int


def rows_for_errors(errors: Ints, max_risk: float, delta: float) -> Ints:
    """Return the fewest cases in which so many errors still bound the risk by `max_risk`.

    >>> rows_for_errors(np.array([0]), 0.02, 0.05).tolist()
    [149]
    """
    slack = -math.log(delta)
    enough = np.ceil((errors + 2 * slack + np.sqrt(2 * errors * slack)) / max_risk) + 1  # by Chernoff
    return first_true(lambda n: at_most(errors, n, max_risk) <= delta, errors + 1, enough.astype(np.int64))


def rows_for_power(max_risk: float, true_risk: float, power: float, delta: float) -> PowerPlan | None:
    """Plan a test that has this power, or return None if the true risk is not far enough below the limit.

    Power rises whenever one more error may pass and falls in between, so this goes through the
    error counts around the normal approximation and never bisects the sample size.
    """
    if true_risk >= max_risk:
        return None
    z = NormalDist().inv_cdf
    spread = z(1 - delta) * _sd(max_risk) + z(power) * _sd(true_risk)
    expected = (max(spread, 0) / (max_risk - true_risk)) ** 2 * true_risk
    if expected > MAX_EXPECTED_ERRORS:
        return None
    reach = 30 + 1.5 * math.sqrt(expected)
    while True:
        errors = np.arange(max(0, int(expected - reach)), int(expected + reach) + 2)
        sizes = rows_for_errors(errors, max_risk, delta)
        # Rounding to whole rows makes the teeth uneven, so each end must be decided with a row to spare.
        too_few = errors[0] == 0 or at_most(errors[0], sizes[0] - 1, true_risk) < power
        if too_few and at_most(errors[-2], sizes[-1], true_risk) >= power:
            break
        reach *= 2
    peaks = at_most(errors[:-1], sizes[:-1], true_risk) >= power
    troughs = at_most(errors[:-1], sizes[1:] - 1, true_risk) >= power
    holds = len(troughs) - int(np.argmin(troughs[::-1])) if not troughs.all() else 0
    return PowerPlan(int(sizes[holds]), int(errors[holds]), int(sizes[np.argmax(peaks)]))


def _sd(rate: float) -> float:
    return math.sqrt(rate * (1 - rate))


def rows_on_one_file(
    max_risk: float, delta: float, share: float, enough: Callable[[int, int], bool], start: int
) -> tuple[int, int] | None:
    """Return the accepted cases, and the errors that the staircase allows them, once `enough` holds of both.

    The accepted cases are `share` of the file. The power rises in teeth, so it must hold further on too.
    """

    @cache
    def allowed(accepted: int) -> int:
        steps = staircase(math.ceil(accepted / share), max_risk, delta)
        return int(steps.allowed_errors(np.array([accepted]))[0])

    def holds(accepted: int) -> bool:
        sizes = (math.ceil(accepted * growth) for growth in (1, 1.02, 1.04, 1.06))
        return all(allowed(size) >= 0 and enough(size, allowed(size)) for size in sizes)

    low, high = start - 1, start
    while not holds(high):
        low, high = high, high * 3 // 2 + 1
        if high > 100 * start:
            return None
    while high - low > max(1, high // 100):
        middle = (low + high) // 2
        low, high = (low, middle) if holds(middle) else (middle, high)
    return high, allowed(high)
