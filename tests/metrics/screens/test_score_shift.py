import numpy as np
import pytest
from scipy import stats

from signoff.metrics.core.counts import CountTable
from signoff.metrics.screens.drift import ScoreProfile


def table(scores, direction="higher"):
    return CountTable.of(scores, np.zeros(len(scores), bool), None, direction)


@pytest.mark.parametrize("direction", ["higher", "lower"])
@pytest.mark.parametrize(("move", "digits"), [(0.3, 9), (-0.2, 9), (0.3, 0)])
def test_the_shift_is_kolmogorovs_distance_with_its_sign(direction, move, digits):
    rng = np.random.default_rng(0)
    then, now = rng.normal(size=9000).round(digits), rng.normal(move, size=4000).round(digits)
    found = ScoreProfile(table(then, direction), True).compared(table(now, direction), True, 0.01)
    assert found.shift == pytest.approx(np.sign(move) * stats.ks_2samp(then, now).statistic, abs=1e-3)
    assert [found.low, found.median, found.high] == np.quantile(
        now, [0.1, 0.5, 0.9], method="inverted_cdf"
    ).tolist()
    assert found.moved


def test_scores_that_stay_are_seldom_said_to_have_moved():
    rng = np.random.default_rng(1)
    pairs = ((table(rng.normal(size=500)), table(rng.normal(size=200))) for _ in range(200))
    assert sum(ScoreProfile(then, True).compared(now, True, 0.05).moved for then, now in pairs) <= 10


def test_the_same_scores_with_more_digits_have_not_moved():
    scores = np.random.default_rng(2).exponential(0.02, 5000)
    assert ScoreProfile(table(scores.round(2)), True).compared(table(scores), True, 0.05).shift == 0
    assert ScoreProfile(table(np.zeros(9)), True).compared(table(scores), True, 0.05).shift is None
    ends = table(np.array([-np.inf, 0, np.inf]))
    assert ScoreProfile(ends, True).compared(ends, True, 0.05).shift == 0
