"""Observed over expected, ratios, the slope and sandwich intervals, against answers found another way."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, roc_auc_score

from signoff.metrics.bounds import melded
from signoff.metrics.bounds.expected import expected_of
from signoff.metrics.core.cases import Cases, LeftOut
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.scale import Scale
from signoff.metrics.describe import influence
from signoff.metrics.describe.influence import of_areas
from signoff.metrics.describe.slope import slope_and_intercept


def synthetic(seed, size, slope=1.0):
    rng = np.random.default_rng(seed)
    odds = rng.normal(-1.5, 1.2, size)
    return Cases(expit(odds), rng.random(size) < expit(slope * odds))


def table_of(cases):
    return CountTable.of_cases(cases, "higher")


@pytest.mark.parametrize("size", [5, 60, 400])
def test_the_bounds_are_quantiles_of_a_ratio_under_exponential_weights(size):
    cases = synthetic(size, size)
    weights = np.random.default_rng(0).exponential(size=(40_000, size + 1))
    observed, expected = weights[:, 1:] @ cases.positive, weights[:, 1:] @ cases.scores
    due = (
        np.quantile(observed / (expected + weights[:, 0]), 0.05),
        np.quantile((observed + weights[:, 0]) / expected, 0.95),
    )
    assert expected_of(cases, table_of(cases), None).bounds(1, 0.05) == pytest.approx(due, rel=0.025)


def test_rows_that_lack_a_value_count_as_each_extreme():
    cases = synthetic(1, 200)
    lacking = Cases(np.array([0.3, np.nan]), np.array([False, True]))
    left_out = LeftOut(lacking, np.array([False, True]), np.array([True, False]))
    found = expected_of(cases, table_of(cases), left_out).bounds(1, 0.05)
    for side, (scores, labels) in enumerate([([0.3, 1], [False, True]), ([0.3, 0], [True, True])]):
        filled = cases.joined(Cases(np.array(scores), np.array(labels)))
        assert found[side] == pytest.approx(expected_of(filled, table_of(filled), None).bounds(1, 0.05)[side])


@pytest.mark.parametrize(("low", "high"), [((40, 100), (60, 100)), ((3, 50), (400, 500)), ((5, 9), (20, 20))])
def test_a_melded_ratio_is_a_quantile_of_two_betas(low, high):
    rng = np.random.default_rng(0)

    def rate(k, n, up):
        return np.ones(1) if k == n and up else rng.beta(k + up, n - k + 1 - up, 400_000)

    counts = melded.Count(*low), melded.Count(*high)
    lower, upper = (
        np.quantile(rate(*low, 0) / rate(*high, 1), 0.05),
        np.quantile(rate(*low, 1) / rate(*high, 0), 0.95),
    )
    assert melded.lower_quotient(*counts, 0.05) == pytest.approx(lower, rel=0.01)
    assert melded.upper_quotient(*counts, 0.05) == pytest.approx(min(upper, 1), rel=0.01)


@pytest.mark.parametrize("size", [300, 70_000])
def test_the_slope_is_that_of_scikit_learn(size):
    cases = synthetic(2, size, slope=1.6)
    due = LogisticRegression(C=1e12, tol=1e-10).fit(logit(cases.scores)[:, None], cases.positive)
    slope, intercept = slope_and_intercept(cases, table_of(cases), 0.05)
    assert slope.value == pytest.approx(due.coef_[0, 0], rel=2e-4)
    assert expit(intercept.value + logit(cases.scores)).sum() == pytest.approx(cases.positive.sum(), rel=1e-4)


@pytest.mark.parametrize(
    "scores", [[0.1, 0.2, 0.8, 0.9], [0.0, 0.0, 1.0, 1.0], [0.5] * 4, [0.0] * 4, [1.0] * 4]
)
def test_there_is_no_slope_unless_the_classes_overlap(scores):
    cases = Cases(np.array(scores), np.array([False, False, True, True]))
    assert slope_and_intercept(cases, table_of(cases), 0.05)[0] is None


def test_each_cluster_moves_an_area_as_scikit_learn_says():
    cases = replace(synthetic(3, 120), clusters=np.arange(120, dtype=np.int32) % 20)
    for score, found in zip(
        (average_precision_score, roc_auc_score), of_areas(cases, table_of(cases)), strict=True
    ):
        nudged = [
            score(cases.positive, cases.scores, sample_weight=1 + 1e-6 * (cases.clusters == at))
            for at in range(20)
        ]
        moves = (np.array(nudged) - score(cases.positive, cases.scores)) / 1e-6
        assert found.variance == pytest.approx(moves @ moves * 20 / 19, rel=1e-4)


@pytest.mark.parametrize("direction", ["higher", "lower"])
def test_steps_that_are_remembered_are_those_that_a_search_finds(direction, monkeypatch):
    monkeypatch.setattr("signoff.metrics.core.cases.BLOCK", 500)
    rng = np.random.default_rng(5)
    extremes = rng.choice([0.0, -0.0, 1e-60, -1e-60, 1e300, -1e300, np.inf, -np.inf], 2000)
    scores = rng.permutation(np.concatenate([rng.normal(size=2000), 1 + rng.random(6000) / 100, extremes]))
    table = influence._thinned(CountTable.of(scores, rng.random(len(scores)) < 0.3, direction=direction))
    ahead = scores[:, None] < table.scores if direction == "higher" else scores[:, None] > table.scores
    assert influence._steps_of(scores, table).tolist() == ahead.sum(axis=1).tolist()


def test_weights_by_class_spread_an_area_as_the_same_weights_by_row_do():
    cases = synthetic(6, 3000)
    weights = np.where(cases.positive, 2, 7)
    by_class = replace(cases, weights=weights, scale=Scale(total=int(weights.sum()), heaviest=((2, 7),)))
    by_row = replace(by_class, scale=replace(by_class.scale, by_class=False))
    found, due = (np.array(of_areas(each, table_of(each))) for each in (by_class, by_row))
    assert found == pytest.approx(due, rel=1e-7, abs=0)
