"""The manual's examples run, and its links lead somewhere."""

import math
import os
import re
import sqlite3
import subprocess
import sys
import tomllib
from contextlib import closing
from decimal import Decimal
from pathlib import Path
from unittest.mock import MagicMock

import pytest
from support.manual import BLOCK, PAGES, refreshed, shows_output
from support.projects import ROOT, TWO_FILES, gate, rows

import signoff
from signoff.inputs.config.file import check_config
from signoff.inputs.config.schema import Config
from signoff.report.study.cautions import CODES


def blocks(name, language):
    return re.findall(f"```{language}\n(.*?)```", (ROOT / "docs" / name).read_text("utf-8"), re.S)


@pytest.mark.parametrize("page", list(filter(shows_output, PAGES)), ids=lambda page: page.name)
def test_a_page_prints_what_it_shows(page):
    text = page.read_text("utf-8")
    assert refreshed(text) == text, "To refresh it: python tests/support/manual.py"


def test_stale_output_is_replaced_and_a_changed_exit_status_is_refused():
    page = "```console\n$ printf 'A 1\\nB 2\\nC 3\\n'\n{}```\n\n```python\nprint(4)\n```\n\n```text\n{}```\n"
    assert refreshed(page.format("B 0\n...\n", "0\n")) == page.format("B 2\n...\n", "4\n")
    with pytest.raises(AssertionError, match="exited with 2"):
        refreshed("```console\n$ signoff report absent.csv\n...\n```\n")


def test_the_further_validation_judges_the_archived_policy(splits):
    splits.data(march=rows(3)).report(TWO_FILES + gate("recall", "min", 0.7), name="churn", version="1.0")
    assert splits.run("archive", "out").status == 0
    (splits.path / "signoff.toml").write_text(blocks("archive.md", "toml")[0])
    result = splits.report(out="further").result
    assert (result["evidence"], len(result["drift"]["shifts"])) == ("prespecified", 5)


def test_the_pytest_recipe_fails_with_the_model(splits):
    exec(blocks("recipes.md", "python")[0], recipe := {})
    splits.configure(TWO_FILES + gate("recall", "min", 0.7))
    recipe["test_the_model_meets_its_gates"]()
    splits.configure(TWO_FILES + "[policy]\nthreshold = 0.9\n" + gate("recall", "min", 0.7))
    with pytest.raises(signoff.NotPassed, match="Failed"):
        recipe["test_the_model_meets_its_gates"]()


def test_the_mlflow_recipe_logs_floats_and_a_whole_report(splits, monkeypatch):
    """Against a stand-in, as MLflow is no dependency."""
    mlflow, logged = MagicMock(), []
    mlflow.start_run.return_value.__exit__.return_value = False
    mlflow.log_artifacts = lambda folder, _: logged.append(splits.run("verify", folder).status)
    monkeypatch.setitem(sys.modules, "mlflow", mlflow)
    splits.configure(TWO_FILES + gate("recall", "min", 0.7))
    exec(blocks("recipes.md", "python")[1], {})
    (metrics,) = mlflow.log_metrics.call_args.args
    assert (logged, metrics["passed"]) == ([0], 1)
    assert all(re.fullmatch(r"\w+", name) and math.isfinite(value) for name, value in metrics.items())


def test_the_ci_workflow_publishes_a_failure_and_then_stops(splits):
    steps = dict(re.findall(r"- name: (.*)\n(?: +if: .*\n)? +run: (.*)", blocks("recipes.md", "yaml")[0]))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = os.environ | {"PATH": path, "GITHUB_STEP_SUMMARY": "job.md"}

    def status(step):
        script = steps[step].replace("--out review", "--out review --no-pdf")
        return subprocess.run(["bash", "-ec", script], env=env, capture_output=True).returncode

    assert status("Judge") == 2  # as there is no configuration yet
    splits.configure(TWO_FILES + "[policy]\nthreshold = 0.9\n" + gate("recall", "min", 0.7))
    assert [status(step) for step in ("Judge", "Summarise", "Require a pass")] == [0, 0, 1]
    assert Path("job.md").read_text("utf-8").startswith("## m 1: Failed")
    assert steps["Comment"] == blocks("recipes.md", "sh")[0].strip()


@pytest.mark.parametrize("earlier", ["", "first\n"])
def test_the_ci_workflow_keeps_its_ledger_line_when_another_commit_lands_first(tmp_path, earlier):
    step = re.search(r"Keep the ledger\n.*\n +run: \|\n((?: {10}.*\n)+)", blocks("recipes.md", "yaml")[0])[1]
    env = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}

    def shell(folder, script):
        return subprocess.check_output(["bash", "-ec", script], cwd=tmp_path / folder, env=env, text=True)

    def land(model, line):
        (tmp_path / "other/model").write_text(model)
        if line:
            (tmp_path / "other/signoff-ledger.jsonl").write_text(line)
        shell("other", "git add .; git -c user.name=a -c user.email=a@example.invalid commit -m x")
        shell("other", "git push origin HEAD:main")

    shell("", "git init --bare -b main origin; git clone origin other")
    land("judged", earlier)
    shell("", f"git clone --depth 1 {(tmp_path / 'origin').as_uri()} runner")
    land("newer", earlier + "theirs\n")
    (tmp_path / "runner/signoff-ledger.jsonl").write_text(earlier + "ours\n")
    shell("runner", step)
    assert shell("origin", "git show main:signoff-ledger.jsonl main:model") == earlier + "theirs\nours\nnewer"
    assert (tmp_path / "runner/model").read_text() == "judged"


def test_the_sql_for_fewer_rows_is_exact():
    scores = [0.1, 0.5, -0.3, 1e300, math.inf, None]
    with closing(sqlite3.connect(":memory:")) as database:
        database.create_function("FLOOR", 1, math.floor)  # which some builds lack
        query = f"SELECT {blocks('data.md', 'sql')[1]} FROM (SELECT ? AS score)"
        found = [database.execute(query, [score]).fetchone()[0] for score in scores]
    assert found == [104857 / 2**20, 0.5, -314573 / 2**20, *scores[3:]]


def test_nothing_says_to_install_signoff_by_name():
    """On the public index that name is another project's."""
    files = [*PAGES, *(path for room in ("inputs", "report") for path in (ROOT / room).rglob("*.py"))]
    assert [path for path in files if re.search(r"install\s+['\"]?signoff", path.read_text("utf-8"))] == []


@pytest.mark.parametrize("name", ["configuration.md", "data.md", "weights.md", "labelling.md"])
def test_the_configurations_are_valid(name):
    examples = [tomllib.loads(text, parse_float=Decimal) for text in blocks(name, "toml")]
    assert examples
    for example in examples:
        check_config({"model": {"name": "m", "version": "1"}} | example)


def test_every_key_and_every_warning_is_documented():
    manual = "".join(page.read_text("utf-8") for page in PAGES)
    keys = {key for table in Config.model_json_schema()["$defs"].values() for key in table["properties"]}
    assert [name for name in (*keys, *CODES) if not re.search(f"`{name}[` ]", manual)] == []


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", BLOCK.sub("", page.read_text("utf-8")))
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    def leads_somewhere(link):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        return target.exists() and (not anchor or anchor in anchors(target))

    links = re.findall(r'(?:\]\(|src=")(?!https://)([^)"]+)', page.read_text("utf-8"))
    assert [link for link in links if not leads_somewhere(link)] == []


def test_the_readme_links_to_every_page():
    readme = (ROOT / "README.md").read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"{page.name})" not in readme] == []


def test_the_verdicts_among_the_concepts_are_those_given():
    page = (ROOT / "docs" / "concepts.md").read_text("utf-8")
    scores, labels = [1] * 90 + [0] * 110, [1] * 100 + [0] * 100
    stated = re.findall(r"\| `(recall>=[\d.]+)` \| (pass|fail|inconclusive)", page)
    result = signoff.evaluate(
        scores=scores, labels=labels, config={"policy": {"threshold": 1}, "gate": [*dict(stated)]}
    )
    assert (
        [each.result for each in result.gates] == [*dict(stated).values()] == ["pass", "inconclusive", "fail"]
    )
    assert f"{math.floor(1000 * result.gates[0].bound) / 10}%" in page
