"""What every stored record of every release must do, and what may change in the engine unnoticed."""

import json
import shutil
from dataclasses import dataclass, replace

import pytest
from pydantic import Field
from support.projects import COSTS, RECALL, ROOT, TWO_FILES, snapshot
from support.records import forge

import signoff
from signoff.report.record.schema.base import Shape
from signoff.report.study import sign_off
from signoff.report.study.assumptions import Assumption, Status
from signoff.report.study.judgement import Caution

STORED = ROOT / "tests" / "stored"
RECORDS = sorted(path.parent.relative_to(STORED).as_posix() for path in STORED.rglob("result.json"))
WITH_A_PDF = [name for name in RECORDS if (STORED / name / "report.pdf").exists()]


@pytest.mark.parametrize("name", RECORDS)
def test_it_gives_every_view_and_is_written_back_byte_for_byte(project, name):
    result, files = signoff.load(STORED / name), snapshot(STORED / name)
    assert result.model.name in str(result)
    assert result.markdown().strip()
    assert result.tables()["measures"] is not None
    assert all(isinstance(value, float | int) for value in result.metrics().values())
    assert all(figure.axes for figure in result.figures().values())
    assert result._repr_html_().startswith("<iframe")
    result.write("again", pdf="report.pdf" in files)
    written = snapshot(project.path / "again")
    changed = [each for each in written | files if written.get(each) != files.get(each)]
    assert changed == (["manifest.json"] if "archive/" in name else [])  # which says that it is archived
    assert project.run("verify", "again").err == ""


@pytest.mark.parametrize("name", WITH_A_PDF)
def test_its_pdf_loads_and_is_written_again(project, name):
    lone = shutil.copy(STORED / name / "report.pdf", "approval.pdf")
    assert project.run("verify", lone).err == ""
    paths = signoff.load(lone).write("again")
    for file in ("result.json", "report.pdf"):
        assert paths[file].read_bytes() == (STORED / name / file).read_bytes()
    assert project.run("verify", "again").err == ""


def test_all_but_the_draft_are_archived_together_and_listed(project):
    filed = [name for name in RECORDS if "/draft/" not in name]
    for name in filed:
        assert project.run("archive", STORED / name).err == "", name
    assert project.run("verify", "archive").out.count("Verified") == len(filed)
    ran = project.run("history")
    assert (ran.status, ran.err) == (0, "")


@pytest.mark.parametrize("name", ["format-1/threshold", "format-2/clusters", "format-2/targets"])
def test_a_new_warning_and_a_new_assumption_do_not_reach_it(project, monkeypatch, name):
    cautions, assumptions, calls = sign_off.cautions, sign_off.assumptions, []

    def with_a_warning(f):
        calls.append(f)
        return *cautions(f), Caution("new-warning")

    def with_an_assumption(*arguments, **options):
        return *assumptions(*arguments, **options), Assumption("new", Status.VIOLATED, "new-reason")

    monkeypatch.setattr(sign_off, "cautions", with_a_warning)
    monkeypatch.setattr(sign_off, "assumptions", with_an_assumption)
    assert project.run("verify", STORED / name / "report").err == ""
    assert not calls
    assert (
        project.run("verify", STORED / name / "report", "--recompute", STORED / name / "signoff.toml").err
        == ""
    )
    assert calls


@pytest.mark.parametrize("status", ["checked", "assumed", "excused", "violated"])
def test_a_code_that_the_templates_lack_keeps_its_stored_sentence(splits, status):
    def retired(fields):
        fields["warnings"].append({"code": "retired", "values": {}, "message": "An old <warning>."})
        spared = [*fields["measures"], "roc_auc"]
        old = {"code": "gone", "status": status, "reason": "long-gone", "message": "An old <assumption>."}
        fields["assumptions"].append(old | {"values": {}, "spares": spared, "blinds": False})

    folder = splits.report(TWO_FILES + COSTS + RECALL).folder
    forge(folder, retired)
    assert splits.run("verify", "out").err == ""
    (folder / "report.html").unlink()
    result = signoff.load(folder)
    assert "An old <warning>." in str(result)
    page = result.write("again", pdf=False)["report.html"].read_text("utf-8")
    assert "An old &lt;warning&gt;." in page
    assert "An old &lt;assumption&gt;." in page


def test_a_field_that_the_engine_renames_keeps_its_stored_name():
    @dataclass(frozen=True)
    class Renamed:
        rows_in_ties: int
        gained: int = 0

    class Stored(Shape):
        tied_rows: int = Field(alias="rows_in_ties")

    engine = Renamed(7, gained=1)
    assert Stored.of(engine).as_json() == {"tied_rows": 7}
    assert Stored.of(json.loads('{"tied_rows": 7}')).to(Renamed) == replace(engine, gained=0)
