"""Gates against the baseline and between groups, on F1 and the AUC, and under other names."""

import numpy as np
import polars as pl
import pytest
from scipy.stats import beta
from sklearn.metrics import f1_score, precision_score, recall_score, roc_auc_score
from support.projects import COSTS, ONE_FILE, TWO_FILES, fixed, gate, rows, state

import signoff

AGAINST = 'against = "baseline"\n'
BASELINE = '[baseline]\nscore = "old"\nthreshold = 0.5\n'


def both(seed, size=3000, noise=0.2):
    """The baseline is this model with more noise."""
    frame, rng = rows(seed, size, digits=6), np.random.default_rng(seed + 100)
    return frame.with_columns(
        old=(frame["score"] + rng.normal(0, noise, size)).round(6),
        sex=pl.Series(rng.choice(["f", "m"], size)),
    )


def evaluated(frame, *gates, **more):
    config = {"policy": {"threshold": 0.5}, "baseline": {"score": "old", "threshold": 0.5}, "gate": gates}
    return signoff.evaluate(frame, config | more)


def test_differences_from_the_baseline_match_scikit_learn():
    frame = both(1)
    names = {"recall": recall_score, "precision": precision_score, "f1": f1_score}
    result = evaluated(frame, *(f"{name}>=-0.05 against baseline" for name in (*names, "roc_auc")))
    expected = [
        of(frame["label"], frame["score"] >= 0.5) - of(frame["label"], frame["old"] >= 0.5)
        for of in names.values()
    ]
    expected.append(
        roc_auc_score(frame["label"], frame["score"]) - roc_auc_score(frame["label"], frame["old"])
    )
    assert [each.estimate.value for each in result.gates] == pytest.approx(expected)
    assert [each.estimate.method for each in result.gates] == ["gaffke", *["paired-ratio"] * 2, "blocks"]
    own, theirs = result.measures["precision"], result.comparison.baseline.measures["precision"]
    apart = beta.ppf(0.025, own.k, own.n - own.k + 1) - beta.isf(0.025, theirs.k + 1, theirs.n - theirs.k)
    assert apart < result.gates[1].bound < expected[1]


def test_a_dearer_version_fails_and_the_terminal_says_by_how_much(project):
    project.data(scores=both(1).rename({"score": "old", "old": "score"}))
    ran = project.report(ONE_FILE + COSTS + fixed(0.5) + BASELINE + gate("cost", "max", 0) + AGAINST)
    cost, theirs = ran.result["measures"]["cost"], ran.result["comparison"]["baseline"]["measures"]["cost"]
    assert state(ran) == (1, "prespecified", "fail")
    assert f"{cost['value']:.3f} against {theirs['value']:.3f} for the model behind “old”" in ran.out
    assert "Cost per case minus the baseline’s" in ran.html
    assert project.run("verify", "out", "--recompute", "signoff.toml").status == 0


def test_another_baseline_on_spent_rows_is_no_first_test(project):
    config = ONE_FILE + COSTS + fixed(0.5) + gate("cost", "max", 0) + AGAINST
    project.data(scores=both(1, noise=0.01)).report(config + BASELINE)
    assert state(project.report(config + BASELINE.replace("0.5", "0.95"))) == (
        3,
        "exploratory",
        "inconclusive",
    )


def test_the_baseline_comes_from_its_policy_file(project):
    old = both(1).rename({"score": "new", "old": "score"})
    first = project.data(scores=old).report(ONE_FILE + fixed(0.41), out="v1")
    project.data(validation=both(2), test=both(3))
    config = (
        TWO_FILES + '[baseline]\nscore = "old"\nfrom = "v1/policy.json"\n' + gate("cost", "max", 0) + AGAINST
    )
    ran = project.report(config, version="2")
    assert ran.result["comparison"]["policy"] == first.result["policy"]
    assert (ran.status, "for m 1" in ran.out) == (0, True)
    assert project.run("verify", "out", "--recompute", "signoff.toml").status == 0
    assert (
        "differ from those in [baseline]"
        in project.report(config.replace("from =", "threshold = 0.9\nfrom =")).err
    )


def test_the_choice_makes_room_for_a_gate_against_the_baseline():
    data, config = {"validation": both(1), "test": both(2)}, {"baseline": {"score": "old", "threshold": 0.3}}
    aimed = signoff.evaluate(data, config | {"gate": ["recall>=0 against baseline"]})
    assert aimed.policy.threshold < signoff.evaluate(data, config).policy.threshold
    assert (aimed.verdict, aimed.choice.selection.tier) == ("pass", "likely")


@pytest.mark.parametrize(
    "written",
    [
        "f1>=0.82",
        "roc_auc>=0.942",
        "precision>=0.07 against baseline",
        "miss_rate<=0.08 between sex",
        "cost<=-0.06 against baseline",
    ],
)
def test_the_forecast_of_each_kind_of_gate_is_near_its_pass_rate(written):
    config = {"data": {"groups": ["sex"]}, "policy": {"threshold": 0.5}, "gate": [written]}
    config["baseline"] = {"score": "old", "threshold": 0.5}
    forecast = signoff.evaluate(
        {"validation": both(0, 30_000), "test": both(1)}, config
    ).choice.outlook.chance
    passed = [signoff.evaluate(both(seed), config).verdict == "pass" for seed in range(2, 22)]
    assert np.mean(passed) == pytest.approx(forecast, abs=0.25)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (gate("cost", "max", 0) + AGAINST, "needs a [baseline]"),
        (gate("recall", "max", 0.1) + 'between = "sex"\n', "not a group column"),
        (BASELINE + gate("recall", "min", -2) + AGAINST, "write 2 points as 0.02"),
        ('[baseline]\nscore = "old"\n' + gate("cost", "max", 0) + AGAINST, "needs its policy"),
        (gate("f1", "min", 0.5, "constraint"), "f1 cannot be a constraint"),
    ],
)
def test_what_cannot_be_judged_is_refused(project, text, said):
    ran = project.data(scores=both(1)).report(ONE_FILE + fixed(0.5) + text)
    assert (ran.status, said in ran.err) == (2, True)


def test_gaps_in_a_gated_baseline_cannot_hide_errors():
    frame = both(1).with_columns(old=pl.when(pl.col("score") > 0.1).then("old"))
    with pytest.raises(signoff.DataError, match="needs every case"):
        evaluated(frame, "cost<=0 against baseline", data={"missing": "drop"})


def test_groups_lead_with_the_gated_measure_and_its_gap(project):
    frame = both(1, 6000).with_columns(score=pl.col("score") - 0.1 * pl.col("label") * (pl.col("sex") == "m"))
    ran = project.data(scores=frame).report(
        ONE_FILE + 'groups = ["sex"]\n' + fixed(0.5) + gate("fnr", "max", 0.3)
    )
    f, m = (
        1 - recall_score(part["label"], part["score"] >= 0.5)
        for _, part in frame.sort("sex").group_by("sex", maintain_order=True)
    )
    assert ran.result["gaps"]["sex"]["estimate"]["value"] == pytest.approx(m - f)
    assert f"FNR is {m:.1%} where" in ran.html and "more than chance explains: it is at least" in ran.html
    assert "miss rate" not in ran.html.lower()


def test_f1_and_the_auc_leave_no_trace_unless_gated(project):
    frame = both(1)
    plain = project.data(scores=frame).report(ONE_FILE + fixed(0.5))
    assert {"f1", "roc_auc"}.isdisjoint(plain.result["measures"]) and "F1<" not in plain.html
    result = signoff.evaluate(frame, {"policy": {"threshold": 0.5}, "gate": ["F1 >= 80%"]})
    assert result.measures["f1"].value == pytest.approx(f1_score(frame["label"], frame["score"] >= 0.5))


def test_the_auc_needs_no_separate_rows_but_its_bound_must_clear(project):
    project.data(scores=both(1))
    assert state(project.report(ONE_FILE + gate("roc_auc", "min", 0.9))) == (0, "certified", "pass")
    value = roc_auc_score(both(1)["label"], both(1)["score"])
    assert (
        signoff.evaluate(both(1), {"gate": [f"roc_auc>={value - 0.005:.3f}", "recall>=0.5"]}).verdict
        == "inconclusive"
    )


@pytest.mark.parametrize("how", ["correct", "prediction"])
def test_a_selective_baseline_is_priced_on_its_own_answers(project, how):
    rng, size = np.random.default_rng(0), 3000
    truth = rng.integers(3, size=size)
    new, old = (np.where(rng.random(size) < wrong, (truth + 1) % 3, truth) for wrong in (0.05, 0.2))
    columns = {"label": truth, "new": new, "prediction": old, "correct": old == truth}
    frame = pl.DataFrame(columns | {"score": rng.random(size), "old": rng.random(size)})
    text = (
        'task = "selective"\nprediction = "new"\n[costs]\nabstain = 0.3\n'
        + fixed(0.1)
        + BASELINE
        + f'{how} = "{how}"\n'
    )
    ran = project.data(scores=frame).report(
        ONE_FILE + text + gate("cost", "max", 0) + AGAINST + gate("risk", "max", 0) + AGAINST
    )
    own, theirs = (
        np.where(frame["score"] >= 0.1, new != truth, 0.3),
        np.where(frame["old"] >= 0.5, old != truth, 0.3),
    )
    assert ran.result["comparison"]["cost"]["difference"] == pytest.approx((own - theirs).mean())
    risks = (new != truth)[frame["score"] >= 0.1].mean() - (old != truth)[frame["old"] >= 0.5].mean()
    assert ran.result["gates"][1]["estimate"]["value"] == pytest.approx(risks)
    assert (ran.status, "answers of its own" in ran.html) == (0, True)
    assert project.run("verify", "out", "--recompute", "signoff.toml").status == 0
