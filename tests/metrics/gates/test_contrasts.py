from decimal import Decimal

import numpy as np
import pytest
from statsmodels.stats.contingency_tables import mcnemar
from support import oracles
from support.oracles import KINDS, Rows, binormal

from signoff.metrics.bounds.counting import joint_of
from signoff.metrics.core.cases import Cases
from signoff.metrics.core.costs import Prices
from signoff.metrics.core.policy import Policy
from signoff.metrics.gates.contrasts import compare_decisions, margins

HALF = Policy("threshold", "higher", 0.5)


def paired(rng, size, digits=None):
    scores, positive = binormal(rng, size, digits)
    return Cases(scores, positive, baseline=(scores + rng.normal(size=size)).round(digits or 9))


def decisions(cases, policy, baseline, prices):
    estimator = oracles.estimator(prices, "independent" if cases.clusters is None else "clustered")
    return compare_decisions(joint_of(cases, policy, baseline), estimator)


def discordant(worse, better, clusters=None):
    counts = np.array([worse, better, 100])
    return Cases(np.array([0.0, 1, 1]), np.ones(3, bool), counts, clusters, baseline=np.array([1.0, 0, 1]))


def test_mcnemar_matches_r_and_statsmodels():
    def p(*counts):
        return decisions(discordant(*counts), HALF, HALF, Prices.of("threshold")).mcnemar.p

    assert p(6, 16) == pytest.approx(0.052479, abs=1e-6)
    for worse, better in ((16, 6), (5, 5), (1, 40), (900, 1000)):
        assert p(worse, better) == pytest.approx(mcnemar([[1, worse], [better, 1]], exact=True).pvalue)


def test_the_cost_difference_allows_for_every_disagreement_that_could_occur():
    found = decisions(discordant(6, 16), HALF, HALF, Prices.of("threshold", 1, 4)).cost
    seen = [16, 100, 6], [-4, 0, 4]
    assert found.upper == pytest.approx(oracles.dirichlet_quantile(*seen, 4, 0.95), abs=2e-3)
    assert found.lower == pytest.approx(oracles.dirichlet_quantile(*seen, -4, 0.05), abs=2e-3)
    unseen = decisions(discordant(6, 16), HALF, HALF, Prices.of("threshold", 9, 4)).cost
    assert unseen.upper == pytest.approx(oracles.dirichlet_quantile(*seen, 9, 0.95), abs=2e-3)


@pytest.mark.parametrize("kind", KINDS)
def test_decisions_match_a_row_by_row_comparison(kind):
    cases, prices = paired(np.random.default_rng(0), 200, 1), Prices.of(kind, 2, 5, Decimal("0.3"), -1)
    policies = [Policy(kind, "higher", high, 0.1 if kind == "band" else None) for high in (0.8, 1.2)]
    own, other = (
        np.array([oracles.CELL_NAMES.index(rows.cell(policy, s, hit)) for s, hit, _ in rows.entries])
        for policy, scores in zip(policies, (cases.scores, cases.baseline), strict=True)
        for rows in [Rows.of(scores, cases.positive)]
    )
    found, price = decisions(cases, *policies, prices), np.array(prices.cells)
    extra = np.isin(own, (1, 4)).astype(int) - np.isin(other, (1, 4))
    assert found.cost.difference == float((price[own] - price[other]).sum() / 200)
    assert found.errors.difference == extra.mean()
    assert (found.mcnemar.only_model_wrong, found.mcnemar.only_baseline_wrong) == (
        sum(extra > 0),
        sum(extra < 0),
    )
    joint = joint_of(cases, *policies)
    assert joint.cells == tuple(sum((own == c) & (other // 2 == a)) for c in range(6) for a in range(3))
    assert [side.cells for side in margins(joint)] == [
        tuple(np.bincount(cells, minlength=6)) for cells in (own, other)
    ]


def test_clusters_widen_the_cost_bound_and_withhold_mcnemar():
    plain, clustered = (
        decisions(discordant(6, 16, clusters), HALF, HALF, Prices.of("threshold"))
        for clusters in (None, np.arange(3, dtype=np.int32))
    )
    assert clustered.mcnemar.p is None
    assert clustered.cost.lower < plain.cost.lower < plain.cost.upper < clustered.cost.upper
