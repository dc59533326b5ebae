"""A fault of the program's, or of its surroundings, never looks like a verdict."""

import os
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from support.projects import COMMAND, EIGHT, ONE_FILE, fixed, gate, process, rows

import signoff
from signoff.report.cli import terminal

REPORT = ("report", "--out", "out", "--no-pdf")


@pytest.mark.parametrize("error", [ZeroDivisionError("planted"), pl.exceptions.PanicException("planted")])
def test_a_crash_exits_70_with_one_line_and_writes_nothing(project, monkeypatch, error):
    def crash(*_):
        raise error

    monkeypatch.setattr("signoff.report.study.sign_off.judge", crash)
    ran = project.data(scores=EIGHT).report(ONE_FILE)
    assert (ran.status, ran.out, ran.err.count("\n"), "planted" in ran.err) == (70, "", 1, True)
    assert not ran.folder.exists()
    monkeypatch.setenv("SIGNOFF_TRACEBACK", "1")
    assert "in crash" in project.report().err


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("fault", ["closed", "full", "no reader"])
def test_output_that_is_lost_is_said_and_the_verdict_stands(project, fault):
    project.data(scores=rows(1)).configure(ONE_FILE + fixed(0.5) + gate("recall", "min", 0.6))

    def spoil():
        if fault == "closed":
            return os.close(1)
        return os.dup2(os.open("/dev/full", os.O_WRONLY) if fault == "full" else os.pipe()[1], 1)

    for arguments, status in ((REPORT, 0), (["plan", "--max-risk", "0.02"], 2)):
        ran = subprocess.run([COMMAND, *arguments], preexec_fn=spoil, stderr=subprocess.PIPE, text=True)
        assert (ran.returncode, ran.stderr.count("\n"), "standard output" in ran.stderr) == (status, 1, True)
    assert project.run("verify", "out").status == 0


def test_an_ascii_locale_reads_and_writes_any_name(project):
    project.data(données=EIGHT).configure('[data]\nfile = "données.csv"\n', name="模型")
    ran = process("report", "--no-pdf", env={"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"})
    assert (ran.returncode, ran.stdout.isascii()) == (0, True)
    assert (project.path / "reports/模型/1/result.json").exists()


@pytest.mark.parametrize(
    "text",
    [
        "x = " + "[" * 5000 + "]" * 5000,
        "x = " + "{a = " * 5000 + "1" + "}" * 5000,
        "a." * 900 + "a = 1",
        "x = " + "9" * 9000,
    ],
    ids=["lists", "tables", "keys", "digits"],
)
def test_an_absurd_configuration_is_bad_input(project, text):
    ran = project.report(ONE_FILE + text)
    assert (ran.status, "signoff.toml" in ran.err, len(ran.err) < 500) == (2, True, True)


def test_a_notebook_s_backend_is_no_obstacle(project):
    project.data(scores=EIGHT).configure(ONE_FILE)
    env = {"MPLBACKEND": "module://matplotlib_inline.backend_inline"}
    ran = process(*REPORT, env=env)
    assert (ran.returncode, ran.stderr) == (0, "")
    program = "import os, signoff; print(len(signoff.load('out').figures()), os.environ['MPLBACKEND'])"
    printed = subprocess.check_output([sys.executable, "-c", program], env=os.environ | env, text=True)
    assert printed.split() == ["4", env["MPLBACKEND"]]


@pytest.mark.parametrize("settings", [b"lines.linewidth: 9\nno.such.key: 1\n", b"# caf\xe9\n"])
def test_matplotlib_s_own_files_leave_no_trace(project, settings):
    project.data(scores=EIGHT).configure(ONE_FILE)
    pages, env = [], {"SOURCE_DATE_EPOCH": "0"}
    for out in ("plain", "styled"):
        ran = process("report", "--no-pdf", "--out", out, env=env)
        assert (ran.returncode, ran.stderr) == (0, "")
        pages.append((project.path / out / "report.html").read_bytes())
        (project.path / "signoff-ledger.jsonl").unlink()
        (project.path / "matplotlibrc").write_bytes(settings)
        env["MPLCONFIGDIR"] = str(project.path / "matplotlibrc" / "no folder can be here")
    assert pages[0] == pages[1]


def test_the_report_is_made_although_its_other_processes_die(project):
    project.data(scores=EIGHT).configure(ONE_FILE)
    program = (
        "import os; from signoff.report.cli import main, workers\n"
        "assert workers._serve; workers._serve = lambda *_: os._exit(9); main.main()"
    )
    assert subprocess.run([sys.executable, "-c", program, "report", "--out", "out"]).returncode == 0
    assert signoff.load("out/report.pdf").digest == signoff.load("out").digest


def test_a_log_shows_progress_only_for_large_data(capsys):
    for batches, expected in ((20, []), (40, ["Reading a.csv: 29 rows", "Measuring"])):
        with terminal.progress() as progress:
            for step in (*(f"Reading a.csv: {n} rows" for n in range(batches)), "Measuring"):
                progress(step)
        assert capsys.readouterr().err.splitlines() == [f"signoff: {line}" for line in expected]


@pytest.mark.parametrize(("scores", "status"), [(EIGHT, 0), ("score,label\nx,1\n", 2)])
def test_no_temporary_file_is_left(project, scores, status):
    project.data(scores=scores).configure(ONE_FILE)
    (scratch := project.path / "scratch").mkdir()
    assert process("report", env={"TMPDIR": str(scratch)}).returncode == status
    assert not list(scratch.iterdir())


def test_a_full_temporary_folder_is_no_fault_of_the_programs(project):
    project.data(scores=EIGHT).configure(ONE_FILE)
    program = (
        "import tempfile; from signoff.report.cli import main\n"
        "def full(*_, **__): raise OSError(28, 'No space left on device')\n"
        "tempfile.mkdtemp = full; main.main()"
    )
    ran = subprocess.run([sys.executable, "-c", program, "report"], capture_output=True, text=True)
    assert (ran.returncode, "No space left" in ran.stderr) == (2, True)
