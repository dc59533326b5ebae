"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
import tomllib
from decimal import Decimal

import pytest
from support.projects import ROOT, pdf_pages, rows
from support.service import months

from signoff.inputs.config.file import check_config
from signoff.inputs.config.schema import Config
from signoff.report.study.cautions import CODES

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(name, language):
    return re.findall(f"```{language}\n(.*?)```", (ROOT / "docs" / name).read_text("utf-8"), re.S)


def test_the_python_examples_run(project):
    exec("\n".join(blocks("python.md", "python")), {})
    assert "Passed" in pdf_pages(project.path / "review" / "report.pdf")[0]


def test_the_workflow_runs_from_init_to_the_periodic_check(project):
    project.data(validation=rows(1), test=rows(2), march=rows(3), service=months(2.5, 2.5))
    lines = "".join(blocks("workflow.md", "sh")).replace("\\\n", "").splitlines()
    commands = [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("signoff")]
    for command in commands[1:]:  # the first asks its questions on a terminal
        if command[1:] == ["approval.pdf"]:
            (project.path / "reports/churn/1.0/report.pdf").rename("approval.pdf")
            project.run("report")
        ran = project.run(*command)
        assert ran.status == 0, (command, ran.err)
    (project.path / "signoff.toml").write_text(blocks("workflow.md", "toml")[0])
    result = project.report().result
    assert (result["evidence"], len(result["drift"]["shifts"])) == ("prespecified", 5)


@pytest.mark.parametrize("name", ["configuration.md", "data.md", "sampling.md"])
def test_the_configurations_are_valid(name):
    examples = [tomllib.loads(text, parse_float=Decimal) for text in blocks(name, "toml")]
    assert examples
    for example in examples:
        check_config({"model": {"name": "m", "version": "1"}} | example)


def test_every_key_and_every_warning_is_documented():
    manual = "".join(page.read_text("utf-8") for page in PAGES)
    keys = {key for table in Config.model_json_schema()["$defs"].values() for key in table["properties"]}
    assert [name for name in (*keys, *CODES) if not re.search(f"`{name}[` ]", manual)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r'(?:\]\(|src=")([^)"#]+)', page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
