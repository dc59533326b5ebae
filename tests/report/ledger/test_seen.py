"""Rows that were judged before, in every disguise; and the honest ways to use them again."""

import json

import numpy as np
import polars as pl
import pytest
from support.projects import ONE_FILE, RECALL, fixed, gate, rows, snapshot, state, with_ids

import signoff
from signoff.report.ledger.recognition import Recogniser

IDS = 'id = "id"\n'
STRICT = fixed(0.5) + gate("recall", "min", 0.87)
FIRST = with_ids(rows(1, 300, digits=9))  # its recall is above 87%, but not by enough
MORE = with_ids(rows(2, 3000, gap=3.5, digits=9), 300)
MISSED = (pl.col("label") == 1) & (pl.col("score") < 0.5)
DISGUISES = {
    "a fifth kept among new rows": (pl.concat([FIRST[:60], MORE[:400]]).reverse(), "rows-removed"),
    "misses deleted": (FIRST.filter(~MISSED), "rows-removed"),
    "misses relabelled": (
        FIRST.with_columns(label=pl.when(MISSED).then(0).otherwise("label")),
        "rows-changed",
    ),
    "through a spreadsheet": (
        FIRST.filter(~MISSED).with_columns(pl.col("score").round(5)).sort("score"),
        "rows-removed",
    ),
    "as float32": (FIRST.filter(~MISSED).reverse().cast({"score": pl.Float32}), "rows-removed"),
    "ids as floats": (FIRST.filter(~MISSED).reverse().cast({"id": pl.Float64}), "rows-removed"),
    "ids made anew": (with_ids(FIRST.filter(~MISSED).reverse(), 10**6), "rows-removed"),
}


@pytest.mark.parametrize("ids", [IDS, ""], ids=["ids", "scores"])
@pytest.mark.parametrize("disguise", DISGUISES)
def test_an_edited_set_is_still_that_set(project, disguise, ids):
    assert state(project.data(scores=FIRST).report(ONE_FILE + ids + STRICT)) == (
        3,
        "prespecified",
        "inconclusive",
    )
    frame, reason = DISGUISES[disguise]
    ran = project.data(scores=frame).report()
    assert (state(ran), ran.assumptions["unseen"]) == (
        (3, "exploratory", "inconclusive"),
        ("violated", reason),
    )


@pytest.mark.parametrize(("ids", "reason"), [(IDS, "no-shared-ids"), ("", "no-shared-scores")])
def test_fresh_rows_pass_and_page_one_lists_the_attempt(project, ids, reason):
    project.data(scores=FIRST).report(ONE_FILE + ids + STRICT)
    ran = project.data(scores=MORE).report()
    assert (state(ran), ran.assumptions["unseen"]) == ((0, "prespecified", "pass"), ("checked", reason))
    (attempt,) = ran.result["basis"]["history"]["attempts"]
    assert (attempt["verdict"], attempt["gates"], attempt["rows"]) == ("inconclusive", ["recall>=0.87"], 300)
    assert f"{attempt['date']}: " in ran.html.partition('id="end-of-summary"')[0]


@pytest.mark.parametrize(("digits", "version"), [(1, "1"), (9, "2")], ids=["coarse", "another version"])
def test_scores_that_cannot_tell_are_never_called_checked(project, digits, version):
    project.data(scores=rows(1, digits=digits)).report(ONE_FILE + fixed(0.5) + RECALL)
    ran = project.data(scores=rows(2, 700, digits=digits)).report(
        ONE_FILE + fixed(0.5) + RECALL, version=version
    )
    assert (ran.status, ran.assumptions["unseen"]) == (0, ("assumed", "cannot-tell"))


def test_a_grid_hides_no_edited_set(project):
    project.data(scores=FIRST).report(ONE_FILE + STRICT)
    ran = project.data(scores=FIRST.filter(~MISSED).reverse()).report(
        ONE_FILE + "resolution = 0.1\n" + STRICT
    )
    assert ran.assumptions["unseen"] == ("violated", "rows-removed")


@pytest.mark.parametrize("change", ["[bounds]\nconfidence = 0.6\n", "[bounds]\nlooks = 2\n"])
def test_no_rule_may_change_after_the_test(project, change):
    project.data(scores=FIRST).report(ONE_FILE + STRICT)
    assert project.report(ONE_FILE + STRICT + change).assumptions["settings"] == ("violated", "changed")


def test_merging_a_weak_group_away_is_a_change(project):
    config = ONE_FILE + 'groups = ["g"]\n' + fixed(0.5) + RECALL + 'by = "g"\n'
    project.data(scores=FIRST.with_columns(g=pl.col("id") < 6)).report(config)
    assert state(project.data(scores=FIRST.with_columns(g=True)).report()) == (
        3,
        "exploratory",
        "inconclusive",
    )


def test_a_cost_gate_may_not_be_met_by_changing_the_costs(project):
    config = ONE_FILE + fixed(0.5) + gate("cost", "max", 0.3) + "[costs]\nfalse_negative = "
    assert project.data(scores=FIRST).report(config + "40\n").status == 1
    assert project.report(config + "1\n").status == 3


def test_what_only_describes_may_change(project):
    frame = FIRST.with_columns(g=pl.col("id") % 2, old=pl.col("score") ** 2)
    project.data(scores=frame).report(ONE_FILE + fixed(0.5) + RECALL)
    ledger = (project.path / "signoff-ledger.jsonl").read_bytes()
    extras = '[baseline]\nscore = "old"\n[report]\npaper = "Letter"\n'
    ran = project.data(scores=frame.reverse()).report(
        ONE_FILE + IDS + 'groups = ["g"]\n' + fixed(0.5) + RECALL + extras
    )
    assert state(ran) == (0, "prespecified", "pass")
    assert (project.path / "signoff-ledger.jsonl").read_bytes() == ledger


def version(seed, first_id=0):
    """Another model's scores for the same labels."""
    noise = np.random.default_rng(seed).normal(size=600)
    return (
        with_ids(rows(7), first_id)
        .with_columns(score=(pl.col("label") * 3 + noise - 1).round(7))
        .sort("score")
    )


@pytest.mark.parametrize("column", ["label", "other"])
def test_another_label_on_the_same_ids_is_another_question_whatever_its_name(project, column):
    project.data(scores=with_ids(rows(1, digits=9))).report(ONE_FILE + IDS + fixed(0.5) + RECALL)
    config = ONE_FILE + IDS + f'label = "{column}"\n' + fixed(0.4) + RECALL
    assert (
        project.data(scores=with_ids(rows(2, digits=9)).rename({"label": column})).report(config).status == 0
    )
    rescored = with_ids(rows(1, gap=3, digits=9)).rename({"label": column}).reverse()
    assert project.data(scores=rescored).report(config).status == 3


def test_in_a_selective_task_other_answers_are_no_other_question(project):
    config = (
        ONE_FILE
        + IDS
        + 'task = "selective"\ncorrect = "label"\n[costs]\nabstain = 0.5\n'
        + fixed(0.7)
        + gate("risk", "max", 0.3)
    )
    assert project.data(scores=with_ids(rows(1))).report(config).status == 0
    assert project.data(scores=with_ids(rows(2))).report(config, version="2").status == 3


def test_a_look_that_also_deletes_rows_was_not_planned(project):
    project.data(scores=FIRST).report(ONE_FILE + IDS + STRICT + "[bounds]\nlooks = 2\n")
    assert project.data(scores=pl.concat([FIRST.filter(~MISSED), MORE])).report().status == 3


def test_before_the_last_look_only_a_bound_fails(project):
    config = ONE_FILE + fixed(0.5) + gate("recall", "min", 0.93) + "[bounds]\nlooks = 2\n"
    assert project.data(scores=FIRST).report(config).status == 3
    assert project.data(scores=pl.concat([FIRST, with_ids(rows(5, 50, digits=9), 300)])).report().status == 1


def test_drafts_of_several_versions_on_one_file_are_tries(project):
    project.data(scores=version(1)).report(ONE_FILE + IDS + RECALL, "--draft")
    assert project.data(scores=version(2)).report(ONE_FILE + IDS + RECALL, version="2").status == 3


def test_a_judged_report_is_set_aside_and_a_draft_is_not(project):
    project.data(scores=FIRST).report(ONE_FILE + RECALL, "--draft", version="0")
    (project.path / "signoff-ledger.jsonl").unlink()
    first = snapshot(project.report(ONE_FILE + STRICT).folder)
    assert "Set aside" not in project.report().out
    first = snapshot(project.path / "out")
    assert (
        "Set aside   the earlier report, in out/earlier/1"
        in project.report(ONE_FILE + fixed(0.5) + RECALL).out
    )
    project.data(scores=MORE).report()
    assert snapshot(project.path / "out/earlier/1") == first
    assert [project.run("verify", f"out{place}").status for place in ("", "/earlier/1", "/earlier/2")] == [
        0
    ] * 3


def test_the_ledger_is_readable_and_history_shows_it(project, monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "86400")
    frame = FIRST.with_columns(id=pl.format("patient-{}", "id"))
    project.data(scores=frame).report(ONE_FILE + IDS + STRICT)
    project.report(ONE_FILE + IDS + fixed(0.5) + RECALL)
    text = (project.path / "signoff-ledger.jsonl").read_text()
    first, second = map(json.loads, text.splitlines())
    readable = [first[key] for key in ("date", "model", "version", "gates", "verdict")]
    assert readable == ["1970-01-02", "m", "1", ["recall>=0.87"], "inconclusive"]
    assert [value for value in ("patient", *map(str, frame["score"])) if value in text] == []
    assert (len(json.dumps(first)) < 4000, second["judged"]["sketches"]) == (True, None)
    assert project.run("history").out.count("1970-01-02") == 2
    project.run("archive", "out")
    project.run("history")
    assert (project.path / "archive/index.html").read_text("utf-8").count("recall&gt;=") == 2


def test_the_date_of_an_earlier_attempt_is_outside_the_digest(tmp_path, monkeypatch):
    digests = set()
    for epoch in ("0", "86400"):
        monkeypatch.setenv("SOURCE_DATE_EPOCH", epoch)
        for threshold in (0.5, 0.4):
            result = signoff.evaluate(FIRST, {"policy": {"threshold": threshold}}, ledger=tmp_path / epoch)
        digests.add(result.digest)
    assert len(digests) == 1


def test_each_set_in_a_long_ledger_is_compared_once(project, monkeypatch):
    project.data(scores=FIRST).report(ONE_FILE + STRICT)
    path = project.path / "signoff-ledger.jsonl"
    line = json.loads(path.read_text())
    path.write_text("".join(json.dumps(line | {"version": f"v{n}"}) + "\n" for n in range(500)))
    compared, relation = [], Recogniser.relation
    monkeypatch.setattr(Recogniser, "relation", lambda *given: compared.append(1) or relation(*given))
    assert (project.report(ONE_FILE + fixed(0.5) + RECALL).status, len(compared)) == (3, 1)


def test_a_damaged_sketch_is_refused_with_its_line(project):
    project.data(scores=FIRST).report(ONE_FILE + STRICT)
    path = project.path / "signoff-ledger.jsonl"
    path.write_text(path.read_text().replace('"limit":"', '"limit":"?', 1))
    ran = project.report()
    assert (ran.status, "line 1" in ran.err) == (2, True)
