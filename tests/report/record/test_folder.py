"""A report's folder is replaced whole or not at all."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import pytest
from support.projects import COSTS, EIGHT, ONE_FILE, snapshot

from signoff.report.record.folder import finish_interrupted, replacing

# Replaces out with a copy of new, and dies after so many renames.
KILLED = """
import os, pathlib, shutil, sys
from signoff.report.record.folder import replacing
rename, left = os.rename, int(sys.argv[1])
def dying(*paths):
    global left
    rename(*paths)
    if not (left := left - 1):
        os._exit(9)
os.rename = dying
with replacing(pathlib.Path("out")) as staged:
    shutil.copytree("new", staged, dirs_exist_ok=True)
"""


@pytest.fixture
def two(project):
    """The files of the report in old, and of another in new."""
    project.data(scores=EIGHT)
    return [
        snapshot(project.report(ONE_FILE + costs, out=name).folder)
        for name, costs in (("old", ""), ("new", COSTS))
    ]


def publish(source, target="out"):
    with replacing(Path(target)) as staged:
        shutil.copytree(source, staged, dirs_exist_ok=True)


def test_an_unwritable_folder_is_refused_before_the_rows_are_read(project):
    ran = project.data(scores=EIGHT).report(ONE_FILE, out="scores.csv/out")
    assert (ran.status, "cannot write there" in ran.err) == (2, True)
    assert not (project.path / "signoff-ledger.jsonl").exists()


@pytest.mark.parametrize("name", ["report.html", "thresholds.csv", "manifest.json"])
def test_somebody_elses_file_is_never_replaced(project, name):
    (project.path / "out").mkdir()
    (project.path / "out" / name).write_text("mine")
    ran = project.data(scores=EIGHT).report(ONE_FILE)
    assert (ran.status, "was not written by signoff" in ran.err) == (2, True)
    assert snapshot(ran.folder) == {name: b"mine"}


def test_a_file_changed_since_it_was_written_is_kept_and_other_files_stay(project):
    ran = project.data(scores=EIGHT).report(ONE_FILE)
    (ran.folder / "notes.txt").write_text("mine")
    assert project.report(ONE_FILE + COSTS).status == 0
    with (ran.folder / "report.html").open("a") as page:
        page.write("a reviewer's note")
    assert "was changed" in project.report().err
    assert (ran.folder / "notes.txt").read_text() == "mine"
    assert ran.html.endswith("a reviewer's note")


@pytest.mark.parametrize("mine", [{}, {"notes.txt": b"mine"}], ids=["alone", "shared"])
def test_a_kill_after_any_rename_leaves_no_partial_report(project, two, mine):
    old, new = two
    out = project.path / "out"
    for renames in count(1):
        shutil.rmtree(out, ignore_errors=True)
        shutil.copytree("old", out)
        for name, content in mine.items():
            (out / name).write_bytes(content)
        if subprocess.run([sys.executable, "-c", KILLED, str(renames)]).returncode == 0:
            break
        found = snapshot(out)
        if mine:  # it stays in sight, but is never a mixture, and has no manifest until it is whole
            assert found.items() <= (old | mine).items() or found.items() <= (new | mine).items()
            assert "manifest.json" not in found or found == new | mine
        else:
            assert found in (old, new) or not out.exists()
        finish_interrupted(out)
        assert snapshot(out) == new | mine
        assert not list(project.path.glob(".*"))
    assert renames > 2 * len(old)


def test_verify_finishes_what_a_killed_run_began(project, two):
    shutil.copytree("old", "out")
    assert subprocess.run([sys.executable, "-c", KILLED, "4"]).returncode == 9
    assert project.run("verify", "out").status == 0
    assert snapshot(project.path / "out") == two[1]


@pytest.mark.parametrize("failing_move", range(1, 11))
def test_a_move_that_fails_restores_the_earlier_report(project, two, monkeypatch, failing_move):
    shutil.copytree("old", "out")
    rename, calls = Path.rename, count()

    def failing(source, target):
        if next(calls) == failing_move:
            raise OSError(28, "No space left on device")
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", failing)
    assert "No space left" in project.report().err
    assert snapshot(project.path / "out") == two[0]
    assert not list(project.path.glob(".*"))


def test_runs_at_once_leave_one_whole_report(project, two):
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(publish, ["old", "new"] * 30))
    assert snapshot(project.path / "out") in two
    assert not list(project.path.glob(".*"))


@pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="finds the open files through /proc")
@pytest.mark.parametrize("inside", [False, True], ids=["from outside", "from within"])
def test_it_keeps_to_the_rules_of_windows(project, two, monkeypatch, inside):
    """Windows renames nothing that is open or holds what is, nor the working folder, nor onto what exists."""
    rename = os.rename

    def strict(source, target):
        in_use = [Path.cwd(), *(Path(os.path.realpath(link)) for link in Path("/proc/self/fd").iterdir())]
        if any(path.is_relative_to(Path(source).resolve()) for path in in_use) or Path(target).exists():
            raise PermissionError(13, "The process cannot access the file")
        rename(source, target)

    monkeypatch.setattr(os, "rename", strict)
    publish("old")
    monkeypatch.chdir("out" if inside else ".")
    publish(project.path / "new", project.path / "out")
    assert snapshot(project.path / "out") == two[1]
    assert project.run("archive", project.path / "out", "--to", project.path / "archive").status == 0


def test_a_link_to_a_folder_stays_a_link(project, two):
    Path("out").symlink_to("old")
    publish("new")
    assert (Path("out").is_symlink(), snapshot(project.path / "old")) == (True, two[1])
