"""Judges gates on their bounds."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Literal, NoReturn, TypeAlias

from signoff.metrics.core.estimate import Estimate
from signoff.metrics.core.kinds import MeasureName
from signoff.metrics.core.measures import Limit
from signoff.metrics.designs.estimator import Estimator
from signoff.metrics.designs.sample import NOTHING, Sample
from signoff.metrics.judging.differences import Rival, Side, from_baseline, largest_gap
from signoff.metrics.judging.remedies import FreshSample, Remedy, difficulty, fresh_sample, remedy

Verdict: TypeAlias = Literal["pass", "fail", "inconclusive"]

WORST_FIRST: list[Verdict] = ["fail", "inconclusive", "pass"]


@dataclass(frozen=True)
class GateResult:
    measure: MeasureName
    group: str | None
    result: Verdict
    limit: Limit
    estimate: Estimate
    fresh_sample: FreshSample | None = None
    remedy: Remedy | None = None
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
        """How far the bound is on the right side of the limit."""
        if self.bound is None:
            return -math.inf
        return self.bound - self.limit.value if self.limit.side == "min" else self.limit.value - self.bound

    @property
    def is_missed(self) -> bool:
        """As observed."""
        return not self.limit.met_by(self.estimate.value)

    @property
    def strength(self) -> tuple[int, float]:
        """Sorts the weakest first."""
        return WORST_FIRST.index(self.result), self.margin


@dataclass(frozen=True, kw_only=True)
class Judge:
    estimator: Estimator
    certified: frozenset[MeasureName] = frozenset()  # the search itself proved the gates on these
    blind: frozenset[MeasureName] = frozenset()  # the rows cannot show these, so not even their failure
    more_looks: bool = False  # another is planned

    def judge(
        self,
        gates: list[Limit],
        whole: Sample,
        groups: Mapping[str, Mapping[str, Sample]],
        rival: Rival | None = None,
    ) -> tuple[GateResult, ...]:
        results: list[GateResult] = []
        for gate in gates:
            parts: dict[str | None, Sample] = (
                dict(groups[gate.column].items()) if gate.column else {None: whole}
            )
            if gate.between:
                judged = [self._between(gate, {str(group): part for group, part in parts.items()})]
            elif gate.against:
                judged = [self._against(gate, whole, rival or Rival(NOTHING, NOTHING))]
            else:
                judged = [self._one(gate, group, part, len(parts)) for group, part in parts.items()]
            open_ones = [result for result in judged if result.result == "inconclusive"]
            hardest = max(open_ones, key=lambda result: difficulty(gate, result.estimate), default=None)
            results += [
                self._with_remedy(result, whole) if result is hardest else result for result in judged
            ]
        return tuple(results)

    def _one(self, gate: Limit, group: str | None, sample: Sample, groups: int) -> GateResult:
        estimate = self.estimator.named(gate.measure, sample, gate.by_amount)
        at_best = estimate.value
        if gate.by or self.more_looks:  # some group or look may miss by chance, so failing takes a bound
            at_best = (
                self.estimator.divided(groups).named(gate.measure, sample, gate.by_amount).at_best(gate.side)
            )
        return GateResult(gate.measure, group, self._verdict(gate, estimate, at_best), gate, estimate)

    def _between(self, gate: Limit, groups: Mapping[str, Sample]) -> GateResult:
        """The largest of several gaps is too large by chance, so failing takes a bound."""
        gap = largest_gap(gate.measure, groups, self.estimator, gate.by_amount)
        result = self._verdict(gate, gap.estimate, gap.estimate.lower)
        return GateResult(gate.measure, None, result, gate, gap.estimate, sides=gap.sides)

    def _against(self, gate: Limit, whole: Sample, rival: Rival) -> GateResult:
        gap = from_baseline(gate, whole, rival, self.estimator)
        at_best = gap.estimate.at_best(gate.side) if self.more_looks else gap.estimate.value
        result = self._verdict(gate, gap.estimate, at_best)
        return GateResult(gate.measure, None, result, gate, gap.estimate, sides=gap.sides)

    def _verdict(self, gate: Limit, estimate: Estimate, at_best: float | None) -> Verdict:
        if at_best is not None and gate.measure not in self.blind and not gate.met_by(at_best):
            return "fail"
        if gate.measure in self.certified or (estimate.holds and gate.met_by(estimate.bound(gate.side))):
            return "pass"
        return "inconclusive"

    def _with_remedy(self, gate: GateResult, whole: Sample) -> GateResult:
        fresh = fresh_sample(gate.limit, gate.estimate, whole)
        return replace(gate, fresh_sample=fresh, remedy=remedy(gate.limit, gate.estimate, fresh))


def worst(results: Iterable[Verdict]) -> Verdict | None:
    return min(results, key=WORST_FIRST.index, default=None)
