"""Verdicts, evidence levels and drafts."""

import polars as pl
import pytest
from support.projects import ONE_FILE, RECALL, TWO_FILES, divided, fixed, gate, rows, state, with_ids

import signoff


@pytest.mark.parametrize(
    ("caught", "of", "expected", "sentence"),
    [
        (92, 100, (0, "held-out", "pass"), "at least 86.0%"),
        (70, 100, (1, "held-out", "fail"), "Recall is 70.0%, below the 80% minimum"),
        (51, 61, (3, "held-out", "inconclusive"), "as low as 73.7%. The bound is wide because"),
        (80, 100, (3, "held-out", "inconclusive"), "no practical sample"),
    ],
)
def test_a_gate_is_judged_on_its_bound(project, caught, of, expected, sentence):
    test = "score,label\n" + "0.7,1\n" * caught + "0.2,1\n" * (of - caught) + "0.1,0\n" * 50
    project.data(validation="score,label\n0.5,1\n0.1,0\n", test=test)
    ran = project.report(TWO_FILES + gate("recall", "min", 0.8))
    assert state(ran) == expected
    assert sentence in ran.out
    assert ("A fresh sample of about" in ran.out) == (caught == 51)


def test_one_correct_prediction_does_not_pass_a_precision_gate(project):
    project.data(scores="score,label\n0.9,1\n0.5,0\n0.4,0\n")
    assert state(project.report(ONE_FILE + gate("precision", "min", 0.99))) == (
        3,
        "exploratory",
        "inconclusive",
    )


def test_certified_claims_only_the_limit(splits):
    ran = splits.report(ONE_FILE + RECALL)
    assert state(ran) == (0, "certified", "pass")
    assert "for this limit" in ran.html
    assert "had the policy been fixed before" in ran.html
    assert {estimate["standing"] for estimate in ran.result["measures"].values()} == {"nominal"}


@pytest.mark.parametrize(
    "extra",
    [
        gate("cost", "max", 5),
        gate("risk", "max", 0.9),
        'cluster = "c"\n' + gate("precision", "min", 0.1),
        'groups = ["g"]\n' + gate("precision", "min", 0.1) + 'by = "g"\n',
    ],
)
def test_what_cannot_be_certified_is_judged_on_half_of_one_file(project, extra):
    project.data(scores=rows(3).with_columns(c=pl.int_range(pl.len()) // 2, g=pl.lit("a")))
    ran = project.report(ONE_FILE + extra + RECALL)
    assert state(ran) == (0, "held-out", "pass")
    assert ran.result["basis"]["halved"] and 250 < ran.result["counts"]["rows"] < 350
    assert project.run("verify", "out", "--recompute", "signoff.toml").status == 0


@pytest.mark.parametrize(
    ("test", "column", "said"),
    [
        (rows(1).reverse(), "", "have the same scores and labels"),
        (with_ids(rows(2), 590), 'id = "id"\n', "share 10 ids"),
        (with_ids(rows(2), 599), 'cluster = "id"\n', "share 1 cluster"),
    ],
)
def test_overlapping_splits_stop_the_test_even_with_a_reason(project, test, column, said):
    project.data(validation=with_ids(rows(1)), test=test)
    ran = project.report(TWO_FILES + column + 'reuse_reason = "trust me"\n' + RECALL)
    assert ran.status == 2 and said in " ".join(ran.err.split())


def test_copied_rows_without_ids_are_an_overlap(project):
    validation = rows(1, digits=12)
    ran = project.data(validation=validation, test=pl.concat([validation[:60], rows(2, digits=12)])).report(
        TWO_FILES
    )
    assert (ran.result["evidence"], ran.result["basis"]["overlap"]["matching_scores"]) == ("exploratory", 60)
    assert "splits-share-scores" in ran.warnings


def test_a_draft_never_opens_the_test_rows(project):
    project.data(validation=rows(1)).configure(TWO_FILES + gate("cost", "max", 0))
    ran = project.run("report", "--draft", "--no-pdf", folder="reports/m/1-draft")
    assert state(ran) == (0, "exploratory", None)
    ran = project.data(test=rows(2)).report(TWO_FILES + RECALL)
    assert state(ran) == (0, "held-out", "pass")
    assert ran.assumptions["unseen"] == ("assumed", "no-record")


@pytest.mark.parametrize("config", ['[data]\ntest = "test.csv"\n', ONE_FILE + fixed(0.5)])
def test_a_draft_of_rows_that_are_to_be_judged_is_refused(splits, config):
    assert splits.report(config, "--draft").status == 2


def test_a_draft_with_a_fixed_policy_is_exploratory_and_spends_its_rows(splits):
    assert state(splits.report(TWO_FILES + fixed(0.5) + RECALL, "--draft")) == (0, "exploratory", None)
    assert state(splits.report('[data]\nfile = "validation.csv"\n' + fixed(0.5) + RECALL))[1] == "exploratory"


def test_a_draft_that_could_be_certified_is_exploratory(splits):
    assert state(splits.report(ONE_FILE + RECALL, "--draft")) == (0, "exploratory", None)


def test_a_draft_with_no_policy_has_no_verdict(splits):
    both = gate("recall", "min", 1, "constraint") + gate("precision", "min", 1, "constraint")
    assert state(splits.report(TWO_FILES + both, "--draft")) == (0, "exploratory", None)


def test_a_draft_of_a_split_file_leaves_its_test_rows_fresh(project):
    project.data(scores=divided(1)).report(ONE_FILE + 'split = "part"\n', "--draft")
    assert state(project.report(ONE_FILE + 'split = "part"\n' + gate("precision", "min", 0.3))) == (
        0,
        "held-out",
        "pass",
    )


@pytest.mark.parametrize("test_rows", [[], [{"score": None, "label": 1, "g": "c"}]])
def test_a_known_group_that_was_not_judged_leaves_its_gate_open(project, test_rows):
    validation = rows(1).with_columns(g=pl.lit("a" if test_rows else "c"))
    test = pl.concat([rows(2).with_columns(g=pl.lit("a")), pl.DataFrame(test_rows, validation.schema)])
    config = TWO_FILES + 'groups = ["g"]\nmissing = "drop"\n' + fixed(0.3) + RECALL + 'by = "g"\n'
    ran = project.data(validation=validation, test=test).report(config)
    assert [(entry["group"], entry["result"]) for entry in ran.result["gates"]] == [
        ("a", "pass"),
        ("c", "inconclusive"),
    ]
    assert ("“c”" in ran.warnings["group-untested"], project.run("verify", "out").status) == (True, 0)


@pytest.mark.parametrize("reason", ["false", '" "'])
def test_a_reason_must_be_words(splits, reason):
    assert splits.report(ONE_FILE + f"reuse_reason = {reason}\n").status == 2


def test_a_column_called_validation_does_not_let_a_draft_open_judged_rows():
    columns = {"score": [0.9, 0.1], "label": [1, 0], "validation": [1, 1]}
    with pytest.raises(signoff.ConfigError, match="draft"):
        signoff.evaluate(columns, {"policy": {"threshold": 0.5}}, draft=True)
