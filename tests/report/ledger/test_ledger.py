"""What earlier runs mean for a later one."""

from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest
from support.projects import (
    COSTS,
    ONE_FILE,
    RECALL,
    TWO_FILES,
    divided,
    fixed,
    gate,
    process,
    rows,
    state,
    with_ids,
)

import signoff


def test_a_pasted_threshold_is_exploratory_until_a_reason_is_given(splits):
    threshold = splits.report(ONE_FILE + COSTS).result["policy"]["threshold"]
    ran = splits.report(ONE_FILE + COSTS + fixed(threshold) + RECALL)
    assert state(ran) == (3, "exploratory", "inconclusive")
    assert "fresh rows" in ran.warnings["rows-seen-before"]
    ran = splits.report(ONE_FILE + 'reuse_reason = "Agreed on 3 May"\n' + COSTS + fixed(threshold) + RECALL)
    assert state(ran) == (0, "prespecified", "pass")
    assert "Agreed on 3 May" in ran.warnings["rows-seen-before"]
    assert ran.assumptions["unseen"][0] == "excused"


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
    assert second.assumptions["unseen"] == ("violated", "judged-another-policy")
    ledger = (splits.path / "signoff-ledger.jsonl").read_bytes()
    assert splits.report(TWO_FILES + COSTS + RECALL).result["digest"] == first["digest"]
    assert (splits.path / "signoff-ledger.jsonl").read_bytes() == ledger
    assert first["verdict"] == "pass"


def test_a_gate_loosened_after_the_test_is_exploratory(splits):
    splits.report(ONE_FILE + fixed(0.5) + gate("recall", "min", 0.99))
    ran = splits.report(ONE_FILE + fixed(0.5) + RECALL)
    assert state(ran) == (3, "exploratory", "inconclusive")
    assert ran.assumptions["unseen"] == ("violated", "gate-eased")


@pytest.mark.parametrize("before", ["", gate("recall", "min", 0.8), RECALL + "[bounds]\nconfidence = 0.99\n"])
def test_certifying_after_a_look_under_other_gates_is_exploratory(splits, before):
    splits.report(ONE_FILE + before, "--draft")
    assert state(splits.report(ONE_FILE + RECALL)) == (3, "exploratory", "inconclusive")


def test_costs_may_change_between_certified_runs(splits):
    splits.report(ONE_FILE + RECALL, "--draft")
    assert state(splits.report(ONE_FILE + COSTS + RECALL)) == (0, "certified", "pass")


def test_a_new_ledger_is_assumed_and_holds_no_threshold(splits):
    ran = splits.report(ONE_FILE + fixed(0.123456))
    assert ran.assumptions["unseen"][0] == "assumed"
    assert "123456" not in (splits.path / "signoff-ledger.jsonl").read_text()


def test_a_merge_conflict_is_refused_with_advice_that_keeps_both_sides(splits):
    splits.report(ONE_FILE)
    with (splits.path / "signoff-ledger.jsonl").open("a") as ledger:
        ledger.write("<<<<<<< HEAD\n")
    ran = splits.report()
    assert (ran.status, "signoff-ledger.jsonl, line 2" in ran.err, "both sides" in ran.err) == (2, True, True)


def test_a_torn_line_is_named_and_deleting_it_is_enough(splits):
    splits.report(ONE_FILE)
    ledger = splits.path / "signoff-ledger.jsonl"
    whole = ledger.read_bytes()
    ledger.write_bytes(whole + b"\n" + whole[:100])
    ran = splits.report()
    said = " ".join(ran.err.split())
    assert (ran.status, "delete line 3" in said, "line 1" in said) == (2, True, False)
    ledger.write_bytes(whole)
    assert splits.report().status == 0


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


def test_validation_rows_beside_a_fixed_policy_are_spent(splits):
    splits.report(TWO_FILES + fixed(0.5))
    assert state(splits.report('[data]\nfile = "validation.csv"\n' + fixed(0.5)))[1] == "exploratory"


def test_dropping_by_from_a_gate_is_a_change_of_gates(project):
    data = ONE_FILE + 'groups = ["g"]\n'
    project.data(scores=rows(3).with_columns(g=pl.lit("a"))).report(data + RECALL + 'by = "g"\n')
    assert state(project.report(data + RECALL))[1] == "exploratory"


@pytest.mark.parametrize(
    "before", ['cluster = "id"\n', "[bounds]\nsides = 2\n", '[bounds]\nsearch = "sgr"\n']
)
def test_each_bound_setting_is_remembered(project, before):
    project.data(scores=with_ids(rows(3))).report(ONE_FILE + before + RECALL)
    ran = project.report(ONE_FILE + RECALL)
    assert state(ran)[1] == "exploratory"
    assert ("cluster column" if "cluster" in before else "bound settings") in ran.warnings["rows-seen-before"]


def test_the_order_of_gates_is_no_change(splits):
    other = gate("specificity", "min", 0.5)
    splits.report(ONE_FILE + RECALL + other)
    assert state(splits.report(ONE_FILE + other + RECALL))[1] == "certified"


def test_certifying_rows_that_were_tested_under_other_gates_is_exploratory(splits):
    splits.report(ONE_FILE + fixed(0.5) + gate("recall", "min", 0.99))
    assert state(splits.report(ONE_FILE + RECALL))[1] == "exploratory"


def test_a_ledger_with_no_final_newline_is_extended(splits):
    splits.report(ONE_FILE)
    path = splits.path / "signoff-ledger.jsonl"
    path.write_bytes(path.read_bytes().rstrip())
    assert [splits.report(TWO_FILES).status, splits.report().status] == [0, 0]


def test_another_file_as_large_as_both_splits_is_not_taken_for_them(splits):
    splits.data(scores=rows(3, 1200)).report(ONE_FILE, "--draft")
    assert state(splits.report(TWO_FILES + RECALL))[1] == "held-out"


def test_another_model_on_the_same_ids_is_a_reuse_even_at_the_same_threshold(project):
    config = ONE_FILE + 'id = "id"\n' + fixed(0.5) + RECALL
    assert state(project.data(scores=with_ids(rows(3))).report(config)) == (0, "prespecified", "pass")
    ran = project.data(scores=with_ids(rows(3, gap=3))).report(config, version="2")
    assert state(ran) == (3, "exploratory", "inconclusive")


@pytest.mark.parametrize(("ids", "policy"), [('id = "id"\n', ""), ("", ""), ("", fixed(0.5))])
def test_a_new_version_on_the_same_rows_is_exploratory(project, ids, policy):
    project.data(scores=with_ids(rows(3))).report(ONE_FILE + ids + policy + RECALL)
    ran = project.data(scores=with_ids(rows(3, gap=3))).report(ONE_FILE + ids + policy + RECALL, version="2")
    assert (ran.status, ran.assumptions["unseen"]) == (3, ("violated", "another-version"))


def test_rows_that_only_seem_rescored_are_never_marked_as_checked(project):
    project.data(scores=rows(3)).report(ONE_FILE + RECALL)
    ran = project.data(scores=rows(3, gap=3).sort("score")).report(ONE_FILE + RECALL, version="2")
    assert (list(ran.warnings), ran.assumptions["unseen"]) == (
        ["rows-look-familiar"],
        ("assumed", "familiar"),
    )


def test_a_validation_split_of_the_same_size_is_not_taken_for_the_test_rows(project):
    project.data(validation=rows(3), test=rows(3, gap=3)).report(TWO_FILES + RECALL, "--draft")
    assert not project.report().warnings


@pytest.mark.parametrize(
    ("options", "frame", "then"),
    [
        (["--draft"], divided(1), fixed(0.5)),  # the split is removed from the very same file
        ([], rows(3), fixed(0.5)),
        ([], rows(3), gate("precision", "min", 0.1)),
        ([], divided(2), 'split = "part"\n'),
    ],
)
def test_dividing_the_same_rows_another_way_does_not_make_them_fresh(project, options, frame, then):
    project.data(scores=divided(1)).report(ONE_FILE + 'split = "part"\n' + RECALL, *options)
    assert state(project.data(scores=frame).report(ONE_FILE + then + RECALL)) == (
        3,
        "exploratory",
        "inconclusive",
    )


def test_a_grid_does_not_disguise_a_file(splits):
    splits.report(ONE_FILE)
    assert state(splits.report(ONE_FILE + "resolution = 0.1\n" + fixed(0.5)))[1] == "exploratory"


def test_changing_the_cluster_column_is_named_on_page_one(project):
    project.data(scores=with_ids(rows(3)).with_columns(patient=pl.col("id") // 10))
    project.report(ONE_FILE + 'cluster = "patient"\n' + fixed(0.5))
    ran = project.report(ONE_FILE + 'cluster = "id"\n' + fixed(0.5))
    assert "cluster column changed" in ran.warnings["rows-seen-before"]
    assert ran.assumptions["settings"] == ("violated", "changed")


def test_finding_no_policy_leaves_the_test_rows_fresh(project):
    project.data(validation=rows(1), test=rows(2, 500))
    impossible = gate("recall", "min", 1, "constraint") + gate("flag_rate", "max", 0.1, "constraint")
    ran = project.report(TWO_FILES + impossible + RECALL)
    assert (ran.status, ran.result["counts"]["rows"], "still fresh" in ran.html) == (1, 600, True)
    assert project.run("verify", "out", "--recompute", "signoff.toml").status == 0
    ran = project.report(TWO_FILES + RECALL)
    assert (state(ran), ran.warnings) == ((0, "held-out", "pass"), {})
