"""Precision and cost at other base rates, if the scores within each class keep their distribution."""

from dataclasses import dataclass, replace
from fractions import Fraction

from signoff.metrics.choice.search import unconstrained
from signoff.metrics.core.costs import Prices
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.estimate import Estimate
from signoff.metrics.core.kinds import KINDS
from signoff.metrics.core.measures import RATES, Measure
from signoff.metrics.core.policy import Policy, Threshold
from signoff.metrics.designs.estimator import Estimator
from signoff.metrics.designs.sample import Sample


@dataclass(frozen=True)
class Cheapest:
    prevalence: float
    best_threshold: Threshold | None
    best: Policy
    best_cost: float  # the mean


@dataclass(frozen=True)
class AtPrevalence(Cheapest):
    precision: Estimate
    cost: Estimate


def cheapest_at(vertices: CountTable, prices: Prices, prevalence: float) -> Cheapest:
    """Needs both classes."""
    exact = Fraction(repr(prevalence))
    best = unconstrained(
        vertices, prices.weighted(exact / vertices.positives, (1 - exact) / vertices.negatives)
    )
    return Cheapest(prevalence, best.threshold, best.policy, best.total_cost)


def at_prevalences(
    cheapest: list[Cheapest], sample: Sample, estimator: Estimator
) -> tuple[AtPrevalence, ...]:
    """Each class is bounded at delta / 2, so the bounds hold for every prevalence at once."""
    if not cheapest:
        return ()
    halved, prices = estimator.divided(2), estimator.prices
    hits, alarms = (
        halved.like("cost", RATES[name].measure, sample) for name in ("recall", "false_positive_rate")
    )
    positive_cost, negative_cost = (
        halved.like(
            "cost",
            Measure(
                {cell: prices.cells[cell] for cell in KINDS[prices.kind].cells if cell.positive == positive}
            ),
            sample,
        )
        for positive in (True, False)
    )
    undefined = Estimate(
        n=hits.n + alarms.n, value=None, delta=estimator.delta, method="by-class", standing=hits.standing
    )

    def precision(share: float) -> Estimate:
        if not (hits.k or alarms.k):
            return undefined
        (hit, hit_low, hit_high), (alarm, alarm_low, alarm_high) = _triple(hits), _triple(alarms)
        pairs = (hit, alarm), (hit_low, alarm_high), (hit_high, alarm_low)
        value, lower, upper = (share * t / (share * t + (1 - share) * f) for t, f in pairs)
        return replace(undefined, value=value, lower=lower, upper=upper)

    def cost(share: float) -> Estimate:
        pairs = zip(_triple(positive_cost), _triple(negative_cost), strict=True)
        value, lower, upper = (share * positive + (1 - share) * negative for positive, negative in pairs)
        return replace(undefined, value=value, lower=lower, upper=upper)

    return tuple(
        AtPrevalence(
            at.prevalence,
            at.best_threshold,
            at.best,
            at.best_cost,
            precision(at.prevalence),
            cost(at.prevalence),
        )
        for at in cheapest
    )


def _triple(estimate: Estimate) -> tuple[float, float, float]:
    assert estimate.value is not None and estimate.lower is not None and estimate.upper is not None
    return estimate.value, estimate.lower, estimate.upper
