"""Keys that must reach every kind of result."""

import json

import polars as pl
from support.projects import rows

import signoff

ROWS = {"validation": rows(1, 2000, digits=6), "test": rows(2, 2000, digits=6)}


def test_a_selective_task_may_gate_the_auc():
    config = {"data": {"task": "selective", "correct": "label"}, "policy": {"threshold": 0.5}}
    config["costs"] = {"abstain": 0.3}
    verdicts = [signoff.evaluate(ROWS, config | {"gate": [f"roc_auc>={at}"]}).verdict for at in (0.6, 0.999)]
    assert verdicts == ["pass", "fail"]


def test_ignored_rows_are_not_said_to_be_counted(tmp_path):
    test = ROWS["test"].with_columns(label=pl.when(pl.int_range(2000) < 9).then(-1).otherwise("label"))
    result = signoff.evaluate(ROWS | {"test": test}, {"data": {"ignore": [-1]}, "policy": {"threshold": 0.5}})
    assert [each.status for each in result.assumptions if each.code == "complete"] == ["assumed"]
    result.write(tmp_path / "out", pdf=False)
    assert "The bounds do not speak for such rows" in (tmp_path / "out/report.html").read_text()


def test_several_targets_carry_the_organisations_text(project):
    project.data(**ROWS)
    (project.path / "model.bin").write_bytes(b"abc")
    (project.path / "risks.md").write_text("Rolled back within a day.")
    (project.path / "signoff.toml").write_text(
        '[model]\nname = "m"\nversion = "1"\nnot_for = "Children"\nartifact = "model.bin"\n'
        '[data]\nvalidation = "validation.csv"\ntest = "test.csv"\n'
        '[[report.section]]\ntitle = "Risks"\nfile = "risks.md"\n'
        + "".join(
            f'[[target]]\nname = "{name}"\nscore = "score"\nlabel = "label"\npolicy.threshold = {at}\n'
            for name, at in (("a", 0.4), ("b", 0.6))
        )
    )
    ran = project.report()
    page = (ran.folder / "report.html").read_text()
    assert all(text in page for text in ("Rolled back within a day.", "Children", "SHA-256 ba7816bf8f01"))
    assert project.run("verify", str(ran.folder), "--recompute", "signoff.toml").status == 0


def test_a_gap_between_groups_is_marked_in_the_gates_table():
    data = ROWS["test"].with_columns(site=pl.int_range(2000) % 2)
    gates = [{"measure": "recall", "min": 0.5}, {"measure": "recall", "between": "site", "max": 0.3}]
    result = signoff.evaluate(
        data, {"data": {"groups": ["site"]}, "policy": {"threshold": 0.5}, "gate": gates}
    )
    assert result.tables()["gates"]["between"].to_list() == [None, "site"]


def test_the_html_of_several_targets_lists_every_group(tmp_path):
    data = ROWS["test"].with_columns(site=pl.format("site-{}-x", pl.int_range(2000) % 60))
    targets = [
        {"name": name, "score": "score", "label": "label", "policy": {"threshold": 0.5}} for name in "ab"
    ]
    signoff.evaluate(data, {"data": {"groups": ["site"]}, "target": targets}).write(tmp_path / "o", pdf=False)
    page = (tmp_path / "o/report.html").read_text()
    assert all(f"site-{at}-x" in page for at in range(60))


def test_the_warnings_of_any_target_are_listed_once_at_the_top(tmp_path):
    target = {
        "score": "score",
        "label": "label",
        "policy": {"threshold": 0.99},
        "costs": {"false_negative": 50},
    }
    result = signoff.evaluate(ROWS["test"], {"target": [target | {"name": name} for name in "ab"]})
    result.write(tmp_path / "o", pdf=False)
    stored = json.loads((tmp_path / "o/result.json").read_text())
    assert stored["warnings"] == stored["targets"]["a"]["warnings"] != []
