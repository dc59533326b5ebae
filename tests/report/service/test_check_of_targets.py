"""What a check of several targets says of them together."""

from datetime import date

import polars as pl
import pytest
from support.projects import rows

import signoff
from signoff.report.cli.commands import run

CONFIG = {
    "policy": {"threshold": 0.5},
    "gate": ["recall>=0.7"],
    "target": [{"name": name, "score": f"p_{name}", "label": name} for name in "ab"],
}


def both(month, gaps=(2.5, 2.5)):
    parts = [
        rows(10 * month + at, 1500, gap, digits=9).rename({"score": f"p_{name}", "label": name})
        for at, (name, gap) in enumerate(zip("ab", gaps, strict=True))
    ]
    return pl.concat(parts, how="horizontal").with_columns(day=date(2027, month, 1))


@pytest.fixture
def check(tmp_path):
    config = CONFIG | {"model": {"name": "m", "version": "1"}}
    signoff.evaluate(both(12), config).write(tmp_path, pdf=False)
    return lambda *months, **data: signoff.check(
        pl.concat(months), config | {"data": data}, policy=tmp_path, time="day"
    )


def test_a_target_with_no_labels_is_the_reason_for_open(check):
    found = check(both(1).with_columns(b=None))
    lines = dict(found.in_brief())
    assert found.status == "open"
    assert lines["Status"].startswith("Not every target has labels yet. For “b”: no row has a label")
    assert lines["Next"] == "Check again once rows are labelled."


def test_every_targets_warnings_and_breaches_are_told(check, tmp_path):
    queue = both(1).with_columns(b=pl.when(pl.col("p_b") >= 0.5).then("b"))
    found = check(queue, both(2, (2.5, 0.3)), both(3), missing="random")
    assert found.status == "holds" and found.worst_first[0] == "a"
    page = found.write(tmp_path / "checked", pdf=False)["report.html"].read_text("utf-8")
    assert "no case that the policy cleared" in page.partition('<section class="of-target"')[0]
    assert "For “b”: in January 2027, no case that the policy cleared" in str(found)
    assert "A limit was breached earlier for “b”." in str(found)


def test_a_breach_that_is_not_shown_to_be_over_leads(check):
    found = check(both(1, (2.5, 0.3)), both(2, (1.05, 0.9)))
    assert [own.status for own in found.targets.values()] == ["at-risk", "open"]
    assert "Breached, and not shown to have recovered. For “b”" in str(found)


@pytest.mark.parametrize("lacking", ["a", "b"])
def test_periods_are_paired_by_name_when_a_target_lacks_a_month(tmp_path, lacking):
    config = CONFIG | {"model": {"name": "m", "version": "1"}, "data": {"ignore": [-1]}}
    signoff.evaluate(both(12), config).write(tmp_path, pdf=False)
    months = [both(1).with_columns(pl.lit(-1, pl.Int64).alias(lacking)), both(2, (2.5, 0.3)), both(3)]
    found = signoff.check(pl.concat(months), config, policy=tmp_path, time="day")
    assert [each.period for each in found.targets[lacking].periods] == ["2027-02", "2027-03"]
    assert [(each.period, each.status, each.targets) for each in found.periods] == [
        ("2027-01", "open", {"a": "holds", "b": "holds", lacking: "unlabelled"}),
        ("2027-02", "breached", {"a": "holds", "b": "breached"}),
        ("2027-03", "holds", {"a": "holds", "b": "holds"}),
    ]
    found.write(tmp_path / "checked", pdf=False)
    assert signoff.load(tmp_path / "checked").periods == found.periods
    assert run(["verify", str(tmp_path / "checked")]) == 0


def test_one_targets_breach_gives_1_until_that_target_holds_again(check):
    breach = both(1, (2.5, 0.3))
    later = [both(2, (2.5, 0.9)), both(2).with_columns(b=None), both(2, (1.05, 2.5))]
    assert [check(breach, month).exit_status for month in later] == [1, 1, 0]


def test_a_check_of_targets_is_loaded_required_and_exported(check, tmp_path):
    frames = [both(1), both(2, (2.5, 0.3))]
    paths = check(*frames).write(tmp_path / "checked", pdf=False)
    found = signoff.load(tmp_path / "checked")
    recalls = {
        (name, f"2027-0{at}"): (frame.filter(pl.col(name) == 1)[f"p_{name}"] >= 0.5).mean()
        for name in "ab"
        for at, frame in enumerate(frames, 1)
    }
    gates = found.tables()["gates"].select("target", "period", "value")
    assert {(target, period): value for target, period, value in gates.rows()} == pytest.approx(recalls)
    metrics = found.metrics()
    assert [metrics[key] for key in ("passed", "a/passed", "b/passed")] == [0, 1, 0]
    assert metrics["b/recall"] == pytest.approx(recalls["b", "2027-02"])
    assert found.markdown() == paths["summary.md"].read_text("utf-8") and "“b”" in found.markdown()
    assert set(found.figures()) == {f"{name}/{key}" for name in "ab" for key in found.targets[name].figures()}
    assert {"a/recall", "b/recall"} <= set(found.figures())
    assert found.targets["a"].require().status == check(both(1)).require().status == "holds"
    for broken in (found, found.targets["b"]):
        with pytest.raises(signoff.NotPassed, match=r"[Rr]ecall is below"):
            broken.require()


def test_a_check_sets_the_one_before_aside(check, tmp_path):
    first = check(both(1))
    first.write(tmp_path / "checked", pdf=False)
    check(both(2)).write(tmp_path / "checked", pdf=False)
    assert signoff.load(tmp_path / "checked/earlier/1").digest == first.digest
