import io
from decimal import Decimal
from pathlib import Path
from typing import Any

import polars as pl
import pytest
from support.projects import rows

from signoff.errors import ConfigError, OutputError
from signoff.inputs.config.file import read_config
from signoff.inputs.rows.load import read_dataset
from signoff.report.cli.init import command
from signoff.report.cli.init.options import Options

DATA, OUT = Path("scores.csv"), Path("signoff.toml")
OPTIONS: dict[str, Any] = {
    "score": "p",
    "label": "truth",
    "positive": ["bad"],
    "direction": "higher",
    "false_positive": "1",
    "false_negative": "4.5",
    "gate": ["recall>=80%", "cost <= 2"],
}


def init(data: Path, out: Path = OUT, **options: Any) -> None:
    command.init(data, options=Options(**options), out=out)


def answer(monkeypatch: pytest.MonkeyPatch, *answers: str) -> io.StringIO:
    monkeypatch.setattr("sys.stdin", typed := Terminal("\n".join(answers) + "\n"))
    return typed


class Terminal(io.StringIO):
    def isatty(self) -> bool:
        return True


@pytest.fixture(autouse=True)
def folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.stdin", io.StringIO())
    DATA.write_text("Title\np,q,label,truth\n0.9,0.1,bad,bad\n0.2,0.8,bad,ok\n")


def test_options_make_a_working_configuration() -> None:
    Path("test.csv").write_text("p,truth\n0.5,ok\n")
    out = Path("config/model.toml")
    init(DATA, **OPTIONS, test=Path("test.csv"), name='a "b"\n', out=out)
    config = read_config(out)
    assert (config.data.validation, config.data.test) == ("../scores.csv", "../test.csv")
    assert (config.model.name, config.costs.false_negative) == ('a "b"\n', Decimal("4.5"))
    assert [(gate.measure, gate.side, gate.value) for gate in config.gates] == [
        ("recall", "min", 0.8),
        ("cost", "max", 2),
    ]
    assert read_dataset(config, out.parent).first.cases.positive.tolist() == [True, False]


def test_every_missing_option_is_named_and_nothing_is_guessed() -> None:
    with pytest.raises(ConfigError) as caught:
        init(DATA)
    needed = OPTIONS.keys() - {"direction"}  # and label: beside truth, that column may be the model's
    assert all(f"--{option.replace('_', '-')}:" in str(caught.value) for option in needed)
    assert not OUT.exists()


@pytest.mark.parametrize(
    "wrong", [{"positive": ["bda"]}, {"score": "truth"}, {"gate": ["recall>=80"]}, {"error": "1"}]
)
def test_wrong_options_write_nothing(wrong: dict[str, Any]) -> None:
    with pytest.raises(ConfigError):
        init(DATA, **OPTIONS | wrong)
    assert not OUT.exists()


def test_it_never_overwrites() -> None:
    OUT.write_text("mine")
    with pytest.raises(OutputError):
        init(DATA, **OPTIONS)
    assert OUT.read_text() == "mine"


def test_a_terminal_is_asked_until_the_answer_is_sound(monkeypatch: pytest.MonkeyPatch) -> None:
    DATA.write_text("p,q,prediction,truth\n0.9,0.1,bad,bad\n0.2,0.8,bad,ok\n")
    answers = ["selective", "probabilities", "", "nope", "TRUTH", "p", "q", "1", "0.2", "risk<=0.05", "", ""]
    answer(monkeypatch, *answers, "")
    init(DATA, model_version="2")
    config = read_config(OUT)
    assert (config.data.label, config.data.probabilities) == ("truth", {"bad": "p", "ok": "q"})
    assert (config.model.name, config.model.version, config.costs.abstain) == ("scores", "2", Decimal("0.2"))


def test_answers_that_are_cut_short_write_nothing(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr("sys.stdin", Terminal("binary\n"))
    with pytest.raises(ConfigError, match="cut short"):
        init(DATA)
    assert not OUT.exists()


def test_users_text_stays_text_and_faults_in_the_data_are_told(capsys: pytest.CaptureFixture[str]) -> None:
    DATA.write_text("p,truth,[red]\x1b[2J\n0.9,bad,[/b]:smile:\n,ok,\x07\n")
    init(DATA, **OPTIONS)
    out, said = capsys.readouterr()
    assert all(text in said for text in (r"[red]\x1b[2J", "[/b]:smile:", "is missing: line 3"))
    assert (out, "\x1b" in said, "\x07" in said, OUT.exists()) == ("", False, False, True)


def test_ids_groups_a_pattern_and_the_version_come_from_options(project):
    project.data(validation="n,p_a,p_b,y,g\n1,0.9,0.1,a,x\n2,0.2,0.8,b,x\n")
    options = (
        "--probabilities p_* --label y --error 1 --abstain 0.1 --gate none --id n --groups g --version 2.0"
    )
    assert project.run("init", "validation.csv", *options.split()).status == 0
    config = read_config(project.path / "signoff.toml")
    assert (config.data.id, config.data.groups, config.data.probabilities) == (
        "n",
        ("g",),
        {"a": "p_a", "b": "p_b"},
    )
    assert (config.model.name, config.model.version) == (project.path.name, "2.0")


def test_a_terminal_is_asked_how_the_rows_were_drawn(monkeypatch: pytest.MonkeyPatch) -> None:
    answer(monkeypatch, "", "", "class", "3", "0.3%", "")
    init(DATA, **OPTIONS)
    assert read_config(OUT).data.prevalence == 0.003


@pytest.mark.parametrize(("given", "written"), [("weight", "weight"), ("none", False)])
def test_a_column_called_weight_needs_an_answer(given: str, written: object) -> None:
    DATA.write_text("p,truth,weight\n0.9,bad,1\n0.2,ok,70\n")
    with pytest.raises(ConfigError, match="--weight"):
        init(DATA, **OPTIONS)
    init(DATA, **OPTIONS, weight=given, test_share="50%")
    assert (read_config(OUT).data.weight, read_config(OUT).data.test_share) == (written, 0.5)


def test_scores_and_labels_take_six_questions(monkeypatch: pytest.MonkeyPatch) -> None:
    rows(1).write_csv(DATA)
    typed = answer(monkeypatch, "", "4", "recall>=0.8", "", "", "yes")
    init(DATA)
    config = read_config(OUT)
    assert config.data.benchmark
    assert (typed.read(), config.data.direction, config.data.test_share) == ("", "higher", 0.5)
    assert (config.costs.false_positive, config.costs.false_negative, len(config.gates)) == (1, 4, 1)


@pytest.mark.parametrize(
    ("said", "share", "test"), [("30%", 0.3, None), ("no", None, None), ("t.csv", None, "t.csv")]
)
def test_the_offer_to_hold_out_rows(
    monkeypatch: pytest.MonkeyPatch, said: str, share: float, test: str
) -> None:
    rows(1).write_csv(DATA)
    rows(2).write_csv("t.csv")
    answer(monkeypatch, "", "", "", said, "")
    init(DATA)
    assert (read_config(OUT).data.test_share, read_config(OUT).data.test) == (share, test)


def test_a_split_column_is_offered(monkeypatch: pytest.MonkeyPatch) -> None:
    DATA.write_text("score,label,set\n0.9,1,val\n0.1,0,val\n0.2,0,holdout\n0.5,1,train\n")
    answer(monkeypatch, "", "", "", "", "")
    init(DATA)
    assert read_config(OUT).data.split == "set"


def test_nested_columns_and_files_with_no_header(project) -> None:
    Path("a.jsonl").write_text(
        '{"out": {"p": [0.1, 0.9]}, "label": 1}\n{"out": {"p": [0.8, 0.2]}, "label": -100}\n'
    )
    needed = "--false-positive 1 --false-negative 4 --gate none"
    assert "out.p[1]" in project.run("init", "a.jsonl").err
    assert project.run("init", "a.jsonl", *f"--score out.p[1] --ignore -100 {needed}".split()).status == 0
    assert read_dataset(read_config(OUT), Path()).first.cases.scores.tolist() == [0.9]
    DATA.write_text("0.9,1\n0.2,0\n")
    assert "--no-header" in project.run("init", DATA, "--out", "b.toml").err
    project.run("init", DATA, *f"--no-header --score 0 --label 1 --out b.toml {needed}".split())
    assert read_dataset(read_config(Path("b.toml")), Path()).first.records == 2


@pytest.mark.parametrize(
    ("options", "warned"),
    [
        ({}, False),
        ({"weight": "w"}, True),
        ({"gate": ["f1>=0.5"]}, True),
        ({"weight": "w", "test_share": "0.5"}, False),
    ],
)
def test_gates_that_one_file_cannot_show_get_test_rows(options, warned):
    rows(1).with_columns(w=pl.col("label") + 1).write_csv(DATA)
    init(DATA, **{"false_positive": "1", "false_negative": "4", "gate": ["recall>=0.7"]} | options)
    assert (read_config(OUT).data.test_share == 0.5) == (warned or "test_share" in options)


def test_sound_rows_of_several_targets_draw_no_complaint(capsys):
    rows(1).select(p_a="score", a="label", p_b="score", b="label").write_csv(DATA)
    init(DATA, false_positive="1", false_negative="4", gate=["recall>=0.7"])
    assert "[[target]]" in OUT.read_text() and "put this right" not in capsys.readouterr().err
