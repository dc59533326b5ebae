"""The choice of a policy that will pass, what a draft says of it, and edges that survive float32."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.stats import binom, norm
from support.projects import ONE_FILE, TWO_FILES, fixed, gate, rows, state, with_ids

import signoff
from signoff.inputs.config.file import check_config
from signoff.inputs.rows.load import read_dataset
from signoff.metrics.core.counts import CountTable
from signoff.report.study.choose import Prospect, choose
from signoff.report.study.conclusions import conclude

RECALL = gate("recall", "min", 0.9)
SITES = {"data": {"groups": ["site"]}}


@pytest.fixture
def binding(project):
    return project.data(validation=rows(1, 3000), test=rows(2, 1500), scores=rows(3, 3000))


def said(ran):
    return " ".join(ran.out.split())


def test_the_policy_is_aimed_at_the_test_and_the_page_prices_its_margin(binding):
    ran = binding.report(TWO_FILES + "[costs]\nfalse_positive = 1\n" + RECALL)
    (findings,) = signoff.load(ran.folder).contents.record.findings
    choice, costing = ran.result["choice"], conclude(findings).costing
    assert (state(ran), choice["selection"]["tier"]) == ((0, "held-out", "pass"), "likely")
    assert 0.9 <= choice["outlook"]["chance"] < 0.95
    frame = rows(1, 3000)
    flags = frame["score"].to_numpy() >= frame["score"].unique().to_numpy()[:, None]
    label = frame["label"].to_numpy() == 1
    bare = (flags != label).sum(axis=1)[flags[:, label].mean(axis=1) >= 0.9].min()
    own = ((frame["score"].to_numpy() >= ran.result["policy"]["threshold"]) != label).sum()
    assert costing.margin == pytest.approx((own - bare) / 3000)
    assert "The margin that made its chance of passing" in ran.html
    assert binding.run("verify", "out", "--recompute", "signoff.toml").status == 0


def test_only_the_number_of_test_rows_steers_the_choice():
    def threshold(test, **bounds):
        config = {"gate": [{"measure": "recall", "min": 0.9}], "bounds": bounds}
        return signoff.evaluate({"validation": rows(1, 3000), "test": test}, config).policy.threshold

    usual = threshold(rows(2, 1500))
    assert usual == threshold(rows(3, 1500, gap=0.5, prevalence=0.8))
    assert threshold(rows(2, 500)) < usual < threshold(rows(2, 20_000))
    assert threshold(rows(2, 1500), chance=0.99) < usual < threshold(rows(2, 1500), chance=0.6)


def test_a_gate_with_room_to_spare_leaves_the_cheapest_policy(binding):
    result = binding.report(TWO_FILES + gate("recall", "min", 0.3)).result
    assert result["choice"]["outcome"]["total_cost"] == result["optimum"]["total_cost"]


def test_a_gate_on_each_group_steers_the_choice(project):
    def sites(seed):
        frame = rows(seed, 4000).with_columns(site=pl.int_range(pl.len()) % 2)
        return frame.with_columns(score=pl.col("score") ** (1 + pl.col("site")))

    settings = TWO_FILES + 'groups = ["site"]\n' + RECALL + 'by = "site"\n'
    assert state(project.data(validation=sites(1), test=sites(2)).report(settings))[2] == "pass"


def test_a_draft_has_the_policy_that_is_then_judged_and_each_gates_chance(binding):
    settings = TWO_FILES + RECALL + gate("precision", "min", 0.3)
    draft = binding.report(settings, "--draft", out="draft")
    assert draft.result["policy"] == binding.report().result["policy"]
    assert "On 1,500 test cases, its chance of passing is 9" in said(draft)
    assert "over 99% chance of passing" in said(draft)


def test_the_size_that_a_draft_advises_gives_the_chance(binding):
    settings = TWO_FILES + RECALL + gate("precision", "min", 0.6)
    draft = binding.data(test=rows(2, 150)).report(settings, "--draft")
    needed = draft.result["choice"]["outlook"]["rows_needed"]
    assert f"About {needed:,} test cases would give 90%" in said(draft)
    again = binding.data(test=rows(2, needed)).report(settings, "--draft")
    assert again.result["choice"]["outlook"]["chance"] >= 0.9


def test_a_draft_without_test_rows_yet_says_how_many_to_get(binding):
    (binding.path / "test.csv").unlink()
    assert "test cases would give 90%" in said(binding.report(TWO_FILES + RECALL, "--draft"))


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        (TWO_FILES + RECALL + gate("precision", "min", 0.95), "No test is likely to pass, whatever its size"),
        (TWO_FILES + fixed(0.5) + gate("cost", "max", 0.001), "this policy does not meet"),
        (TWO_FILES + gate("recall", "min", 1), "This can never pass"),
        (ONE_FILE + RECALL + gate("precision", "min", 0.95), "This cannot pass on these rows"),
    ],
)
def test_a_draft_says_when_a_set_up_cannot_pass(binding, settings, words):
    assert words in said(binding.report(settings, "--draft"))


def test_advice_on_size_is_for_the_hardest_open_gate():
    counts = {"score": [1, 0, 1, 0], "label": [1, 1, 0, 0], "n": [95, 5, 19, 381]}
    easy, hard = {"measure": "recall", "min": 0.9}, {"measure": "false_positive_rate", "max": 0.055}
    for gates in ([easy, hard], [hard, easy]):
        result = signoff.evaluate(
            counts, {"data": {"count": "n"}, "policy": {"threshold": 0.5}, "gate": gates}
        )
        least, most = sorted(each.fresh_sample.rows for each in result.gates)
        assert (f"{most:,}" in str(result), f"{least:,}" in str(result)) == (True, False)


def test_a_claim_that_rests_on_the_largest_cluster_says_so(project):
    frame = with_ids(rows(1, 3000)).with_columns(subject=pl.col("id") // 5)
    largest = frame.group_by("subject").agg(pl.col("label").sum())["label"].max()
    settings = ONE_FILE + 'cluster = "subject"\n' + fixed(0.3) + gate("recall", "min", 0.8)
    ran = project.data(scores=frame).report(settings)
    assert f"as more than {largest} positives, at least" in said(ran)


LEAVES = pl.DataFrame(
    {"score": [0.9, 0.7, 0.1] * 2, "label": [1] * 3 + [0] * 3, "n": [400, 560, 40, 10, 50, 2000]}
)
COUNTED = ONE_FILE + 'count = "n"\n'


def test_a_fixed_threshold_on_a_leaf_must_pass_in_float32_too_and_the_way_forward_works(project):
    ran = project.data(scores=LEAVES).report(COUNTED + fixed(0.7) + RECALL)
    assert (ran.status, ran.assumptions["deployed"]) == (3, ("violated", "float32"))
    assert "0.4" in ran.warnings["edge-on-score"]
    assert project.run("verify", "out").status == 0
    assert state(project.report(COUNTED + fixed(0.4) + RECALL)) == (0, "prespecified", "pass")


def test_a_gate_that_is_met_both_ways_passes(project):
    ran = project.data(scores=LEAVES).report(COUNTED + fixed(0.7) + gate("recall", "min", 0.3))
    assert (ran.status, ran.assumptions["deployed"]) == (0, ("checked", "both-ways"))


def test_a_chosen_threshold_does_in_float32_what_was_judged(project):
    ran = project.data(scores=LEAVES).report(COUNTED + RECALL)
    served = signoff.load_policy(ran.folder).decide(LEAVES["score"].to_numpy().astype(np.float32))
    assert LEAVES.filter(served == "flag", label=1)["n"].sum() == ran.result["outcome"]["tp"] == 960
    assert "deployed" not in ran.assumptions


def test_a_grid_does_not_hide_a_leaf_on_the_threshold(project):
    settings = "resolution = 0.001\n" + fixed(0.7) + gate("recall", "min", 0.9)
    assert project.data(scores=LEAVES).report(COUNTED + settings).status == 3
    spread = LEAVES.with_columns(pl.col("score") + 0.0004)
    assert "deployed" not in project.data(scores=spread).report(COUNTED + settings).assumptions


@pytest.mark.parametrize(
    ("validation", "words"),
    [
        (rows(1, 3000, gap=-2.5), "This cannot pass on such rows. The scores rank worse than chance"),
        (rows(1, 15, gap=20), "too few validation rows"),
    ],
)
def test_a_draft_names_what_is_wrong_with_its_rows(binding, validation, words):
    assert words in said(binding.data(validation=validation).report(TWO_FILES + RECALL, "--draft"))


def test_a_draft_does_not_call_rows_unspent_after_a_test(binding):
    binding.report(TWO_FILES + RECALL)
    assert "This version was tested before" in said(
        binding.report(TWO_FILES + gate("recall", "min", 0.8), "--draft")
    )


def test_a_group_that_is_rare_in_validation_does_not_make_the_choice_ignore_its_gate(project):
    def sites(seed, size):
        return rows(seed, size).with_columns(site=pl.int_range(pl.len()) % 100 == 0)

    settings = TWO_FILES + 'groups = ["site"]\n' + RECALL + 'by = "site"\n'
    ran = project.data(validation=sites(1, 1500), test=sites(2, 30_000)).report(settings)
    assert (
        ran.result["choice"]["outlook"]["chance"] < 0.5,
        ran.result["measures"]["recall"]["value"] > 0.9,
    ) == (True, True)


@pytest.mark.parametrize("loss", [0, 0.8])
def test_the_chance_for_three_groups_is_near_the_true_one_whether_or_not_they_differ(loss):
    config = check_config({"model": {"name": "m", "version": "1"}, "gate": ["recall>=0.9 by site"]} | SITES)
    rng, site, positive = np.random.default_rng(0), np.arange(1200) % 3, np.arange(1200) < 600
    means, allowed = 2.5 - loss * (np.arange(3) == 0), binom.ppf(0.05, 200, 0.1) - 1
    stated, true = [], []
    for _ in range(60):
        frame = {"score": rng.normal(size=1200) + means[site] * positive, "label": positive, "site": site}
        cases = read_dataset(config, Path(), frame).first.cases
        table, test = CountTable.of_cases(cases, "higher"), Prospect(rows=1200)
        chosen = choose(config, table, cases, rows=1200, fixed=None, prospect=test, on_grid=False)
        stated.append(chosen.outlook.chance)
        true.append(binom.cdf(allowed, 200, norm.cdf(chosen.policy.threshold - means)).prod())
    assert np.mean(stated) == pytest.approx(np.mean(true), abs=0.05)


def on_money(validation, test, cap, gate, **tables):
    config = {"data": {"amount": "eur", "max_amount": cap, "count": "n"}, **tables}
    result = signoff.evaluate(validation=validation, test=test, config=config, gates=[gate], threshold=0.5)
    return round(result.choice.outlook.chance, 1), result.verdict


@pytest.mark.parametrize(("cap", "expected"), [(5, (0, "inconclusive")), (5000, (1, "pass"))])
def test_the_chance_against_a_baseline_counts_only_the_gain_under_the_cap(cap, expected):
    """The model raises 300 more false alarms, and finds 200 large frauds that the baseline misses."""
    first = {
        "score": [1, 1, 0, 0],
        "old": [0, 0, 0, 0],
        "label": [1, 0, 1, 0],
        "eur": [5000, 1, 1, 1],
        "n": [200, 300, 20, 9000],
    }
    costs = {"false_positive": 5, "false_negative": {"per_amount": 1}}
    tables = {"costs": costs, "baseline": {"score": "old", "threshold": 0.5}}
    test = first | {"n": [190, 310, 25, 9100]}
    assert on_money(first, test, cap, "cost<=0 against baseline", **tables) == expected


def test_a_high_cap_does_not_count_as_a_loss_on_the_validation_rows():
    first = {"score": [1, 0, 1, 0], "label": [1, 1, 0, 0], "eur": [100] * 4, "n": [294, 6, 10, 690]}
    test = first | {"n": [8800, 200, 310, 20_000]}
    assert on_money(first, test, 3000, "miss_rate<=0.1 by amount") == (1, "pass")
