"""A run that gives no report spends no rows."""

import pytest
from support.projects import COSTS, RECALL, TWO_FILES, rows

from signoff.errors import OutputError


@pytest.mark.parametrize(
    "step",
    [
        "running.worded",
        "writer.to_urls",
        "record.thresholds.write",
        "render.document.Document.render",
        "render.pdf.render",
        "record.folder._publish",
    ],
)
def test_a_failure_at_any_step_leaves_the_ledger_as_it_was(splits, monkeypatch, step):
    def failing(*arguments, **options):
        raise OutputError("It broke.")

    splits.report(TWO_FILES + COSTS + RECALL, out="first")
    ledger = splits.path / "signoff-ledger.jsonl"
    before = ledger.read_bytes()
    splits.data(test=rows(7))
    with monkeypatch.context() as broken:
        broken.setattr(f"signoff.report.{step}", failing)
        ran = splits.report(pdf="pdf" in step)
    assert ("It broke." in ran.err, ran.folder.exists(), ledger.read_bytes()) == (True, False, before)
    assert splits.report().result["evidence"] == "held-out"
    assert ledger.read_bytes() != before
