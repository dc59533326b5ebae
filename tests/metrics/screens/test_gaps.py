import numpy as np
import pytest
from scipy.stats import betabinom, fisher_exact

from signoff.metrics.bounds.binomial import beta_exceeds
from signoff.metrics.core.cases import Cases, LeftOut
from signoff.metrics.core.policy import Policy
from signoff.metrics.screens.unevenness import unevenness


def test_one_beta_exceeds_another_as_a_beta_binomial_tail_has_it():
    rng = np.random.default_rng(0)
    seen, coming = (10 ** rng.uniform(0.3, 5, (2, 300))).astype(int)
    rate = rng.choice([0.002, 0.1, 0.5], 300)
    errors, allowed = (
        np.minimum(rng.binomial(seen, rate), seen - 1),
        np.minimum(rng.binomial(coming, rate), coming - 1),
    )
    found = beta_exceeds((allowed + 1, coming - allowed), (errors + 1, seen - errors))
    assert found == pytest.approx(betabinom.cdf(allowed, coming, errors + 1, seen - errors), abs=2e-3)


@pytest.mark.parametrize("lost", range(1, 16))
def test_unevenness_across_actions_is_fisher_s_test(lost):
    kept = Cases(np.array([0.9, 0.1]), np.array([True, False]), np.array([100, 60]))
    gone = Cases(np.array([0.9, 0.1]), np.zeros(2, bool), np.array([1, lost]))
    left_out = LeftOut(gone, np.zeros(2, bool), np.ones(2, bool))
    found = unevenness(kept, left_out, Policy("threshold", "higher", 0.5))
    uneven = fisher_exact([[lost, 60], [1, 100]], alternative="greater").pvalue < 0.0025
    assert [(each.more.name, each.more.left_out, each.fewer.rows) for each in found] == [
        ("clear", lost, 101)
    ] * int(uneven)


@pytest.mark.parametrize("among", [1, 30])
def test_groups_that_are_searched_for_gaps_share_the_level(among):
    kept = Cases(np.array([0.9, 0.1]), np.array([True, False]), np.array([100, 60]))
    gone = Cases(np.array([0.9, 0.1]), np.zeros(2, bool), np.array([1, 10]))
    assert 0.0025 / 30 < fisher_exact([[10, 60], [1, 100]], alternative="greater").pvalue < 0.0025
    left_out = LeftOut(gone, np.zeros(2, bool), np.ones(2, bool))
    assert len(unevenness(kept, left_out, Policy("threshold", "higher", 0.5), among)) == (among == 1)


def test_errors_that_are_left_out_alike_from_each_action_and_class_are_uneven():
    scores, positive = np.array([0.9, 0.9, 0.1, 0.1]), np.array([True, False, True, False])
    kept = Cases(scores, positive, np.array([100, 5, 5, 100]))
    left_out = LeftOut(
        Cases(scores[1:3], positive[1:3], np.array([9, 9])), np.ones(2, bool), np.zeros(2, bool)
    )
    (found,) = unevenness(kept, left_out, Policy("threshold", "higher", 0.5))
    assert (found.across, found.more.left_out, found.more.rows, found.fewer.left_out) == (
        "decisions",
        18,
        28,
        0,
    )
