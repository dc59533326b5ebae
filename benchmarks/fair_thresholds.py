"""Thresholds for each group under an equal-recall gate, beside fairlearn's ThresholdOptimizer.

`python benchmarks/fair_thresholds.py` chooses both on the same synthetic rows, and measures both on the
same test rows. fairlearn runs in an environment of its own.
"""

import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from peers import python_of
from timing import markdown

import signoff

GAP, TRIALS = 0.05, 40
SET_UPS = ((10_000, 2, (0.9, 0.85, 0.8)), (40_000, 2, (0.9,)), (60_000, 4, (0.9,)))
FAIRLEARN = """
import sys, numpy as np, pandas as pd
from fairlearn.postprocessing import ThresholdOptimizer
from sklearn.base import BaseEstimator

class PassThrough(BaseEstimator):
    def fit(self, X, y):
        self.fitted_ = True
        return self
    def predict(self, X):
        return np.asarray(X)[:, 0]

for stem in sys.argv[1:]:
    first, test = (pd.read_csv(f"{stem}-{split}.csv") for split in ("validation", "test"))
    chosen = ThresholdOptimizer(
        estimator=PassThrough(), constraints="true_positive_rate_parity", predict_method="predict"
    ).fit(first[["score"]], first["label"], sensitive_features=first["group"])
    flags = chosen.predict(test[["score"]], sensitive_features=test["group"], random_state=0)
    np.save(f"{stem}.npy", flags)
"""


def rows(rng: np.random.Generator, size: int, groups: int) -> pl.DataFrame:
    """Return rows whose groups differ in their base rates, their scores and how well those rank."""
    group = rng.integers(0, groups, size)
    place = group / (groups - 1)
    label = rng.random(size) < 0.2 + 0.2 * place
    score = rng.normal(size=size) + (2.4 - 0.8 * place) * label - 0.5 * place
    return pl.DataFrame({"score": score, "label": label.astype(int), "group": group})


def judged(result: signoff.Result) -> tuple[float, float, bool]:
    """Return the error rate, the largest gap in recall, and whether the gate passed."""
    recalls = [part.measures["recall"].value for part in result.groups["group"].values()]
    return result.measures["risk"].value, max(recalls) - min(recalls), result.verdict == "pass"


def compare(size: int, groups: int, chances: tuple[float, ...], folder: Path) -> Iterator[list[str]]:
    """Yield a row for each chance of passing that signoff aims at. fairlearn's flags meet the same gate."""
    gates, tests, own = [f"recall<={GAP} between group"], {}, []
    for seed in range(TRIALS):
        rng, stem = np.random.default_rng(seed), folder / str(seed)
        splits = {split: rows(rng, size, groups) for split in ("validation", "test")}
        for split, frame in splits.items():
            frame.write_csv(f"{stem}-{split}.csv")
        tests[stem] = splits["test"]
        configs = ({"policy": {"by": "group"}, "bounds": {"chance": chance}} for chance in chances)
        own.append([judged(signoff.evaluate(splits, config, gates=gates)) for config in configs])
    subprocess.run([python_of("fairlearn"), "-c", FAIRLEARN, *tests], check=True)
    flagged = (test.with_columns(score=np.load(f"{stem}.npy")) for stem, test in tests.items())
    config = {"data": {"groups": ["group"]}}
    theirs = np.mean(
        [judged(signoff.evaluate(t, config, gates=gates, threshold=0.5)) for t in flagged], axis=0
    )
    for chance, ours in zip(chances, np.mean(own, axis=0), strict=True):
        (errors, gaps, passes), ratio = zip(ours, theirs, strict=True), ours[0] / theirs[0]
        yield [
            *(f"{size:,}", str(groups), str(chance)),
            *(f"{each:.1%}" for each in errors),
            f"{ratio:.2f}",
            *(f"{each:.1%}" for each in gaps),
            *(f"{each:.0%}" for each in passes),
        ]


if __name__ == "__main__":
    head = ["Rows in each split", "Groups", "`chance`", "Errors", "fairlearn's", "Ratio"]
    head += ["Gap", "fairlearn's", "Passes", "fairlearn's"]
    with tempfile.TemporaryDirectory() as scratch:
        print(markdown(head, [row for set_up in SET_UPS for row in compare(*set_up, Path(scratch))]))
