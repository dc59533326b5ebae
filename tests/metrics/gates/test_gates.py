import pytest
from scipy.stats import binom
from support.oracles import estimator

from signoff.metrics.bounds.sample import CountedSample
from signoff.metrics.core.costs import Prices
from signoff.metrics.core.measures import Limit
from signoff.metrics.gates.remedies import FreshSample
from signoff.metrics.gates.results import GateJudge, with_remedy, worst
from signoff.metrics.gates.sample_size import rows_for_power
from signoff.metrics.gates.samples import Samples

PRICES = Prices.of("threshold", 1, 4)
MISS_RATE, RECALL = Limit("miss_rate", "max", 0.02), Limit("recall", "min", 0.98)


def outcome(missed, positives, negatives=0, clusters=None):
    return CountedSample((positives - missed, 0, 0, 0, missed, negatives), clusters)


def judge_all(gate, judged, groups, evidence="held-out", prices=PRICES):
    design = "clustered" if judged.clusters else "independent"
    supported = [gate.measure] if evidence in ("held-out", "prespecified") else []
    certificates = {gate.measure: "fixed-sequence/1"} if evidence == "certified" else {}
    gate_judge = GateJudge(
        estimator=estimator(prices, design, supported=supported), certificates=certificates
    )
    samples = Samples(design=design, whole=judged, groups=groups)
    return with_remedy(gate_judge.results(gate, samples), samples, gate_judge.estimator)


def judge(gate, judged, evidence="held-out"):
    return judge_all(gate, judged, {}, evidence)[0]


@pytest.mark.parametrize("gate", [MISS_RATE, RECALL])
@pytest.mark.parametrize(
    ("missed", "positives", "evidence", "result"),
    [
        (0, 149, "held-out", "pass"),
        (0, 149, "prespecified", "pass"),
        (0, 148, "held-out", "inconclusive"),
        (0, 10**6, "exploratory", "inconclusive"),
        (2, 100, "held-out", "inconclusive"),
        (3, 100, "held-out", "fail"),
        (3, 100, "exploratory", "fail"),
        (0, 149, "certified", "pass"),
        (0, 0, "held-out", "inconclusive"),
    ],
)
def test_only_a_bound_on_sound_evidence_passes(gate, missed, positives, evidence, result):
    judged = judge(gate, outcome(missed, positives, 10), evidence)
    assert judged.result == result
    assert (judged.margin >= 0) == (positives >= 149)


@pytest.mark.parametrize("measure", [MISS_RATE, RECALL])
def test_a_group_fails_only_on_a_bound_corrected_for_their_number(measure):
    gate = Limit(measure.measure, measure.side, measure.value, by="line")
    lines = {"a": outcome(0, 149), "b": outcome(6, 100), "c": outcome(7, 100), "d": outcome(0, 100)}
    results = judge_all(gate, outcome(13, 449), {"line": lines})
    expected = {"a": "pass", "b": "inconclusive", "c": "fail", "d": "inconclusive"}
    assert {result.group: result.result for result in results} == expected


def test_the_group_furthest_from_passing_gets_the_plan():
    needed = rows_for_power(0.02, 0.5 / 51, 0.8, 0.05).rows  # no error in 50 counts as half of one
    lines = {"a": outcome(0, 100), "b": outcome(0, 50)}
    gate = Limit("miss_rate", "max", 0.02, by="line")
    results = judge_all(gate, outcome(0, 150), {"line": lines})
    assert [result.fresh_sample for result in results] == [None, FreshSample(needed, 3 * needed, None)]


def test_the_verdict_is_the_worst_gate():
    assert worst([]) is None
    assert worst(["pass", "inconclusive", "pass"]) == "inconclusive"
    assert worst(["inconclusive", "fail", "pass"]) == "fail"


@pytest.mark.parametrize("gate", [MISS_RATE, RECALL])
def test_an_open_gate_plans_a_fresh_sample(gate):
    assert judge(gate, outcome(1, 100, 300)).fresh_sample == FreshSample(1091, 4364, None)
    assert judge(gate, outcome(2, 100)).fresh_sample is None


def test_the_plan_counts_whole_rows_exactly():
    for positives in range(55, 149):  # with fewer, the rate is too near its limit for any plan
        plan = judge(MISS_RATE, outcome(1, positives)).fresh_sample
        assert plan.rows == plan.cases


def test_a_sample_that_nobody_could_collect_is_not_named():
    found = judge(MISS_RATE, outcome(1, 51))
    assert (found.fresh_sample, found.remedy) == (None, "too-close")


def test_a_plan_for_clusters_asks_for_more_clusters():
    plan = judge(MISS_RATE, outcome(0, 200, clusters=((20, 0, 0, 0, 0, 0, 10),))).fresh_sample
    assert plan.clusters == pytest.approx(1091, rel=0.15)  # ten clean clusters say next to nothing
    assert plan.rows == pytest.approx(20 * plan.clusters, abs=20)


def test_clusters_that_act_as_one_row_are_planned_like_rows():
    clusters = ((20, 0, 0, 0, 0, 0, 990), (0, 0, 0, 0, 20, 0, 10))
    gate = Limit("miss_rate", "max", 0.015)
    plan = judge(gate, outcome(200, 20_000, clusters=clusters)).fresh_sample
    assert 1 <= plan.clusters / judge(gate, outcome(10, 1000)).fresh_sample.cases < 1.6


def test_the_plan_for_a_cost_passes_about_four_times_in_five():
    prices, gate = Prices.of("threshold"), Limit("cost", "max", 0.21)
    (judged,) = judge_all(gate, CountedSample((800, 200, 0, 0, 0, 0)), {}, prices=prices)
    rows = judged.fresh_sample.rows
    assert 0.78 < binom.cdf(binom.ppf(0.05, rows, 0.21) - 1, rows, 0.2) < 0.86
