from decimal import Decimal

import numpy as np
import pytest
from scipy.stats import beta, norm, rankdata
from statsmodels.stats.contingency_tables import mcnemar
from support import oracles
from support.oracles import KINDS, Rows, binormal, generators

from signoff.metrics.core.cases import Cases
from signoff.metrics.core.costs import Prices
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.policy import Policy
from signoff.metrics.judging.contrasts import Difference, compare_decisions, compare_rankings

HALF = Policy("threshold", "higher", 0.5)


def paired(rng, size, digits=None):
    scores, positive = binormal(rng, size, digits)
    return Cases(scores, positive, baseline=(scores + rng.normal(size=size)).round(digits or 9))


def rankings(cases, direction="higher"):
    tables = (
        CountTable.of(s, cases.positive, cases.counts, direction) for s in (cases.scores, cases.baseline)
    )
    return compare_rankings(cases, *tables, 0.05)


def discordant(worse, better, clusters=None):
    counts = np.array([worse, better, 100])
    return Cases(np.array([0.0, 1, 1]), np.ones(3, bool), counts, clusters, baseline=np.array([1.0, 0, 1]))


def test_mcnemar_matches_r_and_statsmodels():
    def p(*counts):
        return compare_decisions(discordant(*counts), HALF, HALF, Prices.of("threshold"), 0.05).mcnemar.p

    assert p(6, 16) == pytest.approx(0.052479, abs=1e-6)
    for worse, better in ((16, 6), (5, 5), (1, 40), (900, 1000)):
        assert p(worse, better) == pytest.approx(mcnemar([[1, worse], [better, 1]], exact=True).pvalue)


def test_the_cost_difference_allows_for_every_disagreement_that_could_occur():
    found = compare_decisions(discordant(6, 16), HALF, HALF, Prices.of("threshold", 1, 4), 0.05).cost
    at_least = [(3, 106), (1, 106), (1, 6), (3, 6)]  # the rises through -4, -1, 0, 1 and 4
    assert found.upper == pytest.approx(
        -4 + sum(rise * beta.isf(0.0125, k + 1, 122 - k) for rise, k in at_least)
    )
    assert found.lower == pytest.approx(-4 + sum(rise * beta.ppf(0.0125, k, 123 - k) for rise, k in at_least))


@pytest.mark.parametrize("kind", KINDS)
def test_decisions_match_a_row_by_row_comparison(kind):
    cases, prices = paired(np.random.default_rng(0), 200, 1), Prices.of(kind, 2, 5, Decimal("0.3"), -1)
    policies = [Policy(kind, "higher", high, 0.1 if kind == "band" else None) for high in (0.8, 1.2)]
    own, other = (
        np.array([oracles.CELL_NAMES.index(rows.cell(policy, s, hit)) for s, hit, _ in rows.entries])
        for policy, scores in zip(policies, (cases.scores, cases.baseline), strict=True)
        for rows in [Rows.of(scores, cases.positive)]
    )
    found, price = compare_decisions(cases, *policies, prices, 0.05), np.array(prices.cells)
    extra = np.isin(own, (1, 4)).astype(int) - np.isin(other, (1, 4))
    assert found.cost.difference == float((price[own] - price[other]).sum() / 200)
    assert found.errors.difference == extra.mean()
    assert (found.mcnemar.only_model_wrong, found.mcnemar.only_baseline_wrong) == (
        sum(extra > 0),
        sum(extra < 0),
    )
    assert found.joint == tuple(
        tuple(sum((own == c) & (other // 2 == a)) for a in range(3)) for c in range(6)
    )


@pytest.mark.parametrize("digits", [1, None])
def test_paired_delong_matches_all_pairs(digits):
    for rng in generators(5):
        cases = paired(rng, 80, digits)
        auc = rankings(cases)[1]
        own, other = (oracles.roc_auc(Rows.of(s, cases.positive)) for s in (cases.scores, cases.baseline))
        gap = float(own - other)
        error = oracles.delong_variance(cases.scores, cases.positive, cases.baseline) ** 0.5
        expected = gap, *norm.interval(0.95, gap, error), gap / error, 2 * norm.sf(abs(gap) / error)
        assert (auc.difference, auc.lower, auc.upper, auc.z, auc.p) == pytest.approx(expected)


def test_the_ap_interval_is_as_wide_as_resampling_rows_makes_it():
    rng = np.random.default_rng(0)
    cases = paired(rng, 1500)
    gaps = [
        np.subtract(
            *(
                CountTable.of(s[at], cases.positive[at]).average_precision
                for s in (cases.scores, cases.baseline)
            )
        )
        for at in rng.integers(1500, size=(1500, 1500))
    ]
    ap = rankings(cases)[0]
    assert ap.difference == pytest.approx(np.mean(gaps), abs=0.003)
    assert ap.difference / ap.z == pytest.approx(np.std(gaps), rel=0.12)


def test_order_tallying_and_mirroring_change_no_bit():
    rng = np.random.default_rng(0)
    cases, counts = paired(rng, 150, 1), rng.integers(1, 4, 150)
    each = rng.permutation(np.repeat(np.arange(150), counts))
    expected = rankings(Cases(cases.scores, cases.positive, counts, baseline=cases.baseline))
    assert (
        rankings(Cases(cases.scores[each], cases.positive[each], baseline=cases.baseline[each])) == expected
    )
    assert (
        rankings(Cases(-cases.scores, cases.positive, counts, baseline=-cases.baseline), "lower") == expected
    )


def test_what_cannot_be_bounded_is_withheld():
    scores, positive = binormal(np.random.default_rng(0), 50)
    assert rankings(Cases(scores, positive, baseline=2 * scores)) == (Difference(0), Difference(0))
    assert rankings(Cases(scores, positive & False, baseline=-scores)) == (Difference(None), Difference(None))
    for cases in (
        Cases(scores, np.arange(50) == 0, baseline=-scores),
        Cases(scores, positive, clusters=np.arange(50, dtype=np.int32), baseline=-scores),
    ):
        assert all(found == Difference(found.difference) for found in rankings(cases))


def test_clusters_widen_the_cost_bound_and_withhold_mcnemar():
    plain, clustered = (
        compare_decisions(discordant(6, 16, clusters), HALF, HALF, Prices.of("threshold"), 0.05)
        for clusters in (None, np.arange(3, dtype=np.int32))
    )
    assert clustered.mcnemar.p is None
    assert clustered.cost.lower < plain.cost.lower < plain.cost.upper < clustered.cost.upper


def test_the_paired_test_on_several_blocks_matches_midranks():
    rng = np.random.default_rng(0)
    positive = rng.random(150_000) < 0.1
    own, other = (rng.normal(size=len(positive)) + gap * positive for gap in (1.0, 0.9))
    own[:4] = np.inf, -np.inf, 1e300, -0.0
    tables = CountTable.of(own, positive), CountTable.of(other, positive)
    auc = compare_rankings(Cases(own, positive, baseline=other), *tables, 0.05)[1]

    variance = 0.0
    for members in (positive, ~positive):
        rivals_below = [rankdata(scores)[members] - rankdata(scores[members]) for scores in (own, other)]
        variance += np.var(np.subtract(*rivals_below) / (~members).sum(), ddof=1) / members.sum()
    assert auc.z == pytest.approx(auc.difference / variance**0.5, rel=1e-9)
