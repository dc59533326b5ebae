"""How a measured rate enters a bound: at its own Clopper-Pearson limits, which take half of the error level.

A measure moves only one way with each such rate. So a one-sided bound rests on only one limit of each, and
the worst of the bounds at those limits holds.
"""

from dataclasses import replace
from fractions import Fraction
from itertools import product

from signoff.metrics.bounds import binomial
from signoff.metrics.core.costs import Prices
from signoff.metrics.core.kinds import MeasureName
from signoff.metrics.core.measured import MeasuredRate

FORMULA = "measured-rates/1"


def _limits(rate: MeasuredRate, delta: float) -> tuple[float, float]:
    return binomial.lower_bound(*rate, delta), binomial.upper_bound(*rate, delta)


def as_known(prices: Prices) -> Prices:
    """Return the prices with the reviewers' rates taken as exact."""
    return replace(prices, measured_recall=None, measured_specificity=None)


def prices_at_limits(prices: Prices, name: MeasureName, delta: float) -> list[Prices]:
    """Return the prices at each limit of the reviewers' measured rates, if this measure rests on any."""
    rates = {}
    if name in ("miss_rate", "cost") and prices.measured_recall:
        rates["overlooked"] = prices.measured_recall
    if name == "cost" and prices.measured_specificity:
        rates["misjudged"] = prices.measured_specificity
    errors = {
        field: [1 - Fraction(limit) for limit in _limits(rate, delta / len(rates))]
        for field, rate in rates.items()
    }
    corners = product(
        errors.get("overlooked", [prices.overlooked]), errors.get("misjudged", [prices.misjudged])
    )
    return [replace(as_known(prices), overlooked=a, misjudged=b) for a, b in corners] if rates else []


def odds_at_limits(prevalence: MeasuredRate, delta: float) -> list[Fraction]:
    """Return the odds of a positive at each limit of a measured prevalence, over the measured odds."""
    measured = prevalence.k / (prevalence.n - prevalence.k)
    odds = (limit / (1 - limit) / measured for limit in _limits(prevalence, delta))
    return [Fraction(f"{each:.9g}") for each in odds]
