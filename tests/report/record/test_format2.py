"""What 0.2.0 stored, from synthetic rows. Every release must pass these with the files as they are."""

import json
import shutil

import polars as pl
import pytest
from support.projects import ROOT, snapshot
from support.records import assert_claims_kept, holds

import signoff

STORED = ROOT / "tests" / "stored" / "format-2"
ARCHIVED = "archive/held-out/1/1"
SIGN_OFFS = {
    ARCHIVED: ("pass", "held-out"),
    "by-class/report": ("fail", "prespecified"),
    "certified/report": ("pass", "certified"),
    "clusters/report": ("inconclusive", "held-out"),
    "draft/report": (None, "exploratory"),
    "drawn/report": ("pass", "held-out"),
    "on-its-limit/report": ("fail", "prespecified"),  # its F1 of 75% was rounded to just below that
    "reused/report": ("pass", "prespecified"),
    "selective/report": ("pass", "held-out"),
    "targets/report": ("pass", "held-out"),
    "weighed/report": ("pass", "held-out"),
}
CHECKS = ["archive/held-out/1/checks/1", "targets/check"]


def home_of(report):
    return STORED / report.removeprefix("archive/").partition("/")[0]


def test_none_is_left_out():
    found = {path.parent.relative_to(STORED).as_posix() for path in STORED.rglob("result.json")}
    in_use = {name for name in found if name.startswith("in-use/")}  # see test_stored_by_0_2.py
    assert found - in_use == {*SIGN_OFFS, *CHECKS}


@pytest.mark.parametrize("report", [*SIGN_OFFS, *CHECKS])
def test_it_verifies_and_recomputes(project, report):
    recompute = ["--recompute", home_of(report) / "signoff.toml"]
    for options in [[]] if report in CHECKS else [[], recompute]:
        ran = project.run("verify", STORED / report, *options)
        assert (ran.status, ran.err) == (0, "")


@pytest.mark.parametrize("report", SIGN_OFFS)
def test_it_loads_with_every_claim_and_is_written_back_untouched(project, report):
    result, files = signoff.load(STORED / report), snapshot(STORED / report)
    assert (result.verdict, result.evidence) == SIGN_OFFS[report]
    assert_claims_kept(json.loads(files["result.json"]), result)
    result.write("again", pdf="report.pdf" in files)
    written = snapshot(project.path / "again")
    changed = [name for name in written | files if written[name] != files[name]]
    assert changed == (["manifest.json"] if report == ARCHIVED else [])


@pytest.mark.parametrize("report", SIGN_OFFS)
def test_its_page_and_policy_are_made_again_around_the_same_record(project, report):
    left_out = shutil.ignore_patterns("report.*", "policy.json", "manifest.json")
    signoff.load(shutil.copytree(STORED / report, "bare", ignore=left_out)).write("again", pdf=False)
    assert project.run("verify", "again").status == 0
    stored, made = (
        json.loads((at / "policy.json").read_text()) for at in (STORED / report, project.path / "again")
    )
    for own in stored.get("targets", {}).values():  # a target had a digest of its own
        own["freeze"]["result_digest"] = signoff.load("again").digest
    assert holds(stored, made)


def test_a_lone_pdf_verifies_and_loads(project):
    assert project.run("verify", STORED / ARCHIVED / "report.pdf").status == 0
    assert signoff.load(STORED / ARCHIVED / "report.pdf").digest == signoff.load(STORED / ARCHIVED).digest


def test_its_archive_is_listed_and_its_policy_is_checked_alike(project):
    shutil.copytree(STORED / "archive", "archive")
    shutil.copytree(home_of(ARCHIVED), project.path, dirs_exist_ok=True)
    assert "December 2026" in " ".join(project.run("history").out.split())
    ran = project.run("check", "service.csv", "--time", "day", "--out", "out", "--no-pdf")
    stored = json.loads((STORED / CHECKS[0] / "result.json").read_text("utf-8"))
    assert ran.status == 1
    claimed = ("period", "status", "rows", "labelled", "actions", "measures")
    assert holds([{key: each[key] for key in claimed} for each in stored["periods"]], ran.result["periods"])


def test_its_policy_decides_as_its_report_says():
    policy, result = signoff.load_policy(STORED / ARCHIVED / "policy.json"), signoff.load(STORED / ARCHIVED)
    actions = policy.decide(pl.read_csv(home_of(ARCHIVED) / "test.csv")["score"])
    assert list(actions).count("flag") == result.outcome.tp + result.outcome.fp


# The bounds of today choose another threshold for the baseline of "held-out", so that is a new try.
@pytest.mark.parametrize(("name", "new_lines"), [("held-out", 1), ("targets", 0)])
def test_its_ledger_knows_a_repeat_from_another_test_on_its_rows(project, name, new_lines):
    shutil.copytree(STORED / name, project.path, dirs_exist_ok=True)
    ledger, settings = (project.path / each for each in ("signoff-ledger.jsonl", "signoff.toml"))
    before = ledger.read_bytes()
    for out in ("out", "again"):
        ran = project.report(out=out)
        assert (ran.status, ran.result["evidence"]) == (0, "held-out")
        assert len(ledger.read_bytes().splitlines()) == len(before.splitlines()) + new_lines
    settings.write_text(settings.read_text() + "[bounds]\nconfidence = 0.9\n")
    assert project.report(out="next").result["evidence"] == "exploratory"
    assert ledger.read_bytes().startswith(before)


def test_its_ledger_knows_that_caps_were_added_after_its_rows_were_seen(project):
    shutil.copytree(STORED / "weighed", project.path, dirs_exist_ok=True)
    ledger, settings = (project.path / each for each in ("signoff-ledger.jsonl", "signoff.toml"))
    before = ledger.read_bytes()
    stopped = project.report()
    assert (stopped.status, "max_amount" in stopped.err, ledger.read_bytes()) == (2, True, before)
    for line, evidence in (
        ("max_amount = 50\nmax_weight = 5", "exploratory"),
        ('reuse_reason = "The upgrade needs caps."', "held-out"),
    ):
        settings.write_text(settings.read_text().replace("[data]\n", f"[data]\n{line}\n"))
        assert project.report(out=evidence).result["evidence"] == evidence
    assert ledger.read_bytes().startswith(before)


def test_its_drawn_sample_is_the_same_rows_and_is_judged_alike(project):
    shutil.copytree(STORED / "drawn", project.path, dirs_exist_ok=True)
    for name in ("to-label-1.csv", "signoff-ledger.jsonl"):
        (project.path / name).unlink()
    assert project.run("sample").status == 0
    assert (project.path / "to-label-1.csv").read_bytes() == (STORED / "drawn/to-label-1.csv").read_bytes()
    drawn = [json.loads((at / "signoff-sample.json").read_text()) for at in (STORED / "drawn", project.path)]
    assert holds(*drawn)  # so 0.2.0 can go on with it
    stored = json.loads((STORED / "drawn/report/result.json").read_text("utf-8"))
    assert_claims_kept(stored, signoff.load(project.report().folder))
