"""Gates that compare, and what one file certifies, from the command to the page and `verify`."""

import numpy as np
import polars as pl
import pytest
from scipy.stats import beta
from support.projects import ONE_FILE, fixed, gate, rows, state

from signoff.metrics.bounds import rank_blocks

BASELINE = '[baseline]\nscore = "old"\nthreshold = 0.5\n'
AGAINST = 'against = "baseline"\n'


def with_columns(size):
    rng, frame = np.random.default_rng(1), rows(0, size)
    old = (frame["score"] + rng.normal(0, 0.05, size)).round(3)
    return frame.with_columns(old=old, g=rng.choice(["a", "b"], size), who=rng.integers(size // 3, size=size))


def verifies(project):
    return project.run("verify", "out", "--recompute", "signoff.toml").status == 0


def test_a_gate_on_the_auc_is_the_page_s_only_test_of_that_difference(project):
    project.data(scores=with_columns(3000))
    gates = gate("roc_auc", "min", -0.01) + AGAINST + gate("roc_auc", "min", 0.93)
    ran = project.report(ONE_FILE + fixed(0.5) + BASELINE + gates)
    assert [each["estimate"]["formula"] for each in ran.result["gates"]] == ["blocks/1"] * 2
    row = ran.html.partition("Paired, on the same rows")[2].partition("ROC AUC")[2].partition("</tr>")[0]
    assert ran.status == 0 and "as in its gate" in row and "p " not in row
    assert verifies(project)


def test_blocks_that_are_not_of_these_cases_do_not_fit():
    blocks = ((20, 10, 90), (10, 10, 10))
    assert rank_blocks.fit(blocks, (100, 1000), 0.95, paired=False)
    assert not rank_blocks.fit(blocks, (50, 500), 0.95, paired=False)
    assert not rank_blocks.fit(blocks, (100, 1000), 0.6, paired=False)


@pytest.mark.parametrize("data", ["", 'cluster = "who"\n'])
@pytest.mark.parametrize("measure", ["precision", "npv", "risk", "f1"])
def test_a_rate_over_a_model_s_own_cases_is_bounded_on_the_pairs(project, measure, data):
    project.data(scores=with_columns(6000).drop(() if data else "who"))
    limit = gate(measure, *(("max", 0.03) if measure == "risk" else ("min", -0.03)))
    ran = project.report(ONE_FILE + data + fixed(0.5) + BASELINE + limit + AGAINST)
    assert (ran.status, ran.result["gates"][0]["estimate"]["formula"]) == (0, "paired-ratio/1")
    assert verifies(project)


def test_a_gap_that_fisher_s_test_finds_is_not_called_chance(project):
    counts = (
        "score,label,g,n\n1,1,night,211\n0,1,night,15\n1,1,day,351\n0,1,day,8\n0,0,day,500\n0,0,night,500\n"
    )
    ran = project.data(scores=counts).report(ONE_FILE + 'count = "n"\ngroups = ["g"]\n' + fixed(0.5))
    assert ran.result["gaps"]["g"]["estimate"]["lower"] > 0 and "could be chance" not in ran.html


def test_a_gate_on_a_gap_is_the_page_s_only_test_of_it(project):
    counts = "score,label,g,n\n1,1,a,900\n0,1,a,100\n1,1,b,900\n0,1,b,100\n1,1,c,5\n0,1,c,20\n0,0,a,900\n"
    limit = gate("recall", "max", 0.05) + 'between = "g"\n'
    ran = project.data(scores=counts).report(ONE_FILE + 'count = "n"\ngroups = ["g"]\n' + fixed(0.5) + limit)
    assert ran.status == 1 and "explains: it is at least" in ran.html and "could be chance" not in ran.html


def test_one_file_gives_the_highest_threshold_that_every_group_s_bound_allows(project):
    frame = with_columns(1500).select("score", "label", "g")
    ran = project.data(scores=frame).report(
        ONE_FILE + 'groups = ["g"]\n' + gate("recall", "min", 0.93) + 'by = "g"\n'
    )

    def is_shown(threshold):
        positives = (
            frame.filter(label=1).group_by("g").agg(k=(pl.col("score") >= threshold).sum(), n=pl.len())
        )
        return all(beta.ppf(0.05, k, n - k + 1) >= 0.93 for _, k, n in positives.rows())

    threshold = ran.result["policy"]["threshold"]
    caught = frame.filter(pl.col("score") >= threshold, label=1)["score"]
    assert state(ran) == (0, "certified", "pass") and verifies(project)
    assert is_shown(threshold) and not is_shown(caught.min() + 1e-6)


@pytest.mark.parametrize("data", ['cluster = "who"\n', "prevalence = 0.05\n"])
@pytest.mark.parametrize("limit", [("recall", "min", 0.9), ("flag_rate", "max", 0.25)])
def test_one_file_certifies_a_monotone_gate_under_clusters_and_at_a_prevalence(project, data, limit):
    frame = with_columns(1500).select("score", "label", *(["who"] if "who" in data else []))
    ran = project.data(scores=frame).report(ONE_FILE + data + gate(*limit))
    assert (state(ran), ran.result["gates"][0]["certificate"]) == ((0, "certified", "pass"), "monotone/1")
    assert ("counting no who as more than" in " ".join(ran.out.split())) == ("who" in data)
    assert verifies(project)


def test_advice_on_one_small_file_follows_a_policy_with_room_to_spare(project):
    ran = project.data(scores=rows(5, 143, gap=4, prevalence=0.37)).report(
        ONE_FILE + gate("recall", "min", 0.95)
    )
    with_room, as_it_is = (
        ran.result["choice"]["selection"]["rows_with_room"],
        ran.result["gates"][0]["fresh_sample"],
    )
    assert with_room < 500 < as_it_is["rows"] and f"About {with_room} test cases" in ran.html


@pytest.mark.parametrize(
    ("data", "limit"),
    [
        ("", gate("precision", "min", -0.03) + AGAINST),
        ("", gate("roc_auc", "min", -0.02) + AGAINST),
        ("", gate("roc_auc", "min", 0.9)),
        ('groups = ["g"]\n', gate("recall", "max", 0.08) + 'between = "g"\n'),
        ("prevalence = 0.3\n", gate("precision", "min", 0.75)),
    ],
)
def test_the_tighter_bounds_count_dropped_rows_as_the_worst_case_too(data, limit, project):
    frame = with_columns(6000).drop("who")
    project.data(scores=frame.with_columns(label=pl.when(pl.int_range(pl.len()) >= 900).then("label")))
    ran = project.report(ONE_FILE + 'missing = "drop"\n' + data + fixed(0.5) + BASELINE + limit)
    (found,) = ran.result["gates"]
    assert found["estimate"]["upper"] - found["estimate"]["lower"] > 0.2 and ran.status == 3


@pytest.mark.parametrize(
    ("old", "warns"), [(pl.col("score"), True), ((pl.col("score") > 0.5).cast(int), False)]
)
def test_rules_that_count_for_one_model_alone_are_named(project, old, warns):
    ruled = rows(1).with_columns(old=old, rule=pl.when(pl.col("score") > 0.95).then(pl.lit("flag")))
    ran = project.data(scores=ruled).report(ONE_FILE + 'action = "rule"\n' + fixed(0.5) + BASELINE)
    assert ("baseline-lacks-rules" in ran.warnings) == warns


def test_the_caps_of_several_groups_are_given_as_one_range(project):
    frame = rows(1, 900).with_columns(site=pl.int_range(900) // 450)
    frame = frame.with_columns(who=pl.int_range(900) // (2 + 7 * pl.col("site")) + 1000 * pl.col("site"))
    largest = frame.group_by("site", "who").agg(pl.col("label").sum()).group_by("site").max()["label"]
    data = ONE_FILE + 'cluster = "who"\ngroups = ["site"]\n'
    gates = [gate("recall", "min", 0.5 + site / 10) + f'by = "site"\nonly = ["{site}"]\n' for site in (0, 1)]
    ran = project.data(scores=frame).report(data + fixed(0.5) + "".join(gates))
    assert f"as more than {largest.min()} to {largest.max()} positives (by gate or group)" in ran.html
