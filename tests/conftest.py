import shutil

import pytest
from support.projects import COSTS, EXAMPLES, TWO_FILES, Project, gate, process, rows


@pytest.fixture
def project(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    return Project(tmp_path, capsys)


@pytest.fixture(scope="session")
def fabric(tmp_path_factory):
    """The bundled example's report, made by the real command. Tests copy it before changing it."""
    home = tmp_path_factory.mktemp("fabric") / "example"
    shutil.copytree(EXAMPLES / "fabric", home, ignore=shutil.ignore_patterns("*.jsonl"))
    ran = process("report", cwd=home)
    assert (ran.returncode, ran.stderr) == (0, "")
    return home / "reports" / "fabric-defects" / "1.4.0"


@pytest.fixture
def splits(project):
    return project.data(validation=rows(1), test=rows(2), scores=rows(3))


@pytest.fixture
def reported(project):
    project.data(validation=rows(1), test=rows(2)).report(TWO_FILES + COSTS + gate("recall", "min", 0.7))
    return project
