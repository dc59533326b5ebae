from fractions import Fraction

import numpy as np
import pytest
from scipy.stats import beta
from support import oracles
from support.oracles import EIGHT, KINDS, Rows, generators, pick, random_prices, random_rows

from signoff.metrics.bounds.sample import CountedSample
from signoff.metrics.choice.search import unconstrained
from signoff.metrics.core.costs import Prices
from signoff.metrics.core.policy import Policy
from signoff.metrics.describe.prevalence import at_prevalences, cheapest_at
from signoff.metrics.describe.sensitivity import (
    PriceRange,
    contenders,
    price_ranges,
    price_scenarios,
    trivial_costs,
)


def at_a_tenth(table, prices, cells):
    cheapest = cheapest_at(contenders(table, prices), prices, 0.1)
    return at_prevalences([cheapest], CountedSample(cells), oracles.estimator(prices))


def repriced(prices, name, price):
    cells = {"false_negative": (4,), "abstain": (2, 3)}[name]
    return Prices(
        prices.kind, tuple(price if cell in cells else old for cell, old in enumerate(prices.cells))
    )


@pytest.mark.parametrize("kind", KINDS)
def test_the_optimum_holds_inside_its_range_and_not_beyond(kind):
    ends, nudge = 0, Fraction(1, 10**9)
    for rng in generators(150):
        rows, prices = random_rows(rng, 10, (1, 5)), random_prices(rng, kind)
        candidates, optimum = rows.candidates(kind), unconstrained(rows.table, prices).policy
        for found in price_ranges(contenders(rows.table, prices), prices, optimum):
            lowest, highest = (
                Fraction(found.lowest),
                Fraction(10**6 if found.highest is None else found.highest),
            )
            assert lowest - nudge <= prices.price(found.name) <= highest + nudge
            trials = {lowest + nudge: True, highest - nudge: True} if highest - lowest > nudge else {}
            if found.highest is not None:
                trials[highest + nudge] = False
            if lowest > max(prices.cells[0], prices.cells[5], 0) + nudge:
                trials[lowest - nudge] = False
            for price, holds in trials.items():
                assert (
                    optimum in oracles.cheapest(candidates, repriced(prices, found.name, price))[1]
                ) == holds
            ends += len(trials)
    assert ends > 150


def test_ranges_are_also_given_in_units_of_a_false_positive():
    prices = Prices.of("threshold", 2, 8)
    found = price_ranges(contenders(EIGHT.table, prices), prices, Policy("threshold", "higher", 0.3))
    assert found == (PriceRange("false_negative", 2, None, 1, None),)


@pytest.mark.parametrize("kind", KINDS)
def test_scenarios_match_brute_force(kind):
    count = 0
    for rng in generators(80):
        rows, prices = random_rows(rng, 8), random_prices(rng, kind)
        candidates = rows.candidates(kind)
        policy, cells = pick(rng, list(candidates.items()))
        for scenario in price_scenarios(rows.table, prices, policy, policy):
            price = prices.price(scenario.name) * Fraction(repr(scenario.factor))
            changed = repriced(prices, scenario.name, price)
            (least, tied), own, n = (
                oracles.cheapest(candidates, changed),
                oracles.cost(changed, cells),
                sum(cells),
            )
            assert (scenario.price, scenario.best) == (float(price), tied[0])
            costs = scenario.best_cost, scenario.policy_cost, scenario.regret
            assert costs == (float(least / n), float(own / n), float((own - least) / n))
            count += 1
    assert count > 300


@pytest.mark.parametrize("kind", ["threshold", "band"])
def test_another_prevalence_is_the_same_as_repeating_each_class(kind):
    for rng in generators(250):
        rows, prices = random_rows(rng, 10, (1, 5)), random_prices(rng, kind)
        table, (policy, cells) = rows.table, pick(rng, list(rows.candidates(kind).items()))
        if not (table.positives and table.negatives):
            continue
        found = at_a_tenth(table, prices, cells)
        times = {True: table.negatives, False: 9 * table.positives}
        mixed = Rows(tuple((s, hit, n * times[hit]) for s, hit, n in rows.entries), rows.direction)
        candidates, size, (at,) = mixed.candidates(kind), mixed.table.rows, found
        (least, tied), (k, n) = (
            oracles.cheapest(candidates, prices),
            oracles.rate("precision", candidates[policy]),
        )
        assert at.best in tied
        assert (at.best_cost, at.best_threshold) == (float(least / size), at.best.threshold)
        assert at.precision.value == (pytest.approx(k / n) if n else None)
        assert at.cost.value == pytest.approx(oracles.cost(prices, candidates[policy]) / size)


def test_precision_is_melded_and_for_the_cost_each_class_is_bounded_at_half_of_delta():
    table, prices = Rows.of([1, 0, 1, 0], [1, 1, 0, 0], [80, 20, 10, 90]).table, Prices.of("threshold", 1, 4)
    (at,) = at_a_tenth(table, prices, (80, 10, 0, 0, 20, 90))
    tpr, fpr = ((beta.ppf(0.025, k, 101 - k), beta.isf(0.025, k + 1, 100 - k)) for k in (80, 10))
    worst, best = (tpr[0], fpr[1]), (tpr[1], fpr[0])
    low, high = (
        beta.rvs(*shapes, size=(400_000, 2), random_state=0).T
        for shapes in (([80, 11], [21, 90]), ([81, 10], [20, 91]))
    )
    assert [at.precision.lower, at.precision.upper] == pytest.approx(
        [np.quantile(t / (t + 9 * f), level) for (t, f), level in ((low, 0.05), (high, 0.95))], abs=0.002
    )
    assert [at.cost.upper, at.cost.lower] == pytest.approx(
        [0.4 * (1 - t) + 0.9 * f for t, f in (worst, best)]
    )


def test_trivial_policies():
    table = Rows.of([1, 0], [1, 0], [3, 7]).table
    prices = Prices.of("band", 2, 5, Fraction(1, 2), true_positive=-1)
    assert trivial_costs(table, prices) == {"flag_all": 11, "abstain_all": 5, "clear_all": 15}
