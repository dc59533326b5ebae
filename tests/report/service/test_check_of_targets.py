"""What a check of several targets says of them together."""

from datetime import date

import polars as pl
import pytest
from support.projects import rows

import signoff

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
    return lambda *months: signoff.check(pl.concat(months), config, policy=tmp_path, time="day")


def test_a_target_with_no_labels_is_the_reason_for_open(check):
    found = check(both(1).with_columns(b=None))
    lines = dict(found.in_brief())
    assert found.status == "open"
    assert lines["Status"].startswith("Not every target has labels yet. For “b”: no row has a label")
    assert lines["Next"] == "Check again once rows are labelled."


def test_every_targets_warnings_and_breaches_are_told(check, tmp_path):
    queue = both(1).with_columns(b=pl.when(pl.col("p_b") >= 0.5).then("b"))
    found = check(queue, both(2, (2.5, 0.3)), both(3))
    assert found.status == "holds" and found.worst_first[0] == "a"
    page = found.write(tmp_path / "checked", pdf=False)["report.html"].read_text("utf-8")
    assert "no case that the policy cleared" in page.partition('<section class="of-target"')[0]
    assert "For “b”: in January 2027, no case that the policy cleared" in str(found)
    assert "A limit was breached earlier for “b”." in str(found)


def test_a_breach_that_is_not_shown_to_be_over_leads(check):
    found = check(both(1, (2.5, 0.3)), both(2, (1.05, 0.9)))
    assert [own.status for own in found.targets.values()] == ["open", "open"]
    assert "Breached, and not shown to have recovered. For “b”" in str(found)
