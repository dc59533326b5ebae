"""Draws the pictures and the sample PDF of docs/gallery.md. It needs pdftoppm and scikit-learn."""

import contextlib
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl
from timing import ROOT, SIGNOFF

import signoff

EXAMPLES, PICTURES = ROOT / "inputs" / "examples", ROOT / "docs" / "gallery"
BUNDLED = ("fabric", "card-fraud", "support-answers", "adverts", "heart", "loans", "verdicts", "tickets")
ONE_FILE = ("validation.csv", "--name", "fabric", "--positive", "defect", "--gate", "recall>=0.8")
OUT = Path("review")  # where the README's example writes, and so where each of these does


def readme() -> None:
    """Run the README's first example, whose whole report is the sample."""
    exec(re.findall("```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.S)[0], {})
    shutil.copy(OUT / "report.pdf", PICTURES / "sample.pdf")


def bundled(example: str, *options: str) -> None:
    leftovers = shutil.ignore_patterns("signoff-*", "to-label-*")
    shutil.copytree(EXAMPLES / example, ".", dirs_exist_ok=True, ignore=leftovers)
    if Path("pool.csv").exists():
        subprocess.run([SIGNOFF, "sample"], check=True)
    subprocess.run([SIGNOFF, "report", *options, "--out", OUT], check=False)


def grades() -> None:
    rng = np.random.default_rng(1)
    score = rng.beta(0.6, 9, 20_000)
    config = {
        "model": {"name": "credit-risk", "version": "3", "unit": "one loan"},
        "data": {
            "synthetic": True,
            "positive": "default",
            "scale": "probability",
            "bands": {"score": [0.01, 0.03, 0.06, 0.12, 0.25]},
        },
        "gate": ["roc_auc>=0.75", "observed_to_expected>=0.8", "observed_to_expected<=1.25"],
    }
    loans = {"score": score, "label": np.where(rng.random(len(score)) < score, "default", "repaid")}
    signoff.evaluate(loans, config, threshold=0.12).write(OUT)


def later_try() -> None:
    """Judge the first 1,000 panels, which are too few, and then all of them."""
    panels = pl.read_csv(EXAMPLES / "fabric" / "test.csv")
    config = {
        "model": {"name": "fabric-defects", "version": "1.4.0", "unit": "one panel"},
        "data": {"synthetic": True, "positive": "defect", "id": "panel"},
    }
    for rows in (panels[:1000], panels):
        result = signoff.evaluate(
            rows, config, threshold=0.225, gates=["recall>=0.85"], ledger="ledger.jsonl"
        )
    result.write(OUT)


def run_of_months() -> None:
    """Check a model whose recall slips so little that no single month can show it."""
    rng = np.random.default_rng(3)

    def rows(separation: float, size: int = 1500) -> pl.DataFrame:
        label = rng.random(size) < 0.2
        score = 1 / (1 + np.exp(-rng.normal(separation * (label - 0.5))))
        return pl.DataFrame({"score": score, "label": label})

    config = {"model": {"name": "churn", "version": "1.0"}, "data": {"synthetic": True}}
    config["costs"] = {"false_positive": 1, "false_negative": 4}
    gates = ["recall>=0.85", "precision>=0.45"]
    signed = datetime(2025, 12, 15, tzinfo=UTC)  # before the months that are checked
    with patch.dict(os.environ, SOURCE_DATE_EPOCH=str(int(signed.timestamp()))):
        signoff.evaluate(rows(2.6, 4000), config, threshold=0.5, gates=gates).write("signed", pdf=False)
    separations = enumerate([2.6, 2.6, 2.7, 2.6, 1.7, 1.65, 1.6, 1.65], 1)
    service = pl.concat(rows(each).with_columns(day=pl.date(2026, month, 15)) for month, each in separations)
    signoff.check(service, policy="signed", time="day").write(OUT)


def draw(picture: str, write_report: Callable[[], None]) -> None:
    """Write a report in a folder of its own, and keep a picture of its page 1."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        write_report()
        first_page = ["-png", "-singlefile", "-r", "90", OUT / "report.pdf", PICTURES / picture]
        subprocess.run(["pdftoppm", *first_page], check=True)


if __name__ == "__main__":
    PICTURES.mkdir(exist_ok=True)
    draw("readme", readme)
    draw("one-file", partial(bundled, "fabric", *ONE_FILE))
    for name in BUNDLED:
        draw(name, partial(bundled, name))
    draw("grades", grades)
    draw("later-try", later_try)
    draw("run-of-months", run_of_months)
