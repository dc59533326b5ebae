import base64
import functools
import gc
import shutil

import numpy as np
import pytest
from support.projects import COSTS, EXAMPLES, ROOT, TWO_FILES, Project, gate, process, rows

from signoff.metrics.bounds import gaffke

BLANK_SVG = b'<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>'
BLANK_CHART = f"data:image/svg+xml;base64,{base64.b64encode(BLANK_SVG).decode()}"
TESTS_OF_CHARTS = [ROOT / "tests" / each for each in ("report/render", "report/cli", "test_docs.py")]


def pytest_collection_finish():
    """Python would otherwise look through every module and test for garbage, thousands of times."""
    gc.freeze()
    gc.set_threshold(50_000, 20, 20)


@pytest.fixture(autouse=True)
def _blank_charts(request, monkeypatch):
    """Drawing takes most of a small report's time, so only the tests that look at pages draw."""
    looks_at_pages = any(request.path.is_relative_to(each) for each in TESTS_OF_CHARTS)
    if not (looks_at_pages or "fabric" in request.fixturenames):
        monkeypatch.setattr("signoff.report.render.charts._urls", lambda charts: [BLANK_CHART] * len(charts))


@pytest.fixture(autouse=True, scope="session")
def _each_integral_once():
    """A test that verifies its own report would work out each of these twice."""
    integral = gaffke._chance_positive

    @functools.lru_cache(maxsize=8192)
    def of_bytes(gaps, counts):
        return integral(np.frombuffer(gaps), np.frombuffer(counts))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            gaffke, "_chance_positive", lambda *arrays: of_bytes(*(np.float64(a).tobytes() for a in arrays))
        )
        yield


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
