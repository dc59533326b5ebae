"""Bounds on a difference in any measure: from the baseline, or between groups."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from heapq import nlargest, nsmallest

from signoff.metrics.bounds import binomial, melded, paired_ratio
from signoff.metrics.bounds.estimator import Estimator
from signoff.metrics.bounds.melded import Count
from signoff.metrics.bounds.sample import NOTHING, CountedSample, Rival
from signoff.metrics.core.estimate import Estimate, Standing
from signoff.metrics.core.kinds import MeasureName
from signoff.metrics.core.measures import Limit, Measure, cells_of, events_and_size, measure
from signoff.metrics.gates.contrasts import paired, side_by_side

_ENDLESS = 1e4  # e to the minus this is 0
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


def from_baseline(gate: Limit, own: CountedSample, estimator: Estimator) -> Gap:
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
        found = replace(_minus(first, second, _less(ours, theirs), estimator), n=first.n)
        if found.value is not None and not estimator.superseded:
            found = _on_the_same_rows(gate, found, own, rival, estimator)
    return Gap(gate.measure, found, (Side(None, first.value), Side(None, second.value)))


def _on_the_same_rows(
    gate: Limit, apart: Estimate, own: CountedSample, rival: Rival, estimator: Estimator
) -> Estimate:
    """Replace two subtracted bounds by one on the pairs, where the measure and the design have such a one."""
    joint = rival.joint
    if gate.measure == "roc_auc":
        if not rival.blocks:
            return apart
        return _within(apart, estimator.of_blocks(rival.blocks, own, paired=True), "blocks/1")
    if (
        own.gaps
        or joint.gaps
        or not gate.is_paired_ratio
        or estimator.design.name in ("by-class", "stratified")
    ):
        return apart
    by_cell = side_by_side(events_and_size(gate.measure, estimator.prices.kind), joint)
    # The cases that either model's measure takes in are the units, so their caps are the claim's.
    either = Measure({cell: Fraction(int(row[0] > 0)) for cell, row in enumerate(by_cell) if row.any()})
    units = estimator.like(gate.measure, either, joint)
    largest = units.largest_unit or getattr(estimator.design, "max_cluster", None) or 1
    found = replace(units, k=None, n=apart.n, value=apart.value)
    return _within(found, paired_ratio.bounds(joint, by_cell, largest, estimator.delta), "paired-ratio/1")


def _within(found: Estimate, bounds: tuple[float, float], formula: str) -> Estimate:
    assert found.value is not None
    return replace(
        found, lower=min(bounds[0], found.value), upper=max(bounds[1], found.value), formula=formula
    )


def largest_gap(
    name: MeasureName,
    groups: Mapping[str, CountedSample],
    estimator: Estimator,
    by_amount: bool = False,
    least_cases: int = 0,
    ratio: bool = False,
) -> Gap:
    """Bound the largest gap. The upper bound needs only the truly widest pair to hold, and the lower all.

    Plain counts are melded. Otherwise two groups' own bounds are subtracted. With `ratio` the gap is
    given as the lowest value over the highest, so its two bounds change places.
    """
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
        return Gap(name, replace(nothing, k=None, formula=_two_bounds(estimator)), lacking[:1], least_cases)
    ordered = sorted(defined, key=lambda group: defined[group].value or 0)
    high, low = ordered[-1], ordered[0]
    highest, lowest = (estimator.exact(name, groups[group], by_amount) for group in (high, low))
    found = _minus(defined[high], defined[low], _less(highest, lowest), estimator)
    counts = [count for estimate in defined.values() if (count := Count.behind(estimate))]
    are_plain = len(counts) == len(defined)
    if ratio:
        if are_plain:
            bounds, formula = _melded_ratio(counts, len(groups), estimator.delta), "melded-ratio/1"
        else:
            bounds, formula = _ratio_of_bounds(defined, each(2 * len(groups))), "two-bounds-ratio/1"
        found = replace(found, value=None, lower=None, upper=None, formula=formula)
        if highest and lowest is not None:
            found = _within(replace(found, value=float(lowest / highest)), bounds, formula)
    elif are_plain and not estimator.superseded:
        found = _within(found, _melded_gap(counts, len(groups), estimator.delta), "melded/1")
    else:
        together = each(2 * len(groups))
        lower = _widest({group: (e.lower, e.upper) for group, e in together.items() if group in defined})
        upper = _widest({group: (e.upper, e.lower) for group, e in defined.items()})
        found = replace(found, lower=max(lower, 0), upper=upper)
    if lacking:  # that group could be anywhere
        found = replace(found, lower=None) if ratio else replace(found, upper=None)
    found = replace(found, standing=min((e.standing for e in defined.values()), key=_WEAKEST_FIRST.index))
    sides = Side(high, defined[high].value), Side(low, defined[low].value), *lacking[:1]
    return Gap(name, found, sides, least_cases)


def _melded_gap(counts: list[Count], groups: int, delta: float) -> tuple[float, float]:
    """Return both bounds on the largest gap. The lower shares δ among all ordered pairs of the groups."""
    each = delta / (groups * (groups - 1))
    lower = _over_pairs(
        counts,
        [
            (binomial.lower_bound(*c, math.sqrt(each)), binomial.upper_bound(*c, math.sqrt(each)))
            for c in counts
        ],
        lambda high, low, at_least: melded.lower_difference(high, low, each, at_least),
    )
    upper = _over_pairs(
        counts,
        [(binomial.upper_bound(*c, delta / 2), binomial.lower_bound(*c, delta / 2)) for c in counts],
        lambda high, low, at_least: melded.upper_difference(high, low, delta, at_least),
    )
    return lower, upper


def _melded_ratio(counts: list[Count], groups: int, delta: float) -> tuple[float, float]:
    """Return both bounds on the lowest rate over the highest. In logarithms that is the largest gap."""
    each = delta / (groups * (groups - 1))
    root = math.sqrt(each)
    widest = _over_pairs(
        counts,
        [
            (_log(binomial.upper_bound(*c, delta / 2)), _log(binomial.lower_bound(*c, delta / 2)))
            for c in counts
        ],
        lambda high, low, at_least: max(-_log(melded.lower_quotient(low, high, delta)), at_least),
    )
    narrowest = _over_pairs(
        counts,
        [(_log(binomial.lower_bound(*c, root)), _log(binomial.upper_bound(*c, root))) for c in counts],
        lambda high, low, at_least: max(-_log(melded.upper_quotient(low, high, each)), at_least),
    )
    return math.exp(-widest), math.exp(-narrowest)


def _ratio_of_bounds(halves: Mapping[str, Estimate], together: Mapping[str, Estimate]) -> tuple[float, float]:
    """Return both bounds on the lowest rate over the highest, from each group's own bounds."""
    widest = _widest({group: (_log(e.upper), _log(e.lower)) for group, e in halves.items()})
    narrowest = _widest(
        {group: (_log(together[group].lower), _log(together[group].upper)) for group in halves}
    )
    return math.exp(-widest), math.exp(-max(narrowest, 0))


def _log(rate: float | None) -> float:
    """Return a rate's logarithm. That of 0 is finite, so that two of them can be subtracted."""
    return math.log(rate) if rate else -_ENDLESS


def _over_pairs(
    counts: list[Count], ends: list[tuple[float, float]], bound: Callable[[Count, Count, float], float]
) -> float:
    """Return the largest bound of any ordered pair, or 0.

    A pair's bound is at most one group's first end less the other's second, which rules out most pairs.
    """
    places, found, tried = range(len(counts)), 0.0, set()
    lows = sorted(places, key=lambda at: ends[at][1])
    for high in sorted(places, key=lambda at: -ends[at][0]):
        for low in lows:
            if ends[high][0] - ends[low][1] <= found:
                break
            if high != low and (pair := (counts[high], counts[low])) not in tried:
                tried.add(pair)
                found = bound(*pair, found)
    return found


def _widest(ends: Mapping[str, tuple[float | None, float | None]]) -> float:
    """Return the most that one group's first number exceeds another group's second."""
    firsts = nlargest(2, ((first or 0, group) for group, (first, _) in ends.items()))
    seconds = nsmallest(2, ((second or 0, group) for group, (_, second) in ends.items()))
    return max(first - second for first, one in firsts for second, other in seconds if one != other)


def _less(one: Fraction | float | None, other: Fraction | float | None) -> float | None:
    return None if one is None or other is None else float(one - other)


def _two_bounds(estimator: Estimator) -> str:
    return "two-bounds/1" if estimator.superseded else "two-bounds/2"


def _minus(first: Estimate, second: Estimate, value: float | None, estimator: Estimator) -> Estimate:
    """Bound the difference of two estimates at δ/2. `value` is that difference, rounded only once."""
    return Estimate(
        n=first.n + second.n,
        value=value,
        lower=_less(first.lower, second.upper),
        upper=_less(first.upper, second.lower),
        delta=estimator.delta,
        formula=_two_bounds(estimator),
        standing=min(first.standing, second.standing, key=_WEAKEST_FIRST.index),
        largest_unit=first.largest_unit
        and min(first.largest_unit, second.largest_unit or first.largest_unit),
        largest_weight=first.largest_weight or second.largest_weight,
        largest_amount=first.largest_amount or second.largest_amount,
        max_amount=first.max_amount or second.max_amount,
        above_cap=first.above_cap,
    )
