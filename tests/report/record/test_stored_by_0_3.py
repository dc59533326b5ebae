"""What 0.3.0 stored, from synthetic rows. Every release must pass these with the files as they are.

These tests use only the command and the documented Python API, so that they outlast any change inside.
The signature has no cryptography.
"""

import json
import shutil

import polars as pl
import pytest
from support.projects import ROOT, snapshot
from support.records import assert_same_measures

import signoff

STORED = ROOT / "tests" / "stored" / "format-3"
ARCHIVED, CHECK = (f"in-service/archive/in-service/3/{place}" for place in ("1", "checks/1"))
EVIDENCE = {
    ARCHIVED: "held-out",
    "capped/report": "held-out",
    "certified/report": "certified",
    "classes/report": "prespecified",
    "compared/report": "held-out",
    "drawn/report": "held-out",
    "excused/report": "prespecified",
    "joint/report": "held-out",
    "measured/report": "prespecified",
    "no-score/report": "prespecified",
    "second-try/report": "prespecified",
    "segments/report": "held-out",
}


def take_over(project, report):
    shutil.copytree(STORED / report.partition("/")[0], project.path, dirs_exist_ok=True)
    return report.partition("/")[2]


def read(report):
    return json.loads((STORED / report / "result.json").read_text("utf-8"))


def test_none_is_left_out():
    found = {path.parent.relative_to(STORED).as_posix() for path in STORED.rglob("result.json")}
    assert found == {*EVIDENCE, CHECK}


@pytest.mark.parametrize("report", [*EVIDENCE, CHECK])
def test_it_verifies_and_recomputes(project, report):
    ran = project.run("verify", take_over(project, report), "--recompute", "signoff.toml")
    assert (ran.status, ran.err) == (0, "")


@pytest.mark.parametrize("report", EVIDENCE)
def test_it_loads_with_its_figures(report):
    result, stored = signoff.load(STORED / report), read(report)
    assert (result.verdict, result.evidence, result.digest) == ("pass", EVIDENCE[report], stored["digest"])
    for name, own in stored.get("targets", {None: stored}).items():
        assert_same_measures((result.targets[name] if name else result).measures, own["measures"])


@pytest.mark.parametrize(("name", "rows"), [("segments", "test"), ("no-score", "scores"), ("capped", "test")])
def test_its_policy_decides_as_its_report_counted(name, rows):
    actions = signoff.load_policy(STORED / name / "report").decide(pl.read_csv(STORED / name / f"{rows}.csv"))
    outcome = signoff.load(STORED / name / "report").outcome
    assert list(actions).count("flag") == outcome.tp + outcome.fp


def test_its_policy_of_classes_is_as_accurate_as_its_report_says():
    rows = pl.read_csv(STORED / "classes" / "scores.csv")
    right = signoff.load_policy(STORED / "classes/report").decide(rows) == rows["label"].to_numpy()
    assert right.sum() == signoff.load(STORED / "classes/report").measures["accuracy"].k


@pytest.mark.parametrize(("name", "not_passed"), [("second-try", 1), ("excused", 1), ("measured", 0)])
def test_its_ledger_knows_a_repeat_from_an_easier_test(project, name, not_passed):
    take_over(project, name)
    ledger, settings = (project.path / each for each in ("signoff-ledger.jsonl", "signoff.toml"))
    before = ledger.read_bytes()
    ran = project.report()
    assert (ran.status, ran.result["basis"]["history"]["not_passed"]) == (0, not_passed)
    assert ledger.read_bytes() == before
    settings.write_text(settings.read_text() + "[bounds]\nconfidence = 0.9\n")
    assert project.report(out="next").result["evidence"] == "exploratory"


def test_its_archive_says_how_the_model_fares_and_its_rows_are_checked_alike(project):
    take_over(project, ARCHIVED)
    said = " ".join(project.run("history").out.split())
    assert "approved by 1 of 3 signers and is in service; it was breached in November 2026." in said
    assert snapshot(project.path / "archive/in-service") == snapshot(STORED / "in-service/archive/in-service")
    statuses = [period.status for period in signoff.check("service.csv", time="day").periods]
    assert statuses == [period["status"] for period in read(CHECK)["periods"]]


def test_a_half_labelled_draw_finishes_with_the_same_verdict_and_bounds(project):
    take_over(project, "half-labelled")
    sheet = pl.read_csv("to-label-1.csv").update(pl.read_csv("remaining-labels.csv"), on="id")
    sheet.write_csv("to-label-1.csv")
    assert project.report().status == 0
    assert_same_measures(signoff.load("out").measures, read("drawn/report")["measures"])
