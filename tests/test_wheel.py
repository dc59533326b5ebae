"""The wheel holds the whole product, and runs with no checkout in sight."""

import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile

import pytest
from support.projects import ROOT, pdf_pages

PACKAGES = ("inputs", "metrics", "report", "templates")
UNSHIPPED = shutil.ignore_patterns("__pycache__", "*.jsonl", "*.egg-info", ".*", "reports")


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """A copy of the source, and its wheel unpacked."""
    home = tmp_path_factory.mktemp("wheel")
    source = home / "source"
    for name in (*PACKAGES, "src"):
        shutil.copytree(ROOT / name, source / name, symlinks=True, ignore=UNSHIPPED)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    build = f"from setuptools import build_meta; build_meta.build_wheel({str(home)!r})"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True, capture_output=True)
    with zipfile.ZipFile(next(home.glob("*.whl"))) as wheel:
        wheel.extractall(home / "site")
    return source, home / "site"


@pytest.mark.xdist_group("wheel")
def test_no_file_is_left_out(built):
    source, site = built
    files = [path.relative_to(source) for name in PACKAGES for path in (source / name).rglob("*.*")]
    assert len(files) > 100
    assert [str(path) for path in files if not (site / "signoff" / path).is_file()] == []


@pytest.mark.xdist_group("wheel")
def test_it_reports_and_verifies_outside_the_checkout(built, tmp_path):
    site = built[1]
    shutil.copytree(site / "signoff/inputs/examples/support-answers", tmp_path, dirs_exist_ok=True)
    (entry,) = site.glob("*.dist-info/entry_points.txt")
    module, function = entry.read_text().split("=")[1].strip().split(":")
    # -S leaves the editable install out of the path, and the dependencies are put back.
    command = [sys.executable, "-S", "-c", f"from {module} import {function}; {function}()"]
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(site), sysconfig.get_path("purelib")])}
    for arguments in (["report", "--out", "out"], ["verify", "out"]):
        ran = subprocess.run([*command, *arguments], cwd=tmp_path, env=env, capture_output=True, text=True)
        assert ran.returncode == 0, ran.stderr
    assert "ticket-router" in pdf_pages(tmp_path / "out/report.pdf")[0]
