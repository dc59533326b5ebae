import numpy as np
import pytest
from scipy.stats import norm, rankdata
from scipy.stats import t as student
from sklearn.metrics import average_precision_score
from support import oracles
from support.oracles import Rows, binormal, generators

from signoff.metrics.core.cases import Cases
from signoff.metrics.core.counts import CountTable
from signoff.metrics.describe.paired_ranking import Ladder, compare_rankings
from signoff.metrics.describe.ranking import Ranker


def paired(rng, size, digits=None):
    scores, positive = binormal(rng, size, digits)
    return Cases(scores, positive, baseline=(scores + rng.normal(size=size)).round(digits or 9))


def rankings(cases, direction="higher"):
    tables = (
        CountTable.of(s, cases.positive, cases.counts, direction) for s in (cases.scores, cases.baseline)
    )
    return compare_rankings(
        cases, *map(Ladder.of, tables), Ranker(alpha=0.05, intervals=cases.clusters is None)
    )


@pytest.mark.parametrize("digits", [1, None])
def test_paired_delong_matches_all_pairs(digits):
    for rng in generators(5):
        cases = paired(rng, 80, digits)
        auc = rankings(cases)[1]
        own, other = (oracles.roc_auc(Rows.of(s, cases.positive)) for s in (cases.scores, cases.baseline))
        gap = float(own - other)
        error = oracles.delong_variance(cases.scores, cases.positive, cases.baseline) ** 0.5
        freedom = oracles.degrees_of_freedom(cases.scores, cases.positive, cases.baseline)
        expected = (
            gap,
            *student.interval(0.95, freedom, gap, error),
            gap / error,
            2 * norm.sf(abs(gap) / error),
        )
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
    for cases in (
        Cases(scores, positive, baseline=2 * scores),
        Cases(scores, positive & False, baseline=-scores),
        Cases(scores, np.arange(50) == 0, baseline=-scores),
        Cases(scores, positive, clusters=np.arange(50, dtype=np.int32), baseline=-scores),
    ):
        assert [(each.lower, each.p, each.standing) for each in rankings(cases)] == [
            (None, None, "descriptive")
        ] * 2


def test_the_paired_test_on_several_blocks_matches_midranks():
    rng = np.random.default_rng(0)
    positive = rng.random(150_000) < 0.1
    own, other = (rng.normal(size=len(positive)) + gap * positive for gap in (1.0, 0.9))
    own[:4] = np.inf, -np.inf, 1e300, -0.0
    tables = CountTable.of(own, positive), CountTable.of(other, positive)
    auc = compare_rankings(
        Cases(own, positive, baseline=other), *map(Ladder.of, tables), Ranker(alpha=0.05, intervals=True)
    )[1]

    variance = 0.0
    for members in (positive, ~positive):
        rivals_below = [rankdata(scores)[members] - rankdata(scores[members]) for scores in (own, other)]
        variance += np.var(np.subtract(*rivals_below) / (~members).sum(), ddof=1) / members.sum()
    assert auc.z == pytest.approx(auc.difference / variance**0.5, rel=1e-9)


def test_the_ap_variance_is_that_of_each_case_s_numerical_derivative():
    cases = paired(np.random.default_rng(0), 60, 1)

    def gap(weights):
        own, other = (
            average_precision_score(cases.positive, s, sample_weight=weights)
            for s in (cases.scores, cases.baseline)
        )
        return own - other

    slopes = np.array([(gap(1 + 1e-6 * unit) - gap(1 - 1e-6 * unit)) / 2e-6 for unit in np.eye(60)])
    variance = sum(
        (slopes[part] ** 2).sum() / (1 - 1 / part.sum()) for part in (cases.positive, ~cases.positive)
    )
    ap = rankings(cases)[0]
    assert (ap.value / ap.z) ** 2 == pytest.approx(variance, rel=1e-5)
