"""What 0.1.0 stored. Every release must pass these with the files as they are."""

import json
import shutil

import pytest
from support.projects import ROOT, pdf_pages, snapshot
from support.records import assert_claims_kept, forge, holds, setting

import signoff

STORED = ROOT / "tests" / "stored" / "format-1"
ARCHIVED = "archive/stored-example/1/1"
KNOWN = {
    ARCHIVED: ("pass", "held-out"),
    "by-gates/report": ("inconclusive", "held-out"),
    "certified/report": ("pass", "certified"),
    "clusters/report": ("inconclusive", "held-out"),
    "frozen-check/report": ("fail", "prespecified"),
    "grid/report": ("pass", "held-out"),
    "infinite/report": (None, "exploratory"),
    "no-policy/report": ("fail", "exploratory"),
    "reused/report": ("pass", "prespecified"),
    "selective/report": ("pass", "certified"),
    "threshold/report": ("pass", "held-out"),
}


def config_of(report):
    return STORED / ("" if report == ARCHIVED else report.partition("/")[0]) / "signoff.toml"


def test_none_is_left_out():
    assert {path.parent.relative_to(STORED).as_posix() for path in STORED.rglob("result.json")} == set(KNOWN)


@pytest.mark.parametrize("report", KNOWN)
def test_it_verifies_and_recomputes(project, report):
    for options in ([], ["--recompute", config_of(report)]):
        ran = project.run("verify", STORED / report, *options)
        assert (ran.status, ran.err) == (0, "")


@pytest.mark.parametrize("report", KNOWN)
def test_it_loads_with_every_claim_and_is_written_back_untouched(project, report):
    result, files = signoff.load(STORED / report), snapshot(STORED / report)
    assert (result.verdict, result.evidence) == KNOWN[report]
    assert_claims_kept(json.loads(files["result.json"]), result)
    assert len(result.tables()["thresholds"]) == result.counts.distinct_scores + 1
    assert result.model.name in str(result)
    result.write("again", pdf="report.pdf" in files)
    written = snapshot(project.path / "again")
    assert [name for name in written | files if written[name] != files[name]] == ["manifest.json"] * (
        report == ARCHIVED
    )
    assert project.run("verify", "again").status == 0


@pytest.mark.parametrize("report", KNOWN)
def test_what_is_missing_is_made_again_around_the_same_record(project, report):
    shutil.copytree(
        STORED / report, "bare", ignore=shutil.ignore_patterns("report.*", "policy.json", "manifest.json")
    )
    signoff.load("bare").write("again", pdf=False)
    written, files = snapshot(project.path / "again"), snapshot(STORED / report)
    changed = {name for name in files.keys() & written if written[name] != files[name]}
    assert changed <= {"report.html", "manifest.json", "policy.json"}
    if "policy.json" in files:
        assert holds(json.loads(files["policy.json"]) | {"format": 2}, json.loads(written["policy.json"]))
    assert project.run("verify", "again").status == 0


def test_a_pdf_is_made_for_one_that_had_none(project):
    paths = signoff.load(STORED / "clusters/report").write("again")
    assert "Inconclusive" in pdf_pages(paths["report.pdf"])[0]
    assert project.run("verify", paths["report.pdf"]).status == 0


def test_a_lone_pdf_verifies_and_gives_back_its_folder(project):
    assert project.run("verify", STORED / ARCHIVED / "report.pdf").status == 0
    signoff.load(STORED / ARCHIVED / "report.pdf").write("again")
    written, files = snapshot(project.path / "again"), snapshot(STORED / ARCHIVED)
    assert {name for name in files if written[name] != files[name]} == {"report.html", "manifest.json"}


def test_they_are_archived_and_listed(project):
    for report in KNOWN:
        assert project.run("archive", STORED / report).status == 0
    assert project.run("verify", "archive").out.count("Verified") == len(KNOWN)
    assert project.run("history").status == 0
    assert (project.path / "archive/index.html").read_text("utf-8").count("report.html") == len(KNOWN)


def test_the_constants_of_today_do_not_reach_it(project, monkeypatch):
    for function, defaults in (
        ("choice.search.cheapest", (1,)),
        ("describe.sensitivity.price_scenarios", ((),)),
        ("describe.groups.confusions", (1,)),
    ):
        monkeypatch.setattr(f"signoff.metrics.{function}.__defaults__", defaults)
    monkeypatch.setattr("signoff.metrics.gates.remedies.PLANNED_POWER", 0.5)
    monkeypatch.setattr("signoff.metrics.describe.calibration.ENOUGH_CASES", 0)
    for report in KNOWN:
        assert project.run("verify", STORED / report, "--recompute", config_of(report)).status == 0


@pytest.mark.parametrize(
    ("name", "place", "value", "recompute"),
    [
        ("by-gates", "verdict", "pass", False),
        ("by-gates", "groups.site.north.measures.recall.lower", 0.999, False),
        ("clusters", "measures.cost.upper", 0.2, False),
        ("grid", "ranking.roc_auc.value", 0.5, False),
        ("reused", "evidence", "held-out", False),
        ("threshold", "prevalence.0.precision.lower", 0.99, False),
        ("threshold", "counts.dropped", 1, True),
    ],
)
def test_an_edit_is_caught_although_its_hashes_were_updated(project, name, place, value, recompute):
    forge(shutil.copytree(STORED / name / "report", project.path / "out"), setting(place, value))
    ran = project.run(
        "verify", "out", *(["--recompute", STORED / name / "signoff.toml"] if recompute else [])
    )
    assert ran.status == 1
    assert f": {place} is" in ran.err.replace("[", ".").replace("]", "")


def test_its_ledger_and_policy_still_recognise_their_rows(project):
    shutil.copytree(STORED, project.path, dirs_exist_ok=True)
    ledger = (project.path / "signoff-ledger.jsonl").read_bytes()
    settings = (project.path / "signoff.toml").read_text()
    aimed = project.report()  # at the test, so it is another policy
    assert "To keep the earlier policy" in aimed.warnings["rows-seen-before"]
    (project.path / "signoff.toml").write_text(f'{settings}[policy]\nfrom = "{ARCHIVED}/policy.json"\n')
    stored = signoff.load(ARCHIVED)
    again = project.report().result
    assert (again["evidence"], again["verdict"]) == ("prespecified", stored.verdict)
    assert again["policy"]["threshold"] == stored.policy.threshold
    assert (project.path / "signoff-ledger.jsonl").read_bytes().startswith(ledger)
    config = {"costs": {"abstain": 1}, "policy": {"from": f"{ARCHIVED}/policy.json"}}
    evidence = [signoff.evaluate(f"{split}.csv", config).evidence for split in ("validation", "test")]
    assert evidence == ["exploratory", "prespecified"]
