from fractions import Fraction
from itertools import accumulate, chain, permutations, product

import numpy as np
import pytest
from scipy.special import expit, logit
from scipy.stats import t as student
from sklearn.metrics import average_precision_score, roc_auc_score
from support import oracles
from support.oracles import EIGHT, Rows, binormal, generators, random_rows, rank

from signoff.metrics.core.steps import aurc


def test_areas_match_exact_fractions():
    assert EIGHT.table.average_precision == pytest.approx(37 / 48)
    for rng in generators(400):
        rows = random_rows(rng)
        expected = oracles.average_precision(rows), oracles.roc_auc(rows)
        assert (rows.table.average_precision, rows.table.roc_auc) == pytest.approx(expected, abs=1e-14)


@pytest.mark.parametrize("digits", [0, 1, None])
def test_areas_match_scikit_learn_and_the_variance_matches_all_pairs(digits):
    for rng in generators(10):
        scores, positive = binormal(rng, rng.choice([5, 30, 400]), digits)
        table = Rows.of(scores, positive).table
        assert table.average_precision == pytest.approx(average_precision_score(positive, scores), abs=1e-13)
        assert table.roc_auc == pytest.approx(roc_auc_score(positive, scores), abs=1e-13)
        assert table.steps.delong_variance() == pytest.approx(oracles.delong_variance(scores, positive))
        assert rank(Rows.of(np.exp(scores), positive).table) == rank(table)


def test_negatives_above_every_positive_add_to_the_variance():
    scores, positive = np.arange(6.0), np.array([0, 1, 0, 1, 0, 0], bool)
    variance = Rows.of(scores, positive).table.steps.delong_variance()
    assert variance == pytest.approx(oracles.delong_variance(scores, positive))


def test_hanley_and_mcneil_1982():
    rows = Rows.of([1, 2, 3, 4, 5] * 2, [0] * 5 + [1] * 5, [33, 6, 6, 11, 2, 3, 2, 2, 11, 33])
    ranking = rank(rows.table)
    auc, ap = ranking.roc_auc, ranking.average_precision
    assert (auc.value, auc.variance**0.5) == pytest.approx((0.8932, 0.0307), abs=5e-5)
    counts = [33, 6, 6, 11, 2, 3, 2, 2, 11, 33]
    freedom = oracles.degrees_of_freedom(np.repeat([1, 2, 3, 4, 5] * 2, counts), np.arange(109) >= 58)
    for area, variance, quantile in (
        (auc, auc.variance, student.ppf(0.975, freedom)),
        (ap, ap.value * (1 - ap.value) / 51, 1.959964),
    ):
        reach = np.array([-quantile, quantile]) * variance**0.5 / (area.value * (1 - area.value))
        assert [area.lower, area.upper] == pytest.approx(expit(logit(area.value) + reach))


@pytest.mark.parametrize(
    ("scores", "labels", "ap", "auc"),
    [
        ([1], [0], None, None),
        ([1], [1], 1, None),
        ([2, 1], [1, 0], 1, 1),
        ([4, 3, 2, 1], [1, 1, 0, 0], 1, 1),
    ],
)
def test_degenerate_tables_get_no_interval(scores, labels, ap, auc):
    ranking = rank(Rows.of(scores, labels).table)
    areas = ranking.average_precision, ranking.roc_auc
    assert [(area.value, area.lower, area.standing) for area in areas] == [
        (ap, None, "descriptive"),
        (auc, None, "descriptive"),
    ]


def tie_groups(rows):
    return [[hit for score, hit, _ in rows.entries if score == cut] for cut in rows.thresholds[1:]]


def test_aurc_averages_over_the_orders_within_ties():
    for rng in generators(150):
        rows = random_rows(rng, 7, (1,))
        orders = list(product(*(set(permutations(group)) for group in tie_groups(rows))))
        wrong = [accumulate(1 - correct for correct in chain(*order)) for order in orders]
        total = sum(Fraction(errors, k) for running in wrong for k, errors in enumerate(running, 1))
        assert aurc(rows.table.tp, rows.table.fp) == pytest.approx(total / len(orders) / len(rows.entries))


def test_aurc_of_a_constant_score_is_the_error_rate():
    table = Rows.of([1, 1], [1, 0], [7 * 10**14, 3 * 10**14]).table
    assert aurc(table.tp, table.fp) == pytest.approx(0.3, rel=1e-12)


def test_grid_ranges_are_the_extremes_over_all_finer_scores():
    for rng in generators(25):
        coarse, positive = rng.integers(3, size=5), rng.permutation([1, 0, *rng.integers(2, size=3)])
        finer = [
            Rows.of(coarse + np.array(shift), positive).table for shift in product((0, 0.3, 0.6), repeat=5)
        ]
        # Three levels cannot part every positive, which the least AP needs.
        finer.append(Rows.of(coarse + 0.5 * (1 - positive) + np.arange(5) / 20, positive).table)
        ranking = rank(Rows.of(coarse, positive).table, intervals=False, on_grid=True)
        for name in ("average_precision", "roc_auc"):
            values = [getattr(table, name) for table in finer]
            assert getattr(ranking, name).grid_range == pytest.approx((min(values), max(values)))


@pytest.mark.parametrize("negatives", [10**5, 10**7, 10**14])
def test_least_ap_stays_accurate_far_down_the_ranking(negatives):
    steps = Rows.of([2, 1, 1], [1, 1, 0], [1, 3, negatives]).table.steps
    least = (1 + sum(k / (negatives + k) for k in (2, 3, 4))) / 4
    assert steps.average_precision_range()[0] == pytest.approx(least, abs=1e-9)
