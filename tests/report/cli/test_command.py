"""`signoff report` and `signoff plan`, as a user runs them."""

import json
import re
import shutil
import sys
from pathlib import Path

import polars as pl
import pytest
from support.projects import COSTS, EIGHT, EXAMPLES, ONE_FILE, TWO_FILES, gate, process, rows, snapshot

from signoff.report.record import thresholds
from signoff.report.render import pdf


def test_eight_records_give_the_figures_worked_by_hand(project):
    ran = project.data(scores=EIGHT).report(ONE_FILE + COSTS)
    result = ran.result
    assert (ran.status, result["verdict"], result["evidence"]) == (0, None, "exploratory")
    assert result["ranking"]["average_precision"]["value"] == pytest.approx(37 / 48)
    assert result["ranking"]["roc_auc"]["value"] == 25 / 32
    assert [result["optimum"][key] for key in ("threshold", "total_cost", "ties")] == [0.3, 2, 1]
    assert [result["outcome"][cell] for cell in ("tp", "fp", "fn", "tn")] == [4, 2, 0, 2]
    assert result["measures"]["recall"]["lower"] == pytest.approx(0.05**0.25)
    assert (ran.folder / "thresholds.csv").read_text().splitlines()[:3] == [
        "threshold,tp,fp,fn,tn,total_cost,precision,recall",
        ",0,0,4,4,16.0,,0.0",
        "0.9,1,0,3,4,12.0,1.0,0.25",
    ]
    assert "Flag when score ≥ 0.3, otherwise clear" in ran.out
    assert str(Path("out", "report.html")) in ran.out


@pytest.mark.parametrize(
    ("name", "evidence"),
    [("eight-records", "exploratory"), ("card-fraud", "held-out"), ("support-answers", "certified")],
)
def test_the_small_examples_run_and_say_that_they_are_synthetic(project, name, evidence):
    shutil.copytree(
        EXAMPLES / name, project.path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.jsonl")
    )
    ran = project.report()
    assert (ran.status, ran.result["evidence"]) == (0, evidence)
    assert "Synthetic data" in ran.html


def test_the_bundled_example_passes_on_held_out_rows(fabric):
    result = json.loads((fabric / "result.json").read_text())
    assert (result["verdict"], result["evidence"], result["warnings"]) == ("pass", "held-out", [])
    test, policy = pl.read_csv(EXAMPLES / "fabric" / "test.csv"), result["policy"]
    cleared = test.filter(pl.col("score") < policy["abstain_from"])
    assert result["measures"]["miss_rate"]["k"] == (cleared["label"] == "defect").sum()


def test_every_printed_threshold_reads_back_to_its_counts(project):
    scores = [0.1 + 0.2, 0.3, 1e-300, 5e-324, float("inf"), float("-inf"), -1 / 3, 1e22, 0.0]
    frame = pl.DataFrame({"score": scores, "label": [1, 0, 1, 0, 1, 0, 0, 1, 1]})
    ran = project.data(scores=frame).report(ONE_FILE)
    stored = [line.split(",")[:3] for line in (ran.folder / "thresholds.csv").read_text().splitlines()[2:]]
    table = ran.html.partition('<section id="thresholds"')[2].partition("</table>")[0]
    printed = [re.findall("<td[^>]*>(.*?)</td>", row)[:3] for row in table.split("<tr ")[2:]]
    assert len(stored) == len(printed) == len(scores)
    for text, tp, fp in stored + printed:
        flagged = frame.filter(pl.col("score") >= float(text))["label"]
        assert (int(tp), int(fp)) == (flagged.sum(), len(flagged) - flagged.sum())


def test_an_infinite_threshold_is_written_as_text(project):
    ran = project.data(scores="score,label\ninf,1\n0,0\n").report(ONE_FILE)
    assert ran.result["policy"]["threshold"] == "inf"
    assert json.loads((ran.folder / "policy.json").read_text())["threshold"] == "inf"
    assert project.run("verify", "out").status == 0


def test_a_large_table_is_parquet_and_replaces_the_csv(project, monkeypatch):
    project.data(scores=EIGHT).report(ONE_FILE)
    monkeypatch.setattr(thresholds, "CSV_UP_TO", 7)
    ran = project.report()
    assert pl.read_parquet(ran.folder / "thresholds.parquet")["tp"].to_list() == [0, 1, 2, 3, 3, 4, 4, 4]
    assert not (ran.folder / "thresholds.csv").exists()
    assert project.run("verify", "out").status == 0


def test_no_policy_is_a_report_that_names_the_conflict_and_leaves_nothing_to_deploy(project):
    project.data(scores=EIGHT).report(ONE_FILE)
    limits = [("recall", "min", 1), ("flag_rate", "max", 0.9), ("precision", "min", 0.9)]
    ran = project.report(ONE_FILE + "".join(gate(*limit, "constraint") for limit in limits))
    assert (ran.status, ran.result["verdict"], ran.result["policy"]) == (1, "fail", None)
    assert "Recall ≥ 100% and precision ≥ 90% cannot hold together" in ran.out
    assert "recall 25.0%, or precision 66.7%" in ran.out
    assert not (ran.folder / "policy.json").exists()


def test_with_no_costs_the_report_says_that_it_counts_errors(project):
    assert "no candidate makes fewer errors" in project.data(scores=EIGHT).report(ONE_FILE).html


@pytest.mark.parametrize(
    ("scores", "code"),
    [
        ("0.9,0\n0.1,0\n", "one-class"),
        ("0.2,0\n0.2,1\n", "constant-score"),
        ("0.9,0\n0.1,1\n", "auc-below-half"),
        ("1,1\n0,0\n1,1\n", "scores-look-like-decisions"),
    ],
)
def test_suspicious_scores_get_exactly_their_warning(project, scores, code):
    assert list(project.data(scores="score,label\n" + scores).report(ONE_FILE).warnings) == [code]


@pytest.mark.parametrize(
    ("size", "gap", "is_warned"), [(4000, 0.03, True), (4000, 0.3, False), (40, 0.5, False)]
)
def test_scores_that_are_shown_to_be_like_chance_are_named_beside_a_pass(project, size, gap, is_warned):
    ran = project.data(scores=rows(2, size, gap)).report(ONE_FILE + gate("recall", "min", 0.5))
    assert (ran.status, ran.result["ranking"]["roc_auc"]["value"] > 0.5) == (0, True)
    assert ("no better than chance" in ran.warnings.get("auc-below-half", "")) == is_warned


@pytest.mark.parametrize(
    ("config", "words"),
    [
        (ONE_FILE + "[costs]\nfalse_negatve = 4\n", ["line 7", "did you mean false_negative"]),
        (ONE_FILE + '[costs]\nfalse_negative = "high"\n', ["line 7", "must be a number"]),
        (ONE_FILE + "[costs]\nfalse_negative = nan\n", ["line 7", "must be a number"]),
        (ONE_FILE + "[costs]\nfalse_negative = -4\n", ["line 7", "at least as much"]),
        (ONE_FILE + "[costs]\nfalse_negative = 4,5\n", ["line 7", "TOML"]),
        (
            ONE_FILE + gate("recall", "min", 0.5) + gate("recal", "min", 0.5),
            ["line 10", "did you mean recall"],
        ),
        (ONE_FILE + gate("recall", "min", 80), ["line 8", "write 80% as 0.8"]),
        (ONE_FILE + gate("cost", "max", 1, "constraint"), ["cannot be a constraint"]),
        (ONE_FILE + '[gate]\nmeasure = "recall"\nmin = 0.5\n', ["[[gate]]"]),
        (ONE_FILE + gate("recall", "min", 0.5) + 'by = "site"\n', ["'site' is not a group column"]),
        (ONE_FILE + "[policy]\nthreshold = 0.3\nabstain_from = 0.1\n", ["cost of a review"]),
        (
            ONE_FILE + "[costs]\nabstain = 1\n[policy]\nthreshold = 0.3\nabstain_from = 0.4\n",
            ["not be above"],
        ),
        (ONE_FILE + "resolution = 0.1\n[policy]\nthreshold = 0.35\n", ["multiple of the resolution"]),
        (ONE_FILE + 'task = "selective"\n', ["exactly one of correct", "costs.abstain: is required"]),
        (ONE_FILE + "threshold = 0.3\n", ["[policy] has one"]),
        (ONE_FILE + 'score = "proba"\n', ["proba", "label"]),
        ('[data]\nfile = "absent.csv"\n', ["absent.csv"]),
        (ONE_FILE + '[policy]\nfrom = "absent.json"\n', ["absent.json"]),
        (ONE_FILE + '[report]\nlogo = "absent.png"\n', ["report.logo"]),
    ],
)
def test_bad_input_exits_2_and_leaves_earlier_output_untouched(project, config, words):
    project.data(scores=EIGHT).report(ONE_FILE)
    project.configure(config)
    before = snapshot(project.path)
    ran = project.report()
    assert (ran.status, ran.out) == (2, "")
    assert all(word in ran.err for word in words), ran.err
    assert snapshot(project.path) == before


def test_all_faults_of_a_configuration_come_in_one_message(project):
    config = (
        ONE_FILE
        + 'directon = "up"\n[costs]\nerror = 1\n[bounds]\nconfidence = 95\n'
        + gate("recall", "min", 2)
    )
    lines = project.report(config).err.splitlines()
    assert [line.split(": ")[2] for line in lines] == [
        "data.directon",
        "bounds.confidence",
        "costs.error",
        "gate.min",
    ]


def test_refused_input_creates_no_folder(project):
    project.data(scores="score,label\n0.5,1\n,0\n").configure(ONE_FILE)
    ran = project.run("report")
    assert (ran.status, "line 3" in ran.err) == (2, True)
    assert sorted(path.name for path in project.path.iterdir()) == ["scores.csv", "signoff.toml"]


def test_missing_pango_names_the_command_and_writes_nothing(project, monkeypatch):
    class NoPango:
        def find_spec(self, name, *_):
            if name == "weasyprint":
                raise OSError("cannot load library")

    monkeypatch.delitem(sys.modules, "weasyprint", raising=False)
    monkeypatch.setattr(sys, "meta_path", [NoPango(), *sys.meta_path])
    pdf.library.cache_clear()
    ran = project.data(scores=EIGHT).report(ONE_FILE, pdf=True)
    assert (ran.status, "apt-get install libpango" in ran.err, ran.folder.exists()) == (2, True, False)


def test_names_cannot_leave_the_reports_folder_or_steer_the_terminal(project):
    project.data(scores=EIGHT).configure(ONE_FILE, name="../../x\x1b[2J[red]", version="..")
    ran = project.run("report", "--no-pdf")
    [written] = (project.path / "reports").glob("*/*/result.json")
    assert written.parent.name == "%2E%2E"
    assert "\x1b" not in ran.out
    assert "[U+001B][2J[red]" in ran.out


def test_the_real_process_exits_with_the_verdict_and_needs_no_unicode_terminal(project):
    project.data(validation=rows(1), test=rows(2)).configure(
        TWO_FILES + gate("cost", "max", 0.001), name="模型"
    )
    ran = process("report", "--no-pdf", "--out", "out", env={"PYTHONIOENCODING": "ascii"})
    assert (ran.returncode, ran.stderr) == (1, "")
    assert "Failed" in ran.stdout


def test_help_imports_no_numerical_library():
    ran = process("--help", env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert "verify" in ran.stdout
    assert "cyclopts" in imported
    assert not imported & {"numpy", "polars", "pydantic", "matplotlib"}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ([], {"rows": 149, "errors": 0}),
        (["--errors", "1"], {"rows": 236}),
        (["--true-risk", "0.01", "--power", "0.8"], {"rows": 1091, "first_reached": 969}),
        (["--sides", "2"], {"rows": 183}),
        (["--confidence", "0.99"], {"rows": 228}),
        (["--coverage", "0.5"], {"rows": 149, "requests": 298}),
    ],
)
def test_plan(project, options, expected):
    printed = json.loads(project.run("plan", "--max-risk", "0.02", "--json", *options).out)
    assert {key: printed[key] for key in expected} == expected
    assert f"{expected['rows']:,} answered cases" in project.run("plan", "--max-risk", "0.02", *options).out


@pytest.mark.parametrize(
    "arguments",
    [
        "plan",
        "plan --max-risk 2",
        "plan --max-risk nan",
        "plan --max-risk 0.02 --true-risk 0.03",
        "plan --max-risk 0.02 --true-risk 0.0199999",
        "plan --max-risk 0.02 --errors 1 --true-risk 0.01",
        "plan --max-risk 0.02 --power 0.8",
        "report --unknown",
        "report absent.toml",
        "reprot",
        "verify absent",
        "history absent",
        "archive absent",
    ],
)
def test_bad_usage_exits_2_with_a_message(project, arguments):
    ran = project.run(*arguments.split())
    assert (ran.status, ran.out, ran.err[:9]) == (2, "", "signoff: ")
