import shutil

import matplotlib  # noqa: F401  (once it is imported, the command draws in this process)
import pytest
from support.projects import COSTS, EXAMPLES, TWO_FILES, Project, gate, process, rows

BLANK = "data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' width='84' height='38'/%3E"


@pytest.fixture(autouse=True)
def blank_charts(request, monkeypatch):
    """Drawing is half of a small report's time, so it is left to the tests that look at pages."""
    looks_at_pages = request.path.parent.name == "render" and request.path.stem != "test_history"
    if not looks_at_pages and not request.node.get_closest_marker("drawn"):
        monkeypatch.setattr("signoff.report.render.drawing.to_urls", lambda charts: [BLANK] * len(charts))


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
