"""Evidence levels, the ledger, drafts and frozen policies."""

import json
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest
from conftest import COSTS, ONE_FILE, TWO_FILES, gate, process, rows

import signoff

RECALL = gate("recall", "min", 0.7)


def state(ran):
    return ran.status, ran.result["evidence"], ran.result["verdict"]


def fixed(threshold):
    return f"[policy]\nthreshold = {threshold}\n"


def with_ids(frame, first=0):
    return frame.with_columns(id=pl.int_range(first, first + pl.len()))


@pytest.fixture
def splits(project):
    return project.data(validation=rows(1), test=rows(2), scores=rows(3))


@pytest.mark.parametrize(
    ("caught", "of", "expected", "sentence"),
    [
        (92, 100, (0, "held-out", "pass"), "at least 86.0%"),
        (70, 100, (1, "held-out", "fail"), "Recall is 70.0%, below the 80% minimum"),
        (51, 61, (3, "held-out", "inconclusive"), "as low as 73.7%. A fresh sample of about"),
        (80, 100, (3, "held-out", "inconclusive"), "no practical sample"),
        (0, 0, (3, "held-out", "inconclusive"), "undefined: there are no positives"),
    ],
)
def test_a_gate_is_judged_on_its_bound(project, caught, of, expected, sentence):
    test = "score,label\n" + "0.7,1\n" * caught + "0.2,1\n" * (of - caught) + "0.1,0\n" * 50
    project.data(validation="score,label\n0.5,1\n0.1,0\n", test=test)
    ran = project.report(TWO_FILES + gate("recall", "min", 0.8))
    assert state(ran) == expected
    assert sentence in ran.out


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
    assert "certified at the limit" in ran.html
    assert "had the policy been fixed before" in ran.html
    assert "are guaranteed under" not in ran.html


@pytest.mark.parametrize(
    ("extra", "sentence"),
    [
        (gate("cost", "max", 5), "a gate on cost per case needs separate test rows"),
        (gate("risk", "max", 0.9), "a gate on risk needs separate test rows"),
        ('cluster = "c"\n', "clustered rows cannot be certified"),
        ('groups = ["g"]\n' + gate("recall", "min", 0.1) + 'by = "g"\n', "a gate for each group needs"),
    ],
)
def test_what_cannot_be_certified_is_never_passed_on_one_file(project, extra, sentence):
    project.data(scores=rows(3).with_columns(c=pl.int_range(pl.len()) // 2, g=pl.lit("a")))
    ran = project.report(ONE_FILE + extra + RECALL)
    assert state(ran) == (3, "exploratory", "inconclusive")
    assert sentence in ran.out


@pytest.mark.parametrize(
    ("test", "column", "said"),
    [
        (rows(1).reverse(), "", "have the same scores and labels"),
        (with_ids(rows(2), 590), 'id = "id"\n', "share 10 ids"),
        (with_ids(rows(2), 599), 'cluster = "id"\n', "share 1 cluster"),
    ],
)
def test_overlapping_splits_are_exploratory_even_with_a_reason(project, test, column, said):
    project.data(validation=with_ids(rows(1)), test=test)
    ran = project.report(TWO_FILES + column + 'reuse_reason = "trust me"\n' + RECALL)
    assert state(ran) == (3, "exploratory", "inconclusive")
    assert said in ran.warnings["splits-overlap"]


def test_hiding_an_overlap_by_dropping_the_id_is_caught(project):
    project.data(validation=with_ids(rows(1)), test=with_ids(rows(2), 590))
    project.report(TWO_FILES + 'id = "id"\n' + RECALL)
    assert state(project.report(TWO_FILES + RECALL))[1] == "exploratory"


def test_copied_rows_without_ids_are_warned_of(project):
    validation = rows(1, digits=12)
    ran = project.data(validation=validation, test=pl.concat([validation[:60], rows(2, digits=12)])).report(
        TWO_FILES
    )
    assert "60 scores occur once in each split" in ran.warnings["splits-share-scores"]


def test_a_pasted_threshold_is_exploratory_until_a_reason_is_given(splits):
    threshold = splits.report(ONE_FILE + COSTS).result["policy"]["threshold"]
    ran = splits.report(ONE_FILE + COSTS + fixed(threshold) + RECALL)
    assert state(ran) == (3, "exploratory", "inconclusive")
    assert "fresh rows" in ran.warnings["rows-seen-before"]
    ran = splits.report(ONE_FILE + 'reuse_reason = "Agreed on 3 May"\n' + COSTS + fixed(threshold) + RECALL)
    assert state(ran) == (0, "prespecified", "pass")
    assert "Agreed on 3 May" in ran.warnings["rows-seen-before"]
    assert "Rows not seen before: violated" in ran.html


@pytest.mark.parametrize("disguise", ["shuffled", "negated direction", "rescored with ids"])
def test_rows_are_recognised_in_disguise(project, disguise):
    frame = with_ids(rows(3))
    project.data(scores=frame).report(ONE_FILE + 'id = "id"\n')
    data = {"shuffled": "", "negated direction": 'direction = "lower"\n', "rescored with ids": 'id = "id"\n'}[
        disguise
    ]
    if disguise == "rescored with ids":
        frame = frame.with_columns(pl.col("score") ** 2)
    ran = project.data(scores=frame.reverse()).report(ONE_FILE + data + fixed(0.5))
    assert ran.result["evidence"] == "exploratory"


def test_splitting_a_file_after_exploring_it_is_caught(project):
    frame = rows(3)
    project.data(scores=frame, validation=frame[:250], test=frame[250:]).report(ONE_FILE)
    assert state(project.report(TWO_FILES + RECALL)) == (3, "exploratory", "inconclusive")


def test_a_second_policy_on_the_same_test_rows_is_exploratory_and_the_first_still_stands(splits):
    first = splits.report(TWO_FILES + COSTS + RECALL).result
    second = splits.report(TWO_FILES + "[costs]\nfalse_negative = 40\n" + RECALL)
    assert state(second) == (3, "exploratory", "inconclusive")
    assert "costs were changed" in second.warnings["changed-after-test"]
    ledger = (splits.path / "signoff-ledger.jsonl").read_bytes()
    assert splits.report(TWO_FILES + COSTS + RECALL).result["digest"] == first["digest"]
    assert (splits.path / "signoff-ledger.jsonl").read_bytes() == ledger
    assert first["verdict"] == "pass"


def test_a_gate_loosened_after_the_test_is_warned_of(splits):
    splits.report(ONE_FILE + fixed(0.5) + gate("recall", "min", 0.99))
    ran = splits.report(ONE_FILE + fixed(0.5) + RECALL)
    assert ran.result["evidence"] == "prespecified"
    assert "gates were changed" in ran.warnings["changed-after-test"]


def test_an_earlier_test_of_the_same_version_is_warned_of(splits):
    splits.report(TWO_FILES + RECALL)
    assert "tested once before" in splits.data(test=rows(4)).report().warnings["tested-before"]
    assert not splits.data(test=rows(5)).report(TWO_FILES + RECALL, version="2").warnings


@pytest.mark.parametrize("before", ["", gate("recall", "min", 0.8), RECALL + "[bounds]\nconfidence = 0.99\n"])
def test_certifying_after_a_look_under_other_gates_is_exploratory(splits, before):
    splits.report(ONE_FILE + before, "--draft")
    assert state(splits.report(ONE_FILE + RECALL)) == (3, "exploratory", "inconclusive")


def test_costs_may_change_between_certified_runs(splits):
    splits.report(ONE_FILE + RECALL, "--draft")
    assert state(splits.report(ONE_FILE + COSTS + RECALL)) == (0, "certified", "pass")


def test_a_draft_never_opens_the_test_rows(project):
    project.data(validation=rows(1)).configure(TWO_FILES + gate("cost", "max", 0))
    ran = project.run("report", "--draft", "--no-pdf", folder="reports/m/1-draft")
    assert state(ran) == (0, "exploratory", None)
    ran = project.data(test=rows(2)).report(TWO_FILES + RECALL)
    assert state(ran) == (0, "held-out", "pass")
    assert "Rows not seen before: checked" in ran.html


@pytest.mark.parametrize("config", ['[data]\ntest = "test.csv"\n', ONE_FILE + fixed(0.5)])
def test_a_draft_of_rows_that_are_to_be_judged_is_refused(splits, config):
    assert splits.report(config, "--draft").status == 2


def test_a_new_ledger_is_declared_and_holds_only_digests(splits):
    ran = splits.report(ONE_FILE + fixed(0.123456))
    assert "Rows not seen before: declared" in ran.html
    assert "123456" not in (splits.path / "signoff-ledger.jsonl").read_text()


def test_a_damaged_ledger_is_refused_with_its_line(splits):
    splits.report(ONE_FILE)
    with (splits.path / "signoff-ledger.jsonl").open("a") as ledger:
        ledger.write("<<<<<<< HEAD\n")
    ran = splits.report()
    assert (ran.status, "signoff-ledger.jsonl, line 2" in ran.err) == (2, True)


def test_of_runs_at_once_with_different_policies_only_one_is_prespecified(splits):
    def run(number):
        config = splits.path / f"{number}.toml"
        config.write_text(
            '[model]\nname = "m"\nversion = 1\n' + ONE_FILE + fixed(f"0.{40 + number}") + RECALL
        )
        return process("report", config, "--out", f"out{number}", "--no-pdf").returncode

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(run, range(4))) == [0, 3, 3, 3]
    assert len((splits.path / "signoff-ledger.jsonl").read_text().splitlines()) == 4


def test_python_keeps_a_ledger_only_when_one_is_named(splits):
    splits.configure(ONE_FILE)
    assert signoff.evaluate(config="signoff.toml").basis.history.ledger == "none"
    assert not list(splits.path.glob("*.jsonl"))
    signoff.evaluate(rows(3), ledger="seen.jsonl")
    assert (
        signoff.evaluate(rows(3), {"policy": {"threshold": 0.5}}, ledger="seen.jsonl").evidence
        == "exploratory"
    )


FROZEN = '[policy]\nfrom = "first/policy.json"\n'


def test_a_frozen_policy_is_judged_on_new_rows_and_shows_what_moved(splits):
    first = splits.report(TWO_FILES + COSTS + RECALL, out="first").result
    ran = splits.data(scores=rows(9, prevalence=0.6)).report(ONE_FILE + COSTS + FROZEN + RECALL)
    assert state(ran) == (0, "prespecified", "pass")
    assert ran.result["policy"] == first["policy"]
    shifts = {shift["measure"]: shift for shift in ran.result["drift"]["shifts"]}
    assert (shifts["prevalence"]["moved"], shifts["recall"]["moved"]) == (True, False)
    assert shifts["recall"]["then"] == first["measures"]["recall"]
    assert "share of positives" in ran.warnings["drift"]
    assert splits.run("verify", "out").status == 0


def test_a_frozen_policy_remembers_its_rows_without_the_ledger(splits):
    splits.report(ONE_FILE, out="first")
    (splits.path / "signoff-ledger.jsonl").unlink()
    assert state(splits.report(ONE_FILE + FROZEN + RECALL)) == (3, "exploratory", "inconclusive")


def test_a_policy_carries_scores_on_each_side_with_their_actions(splits):
    ran = splits.report(ONE_FILE + COSTS + "abstain = 0.3\n")
    policy = json.loads((ran.folder / "policy.json").read_text())
    assert {example["action"] for example in policy["examples"]} == {"flag", "review", "clear"}
    for example in policy["examples"]:
        score = example["score"]
        action = (
            "flag"
            if score >= policy["threshold"]
            else "review"
            if score >= policy["abstain_from"]
            else "clear"
        )
        assert example["action"] == action


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ('task = "selective"\ncorrect = "label"\n[costs]\nabstain = 0.1\n', "another task"),
        ("[costs]\nabstain = 0.1\n", "another task"),
        ('direction = "lower"\n', "direction"),
        ("positive = 0\n", "positive class"),
        ("resolution = 0.5\n", "resolution"),
    ],
)
def test_a_policy_for_something_else_is_refused(splits, change, words):
    splits.report(TWO_FILES, out="first")
    ran = splits.report(ONE_FILE + change + FROZEN)
    assert (ran.status, words in ran.err) == (2, True)


def test_an_edited_policy_is_refused(splits):
    path = splits.report(TWO_FILES, out="first").folder / "policy.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"threshold": 0.25}))
    assert "edited" in splits.report(ONE_FILE + FROZEN).err
