"""Hiding a fault is not mending it, and impatience is no new version or planned look."""

import numpy as np
import polars as pl
import pytest
from support.projects import ONE_FILE, RECALL, TWO_FILES, fixed, gate, rows, state, with_ids

GOOD = with_ids(rows(1, 1500, gap=3, digits=9))
FLAGGED, MISSED = pl.col("score") >= 0.5, (pl.col("score") < 0.5) & (pl.col("label") == 1)
GAPPED = GOOD.with_columns(pl.when(FLAGGED | (pl.col("id") % 5 == 0)).then("label"))
RELABELLED = pl.when(MISSED).then(0).otherwise("label").alias("label")
DROP, IDS, RULE = 'missing = "drop"\n', 'id = "id"\n', fixed(0.5) + RECALL
THRICE = pl.concat([GOOD[:400]] * 3)
UNEARNED, EARNED = (3, "exploratory", "inconclusive"), (0, "prespecified", "pass")


@pytest.mark.parametrize(
    ("faulty", "then", "keys", "expected"),
    [
        (GAPPED, GAPPED.drop_nulls(), "", UNEARNED),
        (GAPPED, GAPPED.fill_null(0), "", UNEARNED),
        (GAPPED, GOOD, "", EARNED),
        (GOOD.filter(FLAGGED), pl.concat([GOOD.filter(FLAGGED), GOOD.filter(~FLAGGED)[:1]]), "", UNEARNED),
        (THRICE, GOOD[:400].with_columns(n=3), 'count = "n"\n', UNEARNED),
        (THRICE, THRICE, 'cluster = "id"\n', EARNED),
    ],
    ids=[
        "dropped",
        "filled as negative",
        "filled",
        "one row added",
        "copies tallied",
        "copies tied together",
    ],
)
def test_only_what_puts_the_fault_right_keeps_the_rows_fresh(project, faulty, then, keys, expected):
    assert project.data(scores=faulty).report(ONE_FILE + DROP + RULE).status == 3
    ran = project.data(scores=then).report(ONE_FILE + DROP + keys + RULE)
    assert (state(ran), len(ran.result["basis"]["history"]["attempts"])) == (expected, 1)


@pytest.mark.parametrize("ids", [IDS, ""])
@pytest.mark.parametrize(("kept", "status"), [(pl.lit(True), 0), (~MISSED, 3)])
def test_only_the_shared_rows_may_go(project, ids, kept, status):
    test = with_ids(rows(2, 1500, gap=3, digits=9), 5000)
    assert (
        project.data(validation=GOOD, test=pl.concat([test, GOOD[:200]]))
        .report(TWO_FILES + ids + RECALL)
        .status
        == 3
    )
    assert project.data(test=test.filter(kept)).report().status == status


def test_row_numbers_in_both_splits_do_not_spend_the_test_rows(project):
    ran = project.data(validation=GOOD, test=with_ids(rows(2, 1500, digits=9))).report(
        TWO_FILES + IDS + RECALL
    )
    assert (ran.status, "look like row numbers" in ran.warnings["splits-overlap"]) == (3, True)
    assert project.report(TWO_FILES + RECALL).status == 0


@pytest.mark.parametrize("gaps", [True, False])
def test_a_group_whose_cleared_rows_have_no_labels_does_not_pass(project, gaps):
    frame = GOOD.with_columns(g=pl.col("id") % 12 == 0)
    unseen = pl.col("g") & ~FLAGGED
    frame = (
        frame.with_columns(pl.when(~unseen & (pl.col("id") % 7 > 1)).then("label"))
        if gaps
        else frame.filter(~unseen)
    )
    ran = project.data(scores=frame).report(ONE_FILE + DROP + 'groups = ["g"]\n' + RULE + 'by = "g"\n')
    assert (ran.status, "Where g is “true”" in " ".join(ran.out.split())) == (3, True)


def test_percentiles_are_not_copies(project):
    binned = GOOD.with_columns(score=(pl.col("score").rank() - 1) // 15 / 100)
    assert state(project.data(scores=binned).report(ONE_FILE + RULE)) == EARNED


def rescored(frame):
    return frame.with_columns(score=pl.col("score") + np.random.default_rng(0).normal(0, 0.02, len(frame)))


def test_rare_positives_that_are_kept_among_fresh_negatives_are_recognised(project):
    first, second = (
        with_ids(rows(seed, 20_000, prevalence=0.005, digits=9), seed * 10**5) for seed in (1, 2)
    )
    project.data(scores=first).report(ONE_FILE + IDS + RULE)
    kept = pl.concat([first.filter(label=1), second.filter(label=0)])
    assert state(project.data(scores=rescored(kept)).report(ONE_FILE + IDS + RULE, version="2")) == UNEARNED


def test_another_id_column_does_not_make_rows_new(project):
    project.data(scores=GOOD).report(ONE_FILE + IDS + RULE)
    renamed = rescored(GOOD).with_columns(key=pl.col("id") + 10**6)
    assert (
        state(project.data(scores=renamed).report(ONE_FILE + 'id = "key"\n' + RULE, version="2")) == UNEARNED
    )


@pytest.mark.parametrize(
    ("frame", "settings", "evidence"),
    [
        (rescored(GOOD), RULE, "benchmark"),
        (rescored(GOOD), RULE + "[costs]\nfalse_negative = 0.1\n", "exploratory"),
        (GOOD.with_columns(pl.col("score").round(6)), fixed(0.4) + RECALL, "exploratory"),
        (
            rescored(GOOD).with_columns(pl.col("label").gather(np.r_[1460:1500, 40:1460, :40])),
            RULE,
            "exploratory",
        ),
    ],
    ids=["new version", "other costs", "same scores", "other labels"],
)
def test_a_benchmark_serves_only_new_versions_under_the_same_rules(project, frame, settings, evidence):
    data, cost = ONE_FILE + IDS + "benchmark = true\n", gate("cost", "max", 0.5)
    project.data(scores=GOOD).report(data + RULE + cost)
    assert state(project.data(scores=frame).report(data + settings + cost, version="2"))[1] == evidence


@pytest.mark.parametrize(
    ("labels", "bounds", "evidence"),
    [
        (pl.col("label"), "", "held-out"),
        (RELABELLED, "", "exploratory"),
        (pl.col("label"), "chance = 0.99\n", "exploratory"),
    ],
)
def test_a_second_look_keeps_the_first_ones_labels_and_aim(project, labels, bounds, evidence):
    settings, more = (
        TWO_FILES + gate("recall", "min", 0.9) + "[bounds]\nlooks = 2\n",
        rows(3, 3000, gap=3, digits=9),
    )
    first = rows(2, 200, gap=2, digits=9)
    assert project.data(validation=GOOD, test=first).report(settings).status == 3
    topped_up = pl.concat([first.with_columns(labels.cast(pl.Int64)), more])
    assert state(project.data(test=topped_up).report(settings + bounds))[1] == evidence


def test_a_draft_takes_no_look(project):
    settings = ONE_FILE + gate("recall", "min", 0.95) + "[bounds]\nlooks = 2\n"
    project.data(scores=GOOD[:150]).report(settings, "--draft", out="draft")
    assert project.report().status == 3
    assert state(project.data(scores=GOOD).report()) == (0, "certified", "pass")
