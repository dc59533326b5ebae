"""Each of several targets has its own explorer, and what is written of one target says that it is a part."""

import numpy as np
import pytest
from playwright.sync_api import sync_playwright
from support.projects import needs

import signoff
from signoff.report.render import explorer

pytestmark = pytest.mark.xdist_group("browser")

CONFIG = {"gate": ["recall>=0.5"], "policy": {"threshold": 0.5}}


def synthetic(targets, size=2000):
    rng = np.random.default_rng(0)
    labels = (rng.random((size, targets)) < 0.4).astype(int)
    return 1 / (1 + np.exp(-rng.normal(3 * (labels - 0.5)))), labels


@pytest.mark.parametrize("targets", [2, 7], ids=["with-charts", "without"])
def test_each_explorer_starts_when_opened_and_counts_its_own_target(targets, tmp_path):
    scores, labels = synthetic(targets)
    path = signoff.evaluate(scores=scores, labels=labels, config=CONFIG).write(tmp_path, pdf=False)
    faults, thresholds = [], {1: 0.3, 2: 0.8}
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=needs("chromium"), args=["--disable-background-networking"]
        )
        page = browser.new_context(offline=True).new_page()
        page.on("pageerror", faults.append)
        page.goto(path["report.html"].as_uri())
        assert page.locator(".explorer[hidden]").count() == targets
        for number, threshold in thresholds.items():
            page.click(f"#explore-{number} summary")
            page.fill(f"#flag-edge-{number} [type=text]", str(threshold))
        for number, threshold in thresholds.items():
            column = int(page.inner_text(f"#target-{number} h2 bdi"))
            caught = ((scores[:, column] >= threshold) & (labels[:, column] == 1)).sum()
            assert page.inner_text(f"#explorer-{number} .cell-0").split()[0] == str(caught)
        assert page.locator(".explorer[hidden]").count() == targets - 2
    assert faults == []


def test_the_targets_share_the_room_of_the_page(monkeypatch):
    monkeypatch.setattr(explorer, "MOST_PACKED", 300_000)
    scores, labels = synthetic(5, 20_000)
    contents = signoff.evaluate(scores=scores, labels=labels, config=CONFIG).contents
    every = list(contents.tables.values())
    embedded = [
        table
        for f in contents.record.findings
        for table in explorer.Explorer(f, contents.tables[f.target], every).tables
    ]
    assert [table.file_name for table in embedded] == [f"thresholds.{at}.csv" for at in range(5)]
    assert all(table.is_subset for table in embedded)
    assert sum(len(table.packed) for table in embedded) <= 100_000


def test_the_check_of_one_target_says_that_it_is_only_a_part(tmp_path):
    def columns(scores, labels):
        return {"a": scores[:, 0], "b": scores[:, 1], "is_a": labels[:, 0], "is_b": labels[:, 1]}

    config = CONFIG | {"target": [{"name": name, "score": name, "label": f"is_{name}"} for name in "ab"]}
    signoff.evaluate(columns(*synthetic(2)), config).write(tmp_path / "out", pdf=False)
    check = signoff.check(columns(*synthetic(2, 900)), config, policy=tmp_path / "out", period="May")
    files = check.targets["a"].require().write(tmp_path / "part", pdf=False)
    for name in ("report.html", "summary.md"):
        assert "Only a part" in files[name].read_text("utf-8")
    with pytest.raises(signoff.NotPassed, match="check of one target"):
        signoff.load(tmp_path / "part").require()
