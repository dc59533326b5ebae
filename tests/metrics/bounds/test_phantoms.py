"""The unseen row behind each weighed bound, and what a bound may then be called."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.stats import beta
from support.oracles import estimator

from signoff.inputs.config.schema import Config
from signoff.inputs.rows.load import read_dataset
from signoff.metrics.bounds.counting import joint_of, sample_of
from signoff.metrics.bounds.gaffke import Units
from signoff.metrics.bounds.sample import Rival
from signoff.metrics.core.measures import Limit
from signoff.metrics.core.policy import Policy
from signoff.metrics.describe.groups import parts_of
from signoff.metrics.gates.differences import from_baseline, largest_gap

# Hits, misses, false alarms and the rest.
ROWS = pl.DataFrame({"score": [0.9, 0.1, 0.9, 0.1], "label": [1, 1, 0, 0], "n": [54, 6, 10, 130]})
BY_AMOUNT = {"false_positive": 0, "false_negative": {"per_amount": 1}}


class Weighed:
    def __init__(self, frame, costs=None, baseline=None, **data):
        given = {"data": {"count": "n"} | data, "costs": costs or {}, "baseline": baseline}
        config = Config.model_validate({"model": {"name": "m", "version": "1"}} | given)
        self.policy = Policy(config.kind, "higher", 0.5)
        self.cases, self.design = read_dataset(config, Path(), frame).first.cases, config.design
        self.estimator = replace(estimator(config.prices), design=self.design)
        self.sample = self.of(self.cases)

    def of(self, cases):
        return sample_of(cases, self.policy)

    def named(self, name, by_amount=False):
        return self.estimator.named(name, self.sample, by_amount)

    def groups(self):
        return {value: self.of(part) for value, part in parts_of(self.cases, "g")}

    def against(self, name, by_amount=False):
        joint = joint_of(self.cases, self.policy, self.policy)
        rival = Rival(self.of(self.cases.as_baseline()), joint)
        gate = Limit(name, "min", 0, by_amount=by_amount, against="baseline")
        return from_baseline(gate, replace(self.sample, rival=rival), self.estimator).estimate


def beyond(bound, totals, sizes, counts):
    """The chance that a ratio with exponential weights is above the bound. The last unit is the phantom."""
    weights = np.random.default_rng(0).gamma([*counts, 1], size=(40_000, len(totals)))
    return (weights @ totals / (weights @ sizes) > bound).mean()


LEVEL = pytest.approx(0.05, abs=0.004)


def test_a_stated_cap_on_clusters_is_the_size_of_the_phantom():
    frame = pl.DataFrame({"score": [0.9] * 54 + [0.1] * 6, "label": 1, "n": 2, "c": range(60)})
    found = Weighed(frame, cluster="c", max_cluster=20).named("miss_rate")
    assert (beyond(found.upper, [0, 2, 20], [2, 2, 20], [54, 6]), found.standing) == (LEVEL, "guaranteed")


def test_a_share_of_the_money_allows_for_an_error_at_the_cap():
    found = Weighed(ROWS.with_columns(eur=pl.Series([3, 8, 1, 1])), amount="eur", max_amount=50)
    assert beyond(found.named("miss_rate", True).upper, [0, 8, 50], [3, 8, 50], [54, 6]) == LEVEL


def test_a_gain_by_amount_allows_for_a_case_that_gains_nothing():
    gains = {"true_positive": 1, "true_negative": 1, "false_positive": 0.5, "false_negative": 0.5}
    costs = {name: {"per_amount": -gain} for name, gain in gains.items()}
    found = Weighed(ROWS.with_columns(eur=40), costs, amount="eur", max_amount=40).named("cost")
    assert beyond(found.upper, [-40, -20, 0], [1, 1, 1], [184, 16]) == LEVEL


def test_light_rows_alone_do_not_cancel_the_weight_of_an_unseen_heavy_one():
    frame = ROWS.with_columns(w=pl.Series([1, 20, 1, 20]), n=pl.Series([54, 0, 10, 130])).filter(
        pl.col("n") > 0
    )
    found = Weighed(frame, weight="w", drawn_by=[0.5]).named("miss_rate")
    assert beyond(found.upper, [0, 20], [1, 20], [54]) == LEVEL


@pytest.mark.parametrize("drawn", [{}, {"prevalence": 0.1}, {"weight": "w", "max_weight": 2}])
@pytest.mark.parametrize(("cap", "standing"), [(None, "approximate"), (9, "guaranteed")])
def test_a_cost_by_amount_is_guaranteed_only_under_a_stated_cap(drawn, cap, standing):
    frame = ROWS.with_columns(eur=pl.Series([3, 8, 1, 1]), w=pl.Series([1, 1, 2, 2]))
    found = Weighed(frame, BY_AMOUNT, amount="eur", max_amount=cap, **drawn).named("cost")
    assert (found.standing, found.largest_amount) == (standing, None if cap else 8)


def test_a_claim_names_both_caps_that_were_only_seen():
    frame = ROWS.with_columns(eur=pl.Series([3, 8, 1, 1]), w=pl.Series([1, 1, 2, 2]))
    found = Weighed(frame, BY_AMOUNT, amount="eur", weight="w").named("cost")
    assert (found.largest_weight, found.largest_amount) == (2, 8)


def test_at_a_prevalence_a_share_of_the_money_is_bounded_by_each_class_s_amounts():
    frame = ROWS.with_columns(eur=pl.Series([10, 10, 1, 1]))
    found = Weighed(frame, amount="eur", max_amount=10, prevalence=0.1).named("precision", True)
    # The unseen false alarm may be ten times as large as those seen, so the bound is below this.
    hits, alarms = 0.1 * 10 * beta.ppf(0.025, 54, 7), 0.9 * beta.isf(0.025, 11, 130)
    by_count = 0.1 * 0.9 / (0.1 * 0.9 + 0.9 * 10 / 140)
    assert by_count < found.lower < hits / (hits + alarms) < found.value < found.upper


def test_at_a_prevalence_groups_and_clusters_have_only_approximate_bounds():
    frame = pl.concat([ROWS.with_columns(g=pl.lit(name)) for name in "ab"]).with_row_index("c")
    whole = Weighed(frame, prevalence=0.1, groups=["g"])
    clustered = Weighed(frame, prevalence=0.1, cluster="c", max_cluster=130)
    found = [whole.named("precision"), whole.estimator.named("precision", whole.groups()["a"])]
    found.append(clustered.named("precision"))
    assert [(each.method, each.standing) for each in found] == [
        ("melded", "guaranteed"),
        ("gaffke", "approximate"),
        ("gaffke", "approximate"),
    ]


@pytest.mark.parametrize("cluster", [None, "c"])
def test_a_counted_row_is_pooled_like_its_copies(cluster):
    rng = np.random.default_rng(0)
    frame = ROWS[rng.integers(4, size=40)].with_columns(
        n=rng.integers(1, 5, 40), w=rng.integers(100, 140, 40), c=rng.integers(15, size=40)
    )
    copies = frame[np.repeat(np.arange(40), frame["n"])]
    counted, written_out = (
        Weighed(rows, weight="w", cluster=cluster, count=count).sample.sizes
        for rows, count in ((frame, "n"), (copies, None))
    )
    assert counted == written_out


def test_a_pool_keeps_the_mean_and_the_variance_of_its_gaps_on_both_sides():
    totals, sizes = np.array([1.0, 4, 9]), np.array([2.0, 5, 10])
    (of_total, together), (_, of_size) = np.cov(totals, sizes, bias=True)
    spread = tuple(np.array([each]) for each in (of_total, together, of_size))
    pool = Units(totals.mean(keepdims=True), sizes.mean(keepdims=True), np.array([3.0]), spread)
    for units, sign in ((pool, 1), (pool.mirrored(), -1)):
        found, expected = units.gaps(sign * 0.7)[0], sign * (totals - 0.7 * sizes)
        assert (found.mean(), found.var()) == pytest.approx((expected.mean(), expected.var()))


WITH_BASELINE = ROWS.with_columns(old=pl.Series([0.9, 0.9, 0.1, 0.1]), eur=pl.Series([3, 8, 1, 1]))
OLD = {"score": "old", "threshold": 0.5}


def test_a_difference_from_the_baseline_follows_the_amounts():
    found = Weighed(WITH_BASELINE, BY_AMOUNT, OLD, amount="eur", max_amount=20)
    cost, recall = found.against("cost"), found.against("recall", True)
    assert (cost.value, recall.value) == pytest.approx((6 * 8 / 200, -6 * 8 / (54 * 3 + 6 * 8)))
    assert beyond(cost.upper, [0, 8, 20], [1, 1, 1], [194, 6]) == LEVEL


def test_a_gap_between_groups_follows_the_amounts():
    frame = pl.concat(
        ROWS.with_columns(g=pl.lit(g), eur=pl.Series([1, missed, 1, 1])) for g, missed in (("a", 1), ("b", 9))
    )
    found = Weighed(frame, amount="eur", groups=["g"])
    assert largest_gap("recall", found.groups(), found.estimator, True).estimate.value == pytest.approx(0.4)


def test_a_stored_difference_of_precisions_subtracts_bounds_at_half_the_error_level():
    weighed = Weighed(WITH_BASELINE, baseline=OLD)
    assert weighed.against("precision").formula == "paired-ratio/1"
    weighed.estimator = replace(weighed.estimator, superseded=True)
    found = weighed.against("precision")
    expected = beta.ppf(0.025, 54, 11) - 1, beta.isf(0.025, 55, 10) - 0.025 ** (1 / 60)
    assert (found.lower, found.upper) == pytest.approx(expected)


def test_a_difference_is_limited_to_the_weights_that_were_seen():
    found = Weighed(WITH_BASELINE.with_columns(w=pl.Series([1, 1, 5, 5])), baseline=OLD, weight="w")
    estimate = found.against("precision")
    assert (estimate.standing, estimate.largest_weight) == ("approximate", 5)


def test_under_the_baseline_a_row_of_any_band_may_be_flagged():
    frame = WITH_BASELINE.with_columns(w=pl.Series([1, 20, 1, 20]), old=pl.col("score"))
    found = Weighed(frame, baseline=OLD, weight="w", drawn_by=[0.5])
    theirs = found.estimator.named("precision", found.of(found.cases.as_baseline()))
    assert found.named("precision").lower == pytest.approx(beta.ppf(0.05, 54, 11))
    assert 1 - beyond(theirs.lower, [1, 0, 0], [1, 1, 20], [54, 10]) == LEVEL


ANSWERS = pl.DataFrame({"score": 0.9, "right": [1, 0], "n": [95, 5], "w": [20, 1]})


def test_a_baseline_with_answers_of_its_own_may_be_wrong_on_the_heaviest_row():
    frame, old = ANSWERS.with_columns(old=0.9, old_right="right"), OLD | {"correct": "old_right"}
    found = Weighed(
        frame, {"abstain": 1}, old, task="selective", correct="right", weight="w", drawn_by="label"
    )
    assert found.sample.sizes.heaviest[:2] == (20, 1)
    assert found.of(found.cases.as_baseline()).sizes.heaviest[:2] == (20, 20)


def test_of_classes_that_were_drawn_apart_the_heaviest_may_be_answered_wrongly():
    frame = ANSWERS.with_columns(label=pl.Series(["a", "b"]), answer=pl.lit("a"))
    found = Weighed(
        frame, {"abstain": 1}, task="selective", prediction="answer", weight="w", drawn_by="label"
    )
    risk = found.named("risk")
    assert (beyond(risk.upper, [0, 1, 20], [20, 1, 20], [95, 5]), risk.largest_weight) == (LEVEL, 20)


def test_a_class_of_labels_with_several_weights_may_hold_a_heavier_one():
    frame = ROWS.with_columns(label=pl.Series(["a", "b", "c", "c"]), w=pl.Series([1, 2, 20, 20]))
    found = Weighed(frame, weight="w", drawn_by="label", positive=["a", "b"]).named("recall")
    assert (found.standing, found.largest_weight) == ("approximate", 20)
