from collections import Counter
from fractions import Fraction
from functools import cache

import pytest
from scipy.stats import binom
from support import oracles
from support.oracles import (
    EIGHT,
    KINDS,
    Rows,
    generators,
    meets,
    pick,
    random_limits,
    random_prices,
    random_rows,
)

from signoff.metrics.bounds.design import IndependentRows, Weighted
from signoff.metrics.choice.certify import staircase
from signoff.metrics.choice.selection import Chooser, Conflict
from signoff.metrics.core.costs import Prices
from signoff.metrics.core.measures import Limit

DELTA = 0.1
tail = cache(binom.cdf)


def is_certified(gate, cells, delta):
    k, n = oracles.rate(gate.measure, cells)
    errors, rate = (k, gate.value) if gate.side == "max" else (n - k, 1 - gate.value)
    if rate in (0, 1) or not n:
        return n > 0 and rate == 1
    if gate.measure in ("risk", "precision", "npv"):
        steps = staircase(sum(cells), rate, delta)
        return any(c <= n and errors <= e for e, c in zip(steps.errors, steps.ranks, strict=True))
    return tail(errors, n, rate) <= delta


def subset(candidates, holds):
    return {policy: cells for policy, cells in candidates.items() if holds(cells)}


def tiers(candidates, kind, constraints, gates, can_prove):
    allowed = subset(candidates, lambda cells: meets(constraints, cells))
    never = {"threshold": {"risk"}, "band": {"coverage", "abstain_rate"}, "selective": set()}[kind]
    if gates and can_prove and not never & {gate.measure for gate in gates}:
        share = DELTA / len(gates)
        yield "certified", subset(allowed, lambda cells: all(is_certified(g, cells, share) for g in gates))
    if gates:
        yield "observed", subset(allowed, lambda cells: meets(gates, cells))
    yield "cheapest", allowed


@pytest.mark.parametrize("kind", KINDS)
def test_the_first_tier_that_is_not_empty_gives_the_policy(kind):
    seen = Counter()
    bystanders = [Limit("cost", "max", -99), Limit("coverage", "max", 0.0, between="line")]
    bystanders += [Limit("risk", "max", 0.0)] * (kind == "band")
    for rng in generators(300):
        rows, prices = random_rows(rng, 9, (4, 20)), random_prices(rng, kind)
        constraints, gates = (random_limits(rng, kind, rng.integers(count)) for count in (2, 4))
        independent, candidates = rng.random() < 0.9, rows.candidates(kind)
        design = IndependentRows() if independent else Weighted()
        unprovable, proves = pick(rng, ([], [], bystanders)), rng.random() < 0.9
        chooser = Chooser(prices, constraints, gates + unprovable, DELTA, design=design, proves=proves)
        optimum, selection = chooser.choose(rows.table)
        ranked = list(tiers(candidates, kind, constraints, gates, independent and proves and not unprovable))
        tier, members = next((pair for pair in ranked if pair[1]), (None, {}))
        assert selection.tier == tier
        oracles.assert_is_cheapest(optimum, candidates, prices)
        oracles.assert_is_cheapest(selection.constrained, ranked[-1][1], prices)
        oracles.assert_is_cheapest(selection.chosen, members, prices)
        if tier == "certified" and kind != "band":
            cuts = [cut for first, last in selection.certified_flag_cuts for cut in range(first, last + 1)]
            assert [rows.thresholds[cut] for cut in cuts] == [policy.threshold for policy in members]
        seen[tier] += 1
    assert len(seen) == 4


@pytest.mark.parametrize("kind", KINDS)
def test_conflicts_are_minimal_and_name_the_nearest_value(kind):
    sizes = Counter()
    for rng in generators(400):
        rows, limits = random_rows(rng, 8), random_limits(rng, kind, 3)
        conflicts = Chooser(random_prices(rng, kind), limits, [], DELTA).choose(rows.table)[1].conflicts
        outcomes, named = rows.candidates(kind).values(), {conflict.limit for conflict in conflicts}
        assert bool(named) != any(meets(limits, cells) for cells in outcomes)
        assert named <= set(limits)
        for conflict in conflicts:
            rest = [cells for cells in outcomes if meets(named - {conflict.limit}, cells)]
            assert rest and not any(meets([conflict.limit], cells) for cells in rest)
            rates = [oracles.rate(conflict.limit.measure, cells) for cells in rest]
            best = max if conflict.limit.side == "min" else min
            assert conflict.nearest == best((float(Fraction(k, n)) for k, n in rates if n), default=None)
        sizes[len(conflicts)] += 1
    assert sizes[1] and sizes[2]


def test_full_recall_conflicts_with_high_precision():
    limits = [Limit("recall", "min", 1.0), Limit("flag_rate", "max", 0.9), Limit("precision", "min", 0.9)]
    selection = Chooser(Prices.of("threshold"), limits, [], DELTA).choose(EIGHT.table)[1]
    assert selection.conflicts == (Conflict(limits[0], 0.25), Conflict(limits[2], 2 / 3))


def test_a_band_certifies_each_cut_by_its_own_gate():
    rows = Rows.of([3, 2, 2, 1], [1, 1, 0, 0], [100, 50, 50, 100])
    gates = [Limit("precision", "min", 0.9), Limit("miss_rate", "max", 0.1)]
    selection = Chooser(Prices.of("band", abstain=1), [], gates, DELTA).choose(rows.table)[1]
    assert (selection.certified_flag_cuts, selection.certified_clear_cuts) == (((1, 1),), ((2, 3),))


def test_the_search_setting_reaches_the_certificate():
    table, gates = Rows.of([1], [True], [149]).table, [Limit("risk", "max", 0.02)]
    choosers = (Chooser(Prices.of("selective"), [], gates, 0.05, search) for search in ("staircase", "sgr"))
    assert [chooser.choose(table)[1].tier for chooser in choosers] == ["certified", "observed"]
