"""Bounds on a difference in any measure: from the baseline, or between groups."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from heapq import nlargest, nsmallest

from signoff.metrics.bounds.estimator import Estimator
from signoff.metrics.bounds.sample import NOTHING, Rival, Sample
from signoff.metrics.core.estimate import Estimate, Standing
from signoff.metrics.core.kinds import MeasureName
from signoff.metrics.core.measures import Limit, cells_of, measure
from signoff.metrics.gates.contrasts import paired

_WEAKEST_FIRST = list(reversed(Standing))


@dataclass(frozen=True)
class Side:
    """One of the two figures in a difference. The baseline and this model have no group."""

    group: str | None
    value: float | None


@dataclass(frozen=True)
class Gap:
    """The first side minus the second."""

    measure: MeasureName
    estimate: Estimate
    sides: tuple[Side, ...]
    least_cases: int = 0  # that a group needed to have a part


def from_baseline(gate: Limit, own: Sample, estimator: Estimator) -> Gap:
    rival = own.rival or Rival(NOTHING, NOTHING)
    first, second = (
        estimator.divided(2).named(gate.measure, sample, gate.by_amount) for sample in (own, rival.sample)
    )
    if gate.is_paired and own.rival:
        found = estimator.priced(
            gate.measure,
            lambda prices: paired(measure(gate.measure, prices, gate.by_amount), rival.joint),
            rival.joint,
        )
    else:
        ours, theirs = (
            estimator.exact(gate.measure, sample, gate.by_amount) for sample in (own, rival.sample)
        )
        found = replace(_minus(first, second, _less(ours, theirs), estimator.delta), n=first.n)
    return Gap(gate.measure, found, (Side(None, first.value), Side(None, second.value)))


def largest_gap(
    name: MeasureName,
    groups: Mapping[str, Sample],
    estimator: Estimator,
    by_amount: bool = False,
    least_cases: int = 0,
) -> Gap:
    """The upper bound needs the widest pair to hold, so each group gets δ/2. The lower needs all of them."""

    cells = cells_of(name, estimator.prices.kind)
    groups = {group: sample for group, sample in groups.items() if sample.count(cells) >= least_cases}

    def each(ways: int) -> dict[str, Estimate]:
        divided = estimator.divided(ways)
        return {group: divided.named(name, sample, by_amount) for group, sample in groups.items()}

    halves = each(2)
    defined = {group: found for group, found in halves.items() if found.value is not None}
    lacking = tuple(Side(group, None) for group in halves if group not in defined)
    if len(defined) < 2:
        nothing = estimator.named(name, NOTHING)
        return Gap(name, replace(nothing, k=None, formula="two-bounds/1"), lacking[:1], least_cases)
    ordered = sorted(defined, key=lambda group: defined[group].value or 0)
    high, low = ordered[-1], ordered[0]
    highest, lowest = (estimator.exact(name, groups[group], by_amount) for group in (high, low))
    found = _minus(defined[high], defined[low], _less(highest, lowest), estimator.delta)
    together = each(2 * len(groups))
    found = replace(
        found,
        lower=max(
            _widest({group: (e.lower, e.upper) for group, e in together.items() if group in defined}), 0
        ),
        upper=None if lacking else _widest({group: (e.upper, e.lower) for group, e in defined.items()}),
        standing=min((e.standing for e in defined.values()), key=_WEAKEST_FIRST.index),
    )
    sides = Side(high, defined[high].value), Side(low, defined[low].value), *lacking[:1]
    return Gap(name, found, sides, least_cases)


def _widest(ends: Mapping[str, tuple[float | None, float | None]]) -> float:
    """The most that one group's first number exceeds another group's second."""
    firsts = nlargest(2, ((first or 0, group) for group, (first, _) in ends.items()))
    seconds = nsmallest(2, ((second or 0, group) for group, (_, second) in ends.items()))
    return max(first - second for first, one in firsts for second, other in seconds if one != other)


def _less(one: Fraction | float | None, other: Fraction | float | None) -> float | None:
    return None if one is None or other is None else float(one - other)


def _minus(first: Estimate, second: Estimate, value: float | None, delta: float) -> Estimate:
    """Bound the difference of two estimates at δ/2. `value` is that difference, rounded only once."""
    return Estimate(
        n=first.n + second.n,
        value=value,
        lower=_less(first.lower, second.upper),
        upper=_less(first.upper, second.lower),
        delta=delta,
        formula="two-bounds/1",
        standing=min(first.standing, second.standing, key=_WEAKEST_FIRST.index),
        largest_unit=first.largest_unit
        and min(first.largest_unit, second.largest_unit or first.largest_unit),
        largest_weight=first.largest_weight or second.largest_weight,
        largest_amount=first.largest_amount or second.largest_amount,
        max_amount=first.max_amount or second.max_amount,
        above_cap=first.above_cap,
    )
