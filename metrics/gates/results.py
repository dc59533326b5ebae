"""Judges gates on their bounds."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, NoReturn, TypeAlias

from signoff.metrics.bounds.estimator import Estimator
from signoff.metrics.choice.certify import MONOTONE
from signoff.metrics.core.estimate import Estimate
from signoff.metrics.core.kinds import MeasureName
from signoff.metrics.core.measures import Limit
from signoff.metrics.gates.differences import Side
from signoff.metrics.gates.drivers import Driver, reach_of
from signoff.metrics.gates.remedies import FreshSample, Remedy, difficulty, fresh_sample, remedy
from signoff.metrics.gates.samples import Samples

Verdict: TypeAlias = Literal["pass", "fail", "inconclusive"]

WORST_FIRST: list[Verdict] = ["fail", "inconclusive", "pass"]


@dataclass(frozen=True)
class GateResult:
    measure: MeasureName
    group: str | None
    result: Verdict
    limit: Limit
    estimate: Estimate
    certificate: str | None = None  # the method that proved it on the rows that chose the policy
    fresh_sample: FreshSample | None = None
    remedy: Remedy | None = None
    driver: Driver | None = None  # what makes its bound wide
    sides: tuple[Side, ...] = ()  # of a difference; then any group in which the measure is undefined

    def __bool__(self) -> NoReturn:
        raise TypeError(
            'A gate is neither true nor false. Test gate.result == "pass", or call result.require().'
        )

    @property
    def bound(self) -> float | None:
        return self.estimate.bound(self.limit.side)

    @property
    def margin(self) -> float:
        """Return how far the bound is on the right side of the limit."""
        if self.bound is None:
            return -math.inf
        return self.bound - self.limit.value if self.limit.side == "min" else self.limit.value - self.bound

    @property
    def is_missed(self) -> bool:
        """Say whether the observed value misses the limit."""
        return not self.limit.met_by(self.estimate.value)

    @property
    def strength(self) -> tuple[int, float]:
        """Return a key that sorts the weakest gate first."""
        return WORST_FIRST.index(self.result), self.margin


@dataclass(frozen=True, kw_only=True)
class GateJudge:
    estimator: Estimator
    certificates: Mapping[MeasureName, str] = field(default_factory=dict)  # the search itself proved these
    certified_gates: int = 1  # that share the error level of a certificate
    blind: frozenset[MeasureName] = frozenset()  # the rows cannot show these, so not even their failure
    more_looks: bool = False  # another is planned

    def results(self, gate: Limit, samples: Samples) -> list[GateResult]:
        """Return a gate's one result, or with `by` its result in each group."""
        scopes = samples.scopes(gate)
        return [self._result(gate, group, samples, len(scopes)) for group in scopes]

    def _result(self, gate: Limit, group: str | None, samples: Samples, groups: int) -> GateResult:
        found = samples.measured(gate, group, self.estimator)
        estimate, at_best = found.estimate, found.estimate.value
        if gate.column or self.more_looks:  # some group or look may miss by chance, so failing takes a bound
            at_best = samples.measured(gate, group, self.estimator.divided(groups)).estimate.at_best(
                gate.side
            )
        certificate = None
        result: Verdict = "inconclusive"
        if at_best is not None and gate.measure not in self.blind and not gate.met_by(at_best):
            result = "fail"
        elif self._is_certified(gate, group, samples):
            certificate, result = self.certificates[gate.measure], "pass"
        elif estimate.holds and gate.met_by(estimate.bound(gate.side)):
            result = "pass"
        return GateResult(gate.measure, group, result, gate, estimate, certificate, sides=found.sides)

    def _is_certified(self, gate: Limit, group: str | None, samples: Samples) -> bool:
        if self.certificates.get(gate.measure) != MONOTONE:
            return gate.measure in self.certificates
        estimate = samples.measured(gate, group, self.estimator.divided(self.certified_gates)).estimate
        return bool(gate.met_by(estimate.bound(gate.side)))


def with_remedy(
    results: list[GateResult], samples: Samples, estimator: Estimator, delta: float | None = None
) -> list[GateResult]:
    """Add what would settle a gate to its hardest open result. `delta` is that of the next test."""
    open_ones = [result for result in results if result.result == "inconclusive"]
    if not open_ones:
        return results
    hardest = max(open_ones, key=lambda result: difficulty(result.limit, result.estimate))
    limit, estimate = hardest.limit, hardest.estimate
    reach = reach_of(limit, hardest.group, estimate, samples, estimator)
    fresh = fresh_sample(limit, estimate, samples.whole, delta, reach)
    driver = reach.driver if reach else None
    remedied = replace(hardest, fresh_sample=fresh, remedy=remedy(limit, estimate, fresh), driver=driver)
    return [remedied if result is hardest else result for result in results]


def worst(results: Iterable[Verdict]) -> Verdict | None:
    return min(results, key=WORST_FIRST.index, default=None)
