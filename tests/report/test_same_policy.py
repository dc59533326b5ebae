"""The deployed policy, the joint gates and the checks keep to what was judged. All rows are synthetic."""

import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import signoff
from signoff.report.cli import commands

A, B = {"name": "a", "score": "score", "label": "label"}, {"name": "b", "score": "t", "label": "z"}
FIXED, RECALL = {"threshold": 1.2}, ["recall>=0.7"]
IN_THE_WEST = pl.col("region") == "west"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def rows(seed, size=1500, day="2027-01-15"):
    rng = np.random.default_rng(seed)
    label, other = rng.random((2, size)) < 0.3
    return pl.DataFrame(
        {
            "score": rng.normal(2.5 * label).round(3),
            "label": label,
            "t": rng.normal(2.5 * other).round(3),
            "z": other,
            "region": rng.choice(["north", "south", "west"], size),
            "age": rng.integers(18, 90, size),
            "day": [day] * size,
        }
    )


def settings(data=(), **tables):
    return {"model": {"name": "m", "version": "1"}, "data": {"cluster": False, **dict(data)}, **tables}


def judged(config, changed=lambda frame: frame):
    return signoff.evaluate({"validation": changed(rows(0)), "test": changed(rows(1))}, config)


def deployed(result):
    result.write("out", pdf=False)
    return signoff.load_policy("out")


def flags_in_sqlite(policy, frame):
    with closing(sqlite3.connect(":memory:")) as database:
        pd.DataFrame(frame.to_dict(as_series=False)).to_sql("cases", database, index=False)
        return database.execute(f"SELECT SUM({policy.sql()} = 'flag') FROM cases").fetchone()[0]


def archive(result, folder):
    result.write(folder, pdf=False)
    commands.run(["archive", folder])


def history(capsys):
    capsys.readouterr()
    commands.run(["history"])
    return " ".join(capsys.readouterr().out.split())


# The deployed policy


def with_top_label(frame):
    chance = 1 / (1 + np.exp(-2 * (frame["score"].to_numpy() - 1.25)))
    return frame.with_columns(score=np.maximum(chance, 1 - chance), predicted=chance > 0.5)


@pytest.mark.parametrize("several", [False, True])
def test_the_predicted_class_s_probability_is_not_deployed_as_the_positive_one_s(several):
    config = settings({"prediction": "predicted"}, policy={"threshold": 0.5}, gate=RECALL)
    if several:
        by_region = {"by": "region", "threshold": dict.fromkeys(("north", "south", "west"), 0.5)}
        own = A | {"prediction": "predicted", "policy": by_region}
        config = settings(target=[own, B | {"policy": FIXED}], gate=RECALL)
    policy = deployed(judged(config, with_top_label))
    with pytest.raises(signoff.DataError):
        policy.decide(with_top_label(rows(1)))


@pytest.mark.parametrize("way", ["decide", "sql", "check"])
def test_segments_that_pandas_wrote_as_true_and_false_keep_their_thresholds(way):
    for seed, name in enumerate(("validation.csv", "test.csv")):
        frame = rows(seed).with_columns(pl.col("score") + 2 * IN_THE_WEST, is_new=IN_THE_WEST)
        pd.DataFrame(frame.to_dict(as_series=False)).to_csv(name, index=False)
    files = {"validation": "validation.csv", "test": "test.csv"}
    result = signoff.evaluate(config=settings(files, policy={"by": "is_new"}, gate=RECALL))
    policy, again = deployed(result), pd.read_csv("test.csv")
    flags = {
        "decide": lambda: (policy.decide(again) == "flag").sum(),
        "sql": lambda: flags_in_sqlite(policy, frame),
        "check": lambda: signoff.check(again, policy="out", time="day").periods[0].actions["flag"],
    }
    assert flags[way]() == result.measures["precision"].n


@pytest.mark.parametrize("way", ["decide", "sql"])
def test_a_segment_in_missing_values_is_deployed_with_the_threshold_that_was_judged(way):
    def changed(frame):
        return frame.with_columns(
            pl.col("score") + 2 * IN_THE_WEST, pl.col("region").replace("west", "Unknown")
        )

    result = judged(settings({"missing_values": ["unknown"]}, policy={"by": "region"}, gate=RECALL), changed)
    policy, frame = deployed(result), changed(rows(1))
    flags = (policy.decide(frame) == "flag").sum() if way == "decide" else flags_in_sqlite(policy, frame)
    assert flags == result.measures["precision"].n


# Joint gates at a sign-off


def test_a_joint_gate_does_not_pass_on_a_typed_threshold_that_float32_would_break():
    def on_the_edge(frame):
        lies_on_it = pl.col("label") & (pl.col("age") < 70)
        return frame.with_columns(score=pl.when(lies_on_it).then(0.7).otherwise("score"))

    gate = {"measure": "recall", "min": 0.9, "joint": True}
    result = judged(settings(target=[A, B], policy={"threshold": 0.7}, gate=[gate]), on_the_edge)
    result.write("out", pdf=False)
    assert result.verdict == "inconclusive"  # as it is without `joint`
    assert commands.run(["verify", "out"]) == 0


def test_a_joint_gate_on_precision_asks_about_rows_that_look_drawn_by_class():
    gate = {"measure": "precision", "min": 0.6, "joint": True}
    with pytest.raises(signoff.ConfigError, match="share of positives"):
        judged(settings(target=[A, B], policy=FIXED, sensitivity={"prevalence": [0.001]}, gate=[gate]))


def test_a_slip_in_a_joint_gate_s_groups_is_refused_before_it_costs_a_try():
    gate = {"measure": "recall", "min": 0.7, "by": "region", "only": ["north", "West"], "joint": True}
    with pytest.raises(signoff.ConfigError, match="West"):
        judged(settings({"groups": ["region"]}, target=[A, B], policy=FIXED, gate=[gate]))


# Checks and the history


def test_a_month_without_the_breached_group_does_not_end_its_breach():
    deployed(judged(settings({"groups": ["region"]}, policy=FIXED, gate=["recall>=0.7 by region"])))
    january = rows(3).with_columns(pl.col("score") - 2 * IN_THE_WEST)
    february = rows(4, day="2027-02-15").filter(~IN_THE_WEST)
    checked = signoff.check(pl.concat([january, february]), policy="out", time="day")
    assert checked.exit_status == 1 and "Within its limits" not in str(checked)


def test_wider_bands_do_not_erase_an_archived_breach(capsys):
    def banded(*edges):
        return settings({"bands": {"age": list(edges)}}, policy=FIXED, gate=["recall>=0.7 by age"])

    archive(judged(banded(40, 75)), "out")
    later = rows(3, 3000).with_columns(pl.col("score") - 1.2 * (pl.col("age") >= 75))
    archive(signoff.check(later, time="day"), "first")
    archive(again := signoff.check(later, banded(40), time="day"), "second")
    assert "was breached in January" in history(capsys)
    assert "settings-changed" in [warning.code for warning in again.warnings]


def test_a_check_of_other_thresholds_does_not_erase_the_signed_rule_s_joint_breach(capsys):
    gates = ["recall>=0.6", {"measure": "fpr", "max": 0.3, "joint": True}]
    archive(judged(settings(target=[A, B], policy=FIXED, gate=gates)), "out")
    judged(settings(target=[A, B], policy={"threshold": 2.0}, gate=gates)).write("other", pdf=False)
    later = rows(3).with_columns(pl.col("score", "t") + 0.6)
    archive(signoff.check(later, time="day"), "first")
    archive(signoff.check(later, policy="other", time="day"), "second")
    assert "was breached in January" in history(capsys)


def test_the_history_says_when_what_holds_is_another_score_column(capsys):
    archive(judged(settings(policy=FIXED, gate=RECALL)), "out")
    later = rows(3).with_columns(pl.col("score") - 1.2, challenger=pl.col("score"))
    archive(signoff.check(later, time="day"), "first")
    other = settings({"score": "challenger"}, policy=FIXED, gate=RECALL)
    archive(signoff.check(later, other, time="day"), "second")
    said = history(capsys)
    assert "breached" in said or "In its latest check" in said


def test_the_history_names_a_signed_target_that_no_check_covers(capsys):
    archive(judged(settings(target=[A, B], policy=FIXED, gate=RECALL)), "out")
    later = rows(3).with_columns(pl.col("t") - 2)
    archive(signoff.check(later, settings(target=[A], policy=FIXED, gate=RECALL), time="day"), "first")
    assert "No check of “b”" in history(capsys)
    assert "No check of" in Path("archive/index.html").read_text("utf-8")


@pytest.mark.parametrize("absent", [["z"], ["label"], ["label", "z"]])
def test_rows_with_no_column_of_labels_do_not_stop_a_check_of_joint_gates(absent):
    gates = [*RECALL, {"measure": "flag_rate", "max": 0.7, "joint": True}]
    deployed(judged(settings(target=[A, B], policy=FIXED, gate=gates)))
    later = rows(3).with_columns(pl.col("score") + 3).drop(absent)
    assert signoff.check(later, policy="out", time="day").status == "breached"
