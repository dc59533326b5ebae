"""policy.json, and judging it later."""

import json

import pytest
from support.projects import (
    COSTS,
    ONE_FILE,
    RECALL,
    TWO_FILES,
    divided,
    fixed,
    rows,
    snapshot,
    state,
    with_ids,
)

FROZEN = '[policy]\nfrom = "first/policy.json"\n'


def test_a_frozen_policy_is_judged_on_new_rows_and_shows_what_moved(splits):
    first = splits.report(TWO_FILES + COSTS + RECALL, out="first").result
    ran = splits.data(scores=rows(9, prevalence=0.6)).report(ONE_FILE + COSTS + FROZEN + RECALL)
    assert state(ran) == (0, "prespecified", "pass")
    assert ran.result["policy"] == first["policy"]
    shifts = {shift["measure"]: shift for shift in ran.result["drift"]["shifts"]}
    assert (shifts["prevalence"]["moved"], shifts["recall"]["moved"]) == (True, False)
    assert shifts["recall"]["then"] == first["measures"]["recall"] | {"standing": "nominal"}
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


def test_a_fixed_policy_keeps_the_direction(splits):
    ran = splits.report(ONE_FILE + 'direction = "lower"\n' + fixed(0.5))
    policy = json.loads((ran.folder / "policy.json").read_text())
    assert (policy["direction"], policy["operator"]) == ("lower", "<=")


def test_a_policy_remembers_test_rows_that_overlapped(project):
    project.data(validation=with_ids(rows(1)), test=with_ids(rows(2), 590))
    project.report(TWO_FILES + 'id = "id"\n', out="first")
    (project.path / "signoff-ledger.jsonl").unlink()
    assert state(project.report('[data]\nfile = "test.csv"\n' + FROZEN))[1] == "exploratory"


def test_a_policy_keeps_its_first_freeze(splits):
    first = splits.report(TWO_FILES, out="first").folder
    later = splits.report(ONE_FILE + FROZEN).folder
    then, now = (json.loads((folder / "policy.json").read_text())["freeze"] for folder in (first, later))
    assert then == now


def test_a_fixed_policy_was_chosen_on_no_rows(splits):
    splits.report(ONE_FILE + fixed(0.5), out="first")
    assert state(splits.report(ONE_FILE + FROZEN))[1] == "prespecified"


def test_a_frozen_policy_knows_the_union_of_its_splits(project):
    project.data(scores=divided(1)).report(ONE_FILE + 'split = "part"\n', out="first")
    (project.path / "signoff-ledger.jsonl").unlink()
    assert state(project.report(ONE_FILE + FROZEN))[1] == "exploratory"


def test_a_check_never_replaces_the_report_that_it_comes_from(splits):
    splits.report(TWO_FILES, out="first")
    assert "its own --out" in splits.report(ONE_FILE + FROZEN, out="first").err


def test_a_frozen_policy_on_another_column_is_warned_of(splits):
    splits.report(TWO_FILES, out="first")
    ran = splits.data(scores=rows(3).rename({"score": "newer"})).report(
        ONE_FILE + 'score = "newer"\n' + FROZEN
    )
    assert "newer" in ran.warnings["policy-for-other-score"]


@pytest.mark.parametrize("source", ["archive/m/1/1", "reports/m/1"])
def test_a_frozen_policy_is_reported_beside_its_sign_off(splits, source):
    splits.report(TWO_FILES + RECALL, out="reports/m/1")
    splits.run("archive")
    before = snapshot(splits.path / "reports/m/1")
    splits.configure(ONE_FILE + f'[policy]\nfrom = "{source}/policy.json"\n' + RECALL)
    assert state(splits.run("report", "--no-pdf", folder="reports/m/1-check")) == (0, "prespecified", "pass")
    assert "its own --out" in splits.report(out="reports/m/1").err
    assert snapshot(splits.path / "reports/m/1") == before
    assert splits.run("archive").out.split() == ["Archived", "archive/m/1/2"]


def test_a_second_test_of_a_policy_that_did_not_pass_is_a_sign_off(splits):
    first = splits.data(test=rows(2, 15)).report(TWO_FILES + fixed(0.5) + RECALL, out="first")
    splits.run("archive", "first")
    assert (first.result["verdict"], splits.report(ONE_FILE + FROZEN + RECALL).status) == ("inconclusive", 0)
    assert splits.run("archive", "out").out.split() == ["Archived", "archive/m/1/2"]


def test_a_policy_frozen_on_digits_is_judged_on_true_and_false(splits):
    splits.report(TWO_FILES + COSTS + RECALL, out="first")
    ran = splits.data(scores=rows(9).cast({"label": bool})).report(ONE_FILE + COSTS + FROZEN + RECALL)
    assert state(ran) == (0, "prespecified", "pass")
