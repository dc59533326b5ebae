from decimal import Decimal

import numpy as np
import pytest
from pydantic import TypeAdapter
from support import oracles
from support.oracles import EIGHT, KINDS, Rows, generators, pick, random_prices, random_rows

from signoff.metrics.bounds.binomial import lower_bound, upper_bound
from signoff.metrics.bounds.counting import sample_of
from signoff.metrics.bounds.outcome import Counts, Outcome
from signoff.metrics.core.cases import Cases
from signoff.metrics.core.costs import Prices
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.policy import Policy
from signoff.metrics.describe.assessment import Assessment
from signoff.metrics.describe.ranking import Ranker


def assess(policy, prices, cases):
    estimator = oracles.estimator(prices, "independent" if cases.clusters is None else "clustered")
    ranker = Ranker(alpha=0.1, intervals=cases.clusters is None)
    table = CountTable.of_cases(cases, policy.direction)
    sample = sample_of(cases, policy, table)
    counted = Assessment(Counts.of(table), ranker.rank(table, sample), Outcome.of(sample, prices))
    return counted.measured(estimator)


@pytest.mark.parametrize("kind", KINDS)
def test_every_measure_has_its_documented_k_and_n(kind):
    for rng in generators(80):
        rows, prices = random_rows(rng), random_prices(rng, kind)
        policy, cells = pick(rng, list(rows.candidates(kind).items()))
        assessed = assess(policy, prices, rows.cases)
        outcome, measures = assessed.outcome, dict(assessed.measures)
        assert measures.pop("cost").value == float(oracles.cost(prices, cells) / sum(cells))
        assert len(measures) == (3 if kind == "selective" else 10)
        for name, estimate in measures.items():
            k, n = oracles.rate(name, cells)
            expected = (k / n, lower_bound(k, n, 0.05), upper_bound(k, n, 0.05)) if n else (None,) * 3
            assert (estimate.k, estimate.n, estimate.value, estimate.lower, estimate.upper) == (
                k,
                n,
                *expected,
            )
        assert (outcome.errors, outcome.accepted) == oracles.rate("risk", cells)
        assert (outcome.abstained, outcome.total_cost) == (
            sum(cells[2:4]),
            float(oracles.cost(prices, cells)),
        )
        confusion = (None,) * 4 if kind == "selective" else cells[:2] + cells[4:]
        assert (outcome.tp, outcome.fp, outcome.fn, outcome.tn) == confusion
        assert assessed.ranking.roc_auc == oracles.rank(rows.table, alpha=0.1).roc_auc


def test_ties_are_counted():
    assert Counts.of(EIGHT.table, 3) == Counts(8, 4, 4, 7, 2, 2, 3)
    assert Counts.of(Rows.of([1, 2], [0, 0]).table) == Counts(2, 0, 2, 2, 0, 1)


def test_a_selective_cost_is_bounded_without_the_price_of_a_miss():
    rows, prices = Rows.of([1], [True], [100]), Prices.of("selective", 1, 50, 1)
    cost = assess(Policy("selective", "higher", 1), prices, rows.cases).measures
    assert cost["cost"].upper == pytest.approx(1 - 0.05 ** (1 / 100))


def test_ten_rolls_are_ten_observations():
    cases = Cases(np.full(200, 0.9), np.ones(200, bool), clusters=np.arange(200, dtype=np.int32) // 20)
    assessed = assess(Policy("selective", "higher", 0.5), Prices.of("selective"), cases)
    assert assessed.measures["risk"].upper == pytest.approx(1 - 0.05 ** (1 / 10))
    assert assessed.outcome.sample.cluster_count == 10


@pytest.mark.parametrize("clustered", [False, True])
def test_row_order_changes_no_bit_and_the_result_survives_json(clustered):
    rng = np.random.default_rng(0)
    scores, positive = oracles.binormal(rng, 500, 1)
    clusters = rng.integers(40, size=500).astype(np.int32)
    policy, prices = Policy("band", "higher", 1, 0.2), Prices.of("band", 1, 4, Decimal("0.3"))
    first, second = (
        assess(policy, prices, Cases(scores[at], positive[at], None, clusters[at] if clustered else None))
        for at in (np.arange(500), rng.permutation(500))
    )
    adapter = TypeAdapter(Assessment)
    assert first == second == adapter.validate_json(adapter.dump_json(first))
    assert (
        (first.ranking.roc_auc.lower is None) == (first.ranking.average_precision.lower is None) == clustered
    )
