"""What would settle a gate that is still open."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from statistics import NormalDist
from typing import Literal, TypeAlias

from signoff.metrics.bounds.binomial import upper_bound
from signoff.metrics.bounds.sample import CountedSample
from signoff.metrics.core.cells import Cell
from signoff.metrics.core.estimate import Estimate
from signoff.metrics.core.measures import Limit, jaccard_at
from signoff.metrics.gates.drivers import BoundReach
from signoff.metrics.gates.sample_size import PLANNED_POWER, rows_for_power

Remedy: TypeAlias = Literal["fresh-sample", "needs-cases", "untestable", "more-per-group", "too-close"]

_ANYONE_COULD_COLLECT = 100_000  # rows
_FEW_COULD_COLLECT = 10_000_000


@dataclass(frozen=True)
class FreshSample:
    """What would pass with 80% power if the true value is about the observed one. Approximate."""

    cases: int  # in the measure's denominator
    rows: int  # in all, at the observed mix
    clusters: int | None


def can_be_collected(rows: int, at_hand: int) -> bool:
    """Say whether a sample is within reach of someone who has so many rows now."""
    return rows <= max(_ANYONE_COULD_COLLECT, min(100 * at_hand, _FEW_COULD_COLLECT), 3 * at_hand)


def remedy(limit: Limit, estimate: Estimate, fresh: FreshSample | None) -> Remedy:
    if fresh:
        return "fresh-sample"
    if estimate.value is None or estimate.bound(limit.side) is None:
        return "needs-cases"
    if estimate.k is not None and (limit.side, limit.value) in (("min", 1), ("max", 0)):
        return "untestable"
    return "too-close" if limit.met_by(estimate.value) else "more-per-group"


def difficulty(limit: Limit, estimate: Estimate) -> float:
    """Return the bound's reach over the room that it has. The sample that would do grows with this."""
    value, bound = estimate.value, estimate.bound(limit.side)
    if value is None or bound is None or value == limit.value or not limit.met_by(value):
        return math.inf
    return (bound - value) / (limit.value - value)


def fresh_sample(
    limit: Limit,
    estimate: Estimate,
    whole: CountedSample,
    delta: float | None = None,
    reach: BoundReach | None = None,
) -> FreshSample | None:
    """Return the sample that would settle a gate at the error level `delta`, by default the estimate's."""
    delta = delta or estimate.delta
    value, bound = estimate.value, estimate.bound(limit.side)
    if value is None or bound is None or difficulty(limit, estimate) == math.inf:
        return None
    reach = reach or BoundReach(
        "few-cases", phantom=0, spread=abs(bound - value), room=abs(limit.value - value)
    )
    if reach.room <= 0:
        return None
    if limit.measure == "f1" and not limit.is_difference:
        limit, value, bound = (
            replace(limit, value=jaccard_at(limit.value)),
            jaccard_at(value),
            jaccard_at(bound),
        )
    is_binomial = estimate.method == "clopper-pearson"
    is_of_rows = estimate.k is not None and math.isclose(value, estimate.k / estimate.n, rel_tol=1e-12)
    has_other_causes = reach.driver == "large-cluster" or estimate.method != "gaffke"
    if estimate.k is None or not (is_binomial or (whole.clusters and is_of_rows and not has_other_causes)):
        cases = estimate.n * _growth(reach, estimate.delta, delta)
    else:
        max_risk, risk = (limit.value, value) if limit.side == "max" else (1 - limit.value, 1 - value)
        errors = estimate.k if limit.side == "max" else estimate.n - estimate.k
        effect = 1 if is_binomial else design_effect(errors, estimate.n, abs(bound - value), estimate.delta)
        # No error seen is not none to come, so plan for half of one.
        risk = risk or min(0.5 / (estimate.n / effect + 1), max_risk / 2)
        plan = rows_for_power(max_risk, risk, PLANNED_POWER, delta) if 1e-12 < max_risk < 1 else None
        if plan is None:
            return None
        cases = plan.rows * effect
    growth = Fraction(math.ceil(max(cases, 1)), estimate.n)
    clusters = whole.cluster_count and math.ceil(growth * whole.cluster_count)
    at_hand = max(whole.count(Cell), estimate.n)
    fresh = FreshSample(int(growth * estimate.n), math.ceil(growth * at_hand), clusters)
    return fresh if can_be_collected(fresh.rows, at_hand) else None


def _growth(reach: BoundReach, delta_now: float, delta: float) -> float:
    """Return the g at which phantom / g + spread / √g fits the room, with a margin for the planned power."""
    z = NormalDist().inv_cdf
    spread = reach.spread * (z(PLANNED_POWER) - z(delta)) / -z(delta_now)
    phantom = reach.phantom * math.log(delta) / math.log(delta_now)
    return ((spread + math.sqrt(spread**2 + 4 * reach.room * phantom)) / (2 * reach.room)) ** 2


def design_effect(errors: int, cases: int, reach: float, delta: float) -> float:
    """Return how many times more rows than plain ones a bound takes, if it lies `reach` beyond its rate."""
    widening = reach / (upper_bound(errors, cases, delta) - errors / cases)
    # A bound narrows with the root of the size, or with the size itself where no error was seen.
    return min(max(widening**2 if errors else widening, 1), cases)
