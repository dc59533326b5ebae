"""The rules of evidence, where missing values, joint gates and draws meet. All rows are synthetic."""

import datetime as dt
from pathlib import Path

import polars as pl
import pytest
from support.projects import rows, with_ids

import signoff
from signoff.report.cli import commands as cli

TARGETS = [{"name": "a", "score": "sa", "label": "a"}, {"name": "b", "score": "sb", "label": "b"}]
FIXED = {"data": {"id": "id"}, "policy": {"threshold": 0.5}}
ID, SCORE, LABEL = pl.col("id"), pl.col("score"), pl.col("label")


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def of_one(seed, n, first=0):
    return with_ids(rows(seed, n, digits=6), first)


def of_two(n):
    a, b = (rows(seed, n, 2.5, 0.15, 6) for seed in (1, 101))
    return with_ids(pl.DataFrame({"sa": a["score"], "a": a["label"], "sb": b["score"], "b": b["label"]}))


def weak(frame, where):
    return frame.with_columns(
        pl.when(where).then(pl.col(s) * 0.6).otherwise(s).alias(s) for s in ("sa", "sb")
    )


def joint(measure, data=(), **gate):
    return FIXED | {
        "data": {"id": "id", **dict(data)},
        "target": TARGETS,
        "gate": [{"measure": measure, "joint": True} | gate],
    }


def run(data, config, **more):
    return signoff.evaluate(data, config, ledger="ledger", **more)


def drawn(truth, config, **data):
    data["pool"] = truth.drop("label")
    return signoff.evaluate(data | {"labels": truth}, config, sample=signoff.sample(data, config))


@pytest.mark.parametrize("column", ["score", "label"])
def test_deleting_the_rows_that_counted_as_the_worst_case_needs_a_reason(column):
    frame = of_one(1, 1500).with_columns(pl.when(ID % 15 > 0).then(column).alias(column))
    config = FIXED | {"data": {"id": "id", "missing": "drop"}, "gate": ["recall>=0.85"]}
    assert run(frame, config).verdict == "inconclusive"
    assert run(frame.drop_nulls(), config).evidence == "exploratory"


def test_moving_a_band_of_a_joint_gate_needs_a_reason():
    frame = weak(of_two(3000).with_columns(age=ID % 80), pl.col("age") >= 72)
    first, second = (
        run(frame, joint("recall", {"bands": {"age": [e]}}, min=0.75, by="age")) for e in (72, 40)
    )
    assert (first.verdict, second.evidence) == ("fail", "exploratory")


def test_lowering_the_costs_of_a_joint_gate_needs_a_reason():
    config = joint("cost", max=0.25) | {"target": [t | {"costs": {"false_negative": 3}} for t in TARGETS]}
    first, second = (run(of_two(3000), config | {"costs": {"false_negative": miss}}) for miss in (20, 1))
    assert (first.verdict, second.evidence) == ("fail", "exploratory")


def test_merging_the_groups_of_a_joint_gate_needs_a_reason():
    frame = weak(of_two(3000), ID % 10 == 9).with_columns(
        site=pl.when(ID % 10 == 9).then(2).otherwise(ID % 2)
    )
    config = joint("recall", {"groups": ["site"]}, min=0.7, by="site")
    assert run(frame, config).verdict == "fail"
    assert run(frame.with_columns(pl.col("site").replace(2, 0)), config).evidence == "exploratory"


def test_a_draw_refuses_ignore_beside_a_joint_gate_on_workload():
    config = joint("flag_rate", {"ignore": ["-100"]}, max=0.3) | {"sample": {"budget": 300}}
    with pytest.raises(signoff.ConfigError, match="ignore"):
        signoff.sample({"pool": of_two(4000).drop("a", "b")}, config)


def test_a_draw_cannot_pass_a_group_whose_rows_are_all_flagged():
    frame = of_one(1, 5000).with_columns(site=ID % 2).filter((ID % 2 == 0) | (pl.col("score") >= 0.5))
    config = FIXED | {"data": {"id": "id", "groups": ["site"]}, "gate": ["recall>=0.75 by site"]}
    with pytest.raises(signoff.DataError, match="no miss"):
        drawn(frame, config | {"sample": {"budget": 600}})


def test_a_first_sheet_stays_out_of_the_test_once_a_threshold_is_stated():
    frame, config = (
        of_one(2, 1500),
        {"data": {"id": "id"}, "gate": ["recall>=0.8"], "sample": {"budget": 900}},
    )
    first = signoff.sample({"pool": frame.drop("label")}, config)
    data = {"pool": frame.drop("label"), "labels": frame.filter(ID.is_in(first.ids))}
    assert set(first.ids).isdisjoint(signoff.sample(data, config | FIXED).ids)


def test_a_relabelled_draw_is_another_try():
    frame, config = of_one(2, 3000), FIXED | {"gate": ["recall>=0.87"], "sample": {"budget": 300}}
    draw = signoff.sample({"pool": frame.drop("label")}, config)
    labels = frame.filter(ID.is_in(draw.ids))[1:]  # one label never comes
    assert run({"pool": frame, "labels": labels}, config, sample=draw).verdict == "inconclusive"
    misses = labels.filter(pl.col("score") < 0.5, label=1)["id"].to_list()[:5]
    labels = labels.with_columns(label=pl.when(ID.is_in(misses)).then(0).otherwise("label"))
    config["data"] = {"id": "id", "reuse_reason": "Labels were corrected"}
    assert "try 2" in " ".join(str(run({"pool": frame, "labels": labels}, config, sample=draw)).split())


def folder(data, sample=""):
    Path("signoff.toml").write_text(
        f'gate=["recall>=0.7"]\n[model]\nname="m"\nversion="1"\n[data]\n{data}\n'
        f'[sample]\npool="pool.csv"\nbudget=200\n{sample}'
    )


@pytest.mark.parametrize(
    "keys, header, encoding",
    [
        ('id="0"\nscore="1"\nlabel="2"\nheader=false', False, "utf-8"),
        ('id="id"\nencoding="utf-16"', True, "utf-16"),
    ],
)
def test_the_sheet_is_read_whatever_the_layout_of_the_pool(keys, header, encoding):
    frame = of_one(2, 2000)
    Path("pool.csv").write_text(frame.select("id", "score").write_csv(include_header=header), encoding)
    folder(keys + "\n[policy]\nthreshold=0.5")
    assert cli.run(["sample"]) == 0
    sheet = pl.read_csv("to-label-1.csv")
    sheet.with_columns(frame["label"].gather(sheet[:, 0]).alias(sheet.columns[1])).write_csv("to-label-1.csv")
    assert cli.run(["report", "--no-pdf"]) == 0


def test_a_proxy_leaves_out_validation_rows_whose_labels_are_not_due():
    guess = (pl.col("score") > 0.6).alias("g")
    day = pl.lit(dt.date(2026, 1, 1)) + pl.duration(days=ID // 10)
    validation = of_one(1, 1500).with_columns(guess, t=day, label=pl.when(ID < 1300).then("label"))
    config = FIXED | {"data": {"id": "id", "time": "t", "label_delay": 30}, "gate": ["recall>=0.75"]}
    config["sample"] = {"budget": 300, "proxy": "g"}
    assert drawn(of_one(2, 3000, 10_000).with_columns(guess), config, validation=validation).verdict == "pass"


@pytest.mark.parametrize("column", ["score", "label"])
def test_filling_in_missing_values_as_the_report_advises_needs_no_reason(column):
    frame, config = (
        of_one(1, 1500),
        FIXED | {"data": {"id": "id", "missing": "drop"}, "gate": ["recall>=0.85"]},
    )
    assert "Fill in the 100" in " ".join(
        str(run(frame.with_columns(pl.when(ID % 15 > 0).then(column).alias(column)), config)).split()
    )
    assert run(frame, config).verdict == "pass"


def test_deleting_rows_that_were_missing_by_chance_needs_no_reason():
    frame = of_one(1, 1500).with_columns(label=pl.when(ID % 15 > 0).then("label"))
    config = FIXED | {"data": {"id": "id", "missing": "random"}, "gate": ["recall>=0.8"]}
    assert [run(each, config).verdict for each in (frame, frame.drop_nulls())] == ["pass", "pass"]


def test_a_first_sheet_may_come_back_in_a_folder_that_a_pattern_names():
    frame = of_one(2, 4000)
    frame.drop("label").write_csv("pool.csv")
    folder('id="id"', 'labels="back/*/labels.csv"')
    assert cli.run(["sample"]) == 0
    Path("back/a").mkdir(parents=True)
    asked = pl.read_csv("to-label-0.csv").select("id")
    asked.join(frame.select("id", "label"), "id").write_csv("back/a/labels.csv")
    assert cli.run(["sample"]) == 0 and Path("to-label-1.csv").exists()


def gated(*gates, **data):
    return FIXED | {"data": {"id": "id", **data}, "gate": list(gates)}


def outcome(*runs):
    """Return the verdict of the first run, and the rule that the second breaks."""
    first, second = (run(*each) for each in runs)
    return first.verdict, second.basis.history.reuse


def with_baseline():
    frame = of_one(1, 3000)
    noise = pl.Series(of_one(7, 3000, 0).select(SCORE.rank().over("label") / pl.len().over("label")))
    return frame.with_columns(old=0.65 * noise + 0.35 * LABEL)


def test_a_new_gate_does_not_hide_that_a_target_left_a_joint_gate():
    frame, config = of_two(3000).with_columns(pl.col("sb") * 0.6), joint("recall", min=0.8)
    assert run(frame, config).verdict == "fail"
    fewer = config | {"target": TARGETS[:1], "gate": [*config["gate"], "recall>=0.1"]}
    assert run(frame, fewer).evidence == "exploratory"


def test_costs_that_move_the_threshold_of_the_baseline_need_a_reason():
    frame, config = with_baseline(), gated("recall>=0 against baseline") | {"baseline": {"score": "old"}}
    data = {"validation": frame[:1500], "test": frame[1500:]}
    runs = ((data, config | {"costs": {error: 10}}) for error in ("false_negative", "false_positive"))
    assert outcome(*runs) == ("fail", "judged-another-policy")


def graded(is_other):
    grade = (
        pl.when(LABEL == 0).then(pl.lit("ok")).when(is_other).then(pl.lit("other")).otherwise(pl.lit("bad"))
    )
    return of_one(1, 3000).with_columns(label=grade)


def test_making_an_ignored_label_positive_needs_a_reason():
    frame = graded(SCORE > 0.8)
    first = gated("recall>=0.83", positive="bad", negative=["ok"], ignore=["other"])
    second = gated("recall>=0.83", positive=["bad", "other"], negative=["ok"])
    assert outcome((frame, first), (frame, second)) == ("fail", "rows-changed")


def test_a_top_up_does_not_hide_that_a_label_is_no_longer_positive():
    frame = graded(SCORE < 0.42)
    first = gated("recall>=0.9", positive=["bad", "other"], negative=["ok"])
    second = gated("recall>=0.9", positive="bad", negative=["ok", "other"])
    assert outcome((frame[1800:], first), (frame, second)) == ("fail", "rows-changed")


def test_a_row_in_each_split_does_not_hide_new_segments():
    frame = of_one(3, 4000).with_columns(site=ID % 2, score=SCORE / (1 + ID % 2))
    config = {"data": {"id": "id", "groups": ["site"]}, "gate": ["accuracy>=0.85"]}
    first = {"validation": frame[:1999], "test": frame[2000:-1]}, config
    second = {"validation": frame[:2000], "test": frame[2000:]}, config | {"policy": {"by": "site"}}
    assert outcome(first, second) == ("fail", "judged-another-policy")


def test_a_benchmark_does_not_excuse_other_true_classes():
    frame = of_one(1, 2000).with_columns(label=(ID.shuffle(1) % 3).cast(pl.String))
    frame = frame.with_columns(answer=pl.when(ID % 5 == 0).then(pl.lit("0")).otherwise("label"))
    data = {"id": "id", "task": "multiclass", "prediction": "answer", "benchmark": True}
    config = {"data": data, "gate": ["accuracy>=0.9"]}
    relabelled = frame.with_columns(label=pl.when(ID % 10 == 0).then("answer").otherwise("label"))
    assert outcome((frame, config), (relabelled, config)) == ("fail", "rows-changed")


def test_rows_with_only_actions_may_be_added_at_the_top():
    action = pl.when(SCORE >= 0.5).then(pl.lit("flag")).otherwise(pl.lit("clear"))
    frame = of_one(1, 3000).select("id", "label", act=action)
    config = {"data": {"id": "id", "action": "act"}, "gate": ["recall>=0.85"]}
    assert run(frame[2900:], config).verdict == "inconclusive"
    assert run(frame, config).verdict == "pass"
