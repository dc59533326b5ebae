"""A report that knows an assumption to be false does not pass, and its way forward works."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score
from support.projects import ONE_FILE, RECALL, TWO_FILES, fixed, gate, rows, state, with_ids

import signoff
from signoff.errors import DataError
from signoff.report.study import sign_off
from signoff.report.study.assumptions import Assumption, Status
from signoff.report.study.conclusions import conclude

GOOD = rows(1, 1200, gap=3.5, digits=9)
FLAGGED = pl.col("score") >= 0.5
DROP = ONE_FILE + 'missing = "drop"\n'
RANDOM = ONE_FILE + 'missing = "random"\n'
PRECISION = gate("precision", "min", 0.7)


def without(column, where, frame=GOOD):
    return frame.with_columns(pl.when(~where).then(column).alias(column))


@pytest.mark.parametrize("policy", [{"policy": {"threshold": 0.5}}, {}], ids=["fixed", "certified"])
def test_any_violated_assumption_holds_back_the_verdict_and_every_bound(monkeypatch, policy):
    config, listed = policy | {"gate": [{"measure": "recall", "min": 0.7}]}, sign_off.assumptions
    assert signoff.evaluate(GOOD, config).verdict == "pass"
    later = Assumption("labels", Status.VIOLATED, "labelling")
    monkeypatch.setattr(sign_off, "assumptions", lambda *given, **named: (*listed(*given, **named), later))
    result = signoff.evaluate(GOOD, config)
    assert (result.verdict, {each.standing for each in result.measures.values()}) == (
        "inconclusive",
        {"nominal"},
    )


@pytest.mark.parametrize(
    ("faulty", "gates", "reasons"),
    [
        (without("label", ~FLAGGED), RECALL, ["uneven", "nothing-cleared"]),
        (without("label", ~FLAGGED & (pl.int_range(pl.len()) % 10 > 0)), RECALL, ["uneven"]),
        (without("label", FLAGGED & (pl.col("score") < 0.8)), PRECISION, ["uneven", "uneven"]),
        (without("score", ~FLAGGED & (pl.col("label") == 1)), RECALL, ["uneven"]),
        (GOOD.filter(FLAGGED), RECALL, ["nothing-cleared"]),
        (GOOD.filter(pl.col("label") == 1), PRECISION, ["one-class"]),
        (pl.concat([GOOD] * 3), RECALL, ["repeated"]),
        (pl.concat([GOOD, GOOD[:400]]), RECALL, ["repeated"]),
        (
            GOOD[np.repeat(np.arange(1200), np.random.default_rng(0).geometric(0.4, 1200))],
            RECALL,
            ["repeated"],
        ),
        (GOOD.with_columns(score=1 - pl.col("score")), gate("recall", "min", 0.001), ["backwards"]),
    ],
    ids=lambda value: "+".join(value) if isinstance(value, list) else "",
)
def test_rows_that_cannot_show_an_error_stop_the_test_and_stay_fresh(project, faulty, gates, reasons):
    looked = signoff.evaluate(faulty, {"data": {"missing": "random"}, "policy": {"threshold": 0.5}})
    assert [each.reason for each in looked.assumptions if each.status == "violated"] == reasons
    ran = project.data(scores=faulty).report(RANDOM + fixed(0.5) + gates)
    assert (ran.status, ran.out, ran.folder.exists()) == (2, "", False)
    assert state(project.data(scores=GOOD).report()) == (0, "prespecified", "pass")


def test_a_queue_shows_precision_and_workload_but_no_miss_rate(project):
    gates = PRECISION + gate("flag_rate", "max", 0.5)
    frame = without("label", ~FLAGGED).with_columns(g=pl.int_range(pl.len()) % 2)
    ran = project.data(scores=frame).report(DROP + 'groups = ["g"]\n' + fixed(0.5) + gates)
    result, flagged = ran.result, GOOD.filter(FLAGGED).height
    assert [each["result"] for each in result["gates"]] == ["pass", "pass"]
    assert [result["measures"]["flag_rate"][key] for key in "kn"] == [flagged, 1200]
    assert result["groups"]["g"]["0"]["measures"]["flag_rate"]["n"] == 600
    workload = conclude(signoff.load("out").contents.record.findings[0]).costing.workload
    assert (workload["flagged"], workload["missed"]) == (pytest.approx(flagged / 1.2), None)
    assert project.run("verify", "out").status == 0


@pytest.mark.parametrize("unseen", [FLAGGED & (pl.col("old") < 0.7), ~FLAGGED], ids=["extra flags", "queue"])
def test_a_workload_against_the_baseline_counts_the_rows_with_no_label(unseen):
    frame = GOOD.with_columns(old=pl.col("score"))
    config = {
        "data": {"missing": "drop"},
        "policy": {"threshold": 0.5},
        "baseline": {"score": "old", "threshold": 0.7},
        "gate": ["flag_rate<=0.02 against baseline"],
    }
    extra = frame["score"].is_between(0.5, 0.7).mean()
    (found,) = signoff.evaluate(without("label", unseen, frame), config).gates
    assert (found.result, found.estimate.value, found.estimate.n) == ("fail", pytest.approx(extra), 1200)


def test_the_coverage_of_a_class_needs_labels_on_the_abstentions():
    frame = GOOD.with_columns(answer=pl.col("label"))
    config = {
        "data": {"task": "selective", "prediction": "answer", "missing": "drop"},
        "costs": {"abstain": 0.2},
        "policy": {"threshold": 0.5},
        "gate": ["coverage>=0.7 by label"],
    }
    assert (frame.filter(label=0)["score"] >= 0.5).mean() < 0.1
    assert signoff.evaluate(without("label", ~FLAGGED, frame), config).verdict == "inconclusive"


@pytest.mark.parametrize(("gaps", "reasons"), [(0, ["ignored"]), (1, ["ignored", "dropped"])])
def test_ignored_rows_are_among_the_assumptions_whatever_else_is_left_out(gaps, reasons):
    frame = without(
        "label",
        pl.int_range(pl.len()) < gaps,
        pl.concat([GOOD, GOOD[:9].with_columns(label=pl.lit(9, pl.Int64))]),
    )
    result = signoff.evaluate(
        frame, {"data": {"ignore": [9], "missing": "random"}, "policy": {"threshold": 0.5}}
    )
    listed = [(each.status, each.reason) for each in result.assumptions if each.code == "complete"]
    assert listed == [("assumed", reason) for reason in reasons]


def test_unlabelled_rows_keep_their_clusters():
    frame = GOOD.with_columns(c=pl.int_range(pl.len()) // 6)
    config = {"data": {"cluster": "c", "missing": "drop"}, "policy": {"threshold": 0.5}}
    whole, queue = (
        signoff.evaluate(each, config).measures["flag_rate"]
        for each in (frame, without("label", ~FLAGGED, frame))
    )
    assert (queue.lower, queue.upper) == pytest.approx((whole.lower, whole.upper))


def test_labels_that_are_missing_by_chance_are_only_assumed_to_be(project):
    frame = without("label", pl.int_range(pl.len()) % 3 == 0)
    ran = project.data(scores=frame).report(RANDOM + fixed(0.5) + RECALL)
    assert (ran.status, ran.assumptions["complete"]) == (0, ("assumed", "dropped"))


def test_recall_needs_no_negative(project):
    assert (
        project.data(scores=GOOD.filter(pl.col("label") == 1)).report(ONE_FILE + fixed(0.5) + RECALL).status
        == 0
    )


def test_errors_without_a_cluster_cannot_be_dropped_to_pass(project):
    frame = without("c", (pl.col("label") == 1) != FLAGGED, GOOD.with_columns(c=pl.int_range(pl.len())))
    rest = 'cluster = "c"\n' + fixed(0.5) + gate("recall", "min", 0.95)
    assert [project.data(scores=frame).report(data + rest).status for data in (RANDOM, DROP)] == [2, 3]


def test_a_copied_shard_is_named_however_coarse_its_scores(project):
    project.data(
        part1=rows(1, digits=1),
        part2=rows(2, digits=1),
        part2copy=rows(2, digits=1),
        part3="score,label\n",
        part4="score,label\n",
    )
    ran = project.report('[data]\nfile = "part*.csv"\n' + fixed(0.5) + RECALL)
    assert ran.status == 2 and "part2copy.csv" in ran.err
    (project.path / "part2copy.csv").unlink()
    assert project.report().status == 0


def test_repeats_within_a_declared_cluster_are_no_fault(project):
    ran = project.data(scores=pl.concat([with_ids(GOOD)] * 3)).report(
        ONE_FILE + 'cluster = "id"\n' + fixed(0.5) + RECALL
    )
    assert ran.status == 0


@pytest.mark.parametrize("data", ["", "resolution = 0.01\n", 'id = "id"\n'])
def test_the_validation_file_less_a_row_is_no_test(project, data):
    project.data(validation=with_ids(GOOD), test=with_ids(GOOD[1:], 5000))
    assert "Take the shared rows out" in " ".join(project.report(TWO_FILES + data + RECALL).err.split())


def test_seven_and_seven_point_nought_are_one_id(project):
    project.data(validation=with_ids(rows(1)), test=with_ids(rows(2), 590).cast({"id": pl.Float64}))
    assert project.report(TWO_FILES + 'id = "id"\n').result["basis"]["overlap"]["ids"] == 10


@pytest.mark.parametrize(("column", "extra"), [("old", '[baseline]\nscore = "old"\n'), ("id", 'id = "id"\n')])
def test_a_gap_in_a_column_that_only_describes_drops_no_miss(project, column, extra):
    frame = without(
        column, ~FLAGGED & (pl.col("label") == 1), with_ids(GOOD).with_columns(old=pl.col("score") ** 2)
    )
    ran = project.data(scores=frame).report(DROP + extra + fixed(0.5) + gate("recall", "min", 0.98))
    assert (ran.status, ran.result["counts"]["rows"], ran.result["counts"]["dropped"]) == (1, 1200, 0)
    if comparison := ran.result["comparison"]:
        assert comparison["own"]["counts"]["rows"] == comparison["cost"]["n"] == frame["old"].count()
    assert project.run("verify", "out").status == 0


def test_a_baseline_with_no_scores_is_not_compared(project):
    ran = project.data(scores=GOOD.with_columns(old=None)).report(DROP + '[baseline]\nscore = "old"\n')
    assert (ran.status, ran.result["comparison"]) == (0, None)


def test_a_grid_leaves_a_baseline_on_another_scale_alone():
    frame = GOOD.with_columns(old=pl.col("score") / 1000)
    config = {"data": {"resolution": "0.001"}, "baseline": {"score": "old"}}
    found = signoff.evaluate(frame, config).comparison
    assert found.baseline.ranking.roc_auc.value == pytest.approx(roc_auc_score(frame["label"], frame["old"]))
    assert abs(found.roc_auc.value) < 0.001
    config["baseline"]["resolution"] = "0.001"
    assert signoff.evaluate(frame, config).comparison.roc_auc.value is None


def test_clusters_never_make_a_ranking_more_surely_backwards():
    found = set()
    for seed in range(30):
        frame = rows(seed, 300, gap=-0.02 * seed).with_columns(c=pl.int_range(pl.len()) // 3)
        found.add(
            tuple(
                signoff.evaluate(frame, {"data": data}).ranking.backwards for data in ({}, {"cluster": "c"})
            )
        )
    assert found == {(False, False), (True, False), (True, True)}


HALF = {"policy": {"threshold": 0.5}}


@pytest.mark.parametrize(
    ("frame", "config"),
    [
        (without("label", FLAGGED & (pl.int_range(pl.len()) % 4 > 0)), {"gate": ["flag_rate<=0.2"]}),
        (
            without("c", FLAGGED & (pl.col("c") % 4 > 0), GOOD.with_row_index("c")),
            HALF | {"data": {"cluster": "c"}, "gate": ["flag_rate<=0.2"]},
        ),
    ],
    ids=["certified on the labelled rows", "left out for another gap"],
)
def test_a_workload_is_not_shown_by_rows_that_leave_some_of_it_out(frame, config):
    result = signoff.evaluate(frame, config | {"data": {"missing": "drop", **config.get("data", {})}})
    every_score = (result.policy.by_score(frame["score"].to_numpy()) == 0).mean()
    assert (result.verdict == "pass") == (every_score < 0.2)


@pytest.mark.parametrize(
    ("written", "data"),
    [("recall>=0.7 by g", {}), ("recall>=-0.05 against baseline", {}), ("recall>=0.9", {"resolution": 0.1})],
)
def test_every_kind_of_gate_must_survive_float32(written, data):
    cells = [
        (0.9, 1, 800, "a", 0.9),
        (0.7, 1, 200, "b", 0.9),
        (0.1, 0, 500, "a", 0.1),
        (0.1, 0, 500, "b", 0.1),
    ]
    config = {
        "data": {"count": "n", "groups": ["g"]} | data,
        "policy": {"threshold": 0.7},
        "baseline": {"score": "old", "threshold": 0.5},
        "gate": [written],
    }
    result = signoff.evaluate(pl.DataFrame(cells, ["score", "label", "n", "g", "old"], orient="row"), config)
    assert (
        result.verdict,
        result.assumptions[conclude(result.contents.record.findings[0]).obstacle].reason,
    ) == (
        "inconclusive",
        "float32",
    )


def test_among_many_groups_one_may_lose_more_labels_by_chance():
    def group(name, lost):
        cells = {"score": [0.9, 0.1] * 2, "label": [1, 0, None, None], "n": [100, 60, 1, lost]}
        return pl.DataFrame(cells | {"g": str(name)})

    config = HALF | {
        "data": {"count": "n", "groups": ["g"], "missing": "random"},
        "gate": ["recall>=0.7 by g"],
    }
    with pytest.raises(DataError, match="not missing by chance"):
        signoff.evaluate(group(0, 9), config)
    many = pl.concat([group(0, 9), *(group(at, 1) for at in range(1, 6))])
    assert not signoff.evaluate(many, config).flaws.uneven_groups
