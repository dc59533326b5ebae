"""Projects that 0.2.0 left in use, from synthetic rows: archives with checks, and a draw being labelled.

These tests use only the command and the documented Python API, so that they outlast any change inside.
The signatures were made with test certificates, whose keys were not kept.
"""

import json
import shutil

import polars as pl
import pytest
from support.projects import ROOT, snapshot
from support.records import assert_same_measures

import signoff

STORED = ROOT / "tests" / "stored" / "format-2" / "in-use"
# Each record's project, its place under that version in the archive, and the configuration that made it.
RECORDS = [
    ("signed", "1", "signoff.toml"),
    ("signed", "checks/1", "signoff.toml"),
    ("signed", "checks/2", "batch.toml"),
    ("clustered", "1", "signoff.toml"),
    ("clustered", "checks/1", "signoff.toml"),
    ("targets", "1", "signoff.toml"),
    ("targets", "checks/1", "signoff.toml"),
]
ARCHIVES = ["signed", "clustered", "targets"]


def filed(name, place):
    return STORED / name / "archive" / name / "1" / place


def read(path):
    return json.loads(path.read_text("utf-8"))


def take_over(project, name):
    shutil.copytree(STORED / name, project.path, dirs_exist_ok=True)


def history(project):
    ran = project.run("history")
    assert (ran.status, ran.err) == (0, "")
    return " ".join(ran.out.split())


def test_none_is_left_out():
    found = {path.parent for path in STORED.rglob("result.json")}
    assert found == {filed(name, place) for name, place, _ in RECORDS}


@pytest.mark.parametrize("recompute", [False, True])
@pytest.mark.parametrize(("name", "place", "config"), RECORDS)
def test_each_record_verifies(project, name, place, config, recompute):
    take_over(project, name)
    options = ["--recompute", config] if recompute else []
    ran = project.run("verify", f"archive/{name}/1/{place}", *options)
    assert (ran.status, ran.err) == (0, "")


@pytest.mark.parametrize("name", ARCHIVES)
def test_each_archive_verifies_with_its_checks(project, name):
    take_over(project, name)
    ran = project.run("verify", "archive")
    assert (ran.status, ran.err) == (0, "")
    assert all(f"archive/{name}/1/{place}" in ran.out for each, place, _ in RECORDS if each == name)


@pytest.mark.parametrize("name", ARCHIVES)
def test_a_check_does_not_recompute_from_other_rows(project, name):
    take_over(project, name)
    pl.read_csv("service.csv")[10:].write_csv("service.csv")
    assert project.run("verify", f"archive/{name}/1/checks/1", "--recompute", "signoff.toml").status == 1


@pytest.mark.parametrize("name", ["signed", "targets"])
def test_a_lone_pdf_verifies_and_loads(project, name):
    lone = shutil.copy(filed(name, "1") / "report.pdf", "approval.pdf")
    ran = project.run("verify", lone)
    assert (ran.status, ran.err) == (0, "")
    assert signoff.load(lone).require().digest == read(filed(name, "1") / "result.json")["digest"]


@pytest.mark.parametrize(
    ("name", "place", "evidence"),
    [("signed", "1", "held-out"), ("signed", "checks/2", "prespecified"), ("clustered", "1", "held-out")],
)
def test_a_report_loads_with_its_figures(name, place, evidence):
    result, stored = signoff.load(filed(name, place)), read(filed(name, place) / "result.json")
    assert (result.verdict, result.evidence, result.digest) == ("pass", evidence, stored["digest"])
    assert_same_measures(result.measures, stored["measures"])


def test_each_target_loads_with_the_recall_that_its_policy_has_on_the_rows():
    result, policy = signoff.load(filed("targets", "1")), signoff.load_policy(filed("targets", "1"))
    rows = pl.read_csv(STORED / "targets" / "test.csv")
    for target, score, label in (("first", "score", "label"), ("second", "p2", "y2")):
        judged, positives = result.targets[target], rows.filter(pl.col(label) == 1)
        found = (positives[score] >= judged.policy.threshold).sum()
        assert (judged.measures["recall"].k, judged.measures["recall"].n) == (found, len(positives))
        assert list(policy.decide(positives)[target]).count("flag") == found


@pytest.mark.parametrize(
    ("name", "phrases"),
    [
        (
            "signed",
            [
                "Version 1 is approved and in service; it was breached in October 2026.",
                "signed by Model owner and Independent validator",
                "on the frozen policy, with the verdict: passed",  # which is no check, and ends no breach
            ],
        ),
        (
            "clustered",
            [
                "Version 1 passed and is in service.",
                "no digital signature is on file",
                "holds in November 2026",
                "A limit was breached earlier, in October 2026.",
            ],
        ),
        (
            "targets",
            [
                "Version 1 passed and is in service; “first” was breached in October 2026.",
                "recall was 26.5% (98.3% at sign-off), against a minimum of 75%",
                "last held in September 2026",
            ],
        ),
    ],
)
def test_the_history_says_how_each_model_fares_and_changes_no_record(project, name, phrases):
    take_over(project, name)
    said = history(project)
    assert [phrase for phrase in phrases if phrase not in said] == []
    assert snapshot(project.path / "archive" / name) == snapshot(STORED / name / "archive" / name)


@pytest.mark.parametrize(
    ("name", "exit_status", "statuses"),
    [
        ("signed", 1, ["holds", "holds", "open", "breached", "unlabelled"]),
        ("clustered", 0, ["holds", "breached", "holds"]),
        ("targets", 1, ["holds", "breached", "unlabelled"]),
    ],
)
def test_the_same_rows_are_checked_alike(project, name, exit_status, statuses):
    take_over(project, name)
    if name == "signed":  # some months are labelled in part, which 0.2.0 took to be by chance
        with pytest.raises(signoff.DataError, match='missing = "random"'):
            signoff.check("service.csv", time="day")
        settings = project.path / "signoff.toml"
        settings.write_text(settings.read_text().replace("[data]\n", '[data]\nmissing = "random"\n'))
    checked = signoff.check("service.csv", time="day")
    assert (checked.exit_status, [period.status for period in checked.periods]) == (exit_status, statuses)


@pytest.mark.parametrize("name", ARCHIVES)
def test_a_new_check_is_filed_beside_the_old_ones(project, name):
    take_over(project, name)
    first_month = pl.read_csv("service.csv").head(300)
    first_month.with_columns(day=pl.lit("2099-03-15")).write_csv("later.csv")
    assert project.run("check", "later.csv", "--time", "day", "--out", "out", "--no-pdf").status == 0
    assert [project.run(*command).status for command in (["archive", "out"], ["verify", "archive"])] == [0, 0]
    said = history(project)
    assert "holds in March 2099" in said
    assert "A limit was breached earlier, in October 2026." in said


@pytest.mark.parametrize("reported_halfway", [False, True])
def test_a_half_labelled_draw_finishes_with_the_same_verdict_and_bounds(project, reported_halfway):
    take_over(project, "half-labelled")
    if reported_halfway:
        assert project.report(out="halfway").status == 3
    sheet = pl.read_csv("to-label-1.csv").update(pl.read_csv("remaining-labels.csv"), on="id")
    sheet.write_csv("to-label-1.csv")
    assert project.report().status == 0

    result, stored = signoff.load("out"), read(project.path / "final-result.json")
    assert (
        (result.verdict, result.evidence) == (stored["verdict"], stored["evidence"]) == ("pass", "held-out")
    )
    assert result.policy.threshold == stored["policy"]["threshold"]
    assert_same_measures(result.measures, stored["measures"])
    assert project.run("verify", "out", "--recompute", "signoff.toml").status == 0


def test_drawing_again_keeps_the_half_filled_sheet(project):
    take_over(project, "half-labelled")
    assert project.run("sample").status == 0
    sheets = {path.name: path.read_bytes() for path in project.path.glob("to-label-*")}
    assert sheets == {"to-label-1.csv": (STORED / "half-labelled" / "to-label-1.csv").read_bytes()}
