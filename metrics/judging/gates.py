"""Judges gates on their bounds, and says what sample would settle one that is open."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from statistics import NormalDist
from typing import Literal, TypeAlias

from signoff.metrics.core.costs import Prices
from signoff.metrics.core.measures import Limit, MeasureName
from signoff.metrics.designs.binomial import upper_bound
from signoff.metrics.designs.design import Estimate
from signoff.metrics.designs.outcome import Outcome
from signoff.metrics.judging.planning import PLANNED_POWER, rows_for_power

Evidence: TypeAlias = Literal["held-out", "prespecified", "certified", "exploratory"]
Verdict: TypeAlias = Literal["pass", "fail", "inconclusive"]

_GRAVEST_FIRST: list[Verdict] = ["fail", "inconclusive", "pass"]


@dataclass(frozen=True)
class FreshSample:
    """What would pass with 80% power if the true value is about the observed one. Approximate."""

    cases: int  # in the measure's denominator
    rows: int  # in all, at the observed mix
    clusters: int | None


@dataclass(frozen=True)
class GateResult:
    measure: MeasureName
    group: str | None
    result: Verdict
    limit: Limit
    estimate: Estimate
    fresh_sample: FreshSample | None = None

    @property
    def bound(self) -> float | None:
        return self.estimate.bound(self.limit.side)

    @property
    def margin(self) -> float:
        """How far the bound is on the right side of the limit."""
        if self.bound is None:
            return -math.inf
        return (self.bound - self.limit.value) * (1 if self.limit.side == "min" else -1)

    @property
    def gravity(self) -> tuple[int, float]:
        """Sorts the gravest first."""
        return _GRAVEST_FIRST.index(self.result), self.margin


@dataclass(frozen=True)
class Judge:
    prices: Prices
    delta: float
    evidence: Evidence

    def judge(
        self, gates: list[Limit], outcome: Outcome, groups: Mapping[str, Mapping[str, Outcome]]
    ) -> tuple[GateResult, ...]:
        results: list[GateResult] = []
        for gate in gates:
            parts: dict[str | None, Outcome] = dict(groups[gate.by].items()) if gate.by else {None: outcome}
            judged = [self._one(gate, group, part, len(parts)) for group, part in parts.items()]
            open_ones = [result for result in judged if result.result == "inconclusive"]
            widest = min(open_ones, key=lambda result: result.margin, default=None)
            results += [
                replace(result, fresh_sample=_fresh_sample(result, outcome)) if result is widest else result
                for result in judged
            ]
        return tuple(results)

    def _one(self, gate: Limit, group: str | None, outcome: Outcome, groups: int) -> GateResult:
        estimate = outcome.measure(gate.measure, self.prices, self.delta)
        at_best = estimate.value
        if gate.by:  # among many groups some miss by chance, so failing takes a corrected bound
            corrected = outcome.measure(gate.measure, self.prices, self.delta / groups)
            at_best = corrected.at_best(gate.side)
        result: Verdict = "inconclusive"
        if at_best is not None and not gate.met_by(at_best):
            result = "fail"
        elif self.evidence == "certified" or (
            self.evidence != "exploratory" and gate.met_by(estimate.bound(gate.side))
        ):
            result = "pass"
        return GateResult(gate.measure, group, result, gate, estimate)


def worst(results: Iterable[Verdict]) -> Verdict | None:
    return min(results, key=_GRAVEST_FIRST.index, default=None)


def _fresh_sample(gate: GateResult, whole: Outcome) -> FreshSample | None:
    estimate, limit, bound = gate.estimate, gate.limit, gate.bound
    value = estimate.value
    if value is None or bound is None or value == limit.value or not limit.met_by(value):
        return None
    if gate.measure == "cost":
        z = NormalDist().inv_cdf
        allowance = 1 + z(PLANNED_POWER) / z(1 - estimate.delta)
        cases = estimate.n * (allowance * (bound - value) / (limit.value - value)) ** 2
    else:
        max_risk, risk = (limit.value, value) if limit.side == "max" else (1 - limit.value, 1 - value)
        effect = _design_effect(gate) if whole.clusters else 1
        # No error seen is not none to come, so plan for half of one.
        risk = risk or min(0.5 / (estimate.n / effect + 1), max_risk / 2)
        plan = rows_for_power(max_risk, risk, PLANNED_POWER, estimate.delta) if 1e-12 < max_risk < 1 else None
        if plan is None:
            return None
        cases = plan.rows * effect
    growth = Fraction(math.ceil(max(cases, 1)), estimate.n)
    clusters = whole.cluster_count and math.ceil(growth * whole.cluster_count)
    return FreshSample(int(growth * estimate.n), math.ceil(growth * sum(whole.cells)), clusters)


def _design_effect(gate: GateResult) -> float:
    """How many times more clustered rows than independent ones give a bound this tight."""
    estimate, bound = gate.estimate, gate.bound
    assert estimate.k is not None and estimate.value is not None and bound is not None
    errors = estimate.k if gate.limit.side == "max" else estimate.n - estimate.k
    independent = upper_bound(errors, estimate.n, estimate.delta) - errors / estimate.n
    widening = abs(bound - estimate.value) / independent
    # A bound narrows with the root of the size, or with the size itself where no error was seen.
    return min(max(widening**2 if errors else widening, 1), estimate.n)
