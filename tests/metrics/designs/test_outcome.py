from decimal import Decimal

import numpy as np
import pytest
from pydantic import TypeAdapter
from support import oracles
from support.oracles import EIGHT, KINDS, Rows, generators, pick, random_prices, random_rows

from signoff.metrics.core.cases import Cases
from signoff.metrics.core.costs import Prices
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.policy import Policy
from signoff.metrics.describe.ranking import rank
from signoff.metrics.designs.binomial import lower_bound, upper_bound
from signoff.metrics.designs.outcome import Assessment, Assessor, Counts


@pytest.mark.parametrize("kind", KINDS)
def test_every_measure_has_its_documented_k_and_n(kind):
    for rng in generators(80):
        rows, prices = random_rows(rng), random_prices(rng, kind)
        policy, cells = pick(rng, list(rows.candidates(kind).items()))
        assessed = Assessor(policy, prices, 0.05, 0.1, on_grid=True).assess(rows.cases, rows.table)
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
        assert assessed.ranking.roc_auc == rank(rows.table.steps, 0.1, on_grid=True).roc_auc
        assert (assessed.ranking.aurc.value is not None) == (kind == "selective")


def test_ties_are_counted():
    assert Counts.of(EIGHT.table, 3) == Counts(8, 4, 4, 7, 2, 2, 3)
    assert Counts.of(Rows.of([1, 2], [0, 0]).table) == Counts(2, 0, 2, 2, 0, 1)


def test_a_selective_cost_is_bounded_without_the_price_of_a_miss():
    rows, prices = Rows.of([1], [True], [100]), Prices.of("selective", 1, 50, 1)
    cost = (
        Assessor(Policy("selective", "higher", 1), prices, 0.05, 0.05).assess(rows.cases, rows.table).measures
    )
    assert cost["cost"].upper == pytest.approx(1 - 0.05 ** (1 / 100))


def test_ten_rolls_are_ten_observations():
    cases = Cases(np.full(200, 0.9), np.ones(200, bool), clusters=np.arange(200, dtype=np.int32) // 20)
    assessor = Assessor(Policy("selective", "higher", 0.5), Prices.of("selective"), 0.05, 0.05)
    assessed = assessor.assess(cases, CountTable.of(cases.scores, cases.positive))
    assert assessed.measures["risk"].upper == pytest.approx(1 - 0.05 ** (1 / 10))
    assert assessed.outcome.cluster_count == 10


@pytest.mark.parametrize("clustered", [False, True])
def test_row_order_changes_no_bit_and_the_result_survives_json(clustered):
    rng = np.random.default_rng(0)
    scores, positive = oracles.binormal(rng, 500, 1)
    clusters = rng.integers(40, size=500).astype(np.int32)
    assessor = Assessor(Policy("band", "higher", 1, 0.2), Prices.of("band", 1, 4, Decimal("0.3")), 0.05, 0.05)
    first, second = (
        assessor.assess(
            Cases(scores[at], positive[at], None, clusters[at] if clustered else None),
            CountTable.of(scores[at], positive[at]),
        )
        for at in (np.arange(500), rng.permutation(500))
    )
    adapter = TypeAdapter(Assessment)
    assert first == second == adapter.validate_json(adapter.dump_json(first))
    assert (
        (first.ranking.roc_auc.lower is None) == (first.ranking.average_precision.lower is None) == clustered
    )
