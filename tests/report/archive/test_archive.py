import errno
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.projects import (
    ONE_FILE,
    needs,
    process,
    rows,
    snapshot,
)

import signoff


def test_an_identical_report_is_a_no_op_and_another_is_the_next_revision(reported, monkeypatch):
    assert reported.run("archive", "out").out.split() == ["Archived", "archive/m/1/1"]
    first = snapshot(reported.path / "archive")
    written = snapshot(reported.path / "out")
    assert [name for name in written if first[f"m/1/1/{name}"] != written[name]] == ["manifest.json"]
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "0")
    reported.report()
    assert reported.run("archive", "out").out.startswith("Already in")
    assert snapshot(reported.path / "archive") == first
    reported.data(test=rows(3)).report()
    assert reported.run("archive", "out").out.split() == ["Archived", "archive/m/1/2"]
    del first["index.html"]
    assert first.items() < snapshot(reported.path / "archive").items()
    assert reported.run("verify", "archive").status == 0


def test_a_configuration_stands_for_its_default_folder(reported):
    reported.run("report", "--no-pdf")
    assert reported.run("archive", "signoff.toml", "--to", "vault").out.split() == ["Archived", "vault/m/1/1"]


def test_drafts_and_damaged_reports_are_refused(reported):
    reported.report(None, "--draft", out="draft")
    (reported.path / "out" / "policy.json").write_text("{}")
    for folder, word in (("draft", "draft"), ("out", "policy.json")):
        ran = reported.run("archive", folder)
        assert (ran.status, word in ran.err) == (2, True)
    assert not (reported.path / "archive").exists()


def test_a_full_disk_leaves_the_archive_whole(reported):
    resource = pytest.importorskip("resource")
    reported.run("archive", "out")
    before = snapshot(reported.path / "archive")
    reported.data(test=rows(3)).report()
    ran = process(
        "archive", "out", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
    )
    assert (ran.returncode, "cannot write there" in ran.stderr) == (2, True)
    assert snapshot(reported.path / "archive") == before


def test_a_disk_that_fills_as_the_revision_is_flushed_leaves_nothing(reported, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    assert "No space left" in reported.run("archive", "out").err
    assert not (reported.path / "archive").exists()


@pytest.mark.parametrize("step", ["os.chmod", "os.fsync"])
def test_a_kill_leaves_the_archive_whole_and_the_next_run_tidies_up(reported, step):
    reported.run("archive", "out")
    reported.data(test=rows(3)).report()
    program = (
        f"import os, shutil; from signoff.report.cli import commands as cli; step = {step}\n"
        f"{step} = lambda *a, **k: (step(*a, **k), os.kill(os.getpid(), 9)); cli.run(['archive', 'out'])"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == -9
    assert reported.run("verify", "archive").out.count("Verified") == 1
    assert reported.run("archive", "out").out.split() == ["Archived", "archive/m/1/2"]
    assert sorted(path.name for path in (reported.path / "archive/m/1").iterdir()) == [
        ".gitattributes",
        "1",
        "2",
    ]


def test_runs_at_once_file_each_report_once(reported):
    reported.data(test=rows(3)).report(out="other")
    with ThreadPoolExecutor(4) as pool:
        runs = list(pool.map(lambda folder: process("archive", folder), ["out", "other"] * 2))
    assert sorted(run.stdout.split()[0] for run in runs) == ["Already", "Already", "Archived", "Archived"]
    assert sorted(path.name for path in (reported.path / "archive/m/1").iterdir()) == [
        ".gitattributes",
        "1",
        "2",
    ]
    assert reported.run("verify", "archive").status == 0


def test_an_archived_revision_is_never_written_over_and_is_checked_strictly(reported):
    reported.run("archive", "out")
    before = snapshot(reported.path / "archive")
    assert "archived report" in reported.report(out="archive/m/1/1").err
    assert snapshot(reported.path / "archive") == before
    (reported.path / "archive/m/1/1/extra.txt").write_text("")
    assert reported.run("verify", "archive/m/1/1").status == 1


def test_a_report_with_a_signed_copy_beside_it_is_not_replaced(fabric, project):
    folder = shutil.copytree(fabric, project.path / "out")
    (folder / "signed.pdf").write_bytes((folder / "report.pdf").read_bytes() + b"an appended signature")
    before = snapshot(folder)
    assert "signed copy" in project.data(scores=rows(1)).report(ONE_FILE).err
    assert snapshot(folder) == before


def test_a_scan_is_named_as_left_out_until_it_is_attached(reported):
    (reported.path / "out/scan.pdf").write_bytes(b"a scanned page")
    assert "Left out    scan.pdf" in reported.run("archive", "out").out
    assert reported.run("archive", "out", "--attach", "out/scan.pdf").out.split() == [
        "Archived",
        "archive/m/1/2",
    ]
    assert (reported.path / "archive/m/1/2/scan.pdf").read_bytes() == b"a scanned page"
    assert reported.run("verify", "archive").status == 0
    assert reported.run("archive", "out", "--attach", "out/result.json").status == 2


def test_the_archives_page_links_an_attachment_that_is_named_like_a_file_of_the_report(reported):
    (reported.path / "report.scan.pdf").write_bytes(b"a scanned page")
    reported.run("archive", "out", "--attach", "report.scan.pdf")
    page = (reported.path / "archive/index.html").read_text("utf-8")
    assert re.findall('Attached: <a href="(.*?)"', page) == ["m/1/1/report.scan.pdf"]


@pytest.mark.parametrize("attributes", [True, False], ids=["as archived", "as 0.1.0 archived"])
def test_an_archive_survives_a_checkout_that_converts_line_ends(reported, attributes):
    reported.run("archive", "out")
    if not attributes:
        (reported.path / "archive/m/1/.gitattributes").unlink()
    git = [needs("git"), "-c", "core.autocrlf=true"]
    for arguments in (["init"], ["add", "archive"], ["checkout-index", "--all", "--prefix=copy/"]):
        subprocess.run([*git, *arguments], check=True, capture_output=True)
    assert (b"\r\n" in (reported.path / "copy/archive/m/1/1/result.json").read_bytes()) != attributes
    assert reported.run("verify", "copy/archive").status == 0
    assert reported.run("archive", "out", "--to", "copy/archive").out.startswith("Already in")
    assert signoff.load("copy/archive/m/1/1").verdict == "pass"
