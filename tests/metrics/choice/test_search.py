import math
from collections import deque
from decimal import Decimal

import numpy as np
import pytest
from support import oracles
from support.oracles import KINDS, Rows, generators, pick, random_limits, random_prices, random_rows

from signoff.metrics.choice.region import Region
from signoff.metrics.choice.search import cheapest, unconstrained
from signoff.metrics.core.costs import Prices
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.measures import Limit


def check(rows, prices, limits):
    allowed = {p: cells for p, cells in rows.candidates(prices.kind).items() if oracles.meets(limits, cells)}
    found = cheapest(Region.everything(rows.table, prices).meeting(limits))
    oracles.assert_is_cheapest(found, allowed, prices)


@pytest.mark.parametrize("constraints", [0, 1, 2])
@pytest.mark.parametrize("kind", KINDS)
def test_optimum_and_its_ties_match_brute_force(kind, constraints):
    for rng in generators(400):
        check(random_rows(rng), random_prices(rng, kind), random_limits(rng, kind, constraints))


def test_review_limits_on_longer_tables():
    for rng in generators(100):
        least, room = pick(rng, (0.0, 0.1, 0.25)), pick(rng, (0.0, 0.125, 0.5))
        limits = [Limit("abstain_rate", "min", least), Limit("coverage", "min", 1 - least - room)]
        check(
            random_rows(rng, 40, (1, 3)), random_prices(rng, "band"), limits + random_limits(rng, "band", 1)
        )


@pytest.mark.parametrize("kind", KINDS)
def test_only_the_first_of_many_ties_are_listed(kind):
    rows = Rows.of(range(30), [0, 1] * 15, [1, 2, 3] * 10)
    check(rows, Prices.of(kind, 0, 0), [])
    check(rows, Prices.of(kind, 0, 0), [Limit("abstain_rate", "min", 0.2)])


def test_decimal_costs_tie_where_floats_do_not():
    rows = Rows.of([1, 1], [True, False], [3, 1])
    assert unconstrained(rows.table, Prices.of("threshold", Decimal("0.3"), Decimal("0.1"))).ties == 2


@pytest.mark.parametrize("price", [2**power for power in range(6, 18)])
def test_totals_near_the_edge_of_int64(price):
    rows = Rows.of([4, 3, 2, 1], [0, 1, 0, 1], [10**14, 2 * 10**14, 3 * 10**14, 10**14])
    check(rows, Prices.of("band", price, price, -price, -price), [Limit("recall", "min", 0.5)])
    check(rows, Prices.of("band", price, price, 1), [Limit("recall", "min", 1.0), Limit("npv", "min", 0.1)])


@pytest.mark.parametrize("kind", KINDS)
def test_increasing_transforms_and_mirroring_keep_the_decisions(kind):
    for rng in generators(20):
        (scores, positive), prices = oracles.binormal(rng, 200, 1), random_prices(rng, kind)
        versions = (scores, "higher"), (np.exp(scores), "higher"), (7 - scores, "lower")
        tables = [Rows.of(column, positive, None, direction).table for column, direction in versions]
        assert len({unconstrained(table, prices).policy.counts(table) for table in tables}) == 1


def test_the_listed_bands_are_the_narrowest_of_many():
    free = Prices.of("band", 0, 0)
    check(Rows.of(range(30), [False] * 30), free, [Limit("specificity", "max", 0.0)])
    for rng in generators(10):
        rows = Rows.of(range(30), rng.integers(2, size=30), rng.integers(1, 20, 30))
        check(rows, free, [Limit("abstain_rate", "min", 0.1)])


@pytest.mark.parametrize("digits", [5, 15])
def test_a_capacity_on_a_table_of_several_blocks_matches_a_sliding_minimum(digits):
    rng = np.random.default_rng(0)
    scores = rng.random(200_000).round(digits)
    table = CountTable.of(scores, rng.random(len(scores)) < scores)
    region = Region.everything(table, Prices.of("band", 10, 10, 1)).meeting(
        [Limit("abstain_rate", "max", 0.4)]
    )
    found = cheapest(region)

    tp, fp, seen = table.tp.tolist(), table.fp.tolist(), (table.tp + table.fp).tolist()
    window, least = deque(), math.inf
    for cut in range(len(seen)):
        flagging = 10 * fp[cut] - seen[cut]
        while window and window[-1][1] >= flagging:
            window.pop()
        window.append((seen[cut], flagging))
        while seen[cut] - window[0][0] > 80_000:
            window.popleft()
        least = min(least, window[0][1] + seen[cut] + 10 * (tp[-1] - tp[cut]))
    assert found.total_cost == least
