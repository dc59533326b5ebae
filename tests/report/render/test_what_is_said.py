"""Pages say only what is so, where targets, groups and periods differ. All rows are synthetic."""

import html
import re

import numpy as np
import polars as pl
import pytest

import signoff
from signoff.report.cli import commands

A, B = {"name": "a", "score": "score", "label": "label"}, {"name": "b", "score": "t", "label": "z"}
FIXED, RECALL = {"threshold": 1.2}, ["recall>=0.7"]
NO_POLICY = {"constraint": [{"measure": each, "min": 0.99} for each in ("recall", "precision")]}


def rows(seed, size=1500):
    rng = np.random.default_rng(seed)
    label, other = rng.random((2, size)) < 0.3
    score = rng.normal(2.5 * label).round(2)
    return pl.DataFrame(
        {
            "score": score,
            "label": label,
            "t": rng.normal(2.5 * other).round(2),
            "z": other,
            "verdict": np.where(score > 1.2, "flag", "clear"),
            "region": rng.choice(["north", "south", "west"], size),
            "day": rng.choice(["2027-01-15", "2027-02-15", "2027-03-15"], size),
        }
    )


def judged(draft=False, data=(), **config):
    config["model"] = {"name": "m", "version": "1"}
    config["data"] = {"cluster": False, "groups": ["region"], **dict(data)}
    return signoff.evaluate({"validation": rows(0), "test": rows(1)}, config, draft=draft)


def said(result):
    return " ".join(str(result).split())


def page(path):
    return said(html.unescape(re.sub("<[^>]+>", "", path.read_text("utf-8"))))


def test_a_draft_gives_no_chance_for_all_targets_if_one_has_no_policy():
    assert "every target passes is about" in said(judged(True, target=[A, B], gate=RECALL))
    assert "every target passes" not in said(judged(True, target=[A | NO_POLICY, B], gate=RECALL))


@pytest.mark.parametrize("own", [{"policy": FIXED}, NO_POLICY])
def test_evidence_that_only_one_target_has_is_said_to_be_its_own(own):
    assert "“a”" in re.search(r"Evidence:.*", judged(target=[A | own, B], gate=RECALL).markdown())[0]


@pytest.mark.parametrize("joint", [False, True])
def test_page_one_of_several_targets_names_a_group_that_a_gate_leaves_out(joint, tmp_path):
    gate = {"measure": "recall", "min": 0.7, "by": "region", "except": ["west"], "joint": joint}
    result = judged(target=[A, B], policy=FIXED, gate=[gate])
    result.write(tmp_path, pdf=False)
    assert "west" in said(result)
    assert "west" in page(tmp_path / "report.html").partition("What this rests on")[0]


def test_a_month_with_nothing_to_measure_is_no_miss(tmp_path):
    judged(policy=FIXED, gate=["recall>=0.8"]).write(tmp_path, pdf=False)
    later = rows(5).filter(~pl.col("label") | (pl.col("day") > "2027-03"))
    checked = signoff.check(later.with_columns(pl.col("score") - 0.65), policy=tmp_path, time="day")
    assert checked.status == "at-risk" and "in a row" not in said(checked)


def test_the_history_shows_the_joint_gate_that_failed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    gates = [*RECALL, {"measure": "fpr", "max": 0.05, "joint": True}]
    judged(target=[A, B], policy=FIXED, gate=gates).write("out", pdf=False)
    commands.run(["archive", "out"])
    assert "≤ 5%" in page(tmp_path / "archive/index.html")


def test_a_policy_that_flags_in_some_segments_is_not_said_to_flag_nothing():
    policy = {"by": "region", "threshold": {"north": 1.2, "south": 1.2, "west": 9}}
    result = judged(policy=policy, gate=["precision>=0.6 by region"])
    assert result.verdict != "pass" and "flags nothing" not in said(result)


def test_a_check_says_in_how_many_groups_a_limit_is_breached(tmp_path):
    judged(policy=FIXED, gate=["recall>=0.7 by region"]).write(tmp_path, pdf=False)
    checked = signoff.check(rows(5).with_columns(pl.col("score") - 2), policy=tmp_path, time="day")
    assert "Recall in 3 groups is below its limit" in said(checked)


def test_a_check_of_a_policy_with_no_score_does_not_say_that_its_report_is_missing(tmp_path):
    judged(data={"action": "verdict", "score": False}, gate=RECALL).write(tmp_path / "signed", pdf=False)
    signoff.check(rows(5), policy=tmp_path / "signed", time="day").write(tmp_path / "checked", pdf=False)
    assert "there are no scores to compare" in page(tmp_path / "checked/report.html")
