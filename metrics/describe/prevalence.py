"""Precision and cost at other base rates, if the scores within each class keep their distribution."""

from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from typing import Any

from signoff.metrics.bounds.estimator import Estimator
from signoff.metrics.bounds.melded import ClassPart, Count, ratio_bounds
from signoff.metrics.bounds.sample import CountedSample
from signoff.metrics.choice.search import unconstrained
from signoff.metrics.core.cells import NEGATIVES, POSITIVES, Cell
from signoff.metrics.core.costs import Prices
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.estimate import Estimate, Standing
from signoff.metrics.core.measures import RATES, Measure, measure
from signoff.metrics.core.policy import Policy, Threshold


@dataclass(frozen=True)
class Cheapest:
    prevalence: float
    best_threshold: Threshold | None = None
    best: Policy | None = None  # None beside a policy that is more than one threshold
    best_cost: float | None = None  # the mean


@dataclass(frozen=True, kw_only=True)
class AtPrevalence(Cheapest):
    precision: Estimate
    cost: Estimate


def cheapest_at(vertices: CountTable, prices: Prices, prevalence: float) -> Cheapest:
    """Return the cheapest policy at another prevalence. The table must have both classes."""
    exact, sums = Fraction(repr(prevalence)), vertices.in_service
    each = Fraction(sums.rows, vertices.rows)  # so that a total is a mean
    best = unconstrained(
        vertices, prices.weighted(each * exact / sums.positives, each * (1 - exact) / sums.negatives)
    )
    return Cheapest(prevalence, best.threshold, best.policy, best.total_cost)


def at_prevalences(
    cheapest: list[Cheapest], sample: CountedSample, estimator: Estimator
) -> tuple[AtPrevalence, ...]:
    found: list[dict[str, Any]] = [
        vars(at) | at_prevalence(at.prevalence, sample, estimator) for at in cheapest
    ]
    return tuple(AtPrevalence(**fields) for fields in found)


def at_prevalence(share: float, sample: CountedSample, estimator: Estimator) -> dict[str, Estimate]:
    """Estimate the precision and the cost at this share of positives.

    The bounds hold for every share at once. Precision is melded from two plain counts, where the rows are
    such. Otherwise each class is bounded at δ/2.
    """
    halved = estimator.divided(2)
    hits, alarms = (
        halved.like("cost", RATES[name].measure, sample) for name in ("recall", "false_positive_rate")
    )
    positive_cost, negative_cost = (
        halved.priced("cost", partial(_cost_within, cells), sample) for cells in (POSITIVES, NEGATIVES)
    )
    parts = hits, alarms, positive_cost, negative_cost
    weakest = next((part for part in parts if part.standing is not Standing.GUARANTEED), hits)
    undefined = Estimate(
        n=hits.n + alarms.n,
        value=None,
        delta=estimator.delta,
        formula="by-class/1",
        standing=weakest.standing,
    )

    def precision() -> Estimate:
        if not (hits.k or alarms.k):
            return undefined
        (hit, hit_low, hit_high), (alarm, alarm_low, alarm_high) = _triple(hits), _triple(alarms)
        pairs = (hit, alarm), (hit_low, alarm_high), (hit_high, alarm_low)
        value, lower, upper = (share * t / (share * t + (1 - share) * f) for t, f in pairs)
        caught, false = Count.behind(hits), Count.behind(alarms)
        if estimator.superseded or not (caught and false):
            return replace(undefined, value=value, lower=lower, upper=upper)
        classes = ClassPart(caught, (0, share), (0, share)), ClassPart(false, (0, 0), (0, 1 - share))
        lower, upper = ratio_bounds(classes, estimator.delta)
        return replace(
            undefined, value=value, lower=min(lower, value), upper=max(upper, value), formula="melded/1"
        )

    def cost() -> Estimate:
        pairs = zip(_triple(positive_cost), _triple(negative_cost), strict=True)
        value, lower, upper = (share * positive + (1 - share) * negative for positive, negative in pairs)
        return replace(undefined, value=value, lower=lower, upper=upper)

    return {"precision": precision(), "cost": cost()}


def _cost_within(cells: tuple[Cell, ...], prices: Prices) -> Measure:
    return measure("cost", prices).within(cells)


def _triple(estimate: Estimate) -> tuple[float, float, float]:
    assert estimate.value is not None and estimate.lower is not None and estimate.upper is not None
    return estimate.value, estimate.lower, estimate.upper
