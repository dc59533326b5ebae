from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import beta

from signoff.metrics.bounds.design import IndependentRows, Stratified
from signoff.metrics.bounds.sample import CountedSample
from signoff.metrics.bounds.strata import Stratum, bounds, mean, stand_for
from signoff.metrics.core.cells import Action
from signoff.metrics.core.measures import RATES


def stratum(action, chance, belief, rows, positives, negatives, unanswered=0):
    return Stratum(
        cells=action.cells,
        actions=(action, Action.FLAG),
        chance=chance,
        belief=belief,
        rows=rows,
        positives=positives,
        negatives=negatives,
        unanswered=unanswered,
    )


STRATA = (
    stratum(Action.FLAG, 0.1, 0.97, 900, 88, 3),
    stratum(Action.FLAG, 0.3, 0.6, 200, 35, 22),
    stratum(Action.CLEAR, 0.05, 0.1, 1000, 6, 45),
    stratum(Action.CLEAR, 0.02, 0.001, 20_000, 1, 410),
    stratum(Action.CLEAR, 0.01, 0.001, 0, 0, 0),
)


def p_value(strata, measure, rate, sign):
    """By drawing the exponential weights."""
    rng, total, worst = np.random.default_rng(0), 0, -np.inf
    for each in strata:
        gaps = [sign * (float(measure.worth[c]) - rate) if c in measure.worth else 0 for c in each.cells]
        filled_in = each.belief * gaps[0] + (1 - each.belief) * gaps[1]
        drawn = [filled_in + (gap - filled_in) / each.chance for gap in gaps]
        counts = each.positives, each.negatives, each.rows - each.labelled
        total += sum(
            unit * rng.gamma(n, size=200_000) for unit, n in zip([*drawn, filled_in], counts, strict=True)
        )
        worst = max(worst, *drawn)
    return (total + worst * rng.exponential(size=200_000) > 0).mean()


@pytest.mark.parametrize("name", ["recall", "precision", "false_positive_rate", "risk"])
def test_each_bound_is_where_the_simulated_p_value_is_delta(name):
    measure = RATES[name].measure
    lower, upper = bounds(STRATA, measure, 0.05)
    assert lower < mean(STRATA, measure) < upper
    assert p_value(STRATA, measure, upper, 1) == pytest.approx(0.05, abs=0.002)
    assert p_value(STRATA, measure, lower, -1) == pytest.approx(0.05, abs=0.002)


@pytest.mark.parametrize(("chance", "belief", "rows"), [(0.01, None, 20_000), (1, 0.3, 200)])
def test_a_simple_sample_and_a_census_are_clopper_pearson(chance, belief, rows):
    found = bounds((stratum(Action.FLAG, chance, belief, rows, 188, 12),), RATES["precision"].measure, 0.05)
    assert found == pytest.approx((beta.ppf(0.05, 188, 13), beta.ppf(0.95, 189, 12)), abs=1e-7)


def test_a_missing_label_is_the_worst_case_for_each_bound():
    precision = RATES["precision"].measure

    def with_five_more(**more):
        return bounds((replace(STRATA[0], **more), *STRATA[1:]), precision, 0.05)

    worst_cases = with_five_more(negatives=8)[0], with_five_more(positives=93)[1]
    assert with_five_more(unanswered=5) == pytest.approx(worst_cases)


def test_too_few_labels_show_nothing():
    few = (stratum(Action.FLAG, 0.001, 0.9, 1000, 1, 0), stratum(Action.CLEAR, 1e-5, 0.2, 100_000, 0, 3))
    assert bounds(few, RATES["recall"].measure, 0.05) == (0, 1)


def test_a_stratum_with_no_label_goes_with_the_most_like_it_under_the_same_action():
    unlabelled = stratum(Action.CLEAR, 0.001, 0.45, 530, 0, 0)
    assert stand_for((*STRATA, unlabelled)) == pytest.approx([900 / 91, 200 / 57, 30, 20_000 / 411, 0, 0])


DESIGN, LABELLED = Stratified(IndependentRows()), CountedSample((123, 25, 0, 0, 7, 455), strata=STRATA)


def test_a_drawn_sample_is_bounded_at_the_stated_level_and_as_no_simple_one():
    found = DESIGN.estimate(LABELLED, RATES["recall"].measure, 0.05, supported=True)
    assert p_value(STRATA, RATES["recall"].measure, found.lower, -1) == pytest.approx(0.05, abs=0.002)
    assert (found.standing, DESIGN.plain_rows) == ("guaranteed", False)


@pytest.mark.parametrize(("supported", "standing"), [(True, "guaranteed"), (False, "nominal")])
def test_a_rate_that_needs_no_label_is_counted_on_the_whole_pool(supported, standing):
    found = DESIGN.estimate(LABELLED, RATES["flag_rate"].measure, 0.05, supported=supported)
    assert (found.upper, found.standing) == (pytest.approx(beta.isf(0.05, 1101, 21_000)), standing)


def test_labelled_rows_whose_part_of_the_pool_is_unknown_give_no_guarantee():
    found = DESIGN.estimate(replace(LABELLED, strata=()), RATES["recall"].measure, 0.05, supported=True)
    assert found.standing == "approximate"


def test_a_wrong_belief_that_makes_the_class_seem_empty_shows_nothing():
    strata = stratum(Action.FLAG, 0.1, 0.5, 55, 1, 4), stratum(Action.CLEAR, 0.01, 0.95, 1377, 3, 24)
    assert p_value(strata, RATES["recall"].measure, 0, -1) > 0.05
    assert bounds(strata, RATES["recall"].measure, 0.05) == (0, 1)
