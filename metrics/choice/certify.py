"""Which thresholds meet a limit with confidence, although the same rows will choose among them."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, Literal, TypeAlias

import numpy as np

from signoff.metrics.bounds.binomial import at_most, most_events
from signoff.metrics.bounds.design import Design
from signoff.metrics.bounds.sample import CountedSample
from signoff.metrics.choice.region import rate_counts
from signoff.metrics.core.cases import Floats, Ints, LeftOut, Mask, flagging_sign
from signoff.metrics.core.cells import Action, Cell
from signoff.metrics.core.costs import Prices
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.kinds import KINDS, Kind
from signoff.metrics.core.measures import RATES, Limit, has_fixed_denominator
from signoff.metrics.core.policy import Policy

Runs: TypeAlias = tuple[tuple[int, int], ...]  # first and last candidate of each unbroken stretch
Search: TypeAlias = Literal["staircase", "sgr"]

MONOTONE = "monotone/1"
_EXACT_VARIANCE = 50_000  # beyond it the walk's distribution is too wide to carry


@dataclass(frozen=True, eq=False)
class Staircase:
    """Step i certifies any threshold that accepts at least `ranks[i]` rows with at most `errors[i]`."""

    errors: Ints
    ranks: Ints
    spent: float  # the chance that a walk at the limit meets a step, or a bound on it

    def allowed_errors(self, accepted: Ints) -> Ints:
        return np.append(-1, self.errors)[np.searchsorted(self.ranks, accepted, "right")]


@lru_cache(maxsize=32)
def staircase(n: int, rate: float, delta: float) -> Staircase:
    """Return an alpha-spending boundary for a Bernoulli walk, in the manner of Lan and DeMets 1983.

    >>> staircase(149, 0.02, 0.05).ranks.tolist()
    [149]
    """
    ranks = [1]
    while ranks[-1] < n:
        ranks.append(min(n, ranks[-1] + 1 + ranks[-1] // 100))
    looks = np.array(ranks)
    budgets = delta * (1 - 1e-9) * np.sqrt(looks / n)
    carried = int(np.count_nonzero(looks * rate * (1 - rate) <= _EXACT_VARIANCE))
    errors, spent = _spend_exactly(ranks[:carried], budgets[:carried], rate)
    # The later looks each spend their own increment, whatever the walk did before.
    later = most_events(looks[carried:], rate, np.diff(budgets, prepend=0)[carried:])
    spent += float(at_most(later[later >= 0], looks[carried:][later >= 0], rate).sum())
    highest = np.maximum.accumulate(np.concatenate([[-1], errors, later]))
    rises = np.diff(highest) > 0
    return Staircase(highest[1:][rises], looks[rises], spent)


def _spend_exactly(ranks: list[int], budgets: Floats, rate: float) -> tuple[list[int], float]:
    """Carry the distribution of the walks that have met no step yet; `walk[0]` has `floor` errors."""
    walk, floor, spent, previous, errors = np.ones(1), 0, 0.0, 0, []
    for rank, budget in zip(ranks, budgets.tolist(), strict=True):
        fewest, added = _binomial(rank - previous, rate)
        floor, previous = floor + fewest, rank
        walk = np.convolve(walk, added)[: _likely_events(rank, rate)[1] - floor + 1]
        mass = np.cumsum(walk)
        taken = int(np.searchsorted(mass, budget - spent, "right"))
        spent += float(mass[taken - 1]) if taken else 0.0
        walk, floor = walk[taken:], floor + taken
        errors.append(floor - 1)
    return errors, spent


def _likely_events(trials: int, rate: float) -> tuple[int, int]:
    reach = 8 * math.sqrt(trials * rate * (1 - rate)) + 20
    return max(0, math.floor(trials * rate - reach)), min(trials, math.ceil(trials * rate + reach))


def _binomial(trials: int, rate: float) -> tuple[int, Floats]:
    """Return the likely part of a binomial distribution, after the count at which it starts.

    It is built from ratios, which stay exact at any size.
    """
    fewest, most = _likely_events(trials, rate)
    events = np.arange(fewest, most)
    logs = np.append(0.0, np.cumsum(np.log((trials - events) / (events + 1) * rate / (1 - rate))))
    chances = np.exp(logs - logs.max())
    return fewest, chances / chances.sum()


def sgr(errors: Ints, accepted: Ints, rate: float, delta: float) -> Mask:
    """Mark the steps that pass the search of Geifman and El-Yaniv 2017. `accepted` must ascend."""
    n = int(accepted[-1])
    steps = max(1, (n - 1).bit_length())
    passed, low, high = np.zeros(len(accepted), np.bool_), 1, n
    for _ in range(steps):
        position = (low + high + 1) // 2  # counted from the least confident row
        at = np.searchsorted(accepted, n - position + 1)
        passed[at] = at_most(errors[at], accepted[at], rate) <= delta / steps
        low, high = (low, position) if passed[at] else (position, high)
    return passed


def certificate_for(gate: Limit, design: Design, prices: Prices, search: Search) -> str | None:
    """Name the method that can prove a gate on the rows that choose the policy, if there is one."""
    if design.plain_rows and gate.certifiable(prices):
        return f"{search}/1"
    # Under weights a bound's phantom moves with the threshold, so the bound need not be monotone.
    has_monotone_bounds = design.name in ("independent", "clustered", "by-class")
    return MONOTONE if has_monotone_bounds and gate.is_monotone(prices) else None


def within_bound(
    table: CountTable, kind: Kind, limit: Limit, bound_at: Callable[[Policy], float | None]
) -> Mask:
    """Mark the candidates at which a monotone rate's ordinary bound clears its limit.

    A candidate that breaks the limit can pass only if the mildest such candidate does, which happens with
    the bound's own chance of error. With groups, that is so in the group that breaks first.
    """
    from scipy.optimize import brentq

    k, n = rate_counts(table, kind, limit.measure)
    errors = k if limit.side == "max" else n - k
    rises, passing = bool(errors[0] <= errors[-1]), [-1]
    rising = np.ascontiguousarray(errors if rises else errors[::-1])

    @cache
    def shortfall(step: int) -> float:
        cut = step if rises else len(table) - step
        bound = bound_at(Policy.at(table, kind, cut, cut))
        if bound is None:
            return 1.0
        if not limit.met_by(bound):
            return abs(bound - limit.value)
        passing.append(int(rising[step]))
        return -abs(bound - limit.value) - 1e-300

    def allowing(most: float) -> float:
        return shortfall(int(np.searchsorted(rising, int(most), "right")) - 1)

    # Each trial counts the rows again, and the bound is almost a line in the errors, so a root takes few.
    fewest, most = int(rising[0]), int(rising[-1])
    if allowing(fewest) < 0 < allowing(most):
        brentq(allowing, fewest, most, xtol=max(0.5, most * 1e-5))
    return np.asarray(errors <= max(passing))


def certified(
    table: CountTable, kind: Kind, limit: Limit, delta: float, search: Search, left_out: LeftOut | None = None
) -> Mask:
    """Mark candidates so that, with probability 1 - delta, none of them breaks the limit in the population.

    With rows that are `left_out`, a candidate is marked only if it would be however they were filled in.
    """
    k, n = rate_counts(table, kind, limit.measure)
    if left_out:
        rows = table.rows + int(left_out.cases.each.sum())
        return _at_worst(k, n, _gaps_at_each_cut(table, kind, left_out), limit, rows, delta)
    errors, rate = (k, limit.value) if limit.side == "max" else (n - k, 1 - limit.value)
    if rate in (0, 1):
        return (n > 0) & (rate == 1)
    if n[0] == n[-1]:  # a fixed denominator makes the rate monotone in the threshold
        return errors <= most_events(n[0], rate, delta)
    if search == "staircase":
        return errors <= staircase(table.rows, rate, delta).allowed_errors(n)
    order = slice(None, None, 1 if n[0] < n[-1] else -1)
    return sgr(errors[order], n[order], rate, delta)[order]


def certifies(table: CountTable, policy: Policy, limit: Limit, delta: float, search: Search) -> bool:
    """Say whether this policy is among those that are certified to meet a limit."""
    flag_cut, clear_cut = policy.cuts(table)
    on_clear_cut = policy.kind == "band" and RATES[limit.measure].moves_with == "clear"
    return bool(certified(table, policy.kind, limit, delta, search)[clear_cut if on_clear_cut else flag_cut])


def certifies_at_worst(sample: CountedSample, limit: Limit, delta: float) -> bool:
    """Say whether the policy that gave these cells is certified however their gaps are filled in."""
    assert sample.gaps
    rate, wider = RATES[limit.measure], sample.gaps.sample
    k, n = (np.array([sample.count(cells)]) for cells in (rate.events, rate.among))
    gaps = [(gap.cells, wider.cells[at]) for at, gap in sample.gaps.by_cell.items()]
    return bool(_at_worst(k, n, gaps, limit, sample.count(Cell) + sample.gaps.rows, delta)[0])


def _at_worst(
    k: Ints, n: Ints, gaps: Iterable[tuple[tuple[int, ...], Any]], limit: Limit, rows: int, delta: float
) -> Mask:
    """Mark the counts that the staircase certifies. Each gap has its possible cells, and its rows."""
    rate, is_fixed = RATES[limit.measure], has_fixed_denominator(limit.measure)
    errors, most = (k, limit.value) if limit.side == "max" else (n - k, 1 - limit.value)
    wrong = {cell for cell in rate.among if (cell in rate.events) == (limit.side == "max")}
    for cells, count in gaps:
        may_be_wrong = not wrong.isdisjoint(cells)
        errors = errors + count * may_be_wrong
        # One more row can raise a staircase by several errors, so there only a sure one counts.
        n = n + count * (set(cells) <= set(rate.among) or (is_fixed and may_be_wrong))
    if most in (0, 1):
        return np.asarray((n > 0) & (most == 1))
    if not is_fixed:
        return np.asarray(errors <= staircase(rows, most, delta).allowed_errors(n))
    sizes, places = np.unique(n, return_inverse=True)
    return np.asarray(errors <= most_events(sizes, most, delta)[places])


def _gaps_at_each_cut(
    table: CountTable, kind: Kind, left_out: LeftOut
) -> Iterator[tuple[tuple[int, ...], Ints]]:
    """Yield each kind of gap with its rows at each cut. One between two scores may fall on either side."""
    rows, sign = left_out.cases, flagging_sign(table.direction)
    other, ends = KINDS[kind].actions[-1], sign * table.scores
    is_known = left_out.labelled
    for truths, members in (
        ((0,), is_known & rows.positive),
        ((1,), is_known & ~rows.positive),
        ((0, 1), ~is_known),
    ):
        if not members.any():
            continue
        order = np.argsort(sign * rows.scores[members])  # those with no score come last
        scores, running = sign * rows.scores[members][order], np.append(0, rows.each[members][order].cumsum())
        scored = running[np.count_nonzero(~np.isnan(scores))]
        within = np.append(0, running[np.searchsorted(scores, ends, "right")])
        beyond = np.append(scored - running[np.searchsorted(scores, ends)], 0)
        near, far = (tuple(action.cells[truth] for truth in truths) for action in (Action.FLAG, other))
        yield from ((near, within), (far, beyond), (near + far, running[-1] - within - beyond))


def runs(marked: Mask) -> Runs:
    edges = np.flatnonzero(np.diff(marked, prepend=False, append=False)).reshape(-1, 2)
    return tuple((first, beyond - 1) for first, beyond in edges.tolist())
