"""`signoff report DATA`."""

import json
import re
import shlex

import polars as pl
import pytest
from support.projects import EIGHT, ONE_FILE, pdf_pages, process, rows

import signoff

ANSWERED = ("--false-positive", 1, "--false-negative", 4, "--gate", "none")


def test_a_file_alone_gives_a_full_report_and_keeps_no_ledger(project):
    ran = project.data(scores=EIGHT).run("report", "scores.csv", folder="reports/scores/unversioned")
    assert (ran.status, ran.result["ranking"]["roc_auc"]["value"]) == (0, 0.78125)
    assert "Recommended policy" in pdf_pages(ran.folder / "report.pdf")[0]
    assert sorted(path.name for path in project.path.iterdir()) == ["reports", "scores.csv"]
    assert "`signoff init scores.csv`" in ran.out


def test_options_give_the_result_of_python_and_of_the_way_on(project):
    frame = rows(1).select(p="score", y=pl.col("label").replace_strict({1: "bad", 0: "ok"}))
    options = "--score p --label y --positive bad --false-positive 1 --false-negative 4"
    options += " --test-share 50% --version 2"
    ran = project.data(m=frame).run(
        "report", "m.csv", *options.split(), "--gate", "recall>=0.999", "--no-pdf", "--out", "out"
    )
    config = {
        "model": {"name": "m", "version": "2"},
        "data": {"score": "p", "label": "y", "positive": "bad", "test_share": 0.5},
        "costs": {"false_positive": 1, "false_negative": 4},
        "gate": [{"measure": "recall", "min": 0.999}],
    }
    result = signoff.evaluate("m.csv", config, ledger="another.jsonl")
    assert (ran.status, ran.result["digest"]) == (result.exit_status, result.digest)
    assert ran.status != 0
    assert project.run(*shlex.split(re.search("`signoff (init.*?)`", ran.out)[1])).status == 0
    assert project.report(out="again").result["policy"] == ran.result["policy"]


def test_a_selective_task_from_nested_logits(project):
    records = [{"z": [2, 0], "label": 0}, {"z": [0, 3], "label": 1}, {"z": [0, 0.1], "label": 0}]
    (project.path / "a.json").write_text(json.dumps(records))
    options = "--probabilities z[*] --scale log --abstain 0.1 --no-pdf --out out"
    result = project.run("report", "a.json", *options.split()).result
    assert (result["task"], result["outcome"]["abstained"], bool(result["calibration"])) == (
        "selective",
        1,
        True,
    )


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        ("p,label\n1,1\n", [], "--score COLUMN"),
        ("score,label\n1,a\n0,b\n", [], "--positive"),
        ("score,label\n,1\n", [], "--missing drop"),
        (EIGHT, ["--gate", "recall"], "--gate: 'recall' is not a gate"),
        (EIGHT, ["--test-share", "5"], "--test-share: '5' is not a share"),
        (EIGHT, ["--false-negative", "nan"], "'nan' is not a cost"),
    ],
)
def test_bad_input_names_the_option_and_writes_nothing(project, text, options, words):
    ran = project.data(scores=text).run("report", "scores.csv", *options)
    assert (ran.status, words in ran.err) == (2, True), ran.err
    assert [path.name for path in project.path.iterdir()] == ["scores.csv"]


def test_a_configuration_has_any_name_and_takes_no_options(project):
    project.data(scores=EIGHT).configure(ONE_FILE)
    (project.path / "signoff.toml").rename("review.txt")
    assert project.run("report", "review.txt", "--no-pdf", "--out", "out").result["model"]["name"] == "m"
    ran = project.run("report", "review.txt", "--gate", "recall>=0.8")
    assert (ran.status, "applies only to a data file" in ran.err) == (2, True)


@pytest.mark.parametrize(("option", "column"), [("cluster", "No"), ("weight", "n")])
def test_a_column_may_be_named_like_a_refusal(project, option, column):
    project.data(scores=rows(1).with_columns((1 + pl.int_range(pl.len()) // 3).alias(column)))
    assert project.run("report", "scores.csv", f"--{option}", column, "--no-pdf", "--out", "out").status == 0
    assert getattr(signoff.load("out").settings.data, option) == column
    assert project.run("init", "scores.csv", f"--{option}", column, *ANSWERED).status == 0
    assert f'{option} = "{column}"' in (project.path / "signoff.toml").read_text()


def test_a_configuration_may_come_from_a_pipe(project):
    project.data(scores=rows(1))
    text = f'[model]\nname = "m"\nversion = "1"\n[data]\nfile = "{project.path}/scores.csv"\n'
    ran = process("report", "/dev/stdin", "--no-pdf", "--out", "out", input=text)
    assert (ran.returncode, ran.stderr) == (0, "")


@pytest.mark.parametrize("other", [("--prediction", "label"), ("--task", "binary")])
def test_init_takes_options_that_conflict_with_probabilities_for_bad_input(project, other):
    project.data(scores=rows(1).with_columns(p_0=1 - pl.col("score"), p_1="score"))
    ran = project.run("init", "scores.csv", *other, "--probabilities", "p_*")
    assert ran.status == 2 and "fault in signoff" not in ran.err
