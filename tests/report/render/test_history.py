import html
import re
import shutil

import polars as pl
import pytest
from support.projects import ONE_FILE, RECALL, ROOT, rows
from support.service import checked, month, months, sign, signed_off, unlabelled

import signoff
from signoff.report.archive.signatures import Signature

ROLES = ("Model owner", "Independent validator", "Approver")


def test_history_orders_versions_and_says_when_the_rows_differ(project):
    def judge(version, frame):
        project.data(scores=frame.with_columns(id=pl.int_range(pl.len())))
        project.report(ONE_FILE + 'id = "id"\n[policy]\nthreshold = 0.5\n', version=version, name="<b>m")
        project.run("archive", "out")

    judge("1.10", rows(1, gap=3))
    judge("1.9", rows(1))
    listed = project.run("history").out
    assert listed.index("1.9") < listed.index("1.10")
    assert "different rows" not in listed
    judge("2", rows(2, 500))
    assert "judged on different rows" in project.run("history").out
    index = (project.path / "archive/index.html").read_text("utf-8")
    assert ("<b>m" in index, index.count("<img"), 'href="%253Cb%253Em/2/1/report.html"' in index) == (
        False,
        0,
        True,
    )
    assert project.run("verify", "archive").status == 0
    (project.path / "archive/index.html").write_text("mine")
    assert "was not written by signoff" in project.run("history").err


def text_of(path):
    return " ".join(
        html.unescape(re.sub("<style>.*</style>|<[^>]*>", "", path.read_text("utf-8"), flags=re.S)).split()
    )


def test_the_page_tells_which_of_three_versions_is_in_service_and_when_it_broke(project, monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "86400")
    signed_off(project, version="1")
    signed_off(project, version="3", seed=5, gap=0.5)
    signed_off(project, version="2", seed=3, pdf=True)
    sign(project.path / "out/report.pdf", "Approve with conditions", ROLES)
    project.run("archive", "out")
    for frame in (pl.concat([months(2.5, 2.5), unlabelled(month(3))]), months(2.5, 2.5, 0.3, 0.3)[1500:]):
        checked(project, frame)
        filed = project.run("archive", "checked").out.split()
    assert filed == ["Archived", "archive/m/2/checks/2"]
    assert project.run("archive", "checked").out.startswith("Already in")
    index = project.path / "archive/index.html"
    title = "Version 2 is approved with conditions and is in service; it was breached in March 2027"
    said = [
        title,
        "“Approve with conditions”",
        "not validated",
        "as of 1970-01-02",
        "January 2027: ✓ Holds",
    ]
    assert [text for text in (*said, "failed") if text not in text_of(index)] == []
    links = re.findall('<a href="(.*?)"', index.read_text("utf-8"))
    assert ("m/2/2/report.pdf" in links, all((index.parent / link).is_file() for link in links)) == (
        True,
        True,
    )
    assert index.read_text("utf-8").count("<img") == 1  # the one gate of the one version that has checks
    assert title in project.run("history").out
    assert project.run("verify", "archive").out.count("Verified") == 6


def test_a_refusal_or_one_signature_of_three_is_no_approval_by_all(project):
    def status(reason, roles, **model):
        signed_off(project, pdf=True, **model)
        sign(project.path / "out/report.pdf", reason, roles)
        project.run("archive", "out")
        shutil.rmtree("out")
        return project.run("history").out

    assert "No version is approved" in status("Rejected", ["Approver"], version="1")
    assert "refusal" in checked(project, month(1)).warnings["refused"]
    assert "Version 2 is approved by 1 of 3 signers" in status(
        "Approve", ["Model owner"], version="2", seed=3
    )


def decision(reason):
    signature = Signature(file="", role="", name="", reason=reason, day=None)
    return "Approves" if signature.approves else "Refuses" if signature.refuses else None


def test_the_manuals_phrases_decide_in_any_case():
    listed = re.findall(r"\| (Approves|Refuses) \| (.*) \|", (ROOT / "docs/archive.md").read_text("utf-8"))
    assert len(listed) == 2
    for meaning, phrases in listed:
        assert {decision(f" {each.upper()}. ") for each in phrases.split("; ")} == {meaning}


@pytest.mark.parametrize(
    "reason",
    [
        "Approval refused",
        "Acceptance criteria not met",
        "Do not deploy",
        "Approved?",
        "Approve: no",
        "",
        "不",
    ],
)
def test_any_other_reason_decides_nothing(reason):
    assert decision(reason) is None


def test_each_roles_latest_reason_counts_on_whichever_copy_it_is(project):
    signed_off(project, pdf=True)
    path = project.path / "out/report.pdf"
    unsigned = path.read_bytes()

    def after(role, reason):
        path.write_bytes(unsigned)
        sign(path, reason, [role])
        assert project.run("archive", "out").status == 0
        return text_of(project.path / "archive/index.html")

    silent = after("Model owner", "")
    assert "Version 1 passed" in silent and "signed, decision unclear" in silent
    assert "is approved by 1 of 3" in after("Approver", "Approve")
    doubted = after("Independent validator", "Do <b>not</b> deploy")
    assert "Version 1 passed" in doubted and "gave the reason “Do <b>not</b> deploy”" in doubted
    assert "No version is approved" in after("Independent validator", "Reject")
    assert "No version is approved" in after("Model owner", "Approve")
    approved = after("Independent validator", "Approved.")
    assert "Version 1 is approved" in approved and "is approved by" not in approved


def test_a_failed_report_is_not_approved_by_a_reason_that_only_begins_so(project):
    signed_off(project, gap=0.5, pdf=True)
    sign(project.path / "out/report.pdf", "Approval refused", ROLES)
    project.run("archive", "out")
    assert "No version is approved" in project.run("history").out
    assert "signed, decision unclear" in text_of(project.path / "archive/index.html")


def test_a_version_in_service_that_never_passed_is_named(project):
    signed_off(project, version="1")
    signed_off(project, version="2", seed=3, gap=0.5)
    checked(project, months(0.5))
    project.run("archive", "checked")
    listed = project.run("history").out
    assert "Version 2 is in service without approval; it was breached in January 2027" in listed
    assert "Version 1 passed, but the latest rows" in listed
    assert 'class="verdict fail"' in (project.path / "archive/index.html").read_text("utf-8")


def test_a_report_on_a_frozen_policy_is_a_further_validation(project):
    signed_off(project)
    frozen = ONE_FILE + '[policy]\nfrom = "archive/m/1/1/policy.json"\n' + RECALL
    project.data(scores=month(1, 0.3)).report('period = "2027-03"\n' + frozen, out="old")
    assert project.run("archive", "old").out.split() == ["Archived", "archive/m/1/2"]
    listed = project.run("history").out
    assert "Version 1 passed. No check" in listed and "further" in listed
    (project.path / "archive/m/1/checks").mkdir()
    (project.path / "archive/m/1/2").rename("archive/m/1/checks/1")  # as 0.2.0 filed it
    listed = project.run("history").out
    assert "Version 1 passed. No check" in listed and "with the verdict: failed" in listed


def test_archive_files_a_report_even_if_the_page_is_somebody_elses(reported):
    (reported.path / "archive").mkdir()
    (reported.path / "archive/index.html").write_text("mine")
    ran = reported.run("archive", "out")
    assert (ran.status, "not refreshed" in ran.err, (reported.path / "archive/index.html").read_text()) == (
        0,
        True,
        "mine",
    )


@pytest.mark.parametrize("costs", [None, {"false_positive": 1, "false_negative": 4}])
def test_a_check_charts_the_cost_only_if_costs_were_stated(tmp_path, costs):
    signoff.evaluate(rows(1), threshold=0.5, gates=["recall>=0.7"], costs=costs).write(
        tmp_path / "a", pdf=False
    )
    signoff.check(months(2.5, 2.5), policy=tmp_path / "a", time="day").write(tmp_path / "b", pdf=False)
    assert ("Cost per case" in (tmp_path / "b/report.html").read_text("utf-8")) == bool(costs)
