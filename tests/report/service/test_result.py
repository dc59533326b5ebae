"""A check is a result like any other: it is written, loaded, required and exported."""

import polars as pl
import pytest
from scipy.stats import beta
from support.projects import snapshot
from support.service import checked, month, months, signed_off, unlabelled

import signoff


def caught(frame):
    positives = frame.filter(label=1)
    return (positives["score"] >= 0.5).sum(), len(positives)


def test_a_check_writes_a_summary_and_no_tallies(project):
    signed_off(project)
    ran = checked(project, months(2.5, 0.3))
    assert set(snapshot(ran.folder)) == {"report.html", "result.json", "summary.md", "manifest.json"}
    summary = (ran.folder / "summary.md").read_text("utf-8")
    assert "Recall is below its limit" in summary and "February 2027" in summary
    assert summary == signoff.check(months(2.5, 0.3)).markdown()


def test_a_check_is_loaded_from_any_of_its_files_and_written_back_as_it_was(project):
    signed_off(project)
    folder = checked(project, months(2.5, 0.3), pdf=True).folder
    for path in (folder, folder / "result.json", folder / "report.pdf"):
        found = signoff.load(path)
        assert ([each.status for each in found.periods], found.exit_status) == (["holds", "breached"], 1)
        assert found.markdown() == (folder / "summary.md").read_text("utf-8")
    signoff.load(folder).write("again")
    assert snapshot(project.path / "again") == snapshot(folder)


def test_only_limits_that_hold_are_what_is_required(project):
    signed_off(project)
    recovered = signoff.check(months(0.3, 2.5))
    assert recovered.require() is recovered
    others = {"breached": months(2.5, 0.3), "open": months(2.5, 1.05), "unlabelled": unlabelled(month(1))}
    for status, frame in others.items():
        found = signoff.check(frame)
        assert found.status == status
        with pytest.raises(signoff.NotPassed, match="not shown to hold"):
            found.require()


def test_tables_and_figures_have_every_period_and_metrics_the_latest_that_was_judged(project):
    signed_off(project)
    found = signoff.check(pl.concat([months(2.5, 0.3), unlabelled(month(3))]))
    counts, tables = [caught(month(1)), caught(month(2, 0.3))], found.tables()
    assert tables["periods"].rows() == [
        ("2027-01", "holds", 1500, 1500),
        ("2027-02", "breached", 1500, 1500),
        ("2027-03", "unlabelled", 1500, 0),
    ]
    assert tables["measures"].filter(measure="recall").select("k", "n").rows() == counts
    bounds = [beta.ppf(0.05, k, n - k + 1) for k, n in counts]
    assert tables["gates"]["bound"].to_list() == pytest.approx(bounds)
    recalls, metrics = [k / n for k, n in counts], found.metrics()
    assert [metrics[key] for key in ("passed", "breached", "recall", "recall_lower")] == pytest.approx(
        [0, 1, recalls[1], bounds[1]]
    )
    drawn = [y for line in found.figures()["recall"].axes[0].lines for y in line.get_ydata()]
    assert all(pytest.approx(recall) in drawn for recall in recalls)
